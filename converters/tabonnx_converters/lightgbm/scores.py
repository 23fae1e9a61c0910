"""The raw scores of a booster, `[N, outputs]`."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from tabonnx import Frame, graph
from tabonnx.graph import Forest, Value
from tabonnx_converters.boosting import (
    category_codes,
    is_category,
    known_category_codes,
    whole_codes,
)
from tabonnx_converters.lightgbm.saved import AS_CODE, ZERO, ZERO_AS_GAP, Saved
from tabonnx_converters.tensors import pick


def raw_scores(saved: Saved, categories: list[list[Any]] | None, X: Frame) -> Value:
    """`categories` has the labels of each `category` column in training, from left to right."""
    features, forest = _features(X, categories), saved.forest()
    used, feature = np.unique(forest.feature, return_inverse=True)
    columns = [_in_form(features[j % len(X)], j // len(X)) for j in used] or [graph.full(0.0)]
    forest = replace(forest, feature=feature, threshold=_thresholds(forest.threshold, X))
    if saved.has_linear_leaves:
        return _linear_leaves(saved, forest, columns, features)
    return graph.apply_forest(forest, columns)


def _features(X: Frame, categories: list[list[Any]] | None) -> list[Value]:
    remaining, features = iter(categories or []), []
    for column in X:
        if not is_category(column):
            features.append(column.as_float().value)
        elif categories is None:  # trained on codes, so the sample's own codes count
            features.append(known_category_codes(column, list(column.dtype.categories)))
        else:
            features.append(category_codes(column, next(remaining)))
    return features


def _in_form(x: Value, form: int) -> Value:
    if form == ZERO_AS_GAP:
        return graph.where(abs(x) <= ZERO, np.nan, x)
    if form == AS_CODE:  # LightGBM cuts a fraction off towards zero
        return whole_codes(graph.where(x > -1, abs(x), -1.0))
    return x


def _thresholds(threshold: np.ndarray, X: Frame) -> np.ndarray:
    """With what LightGBM does to its input folded in."""
    if X.container == "array" and not any(c.boxed or c.kind == "float" for c in X):
        # An array of integers is cast to float32, which changes only the large ones.
        large = np.abs(threshold) >= 2**24
        threshold = np.where(large, graph.float32_threshold(threshold), threshold)
    if X.is_sparse:
        return threshold
    around_zero = np.where(threshold < 0, np.nextafter(-ZERO, -1), ZERO)
    return np.where(np.abs(threshold) <= ZERO, around_zero, threshold)


def _linear_leaves(
    saved: Saved, forest: Forest, columns: list[Value], features: list[Value]
) -> Value:
    """A leaf's linear model; or its plain value, if a feature of that model is missing."""
    n_trees = len(saved.trees)
    tree = np.repeat(np.arange(n_trees), saved.n_leaves)
    leaf = _ranks(saved.n_leaves)
    apart = replace(
        forest, targets=np.arange(n_trees), leaf_values=leaf[:, None] * 1.0, n_outputs=n_trees
    )
    reached = graph.apply_forest(apart, columns).astype(np.int64)

    def of_reached_leaves(entries: np.ndarray) -> Value:
        table = np.zeros((saved.n_leaves.max(), n_trees), entries.dtype)
        table[leaf, tree] = entries
        return graph.op("GatherElements", table, reached, axis=0)

    used, positions, coefficients = _terms(saved)
    cells = graph.matrix([*(features[j] for j in used), graph.full(0.0)])
    factors = [pick(cells, of_reached_leaves(p)) for p in positions]
    terms = (x * of_reached_leaves(weights) for x, weights in zip(factors, coefficients))
    outputs = graph.where(
        reduce(or_, map(graph.isnan, factors)),
        of_reached_leaves(saved.joined("leaf_value")),
        sum(terms, of_reached_leaves(saved.constants())),
    )
    return graph.reduce_sum(graph.reshape(outputs, (None, saved.n_rounds, saved.n_outputs)))


def _terms(saved: Saved) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features in use; then, as `[terms, leaves]`, positions among them and coefficients.

    A leaf with fewer terms is padded with the position after the last.
    """
    counts = np.concatenate(
        [
            np.array(tree.get("num_features", "0 " * n).split(), int)
            for tree, n in zip(saved.trees, saved.n_leaves)
        ]
    )
    used, position = np.unique(saved.joined("leaf_features", int), return_inverse=True)
    places = _ranks(counts), np.repeat(np.arange(len(counts)), counts)
    positions = np.full((counts.max(), len(counts)), len(used))
    coefficients = np.zeros(positions.shape)
    positions[places], coefficients[places] = position, saved.joined("leaf_coeff")
    return used, positions, coefficients


def _ranks(counts: np.ndarray) -> np.ndarray:
    """`range(count)` for each count, end to end."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
