"""The only place that imports skl2onnx and onnxmltools, and only when they are needed."""
