"""Symmetric and other trees, as the nodes that `Forest.from_nodes` takes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Nodes(NamedTuple):
    test: np.ndarray  # the number of the model's yes-or-no test; a no goes left
    left: np.ndarray  # negative at a leaf; the right child comes next
    values: np.ndarray  # [nodes, outputs]


def read_trees(saved: dict[str, Any]) -> list[Nodes]:
    if "oblivious_trees" in saved:
        return [_symmetric(tree) for tree in saved["oblivious_trees"]]
    return [_nested(tree) for tree in saved["trees"]]


def _symmetric(tree: dict[str, Any]) -> Nodes:
    """The last split is the highest bit of a leaf's number, and so the root."""
    levels = np.array([split["split_index"] for split in reversed(tree["splits"] or [])], int)
    n_leaves = 2 ** len(levels)
    leaves = np.reshape(tree["leaf_values"], (n_leaves, -1))
    return Nodes(
        test=np.pad(np.repeat(levels, 2 ** np.arange(len(levels))), (0, n_leaves)),
        left=np.pad(2 * np.arange(n_leaves - 1) + 1, (0, n_leaves), constant_values=-1),
        values=np.pad(leaves, ((n_leaves - 1, 0), (0, 0))),
    )


def _nested(root: dict[str, Any]) -> Nodes:
    nodes = [root]
    for node in nodes:
        if "split" in node:
            nodes += [node["left"], node["right"]]
    is_split = np.array(["split" in node for node in nodes])
    leaves = np.array([np.atleast_1d(node["value"]) for node in nodes if "value" in node])
    values = np.zeros((len(nodes), leaves.shape[1]))
    values[~is_split] = leaves
    return Nodes(
        test=np.array([node["split"]["split_index"] if "split" in node else 0 for node in nodes]),
        left=np.where(is_split, 2 * np.cumsum(is_split) - 1, -1),
        values=values,
    )
