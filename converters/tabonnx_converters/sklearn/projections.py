"""Linear maps: decompositions, cross-decompositions, random and learnt projections."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import cross_decomposition, decomposition, random_projection
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.neural_network import BernoulliRBM
from sklearn.utils.extmath import fast_logdet

from tabonnx import Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn.pairwise import dense


@converter(
    decomposition.TruncatedSVD,
    random_projection.GaussianRandomProjection,
    random_projection.SparseRandomProjection,
    NeighborhoodComponentsAnalysis,
)
def projection(model: Any, X: Frame) -> Value:
    X, weights = X.finite(), model.components_.T
    return X.matrix @ weights if in_float32(X, weights) else graph.linear(X.values, dense(weights))


def in_float32(X: Frame, weights: Any) -> bool:
    """Whether the original multiplies in float32. Where its sums cancel, only float32 agrees."""
    dtypes = {weights.dtype, *(column.dtype for column in X)}
    return isinstance(weights, np.ndarray) and not X.is_sparse and dtypes == {np.dtype("float32")}


@converter(decomposition.PCA, decomposition.IncrementalPCA)
def pca(model: Any, X: Frame) -> dict[str, Any]:
    X = X.finite()
    offset = model.mean_.reshape(1, -1) @ model.components_.T
    if in_float32(X, model.components_):
        scores = X.matrix @ model.components_.T - offset
    else:
        scores = graph.linear(X.values, model.components_.T, -offset)
    if model.whiten:
        deviations = np.sqrt(model.explained_variance_)
        scores = scores / np.maximum(deviations, np.finfo(deviations.dtype).eps)
    return {"transform": scores, "score_samples": lambda: _log_likelihood(model, X)}


@converter(decomposition.FactorAnalysis)
def factor_analysis(model: decomposition.FactorAnalysis, X: Frame) -> dict[str, Any]:
    X = X.finite()
    weighted = model.components_ / model.noise_variance_
    covariance = np.linalg.inv(np.eye(len(weighted)) + weighted @ model.components_.T)
    return {
        "transform": (X - model.mean_) @ (weighted.T @ covariance),
        "score_samples": lambda: _log_likelihood(model, X),
    }


def _log_likelihood(model: Any, X: Frame) -> Value:
    centred, precision = (X - model.mean_).matrix.astype(np.float64), model.get_precision()
    constant = len(X) * np.log(2 * np.pi) - fast_logdet(precision)
    return (graph.reduce_sum(centred * (centred @ precision)) + constant) * -0.5


@converter(decomposition.FastICA)
def fast_ica(model: decomposition.FastICA, X: Frame) -> Frame:
    X = X.finite()
    return (X - model.mean_ if model.whiten else X) @ model.components_.T


@converter(decomposition.SparsePCA, decomposition.MiniBatchSparsePCA)
def sparse_pca(model: Any, X: Frame) -> Frame:
    atoms = dense(model.components_)
    gram = atoms @ atoms.T + model.ridge_alpha * np.eye(len(atoms))
    return (X.finite() - model.mean_) @ np.linalg.lstsq(gram, atoms)[0].T


@converter(
    cross_decomposition.PLSRegression, cross_decomposition.PLSCanonical, cross_decomposition.CCA
)
def partial_least_squares(model: Any, X: Frame) -> dict[str, Any]:
    X = X.finite() - model._x_mean
    return {
        "transform": (X / model._x_std) @ model.x_rotations_,
        "predict": graph.linear(X.values, model.coef_.T, model.intercept_),
    }


@converter(cross_decomposition.PLSSVD)
def pls_svd(model: cross_decomposition.PLSSVD, X: Frame) -> Frame:
    return ((X.finite(np.float64) - model._x_mean) / model._x_std) @ model.x_weights_


@converter(BernoulliRBM)
def bernoulli_rbm(model: BernoulliRBM, X: Frame) -> Value:
    return graph.expit(
        graph.linear(X.finite().values, model.components_.T, model.intercept_hidden_)
    )
