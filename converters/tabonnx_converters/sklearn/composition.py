"""Pipeline, ColumnTransformer and FeatureUnion."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils._set_output import _get_output_config

from tabonnx import Column, Frame, apply, converter, graph
from tabonnx.registry import as_left
from tabonnx_converters.sklearn.members import delegated
from tabonnx_converters.sklearn.records import giving_a_table


@converter(Pipeline)
def pipeline(model: Pipeline, X: Frame) -> dict[str, Any]:
    return chain(model.steps, X)


def chain(steps: list[tuple[str, Any]], X: Frame) -> dict[str, Any]:
    *leading, (last_name, last) = steps
    for (name, step), (_, following) in zip(leading, steps[1:]):
        if not _is_passthrough(step):
            step = giving_a_table(step) if isinstance(following, DictVectorizer) else step
            X = apply(step, X, name=name)
    if _is_passthrough(last):
        return {"transform": X}
    return delegated(last, X, last_name)


@converter(ColumnTransformer)
def column_transformer(model: ColumnTransformer, X: Frame) -> Frame:
    by_name = X.names is not None and hasattr(model, "feature_names_in_")
    parts = []
    for name, step, selection in model.transformers_:
        positions = model._transformer_to_input_indices[name]
        if step == "drop" or not positions:
            continue
        if by_name:
            positions = [X.position(label) for label in model.feature_names_in_[positions]]
        chosen = X.take(positions[0] if np.isscalar(selection) else positions)
        parts.append(_weighted(model, name, step, chosen))
    if not model.sparse_output_ and _get_output_config("transform", model)["dense"] == "default":
        nullable = [c for part in parts if part.container == "frame" for c in part if _has_na(c)]
        graph.reject([column.is_missing() for column in nullable], "the value is pandas.NA")
    return Frame.concat(parts)


def _has_na(column: Column) -> bool:
    return getattr(column.dtype, "na_value", None) is pd.NA


@converter(FeatureUnion)
def feature_union(model: FeatureUnion, X: Frame) -> Frame:
    members = [
        (name, None if _is_identity(step) else step)
        for name, step in model.transformer_list
        if step != "drop"
    ]
    if model.n_jobs not in (None, 1):  # each process has its own copy to write to
        copies = [replace(X, columns=list(X)) for _ in members]
        return Frame.concat(
            [_weighted(model, *member, own) for member, own in zip(members, copies)]
        )
    parts = [_weighted(model, name, step, as_left(X)) for name, step in members]
    # What is passed through is the input itself, with all that the other members write to it.
    return Frame.concat([as_left(part) for part in parts])


def _is_identity(step: Any) -> bool:
    """Fitting puts this in the place of "passthrough"."""
    return type(step) is FunctionTransformer and step.func is None and not step.validate


def _weighted(model: Any, name: str, step: Any, X: Frame) -> Frame:
    part = X if _is_passthrough(step) else apply(step, X, name=name)
    weight = (model.transformer_weights or {}).get(name)
    return part if weight is None else part.as_float() * weight


def _is_passthrough(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")
