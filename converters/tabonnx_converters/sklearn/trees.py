"""Decision trees, random forests and extra trees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.base import is_classifier

from tabonnx import Frame, converter, graph
from tabonnx.graph import Forest, Value
from tabonnx_converters.classifiers import best_label
from tabonnx_converters.sklearn.categorical_splits import left_codes
from tabonnx_converters.sklearn.encoders import ordinal_encoder
from tabonnx_converters.validation import FLOAT32_LIMIT


def read_trees(trees: Sequence[Any], values: Sequence[np.ndarray], targets: Any = None) -> Forest:
    """From fitted `tree_` objects; each one's `values` have a row for each of its nodes."""

    def joined(attribute: str) -> np.ndarray:
        return np.concatenate([getattr(one, attribute) for one in trees])

    threshold, sets = joined("threshold"), left_codes(trees)
    threshold[list(sets)] = -np.inf  # stands if only gaps go left
    forest = Forest.from_nodes(
        tree_sizes=[one.node_count for one in trees],
        feature=joined("feature"),
        threshold=threshold,
        missing_left=joined("missing_go_to_left"),
        left=joined("children_left"),
        right=joined("children_right"),
        values=np.concatenate(values),
        members={node: codes for node, codes in sets.items() if len(codes)},
        targets=targets,
    )
    return replace(forest, threshold=graph.float32_threshold(forest.threshold))


def takes_gaps(member: Any) -> bool:
    """Whether a fitted tree scores dense rows that hold NaN."""
    return bool(member._support_missing_values(np.empty((0, 0))))


def has_categories(model: Any) -> bool:
    return getattr(model, "is_categorical_", None) is not None


def _encoded(model: Any, X: Frame) -> Frame:
    """With each categorical column as codes; an unknown label is NaN."""
    if not has_categories(model):
        return X
    codes = iter(ordinal_encoder(model._categorical_encoder, X.take(model.is_categorical_)))
    return Frame.of(
        [next(codes) if is_coded else c for c, is_coded in zip(X, model.is_categorical_)]
    )


def tree_features(X: Frame, *, allow_nan: bool) -> list[Value]:
    """In float64, for thresholds from `read_trees`, which have the cast to float32 in them."""
    return X.finite(np.float64, allow_nan=allow_nan and not X.is_sparse, limit=FLOAT32_LIMIT).values


@converter(
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
    tree.ExtraTreeClassifier,
    tree.ExtraTreeRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
def forest(model: Any, X: Frame) -> dict[str, Any]:
    members = getattr(model, "estimators_", [model])
    features = tree_features(_encoded(model, X), allow_nan=takes_gaps(members[0]))
    trees = [member.tree_ for member in members]
    leaves = [one.value.reshape(one.node_count, -1) for one in trees]
    means = graph.apply_forest(read_trees(trees, leaves), features) / len(members)
    if not is_classifier(model):
        return {"predict": means}
    columns = graph.columns_of(means)
    stride = len(columns) // model.n_outputs_
    classes = model.classes_ if model.n_outputs_ > 1 else [model.classes_]
    shares = [Frame.of(columns[k * stride :][: len(labels)]) for k, labels in enumerate(classes)]
    best = [best_label(labels, share.matrix) for labels, share in zip(classes, shares)]
    return {"predict": best, "predict_proba": shares if model.n_outputs_ > 1 else shares[0]}
