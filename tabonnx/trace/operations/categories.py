"""Categorical columns: their codes, their order and changes to their categories."""

from __future__ import annotations

import operator
from typing import Any

import pandas as pd

from tabonnx import graph
from tabonnx.frame import Column, casts, mapping
from tabonnx.frame.choosing import as_column
from tabonnx.schema import INT64
from tabonnx.trace.columnwise import columnwise
from tabonnx.trace.refusals import refuse
from tabonnx.trace.table import Call, operation
from tabonnx.trace.values import Data, Deferred, data_like

FIX_CATEGORIES = "Fix them first, with `.astype(pd.CategoricalDtype(categories))`."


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
            FIX_CATEGORIES,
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
