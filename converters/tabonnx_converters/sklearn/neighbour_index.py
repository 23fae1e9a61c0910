"""The fitted rows of a neighbours model, and how it measures the way to them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics._pairwise_distances_reduction import ArgKmin

from tabonnx import ConversionError, Frame, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn import pairwise


@dataclass(frozen=True, eq=False)
class Index:
    """What a neighbours model searches."""

    points: np.ndarray
    metric: str
    params: dict[str, Any]
    tree: Any
    # False where it calls `argpartition`, whose choice among equals depends on the processor.
    has_order: bool

    @classmethod
    def of(cls, model: Any) -> Index:
        metric = pairwise.metric_name(model.effective_metric_)
        if model._tree is not None and metric in ("braycurtis", "dice"):
            raise ConversionError(
                f"{metric!r} breaks the triangle inequality, so its tree misses some neighbours. "
                "Use algorithm='brute'."
            )
        has_order = model._tree is not None or ArgKmin.is_usable_for(
            model._fit_X, model._fit_X, model.effective_metric_
        )
        params = {"signed": not has_order, **model.effective_metric_params_}
        return cls(pairwise.dense(model._fit_X), metric, params, model._tree, has_order)

    @property
    def expands(self) -> bool:
        """Whether scikit-learn computes `|x|² - 2xy + |y|²`."""
        return self.tree is None and self.metric in ("euclidean", "nan_euclidean")

    def reduced(self, X: Frame) -> Value:
        """`[N, m]`, by scikit-learn's own arithmetic."""
        if self.metric == "precomputed":
            return X.matrix
        if self.expands and self.metric == "euclidean":
            norms = graph.unsqueeze(pairwise.squared_norms(X), 1)
            own = np.array([point @ point for point in self.points])
            return graph.maximum(norms + pairwise.products(X, -2 * self.points) + own, 0.0)
        reduced = pairwise.reduced_distances(X, self.points, self.metric, **self.params)
        return graph.where(graph.isnan(reduced), np.inf, reduced) if self.expands else reduced
