"""Candidates for the nearest points, from one matrix product that bounds each distance from below.

The product may be in float32, since its rounding is taken off the bound.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import euclidean_distances

from tabonnx import graph
from tabonnx.graph import Value
from tabonnx_converters.tensors import pick, smallest, take_columns

_FARTHEST = 1e30  # squared, in spreads of the points; float32 could overflow beyond
_TRIAL_ROWS = 64
_FEWEST_CODED = 24  # columns that cost more in the product than one lookup does


@dataclass(frozen=True, eq=False)
class Coded:
    """Columns of a one-hot: at these positions a row holds `cells[code]`."""

    code: Value
    positions: list[int]
    cells: np.ndarray


def coded_columns(columns: Sequence[Value]) -> list[Coded]:
    codes: dict[bytes, Value] = {}
    groups: dict[bytes, dict[int, tuple[int, np.ndarray]]] = defaultdict(dict)
    for position, column in enumerate(columns):
        selector, table = column.choices or (None, np.zeros(2))
        if selector is not None and selector.indicates:
            code, level = selector.indicates
            codes[code.key], groups[code.key][position] = code, (level, table)
    found = []
    for key, group in groups.items():
        if len(group) >= _FEWEST_CODED:
            levels = np.arange(codes[key].levels or 0)
            cells = [np.where(levels == level, on, off) for level, (off, on) in group.values()]
            found.append(Coded(codes[key], list(group), np.column_stack(cells)))
    return found


def screen(
    rows: Value, coded: list[Coded], points: np.ndarray, k: int, wanted: int
) -> tuple[Value, Value]:
    """`wanted` candidates, and a squared distance that no other point is nearer than."""
    middle = np.median(points, axis=0)
    spread = float(np.abs(points - middle).max()) or 1.0
    points, moved = (points - middle) / spread, (rows - middle) / spread
    dtype = np.float32 if _float32_resolves(points, k, wanted) else np.float64
    shrink = 1 - _error_share(points, dtype)
    size = math.isqrt(len(points) // wanted)
    weights = np.vstack([-2 * points.T, shrink * (points * points).sum(axis=1)])
    filler = np.zeros((len(weights), -len(points) % size))
    filler[-1] = np.finfo(dtype).max / 2
    weights = np.hstack([weights, filler])

    plain = np.setdiff1d(np.arange(len(weights)), [p for group in coded for p in group.positions])
    with_ones = graph.op("Pad", moved, [0, 0, 0, 1], 1.0)
    factors = graph.op("Gather", with_ones, plain, axis=1) if coded else with_ones
    bounds = factors.astype(dtype) @ weights[plain].astype(dtype)
    for group in coded:
        table = (group.cells - middle[group.positions]) / spread @ weights[group.positions]
        bounds = bounds + graph.take(table.astype(dtype), group.code)

    least, candidates = _smallest_of_many(bounds, wanted, size)
    norms = graph.op("ReduceSumSquare", moved, [1], keepdims=1)
    floor = take_columns(least, wanted - 1, wanted).astype(np.float64) + shrink * norms
    floor = (floor - float(np.finfo(dtype).tiny) * len(weights)) * spread**2
    return graph.minimum(candidates, len(points) - 1), graph.where(norms < _FARTHEST, floor, -1.0)


def _error_share(points: np.ndarray, dtype: Any) -> float:
    """Of `|x|² + |y|²`: more than all the rounding in the product."""
    return 2 * (points.shape[1] + 8) * float(np.finfo(dtype).eps)


def _float32_resolves(points: np.ndarray, k: int, wanted: int) -> bool:
    """Whether its rounding is small beside the gaps between neighbours. Only speed is at stake."""
    trial = points[:: max(1, len(points) // _TRIAL_ROWS)]
    nearest = np.partition(euclidean_distances(trial, points, squared=True), [k, wanted], axis=1)
    gaps, norms = nearest[:, wanted] - nearest[:, k], (trial * trial).sum(axis=1)
    blurred = gaps < 10 * _error_share(points, np.float32) * norms
    tied = gaps <= _error_share(points, np.float64) * (norms + nearest[:, k])
    return bool((blurred & ~tied).mean() < 0.02)


def _smallest_of_many(values: Value, wanted: int, size: int) -> tuple[Value, Value]:
    """TopK is slow, so it runs on the least of each group of `size`, then on the best groups."""
    groups = (values.shape[1] or 0) // size
    least = graph.reduce_min(graph.reshape(values, (None, size, groups)))
    best = graph.unsqueeze(smallest(least, wanted)[1], 2)
    members = graph.reshape(best + groups * np.arange(size), (None, wanted * size))
    found, order = smallest(pick(values, members), wanted)
    return found, pick(members, order)
