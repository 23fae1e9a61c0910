"""The searches of a fitted neighbours model. Both validate `X` as the model does.

Of Euclidean neighbours only a few candidates are measured (`neighbour_screening`). A row whose
neighbours that leaves in doubt, or that has a tie for the last place, is searched again as
scikit-learn does it (`neighbour_ties`).
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neighbors import KDTree

from tabonnx import ConversionError, Frame, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn import neighbour_ties, noisy_answers, pairwise
from tabonnx_converters.sklearn.neighbour_index import Index
from tabonnx_converters.sklearn.neighbour_screening import Coded, coded_columns, screen
from tabonnx_converters.tensors import pick, smallest, take_columns
from tabonnx_converters.validation import reject_negative

_SPARE_CANDIDATES = 3
_BLOCK_BYTES = 2 << 20
_FEWEST_BLOCK_ROWS = 16
_REPLAY_CELLS = 1 << 19
_CHUNK = 256  # rows that scikit-learn multiplies at a time
_TIE = 1e-12  # relative; closer than this, the order of a sum can decide


def kneighbors(
    model: Any, X: Frame, k: int | None = None, *, outcomes: Any = None
) -> tuple[Value, Value]:
    """`model.kneighbors(X, k)`: distances and indices, both `[N, k]`.

    Fitted rows with equal `outcomes` may stand in for one another in a tie, which saves time.
    """
    index, k = Index.of(model), k or model.n_neighbors
    X, count = _validated(model, X), len(index.points)
    coded = coded_columns(X.values) if index.metric == "euclidean" else []
    kinds = np.arange(count)
    if outcomes is not None:
        kinds = np.unique(np.asarray(outcomes), axis=0, return_inverse=True)[1].reshape(-1)
    search = partial(_search_all, index, k, kinds if index.has_order else None, coded)
    if isinstance(index.tree, KDTree) and _is_screened(index, k) and not coded:
        reduced, indices = graph.kd_search(search, X.matrix, k)
    else:
        reduced, indices = search(X.matrix)
    if index.expands and index.has_order and (index.points % 1).any():
        reduced = _with_own_rounding(index.points, reduced, indices)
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
        reject_negative(X.values, "a distance")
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
    return noisy_answers.expanded_distances(distances, index.points) if index.expands else distances


def _with_own_rounding(points: np.ndarray, squares: Value, indices: Value) -> Value:
    """scikit-learn finds a fitted row not quite at distance zero, which shows in `1 / distance`."""
    parts = np.array_split(points, -(-len(points) // _CHUNK))
    own = np.concatenate([pairwise_distances_argmin_min(part, part)[1] for part in parts]) ** 2
    blur = 2 * points.shape[1] * np.finfo(np.float64).eps * (points * points).sum(axis=1)
    return graph.where(squares <= graph.take(blur, indices), graph.take(own, indices), squares)


def _is_screened(index: Index, k: int) -> bool:
    return index.metric == "euclidean" and k + _SPARE_CANDIDATES < len(index.points)


def _search_all(
    index: Index, k: int, kinds: np.ndarray | None, coded: list[Coded], rows: Value
) -> list[Value]:
    """Reduced distances and indices."""
    count, width = index.points.shape
    with_codes = graph.concat([rows, *(graph.matrix([c.code.astype(np.float64)]) for c in coded)])
    block = max(_FEWEST_BLOCK_ROWS, _BLOCK_BYTES // (4 * count + 64 * k * width))
    *found, doubt = graph.in_blocks(partial(_search, index, k, kinds, coded), with_codes, block)
    if not index.has_order and index.metric != "euclidean":
        return found
    again = partial(neighbour_ties.replay, index, k)
    return graph.redo_rows(
        graph.reshape(doubt, (None,)),
        found,
        rows,
        lambda doubted: graph.in_blocks(again, doubted, max(1, _REPLAY_CELLS // count)),
    )


def _search(
    index: Index, k: int, kinds: np.ndarray | None, coded: list[Coded], block: Value
) -> list[Value]:
    """Reduced distances, indices, and whether the row must be searched again."""
    count, width = index.points.shape
    rows = take_columns(block, 0, width) if coded else block
    wanted = min(count, k + _SPARE_CANDIDATES)
    if _is_screened(index, k):
        codes = graph.columns_of(block)[width:]
        inside = [replace(group, code=code.astype(np.int64)) for group, code in zip(coded, codes)]
        candidates, floor = screen(rows, inside, index.points, k, wanted)
        steps = graph.kd_points(index.points, candidates) - graph.unsqueeze(rows, 1)
        squares = graph.op("ReduceSumSquare", steps, [2], keepdims=0)
        reduced, order = smallest(squares, wanted)
        indices = pick(candidates, order)
    else:
        reduced, indices = smallest(index.reduced(Frame.of(rows)), wanted)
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
