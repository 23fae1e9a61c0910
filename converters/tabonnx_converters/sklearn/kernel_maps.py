"""Feature maps made of kernels: KernelPCA and the kernel approximations."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import kernel_approximation as approximation
from sklearn.decomposition import KernelPCA
from sklearn.preprocessing import KernelCenterer

from tabonnx import ConversionError, Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn import pairwise
from tabonnx_converters.sklearn.kernels import pairwise_kernels
from tabonnx_converters.sklearn.projections import in_float32
from tabonnx_converters.sklearn.stacked import unstack
from tabonnx_converters.validation import reject_negative

_CHI2_INTERVALS = {1: 0.8, 2: 0.5, 3: 0.4}
_WIDEST_SKETCH = 4096  # the file holds a square matrix of this size


@converter(KernelCenterer)
def kernel_centerer(model: KernelCenterer, X: Frame) -> Value:
    K = X.finite().matrix
    return K - model.K_fit_rows_ - graph.reduce_sum(K, keepdims=True) / len(X) + model.K_fit_all_


@converter(KernelPCA)
def kernel_pca(model: KernelPCA, X: Frame) -> Value:
    params = {"gamma": model.gamma_, "degree": model.degree, "coef0": model.coef0}
    return embedded(model, pairwise_kernels(X.finite(), model.X_fit_, model.kernel, **params))


def embedded(model: KernelPCA, K: Value) -> Value:
    """The components of rows whose kernel with the fitted rows is `K`."""
    roots = np.sqrt(pairwise.dense(model.eigenvalues_))
    weights = model.eigenvectors_ / np.where(roots == 0, np.inf, roots)
    # Centring each row of K is the same as centring each column of the weights.
    return (K - model._centerer.K_fit_rows_) @ (weights - weights.mean(axis=0))


@converter(approximation.Nystroem)
def nystroem(model: approximation.Nystroem, X: Frame) -> Value:
    given = model._get_kernel_params()
    params = {name: given.get(name) for name in ("gamma", "degree", "coef0")}
    K = pairwise_kernels(X.finite(), model.components_, model.kernel, **params)
    return K @ pairwise.dense(model.normalization_).T


@converter(approximation.RBFSampler)
def rbf_sampler(model: approximation.RBFSampler, X: Frame) -> Value:
    return _fourier_features(model, X.finite())


@converter(approximation.SkewedChi2Sampler)
def skewed_chi2_sampler(model: approximation.SkewedChi2Sampler, X: Frame) -> Value:
    X = X.finite()
    graph.reject([x <= -model.skewedness for x in X.values], "the value is not above -skewedness")
    return _fourier_features(model, (X + model.skewedness).map(graph.log))


def _fourier_features(model: Any, X: Frame) -> Value:
    if in_float32(X, model.random_weights_):
        # Subtracted, since onnxruntime would fuse a sum into the product and round differently.
        angles = X.matrix @ model.random_weights_ - (-model.random_offset_)
    else:
        angles = pairwise.products(X, model.random_weights_.T, model.random_offset_)
    # Random angles do not hit the roots, near which `graph.cos` takes pains.
    return graph.apply("Cos", angles) * (2 / model.n_components) ** 0.5


@converter(approximation.AdditiveChi2Sampler)
def additive_chi2_sampler(model: approximation.AdditiveChi2Sampler, X: Frame) -> list[Value]:
    columns = X.finite().values
    reject_negative(columns)
    interval = model.sample_interval or _CHI2_INTERVALS[model.sample_steps]
    x = graph.stack(columns).astype(np.float64)
    root = graph.sqrt(x * interval)
    angle = graph.log(graph.maximum(x, np.finfo(np.float64).tiny)) * interval
    blocks = [root]
    for j in range(1, model.sample_steps):
        size = root * np.sqrt(2 / np.cosh(np.pi * j * interval))
        blocks += [size * graph.cos(angle * j), size * graph.sin(angle * j)]
    return unstack(graph.concat(blocks, 0), columns * len(blocks))


@converter(approximation.PolynomialCountSketch)
def polynomial_count_sketch(model: approximation.PolynomialCountSketch, X: Frame) -> Value:
    size = model.n_components
    if size > _WIDEST_SKETCH:
        raise ConversionError(f"a file can hold a sketch of {_WIDEST_SKETCH} components at most.")
    X = X.finite()
    # The Fourier transform of each count sketch is a linear map of X.
    spectra = []
    for slots, signs in zip(model.indexHash_, model.bitHash_):
        sketch = np.zeros((len(slots), size))
        sketch[np.arange(len(slots)), slots] = signs
        spectrum = np.fft.rfft(sketch)
        weights = np.sqrt(model.gamma) * spectrum[: len(X)]
        bias = np.sqrt(model.coef0) * spectrum[-1]
        spectra.append([graph.linear(X.values, f(weights), f(bias)) for f in (np.real, np.imag)])
    real, imaginary = spectra[0]
    for a, b in spectra[1:]:
        real, imaginary = real * a - imaginary * b, real * b + imaginary * a
    units = np.eye(size // 2 + 1)
    return real @ np.fft.irfft(units, size) + imaginary @ np.fft.irfft(1j * units, size)
