"""Gaussian mixtures, the elliptic envelope and kernel density estimates."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.covariance import EllipticEnvelope
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.neighbors import KernelDensity
from sklearn.neighbors._kd_tree import kernel_norm

from tabonnx import ConversionError, Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.classifiers import outlier_methods
from tabonnx_converters.sklearn import pairwise
from tabonnx_converters.sklearn.quadratic_forms import scaled_squares, whitened_squares

# Of a distance in bandwidths: the logarithm of an endless kernel, the height of a bounded one.
_ENDLESS_KERNELS: dict[str, Callable[[Value], Value]] = {
    "gaussian": lambda u: -0.5 * u * u,
    "exponential": lambda u: -u,
}
_BOUNDED_KERNELS: dict[str, Callable[[Value], Any]] = {
    "tophat": lambda u: 1.0,
    "epanechnikov": lambda u: 1.0 - u * u,
    "linear": lambda u: 1.0 - u,
    "cosine": lambda u: graph.cos(0.5 * np.pi * u),
}


@converter(GaussianMixture, BayesianGaussianMixture)
def mixture(model: Any, X: Frame) -> dict[str, Any]:
    X, means, roots = X.finite(), model.means_, model.precisions_cholesky_
    if model.covariance_type in ("full", "tied"):
        whiteners = list(roots) if model.covariance_type == "full" else [roots] * len(means)
        squares = whitened_squares(X, means, whiteners)
    else:
        variances = np.broadcast_to(roots.reshape(len(means), -1) ** -2.0, means.shape)
        squares = scaled_squares(X, means, variances)
    at_origin = copy.copy(model)
    at_origin.means_ = np.zeros(means.shape)
    peaks = at_origin._estimate_weighted_log_prob(at_origin.means_[:1])[0]
    joint = peaks - 0.5 * squares
    return {
        "predict": graph.argmax(joint),
        "predict_proba": graph.softmax(joint),
        "score_samples": graph.logsumexp(joint),
    }


@converter(EllipticEnvelope)
def elliptic_envelope(model: Any, X: Frame) -> dict[str, Any]:
    steps = X.finite().as_float(np.float64) - model.location_
    squares = graph.reduce_sum(graph.linear(steps.values, model.get_precision()) * steps.matrix)
    return outlier_methods(-squares, model.offset_)


@converter(KernelDensity)
def kernel_density(model: Any, X: Frame) -> dict[str, Any]:
    if model.atol or model.rtol:
        raise ConversionError(
            "with `atol` or `rtol` its answer is an approximation that depends on its tree. "
            "Set both to 0."
        )
    points, bandwidth = np.asarray(model.tree_.data), model.bandwidth_
    given = model.tree_.sample_weight
    weights = np.ones(len(points)) if given is None else np.asarray(given)
    metric, params = pairwise.metric_name(model.metric), model.metric_params or {}
    reduced = pairwise.reduced_distances(X.finite(np.float64), points, metric, **params)
    distances = pairwise.from_reduced(reduced, metric, **params)
    if model.kernel in _ENDLESS_KERNELS:
        with np.errstate(divide="ignore"):
            logs = _ENDLESS_KERNELS[model.kernel](distances / bandwidth) + np.log(weights)
        log_sum = graph.logsumexp(logs)
    else:
        heights = _BOUNDED_KERNELS[model.kernel](distances / bandwidth)
        log_sum = graph.log(graph.where(distances < bandwidth, heights, 0.0) @ weights)
    norm = kernel_norm(bandwidth, points.shape[1], model.kernel, return_log=True)
    return {"score_samples": log_sum + (norm - np.log(weights.sum()))}
