"""The kernels of Gaussian processes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels

from tabonnx import ConversionError, Frame, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn import pairwise

_STATIONARY = ("rbf", "laplacian", "chi2", "additive_chi2")


def covariance(kernel: Any, X: Frame, Y: np.ndarray) -> Value:
    """`kernel(X, Y)`, `[N, m]`."""
    found = _covariance(kernel, X.as_float(np.float64), Y)
    if isinstance(found, Value):
        return found
    return graph.unsqueeze(graph.full(0.0), 1) + np.full(len(Y), float(found))


def variance(kernel: Any, X: Frame) -> Any:
    """`kernel.diag(X)`: `[N]`, or a number if it is the same for every row."""
    kind = type(kernel)
    if kind is kernels.Sum:
        return variance(kernel.k1, X) + variance(kernel.k2, X)
    if kind is kernels.Product:
        return variance(kernel.k1, X) * variance(kernel.k2, X)
    if kind is kernels.Exponentiation:
        return variance(kernel.kernel, X) ** kernel.exponent
    if kind is kernels.DotProduct:
        return pairwise.squared_norms(X) + kernel.sigma_0**2
    if kind is not kernels.PairwiseKernel or kernel.metric in _STATIONARY:
        return float(kernel.diag(np.zeros((1, len(X))))[0])
    norms, options = pairwise.squared_norms(X), kernel.pairwise_kernels_kwargs or {}
    inner = norms * kernel.gamma + options.get("coef0", 1)
    power = pairwise.power(inner, options.get("degree", 3))
    by_metric = {"linear": norms, "cosine": 1.0 * (norms > 0), "sigmoid": graph.tanh(inner)}
    return by_metric.get(kernel.metric, power)


def _covariance(kernel: Any, X: Frame, Y: np.ndarray) -> Any:
    """Distances are summed feature by feature: a process's large weights magnify any rounding."""
    kind = type(kernel)
    if kind is kernels.Sum:
        return _covariance(kernel.k1, X, Y) + _covariance(kernel.k2, X, Y)
    if kind is kernels.Product:
        return _covariance(kernel.k1, X, Y) * _covariance(kernel.k2, X, Y)
    if kind is kernels.Exponentiation:
        base = _covariance(kernel.kernel, X, Y)
        return (pairwise.power if isinstance(base, Value) else pow)(base, kernel.exponent)
    if kind is kernels.ConstantKernel:
        return float(kernel.constant_value)
    if kind is kernels.WhiteKernel:
        return 0.0
    if kind is kernels.DotProduct:
        return pairwise.products(X, Y) + kernel.sigma_0**2
    if kind is kernels.PairwiseKernel:
        options = kernel.pairwise_kernels_kwargs or {}
        return pairwise.kernel(X, Y, kernel.metric, gamma=kernel.gamma, **options)
    if kind in (kernels.RBF, kernels.Matern):
        scale = np.squeeze(kernel.length_scale).astype(np.float64)
        return _matern(_squares(X / scale, Y / scale), getattr(kernel, "nu", np.inf))
    if kind is kernels.RationalQuadratic:
        return (1 + _squares(X, Y) / (2 * kernel.alpha * kernel.length_scale**2)) ** -kernel.alpha
    if kind is kernels.ExpSineSquared:
        phase = np.pi / kernel.periodicity * graph.sqrt(_squares(X, Y))
        return graph.exp(-2 * pairwise.power(graph.sin(phase) / kernel.length_scale, 2))
    raise ConversionError(f"its kernel, {kind.__name__}, is not one of scikit-learn's own.")


def _squares(X: Frame, Y: np.ndarray) -> Value:
    return pairwise.reduced_distances(X, Y, "euclidean")


def _matern(squares: Value, nu: float) -> Value:
    if nu == np.inf:
        return graph.exp(-0.5 * squares)
    if nu % 1 != 0.5:
        raise ConversionError(
            f"a Matern kernel with nu={nu} needs a Bessel function. Use 0.5, 1.5, 2.5 or inf."
        )
    order, distances = int(nu), graph.sqrt(squares) * math.sqrt(2 * nu)
    if order == 0:
        return graph.exp(-distances)
    factors = [2**i * math.comb(order, i) / math.perm(2 * order, i) for i in range(order + 1)]
    return graph.polynomial(distances, factors) * graph.exp(-distances)
