"""Built-in functions, `math`, and real dicts, sets and arrays, used on one row's values."""

from __future__ import annotations

import builtins
from bisect import bisect_left
from collections.abc import Mapping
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
from tabonnx.trace.values import Cell, Data, Traced, data_like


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
def is_instance(cell: Any, kinds: Any) -> Any:
    if not isinstance(cell, Cell):
        return NotImplemented
    settled = settle(cell)
    return isinstance(cell.example if settled is cell else settled, kinds)


@operation("cell.item")
def item(cell: Cell) -> Cell:
    return Cell(cell.column, cell.gap)


@columnwise("builtins.float", "numpy.float64")
def to_float(column: Column) -> Any:
    return column.as_float() if is_number(column) else NotImplemented


@columnwise("cell.is_integer")
def is_integer(column: Column) -> Value:
    x = floats(column)
    return x - graph.apply("Floor", x) == 0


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
def round_whole_column(x: Any, ndigits: int | None = None) -> Any:
    return perform(f"{x.prefix}.round", x, ndigits or 0) if isinstance(x, Data) else NotImplemented


@operation("builtins.round")
def round_cell(cell: Any, ndigits: int | None = None) -> Any:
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
def total(items: Any, start: Any = 0) -> Any:
    def add(a: Any, b: Any) -> Any:
        traced = isinstance(a, Traced) or isinstance(b, Traced)
        return perform("operator.add", a, b) if traced else a + b

    return reduce(add, _items(items), start)


@operation("builtins.any|all")
def any_or_all(items: Any, *, call: Call) -> Any:
    if isinstance(items, Data):
        return perform(f"{items.prefix}.{call.method}", items)
    tests = (perform("builtins.bool", x) if isinstance(x, Traced) else x for x in _items(items))
    return getattr(builtins, call.method)(tests)


@operation("constant.__contains__")
def is_member(container: Any, cell: Any) -> Any:
    if isinstance(container, str) or not isinstance(cell, Cell | tuple):
        return NotImplemented
    if isinstance(container, range) and container.step == 1 and isinstance(cell, Cell):
        x = floats(cell.column)
        return branch((x >= container.start) & (x < container.stop) & is_integer(cell.column))
    if isinstance(container, pd.Interval) and isinstance(cell, Cell):
        x, left, right = floats(cell.column), container.left, container.right
        above = x >= left if container.closed_left else x > left
        return branch(above & (x <= right if container.closed_right else x < right))
    keys = list(container.index if isinstance(container, pd.Series) else container)
    if any(isinstance(key, Traced) for key in keys):
        return any(is_true(perform("operator.eq", cell, key)) for key in keys)
    code = _position(cell, keys)
    return code < len(keys) if isinstance(code, int) else branch(code < len(keys))


def _position(key: Any, keys: list[Any]) -> Any:
    """Among `keys`, or after the last: a Value, or a number where the path settles it."""
    parts = [settle(part) for part in (key if isinstance(key, tuple) else (key,))]
    rows = keys if isinstance(key, tuple) else [(own,) for own in keys]
    fitting = [
        i
        for i, row in enumerate(rows)
        if isinstance(row, tuple) and len(row) == len(parts) and all(map(_may_match, parts, row))
    ]
    traced = [j for j, part in enumerate(parts) if isinstance(part, Cell)]
    if not traced or not fitting:
        return fitting[0] if fitting else len(keys)
    labels = [[rows[i][j] for i in fitting] for j in traced]
    code = mapping.position([parts[j].column for j in traced], labels)
    return graph.take(np.array([*fitting, len(keys)]), code)


def _may_match(part: Any, label: Any) -> bool:
    if isinstance(part, Cell):
        return pd.isna(label) is not True
    return part is label or (part is not pd.NA and label is not pd.NA and part == label)


def _entry(items: list[Any], code: Any, default: Any) -> Any:
    """`items[code]`, and `default` after the last."""
    choices = [*items, default]
    if isinstance(code, int):
        return choices[code]
    if all(pd.api.types.is_scalar(x) and pd.isna(x) is not True for x in items):
        if len({isinstance(x, str) for x in items}) == 1:
            if not pd.api.types.is_scalar(default) or pd.isna(default) is True:
                return (
                    default if branch(code == len(items)) else as_cells(mapping.take(items, code))
                )
            if isinstance(default, str) == isinstance(items[0], str):
                return as_cells(mapping.take(choices, code))
    # Such as dicts or tuples, which no column holds: each gets a path of its own.
    return choices[bisect_left(range(len(items)), True, key=lambda i: branch(code <= i))]


_ABSENT = object()


@operation("constant.get")
def get(table: Any, key: Any, default: Any = None) -> Any:
    if not isinstance(table, Mapping | pd.Series) or isinstance(key, Data):
        return NotImplemented
    if not isinstance(key, Cell | tuple):
        return table.get(key, default)
    entries = dict(table.items())
    return _entry(list(entries.values()), _position(key, list(entries)), default)


@operation("constant.pop|keys|values|items|copy")
def of_container(owner: Any, *args: Any, call: Call) -> Any:
    plain = isinstance(owner, dict | list) and not any(isinstance(t, Cell) for t in call.traced)
    return getattr(owner, call.method)(*args) if plain else NotImplemented


@operation("constant.index")
def index(items: Any, cell: Any) -> Any:
    if not isinstance(items, list | tuple) or not isinstance(cell, Cell):
        return NotImplemented
    found = _entry(list(range(len(items))), _position(cell, list(items)), _ABSENT)
    if found is _ABSENT:
        raise Raised(ValueError("the value is not in the list"))
    return found


@operation("constant.__getitem__")
def subscript(table: Any, key: Any, *, call: Call) -> Any:
    labelled = type(table).__name__ in ("_LocIndexer", "_AtIndexer")
    if labelled and isinstance(table.obj, pd.DataFrame) and isinstance(key, tuple):
        table, key = table.obj[key[1]], key[0]
    elif labelled:
        table = table.obj
    if not all(isinstance(t, Cell) for t in call.traced):
        return NotImplemented
    if isinstance(table, Mapping | pd.Series):
        found = get(table, key, mapping.default_of(table, _ABSENT))
        error: Exception = KeyError("the label is not in the table")
    elif isinstance(table, list | tuple | np.ndarray) and isinstance(key, Cell):
        positions = range(-len(table), len(table))
        found = _entry([table[i] for i in positions], _position(key, list(positions)), _ABSENT)
        error = IndexError("the index is out of range")
    else:
        return NotImplemented
    if found is _ABSENT:
        raise Raised(error)
    return found


@operation("constant.__getitem__|take")
def take_from_array(table: Any, key: Any, *, call: Call) -> Any:
    if not isinstance(table, np.ndarray) or not isinstance(key, Data) or key.axis:
        return NotImplemented
    if any(column.kind != "integer" for column in key.columns):
        refuse_batch("pairing rows with stored values by position")
    entries, columns = table.reshape(len(table), -1), []
    for column in key.columns:
        position = column.index_of(
            range(-len(table), len(table)), codes=[*range(len(table))] * 2, default=len(table)
        )
        graph.reject(position == len(table), "the index is out of range")
        columns += [mapping.take(entry, position) for entry in entries.T]
    return data_like(table[np.asarray(key.example)], columns, key)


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
