"""LabelEncoder and TreeEnsemble in the forms that ai.onnx.ml 3 has."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from tabonnx import graph
from tabonnx.graph import ML, Forest, Value
from tabonnx.graph.values import Ints
from tabonnx.runtime.graph_index import attributes
from tabonnx.runtime.saved_forest import read_forest
from tabonnx.schema import FLOAT32, INT64, TEXT
from tabonnx.targets.rewriting import rewrite


def to_ml3(proto: onnx.ModelProto) -> None:
    rewrite(proto, _rule)


def _rule(node: onnx.NodeProto, operand: Callable[[int], Value]) -> Value | None:
    if node.op_type == "TreeEnsemble":
        return _tree_ensemble_regressor(*_without_sets(read_forest(node, None), operand(0)))
    if node.op_type == "LabelEncoder" and "keys_tensor" in (saved := attributes(node)):
        results = np.append(saved["values_tensor"], saved["default_tensor"])
        if results.dtype == INT64 and saved["keys_tensor"].dtype.kind != "f":
            return list_lookup(operand(0), saved["keys_tensor"], results)
        return graph.take(results, _position(operand(0), saved["keys_tensor"]))
    return None


def list_lookup(x: Value, keys: np.ndarray, codes: np.ndarray) -> Value:
    """`codes` has one more entry than `keys`, for all other cells."""
    if not len(keys):  # an empty list is not an attribute
        keys, codes = np.array([""] if x.dtype == TEXT else [0], x.dtype), codes[[0, 0]]
    kind = {"O": "strings", "i": "int64s", "f": "floats"}[x.dtype.kind]
    table: dict[str, Any] = {f"keys_{kind}": keys.tolist(), "values_int64s": codes[:-1].tolist()}
    default = int(codes[-1])
    return graph.op(
        "LabelEncoder", x, domain=ML, dtype=INT64, shape=x.shape, default_int64=default, **table
    )


def _position(x: Value, keys: np.ndarray) -> Value:
    if keys.dtype.kind != "f":
        return list_lookup(x, keys, np.arange(len(keys) + 1))
    # Keys are float32 here and NaN finds nothing, so each match is confirmed.
    gaps = np.isnan(keys)
    with np.errstate(over="ignore"):
        short = keys[~gaps].astype(FLOAT32)
    if len(np.unique(short)) < len(short):
        order = np.argsort(keys)[: len(short)]
        guess = graph.take(np.append(order, len(keys)), graph.searchsorted(keys[order], x))
    else:
        guess = list_lookup(x.astype(FLOAT32), short, np.append(np.flatnonzero(~gaps), len(keys)))
    confirmed = graph.take(np.append(keys, keys.dtype.type(np.nan)), guess) == x
    position = graph.where(confirmed, guess, len(keys))
    return graph.where(graph.isnan(x), int(gaps.argmax()), position) if gaps.any() else position


def _without_sets(forest: Forest, X: Value) -> tuple[Forest, Value]:
    """Each distinct set becomes a feature that is 0 for its members, 1 for others, or NaN."""
    feature, threshold = forest.feature.copy(), forest.threshold.copy()
    parts, width = [X], X.shape[1] or 0
    is_set = forest.tests_membership
    for tested in np.unique(forest.feature[is_set]):
        sets: dict[tuple[int, ...], int] = {}
        for split in np.flatnonzero(is_set & (forest.feature == tested)):
            members = forest.members[slice(*forest.member_offsets[split : split + 2])]
            feature[split] = width + sets.setdefault(tuple(members.tolist()), len(sets))
            threshold[split] = 0.5
        codes = np.unique(np.concatenate([*sets]))
        table = np.ones((len(codes) + 2, len(sets)), X.dtype)
        for j, codes_in_set in enumerate(sets):
            table[np.searchsorted(codes, codes_in_set), j] = 0
        table[-2] = np.nan
        column = graph.columns_of(X)[tested]
        parts.append(graph.take(table, _position(column, np.append(codes, np.nan).astype(X.dtype))))
        width += len(sets)
    return replace(forest, feature=feature, threshold=threshold), graph.concat(parts)


def _tree_ensemble_regressor(forest: Forest, X: Value) -> Value:
    levels = list(forest.levels())
    references, trees = (np.concatenate(parts) for parts in zip(*levels))
    order = np.argsort(trees, kind="stable")
    references, trees = references[order], trees[order]
    ids = np.arange(len(trees)) - np.searchsorted(trees, trees)
    id_of = np.zeros(len(forest.feature) + len(forest.leaf_values), INT64)
    id_of[references] = ids  # a leaf's reference is negative, so it counts from the end
    is_leaf = references < 0
    splits = np.maximum(references, 0)
    numbers = {
        "nodes_values": np.where(is_leaf, 0, forest.threshold[splits]),
        "target_weights": forest.leaf_values[~references[is_leaf], 0],
    }
    lists: dict[str, Any] = (
        {name: array.tolist() for name, array in numbers.items()}
        if X.dtype == FLOAT32
        else {f"{name}_as_tensor": array for name, array in numbers.items()}
    )
    sums = graph.op(
        "TreeEnsembleRegressor",
        X,
        domain=ML,
        dtype=FLOAT32,
        shape=(None, forest.n_outputs),
        n_targets=forest.n_outputs,
        nodes_treeids=Ints(trees),
        nodes_nodeids=Ints(ids),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=Ints(forest.feature[splits] * ~is_leaf),
        nodes_truenodeids=Ints(id_of[forest.left[splits]] * ~is_leaf),
        nodes_falsenodeids=Ints(id_of[forest.right[splits]] * ~is_leaf),
        nodes_missing_value_tracks_true=Ints((forest.missing_left[splits] & ~is_leaf) * 1),
        target_treeids=Ints(trees[is_leaf]),
        target_nodeids=Ints(ids[is_leaf]),
        target_ids=Ints(forest.targets[trees[is_leaf]]),
        **lists,
    )
    return sums.astype(X.dtype)
