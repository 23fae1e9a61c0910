"""A `Forest` as ONNX nodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tabonnx.errors import ConversionError
from tabonnx.graph import quirks
from tabonnx.graph.forest import Forest
from tabonnx.graph.functions import reduce_sum, transpose
from tabonnx.graph.lookups import take
from tabonnx.graph.stacking import matrix
from tabonnx.graph.steps import Edges, Staircase, Step, settled_columns
from tabonnx.graph.values import ML, Ints, Value, exactly, op
from tabonnx.schema import FLOAT64, INT32

BRANCH_LEQ, BRANCH_MEMBER = 0, 6
MOST_SPLITS = 30_000_000


def apply_forest(forest: Forest, columns: Sequence[Value]) -> Value:
    """`[N, forest.n_outputs]`: the sum of each row's leaves."""
    if len(forest.feature) > MOST_SPLITS:
        raise ConversionError(
            f"its trees have {len(forest.feature):,} splits. An ONNX file keeps trees in one "
            f"message of under 2 GiB, which holds {MOST_SPLITS:,}."
        )
    forest, features = quirks.portable_forest(*_test_codes(forest, list(columns)))
    used, renumbered = np.unique(forest.feature, return_inverse=True)
    features = [features[i].astype(FLOAT64) for i in used]
    if any(feature.rounded for feature in features):
        raise ConversionError(
            "an earlier step could only be converted in float32, and that rounding would send "
            "some rows down the wrong branch of a tree. Write a converter for that step."
        )
    single = any(feature.single for feature in features)
    forest, features = _on_settled(replace(forest, feature=renumbered.astype(np.int32)), features)
    sums = _sum_of_leaves(forest, features)
    sums.single |= single
    return sums


def _on_settled(forest: Forest, features: list[Value]) -> tuple[Forest, list[Value]]:
    """The same trees, on features with which they take the original's branches."""
    features = [exactly(x) for x in features]
    if not (inexact := [j for j, x in enumerate(features) if x.inexact]):
        return forest, features
    order = np.argsort(forest.feature, kind="stable")
    splits = np.split(order, np.cumsum(np.bincount(forest.feature))[:-1])
    threshold, is_set = forest.threshold.copy(), forest.tests_membership
    steps: list[Step] = [
        Staircase(lambda code: code, FLOAT64)
        if is_set[splits[j]].any()
        else Edges(threshold[splits[j]])
        for j in inexact
    ]
    stand_ins = settled_columns([features[j] for j in inexact], steps, movable=True)
    for j, step, (features[j], moved) in zip(inexact, steps, stand_ins):
        if moved is not None:
            threshold[splits[j]] = moved[step.side(threshold[splits[j]]).astype(int)]
    return replace(forest, threshold=threshold), features


def _sum_of_leaves(forest: Forest, features: list[Value]) -> Value:
    tree_of_leaf = forest.tree_of_leaf()
    n_leaves, width = forest.leaf_values.shape
    if width == 1:
        targets = forest.targets[tree_of_leaf]
        return _tree_ensemble(forest, features, targets, forest.leaf_values[:, 0], forest.n_outputs)
    if forest.targets.any():
        raise ConversionError("trees with vector leaves must all add to the same outputs.")
    # An ONNX leaf holds one number, so each tree gives its leaf's row in a table.
    leaves = _tree_ensemble(forest, features, tree_of_leaf, np.arange(n_leaves), len(forest.roots))
    return reduce_sum(op("Gather", forest.leaf_values, transpose(leaves.astype(INT32))), axis=0)


def _test_codes(forest: Forest, columns: list[Value]) -> tuple[Forest, list[Value]]:
    """Turn each split on a one-hot column into a test of the code behind it."""
    n = len(columns)
    code_feature, level, entries = np.full(n, -1), np.zeros(n, np.int32), np.zeros((n, 2))
    codes: dict[bytes, int] = {}
    in_sets = set(forest.feature[forest.tests_membership].tolist())
    for i in np.unique(forest.feature).tolist():
        selector, table = columns[i].choices or (None, None)
        if selector is None or not selector.indicates or i in in_sets:
            continue
        code, level[i] = selector.indicates
        if code.key not in codes:
            codes[code.key] = len(columns)
            columns.append(take(np.arange(code.levels or 0, dtype=FLOAT64), code))
        code_feature[i], entries[i] = codes[code.key], table
    if not codes:
        return forest, columns

    rewritten = code_feature[forest.feature] >= 0
    cells = entries[forest.feature].T
    off_left, on_left = np.where(np.isnan(cells), forest.missing_left, cells <= forest.threshold)
    separates = rewritten & (off_left != on_left)
    swapped = separates & off_left
    # Some splits send both values the same way; a code is always between the two infinities.
    one_way = np.where(on_left, np.inf, -np.inf)
    counts = np.diff(forest.member_offsets) + separates
    return replace(
        forest,
        feature=np.where(rewritten, code_feature[forest.feature], forest.feature),
        threshold=np.where(rewritten, np.where(separates, 0.0, one_way), forest.threshold),
        missing_left=forest.missing_left & ~rewritten,
        left=np.where(swapped, forest.right, forest.left),
        right=np.where(swapped, forest.left, forest.right),
        member_offsets=np.concatenate([[0], np.cumsum(counts)]),
        members=np.insert(
            forest.members, forest.member_offsets[:-1][separates], level[forest.feature[separates]]
        ),
    ), columns


def _tree_ensemble(
    forest: Forest, features: list[Value], targets: np.ndarray, weights: np.ndarray, n_targets: int
) -> Value:
    is_set = forest.tests_membership
    attributes = {
        "n_targets": n_targets,
        "tree_roots": Ints(forest.roots),
        "nodes_featureids": Ints(forest.feature),
        "nodes_modes": np.where(is_set, BRANCH_MEMBER, BRANCH_LEQ).astype(np.uint8),
        "nodes_splits": np.where(is_set, 0.0, forest.threshold),
        "nodes_missing_value_tracks_true": Ints(forest.missing_left.astype(np.uint8)),
        "leaf_targetids": Ints(targets),
        "leaf_weights": weights.astype(FLOAT64),
    }
    for side, child in (("true", forest.left), ("false", forest.right)):
        attributes[f"nodes_{side}nodeids"] = Ints(np.where(child < 0, ~child, child))
        attributes[f"nodes_{side}leafs"] = Ints((child < 0).astype(np.uint8))
    if is_set.any():
        ends = np.repeat(forest.member_offsets[1:][is_set], 2)
        closers = np.tile([quirks.NEVER_A_CODE, np.nan], is_set.sum())
        attributes["membership_values"] = np.insert(forest.members.astype(FLOAT64), ends, closers)
    X = matrix(features)
    sums = op("TreeEnsemble", X, domain=ML, dtype=FLOAT64, shape=(None, n_targets), **attributes)
    sums.features = features
    return sums
