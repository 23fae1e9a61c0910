"""skrub: TableVectorizer, Cleaner, and the steps that they are made of."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import skrub
from skrub import _apply_to_each_col, _apply_to_sub_frame, _table_vectorizer
from skrub._check_input import CheckInputDataFrame
from skrub._clean_categories import CleanCategories
from skrub._clean_null_strings import CleanNullStrings
from skrub._single_column_transformer import is_single_column_transformer
from skrub._to_str import ToStr

from tabonnx import Column, ConversionError, Frame, apply, converter, example_of, graph
from tabonnx.frame import dates, text
from tabonnx.graph import Value
from tabonnx.schema import MISSING_TEXT

_INNER = {
    skrub.TableVectorizer: "_pipeline",
    skrub.Cleaner: "_pipeline",
    skrub.ApplyToCols: "_wrapped_transformer",
    skrub.DropSimilar: "_dropper",
}
_PERIODIC_LEVELS = 367  # no field of a date that has a period goes higher


@converter(*_INNER)
def wrapper(model: Any, X: Frame) -> Frame:
    return apply(getattr(model, next(v for k, v in _INNER.items() if isinstance(model, k))), X)


@converter(CheckInputDataFrame, _table_vectorizer.PassThrough, skrub.ToCategorical)
def unchanged(model: Any, X: Frame) -> Frame:
    return X


@converter(_apply_to_each_col.ApplyToEachCol)
def apply_to_each_column(model: Any, X: Frame) -> Frame:
    parts = []
    for position, name in enumerate(X.names or ()):
        step, column = model.transformers_.get(name), X.take(position)
        if step is None or model.keep_original:
            parts.append(column)
        if step is not None and not _drops(step):
            given = column if is_single_column_transformer(step) else X.take([position])
            parts.append(apply(step, given, name=str(name)))
    return Frame.concat(parts)


def _drops(step: Any) -> bool:
    return isinstance(step, skrub.Drop) or (
        isinstance(step, skrub.DropUninformative) and step.drop_
    )


@converter(skrub.DropUninformative)
def drop_uninformative(model: Any, X: Frame) -> Frame:
    return X  # a column that it drops does not get here


@converter(_apply_to_sub_frame.ApplyToSubFrame)
def apply_to_sub_frame(model: Any, X: Frame) -> Frame:
    kept = X.take([model.keep_original or name not in model._columns for name in X.names or ()])
    if not model._columns:
        return kept
    chosen = X.take([X.position(name) for name in model._columns])
    return Frame.concat([kept, apply(model.transformer_, chosen)])


@converter(skrub.SelectCols, skrub.DropCols)
def select_columns(model: Any, X: Frame) -> list[Column]:
    return [X[name] for name in model.transform(example_of(X)).columns]


@converter(CleanNullStrings)
def clean_null_strings(model: Any, X: Frame) -> Column:
    (column,) = X
    if column.kind != "text" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    spellings = [r"\s*" if word == "" else re.escape(word) for word in model.null_strings_]
    is_null = text.contains(column.value, text.Pattern.of(rf"\A(?:{'|'.join(spellings)})\Z"))
    return replace(column, tensor=graph.where(is_null, MISSING_TEXT, column.value))


@converter(CleanCategories, ToStr)
def to_text(model: Any, X: Frame) -> Value:
    return text.as_text(X.columns[0])


@converter(skrub.ToFloat)
def to_float(model: Any, X: Frame) -> Column:
    (column,) = X
    if column.kind != "text":
        return column.as_float(np.float32)
    cells = column.value
    if getattr(model, "_needs_str_replace", False):
        if model.parentheses:
            cells = text.replace(cells, text.Pattern.of(r"^\((.*)\)$"), ["-", 1])
        for old, new in ((model._thousand, ""), (model.decimal, ".")):
            cells = text.replace(cells, text.Pattern.literal(old), [new]) if old else cells
    return Column.of(text.to_float(cells, coerce=True).astype(np.float32))


@converter(skrub.DurationToFloat)
def duration_to_float(model: Any, X: Frame) -> Column:
    return dates.total_seconds(X.columns[0]).as_float(np.float32)


@converter(skrub.ToDatetime)
def to_datetime(model: Any, X: Frame) -> Column:
    (column,) = X
    wanted = dates.Times.of(Column(graph.full(0), model.output_dtype_))
    if column.kind != "text":
        times = dates.Times.of(column).in_unit(wanted.unit)
    elif model.format_ is None:
        raise ConversionError("it was fitted on dates, and the sample holds text.")
    else:
        times = dates.parse(column.value, [model.format_], wanted.unit, coerce=True)
    return replace(times, zone=wanted.zone).column


@converter(skrub.DatetimeEncoder)
def datetime_encoder(model: Any, X: Frame) -> list[Column]:
    (column,) = X
    plain, periodic = [], []
    for feature in model.extracted_features_:
        if feature == "total_seconds":
            numbers = dates.total_seconds(column).value
        else:
            numbers = dates.field(column, feature).as_float().value + (feature == "weekday")
        if feature not in model._periodic_encoders:
            plain.append(Column.of(numbers.astype(np.float32)))
            continue
        table = model._periodic_encoders[feature].transform(pd.Series(range(_PERIODIC_LEVELS)))
        code = graph.where(column.is_missing(), _PERIODIC_LEVELS, numbers).astype(np.int64)
        periodic += [Column.of(graph.take(np.append(t, np.nan), code)) for t in table.to_numpy().T]
    return plain + periodic


@converter(skrub.StringEncoder)
def string_encoder(model: Any, X: Frame) -> Frame:
    filled = Frame.of(Column.of(text.as_text(X.columns[0])).fill(""))
    weights = apply(model.vectorizer_, filled, name="vectorizer")
    if hasattr(model, "tsvd_"):
        reduced = apply(model.tsvd_, weights, name="tsvd")
    else:
        reduced = weights.take(slice(model.n_components))
    return reduced.as_float(np.float32) / np.float32(model.scaling_factor_)


@converter(skrub.CatEncoder)
def cat_encoder(model: Any, X: Frame) -> Frame:
    labels = Frame(X.columns, example=np.asarray(example_of(X)).reshape(-1, 1))
    names = ("one_hot_encoder_", "target_encoder_")
    return Frame.concat([apply(getattr(model, name), labels, name=name[:-1]) for name in names])


@converter(skrub.SquashingScaler)
def squashing_scaler(model: Any, X: Frame) -> list[Value]:
    given = X.as_float().values
    finite = Frame.of([graph.where(graph.isinf(x), np.nan, x) for x in given])
    scaled = (finite * 0).values
    if model.robust_cols_.any():
        robust = apply(model.robust_scaler_, finite.take(model.robust_cols_), name="robust")
        for j, value in zip(np.flatnonzero(model.robust_cols_), robust.values):
            scaled[j] = value
    if model.minmax_cols_.any():
        scaler = model.minmax_scaler_
        spread = (finite.take(model.minmax_cols_) - scaler.median_) * scaler.scale_
        for j, value in zip(np.flatnonzero(model.minmax_cols_), spread.values):
            scaled[j] = value
    limit = model.max_absolute_value
    return [
        graph.where(
            graph.isinf(x), graph.clip(x, -limit, limit), z / graph.sqrt(1 + (z / limit) ** 2)
        )
        for x, z in zip(given, scaled)
    ]


@converter(skrub.GapEncoder, skrub.MinHashEncoder, skrub.SimilarityEncoder, skrub.TextEncoder)
def unsupported_text_encoder(model: Any, X: Frame) -> NoReturn:
    raise ConversionError("its work on text has no form in ONNX. StringEncoder converts.")
