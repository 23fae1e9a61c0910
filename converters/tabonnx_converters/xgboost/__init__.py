"""XGBoost: its scikit-learn wrappers and its native booster."""

from tabonnx_converters.xgboost import estimators
