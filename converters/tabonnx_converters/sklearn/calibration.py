"""Calibrated probabilities."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV

from tabonnx import Frame, apply, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.classifiers import best_label, both_classes
from tabonnx_converters.sklearn.members import first_method
from tabonnx_converters.sklearn.versions import SKLEARN_VERSION
from tabonnx_converters.tensors import total

# From 1.10, probabilities are preferred, and a sigmoid is fitted to their logits.
_ON_LOGITS = SKLEARN_VERSION >= (1, 10)
_METHODS = ["decision_function", "predict_proba"][:: -1 if _ON_LOGITS else 1]


@converter(CalibratedClassifierCV)
def calibrated(model: Any, X: Frame) -> dict[str, Any]:
    folds = model.calibrated_classifiers_
    names = [f"fold {i}" for i in range(len(folds))] if len(folds) > 1 else [""]
    chances = total(_fold(fold, X, name) for fold, name in zip(folds, names)) / len(folds)
    return {"predict": best_label(model.classes_, chances), "predict_proba": chances}


def _fold(fold: Any, X: Frame, name: str) -> Value:
    method = first_method(fold.estimator, _METHODS)
    scores = apply(fold.estimator, X, method, name=name)
    if len(fold.estimator.classes_) == 2:
        scores = scores.take([len(scores) - 1])
    if fold.method == "temperature":
        return graph.softmax(_logits(scores.as_float(), method) * fold.calibrators[0].beta_)
    if _ON_LOGITS and (method, fold.method) == ("predict_proba", "sigmoid"):
        scores = Frame.of([graph.log(p / (1 - p)) for p in _inside_bounds(scores)])
    chances = [
        _calibrate(calibrator, scores.take(i), name)
        for i, calibrator in enumerate(fold.calibrators)
    ]
    if len(fold.classes) == 2:
        return graph.matrix(both_classes(chances[0]))
    by_class = dict(zip(fold.estimator.classes_, chances))
    columns = [by_class.get(label, graph.full(0.0)) for label in fold.classes]
    return graph.normalize_rows(graph.matrix(columns))


def _calibrate(calibrator: Any, score: Frame, name: str) -> Value:
    if hasattr(calibrator, "a_"):
        chance = graph.expit(-(score.as_float().value * calibrator.a_ + calibrator.b_))
    else:
        chance = apply(calibrator, score, "predict", name=name).value
    return chance.astype(np.float64)


def _inside_bounds(chances: Frame) -> list[Value]:
    """Kept off 0 and 1. So near to 1, the last digit of a probability shows in its logit."""
    values = chances.as_float().values
    eps = np.finfo(values[0].dtype).eps
    return [graph.clip(graph.exactly(p), eps, 1 - eps) for p in values]


def _logits(scores: Frame, method: str) -> Value:
    """scikit-learn takes scores for probabilities if the whole batch looks like them."""
    if method == "predict_proba":
        given = _inside_bounds(scores) if _ON_LOGITS else scores.values
        chances = graph.matrix(both_classes(given[0]) if len(given) == 1 else given)
        return graph.log(chances if _ON_LOGITS else chances + 1e-12)
    if len(scores) == 1:
        return graph.matrix([-scores.values[0], scores.values[0]])
    return scores.matrix
