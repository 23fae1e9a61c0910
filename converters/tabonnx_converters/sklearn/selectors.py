"""Steps that choose or pool columns."""

from __future__ import annotations

from functools import partial, reduce
from typing import Any

import numpy as np
from sklearn import feature_selection as selection
from sklearn.cluster import FeatureAgglomeration
from sklearn.utils import get_tags
from sklearn.utils._set_output import _get_output_config

from tabonnx import ConversionError, Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn.members import delegated
from tabonnx_converters.sklearn.versions import SKLEARN_VERSION
from tabonnx_converters.tensors import smallest, total


@converter(
    selection.SelectorMixin,
    selection.GenericUnivariateSelect,
    selection.SelectFdr,
    selection.SelectFpr,
    selection.SelectFromModel,
    selection.SelectFwe,
    selection.SelectKBest,
    selection.SelectPercentile,
    selection.SequentialFeatureSelector,
    selection.VarianceThreshold,
)
def selector(model: Any, X: Frame) -> Frame:
    keeps_frame = _get_output_config("transform", model)["dense"] != "default"
    allows_nan = get_tags(model).input_tags.allow_nan
    # The original checks the columns that it drops as well, and infinities only if it checks NaN.
    skips_check = keeps_frame and X.container == "frame" and SKLEARN_VERSION < (1, 10)
    if not allows_nan and not skips_check:
        if any(column.boxed or column.kind == "text" for column in X):
            gaps = [column.is_missing() for column in X]
            graph.reject(gaps, "the value is missing", original_raises=False)
        else:
            X.finite()
    return Frame.of([X.columns[j] for j in model.get_support(indices=True)])


@converter(selection.RFE, selection.RFECV)
def recursive_elimination(model: Any, X: Frame) -> dict[str, Any]:
    if SKLEARN_VERSION < (1, 10):
        given = selector(model, X).like(model.transform(X.example))
    else:  # a data frame is handed on as it is, unchecked
        chosen = selector(model, X) if X.names is None else X.take(model.get_support())
        given = chosen.like(model._transform_for_estimator(X.example))
    methods = delegated(model.estimator_, given, "estimator")
    return {**methods, "transform": partial(selector, model, X)}


@converter(FeatureAgglomeration)
def feature_agglomeration(model: FeatureAgglomeration, X: Frame) -> list[Value]:
    if model.pooling_func not in _POOLS:
        raise ConversionError("its pooling_func must be NumPy's mean, median, sum, min or max.")
    columns = X.finite(np.float64).values
    groups = [np.flatnonzero(model.labels_ == label) for label in np.unique(model.labels_)]
    return [_POOLS[model.pooling_func]([columns[j] for j in group]) for group in groups]


def _median(columns: list[Value]) -> Value:
    lower_half = smallest(graph.matrix(columns), len(columns) // 2 + 1)[0]
    ordered = graph.columns_of(lower_half)
    return ordered[-1] if len(columns) % 2 else (ordered[-2] + ordered[-1]) / 2


_POOLS: dict[Any, Any] = {
    np.mean: lambda columns: total(columns) / len(columns),
    np.median: _median,
    np.sum: total,
    **dict.fromkeys([np.min, np.amin], partial(reduce, graph.minimum)),
    **dict.fromkeys([np.max, np.amax], partial(reduce, graph.maximum)),
}
