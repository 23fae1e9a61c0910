"""The searches of a fitted neighbours model. Both validate `X` as the model does."""

from __future__ import annotations

from typing import Any

from tabonnx import Frame
from tabonnx.graph import Value
from tabonnx_converters.sklearn import pairwise


def kneighbors(model: Any, X: Frame, k: int | None = None) -> tuple[Value, Value]:
    """`model.kneighbors(X, k)`: distances and indices, both `[N, k]`."""
    metric, params = pairwise.metric_name(model.effective_metric_), model.effective_metric_params_
    reduced = pairwise.reduced_distances(_validated(model, X), model._fit_X, metric, **params)
    found, indices = pairwise.smallest(reduced, k or model.n_neighbors)
    return pairwise.from_reduced(found, metric, **params), indices


def radius_neighbors(model: Any, X: Frame) -> tuple[Value, Value]:
    """The distances to all fitted rows, and which are within the radius, both `[N, m]`."""
    metric, params = pairwise.metric_name(model.effective_metric_), model.effective_metric_params_
    reduced = pairwise.reduced_distances(_validated(model, X), model._fit_X, metric, **params)
    distances = pairwise.from_reduced(reduced, metric, **params)
    return distances, distances <= model.radius


def _validated(model: Any, X: Frame) -> Frame:
    return X.finite(allow_nan=model.metric == "nan_euclidean")
