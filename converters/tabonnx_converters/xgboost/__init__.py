"""XGBoost: its scikit-learn wrappers and its native booster."""
