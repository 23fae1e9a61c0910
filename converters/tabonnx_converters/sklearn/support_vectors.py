"""Support vector machines and kernel ridge regression."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from sklearn import linear_model, svm
from sklearn.kernel_ridge import KernelRidge

from tabonnx import Column, Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.classifiers import (
    best_label,
    inlier_label,
    pair_signs,
    pair_votes,
    ranked_pair_votes,
)
from tabonnx_converters.sklearn import noisy_answers, pairwise
from tabonnx_converters.sklearn.kernels import pairwise_kernels
from tabonnx_converters.tensors import for_each_row

_LEAST_CHANCE = 1e-7


@converter(svm.SVR, svm.NuSVR)
def support_vector_regressor(model: Any, X: Frame) -> dict[str, Any]:
    return {"predict": _margin(model, X)}


@converter(svm.OneClassSVM)
def one_class_svm(model: Any, X: Frame) -> dict[str, Any]:
    margin = _margin(model, X)
    return {
        "decision_function": margin,
        "score_samples": margin + float(model.offset_[0]),
        "predict": inlier_label(margin > 0),
    }


@converter(linear_model.SGDOneClassSVM)
def linear_one_class_svm(model: Any, X: Frame) -> dict[str, Any]:
    offset = float(model.offset_[0])
    margin = graph.linear(X.finite().values, pairwise.dense(model.coef_).ravel(), -offset)
    return {
        "decision_function": margin,
        "score_samples": margin + offset,
        "predict": inlier_label(margin >= 0),
    }


@converter(svm.SVC, svm.NuSVC)
def support_vector_classifier(model: Any, X: Frame) -> dict[str, Any]:
    count = len(model.classes_)
    if count == 2:
        margin = _margin(model, X)
        return {
            "decision_function": -margin,
            "predict": Column.from_labels(model.classes_, margin <= 0),
            "predict_proba": partial(_probabilities, model, graph.unsqueeze(margin, 1)),
        }
    margins = _pair_margins(model, X)
    ranked = ranked_pair_votes(margins < 0, -margins, count)
    votes = ranked if model.break_ties else pair_votes(margins <= 0, count)
    return {
        "decision_function": ranked if model.decision_function_shape == "ovr" else margins,
        "predict": best_label(model.classes_, votes),
        "predict_proba": partial(_probabilities, model, margins),
    }


@converter(KernelRidge)
def kernel_ridge(model: Any, X: Frame) -> dict[str, Any]:
    X, points, weights = X.finite(), model.X_fit_, model.dual_coef_
    if model.kernel == "linear":
        sums = graph.linear(X.values, points.T @ weights)
    else:
        options = {"gamma": model.gamma, "degree": model.degree, "coef0": model.coef0}
        sums = pairwise_kernels(X, points, model.kernel, **options) @ weights
    return {"predict": noisy_answers.kernel_sums(sums, model._get_kernel, points, weights)}


def _margin(model: Any, X: Frame) -> Value:
    """With libsvm's sign, as are the margins of pairs: positive for the first class."""
    sums = _kernel_sums(model, X, slice(None), pairwise.dense(model._dual_coef_)[0])
    return sums + float(model._intercept_[0])


def _pair_margins(model: Any, X: Frame) -> Value:
    """A class's support vectors have one weight against each other class."""
    count, dual = len(model.classes_), pairwise.dense(model._dual_coef_)
    if model.kernel == "linear":
        return graph.linear(X.finite().values, pairwise.dense(model.coef_).T, model._intercept_)
    ends = np.cumsum(model._n_support)
    parts = [slice(end - size, end) for end, size in zip(ends, model._n_support)]
    sums = graph.concat([_kernel_sums(model, X, part, dual[:, part].T) for part in parts])
    first, second = np.triu_indices(count, 1)
    places = first * (count - 1) + second - 1, second * (count - 1) + first
    own, other = (graph.op("Gather", sums, place, axis=1) for place in places)
    return own + other + model._intercept_


def _kernel_sums(model: Any, X: Frame, part: slice, weights: np.ndarray) -> Value:
    X = X.finite(np.float64)
    if model.kernel == "precomputed":
        return graph.linear(X.take(model.support_[part]).values, weights)
    if not len(weights):
        return graph.linear([], weights)
    vectors = model.support_vectors_[part]
    if model.kernel == "linear":
        return graph.linear(X.values, vectors.T @ weights)
    options = {"gamma": model._gamma, "degree": model.degree, "coef0": model.coef0}
    return pairwise_kernels(X, vectors, model.kernel, **options) @ weights


def _probabilities(model: Any, margins: Value) -> Value:
    """Platt's chance for each pair, coupled by libsvm's iteration, early stop and all."""
    count = len(model.classes_)
    wins = graph.expit(-(margins * model._probA + model._probB))
    wins = graph.clip(wins, _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    losses = 1.0 - wins
    signs = pair_signs(count)
    diagonal = (losses * losses) @ (1.0 * (signs < 0)) + (wins * wins) @ (1.0 * (signs > 0))
    places = np.diag(len(signs) + np.arange(count))
    first, second = np.triu_indices(count, 1)
    places[first, second] = places[second, first] = np.arange(len(signs))
    system = graph.op("Gather", graph.concat([-wins * losses, diagonal]), places, axis=1)
    uniform = for_each_row(np.full(count, 1 / count))
    return graph.repeat(partial(_coupling_round, count), [uniform], [system], max(100, count))[0]


def _coupling_round(count: int, start: Value, system: Value) -> tuple[Value, list[Value]]:
    chances = start
    slopes = graph.reduce_sum(system * graph.unsqueeze(chances, 1), 2)
    level = graph.reduce_sum(chances * slopes, keepdims=True)
    busy = graph.reduce_max(abs(slopes - level), keepdims=True) >= 0.005 / count
    for t, unit in enumerate(np.eye(count)):
        row = graph.op("Gather", system, t, axis=1)
        own, slope = (graph.op("Gather", part, [t], axis=1) for part in (row, slopes))
        step = (level - slope) / own
        total = 1.0 + step
        level = (level + step * (step * own + 2.0 * slope)) / total / total
        slopes = (slopes + step * row) / total
        chances = (chances + step * unit) / total
    return busy, [graph.where(busy, chances, start)]
