"""The tree ensembles of a graph, each run by onnxruntime or by the kernel."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import onnx

from tabonnx.errors import ModelFileError
from tabonnx.graph.forest import Forest
from tabonnx.graph.trees import BRANCH_LEQ, BRANCH_MEMBER
from tabonnx.runtime.graph_index import GraphIndex, Part, attributes
from tabonnx.schema import FLOAT64


class Ensemble:
    """From `features`, `[k, N]` if `feature_major` and otherwise `[N, k]`, to `output`."""

    def __init__(
        self,
        index: GraphIndex,
        node: onnx.NodeProto,
        output: str,
        leaf_table: str | None,
        providers: Sequence[Any],
    ) -> None:
        self.index = index
        self.node = node
        self.output = output
        self.leaf_table = leaf_table
        self.providers = providers
        transposed = index.producer(node.input[0], "Transpose")
        self.feature_major = transposed is not None
        self.features: str = (transposed or node).input[0]
        sizes = {attribute.name: len(attribute.ints) for attribute in node.attribute}
        self.n_trees, self.n_splits = sizes["tree_roots"], sizes["nodes_featureids"]

    def in_session(self, features: np.ndarray) -> np.ndarray:
        return self._session.run({self.features: features})[0]

    def in_kernel(self, features: np.ndarray) -> np.ndarray:
        kernel, n_features = self._kernel
        features = features if self.feature_major else features.T
        if features.ndim != 2 or len(features) < n_features:
            raise ModelFileError("The model's trees read features that its graph does not make.")
        return kernel(np.ascontiguousarray(features, FLOAT64))

    def prepare(self, kernel: bool) -> None:
        """Do the set-up now, so that threads do not each repeat it."""
        _ = self._kernel if kernel else self._session

    @cached_property
    def _session(self) -> Part:
        nodes, _ = self.index.needed([self.output], self.features.__eq__)
        return Part(self.index, nodes, {self.features: FLOAT64}, [self.output], self.providers)

    @cached_property
    def _kernel(self) -> tuple[Any, int]:
        from tabonnx.runtime.kernel import CompiledForest

        table = None if self.leaf_table is None else self.index.constant(self.leaf_table)
        try:
            forest = read_forest(self.node, table)
        except (ValueError, IndexError, KeyError, TypeError) as error:
            raise ModelFileError(f"The model's trees are damaged: {error}") from error
        return CompiledForest(forest), int(forest.feature.max()) + 1


def find_ensembles(index: GraphIndex, providers: Sequence[Any]) -> dict[str, Ensemble]:
    """By output. Trees that pick rows of a table, which are then summed, count as one."""
    found = {}
    for node in index.nodes:
        if node.op_type == "TreeEnsemble" and _is_float64(node):
            found[node.output[0]] = Ensemble(index, node, node.output[0], None, providers)
        elif node.op_type == "ReduceSum" and _sums_second_axis(index, node):
            gather = index.producer(node.input[0], "Gather")
            cast = gather and index.producer(gather.input[1], "Cast")
            trees = cast and index.producer(cast.input[0], "TreeEnsemble")
            if gather and trees and _is_leaf_table(index, gather):
                found[node.output[0]] = Ensemble(
                    index, trees, node.output[0], gather.input[0], providers
                )
    return found


def _is_float64(node: onnx.NodeProto) -> bool:
    splits = (attribute.t for attribute in node.attribute if attribute.name == "nodes_splits")
    return any(tensor.data_type == onnx.TensorProto.DOUBLE for tensor in splits)


def _sums_second_axis(index: GraphIndex, node: onnx.NodeProto) -> bool:
    axes = index.constant(node.input[1]) if len(node.input) == 2 else None
    return axes is not None and axes.tolist() == [1] and attributes(node) == {"keepdims": 0}


def _is_leaf_table(index: GraphIndex, gather: onnx.NodeProto) -> bool:
    table = index.initializers.get(gather.input[0])
    is_matrix = table is not None and len(table.dims) == 2
    return is_matrix and table.data_type == onnx.TensorProto.DOUBLE and not gather.attribute  # type: ignore[union-attr]


def read_forest(node: onnx.NodeProto, leaf_table: np.ndarray | None) -> Forest:
    """The inverse of `apply_forest`. The kernel trusts its result, so everything is checked."""
    saved = attributes(node)
    feature, modes, weights = saved["nodes_featureids"], saved["nodes_modes"], saved["leaf_weights"]
    roots, n_splits, n_leaves = saved["tree_roots"], len(feature), len(weights)
    shapes = {array.shape for name, array in saved.items() if name.startswith("nodes_")}
    _require(shapes == {(n_splits,)} and n_splits > 0, "node lists differ in length")
    _require(weights.shape == saved["leaf_targetids"].shape, "leaf lists differ in length")
    _require(np.isin(modes, [BRANCH_LEQ, BRANCH_MEMBER]).all(), "a split has an unknown mode")
    _require(_within(feature, 2**31) and _within(roots, n_splits), "an index is out of range")
    _require(not np.isnan(saved["nodes_splits"]).any(), "a threshold is NaN")
    plain_sum = saved.get("aggregate_function", 1) == 1 and not saved.get("post_transform")
    _require(plain_sum and len(roots) > 0, "the leaves are not simply summed")

    children = []
    for side in ("true", "false"):
        child, is_leaf = saved[f"nodes_{side}nodeids"], saved[f"nodes_{side}leafs"] != 0
        _require(_within(child, np.where(is_leaf, n_leaves, n_splits)), "a child is out of range")
        children.append(np.where(is_leaf, ~child, child).astype(np.int32))
    references = np.bincount(np.concatenate([roots, *children]) + n_leaves)
    _require(references.max() == 1, "a node has two parents")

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
