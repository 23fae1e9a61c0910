"""Adds up the leaves that rows have reached, in tree order."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tabonnx.graph.forest import Forest
from tabonnx.runtime.kernel.jit import Pointer, address, helper
from tabonnx.runtime.kernel.layout import Layout
from tabonnx.runtime.kernel.ragged import offsets_of
from tabonnx.runtime.kernel.small_trees import PICKED_ROWS, TREE_WORDS, add_picked, cut_into_words
from tabonnx.runtime.kernel.sums import SUM_ROWS, add_pair, add_values, load_sums, store_sums


class Leaves(NamedTuple):
    values: np.ndarray  # [leaves, width], tree by tree and from left to right
    offsets: np.ndarray  # for each tree
    targets: np.ndarray
    words: np.ndarray  # the values again, if the trees are small


def arrange_leaves(forest: Forest, layout: Layout) -> Leaves:
    offsets = offsets_of(layout.tree_leaves)
    nodes = np.flatnonzero(layout.reference < 0)
    order = np.empty(len(nodes), np.int64)
    order[offsets[layout.tree[nodes]] + layout.first_leaf[nodes]] = ~layout.reference[nodes]
    values = np.ascontiguousarray(forest.leaf_values.take(order, axis=0), np.float64)
    return Leaves(values, offsets, layout.targets.astype(np.int64), cut_into_words(values, offsets))


@helper
def group_size(leaves: Leaves, first_tree: int, most: int) -> int:
    """How many trees from `first_tree` on, up to `most`, add to the same outputs."""
    targets = address(leaves.targets, first_tree)
    size = 1
    while size < most and first_tree + size < len(leaves.targets) and targets[size] == targets[0]:
        size += 1
    return size


@helper
def add_leaves(
    leaves: Leaves,
    first_tree: int,
    n_trees: int,
    reached: Pointer,
    stride: int,
    scores: np.ndarray,
    first_row: int,
    n_rows: int,
) -> None:
    """Add a group of trees to `scores`, given leaf numbers at `reached[tree * stride + row]`."""
    values, offsets = address(leaves.values, 0), address(leaves.offsets, first_tree)
    width, step = leaves.values.shape[1], scores.shape[1]
    score = address(scores, first_row * step + leaves.targets[first_tree])
    if width > 1:
        for tree in range(n_trees):
            numbers = address(reached, tree * stride)
            for part in range(0, width, 2):
                totals, parts = address(score, part), address(values, offsets[tree] * width + part)
                for row in range(n_rows):
                    if part + 1 < width:
                        add_pair(address(totals, row * step), address(parts, numbers[row] * width))
                    else:
                        totals[row * step] += parts[numbers[row] * width]
        return

    n_picked = n_rows - n_rows % PICKED_ROWS if len(leaves.words) else 0
    for row in range(0, n_picked, PICKED_ROWS):
        words, numbers = address(leaves.words, first_tree * TREE_WORDS), address(reached, row)
        add_picked(address(score, row * step), step, words, n_trees, numbers, stride)
    first_leftover = n_rows - n_rows % SUM_ROWS
    for row in range(n_picked, first_leftover, SUM_ROWS):
        sums = load_sums(address(score, row * step), step)
        for tree in range(n_trees):
            numbers = address(reached, tree * stride + row)
            sums = add_values(sums, address(values, offsets[tree]), numbers)
        store_sums(address(score, row * step), step, sums)
    for row in range(first_leftover, n_rows):
        total = score[row * step]
        for tree in range(n_trees):
            total += values[offsets[tree] + reached[tree * stride + row]]
        score[row * step] = total
