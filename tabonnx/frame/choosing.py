"""Choosing between two columns or constants, row by row."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.column import Column, is_gap
from tabonnx.frame.integers import checked, is_exact
from tabonnx.frame.numeric import (
    common_dtype,
    common_floats,
    floats,
    integers,
    is_number,
    number_column,
)
from tabonnx.graph import Value
from tabonnx.schema import BOOL, MISSING, MISSING_INTEGER, TEXT


def as_column(operand: Any) -> Column:
    """A column as it is; a constant as a column that repeats it."""
    if isinstance(operand, Column):
        return operand
    if isinstance(operand, Value):
        return Column.of(
            operand if operand.shape else graph.full(graph.known(operand), operand.dtype)
        )
    if is_gap(operand) and operand is not pd.NaT:
        return Column.of(graph.full(np.nan))
    if not pd.api.types.is_scalar(operand):
        raise ConversionError(f"a {type(operand).__name__} cannot be the value of a cell.")
    return Column.from_labels([operand], graph.full(0))


def is_blank(operand: Any) -> bool:
    """Whether it is a gap in every row, and so fits a column of any kind."""
    if not isinstance(operand, Column):
        return is_gap(operand)
    return graph.known(operand.is_missing()) is True


def where(rows: Value, if_true: Any, if_false: Any) -> Column:
    if is_blank(if_false):
        return with_gaps(as_column(if_true), ~rows)
    if is_blank(if_true):
        return with_gaps(as_column(if_false), rows)
    if _is_plain_number(if_true) and _is_plain_number(if_false):
        return _between_numbers(rows, if_true, if_false)
    on, off = as_column(if_true), as_column(if_false)
    if on.kind == off.kind == "text":
        lead = off if isinstance(if_false, Column) else on
        both = isinstance(if_true, Column) and isinstance(if_false, Column)
        value = graph.where(rows, on.value, off.value)
        if both and str(on.dtype) != str(off.dtype):
            return Column(value, TEXT)
        return Column(value, lead.dtype, own_categories=lead.own_categories)
    if not isinstance(if_true, Column):
        return off.fill(if_true, rows)
    if not isinstance(if_false, Column):
        return on.fill(if_false, ~rows)
    if is_number(on) and is_number(off) and on.dtype != off.dtype:
        return _between_numbers(rows, on, off)
    if on.field != off.field or on.value.dtype != off.value.dtype:
        raise ConversionError(
            f"it mixes {on.dtype} and {off.dtype} values in one column. Cast them to one type."
        )
    return replace(off, tensor=graph.where(rows, on.value, off.value), floats=None)


def _is_plain_number(operand: Any) -> bool:
    is_category = isinstance(getattr(operand, "dtype", None), pd.CategoricalDtype)
    return is_number(operand) and not is_category


def _between_numbers(rows: Value, if_true: Any, if_false: Any) -> Column:
    operands = if_true, if_false
    dtype = common_dtype(*operands)
    if dtype == BOOL and all(as_column(o).value.dtype == BOOL for o in operands):
        value = graph.where(rows, *(as_column(o).value for o in operands))
    elif dtype.kind in "iu" and any(map(is_exact, operands)):
        value = graph.where(rows, *map(integers, operands))
    else:
        value = graph.where(rows, *common_floats(*operands))
        value = checked(value) if dtype.kind in "iu" else value
    return number_column(value, dtype, *operands)


def with_gaps(column: Column, rows: Value) -> Column:
    """With a gap in these rows too."""
    if graph.known(rows) is False:
        return column
    value = column.value
    if value.dtype == BOOL or column.floats is not None:
        return replace(column, tensor=graph.where(rows, np.nan, floats(column)), floats=None)
    gap = MISSING.get(value.dtype, MISSING_INTEGER)
    return replace(column, tensor=graph.where(rows, gap, value))


def fill_gaps(column: Column, other: Any) -> Column:
    if is_blank(other) or graph.known(column.is_missing()) is False:
        return column
    if not isinstance(other, Column) and not is_blank(column):
        if column.kind != "float" or not is_number(other):
            return column.fill(other)
    return where(column.is_missing(), other, column)


@dataclass(frozen=True, eq=False)
class Fork:
    """A choice whose sides are columns, constants or further choices."""

    rows: Value
    if_true: Any
    if_false: Any


def resolve(tree: Any) -> Column:
    """The column that a tree of choices gives. A choice among words stays a table of them."""
    words: dict[Any, int] = {}

    def fold(node: Any, leaf: Callable[[Any], Any], choose: Callable[..., Any]) -> Any:
        if not isinstance(node, Fork):
            return leaf(node)
        return choose(
            node.rows, fold(node.if_true, leaf, choose), fold(node.if_false, leaf, choose)
        )

    leaves = fold(tree, lambda leaf: [leaf], lambda rows, a, b: a + b)
    constant = all(isinstance(x, str) or (not isinstance(x, Column) and is_gap(x)) for x in leaves)
    if not constant or len(leaves) < 3 or not any(isinstance(leaf, str) for leaf in leaves):
        return as_column(fold(tree, lambda leaf: leaf, where))
    code = fold(tree, lambda x: words.setdefault(None if is_gap(x) else x, len(words)), graph.where)
    return Column.from_labels(pd.Series(list(words), dtype=object), code)
