"""Casts, categories, bins and dummies."""

from __future__ import annotations

import operator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.frame import Column, casts, mapping
from tabonnx.frame.choosing import as_column, where
from tabonnx.frame.numeric import floats, is_number, truth
from tabonnx.schema import INT64
from tabonnx.trace.columnwise import columnwise, on_columns
from tabonnx.trace.refusals import refuse
from tabonnx.trace.standins import Method
from tabonnx.trace.table import Call, operation, perform
from tabonnx.trace.values import Data, Deferred, data_like, require_aligned, traced_in

_FIX_CATEGORIES = "Fix them first, with `.astype(pd.CategoricalDtype(categories))`."


@columnwise("cast")
def cast(column: Column, dtype: Any, *, call: Call) -> Any:
    if isinstance(dtype, pd.CategoricalDtype):
        return casts.to_category(column, dtype)
    if dtype == np.dtype(object):
        return column.held_as(dtype)
    if column.kind == "text" and dtype.kind == "b" and isinstance(dtype, np.dtype):
        return Column.of(truth(column))
    if is_number(column) and dtype.kind in "fiub":
        return casts.to_number(column, dtype, call.style)
    return column if dtype == column.dtype else NotImplemented


@columnwise("cast", kinds="category")
def cast_intervals(column: Column, dtype: Any) -> Any:
    if not column.holds_intervals or not pd.api.types.is_string_dtype(dtype) or dtype == "object":
        return NotImplemented
    bins = _fixed(column)
    codes = [*range(len(bins)), -1]
    if bins.dtype.subtype.kind != "f":
        reason = "the value is in no bin, which changes how pandas spells all the bins"
        graph.reject(column.is_missing(), reason, original_raises=False)
        codes.pop()
    spelt = pd.Series(pd.Categorical.from_codes(codes, dtype=column.dtype)).astype(dtype)
    return mapping.take(spelt, column.index_of(bins))


@operation("Series|DataFrame|ndarray|Categorical.astype")
def astype(data: Data, dtype: Any, *, copy: Any = True, errors: str = "raise", call: Call) -> Any:
    if errors != "raise":
        return NotImplemented
    if call.real is data.example:
        return data
    labels = (
        data.example.columns
        if data.is_frame
        else [getattr(data.example, "name", 0)] * data.cells.size
    )
    wanted = [dtype.get(n) if isinstance(dtype, dict | pd.Series) else dtype for n in labels]
    real = list(call.real.dtypes) if data.is_frame else [call.real.dtype] * len(wanted)
    columns = [
        column if own is None else on_columns("cast", call, column, _dtype(own, found))
        for column, own, found in zip(data.columns, wanted, real)
    ]
    return data_like(call.real, columns, data, axis=data.axis)


def _dtype(wanted: Any, found: Any) -> Any:
    """The result's dtype, unless that hides what was asked for."""
    asked = pd.api.types.pandas_dtype(wanted)
    return asked if isinstance(asked, pd.CategoricalDtype) or asked.kind == "U" else found


@operation("numpy.float32|float64|int32|int64")
def numpy_type(data: Any, *, call: Call) -> Any:
    return perform("numpy.array", data, call.method) if isinstance(data, Data) else NotImplemented


@columnwise("pandas.to_numeric")
def to_numeric(column: Column, errors: str = "raise", downcast: Any = None) -> Any:
    if downcast is not None or not is_number(column):
        return NotImplemented
    return replace(column, boxed=False)


@operation("pandas.Categorical")
def categorical(
    values: Data, categories: Any = None, ordered: Any = None, dtype: Any = None, *, call: Call
) -> Any:
    fixed = categories is not None or getattr(dtype, "categories", None) is not None
    wanted = call.real.dtype if fixed else pd.CategoricalDtype()
    return data_like(call.real, [casts.to_category(values.column, wanted)], values)


def _fixed(column: Column) -> pd.Index:
    if not column.own_categories:
        refuse(
            "the categories are whichever the batch holds, so it depends on other rows.",
            _FIX_CATEGORIES,
        )
    return column.dtype.categories


@columnwise("Series.cat.codes", "Categorical.codes", attribute=True)
def codes(column: Column) -> Column:
    return Column(mapping.codes_of(column, _fixed(column)), INT64)


@operation("Series.cat.categories|ordered", "Categorical.categories", attribute=True)
def categories(data: Data, *, call: Call) -> Any:
    fixed = data.column.own_categories or call.method == "ordered"
    return call.real if fixed else Deferred("the list of categories")


