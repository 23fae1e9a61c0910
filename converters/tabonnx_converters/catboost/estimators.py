"""CatBoostClassifier, CatBoostRegressor, CatBoostRanker and CatBoost."""

from __future__ import annotations

from typing import Any

import catboost
import numpy as np

from tabonnx import Column, ConversionError, Frame, converter, graph
from tabonnx.graph import Forest, Value
from tabonnx_converters.catboost.features import Feature, Features
from tabonnx_converters.catboost.saved import as_json
from tabonnx_converters.catboost.trees import Nodes, read_trees
from tabonnx_converters.classifiers import both_classes, squeezed

_NO_LIMIT = 2**64 - 1


@converter(catboost.CatBoost, catboost.CatBoostRanker)
def raw_model(model: Any, X: Frame) -> dict[str, Any]:
    return {"predict": _scores(_saved(model), X)}


@converter(catboost.CatBoostRegressor)
def regressor(model: Any, X: Frame) -> dict[str, Any]:
    scores, kind = _scores(_saved(model), X), model._get_default_prediction_type()
    if kind == "RMSEWithUncertainty":
        mean, log_deviation = graph.columns_of(scores)
        return {"predict": [mean, graph.exp(log_deviation * 2.0)]}
    return {"predict": graph.exp(scores) if kind == "Exponent" else scores}


@converter(catboost.CatBoostClassifier)
def classifier(model: Any, X: Frame) -> dict[str, Any]:
    saved = _saved(model)
    scores, info = _scores(saved, X), saved["model_info"]
    loss = info.get("params", {}).get("loss_function", {}).get("type")
    if len(scores.shape) == 1:
        chance = np.float64(model.get_probability_threshold())
        with np.errstate(divide="ignore"):
            positive = scores > -np.log(1 / chance - 1)
        classes = model.classes_ if len(model.classes_) == 2 else [0, 1]
        probabilities = both_classes(graph.expit(scores))
        return {"predict": Column.from_labels(classes, positive), "predict_proba": probabilities}
    if loss in ("MultiLogloss", "MultiCrossEntropy"):
        return {"predict": (scores > 0).astype(np.int64), "predict_proba": graph.expit(scores)}
    # Classes that were declared but never seen have no score.
    seen = [int(place) for place in info["class_params"]["class_to_label"]]
    link = graph.expit if loss == "MultiClassOneVsAll" else graph.softmax
    chances = dict(zip(seen, graph.columns_of(link(scores))))
    return {
        "predict": Column.from_labels(model.classes_[seen], graph.argmax(scores)),
        "predict_proba": [chances.get(k, graph.full(0.0)) for k in range(len(model.classes_))],
    }


def _saved(model: Any) -> dict[str, Any]:
    for kind in ("text", "embedding"):
        if positions := getattr(model, f"get_{kind}_feature_indices")():
            raise ConversionError(
                f"{model.feature_names_[positions[0]]!r} is one of its {kind} features, which are "
                "not covered. Turn it into numbers in an earlier step."
            )
    return as_json(model)


def _scores(saved: dict[str, Any], X: Frame) -> Value:
    options = saved["model_info"].get("params", {}).get("cat_feature_params", {})
    whole = options.get("ctr_leaf_count_limit") == _NO_LIMIT
    features = Features(saved, X, tables_are_whole=whole).in_order()
    features = features or [Feature(graph.full(0.0), np.zeros(1))]
    sums = graph.apply_forest(_forest(read_trees(saved), features), [f.value for f in features])
    scale, bias = saved["scale_and_bias"]
    return squeezed((sums if scale == 1 else sums * scale) + np.array(bias or 0, np.float64))


def _forest(trees: list[Nodes], features: list[Feature]) -> Forest:
    test, left, values = (np.concatenate(arrays) for arrays in zip(*trees))
    feature = np.repeat(np.arange(len(features)), [len(f.thresholds) for f in features])[test]
    return Forest.from_nodes(
        tree_sizes=[len(tree.test) for tree in trees],
        feature=feature,
        threshold=np.concatenate([f.thresholds for f in features])[test],
        missing_left=~np.array([f.nan_is_above for f in features], bool)[feature],
        left=left,
        right=left + 1,
        values=values,
    )
