"""KNNImputer and IterativeImputer, which fill a gap from the rest of its row."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.impute import KNNImputer
from sklearn.impute._iterative import IterativeImputer

from tabonnx import ConversionError, Frame, apply, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn import pairwise
from tabonnx_converters.sklearn.imputers import absent_cells, indicator_columns
from tabonnx_converters.tensors import smallest

_BLOCK_CELLS = 1 << 16
_UNDECIDED = "the gap's nearest donors are tied or coincide with the row, so rounding would fill it"


@converter(KNNImputer)
def knn_imputer(imputer: KNNImputer, X: Frame) -> list[Value]:
    if callable(imputer.weights):
        raise ConversionError("its weights are a Python function. Use 'uniform' or 'distance'.")
    masks = absent_cells(imputer.missing_values, X, as_objects=False)
    columns = X.as_float().values
    rows = graph.matrix([graph.where(mask, np.nan, x) for mask, x in zip(masks, columns)])
    fitted = np.where(imputer._mask_fit_X, np.nan, imputer._fit_X).astype(np.float64)
    filled, undecided = [], []
    for j, (x, mask) in enumerate(zip(columns, masks)):
        if imputer._valid_mask[j]:
            donate = partial(_donated, imputer, fitted[~imputer._mask_fit_X[:, j]], j)
            in_blocks = partial(graph.in_blocks, donate, rows=max(1, _BLOCK_CELLS // len(fitted)))
            values, doubts = graph.redo_rows(mask, [x, mask], rows, in_blocks)
            values.finite, doubts.sources = True, x.sources
            filled.append(values)
            undecided.append(doubts)
        elif imputer.keep_empty_features:
            filled.append(graph.full(0.0, x.dtype))
    graph.reject(undecided, _UNDECIDED, original_raises=False)
    return [*filled, *indicator_columns(imputer, masks)]


def _donated(imputer: KNNImputer, donors: np.ndarray, j: int, rows: Value) -> list[Value]:
    """The average of column `j` over the nearest donors, and whether rounding could change it."""
    squares = pairwise.reduced_distances(Frame.of(rows), donors, imputer.metric)
    squares = graph.where(graph.isnan(squares), np.inf, squares)
    count = min(imputer.n_neighbors, len(donors))
    nearest, indices = smallest(squares, count)
    if imputer.weights == "distance":
        weights = 1.0 / graph.sqrt(nearest)
    else:
        weights = (nearest < np.inf).astype(np.float64)
    total = graph.reduce_sum(weights)
    average = graph.reduce_sum(weights * graph.take(donors[:, j], indices)) / total

    # The original expands |x - y|², so its error grows with the size of the row.
    known = graph.where(graph.isnan(rows), 0.0, rows).astype(np.float64)
    farthest = graph.reduce_max(nearest, keepdims=True)
    size = graph.reduce_sum(known * known)
    rounding = 4 * donors.shape[1] * float(np.finfo(rows.dtype).eps)
    noise = (graph.unsqueeze(size, 1) + farthest) * rounding
    tied = abs(squares - farthest) <= noise
    highest, negated_lowest = (
        graph.reduce_max(graph.where(tied, sign * donors[:, j], -np.inf)) for sign in (1, -1)
    )
    contenders = graph.reduce_sum((squares - farthest <= noise).astype(np.float64))
    doubts = (contenders > count) & (highest + negated_lowest > 0)
    if imputer.weights == "distance":
        doubts |= graph.reduce_min(nearest) <= size * rounding
    return [graph.where(total == 0, donors[:, j].mean(), average).astype(rows.dtype), doubts]


@converter(IterativeImputer)
def iterative_imputer(imputer: IterativeImputer, X: Frame) -> list[Value]:
    if imputer.sample_posterior:
        raise ConversionError("with sample_posterior=True its answers are random. Turn that off.")
    masks = absent_cells(imputer.missing_values, X, as_objects=False)
    floats = X.as_float()
    floats = replace(floats, example=np.asarray(X.example, floats.columns[0].dtype))
    initial = apply(imputer.initial_imputer_, floats, name="initial_imputer")
    gaps = [
        mask if has_values else graph.full(False)
        for mask, has_values in zip(masks, ~imputer._is_empty_feature)
        if has_values or imputer.keep_empty_features
    ]
    columns = initial.values
    for j, others, estimator in imputer.imputation_sequence_:
        if graph.known(gaps[j]) is False:
            continue
        given = replace(Frame.of(columns), example=initial.example).take(others)
        with graph.only_where(gaps[j]):
            (guess,) = apply(estimator, given, "predict", name="estimator").as_float().values
        bounds = imputer._min_value[j], imputer._max_value[j]
        low, high = (bound if np.isfinite(bound) else None for bound in bounds)
        guess = graph.clip(guess, low, high).astype(columns[j].dtype)
        # Identity stops each later step from computing this column again among its neighbours.
        columns[j] = graph.op("Identity", graph.where(gaps[j], guess, initial.columns[j].value))
        columns[j].finite = True
    return [*columns, *indicator_columns(imputer, masks)]
