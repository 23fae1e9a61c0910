"""Clusterers that can place a new row."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import cluster

from tabonnx import Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn import noisy_answers, pairwise


@converter(cluster.KMeans, cluster.MiniBatchKMeans, cluster.MeanShift, cluster.AffinityPropagation)
def nearest_centre(model: Any, X: Frame) -> dict[str, Any]:
    X, centres = X.finite(), pairwise.dense(model.cluster_centers_)
    if not len(centres):  # affinity propagation that did not converge
        return {"predict": graph.full(-1)}
    return {
        "predict": pairwise.nearest(X, centres),
        "transform": lambda: _to_centres(model, X),
    }


@converter(cluster.Birch)
def birch(model: Any, X: Frame) -> dict[str, Any]:
    X, centres = X.finite(), model.subcluster_centers_
    labels = np.asarray(model.subcluster_labels_, np.int64)
    return {
        "predict": graph.take(labels, pairwise.nearest(X, centres)),
        "transform": lambda: noisy_answers.expanded_distances(
            pairwise.distances(X, centres), centres
        ),
    }


@converter(cluster.BisectingKMeans)
def bisecting_k_means(model: Any, X: Frame) -> dict[str, Any]:
    X, shift = X.finite(), getattr(model, "_X_mean", 0.0)

    def label(node: Any) -> Value:
        if node.left is None:
            return graph.full(int(node.label))
        left, right = (child.center.astype(np.float64) + shift for child in (node.left, node.right))
        lead = graph.linear(X.values, left - right, (right - left) @ (left + right) / 2)
        return graph.where(lead >= 0, label(node.left), label(node.right))

    return {
        "predict": label(model._bisecting_tree),
        "transform": lambda: _to_centres(model, X),
    }


def _to_centres(model: Any, X: Frame) -> Value:
    """The centre of a cluster of one is a fitted row."""
    centres = model.cluster_centers_
    sizes = np.bincount(getattr(model, "labels_", []), minlength=len(centres))
    return noisy_answers.expanded_distances(pairwise.distances(X, centres), centres[sizes == 1])
