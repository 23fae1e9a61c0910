"""LightGBM: its scikit-learn wrappers and its native booster."""

from tabonnx_converters.lightgbm import estimators
