"""How a meta-estimator calls the estimators inside it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_array

from tabonnx import Column, Frame, apply, example_of, graph
from tabonnx.graph import Value
from tabonnx.registry import METHODS


def delegated(member: Any, X: Frame, name: str = "") -> dict[str, Any]:
    """Each method answered by the same method of `member`."""
    return {method: partial(apply, member, X, method, name=name) for method in METHODS}


def as_array(X: Frame, dtype: Any = "numeric") -> Frame:
    """As scikit-learn's validation hands it on: with one dtype and no names. Gaps pass."""
    return X.like(
        check_array(example_of(X), accept_sparse=True, dtype=dtype, ensure_all_finite=False)
    )


def joined(parts: Sequence[Frame], like: Frame | None = None) -> Frame:
    """`np.hstack`; sparse if `like` is."""
    if like is not None and like.is_sparse:
        return Frame(Frame.concat(parts).as_float(np.float64).columns, container=like.container)
    real = np.column_stack([np.asarray(example_of(part)) for part in parts])
    return Frame.concat(parts).like(real)


def first_method(member: Any, methods: str | Sequence[str]) -> str:
    preferred = [methods] if isinstance(methods, str) else methods
    return next(method for method in preferred if hasattr(member, method))


def numbers(member: Any, X: Frame, method: str, name: str = "") -> Value:
    """The result as floats, `[N]` or `[N, k]`."""
    return apply(member, X, method, name=name).as_float().value


def positive_score(member: Any, X: Frame, method: str, name: str = "") -> Value:
    """`[N]`: a binary classifier's score for its second class."""
    return apply(member, X, method, name=name).as_float().values[-1]


def class_codes(member: Any, X: Frame, classes: Any, name: str = "") -> Value:
    """`[N]`: where the label that it predicts stands among `classes`."""
    return apply(member, X, "predict", name=name).columns[0].index_of(classes)


def relabelled(codes: Column, classes: np.ndarray) -> Column:
    """`classes[codes]`."""
    position = codes.index_of(range(len(classes)), default=0)
    return Column.from_labels(classes, position)


def votes(codes: Value, count: int, weight: float = 1.0, others: float = 0.0) -> Value:
    """`[N, count]`: `weight` for the class that is named, and `others` for the rest."""
    return graph.take(np.where(np.eye(count + 1, count), float(weight), others), codes)
