"""Meta-estimators around one estimator: searches, thresholds, frozen and self-trained models."""

from __future__ import annotations

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RANSACRegressor
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.model_selection._search import BaseSearchCV
from sklearn.semi_supervised import SelfTrainingClassifier

from tabonnx import Column, Frame, apply, converter
from tabonnx_converters.sklearn.members import as_array, delegated, first_method


@converter(BaseSearchCV)
def search(model: Any, X: Frame) -> dict[str, Any]:
    return delegated(model.best_estimator_, X)


@converter(FrozenEstimator)
def frozen(model: Any, X: Frame) -> dict[str, Any]:
    return delegated(model.estimator, X)


@converter(RANSACRegressor, SelfTrainingClassifier)
def refitted(model: Any, X: Frame) -> dict[str, Any]:
    return delegated(model.estimator_, as_array(X))


@converter(FixedThresholdClassifier, TunedThresholdClassifierCV)
def thresholded(model: Any, X: Frame) -> dict[str, Any]:
    inner = getattr(model, "estimator_", model.estimator)
    return {**delegated(inner, X), "predict": lambda: _label(model, inner, X)}


def _label(model: Any, inner: Any, X: Frame) -> Column:
    method = first_method(inner, model._get_response_method())
    if isinstance(model, TunedThresholdClassifierCV):
        positive, threshold = model._curve_scorer._get_pos_label(), model.best_threshold_
    else:
        positive, threshold = model.pos_label, model.threshold
        if threshold == "auto":
            threshold = 0.5 if method == "predict_proba" else 0.0
    scores = apply(inner, X, method).as_float().values
    if positive is None or positive != inner.classes_[0]:
        return Column.from_labels(inner.classes_, scores[-1] >= threshold)
    score = scores[0] if method == "predict_proba" else -scores[0]
    return Column.from_labels(inner.classes_[::-1], score >= threshold)
