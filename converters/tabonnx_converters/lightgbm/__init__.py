"""LightGBM: its scikit-learn wrappers and its native booster."""
