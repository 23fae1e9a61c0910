"""Bagging, AdaBoost and isolation forests. Members that are plain trees become one forest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.ensemble._iforest import _average_path_length

from tabonnx import Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.classifiers import (
    best_label,
    logit_probabilities,
    outlier_methods,
    squeezed,
)
from tabonnx_converters.sklearn import members
from tabonnx_converters.sklearn.trees import has_categories, read_trees, takes_gaps, tree_features
from tabonnx_converters.tensors import pick, smallest, total

_TREES = (
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
    tree.ExtraTreeClassifier,
    tree.ExtraTreeRegressor,
)


@converter(ensemble.BaggingRegressor)
def bagging_regressor(model: Any, X: Frame) -> dict[str, Any]:
    if _all_trees(model):
        leaves = [member.tree_.value[:, :, 0] for member in model.estimators_]
        return {"predict": _tree_sums(model, _features(model, X), leaves) / len(leaves)}
    return {
        "predict": _mean(model, X, lambda m, part, name: members.numbers(m, part, "predict", name))
    }


@converter(ensemble.BaggingClassifier)
def bagging_classifier(model: Any, X: Frame) -> dict[str, Any]:
    count = model.n_classes_

    def shares(member: Any, part: Frame, name: str) -> Value:
        if not hasattr(member, "predict_proba"):
            return members.votes(members.class_codes(member, part, range(count), name), count)
        own = members.numbers(member, part, "predict_proba", name).astype(np.float64)
        return own if len(member.classes_) == count else own @ np.eye(count)[member.classes_]

    def margins(member: Any, part: Frame, name: str) -> Value:
        return members.numbers(member, part, "decision_function", name)

    if _all_trees(model):
        leaves = [m.tree_.value[:, 0] @ np.eye(count)[m.classes_] for m in model.estimators_]
        chances = _tree_sums(model, _features(model, X), leaves) / len(leaves)
    else:
        chances = _mean(model, X, shares)
    return {
        "predict": best_label(model.classes_, chances),
        "predict_proba": chances,
        "decision_function": partial(_mean, model, X, margins),
    }


@converter(ensemble.IsolationForest)
def isolation_forest(model: Any, X: Frame) -> dict[str, Any]:
    lengths = zip(model._decision_path_lengths, model._average_path_length_per_tree)
    leaves = [depth + remaining - 1.0 for depth, remaining in lengths]
    features = X.as_float(np.float64).values
    depths = squeezed(_tree_sums(model, features, leaves, model._max_features != len(X)))
    typical = len(leaves) * float(_average_path_length([model._max_samples])[0])
    ratio = depths / typical if typical else graph.full(1.0)
    return outlier_methods(-(2.0**-ratio), model.offset_)


@converter(ensemble.AdaBoostClassifier)
def adaboost_classifier(model: Any, X: Frame) -> dict[str, Any]:
    X.finite()
    count, weights = model.n_classes_, model.estimator_weights_
    if count == 1:
        zero = graph.full(0.0)
        label = best_label(model.classes_[[0, 0]], zero)
        return {"predict": label, "decision_function": zero, "predict_proba": zero + 1}
    # A member's vote for each class that it may name; of two classes, only the second is scored.
    ballots = np.where(np.eye(count), 1.0, -1 / (count - 1))[:, 1 if count == 2 else 0 :]
    if _all_trees(model):
        named = [m.tree_.value[:, 0].argmax(axis=1) for m in model.estimators_]
        leaves = [ballots[codes] * weight for codes, weight in zip(named, weights)]
        sums = _tree_sums(model, _features(model, X), leaves, subsets=False)
    else:
        sums = total(
            graph.take(ballots * weight, members.class_codes(member, part, model.classes_, name))
            for (member, part, name), weight in zip(_each(model, X), weights)
        )
    scores = squeezed(sums) / weights.sum()
    scores = scores * 2 if count == 2 else scores
    return {
        "decision_function": scores,
        "predict": best_label(model.classes_, scores),
        "predict_proba": logit_probabilities(scores / (count - 1)),
    }


@converter(ensemble.AdaBoostRegressor)
def adaboost_regressor(model: Any, X: Frame) -> dict[str, Any]:
    """The weighted median of the members' answers."""
    X.finite()
    count = len(model.estimators_)
    if _all_trees(model):
        trees = [member.tree_ for member in model.estimators_]
        forest = read_trees(trees, [one.value[:, 0, 0] for one in trees], np.arange(count))
        answers = graph.apply_forest(forest, _features(model, X))
    else:
        each = _each(model, X)
        answers = graph.matrix(
            [members.numbers(m, part, "predict", name) for m, part, name in each]
        )
    ascending, order = smallest(answers, count)
    reached = graph.op("CumSum", graph.take(model.estimator_weights_, order), np.int64(1))
    half = 0.5 * graph.op("Gather", reached, [count - 1], axis=1)
    middle = graph.reduce_sum((reached < half).astype(np.int64), keepdims=True)
    return {"predict": pick(ascending, middle)}


def _all_trees(model: Any) -> bool:
    """Trees with categories are left apart, since each gives the labels codes of its own."""
    return all(type(m) in _TREES and not has_categories(m) for m in model.estimators_)


def _features(model: Any, X: Frame) -> list[Value]:
    """Only the columns that some member is given are validated."""
    given = getattr(model, "estimators_features_", [np.arange(len(X))])
    allow_nan = takes_gaps(model.estimators_[0])
    tree_features(X.take(np.unique(np.concatenate(given))), allow_nan=allow_nan)
    return X.as_float(np.float64).values


def _tree_sums(
    model: Any, features: list[Value], leaves: Sequence[np.ndarray], subsets: bool = True
) -> Value:
    """`leaves` has each member's value for each of its nodes."""
    trees = [member.tree_ for member in model.estimators_]
    forest = read_trees(trees, leaves)
    if subsets:
        own = [one.feature[one.children_left >= 0] for one in trees]
        columns = [given[tested] for given, tested in zip(model.estimators_features_, own)]
        forest = replace(forest, feature=np.concatenate(columns).astype(np.int32))
    return graph.apply_forest(forest, features)


def _each(model: Any, X: Frame) -> Iterator[tuple[Any, Frame, str]]:
    """Each member, the columns that it is given, and its name."""
    X = members.as_array(X, None)
    subsets = getattr(model, "estimators_features_", None)
    for i, member in enumerate(model.estimators_):
        yield member, X if subsets is None else X.take(subsets[i]), f"member {i}"


def _mean(model: Any, X: Frame, answer: Callable[[Any, Frame, str], Value]) -> Value:
    return total(answer(*call) for call in _each(model, X)) / len(model.estimators_)
