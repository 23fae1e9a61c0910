"""Transformers that place a row by its nearest fitted rows."""

from __future__ import annotations

from functools import reduce

import numpy as np
from sklearn.manifold import Isomap, LocallyLinearEmbedding
from sklearn.neighbors import KNeighborsTransformer, RadiusNeighborsTransformer

from tabonnx import ConversionError, Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn import pairwise
from tabonnx_converters.sklearn.kernel_maps import embedded
from tabonnx_converters.sklearn.neighbour_search import kneighbors, radius_neighbors


@converter(KNeighborsTransformer)
def k_neighbors_transformer(model: KNeighborsTransformer, X: Frame) -> Value:
    with_distances = model.mode == "distance"
    distances, indices = kneighbors(model, X, model.n_neighbors + with_distances)
    ones = indices * 0 + 1
    rows = graph.op("CumSum", ones, 0, exclusive=1)
    amounts = distances if with_distances else ones.astype(np.float64)
    rows, indices, amounts = map(graph.as_list, (rows, indices, amounts))
    amounts.finite = True
    return graph.Entries(rows, indices, amounts, model.n_samples_fit_).matrix()


@converter(RadiusNeighborsTransformer)
def radius_neighbors_transformer(model: RadiusNeighborsTransformer, X: Frame) -> Value:
    distances, within = radius_neighbors(model, X)
    if model.mode == "distance":
        return graph.where(within, distances, 0.0)
    return within.astype(np.float64)


@converter(Isomap)
def isomap(model: Isomap, X: Frame) -> Value:
    if model.n_neighbors is None:
        raise ConversionError("with a radius, any fitted row can be a neighbour. Use n_neighbors.")
    distances, indices = map(graph.columns_of, kneighbors(model.nbrs_, X))
    between_fitted = graph.constant(model.dist_matrix_, np.float64)
    paths = (
        graph.take(between_fitted, index) + graph.unsqueeze(distance, 1)
        for distance, index in zip(distances, indices)
    )
    shortest = reduce(graph.minimum, paths)
    return embedded(model.kernel_pca_, shortest * shortest * -0.5)


@converter(LocallyLinearEmbedding)
def locally_linear_embedding(model: LocallyLinearEmbedding, X: Frame) -> Value:
    _, indices = kneighbors(model.nbrs_, X, model.n_neighbors)
    rows = graph.unsqueeze(X.as_float(np.float64).matrix, 1)
    offsets = graph.take(pairwise.dense(model.nbrs_._fit_X), indices) - rows
    square = (None, model.n_neighbors, model.n_neighbors)
    gram = graph.op("Einsum", offsets, offsets, equation="nij,nkj->nik", shape=square)
    trace = graph.op("ReduceSumSquare", offsets, [1, 2])
    ridge = graph.where(trace > 0, trace, 1.0) * (model.reg * np.eye(model.n_neighbors))
    weights = _solve_for_ones(gram + ridge, model.n_neighbors)
    weights = weights / graph.reduce_sum(weights, keepdims=True)
    return graph.reduce_sum(graph.take(model.embedding_, indices) * graph.unsqueeze(weights, 2))


def _solve_for_ones(matrices: Value, size: int) -> Value:
    """`w` with `matrix @ w == 1`, for each of `[N, size, size]` positive definite matrices."""
    # Gauss-Jordan elimination, with the rows of data on the last axis, where they are quickest.
    stacked = graph.op("Transpose", matrices, perm=[1, 2, 0])
    system = graph.op("Pad", stacked, [0, 0, 0, 0, 1, 0], 1.0)
    for i in range(size):
        column = graph.op("Gather", system, [0], axis=1)
        rest = graph.op("Slice", system, [1], [size + 1], [1])
        row = graph.op("Gather", rest, [i]) / graph.op("Gather", column, [i])
        system = graph.op("ScatterND", rest - column * row, [[i]], row)
    return graph.transpose(graph.op("Squeeze", system, [1]))
