"""Built-in functions and `math`, used on one row's values."""

from __future__ import annotations

import builtins
import operator
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.frame import Column, mapping
from tabonnx.frame.choosing import where
from tabonnx.frame.integers import without_negative_zero
from tabonnx.frame.numeric import floats, is_number, truth
from tabonnx.frame.rounding import round_decimal, truncate
from tabonnx.graph import Value
from tabonnx.schema import INT64
from tabonnx.trace.branching import branch, looped_over, raise_where, settle
from tabonnx.trace.columnwise import as_cells, columnwise
from tabonnx.trace.loops import Row, is_one_per_pass
from tabonnx.trace.refusals import Raised, refuse_batch
from tabonnx.trace.table import Call, operation, perform
from tabonnx.trace.values import Cell, Data, Traced, examples


@operation("cell.__bool__", "builtins.bool")
def is_true(cell: Any) -> Any:
    if not isinstance(cell, Cell):
        return perform(f"{cell.prefix}.__bool__", cell) if isinstance(cell, Traced) else bool(cell)
    if (settled := settle(cell)) is not cell:
        return _truth_of_gap(settled)
    return branch(truth(cell.column))


def _truth_of_gap(gap: Any) -> bool:
    if gap is pd.NA:
        raise Raised(TypeError("boolean value of NA is ambiguous"))
    return bool(gap)


@operation("builtins.isinstance")
def is_instance(x: Any, kinds: Any) -> bool:
    return isinstance(examples(settle(x)), kinds)


@operation("builtins.type")
def type_of(x: Any) -> type:
    return type(examples(settle(x)))


@operation("cell.item")
def item(cell: Cell) -> Cell:
    return Cell(cell.column, cell.gap)


@columnwise("builtins.float", "numpy.float64")
def to_float(column: Column) -> Any:
    return column.as_float() if is_number(column) else NotImplemented


@columnwise("cell.is_integer")
def is_integer(column: Column) -> Value:
    x = floats(column)
    is_whole = graph.decide(operator.eq, graph.apply("Ceil", x), graph.apply("Floor", x))
    return is_whole & (abs(x) < np.inf)


def _whole(column: Column, rounding: Any) -> Any:
    if not is_number(column):
        return NotImplemented
    if column.kind == "integer" and column.floats is None and column.value.dtype == INT64:
        raise_where(column.is_missing(), ValueError("cannot convert float NaN to integer"))
        return column
    x = floats(column)
    raise_where(graph.isnan(x), ValueError("cannot convert float NaN to integer"))
    raise_where(graph.isinf(x), OverflowError("cannot convert float infinity to integer"))
    return Column(without_negative_zero(rounding(x)), INT64)


@columnwise("builtins.int", "math.trunc")
def to_integer(column: Column) -> Any:
    return _whole(column, truncate)


@columnwise("math.floor|ceil")
def floor_or_ceil(column: Column, *, call: Call) -> Any:
    return _whole(column, lambda x: graph.apply(call.method.title(), x))


@operation("builtins.round")
def rounded(x: Any, ndigits: int | None = None) -> Any:
    if isinstance(x, Data):
        return perform(f"{x.prefix}.round", x, ndigits or 0)
    return _rounded_cell(x, ndigits)


def _rounded_cell(cell: Any, ndigits: int | None) -> Any:
    if not isinstance(cell, Cell) or not is_number(cell.column):
        return NotImplemented
    if ndigits is None:
        return as_cells(_whole(cell.column, lambda x: graph.apply("Round", x)))
    if cell.style == "numpy" or (cell.column.kind != "float" and ndigits < 0):
        return perform("numpy.round", cell, ndigits)
    return as_cells(Column(round_decimal(floats(cell.column), ndigits), cell.column.dtype))


@operation("builtins.divmod", "numpy.divmod")
def quotient_and_rest(left: Any, right: Any) -> Any:
    return perform("operator.floordiv", left, right), perform("operator.mod", left, right)


@operation("builtins.pow")
def power(base: Any, exp: Any) -> Any:
    return perform("operator.pow", base, exp)


def _items(content: Any) -> list[Any]:
    if isinstance(content, Data) or (looped_over() and is_one_per_pass(content)):
        refuse_batch("a total over the rows")
    return list(content.items if isinstance(content, Row) else content)


@operation("builtins.min|max")
def extreme(*args: Any, call: Call) -> Any:
    """The first item wins unless a later one compares beyond it, which NaN never does."""
    beyond = "lt" if call.method == "min" else "gt"

    def better(best: Any, other: Any) -> Any:
        if not isinstance(best, Cell) and not isinstance(other, Cell):
            return getattr(builtins, call.method)(best, other)
        best, other = settle(best), settle(other)
        test = perform(f"operator.{beyond}", other, best)
        if not isinstance(test, Cell):
            return other if _truth_of_gap(test) else best
        sides = [x.column if isinstance(x, Cell) else x for x in (other, best)]
        return as_cells(where(truth(test.column), *sides), call.style)

    return reduce(better, _items(args[0]) if len(args) == 1 else args)


@operation("builtins.sum")
def sum_of_items(items: Any, start: Any = 0) -> Any:
    return total(_items(items), start)


def total(items: list[Any], start: Any) -> Any:
    def add(a: Any, b: Any) -> Any:
        traced = isinstance(a, Traced) or isinstance(b, Traced)
        return perform("operator.add", a, b) if traced else a + b

    return reduce(add, items, start)


@operation("builtins.any|all")
def any_or_all(items: Any, *, call: Call) -> Any:
    if isinstance(items, Data):
        return perform(f"{items.prefix}.{call.method}", items)
    tests = (perform("builtins.bool", x) if isinstance(x, Traced) else x for x in _items(items))
    return getattr(builtins, call.method)(tests)


@columnwise("math.isclose")
def is_close(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Value:
    x, y = floats(a), floats(b)
    bound = graph.maximum(rel_tol * graph.maximum(abs(x), abs(y)), abs_tol)
    return (x == y) | ((abs(x - y) <= bound) & (abs(x - y) < np.inf))


@operation("cell.left|right|mid|length", attribute=True)
def interval_edge(cell: Cell, *, call: Call) -> Any:
    if not cell.column.holds_intervals:
        return NotImplemented
    bins = cell.column.dtype.categories
    return as_cells(mapping.take(getattr(bins, call.method), cell.column.index_of(bins)))
