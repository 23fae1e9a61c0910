"""The searches of a fitted neighbours model. Both validate `X` as the model does.

Euclidean neighbours are screened by one matrix product that gives a lower bound of each distance,
and only a few candidates are measured. A row whose neighbours that leaves in doubt, or that has a
tie for the last place, is searched again as scikit-learn does it (`neighbour_ties`).
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import euclidean_distances

from tabonnx import ConversionError, Frame, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn import neighbour_ties, pairwise
from tabonnx_converters.sklearn.neighbour_ties import Index, pick, take_columns

_SPARE_CANDIDATES = 5
_BLOCK_BYTES = 1 << 20
_FEWEST_BLOCK_ROWS = 16
_REPLAY_CELLS = 1 << 19
_TIE = 1e-12  # relative; closer than this, the order of a sum can decide
_FARTHEST_SCREENED = 1e30  # squared, in spreads of the fitted rows; float32 could overflow beyond
_TRIAL_ROWS = 64


def kneighbors(
    model: Any, X: Frame, k: int | None = None, *, outcomes: Any = None
) -> tuple[Value, Value]:
    """`model.kneighbors(X, k)`: distances and indices, both `[N, k]`.

    Fitted rows with equal `outcomes` may stand in for one another in a tie, which saves time.
    """
    index, k = Index.of(model), k or model.n_neighbors
    rows, count = _validated(model, X).matrix, len(index.points)
    kinds = np.arange(count)
    if outcomes is not None:
        kinds = np.unique(np.asarray(outcomes), axis=0, return_inverse=True)[1].reshape(-1)
    block = max(_FEWEST_BLOCK_ROWS, _BLOCK_BYTES // (4 * count + 64 * k * len(X)))
    search = partial(_search, index, k, kinds if index.has_order else None)
    reduced, indices, doubt = graph.in_blocks(search, rows, block)
    if index.has_order or index.metric == "euclidean":
        again = partial(neighbour_ties.replay, index, k)
        reduced, indices = graph.redo_rows(
            graph.reshape(doubt, (None,)),
            [reduced, indices],
            rows,
            lambda doubted: graph.in_blocks(again, doubted, max(1, _REPLAY_CELLS // count)),
        )
    return _distances(index, reduced), indices


def radius_neighbors(model: Any, X: Frame) -> tuple[Value, Value]:
    """The distances to all fitted rows, and which are within the radius, both `[N, m]`."""
    index = Index.of(model)
    reduced = index.reduced(_validated(model, X))
    # scikit-learn takes the radius to a power, which rounds differently from a root.
    exponent = {"minkowski": index.params.get("p", 2)}.get(index.metric, 2)
    distances = _distances(index, reduced)
    if index.metric in ("euclidean", "seuclidean", "mahalanobis", "minkowski"):
        return distances, reduced <= float(model.radius) ** exponent
    return distances, distances <= model.radius


def _validated(model: Any, X: Frame) -> Frame:
    X = X.finite(allow_nan=model.metric == "nan_euclidean")
    if model.metric == "precomputed":
        pairwise.require_distances(X)
        if X.is_sparse:
            return _stored_distances(X)
    return X.as_float(np.float64)


def _stored_distances(X: Frame) -> Frame:
    """In a graph of neighbours, an absent cell is far away, and a stored zero is near."""
    entries = graph.entries_of(X.values)
    if entries is None:
        raise ConversionError("its sparse distances must come from a KNeighborsTransformer.")
    stored = entries.holding((entries.rows >= 0).astype(np.float64)).matrix()
    return Frame.of(graph.where(stored > 0, X.matrix.astype(np.float64), np.inf))


def _distances(index: Index, reduced: Value) -> Value:
    distances = pairwise.from_reduced(reduced, index.metric, **index.params)
    return pairwise.with_half_precision(distances, index.points) if index.expands else distances


def _search(index: Index, k: int, kinds: np.ndarray | None, rows: Value) -> list[Value]:
    """Reduced distances, indices, and whether the row must be searched again."""
    count = len(index.points)
    wanted = min(count, k + _SPARE_CANDIDATES)
    if index.metric == "euclidean" and wanted < count:
        candidates, floor = _screen(rows, index.points, k, wanted)
        steps = graph.take(index.points, candidates) - graph.unsqueeze(rows, 1)
        squares = graph.op("ReduceSumSquare", steps, [2], keepdims=0)
        reduced, order = pairwise.smallest(squares, wanted)
        indices = pick(candidates, order)
    else:
        reduced, indices = _smallest_of_many(index.reduced(Frame.of(rows)), wanted)
        floor = take_columns(reduced, wanted - 1, wanted)
    last = take_columns(reduced, k - 1, k)
    reach = last * (1 + _TIE)
    doubt = ~(floor > reach) if wanted < count else last < 0
    if kinds is not None and k < count:
        found = graph.take(kinds, indices)
        rivals = (abs(reduced - last) <= last * _TIE) & (found != take_columns(found, k - 1, k))
        contested = graph.reduce_sum(rivals.astype(np.float64), keepdims=True) > 0
        doubt = doubt | (contested & (take_columns(reduced, k, k + 1) <= reach))
    return [take_columns(reduced, 0, k), take_columns(indices, 0, k), doubt]


def _screen(rows: Value, points: np.ndarray, k: int, wanted: int) -> tuple[Value, Value]:
    """Candidates, and a squared distance that no other point is nearer than."""
    middle = np.median(points, axis=0)
    spread = float(np.abs(points - middle).max()) or 1.0
    points = (points - middle) / spread
    dtype = np.float32 if _float32_resolves(points, k, wanted) else np.float64
    shrink = 1 - _error_share(points, dtype)
    weights = np.vstack([-2 * points.T, shrink * (points * points).sum(axis=1)])
    filler = np.zeros((len(weights), -len(points) % _group_size(len(points), wanted)))
    filler[-1] = np.finfo(dtype).max / 2
    moved = (rows - middle) / spread
    with_ones = graph.op("Pad", moved, [0, 0, 0, 1], 1.0).astype(dtype)
    bounds, candidates = _smallest_of_many(
        with_ones @ np.hstack([weights, filler]).astype(dtype),
        wanted,
        _group_size(len(points), wanted),
    )
    norms = graph.op("ReduceSumSquare", moved, [1], keepdims=1)
    floor = take_columns(bounds, wanted - 1, wanted).astype(np.float64) + shrink * norms
    floor = (floor - float(np.finfo(dtype).tiny) * len(weights)) * spread**2
    trusted = graph.where(norms < _FARTHEST_SCREENED, floor, -1.0)
    return graph.minimum(candidates, len(points) - 1), trusted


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


def _group_size(count: int, wanted: int) -> int:
    return max(1, math.isqrt(count // wanted))


def _smallest_of_many(values: Value, wanted: int, size: int = 1) -> tuple[Value, Value]:
    """TopK is slow, so it runs on the least of each group of `size`, then on the best groups."""
    if size == 1:
        return pairwise.smallest(values, wanted)
    groups = (values.shape[1] or 0) // size
    least = graph.reduce_min(graph.reshape(values, (None, size, groups)))
    best = graph.unsqueeze(pairwise.smallest(least, wanted)[1], 2)
    members = graph.reshape(best + groups * np.arange(size), (None, wanted * size))
    found, order = pairwise.smallest(pick(values, members), wanted)
    return found, pick(members, order)
