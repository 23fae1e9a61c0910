"""The shape of the trees, in the order that the kernels visit them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tabonnx.graph.forest import Forest
from tabonnx.runtime.kernel.ragged import offsets_of


@dataclass(frozen=True, eq=False)
class Layout:
    """All nodes, tree by tree and level by level, with each right child just after the left.

    A tree's leaves are numbered from left to right.
    """

    targets: np.ndarray  # for each tree
    node_offsets: np.ndarray
    tree: np.ndarray  # for each node, as are the rest
    reference: np.ndarray  # as in `Forest`: a split's index, or `~index` of a leaf
    depth: np.ndarray
    left: np.ndarray  # the left child; at a leaf, the node itself
    first_leaf: np.ndarray  # the number of the leftmost leaf under the node
    n_leaves: np.ndarray  # under the node

    @property
    def roots(self) -> np.ndarray:
        return self.node_offsets[:-1]

    @property
    def tree_leaves(self) -> np.ndarray:
        return self.n_leaves[self.roots]


def lay_out(forest: Forest) -> Layout:
    trees = _scoring_order(forest)
    children = np.column_stack([forest.left, forest.right])
    levels, parents = [forest.roots[trees]], []
    while len(splits := np.flatnonzero(levels[-1] >= 0)):
        parents.append(splits)
        levels.append(children.take(levels[-1][splits], axis=0).ravel())

    n_leaves = [np.ones(len(level), np.int32) for level in levels]
    for depth in reversed(range(len(parents))):
        n_leaves[depth][parents[depth]] = n_leaves[depth + 1][::2] + n_leaves[depth + 1][1::2]

    tree, first_leaf = [np.arange(len(trees), dtype=np.int32)], [np.zeros(len(trees), np.int32)]
    for depth, splits in enumerate(parents):
        tree.append(np.repeat(tree[depth][splits], 2))
        first_leaf.append(np.repeat(first_leaf[depth][splits], 2))
        first_leaf[-1][1::2] += n_leaves[depth + 1][::2]

    depths = [np.full(len(level), depth, np.int32) for depth, level in enumerate(levels)]
    by_tree = np.argsort(np.concatenate(tree), kind="stable")
    node_tree, reference, node_depth, node_first_leaf, node_n_leaves = (
        np.concatenate(by_level)[by_tree]
        for by_level in (tree, levels, depths, first_leaf, n_leaves)
    )
    # Every node but a root is a child, and children come in the order of their parents.
    left = np.arange(len(reference), dtype=np.int32)
    left[reference >= 0] = np.flatnonzero(node_depth)[::2]
    return Layout(
        targets=forest.targets[trees],
        node_offsets=offsets_of(2 * n_leaves[0] - 1),
        tree=node_tree,
        reference=reference,
        depth=node_depth,
        left=left,
        first_leaf=node_first_leaf,
        n_leaves=node_n_leaves,
    )


def _scoring_order(forest: Forest) -> np.ndarray:
    """Bring together trees with the same target, unless that would reorder some output's sum."""
    overlap = (np.diff(np.unique(forest.targets)) < forest.leaf_values.shape[1]).any()
    return np.arange(len(forest.roots)) if overlap else np.argsort(forest.targets, kind="stable")
