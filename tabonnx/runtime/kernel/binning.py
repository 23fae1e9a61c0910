"""Finds the bin of each value, in one of three ways.

Few edges are simply counted. Among many, an even grid gets close and a short binary search
finishes; values and edges fall into cells by the same monotone arithmetic, so rounding cannot
misplace one. A tabulated feature has its table binned beforehand.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabonnx.runtime.kernel.conditions import NAN_BIN, Columns
from tabonnx.runtime.kernel.jit import Pointer, address, helper
from tabonnx.runtime.kernel.ragged import offsets_of, owners_of
from tabonnx.runtime.tabulated import Tabulated, Term

_CELLS_PER_EDGE = 8
_MOST_CELLS = 1 << 14
_EDGES_AT_ONCE, _MOST_COUNTED = 4, 16

_GRID = np.dtype(
    [
        ("source", np.int64),  # the row of X
        ("origin", np.float64),
        ("scale", np.float64),
        ("n_cells", np.int64),  # in a grid one more follows, for NaN
        ("first_cell", np.int64),
        ("n_edges", np.int64),
        ("first_edge", np.int64),
        ("search_steps", np.int64),
        ("n_terms", np.int64),  # of a tabulated feature
        ("first_term", np.int64),
    ]
)
_TERM = np.dtype([("source", np.int32), ("stride", np.int32), ("threshold", np.float64)])


class Binning(NamedTuple):
    grids: np.ndarray  # one for each column
    lowest_bins: np.ndarray  # of each cell
    upper_edges: np.ndarray  # of each bin, then infinities to overshoot into
    terms: np.ndarray


def plan_binning(columns: Columns, features: Sequence[int | Tabulated]) -> Binning:
    """`features` has the row of X that holds each feature, or its table."""
    grids, lowest_bins, upper_edges = _plan_grids(columns)
    cells, n_cells = [lowest_bins], len(lowest_bins)
    terms: list[Term] = []
    for column, number in enumerate(columns.features.tolist()):
        grid, feature = grids[column], features[number]
        if not isinstance(feature, Tabulated):
            grid["source"] = feature
            continue
        edges = columns.edges[slice(*columns.edge_offsets[column : column + 2])]
        table = feature.table
        cells.append(np.where(np.isnan(table), NAN_BIN, np.searchsorted(edges, table) + 1))
        grid["first_cell"], grid["n_cells"] = n_cells, len(table)
        grid["first_term"], grid["n_terms"] = len(terms), len(feature.terms)
        n_cells += len(table)
        terms += feature.terms
    lowest_bins = np.concatenate(cells, dtype=np.uint32, casting="unsafe")
    return Binning(grids, lowest_bins, upper_edges, np.array(terms, _TERM))


def _plan_grids(columns: Columns) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    edges, offsets = columns.edges, columns.edge_offsets
    n_edges, column = np.diff(offsets), owners_of(offsets)
    n_cells = np.minimum(n_edges * _CELLS_PER_EDGE, _MOST_CELLS)
    # The outermost edges are often infinite or far out, and would stretch the grid.
    trimmed = n_edges > 3
    low, high = edges[offsets[:-1] + trimmed], edges[offsets[1:] - 1 - trimmed]
    with np.errstate(all="ignore"):
        scale = (n_cells - 3) / (high - low)
        origin = low - 1.5 / scale
        usable = np.isfinite(scale) & np.isfinite(origin)
        origin, scale = np.where(usable, origin, 0.0), np.where(usable, scale, 1.0)
        cell = np.clip((edges - origin[column]) * scale[column], 0, n_cells[column] - 1)

    cell_offsets = offsets_of(n_cells + 1)
    edges_in_cell = np.bincount(
        cell_offsets[column] + cell.astype(np.int64), minlength=cell_offsets[-1]
    )
    lowest_bins = offsets_of(edges_in_cell)[:-1] - np.repeat(offsets[:-1] - 1, n_cells + 1)
    lowest_bins[cell_offsets[1:] - 1] = NAN_BIN
    _, search_steps = np.frexp(np.maximum.reduceat(edges_in_cell, cell_offsets[:-1]))

    padded_offsets = offsets_of(1 + n_edges + np.maximum(2**search_steps, _EDGES_AT_ONCE))
    upper_edges = np.full(padded_offsets[-1], np.inf)
    upper_edges[np.arange(len(edges)) + (padded_offsets + 1 - offsets)[column]] = edges

    grids = np.zeros(len(n_edges), _GRID)
    grids["origin"], grids["scale"] = origin, scale
    grids["n_cells"], grids["n_edges"], grids["search_steps"] = n_cells, n_edges, search_steps
    grids["first_cell"], grids["first_edge"] = cell_offsets[:-1], padded_offsets[:-1]
    return grids, lowest_bins, upper_edges


@helper
def column_values(binning: Binning, column: int, X: np.ndarray, first_row: int) -> Pointer:
    return address(X, binning.grids[column].source * X.shape[1] + first_row)


@helper
def find_bins(
    binning: Binning, column: int, X: np.ndarray, first_row: int, n_rows: int, bins: Pointer
) -> None:
    grid, values = binning.grids[column], column_values(binning, column, X, first_row)
    if grid.n_terms:
        _look_up(binning, column, address(X, first_row), X.shape[1], n_rows, bins)
    elif grid.n_edges <= _MOST_COUNTED:
        edges = address(binning.upper_edges, grid.first_edge + 1)
        _count(edges, grid.n_edges, values, n_rows, bins)
    else:
        _search(binning, column, values, n_rows, bins)


@helper
def _look_up(
    binning: Binning, column: int, sources: Pointer, step: int, n_rows: int, bins: Pointer
) -> None:
    grid = binning.grids[column]
    for row in range(n_rows):
        bins[row] = 0
    for index in range(grid.first_term, grid.first_term + grid.n_terms):
        term = binning.terms[index]
        values = address(sources, term.source * step)
        stride, threshold = term.stride, term.threshold
        if threshold != threshold:
            for row in range(n_rows):
                bins[row] += np.int32(values[row]) * stride
        else:
            for row in range(n_rows):
                bins[row] += stride if values[row] > threshold else np.int32(0)
    table, last = address(binning.lowest_bins, grid.first_cell), np.uint32(grid.n_cells - 1)
    for row in range(n_rows):  # whatever X holds, no read goes astray
        bins[row] = bins[row] if bins[row] < last else last
    for row in range(n_rows):
        bins[row] = table[bins[row]]


@helper
def _count(edges: Pointer, n_edges: int, values: Pointer, n_rows: int, bins: Pointer) -> None:
    for row in range(n_rows):
        bins[row] = values[row] == values[row]
    for first in range(0, n_edges, _EDGES_AT_ONCE):
        a, b, c, d = edges[first], edges[first + 1], edges[first + 2], edges[first + 3]
        for row in range(n_rows):
            x = values[row]
            # As floats, the comparisons need not each be packed into narrower lanes.
            low = (1.0 if x > a else 0.0) + (1.0 if x > b else 0.0)
            bins[row] += np.int32(low + ((1.0 if x > c else 0.0) + (1.0 if x > d else 0.0)))


@helper
def _search(binning: Binning, column: int, values: Pointer, n_rows: int, bins: Pointer) -> None:
    grid = binning.grids[column]
    origin, scale = grid.origin, grid.scale
    nan_cell = np.float64(grid.n_cells)
    last_cell = nan_cell - 1
    # Only NaN fails all three comparisons, and so lands in its own cell.
    for row in range(n_rows):
        cell = (values[row] - origin) * scale
        cell = 0.0 if cell < 0.0 else cell
        cell = last_cell if cell > last_cell else cell
        bins[row] = np.int32(cell if cell < nan_cell else nan_cell)

    lowest_bins = address(binning.lowest_bins, grid.first_cell)
    stride = 1 << (grid.search_steps - 1)
    edges = address(binning.upper_edges, grid.first_edge + stride - 1)
    for row in range(n_rows):
        lowest = lowest_bins[bins[row]]
        bins[row] = lowest + stride * (values[row] > edges[lowest])
    while stride > 1:
        stride >>= 1
        edges = address(edges, -stride)
        for row in range(n_rows):
            bins[row] += stride * (values[row] > edges[bins[row]])
