"""Seeded random forests, rows that probe their splits, and a plain scorer to compare with."""

from __future__ import annotations

from typing import Literal

import numpy as np

from tabonnx.graph.forest import Forest, pack_members

Shape = Literal["random", "chain", "oblivious"]

_LARGEST = np.finfo(np.float64).max
EXTREMES = np.array([-np.inf, -_LARGEST, -1e300, -5e-324, -0.0, 0.0, 1e-35, _LARGEST, np.inf])


def random_forest(
    seed: int,
    *,
    n_trees: int = 12,
    max_leaves: int = 20,
    min_leaves: int = 1,
    shape: Shape = "random",
    n_numeric: int = 4,
    n_categorical: int = 2,
    n_codes: int = 12,
    max_members: int = 6,
    n_thresholds: int = 30,
    extremes: bool = True,
    width: int = 1,
    n_targets: int = 1,
) -> Forest:
    """A forest over numeric features followed by categorical ones, stored in shuffled order.

    Each tree adds `width` values, from one of the first `n_targets` outputs on. With `extremes`,
    some thresholds are infinite, huge or tiny.
    """
    rng = np.random.default_rng(seed)
    sizes = rng.integers(min_leaves, max_leaves + 1, n_trees)
    if shape == "oblivious":
        sizes = 2 ** np.log2(sizes).astype(int)
    n_leaves = int(sizes.sum())
    n_splits = n_leaves - n_trees

    free_splits = iter(rng.permutation(n_splits).tolist())
    free_leaves = iter(rng.permutation(n_leaves).tolist())
    roots, left, right = (np.empty(count, np.int32) for count in (n_trees, n_splits, n_splits))
    asks_like = np.arange(n_splits)
    for tree, size in enumerate(sizes.tolist()):
        first_of_size: dict[int, int] = {}
        pending = [(roots, tree, size)]
        while pending:
            references, index, size = pending.pop()
            if size == 1:
                references[index] = ~next(free_leaves)
                continue
            references[index] = split = next(free_splits)
            if shape == "oblivious":
                asks_like[split] = first_of_size.setdefault(size, split)
            on_left = _leaves_on_left(rng, size, shape)
            pending += [(left, split, on_left), (right, split, size - on_left)]

    pool = rng.normal(size=n_thresholds) * 10.0 ** rng.integers(-1, 3, n_thresholds)
    if extremes:
        pool = np.concatenate([pool, EXTREMES])
    feature = rng.integers(n_numeric + n_categorical, size=n_splits)[asks_like]
    drawn = {
        split: np.unique(rng.integers(n_codes, size=rng.integers(max_members) + 1))
        for split in np.flatnonzero(feature >= n_numeric).tolist()
    }
    offsets, members = pack_members({split: drawn[asks_like[split]] for split in drawn}, n_splits)
    # Sums of such uneven values depend on their order.
    values = rng.normal(size=(n_leaves, width)) * 10.0 ** rng.integers(-3, 3, (n_leaves, 1))
    return Forest(
        roots=roots,
        targets=rng.integers(n_targets, size=n_trees, dtype=np.int32),
        feature=feature.astype(np.int32),
        threshold=rng.choice(pool, n_splits)[asks_like],
        missing_left=(rng.random(n_splits) < 0.5)[asks_like],
        left=left,
        right=right,
        member_offsets=offsets,
        members=members,
        leaf_values=values,
        n_outputs=n_targets + width - 1,
    )


def _leaves_on_left(rng: np.random.Generator, size: int, shape: Shape) -> int:
    if shape == "oblivious":
        return size // 2
    if shape == "chain":
        return 1 if rng.random() < 0.5 else size - 1
    return int(rng.integers(1, size))


def probe_rows(forest: Forest, n_rows: int, seed: int = 0) -> np.ndarray:
    """`[n_features, n_rows]` values at and beside thresholds and members, extremes and NaN."""
    rng = np.random.default_rng(seed)
    X = np.empty((forest.feature.max(initial=0) + 1, n_rows))
    member_feature = np.repeat(forest.feature, np.diff(forest.member_offsets))
    for feature, values in enumerate(X):
        codes = forest.members[member_feature == feature].astype(np.float64)
        if len(codes):
            near, far = np.concatenate([codes, codes - 1, codes + 1]), np.array([-1.0, 2.0**40])
        else:
            at = np.append(forest.threshold[forest.feature == feature], rng.normal(size=3))
            with np.errstate(over="ignore"):
                near = np.concatenate([at, np.nextafter(at, -np.inf), np.nextafter(at, np.inf)])
            far = EXTREMES
        kinds = [rng.choice(near, n_rows), rng.choice(far, n_rows), np.nan]
        values[:] = np.choose(rng.choice(3, n_rows, p=[0.8, 0.1, 0.1]), kinds)
    return X


def reference_scores(forest: Forest, X: np.ndarray) -> np.ndarray:
    """What `Forest` defines for `X` of `[n_features, n_rows]`, as `[n_rows, n_outputs]`."""
    n_rows, width = X.shape[1], forest.leaf_values.shape[1]
    tests_membership = forest.tests_membership
    member_split = np.repeat(np.arange(len(forest.feature)), np.diff(forest.member_offsets))
    member_keys = np.append(np.sort(member_split << 32 | forest.members), 2**62)
    scores = np.zeros((n_rows, forest.n_outputs))
    for root, target in zip(forest.roots, forest.targets):
        node = np.full(n_rows, root, np.int64)
        while len(rows := np.flatnonzero(node >= 0)):
            split = node[rows]
            x = X[forest.feature[split], rows]
            key = split << 32 | np.where((x >= 0) & (x < 2**31), x, 2**31).astype(np.int64)
            is_member = member_keys[np.searchsorted(member_keys, key)] == key
            goes_left = np.where(tests_membership[split], is_member, x <= forest.threshold[split])
            goes_left = np.where(np.isnan(x), forest.missing_left[split], goes_left)
            node[rows] = np.where(goes_left, forest.left[split], forest.right[split])
        scores[:, target : target + width] += forest.leaf_values[~node]
    return scores
