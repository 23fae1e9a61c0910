"""Kernels between rows `X` and fitted points `Y`: named ones, and those of Gaussian processes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels as gp

from tabonnx import ConversionError, Frame, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn import pairwise
from tabonnx_converters.tensors import for_each_row, power, total
from tabonnx_converters.validation import reject_negative

# Past this size, the rounding of |x|² - 2xy + |y|² shows in an exponential.
_LARGEST_EXPANDED = 1e4
_STATIONARY = ("rbf", "laplacian", "chi2", "additive_chi2")


def pairwise_kernels(
    X: Frame,
    Y: Any,
    metric: Any,
    *,
    gamma: float | None = None,
    degree: float | None = None,
    coef0: float | None = None,
) -> Value:
    """As scikit-learn's, with `filter_params=True`; `[N, m]`. None stands for a default."""
    if isinstance(metric, gp.Kernel):
        return covariance(metric, X, pairwise.dense(Y))
    if metric == "precomputed":
        return graph.matrix(pairwise.floats(X))
    Y = pairwise.dense(Y)
    if gamma is None:
        gamma = 1.0 if metric == "chi2" else 1 / Y.shape[1]
    coef0 = 1.0 if coef0 is None else coef0
    match metric:
        case "linear":
            return pairwise.products(X, Y)
        case "poly" | "polynomial":
            return power(pairwise.products(X, gamma * Y, coef0), 3 if degree is None else degree)
        case "sigmoid":
            return graph.tanh(pairwise.products(X, gamma * Y, coef0))
        case "rbf":
            return _gaussian(X, Y, gamma)
        case "laplacian":
            return graph.exp(pairwise.distances(X, Y, "manhattan") * -gamma)
        case "cosine":
            return pairwise.cosines(X, Y)
        case "additive_chi2":
            return -_chi_squared(X, Y)
        case "chi2":
            return graph.exp(_chi_squared(X, Y) * -gamma)
    raise pairwise.no_onnx_form("kernel", metric)


def _gaussian(X: Frame, Y: Any, gamma: float) -> Value:
    """`exp(-gamma * |x - y|²)`."""
    Y = pairwise.dense(Y)
    if (
        X.is_sparse
        or gamma * (pairwise.centred(X, Y)[1] ** 2).sum(axis=1).max() <= _LARGEST_EXPANDED
    ):
        return graph.exp(pairwise.squared_euclidean(X, Y, -gamma))
    return graph.exp(pairwise.reduced_distances(X, Y, "euclidean") * -gamma)


def _chi_squared(X: Frame, Y: np.ndarray) -> Value:
    reject_negative(X.values)
    xs = [graph.unsqueeze(x, 1) for x in pairwise.floats(X)]
    return total(pairwise.share((x - y) * (x - y), x + y) for x, y in zip(xs, Y.T))


def covariance(kernel: Any, X: Frame, Y: np.ndarray) -> Value:
    """`kernel(X, Y)`, `[N, m]`."""
    found = _covariance(kernel, X.as_float(np.float64), Y)
    if isinstance(found, Value):
        return found
    return for_each_row(np.full(len(Y), float(found)))


def variance(kernel: Any, X: Frame) -> Any:
    """`kernel.diag(X)`: `[N]`, or a number if it is the same for every row."""
    kind = type(kernel)
    if kind is gp.Sum:
        return variance(kernel.k1, X) + variance(kernel.k2, X)
    if kind is gp.Product:
        return variance(kernel.k1, X) * variance(kernel.k2, X)
    if kind is gp.Exponentiation:
        return variance(kernel.kernel, X) ** kernel.exponent
    if kind is gp.DotProduct:
        return pairwise.squared_norms(X) + kernel.sigma_0**2
    if kind is not gp.PairwiseKernel or kernel.metric in _STATIONARY:
        return float(kernel.diag(np.zeros((1, len(X))))[0])
    norms, options = pairwise.squared_norms(X), kernel.pairwise_kernels_kwargs or {}
    inner = norms * kernel.gamma + options.get("coef0", 1)
    polynomial = power(inner, options.get("degree", 3))
    by_metric = {"linear": norms, "cosine": 1.0 * (norms > 0), "sigmoid": graph.tanh(inner)}
    return by_metric.get(kernel.metric, polynomial)


def _covariance(kernel: Any, X: Frame, Y: np.ndarray) -> Any:
    """Distances are summed feature by feature: a process's large weights magnify any rounding."""
    kind = type(kernel)
    if kind is gp.Sum:
        return _covariance(kernel.k1, X, Y) + _covariance(kernel.k2, X, Y)
    if kind is gp.Product:
        return _covariance(kernel.k1, X, Y) * _covariance(kernel.k2, X, Y)
    if kind is gp.Exponentiation:
        base = _covariance(kernel.kernel, X, Y)
        return (power if isinstance(base, Value) else pow)(base, kernel.exponent)
    if kind is gp.ConstantKernel:
        return float(kernel.constant_value)
    if kind is gp.WhiteKernel:
        return 0.0
    if kind is gp.DotProduct:
        return pairwise.products(X, Y) + kernel.sigma_0**2
    if kind is gp.PairwiseKernel:
        options = kernel.pairwise_kernels_kwargs or {}
        return pairwise_kernels(X, Y, kernel.metric, gamma=kernel.gamma, **options)
    if kind in (gp.RBF, gp.Matern):
        scale = np.squeeze(kernel.length_scale).astype(np.float64)
        return _matern(_squares(X / scale, Y / scale), getattr(kernel, "nu", np.inf))
    if kind is gp.RationalQuadratic:
        return (1 + _squares(X, Y) / (2 * kernel.alpha * kernel.length_scale**2)) ** -kernel.alpha
    if kind is gp.ExpSineSquared:
        phase = np.pi / kernel.periodicity * graph.sqrt(_squares(X, Y))
        return graph.exp(-2 * power(graph.sin(phase) / kernel.length_scale, 2))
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
