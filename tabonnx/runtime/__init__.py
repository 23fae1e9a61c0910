"""Scoring: columns in, arrays out. Nothing here imports scikit-learn or skl2onnx."""
