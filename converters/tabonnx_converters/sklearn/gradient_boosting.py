"""GradientBoosting and HistGradientBoosting."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor

from tabonnx import Column, ConversionError, Frame, apply, converter, graph
from tabonnx.graph import Forest, Value
from tabonnx_converters.classifiers import best_label, logit_probabilities, squeezed
from tabonnx_converters.sklearn.categorical_splits import codes_in
from tabonnx_converters.sklearn.encoders import ordinal_encoder
from tabonnx_converters.sklearn.linear_models import inverse_link
from tabonnx_converters.sklearn.trees import read_trees, tree_features


@converter(ensemble.GradientBoostingRegressor)
def gradient_boosting_regressor(model: Any, X: Frame) -> dict[str, Any]:
    return {"predict": _boosted_scores(model, X)}


@converter(ensemble.GradientBoostingClassifier)
def gradient_boosting_classifier(model: Any, X: Frame) -> dict[str, Any]:
    scores = _boosted_scores(model, X)
    winner = scores >= 0 if len(scores.shape) == 1 else graph.argmax(scores)
    return {
        "decision_function": scores,
        "predict": Column.from_labels(model.classes_, winner),
        "predict_proba": logit_probabilities(scores * 2 if model.loss == "exponential" else scores),
    }


def _boosted_scores(model: Any, X: Frame) -> Value:
    rounds, per_round = model.estimators_.shape
    trees = [member.tree_ for member in model.estimators_.ravel()]
    leaves = [model.learning_rate * one.value[:, 0, 0] for one in trees]
    forest = read_trees(trees, leaves, targets=np.tile(np.arange(per_round), rounds))
    sums = graph.apply_forest(forest, tree_features(X, allow_nan=False))
    return squeezed(sums + _initial_scores(model, X))


def _initial_scores(model: Any, X: Frame) -> Any:
    first = model.init_
    if isinstance(first, DummyClassifier) and first.strategy == "stratified":
        raise ConversionError("its `init` estimator answers at random.")
    if isinstance(first, str | DummyClassifier | DummyRegressor):
        return model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]
    X = X.as_float(np.float32)
    if not is_classifier(model):
        return apply(first, X, "predict", name="init").as_float(np.float64).matrix
    eps = float(np.finfo(np.float64).eps)
    chances = apply(first, X, "predict_proba", name="init").as_float(np.float64)
    chances = chances.map(graph.clip, eps, 1 - eps)
    if len(chances) > 2:
        logs = graph.log(chances.matrix)
        return logs - graph.reduce_sum(logs, keepdims=True) / len(chances)
    positive = chances.take([1]).matrix
    return graph.log(positive / (1 - positive)) * (0.5 if model.loss == "exponential" else 1.0)


@converter(ensemble.HistGradientBoostingRegressor)
def histogram_regressor(model: Any, X: Frame) -> dict[str, Any]:
    return {"predict": inverse_link(model._loss.link, _histogram_scores(model, X))}


@converter(ensemble.HistGradientBoostingClassifier)
def histogram_classifier(model: Any, X: Frame) -> dict[str, Any]:
    scores = _histogram_scores(model, X)
    return {
        "decision_function": scores,
        "predict": best_label(model.classes_, scores),
        "predict_proba": logit_probabilities(scores),
    }


def _histogram_scores(model: Any, X: Frame) -> Value:
    if model._preprocessor is None:
        features = X.as_float(np.float64).values
    else:  # categories come first, as codes; an unknown one is NaN
        if X.names is not None and hasattr(model, "feature_names_in_"):
            X = X.take([X.position(name) for name in model.feature_names_in_])
        encoder = model._preprocessor.named_transformers_["encoder"]
        features = ordinal_encoder(encoder, X.take(model.is_categorical_))
        features += X.take(~model.is_categorical_).as_float(np.float64).values
    forest = _read_predictors(model)
    return squeezed(graph.apply_forest(forest, features) + model._baseline_prediction[0])


def _read_predictors(model: Any) -> Forest:
    predictors = [predictor for one_round in model._predictors for predictor in one_round]
    nodes = np.concatenate([predictor.nodes for predictor in predictors])
    sizes = [len(predictor.nodes) for predictor in predictors]
    tree_of_node = np.repeat(np.arange(len(sizes)), sizes)
    is_leaf = nodes["is_leaf"] != 0
    threshold, members = nodes["num_threshold"].copy(), {}
    for node in np.flatnonzero((nodes["is_categorical"] != 0) & ~is_leaf):
        bitset = predictors[tree_of_node[node]].raw_left_cat_bitsets[nodes["bitset_idx"][node]]
        codes = codes_in(bitset)
        threshold[node] = -np.inf  # stands if only gaps go left
        if len(codes):
            members[int(node)] = codes
    return Forest.from_nodes(
        tree_sizes=sizes,
        feature=nodes["feature_idx"],
        threshold=threshold,
        missing_left=nodes["missing_go_to_left"],
        left=np.where(is_leaf, -1, nodes["left"].astype(np.int64)),
        right=nodes["right"],
        values=nodes["value"],
        members=members,
        targets=np.arange(len(predictors)) % model.n_trees_per_iteration_,
    )
