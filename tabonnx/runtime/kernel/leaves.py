"""Adds up the leaves that rows have reached, in tree order."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tabonnx.graph.forest import Forest
from tabonnx.runtime.kernel.jit import Pointer, address, helper
from tabonnx.runtime.kernel.layout import Layout
from tabonnx.runtime.kernel.ragged import offsets_of
from tabonnx.runtime.kernel.sums import SUM_ROWS, add_values, load_sums, store_sums


class Leaves(NamedTuple):
    values: np.ndarray  # [width, leaves], tree by tree and from left to right
    offsets: np.ndarray  # for each tree
    targets: np.ndarray


def arrange_leaves(forest: Forest, layout: Layout) -> Leaves:
    offsets = offsets_of(layout.tree_leaves)
    nodes = np.flatnonzero(layout.reference < 0)
    order = np.empty(len(nodes), np.int64)
    order[offsets[layout.tree[nodes]] + layout.first_leaf[nodes]] = ~layout.reference[nodes]
    values = np.ascontiguousarray(forest.leaf_values.take(order, axis=0).T, np.float64)
    return Leaves(values, offsets, layout.targets.astype(np.int64))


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
    width, n_leaves = leaves.values.shape
    offsets = address(leaves.offsets, first_tree)
    step = scores.shape[1]
    for part in range(width):
        all_values = address(leaves.values, part * n_leaves)
        score = address(scores, first_row * step + leaves.targets[first_tree] + part)
        row = 0
        while row + SUM_ROWS <= n_rows:
            sums = load_sums(score, step)
            for tree in range(n_trees):
                values = address(all_values, offsets[tree])
                sums = add_values(sums, values, address(reached, tree * stride + row))
            store_sums(score, step, sums)
            score = address(score, SUM_ROWS * step)
            row += SUM_ROWS
        while row < n_rows:
            total = score[0]
            for tree in range(n_trees):
                total += all_values[offsets[tree] + reached[tree * stride + row]]
            score[0] = total
            score = address(score, step)
            row += 1