@operation("Series.cat.add_categories|as_ordered|as_unordered")
def same_labels(data: Data, *args: Any, call: Call, **options: Any) -> Data:
    return data_like(call.real, data.columns, data)


@operation("Series.cat.set_categories|reorder_categories")
def set_categories(data: Data, new_categories: Any, ordered: Any = None, *, call: Call) -> Data:
    return data_like(call.real, [casts.to_category(data.column, call.real.dtype)], data)


@operation("Series.cat.rename_categories")
def rename_categories(data: Data, new_categories: Any, *, call: Call) -> Data:
    column = data.column
    if isinstance(new_categories, dict) and not column.own_categories:
        column = mapping.substitute(column, list(new_categories), list(new_categories.values()))
    else:
        column = mapping.from_codes(mapping.codes_of(column, _fixed(column)), call.real.dtype)
    return data_like(call.real, [column], data)


def _declare_order(name: str) -> None:
    @columnwise(f"operator.{name}", kinds="category")
    def by_rank(left: Any, right: Any, *, call: Call) -> Any:
        dtype = next(o.dtype for o in (left, right) if hasattr(getattr(o, "dtype", 0), "ordered"))
        if call.style != "pandas":
            return NotImplemented
        a, b = (mapping.codes_of(as_column(o), dtype.categories) for o in (left, right))
        for operand, code in ((left, a), (right, b)):
            unknown = (code < 0) & ~as_column(operand).is_missing()
            graph.reject(unknown, "the label has no place in the order", original_raises=False)
        return getattr(operator, name)(a, b) & (a >= 0) & (b >= 0)


for _name in ("lt", "le", "gt", "ge"):
    _declare_order(_name)


@operation("pandas.cut")
def cut(
    x: Data,
    bins: Any,
    right: bool = True,
    labels: Any = None,
    *,
    include_lowest: bool = False,
    call: Call,
    precision: int = 3,
    duplicates: str = "raise",
    ordered: bool = True,
) -> Any:
    if np.ndim(bins) == 0:
        return Deferred("`cut` into a number of bins")
    if not is_number(x.column) or len(call.traced) > 1:
        return NotImplemented
    real = call.real
    if isinstance(bins, pd.IntervalIndex):
        if bins.closed not in ("left", "right") or (bins.left[1:] != bins.right[:-1]).any():
            return NotImplemented
        bins, right, labels = [bins.left[0], *bins.right], bins.closed == "right", None
    code = mapping.bin_codes(x.column, np.unique(np.asarray(bins, float)), right, include_lowest)
    if labels is False:
        return data_like(real, [where(code < 0, np.nan, Column.of(code))], x)
    if labels is not None:
        positions = np.append(real.dtype.categories.get_indexer(list(labels)), -1)
        code = graph.take(positions, graph.where(code < 0, len(labels), code))
    return data_like(real, [mapping.from_codes(code, real.dtype)], x)


@columnwise("numpy.digitize")
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    edges, side = np.asarray(bins, float), "left" if right else "right"
    if len(edges) < 2 or edges[0] <= edges[-1]:
        return graph.searchsorted(edges, floats(x), side)  # type: ignore[arg-type]
    return len(edges) - graph.searchsorted(edges[::-1], floats(x), side)  # type: ignore[arg-type]


@columnwise("numpy.searchsorted", "constant.searchsorted", "bisect.bisect_left|bisect_right")
def searchsorted(a: Any, v: Any, side: Any = "left", *, call: Call) -> Any:
    if isinstance(a, Column) or not is_number(v):
        return NotImplemented
    side = "right" if call.method == "bisect_right" else side
    position = graph.searchsorted(np.asarray(a, float), floats(v), side)
    return graph.where(v.is_missing(), 0, position) if call.method == "bisect_left" else position


@dataclass(frozen=True)
class _Encoded:
    prefix: str | None
    column: Column
    dtype: Any

    def indicator(self, label: Any) -> graph.Value | None:
        if self.prefix is not None:
            if not isinstance(label, str) or not label.startswith(self.prefix):
                return None
            label = label.removeprefix(self.prefix)
            with suppress(ValueError):
                readers: Any = {
                    "integer": int,
                    "float": float,
                    "bool": {"True": True, "False": False}.get,
                }
                label = readers.get(self.column.kind, str)(label)
        return mapping.is_in(self.column, [label]) & ~self.column.is_missing()


