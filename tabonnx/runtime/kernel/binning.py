"""Finds the bin of each value: an even grid gets close, and a short binary search finishes.

Values and edges fall into cells by the same monotone arithmetic, so rounding cannot misplace one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tabonnx.runtime.kernel.conditions import NAN_BIN, Columns
from tabonnx.runtime.kernel.jit import Pointer, address, helper
from tabonnx.runtime.kernel.ragged import offsets_of, owners_of

_CELLS_PER_EDGE = 8
_MOST_CELLS = 1 << 14

_GRID = np.dtype(
    [
        ("feature", np.int64),
        ("origin", np.float64),
        ("scale", np.float64),
        ("n_cells", np.int64),  # one more follows, for NaN
        ("first_cell", np.int64),
        ("first_edge", np.int64),
        ("search_steps", np.int64),
    ]
)


class Binning(NamedTuple):
    grids: np.ndarray  # one for each column
    lowest_bins: np.ndarray  # of each cell
    upper_edges: np.ndarray  # of each bin, then infinities for the search to overshoot into


def plan_binning(columns: Columns) -> Binning:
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

    padded_offsets = offsets_of(1 + n_edges + 2**search_steps)
    upper_edges = np.full(padded_offsets[-1], np.inf)
    upper_edges[np.arange(len(edges)) + (padded_offsets + 1 - offsets)[column]] = edges

    grids = np.empty(len(n_edges), _GRID)
    grids["feature"], grids["origin"], grids["scale"] = columns.features, origin, scale
    grids["n_cells"], grids["search_steps"] = n_cells, search_steps
    grids["first_cell"], grids["first_edge"] = cell_offsets[:-1], padded_offsets[:-1]
    return Binning(grids, lowest_bins.astype(np.uint32), upper_edges)


@helper
def column_values(binning: Binning, column: int, X: np.ndarray, first_row: int) -> Pointer:
    return address(X, binning.grids[column].feature * X.shape[1] + first_row)


@helper
def find_bins(binning: Binning, column: int, values: Pointer, n_rows: int, bins: Pointer) -> None:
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
