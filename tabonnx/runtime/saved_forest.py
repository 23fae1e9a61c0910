"""A `Forest`, read back from the node that holds it."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx

from tabonnx.graph.forest import Forest
from tabonnx.graph.trees import BRANCH_LEQ, BRANCH_MEMBER
from tabonnx.runtime.graph_index import attributes
from tabonnx.schema import FLOAT64


def read_forest(node: onnx.NodeProto, leaf_table: np.ndarray | None) -> Forest:
    """The inverse of `apply_forest`. The kernel trusts its result, so everything is checked."""
    saved = attributes(node)
    feature, modes, weights = saved["nodes_featureids"], saved["nodes_modes"], saved["leaf_weights"]
    roots, n_splits, n_leaves = saved["tree_roots"], len(feature), len(weights)
    shapes = {array.shape for name, array in saved.items() if name.startswith("nodes_")}
    _require(shapes == {(n_splits,)} and n_splits > 0, "node lists differ in length")
    _require(weights.shape == saved["leaf_targetids"].shape, "leaf lists differ in length")
    _require(np.isin(modes, [BRANCH_LEQ, BRANCH_MEMBER]).all(), "a split has an unknown mode")
    _require(_within(feature, 2**31), "a feature is out of range")
    _require(not np.isnan(saved["nodes_splits"]).any(), "a threshold is NaN")
    plain_sum = saved.get("aggregate_function", 1) == 1 and not saved.get("post_transform")
    _require(plain_sum and len(roots) > 0, "the leaves are not simply summed")

    children = read_children(saved)

    offsets, members = _read_members(modes == BRANCH_MEMBER, saved.get("membership_values"))
    if leaf_table is None:
        values, n_outputs = weights[:, None], saved["n_targets"]
        _require(_within(saved["leaf_targetids"], n_outputs), "a target is out of range")
        _require(n_outputs <= max(n_leaves, 2**16), "there are too many targets")
        targets = saved["leaf_targetids"][_leftmost_leaves(roots, children[0])]
    else:
        _require(_within(weights, len(leaf_table)), "a leaf is out of range")
        values, n_outputs = leaf_table[weights.astype(np.int64)], leaf_table.shape[1]
        targets = np.zeros(len(roots))
    forest = Forest(
        roots=roots.astype(np.int32),
        targets=targets.astype(np.int32),
        feature=feature.astype(np.int32),
        threshold=saved["nodes_splits"].astype(FLOAT64),
        missing_left=saved["nodes_missing_value_tracks_true"] != 0,
        left=children[0],
        right=children[1],
        member_offsets=offsets,
        members=members,
        leaf_values=values.astype(FLOAT64),
        n_outputs=int(n_outputs),
    )
    reachable = sum(int((level >= 0).sum()) for level, _ in forest.levels())
    _require(reachable == n_splits, "a split belongs to no tree")
    return forest


def read_children(saved: dict[str, Any]) -> list[np.ndarray]:
    """The references on the left and on the right, once it is sure that they make trees."""
    roots = saved["tree_roots"]
    n_splits, n_leaves = len(saved["nodes_modes"]), len(saved["leaf_weights"])
    _require(_within(roots, n_splits), "a root is out of range")
    children = []
    for side in ("true", "false"):
        child, is_leaf = saved[f"nodes_{side}nodeids"], saved[f"nodes_{side}leafs"] != 0
        _require(_within(child, np.where(is_leaf, n_leaves, n_splits)), "a child is out of range")
        children.append(np.where(is_leaf, ~child, child).astype(np.int32))
    references = np.bincount(np.concatenate([roots, *children]) + n_leaves)
    _require(references.max() == 1, "a node has two parents")
    return children


def _read_members(is_set: np.ndarray, listed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    listed = np.zeros(0) if listed is None else listed
    ends = np.isnan(listed)
    is_member = listed >= 0
    _require(ends.sum() == is_set.sum() and ends[-1:].all(), "sets and splits differ in number")
    _require(_within(listed[is_member], 2**31), "a member is out of range")
    counts = np.zeros(len(is_set), np.int64)
    counts[is_set] = np.diff(np.cumsum(is_member)[ends], prepend=0)
    _require(counts[is_set].all(), "a set is empty")
    return np.concatenate([[0], np.cumsum(counts)]), listed[is_member].astype(np.int32)


def _leftmost_leaves(roots: np.ndarray, left: np.ndarray) -> np.ndarray:
    nodes = roots.copy()
    while (inner := nodes >= 0).any():
        nodes[inner] = left[nodes[inner]]
    return ~nodes


def _within(indices: np.ndarray, end: Any) -> bool:
    return bool(((indices >= 0) & (indices < end)).all())


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
