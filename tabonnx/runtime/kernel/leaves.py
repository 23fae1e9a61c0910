"""Adds up the leaves that rows have reached, in tree order."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tabonnx.graph.forest import Forest
from tabonnx.runtime.kernel.jit import Pointer, address, helper
from tabonnx.runtime.kernel.layout import Layout
from tabonnx.runtime.kernel.ragged import offsets_of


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
        sums = address(scores, first_row * step + leaves.targets[first_tree] + part)
        row = 0
        # Eight sums in registers hide the latency of addition, which must stay in order.
        while row + 8 <= n_rows:
            a, b, c, d = sums[0], sums[step], sums[2 * step], sums[3 * step]
            e, f, g, h = sums[4 * step], sums[5 * step], sums[6 * step], sums[7 * step]
            for tree in range(n_trees):
                values = address(all_values, offsets[tree])
                leaf = address(reached, tree * stride + row)
                a += values[leaf[0]]
                b += values[leaf[1]]
                c += values[leaf[2]]
                d += values[leaf[3]]
                e += values[leaf[4]]
                f += values[leaf[5]]
                g += values[leaf[6]]
                h += values[leaf[7]]
            sums[0], sums[step], sums[2 * step], sums[3 * step] = a, b, c, d
            sums[4 * step], sums[5 * step], sums[6 * step], sums[7 * step] = e, f, g, h
            sums = address(sums, 8 * step)
            row += 8
        while row < n_rows:
            total = sums[0]
            for tree in range(n_trees):
                total += all_values[offsets[tree] + reached[tree * stride + row]]
            sums[0] = total
            sums = address(sums, step)
            row += 1
