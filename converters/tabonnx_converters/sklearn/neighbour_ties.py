"""Which of several equally near rows scikit-learn takes for the last neighbour.

It pushes fitted rows onto a heap of the best so far, in the order of fitting or of a walk through
its tree. Which of two equals is dropped depends on all earlier pushes, so they are replayed.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from sklearn.neighbors import KDTree

from tabonnx import Frame, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn import pairwise
from tabonnx_converters.sklearn.neighbour_index import Index
from tabonnx_converters.tensors import pick, smallest, take_columns


def replay(index: Index, k: int, rows: Value) -> list[Value]:
    """The reduced distances and the indices of the neighbours."""
    X = Frame.of(rows)
    reduced = index.reduced(X)
    if not index.has_order:
        return list(smallest(reduced, k))
    if index.tree is None:
        return _heap_after(reduced, k)
    visited = _visiting_order(index, X)
    with_filler = graph.op("Pad", reduced, [0, 0, 0, 1], np.inf)
    found, positions = _heap_after(pick(with_filler, visited), k)
    return [found, pick(visited, positions)]


def _visiting_order(index: Index, X: Frame) -> Value:
    """Fitted rows, leaf by leaf, the nearer child first; `m` fills up the shorter leaves."""
    _, order, nodes, _ = index.tree.get_arrays()
    inner = len(nodes) // 2
    leaves = [order[node["idx_start"] : node["idx_end"]] for node in nodes[inner:]]
    slots = np.full((len(leaves), max(map(len, leaves))), len(order))
    for row, leaf in zip(slots, leaves):
        row[: len(leaf)] = leaf
    bounds = _node_bounds(index, X)
    level = graph.unsqueeze(graph.full(0), 1)
    for depth in range(1, inner.bit_length() + 1):
        left = level * 2 + 1
        swapped = (pick(bounds, left) > pick(bounds, left + 1)).astype(np.int64)
        pair = [graph.unsqueeze(child, 2) for child in (left + swapped, left + 1 - swapped)]
        level = graph.reshape(graph.concat(pair, 2), (None, 2**depth))
    return graph.reshape(graph.kd_leaves(slots, level - inner), (None, slots.size))


def _node_bounds(index: Index, X: Frame) -> Value:
    """The least distance that a point in each node could have."""
    _, _, nodes, bounds = index.tree.get_arrays()
    if isinstance(index.tree, KDTree):
        xs = [graph.unsqueeze(x, 1) for x in X.values]
        gaps = [x - graph.clip(x, low, high) for x, low, high in zip(xs, bounds[0].T, bounds[1].T)]
        return pairwise.by_feature(gaps, np.zeros(len(xs)), index.metric, **index.params)
    to_centres = pairwise.reduced_distances(X, bounds[0], index.metric, **index.params)
    distances = pairwise.from_reduced(to_centres, index.metric, **index.params)
    return graph.maximum(distances - np.array(nodes["radius"]), 0.0)


def _heap_after(values: Value, k: int) -> list[Value]:
    """What the heap holds, sorted, and its positions in `values`, after all have been offered."""
    positions = _possible_pushes(values, k)
    offered = pick(values, positions)
    zeros = graph.unsqueeze(graph.full(0), 1)
    # The slot after the last stands for a child that does not exist.
    heap = zeros + np.append(np.full(k, np.inf), -np.inf)
    state = [heap, zeros + np.zeros(k + 1, np.int64), zeros - 1]
    most = values.shape[1] or 0
    heap, held, _ = graph.repeat(partial(_push_next, k), state, [offered], most)
    found, order = smallest(take_columns(heap, 0, k), k)
    return [found, pick(positions, pick(held, order))]


def _possible_pushes(values: Value, k: int) -> Value:
    """Positions, in order: the first few, then those that beat the best `k` of these."""
    count = values.shape[1] or 0
    first = math.isqrt(count * k)
    bar = take_columns(smallest(take_columns(values, 0, first), k)[0], k - 1, k)
    possible = ((values < bar) | (np.arange(count) < first)).astype(np.float64)
    longest = graph.op("ReduceMax", graph.reduce_sum(possible), keepdims=1).astype(np.int64)
    positions = graph.ops("TopK", possible, longest, outputs=2, axis=1)[1]
    positions.shape = (None, None)
    return positions


def _push_next(
    k: int, heap: Value, held: Value, cursor: Value, offered: Value
) -> tuple[Value, list[Value]]:
    """A row with nothing left to push puts its root back, which changes nothing."""
    root = take_columns(heap, 0, 1)
    later = graph.arange(graph.op("Shape", offered, start=1)) > cursor
    accepted = (offered < root) & later
    position = graph.unsqueeze(graph.argmax(accepted.astype(np.int32)), 1)
    busy = pick(accepted, position)
    value = graph.where(busy, pick(offered, position), root)
    owner = graph.where(busy, position, take_columns(held, 0, 1))
    slot = cursor * 0
    for _ in range(k.bit_length() - 1):
        left, right = (graph.minimum(slot * 2 + side, k) for side in (1, 2))
        child = graph.where(pick(heap, left) >= pick(heap, right), left, right)
        below = graph.where(value < pick(heap, child), child, slot)
        heap, held = (_put(part, slot, pick(part, below)) for part in (heap, held))
        slot = below
    return busy, [_put(heap, slot, value), _put(held, slot, owner), graph.maximum(cursor, position)]


def _put(values: Value, positions: Value, new: Value) -> Value:
    return graph.op("ScatterElements", values, positions, new, axis=1)
