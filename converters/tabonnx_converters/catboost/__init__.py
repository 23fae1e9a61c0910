"""CatBoost: its classifier, regressor and ranker, and the class that they derive from."""

from tabonnx_converters.catboost import estimators
