"""The tree nodes of ai.onnx.ml 3, which cannot share a file with ours, read into a `Forest`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from tabonnx import graph
from tabonnx.errors import Declined
from tabonnx.graph import Forest, Value
from tabonnx.runtime.graph_index import attributes
from tabonnx.schema import FLOAT32, FLOAT64, INT64, TEXT

OLD_TREES = ("TreeEnsembleRegressor", "TreeEnsembleClassifier")
_ORDERINGS = [b"BRANCH_LEQ", b"BRANCH_LT", b"BRANCH_GTE", b"BRANCH_GT"]


def replace_old_trees(node: onnx.NodeProto, operand: Callable[[int], Value]) -> list[Value] | None:
    """A rule for `rewrite`."""
    if node.op_type not in OLD_TREES:
        return None
    saved = {name.replace("class_", "target_"): value for name, value in attributes(node).items()}
    if node.op_type == "TreeEnsembleRegressor":
        return [_transformed(_sums(saved, operand(0), saved["n_targets"]), saved)]
    texts = [label.decode() for label in saved.get("classlabels_strings", [])]
    labels = np.array(texts, TEXT) if texts else saved["classlabels_int64s"]
    scores = _sums(saved, operand(0), len(labels))
    if len(labels) == 2 and len(scored := np.unique(saved["target_ids"])) == 1:
        # The trees score the second class alone, whichever of the two they name.
        second = graph.columns_of(scores)[scored[0]]
        is_share = _transform(saved) == "NONE" and _numbers(saved, "target_weights").min() >= 0
        scores = graph.matrix([1.0 - second if is_share else -second, second])
    return [graph.take(labels, graph.argmax(scores)), _transformed(scores, saved)]


def _sums(saved: dict[str, Any], X: Value, n_targets: int) -> Value:
    forest, features = _read(saved, X, n_targets)
    sums = graph.apply_forest(forest, features)
    if forest.n_outputs < n_targets:
        sums = sums @ np.eye(forest.n_outputs, n_targets)
    aggregate = saved.get("aggregate_function", b"SUM").decode()
    if aggregate not in ("SUM", "AVERAGE"):
        raise Declined(f"its trees are combined by {aggregate}")
    sums = sums / len(forest.roots) if aggregate == "AVERAGE" else sums
    base = _numbers(saved, "base_values")
    return sums + base if len(base) else sums


def _transformed(scores: Value, saved: dict[str, Any]) -> Value:
    functions: dict[str, Callable[[Value], Value]] = {
        "NONE": lambda same: same,
        "LOGISTIC": graph.expit,
        "SOFTMAX": graph.softmax,
    }
    if _transform(saved) not in functions:
        raise Declined(f"its trees end in {_transform(saved)}")
    return functions[_transform(saved)](scores).astype(FLOAT32)


def _read(saved: dict[str, Any], X: Value, n_targets: int) -> tuple[Forest, list[Value]]:
    order = np.argsort(saved["nodes_treeids"], kind="stable")
    trees, ids, feature, on_true, on_false = (
        saved[f"nodes_{name}ids"][order]
        for name in ("tree", "node", "feature", "truenode", "falsenode")
    )
    modes, threshold = np.array(saved["nodes_modes"])[order], _numbers(saved, "nodes_values")[order]
    gap_is_true = saved.get("nodes_missing_value_tracks_true", np.zeros(len(order)))[order] > 0
    is_split = modes != b"LEAF"
    _, starts, tree, sizes = np.unique(trees, True, True, True)
    keys = trees * (ids.max() + 1) + ids
    by_key = np.argsort(keys)

    def position(tree_ids: np.ndarray, node_ids: np.ndarray) -> np.ndarray:
        return by_key[np.searchsorted(keys, tree_ids * (ids.max() + 1) + node_ids, sorter=by_key)]

    on_true, on_false = (
        position(trees, np.where(is_split, child, ids)) - starts[tree]
        for child in (on_true, on_false)
    )
    read, feature = np.unique(feature * is_split, return_inverse=True)
    X = graph.op("Gather", X, read, axis=1, dtype=X.dtype, shape=(None, len(read)))
    # Thresholds in float32 were chosen for features in float32.
    X = X if "nodes_values_as_tensor" in saved else X.astype(FLOAT32)
    features = graph.columns_of(X.astype(FLOAT64))

    tests: dict[tuple[int, float], int] = {}
    for i in np.flatnonzero(is_split & ~np.isin(modes, _ORDERINGS)):
        if (test := (feature[i], threshold[i])) not in tests:
            x, tests[test] = features[feature[i]], len(features)
            features.append(graph.where(graph.isnan(x), x, (x != threshold[i]).astype(FLOAT64)))
        feature[i], threshold[i] = tests[test], 0.5
    strict = np.isin(modes, [b"BRANCH_LT", b"BRANCH_GTE"])
    flipped = np.isin(modes, [b"BRANCH_GT", b"BRANCH_GTE", b"BRANCH_NEQ"])

    leaves, targets = (
        position(saved["target_treeids"], saved["target_nodeids"]),
        saved["target_ids"],
    )
    first_targets = np.zeros(len(sizes), INT64)
    first_targets[tree[leaves]] = targets
    one_target_each = (first_targets[tree[leaves]] == targets).all()
    values = np.zeros((len(order), 1 if one_target_each else n_targets))
    np.add.at(values, (leaves, targets * (not one_target_each)), _numbers(saved, "target_weights"))
    forest = Forest.from_nodes(
        tree_sizes=sizes,
        feature=feature,
        threshold=np.where(strict, np.nextafter(threshold, -np.inf), threshold),
        missing_left=(gap_is_true | (modes == b"BRANCH_NEQ")) != flipped,
        left=np.where(is_split, np.where(flipped, on_false, on_true), -1),
        right=np.where(flipped, on_true, on_false),
        values=values,
        targets=first_targets if one_target_each else None,
    )
    return forest, features


def _numbers(saved: dict[str, Any], name: str) -> np.ndarray:
    return np.array(saved.get(f"{name}_as_tensor", saved.get(name, [])), FLOAT64)


def _transform(saved: dict[str, Any]) -> str:
    return str(saved.get("post_transform", b"NONE").decode())
