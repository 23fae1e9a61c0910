"""Gaps, conditions and membership: where, select, clip, fillna, isna, isin and between."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.frame import Column, is_gap, mapping, reductions
from tabonnx.frame.choosing import Fork, as_column, fill_gaps, is_blank, resolve, where, with_gaps
from tabonnx.frame.numeric import bools, floats, is_nullable, is_number, missing, truth
from tabonnx.graph import Value
from tabonnx.trace.calls import call_back
from tabonnx.trace.columnwise import as_cells, cellwise, columnwise, kind_of, on_columns
from tabonnx.trace.table import DOWN, Call, operation, perform
from tabonnx.trace.values import Cell, Data, Deferred, data_like, traced_in


@columnwise("operator.eq|ne")
def equality(left: Any, right: Any, *, call: Call) -> Any:
    """Of text, and of values of different kinds, which are never equal."""
    kinds = {kind_of(left), kind_of(right)}
    if (is_number(left) and is_number(right)) or kinds & {"datetime", "timedelta"}:
        return NotImplemented
    column, other = (left, right) if isinstance(left, Column) else (right, left)
    if isinstance(other, Column):
        same = (column.value == other.value) & ~missing(column) if kinds == {"text"} else None
    elif not pd.api.types.is_scalar(other):
        return NotImplemented
    elif other is None and call.style == "numpy" and column.dtype == object:
        return NotImplemented  # a file does not tell None from NaN
    else:
        same = None if is_gap(other) else mapping.is_in(column, [other])
    same = graph.full(False) if same is None else same
    result = same if call.method == "eq" else ~same
    nullable = is_nullable(left) or is_nullable(right)
    return bools(result, missing(left, right)) if nullable else result


@operation("Series|DataFrame.isna|isnull|notna|notnull", "pandas.isna|notna")
def is_missing(x: Any, *, call: Call) -> Any:
    def test(column: Column) -> Value:
        return ~column.is_missing() if call.method.startswith("not") else column.is_missing()

    if isinstance(x, Cell):
        return as_cells(test(x.column))
    return cellwise(call, test, x) if isinstance(x, Data) else NotImplemented


@columnwise("numpy.iscomplex")
def is_complex(column: Column) -> Value:
    return graph.full(False)


@operation("Series|DataFrame.fillna")
def fillna(data: Data, value: Any, *, axis: Any = None, call: Call) -> Any:
    if data.is_frame and isinstance(value, dict):
        result = perform("DataFrame.copy", data)
        for label, own in value.items():
            if label in data.example.columns:
                filled = perform("Series.fillna", data.labelled(label), own)
                perform("DataFrame.__setitem__", result, label, filled)
        return result
    if isinstance(value, dict):
        return Deferred("filling by index label")
    if isinstance(value, Data) and value.kept and not data.kept and value.cells.size == 1:
        value = _unfiltered(data, value)
    return cellwise(call, fill_gaps, data, value)


def _unfiltered(data: Data, part: Data) -> Data:
    """A Series of some rows, with gaps in the others."""
    assert part.kept is not None
    column = with_gaps(part.column, ~part.kept.rows)
    return data_like(part.example.reindex(data.example.index), [column])


@operation("Series|DataFrame.combine_first")
def combine_first(data: Data, other: Data, *, call: Call) -> Any:
    return cellwise(call, lambda own, theirs: fill_gaps(as_column(own), theirs), data, other)


@operation("Series|DataFrame.where|mask")
def where_method(
    data: Data, cond: Any, other: Any = np.nan, *, axis: Any = None, call: Call
) -> Any:
    if callable(cond) or callable(other):
        cond, other = (call_back(x, data) if callable(x) else x for x in (cond, other))
        return perform(call.name, data, cond, other, **({} if axis is None else {"axis": axis}))
    if data.is_frame and isinstance(cond, Data) and not cond.is_frame and cond.is_pandas:
        if axis not in (None, *DOWN):
            return NotImplemented
        cells = np.broadcast_to(cond.cells, data.cells.shape)
        example = pd.DataFrame(dict.fromkeys(data.example.columns, cond.example))
        cond = Data(cells, example, 0, cond.kept)

    def choose(own: Column, test: Any, replacement: Any) -> Column:
        if call.method == "where":
            return where(truth(test, gap=False), own, replacement)
        return where(truth(test, gap=True), replacement, own)

    return cellwise(call, choose, data, cond, other, down=axis in DOWN)


def _condition(test: Any) -> Value:
    if is_nullable(test):
        graph.reject(missing(test), "the condition is missing", original_raises=False)
    return truth(test)


def _as_numpy_holds(choice: Any, call: Call) -> Any:
    """An array of text holds the spelling of every number, NaN included."""
    if isinstance(call.traced[0], Cell) or call.real.dtype.kind != "U" or kind_of(choice) == "text":
        return choice
    return (
        on_columns("cast", call, choice, call.real.dtype)
        if isinstance(choice, Column)
        else str(choice)
    )


def _plain(column: Column) -> Column:
    """NumPy sees the labels of a category."""
    dtype = getattr(getattr(column.dtype, "categories", None), "dtype", column.dtype)
    return column if column.holds_intervals else replace(column, dtype=dtype, own_categories=False)


@operation("numpy.where")
def where_function(condition: Any, *choices: Any, call: Call) -> Any:
    if not choices:
        return Deferred("the positions of rows")

    def choose(test: Any, *sides: Any) -> Column:
        sides = tuple(_plain(s) if isinstance(s, Column) else s for s in sides)
        return where(_condition(test), *(_as_numpy_holds(side, call) for side in sides))

    return cellwise(call, choose, *map(_without_labels, (condition, *choices)))


def _without_labels(x: Any) -> Any:
    """NumPy pairs rows and columns by position."""
    if isinstance(x, Data) and x.is_pandas:
        return Data(x.cells, np.broadcast_to(0, x.example.shape), 0, x.kept)
    return x.to_numpy() if isinstance(x, pd.Series) else x


@operation("numpy.select")
def select(condlist: Any, choicelist: Any, default: Any = 0, *, call: Call) -> Any:
    count = len(condlist)

    def choose(*operands: Any) -> Column:
        *choices, tree = (_as_numpy_holds(choice, call) for choice in operands[count:])
        for test, choice in reversed(list(zip(operands, choices))):
            tree = Fork(_condition(test), choice, tree)
        return resolve(tree)

    return cellwise(call, choose, *map(_without_labels, (*condlist, *choicelist, default)))


@operation("Series.case_when")
def case_when(data: Data, caselist: Any) -> Any:
    cases = [[call_back(x, data) if callable(x) else x for x in case] for case in caselist]
    for test, value in reversed(cases):
        data = perform("Series.mask", data, test, value)
    return data


@operation("Series|DataFrame.clip")
def clip_method(
    data: Data, lower: Any = None, upper: Any = None, *, axis: Any = None, call: Call
) -> Any:
    if is_number(lower) and is_number(upper) and lower > upper:
        lower, upper = upper, lower

    def clip(column: Column, low: Any, high: Any) -> Column:
        result = column
        for bound, largest in ((low, True), (high, False)):
            if is_blank(bound):
                continue
            if is_number(column) and not isinstance(bound, Column):
                result = _bounded(result, bound, largest)
            else:
                beyond = on_columns(f"operator.{'lt' if largest else 'gt'}", call, result, bound)
                result = where(truth(as_column(beyond), gap=False), bound, result)
        return result

    return cellwise(call, clip, data, lower, upper, down=axis in DOWN)


def _bounded(x: Any, bound: Any, largest: bool) -> Column:
    return reductions.extreme([x, bound], largest, skipna=False)


@operation("numpy.clip", "ndarray.clip")
def clip_function(a: Any, a_min: Any = None, a_max: Any = None, *, call: Call, **named: Any) -> Any:
    low, high = named.pop("min", a_min), named.pop("max", a_max)
    if named:
        return NotImplemented
    if isinstance(a, Data) and a.is_pandas:
        return clip_method(a, low, high, call=call)

    def clip(x: Any, low: Any, high: Any) -> Column:
        x = x if low is None else _bounded(x, low, True)
        return x if high is None else _bounded(x, high, False)

    return cellwise(call, clip, a, low, high)


@operation("Series.between")
def between(data: Data, left: Any, right: Any, inclusive: str = "both") -> Any:
    above = perform("operator.ge" if inclusive in ("both", "left") else "operator.gt", data, left)
    below = perform("operator.le" if inclusive in ("both", "right") else "operator.lt", data, right)
    return perform("operator.and_", above, below)


@operation("Series|DataFrame.isin", "numpy.isin")
def is_in(data: Any, values: Any, *, invert: bool = False, call: Call) -> Any:
    if traced_in(values):
        return Deferred("membership of another column")
    if not isinstance(data, Data) or (
        data.is_frame and isinstance(values, pd.Series | pd.DataFrame)
    ):
        return NotImplemented

    def test(column: Column, labels: Any) -> Value:
        if call.name == "numpy.isin":
            labels = [x for x in np.ravel(np.asarray(labels, object)) if not is_gap(x)]
        elif is_number(column) and column.dtype != object:
            own_gap = pd.NA if is_nullable(column) else np.nan
            labels = [x for x in labels if not is_gap(x) or type(x) is type(own_gap)]
        found = mapping.is_in(column, list(labels))
        return ~found if invert else found

    by_label = data.is_frame and isinstance(values, dict)
    each = (
        [values.get(n, []) for n in data.example.columns]
        if by_label
        else [values] * data.cells.size
    )
    return data_like(call.real, map(test, data.columns, each), data, axis=data.axis)


@operation("numpy.nan_to_num")
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None, *, call: Call
) -> Any:
    def finite(column: Column) -> Any:
        if column.boxed:
            return column
        value = floats(column, column.value.dtype if column.kind == "float" else float)
        largest = float(np.finfo(value.dtype).max)
        result = graph.where(graph.isnan(value), float(nan), value)
        result = graph.where(value > largest, largest if posinf is None else float(posinf), result)
        return graph.where(value < -largest, -largest if neginf is None else float(neginf), result)

    return cellwise(call, finite, x) if copy else NotImplemented


@operation("numpy.choose")
def choose_by_number(a: Any, choices: Any, *, call: Call) -> Any:
    def choose(number: Any, *options: Any) -> Column:
        x, tree = floats(number), options[0]
        graph.reject(~((x >= 0) & (x < len(options))), "there is no such choice")
        for position, option in enumerate(options[1:], 1):
            tree = Fork(x == position, option, tree)
        return resolve(tree)

    return cellwise(call, choose, *map(_without_labels, (a, *choices)))


@operation("numpy.piecewise")
def piecewise(x: Data, condlist: Any, funclist: Any) -> Any:
    x = perform("numpy.array", x)
    tests = [perform("numpy.array", test) for test in condlist]
    if len(funclist) > len(tests):
        tests.append(perform("operator.invert", perform("numpy.any", tests, axis=0)))
    result = perform("numpy.zeros_like", x)
    for test, piece in zip(tests, funclist, strict=True):
        if callable(piece):
            piece = call_back(piece, perform("ndarray.__getitem__", x, test))
        perform("ndarray.__setitem__", result, test, piece)
    return result
