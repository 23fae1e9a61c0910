"""Estimators that answer from the fitted rows near a row."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import neighbors, semi_supervised
from sklearn.base import is_classifier

from tabonnx import Column, ConversionError, Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.classifiers import best_label, outlier_methods
from tabonnx_converters.sklearn.kernels import pairwise_kernels
from tabonnx_converters.sklearn.neighbour_search import kneighbors, radius_neighbors
from tabonnx_converters.tensors import for_each_row


@converter(neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor)
def k_neighbours(model: Any, X: Frame) -> dict[str, Any]:
    distances, indices = kneighbors(model, X, outcomes=model._y)
    weights = _weights(model, distances)
    targets = np.asarray(model._y).reshape(len(model._y), -1)
    if not is_classifier(model):
        values = graph.take(targets.astype(np.float64), indices)
        if weights is None:
            return {"predict": graph.reduce_sum(values) / model.n_neighbors}
        total = graph.reduce_sum(values * graph.unsqueeze(weights, 2))
        return {"predict": total / graph.reduce_sum(weights, keepdims=True)}
    if weights is None:
        weights = (indices >= 0).astype(np.float64)
    labels, shares = [], []
    for classes, codes in zip(_classes(model), targets.T):
        none = for_each_row(np.zeros(len(classes)))
        voters = graph.take(codes.astype(np.int64), indices)
        votes = graph.op("ScatterElements", none, voters, weights, axis=1, reduction="add")
        labels.append(best_label(classes, votes))
        shares.append(votes / graph.reduce_sum(votes, keepdims=True))
    return {"predict": labels, "predict_proba": shares if model.outputs_2d_ else shares[0]}


@converter(neighbors.RadiusNeighborsRegressor)
def radius_regressor(model: Any, X: Frame) -> dict[str, Any]:
    weights = _radius_weights(model, X)
    targets = np.asarray(model._y).reshape(len(model._y), -1)
    total = graph.reduce_sum(weights, keepdims=True)
    means = weights @ targets.astype(np.float64) / total
    if targets.dtype.kind != "f":  # the NaN for a row with no neighbours is cast to this type
        with np.errstate(invalid="ignore"):
            means = graph.where(total == 0, float(np.array(np.nan).astype(targets.dtype)), means)
    return {"predict": means}


@converter(neighbors.RadiusNeighborsClassifier)
def radius_classifier(model: Any, X: Frame) -> dict[str, Any]:
    weights = _radius_weights(model, X)
    targets = np.asarray(model._y).reshape(len(model._y), -1)
    labels, shares = [], []
    for i, (classes, codes) in enumerate(zip(_classes(model), targets.T)):
        votes = weights @ np.equal.outer(codes, np.arange(len(classes))).astype(np.float64)
        total = graph.reduce_sum(votes, keepdims=True)
        alone = graph.reshape(total, (None,)) == 0
        if model.outlier_label_ is None:
            graph.reject(alone, "no fitted row lies within the radius")
        outlier = classes[0] if model.outlier_label_ is None else model.outlier_label_[i]
        shares.append(graph.where(total == 0, 1.0 * (classes == outlier), votes / total))
        with_outlier = np.append(classes, classes[:1])
        with_outlier[-1] = outlier
        winner = graph.where(alone, len(classes), graph.argmax(votes / total))
        labels.append(Column.from_labels(with_outlier, winner))
    return {"predict": labels, "predict_proba": shares if model.outputs_2d_ else shares[0]}


@converter(neighbors.LocalOutlierFactor)
def local_outlier_factor(model: Any, X: Frame) -> dict[str, Any]:
    k = model.n_neighbors_
    reaches, densities = model._distances_fit_X_[:, k - 1], model._lrd
    distances, indices = kneighbors(model, X, k, outcomes=np.column_stack([reaches, densities]))
    reach = graph.reduce_sum(graph.maximum(distances, graph.take(reaches, indices))) / k
    scores = graph.reduce_sum(graph.take(densities, indices)) / k * -(reach + 1e-10)
    return outlier_methods(scores, model.offset_)


@converter(semi_supervised.LabelPropagation, semi_supervised.LabelSpreading)
def label_propagation(model: Any, X: Frame) -> dict[str, Any]:
    known = model.label_distributions_
    if model.kernel == "knn":
        indices = kneighbors(model.nn_fit, X, outcomes=known)[1]
        votes = graph.reduce_sum(graph.take(known, indices))
    else:
        votes = pairwise_kernels(X.finite(), model.X_, model.kernel, gamma=model.gamma) @ known
    total = graph.reduce_sum(votes, keepdims=True)
    shares = votes / total
    # Far from every fitted row all shares are NaN, and the first class is named.
    winner = best_label(model.classes_, graph.where(total == 0, 0.0, shares))
    return {"predict": winner, "predict_proba": shares}


def _classes(model: Any) -> list[np.ndarray]:
    return model.classes_ if model.outputs_2d_ else [model.classes_]


def _weights(model: Any, distances: Value) -> Value | None:
    """None if they are uniform. Neighbours at no distance share all the weight."""
    if callable(model.weights):
        raise ConversionError("its `weights` is a Python function. Use 'uniform' or 'distance'.")
    if model.weights != "distance":
        return None
    touching = (distances == 0).astype(np.float64)
    return graph.where(graph.reduce_sum(touching, keepdims=True) > 0, touching, 1.0 / distances)


def _radius_weights(model: Any, X: Frame) -> Value:
    distances, within = radius_neighbors(model, X)
    weights = _weights(model, distances)
    return within.astype(np.float64) if weights is None else graph.where(within, weights, 0.0)
