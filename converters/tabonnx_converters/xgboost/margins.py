"""The raw scores of a booster, `[N, outputs]` in float32."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tabonnx import Frame, graph
from tabonnx.graph import Forest, Value
from tabonnx_converters.boosting import whole_codes
from tabonnx_converters.tensors import for_each_row
from tabonnx_converters.xgboost.features import read_features
from tabonnx_converters.xgboost.saved import Saved


def margins_of(saved: Saved, X: Frame, missing: float, *, in_place: bool) -> Value:
    """Added up in float64, which is quick; `graph.exactly` gives XGBoost's own roundings."""
    if saved.is_linear:
        return _linear(saved, read_features(saved, X, range(len(X)), missing, in_place=False))
    forest = saved.forest(in_place=in_place)
    if forest is None:
        return for_each_row(saved.intercept())
    used, feature = np.unique(forest.feature, return_inverse=True)
    features = read_features(
        saved, X, np.unique(used % len(X)).tolist(), missing, in_place=in_place
    )
    columns = [features[j] if j < len(X) else _as_codes(features[j - len(X)]) for j in used]
    forest, columns = replace(forest, feature=feature), columns or [graph.full(0.0)]
    margins = graph.apply_forest(forest, columns).astype(np.float32)
    margins.exact = partial(_tree_by_tree, forest, columns)
    return margins


def _as_codes(x: Value) -> Value:
    return whole_codes(x.astype(np.float32).astype(np.float64))


def _tree_by_tree(forest: Forest, columns: Sequence[Value]) -> Value:
    (n_leaves, width), n_trees = forest.leaf_values.shape, len(forest.roots)
    if width > 1:
        numbers = np.arange(n_leaves, dtype=np.float64)[:, None]
        apart = replace(forest, targets=np.arange(n_trees), leaf_values=numbers, n_outputs=n_trees)
        rows = graph.apply_forest(apart, columns).astype(np.int64)
        return _running_total(graph.take(forest.leaf_values.astype(np.float32), rows))
    # Each tree gets an output of its own, so that they form [rounds, outputs].
    rounds = n_trees // forest.n_outputs
    places = np.empty(n_trees, np.int32)
    places[np.argsort(forest.targets, kind="stable")] = (
        np.arange(n_trees).reshape(rounds, -1).T.ravel()
    )
    leaves = graph.apply_forest(replace(forest, targets=places, n_outputs=n_trees), columns)
    terms = graph.reshape(leaves.astype(np.float32), (None, rounds, forest.n_outputs))
    return _running_total(terms)


def _running_total(terms: Value) -> Value:
    """Over the middle axis. Unlike ReduceSum, CumSum has to add in order."""
    return graph.op("Gather", graph.op("CumSum", terms, np.array(1)), np.array(-1), axis=1)


def _linear(saved: Saved, features: list[Value]) -> Value:
    weights, intercept = saved.weights, saved.intercept()
    present = [graph.where(graph.isnan(x), 0.0, x).astype(np.float32) for x in features]

    def term_by_term() -> Value:
        ones = graph.full(1, np.float32)
        cells = graph.unsqueeze(graph.matrix([ones, *present]), 2)
        return _running_total(cells * np.vstack([intercept, weights]))

    margins = graph.linear(present, weights, intercept).astype(np.float32)
    margins.exact = term_by_term
    return margins