class OpenDummies(Deferred):
    """Dummies of whichever labels the batch holds. `reindex` to fitted columns settles them."""

    def __init__(
        self, example: Any, plain: dict[Any, Column], encoded: list[_Encoded], source: Any
    ) -> None:
        super().__init__("which columns `get_dummies` makes")
        self.real, self.plain, self.encoded, self.source = example, plain, encoded, source
        self.remedy = f"Reindex the result to the columns seen in `fit`. {_FIX_CATEGORIES}"


@operation("pandas.get_dummies")
def get_dummies(
    data: Data,
    prefix: Any = None,
    prefix_sep: str = "_",
    dummy_na: bool = False,
    columns: Any = None,
    sparse: bool = False,
    drop_first: bool = False,
    dtype: Any = None,
    *,
    call: Call,
) -> Any:
    real, plain, chosen = call.real, {}, data.columns
    prefixes = [prefix]
    if data.is_frame:
        labels = columns
        if columns is None:
            labels = data.example.select_dtypes(["object", "string", "category"]).columns
        plain = {n: c for n, c in zip(data.example.columns, data.columns) if n not in list(labels)}
        chosen = [data.labelled(label).column for label in labels]
        prefixes = list(labels) if prefix is None else prefix
        if isinstance(prefix, str | dict):
            prefixes = [prefix if isinstance(prefix, str) else prefix[n] for n in labels]
    if not all(column.own_categories for column in chosen):
        if drop_first or dummy_na:
            return Deferred("which columns `get_dummies` makes")
        starts = [None if own is None else f"{own}{prefix_sep}" for own in prefixes]
        encoded = [_Encoded(start, column, dtype or bool) for start, column in zip(starts, chosen)]
        return OpenDummies(real, plain, encoded, data)
    dummies: list[Any] = list(plain.values())
    for column in chosen:
        code = column.index_of(column.dtype.categories)
        levels = range(drop_first, len(column.dtype.categories) + dummy_na)
        dummies += [graph.indicator(code, level, bool) for level in levels]
    return data_like(real, dummies, data)


@operation("deferred.__getattr__", deferred=True)
def dummies_method(dummies: Any, name: str) -> Any:
    usable = isinstance(dummies, OpenDummies) and name in ("reindex", "astype")
    return Method(f"dummies.{name}", dummies) if usable else NotImplemented


@operation("dummies.astype", deferred=True)
def dummies_astype(dummies: OpenDummies, dtype: Any, *, call: Call) -> Any:
    real = dummies.real.astype(dtype)
    wanted = pd.api.types.pandas_dtype(dtype)
    plain = {n: on_columns("cast", call, c, wanted) for n, c in dummies.plain.items()}
    return _like(dummies, OpenDummies(real, plain, dummies.encoded, dummies.source))


def _like(first: OpenDummies, made: OpenDummies) -> OpenDummies:
    made.at = first.at
    return made


@operation("pandas.concat", deferred=True)
def concat_dummies(objs: Any, *, axis: Any = 0) -> Any:
    opened = [part for part in traced_in(objs) if isinstance(part, OpenDummies)]
    if (
        not opened
        or axis not in (1, "columns")
        or not all(isinstance(p, Data | OpenDummies) for p in objs)
    ):
        return NotImplemented
    require_aligned([part.source if isinstance(part, OpenDummies) else part for part in objs])
    plain: dict[Any, Column] = {}
    for part in objs:
        own = (
            zip(pd.DataFrame(part.example).columns, part.columns)
            if isinstance(part, Data)
            else part.plain
        )
        plain.update(own)
    real = pd.concat([p.example if isinstance(p, Data) else p.real for p in objs], axis=1)
    encoded = [one for part in opened for one in part.encoded]
    return _like(opened[0], OpenDummies(real, plain, encoded, opened[0].source))


@operation("dummies.reindex", deferred=True)
def settle_dummies(
    dummies: OpenDummies,
    labels: Any = None,
    *,
    columns: Any = None,
    axis: Any = 1,
    fill_value: Any = None,
) -> Any:
    wanted = labels if columns is None else columns
    if fill_value is None or fill_value != 0 or traced_in(wanted):
        return NotImplemented
    real, result = dummies.real.reindex(columns=wanted, fill_value=fill_value), []
    for label in real.columns:
        tests = [t for one in dummies.encoded if (t := one.indicator(label)) is not None]
        hit = reduce(operator.or_, tests, graph.full(False))
        result.append(dummies.plain.get(label) or hit)
    return data_like(real, result, dummies.source)
