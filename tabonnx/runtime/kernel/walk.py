"""Follows rows down trees, many at a time and without branching on the answers.

A lane is one row in one tree. All lanes take some steps, those at a leaf stepping in place, and
then the finished ones are dropped. Lanes are independent, so their cache misses overlap.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tabonnx.runtime.kernel.binning import Binning, find_bins
from tabonnx.runtime.kernel.conditions import Conditions
from tabonnx.runtime.kernel.jit import Bound, Pointer, address, helper, kernel, smaller
from tabonnx.runtime.kernel.layout import Layout
from tabonnx.runtime.kernel.leaves import Leaves, add_leaves, group_size
from tabonnx.runtime.kernel.plan import Plan
from tabonnx.runtime.kernel.ragged import offsets_of, owners_of

_LANES = 512  # and so the rows in a block
_STEPS_PER_ROUND = 4
# Rows are taken a tile of blocks at a time, so that a column's edges and a tree's nodes are fetched
# into the cache once for many rows.
_MOST_TILE_BLOCKS = 32
_TILE_BYTES = 8 << 20
# Keeps one row's bins in different cache sets.
_PADDING = 32

# The fields of a node. A row takes the `jump` to the left child when `bin - start <= span`,
# unsigned, and otherwise goes one further. A leaf has no jump, the greatest span, and its number
# in `start`. A split with several runs has the next greatest span, and its set's number in `start`.
_N_FIELDS = 4
_COLUMN, _START, _SPAN, _JUMP = range(_N_FIELDS)


class _BinSets(NamedTuple):
    offsets: np.ndarray  # for each set, in bits
    words: np.ndarray


class Walk:
    """The quickest way through few rows, or through huge trees."""

    def __init__(self, plan: Plan) -> None:
        layout, conditions = plan.layout, plan.conditions
        depths = layout.depth[layout.reference < 0]
        deepest = int(depths.max(initial=0))
        # Where most leaves are at the bottom, no lane is worth dropping on the way.
        are_full = depths.sum() >= (deepest - 1.5) * len(depths)
        first_steps = deepest if are_full else _STEPS_PER_ROUND
        has_set = conditions.has_several_runs
        nodes = _write_nodes(layout, conditions, has_set)
        sets = _write_sets(conditions, has_set) if has_set.any() else None
        self._walk = Bound(_walk, nodes, layout.roots, first_steps, sets, plan.binning, plan.leaves)
        self._bin_type = nodes.dtype
        # Even with no column, a leaf reads the first.
        self._n_columns = max(len(plan.binning.grids), 1)
        block_bytes = self._n_columns * _LANES * nodes.itemsize
        self._tile_blocks = min(max(_TILE_BYTES // block_bytes, 1), _MOST_TILE_BLOCKS)

    def add_scores(self, X: np.ndarray, scores: np.ndarray) -> None:
        n_blocks = min(-(-len(scores) // _LANES), self._tile_blocks)
        stride = min(len(scores), _LANES + _PADDING)
        tile = np.empty((n_blocks, self._n_columns, stride), self._bin_type)
        lanes = np.empty((4, _LANES), np.uint32)  # node, row, slot of the result, result
        self._walk(X, scores, tile, lanes)


def _write_nodes(layout: Layout, conditions: Conditions, has_set: np.ndarray) -> np.ndarray:
    first_run = conditions.run_offsets[:-1]
    start, stop = conditions.run_starts[first_run], conditions.run_stops[first_run]
    n_bins = conditions.columns.n_bins
    # A jump is never longer than its tree has leaves.
    counts = [len(n_bins), has_set.sum(), n_bins.max(initial=0), layout.n_leaves.max(initial=0)]
    dtype = np.uint16 if max(counts) < np.iinfo(np.uint16).max else np.uint32
    leaf_span = np.iinfo(dtype).max

    # One row for each condition, and a last one for leaves.
    templates = np.zeros((len(start) + 1, _N_FIELDS), dtype)
    templates[:-1, _COLUMN] = conditions.column
    templates[:-1, _START] = np.where(has_set, np.cumsum(has_set) - 1, start)
    templates[:, _SPAN] = np.append(np.where(has_set, leaf_span - 1, stop - start - 1), leaf_span)
    template = conditions.of_nodes(layout.reference)
    nodes = templates.take(template, axis=0)
    nodes[:, _START] = np.where(template < 0, layout.first_leaf, nodes[:, _START])
    nodes[:, _JUMP] = layout.left - np.arange(len(nodes))
    return nodes


def _write_sets(conditions: Conditions, has_set: np.ndarray) -> _BinSets:
    offsets = offsets_of(conditions.columns.n_bins[conditions.column[has_set]])
    condition = owners_of(conditions.run_offsets)
    in_set = has_set[condition]
    first_bit = offsets[np.cumsum(has_set)[condition[in_set]] - 1]
    ends = np.concatenate(
        [first_bit + conditions.run_starts[in_set], first_bit + conditions.run_stops[in_set]]
    )
    # Each end of a run flips every bit from there on: first in its own word, then in later ones.
    words = np.zeros(offsets[-1] // 64 + 1, np.int64)
    np.bitwise_xor.at(words, ends >> 6, -1 << (ends & 63))
    words[1:] ^= np.bitwise_xor.accumulate(words[:-1] >> 63)
    return _BinSets(offsets, words)


@kernel
def _walk(
    nodes: np.ndarray,
    roots: np.ndarray,
    first_steps: int,
    sets: _BinSets | None,
    binning: Binning,
    leaves: Leaves,
    X: np.ndarray,
    scores: np.ndarray,
    tile: np.ndarray,
    lanes: np.ndarray,
) -> None:
    n_blocks, n_columns, stride = tile.shape
    reached = address(lanes, 3 * _LANES)
    for start in range(0, len(scores), n_blocks * _LANES):
        stop = smaller(start + n_blocks * _LANES, len(scores))
        _fill_tile(binning, X, start, stop, address(lanes, 0), tile)
        tree = np.int64(0)  # a literal would have the helpers compiled a second time
        while tree < len(roots):
            n_trees = group_size(leaves, tree, _LANES // (stop - start))
            bins, starts = address(tile, 0), address(roots, tree)
            for row in range(start, stop, _LANES):
                n_rows = smaller(_LANES, stop - row)
                _descend(nodes, starts, n_trees, first_steps, sets, bins, stride, n_rows, lanes)
                add_leaves(leaves, tree, n_trees, reached, n_rows, scores, row, n_rows)
                bins = address(bins, n_columns * stride)
            tree += n_trees


@helper
def _fill_tile(
    binning: Binning, X: np.ndarray, start: int, stop: int, bins: Pointer, tile: np.ndarray
) -> None:
    _, n_columns, stride = tile.shape
    for column in range(len(binning.grids)):
        destination = address(tile, column * stride)
        for first_row in range(start, stop, _LANES):
            n_rows = smaller(_LANES, stop - first_row)
            find_bins(binning, column, X, first_row, n_rows, bins)
            for row in range(n_rows):
                destination[row] = bins[row]
            destination = address(destination, n_columns * stride)


@helper
def _descend(
    nodes: np.ndarray,
    roots: Pointer,
    n_trees: int,
    first_steps: int,
    sets: _BinSets | None,
    bins: Pointer,
    stride: int,
    n_rows: int,
    lanes: np.ndarray,
) -> None:
    """Leave the number of each row's leaf in each tree in the last row of `lanes`."""
    position, lane_row = address(lanes, 0), address(lanes, _LANES)
    slot, reached = address(lanes, 2 * _LANES), address(lanes, 3 * _LANES)
    n_active = 0
    for tree in range(n_trees):
        for row in range(n_rows):
            position[n_active] = roots[tree]
            lane_row[n_active] = row
            slot[n_active] = n_active
            n_active += 1

    field, n_steps = nodes.dtype.type, first_steps
    while n_active:
        for _ in range(n_steps):
            for lane in range(n_active):
                node = address(nodes, _N_FIELDS * np.int64(position[lane]))
                row_bin = bins[node[_COLUMN] * stride + lane_row[lane]]
                goes_right = field(row_bin - node[_START]) > node[_SPAN]
                if sets is not None and node[_SPAN] == field(-2):
                    bit = address(sets.offsets, 0)[node[_START]] + np.int64(row_bin)
                    goes_right = (address(sets.words, 0)[bit >> 6] >> (bit & 63)) & 1 == 0
                position[lane] += node[_JUMP] + goes_right

        n_kept = 0
        for lane in range(n_active):
            at, own_slot = position[lane], slot[lane]
            node = address(nodes, _N_FIELDS * np.int64(at))
            reached[own_slot] = node[_START]
            position[n_kept], lane_row[n_kept], slot[n_kept] = at, lane_row[lane], own_slot
            n_kept += node[_JUMP] != 0
        n_active, n_steps = n_kept, _STEPS_PER_ROUND
