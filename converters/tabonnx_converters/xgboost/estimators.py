"""XGBRegressor, XGBClassifier, XGBRanker, their forest forms, and Booster."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xgboost

from tabonnx import Frame, converter, example_of, graph
from tabonnx.comparison import SINGLE_TOLERANCE, compare
from tabonnx.graph import Value
from tabonnx_converters.boosting import in_fitted_order
from tabonnx_converters.classifiers import both_classes, squeezed
from tabonnx_converters.xgboost.margins import margins_of
from tabonnx_converters.xgboost.objectives import link_of, sigmoid, softmax
from tabonnx_converters.xgboost.saved import XGBOOST_VERSION, Saved

# Other rows drift further than the few that are tried, so those must stay well inside the limit.
_HARMLESS_DRIFT = 0.3 * SINGLE_TOLERANCE
_ENOUGH_ROWS = 50
# XGBoost 3.1 does not recognise a frame of pandas 3, and scores it through a DMatrix.
_KNOWS_FRAMES = XGBOOST_VERSION != (3, 1) or pd.__version__.startswith("2.")


def _predict_natively(booster: xgboost.Booster, method: str, data: Any) -> np.ndarray:
    rows = xgboost.DMatrix(in_fitted_order(data, booster.feature_names), enable_categorical=True)
    return booster.predict(rows)


@converter(xgboost.Booster, reference=_predict_natively)
def native_booster(booster: xgboost.Booster, X: Frame) -> dict[str, Any]:
    saved = Saved(booster)
    link = link_of(saved)
    margins = margins_of(saved, in_fitted_order(X, booster.feature_names), np.nan, in_place=False)
    want = _predict_natively(booster, "predict", example_of(X))
    return {"predict": squeezed(link(_close_enough(margins, link(margins), want)))}


@converter(xgboost.XGBModel, xgboost.XGBRegressor)
def regressor(model: Any, X: Frame) -> dict[str, Any]:
    return {"predict": _scores(model, X)[1]}


@converter(xgboost.XGBRanker)
def ranker(model: Any, X: Frame) -> dict[str, Any]:
    features = [j for j, name in enumerate(X.names or range(len(X))) if name != "qid"]
    return regressor(model, X.take(features))


@converter(xgboost.XGBClassifier)
def classifier(model: Any, X: Frame) -> dict[str, Any]:
    margins, scores = _scores(model, X)
    if model.objective == "multi:softmax":
        return {"predict": graph.argmax(margins), "predict_proba": softmax(margins)}
    is_raw = model.objective == "binary:logitraw" and XGBOOST_VERSION >= (3, 5)
    chances = sigmoid(scores) if is_raw else scores
    if len(scores.shape) == 1:
        return {"predict": (scores > 0.5).astype(np.int64), "predict_proba": both_classes(chances)}
    labels = (scores > 0.5).astype(np.float64) if model.n_classes_ == 2 else graph.argmax(scores)
    return {"predict": labels, "predict_proba": chances}


def _scores(model: Any, X: Frame) -> tuple[Value, Value]:
    """The margins, and what the objective makes of them."""
    best = getattr(model, "best_iteration", None)
    saved = Saved(model.get_booster(), None if best is None else best + 1)
    link = link_of(saved)
    missing = np.nan if model.missing is None else model.missing
    margins = margins_of(saved, X, missing, in_place=_KNOWS_FRAMES or X.container != "frame")
    if model.objective == "multi:softmax" and hasattr(model, "predict_proba"):
        margins = _close_enough(margins, softmax(margins), model.predict_proba(example_of(X)))
    else:
        want = xgboost.XGBModel.predict(model, example_of(X))
        margins = _close_enough(margins, link(margins), want)
    return margins, squeezed(link(margins))


def _close_enough(margins: Value, predictions: Value, want: np.ndarray) -> Value:
    """With many trees or large margins, XGBoost's roundings add up and have to be repeated."""
    harmless = _HARMLESS_DRIFT if len(want) >= _ENOUGH_ROWS else _HARMLESS_DRIFT / 3
    drift = compare(example_of(Frame.of(predictions)), want, harmless)
    return graph.exactly(margins) if drift.differs.any() else margins
