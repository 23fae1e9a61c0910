"""LGBMRegressor, LGBMClassifier, LGBMRanker and Booster."""

from __future__ import annotations

from typing import Any, NoReturn

import lightgbm

from tabonnx import Column, ConversionError, Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.boosting import in_fitted_order
from tabonnx_converters.classifiers import both_classes, squeezed
from tabonnx_converters.lightgbm.objectives import predictions
from tabonnx_converters.lightgbm.saved import Saved
from tabonnx_converters.lightgbm.scores import raw_scores


def _fitted_columns(booster: lightgbm.Booster, data: Any) -> Any:
    return in_fitted_order(data, booster.feature_name(), lambda name: str(name).replace(" ", "_"))


def _predict_natively(booster: lightgbm.Booster, method: str, data: Any) -> Any:
    return booster.predict(_fitted_columns(booster, data))


@converter(lightgbm.Booster, reference=_predict_natively)
def native_booster(booster: lightgbm.Booster, X: Frame) -> dict[str, Any]:
    return {"predict": _scores(booster, _fitted_columns(booster, X))[1]}


@converter(lightgbm.LGBMModel, lightgbm.LGBMRegressor, lightgbm.LGBMRanker)
def regressor(model: Any, X: Frame) -> dict[str, Any]:
    return {"predict": _scores(model.booster_, X)[1]}


@converter(lightgbm.LGBMClassifier)
def classifier(model: Any, X: Frame) -> dict[str, Any]:
    if model.get_params().get("pred_early_stop"):
        raise ConversionError(
            "with pred_early_stop, it skips trees once a row looks settled. "
            "Call set_params(pred_early_stop=False) first."
        )
    raw, chances = _scores(model.booster_, X)
    if callable(model.objective_):
        return {"decision_function": raw, "predict": _no_link, "predict_proba": _no_link}
    if len(chances.shape) == 2:
        probabilities, best = Frame.of(chances), graph.argmax(chances)
    else:
        probabilities, best = Frame.of(both_classes(chances)), chances > 1.0 - chances
    labels = Column.from_labels(model.classes_, best)
    return {"decision_function": raw, "predict": labels, "predict_proba": probabilities}


def _no_link() -> NoReturn:
    raise ConversionError(
        "it has a custom objective, whose link from scores to classes is not part of the model. "
        "Export the raw scores with methods='decision_function'."
    )


def _scores(booster: lightgbm.Booster, X: Frame) -> tuple[Value, Value]:
    """Raw, and after the objective's link."""
    saved = Saved(booster)
    raw = squeezed(raw_scores(saved, booster.pandas_categorical, X))
    return raw, predictions(saved, raw)
