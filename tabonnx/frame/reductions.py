"""Reductions across the columns of each row."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from tabonnx import graph
from tabonnx.frame.choosing import as_column, fill_gaps, where, with_gaps
from tabonnx.frame.column import Column
from tabonnx.frame.integers import checked, is_exact
from tabonnx.frame.numeric import (
    arithmetic,
    common_dtype,
    common_floats,
    compare,
    missing,
    truth,
)
from tabonnx.frame.summation import Summation
from tabonnx.graph import Value
from tabonnx.graph.values import EXACT, standing_for
from tabonnx.schema import FLOAT64, INT64

Columns = Sequence[Column]
_MOST_CHAINED = 6  # more columns than this are reduced as one matrix


def _or_else(values: list[Value], filler: float) -> list[Value]:
    return [graph.where(graph.isnan(value), filler, value) for value in values]


def _add(values: list[Value], how: Summation | None = None, gaps: Value | None = None) -> Value:
    """In any order, unless a step follows and `how` tells the original's."""
    if len(values) <= _MOST_CHAINED:
        quick = reduce(operator.add, values)
    else:
        quick = graph.reduce_sum(graph.stack(values), axis=0)
    if how is None or len(values) < 3:
        return quick

    def as_original() -> Value:
        ordered = how.add([graph.exactly(value) for value in values], gaps)
        return graph.reordered(graph.exactly(quick)) if ordered is None else ordered

    result = graph.reordered(quick)
    result.exact = None if result is quick else as_original
    return result


def _count(amounts: list[Value]) -> Value:
    """The sum of flags or whole numbers, which no order of adding rounds."""
    return standing_for(_add([amount.astype(FLOAT64) for amount in amounts]), EXACT)


def count(columns: Columns) -> Value:
    return _count([~column.is_missing() for column in columns])


def total(
    columns: Columns,
    skipna: bool = True,
    min_count: int = 0,
    name: str = "add",
    how: Summation | None = None,
) -> Column:
    """The sum, or with `name="mul"` the product."""
    neutral = int(name == "mul")
    whole = common_dtype(*columns).kind != "f"
    if whole and any(map(is_exact, columns)):
        terms = [fill_gaps(column, neutral) if skipna else column for column in columns]
        result = reduce(lambda a, b: arithmetic(name, a, b), terms, as_column(neutral))
    else:
        values = _or_else(common_floats(*columns), neutral) if skipna else common_floats(*columns)
        if name == "mul":
            value = reduce(operator.mul, values)
        else:
            value = _count(values) if whole else _add(values, how, missing(*columns))
        counts_flags = all(column.kind == "bool" for column in columns)
        result = Column(
            checked(value) if whole and not counts_flags else value, INT64 if whole else value.dtype
        )
    return with_gaps(result, count(columns) < min_count) if min_count else result


def mean(columns: Columns, skipna: bool = True, how: Summation | None = None) -> Value:
    values = common_floats(*columns)
    terms = _or_else(values, 0) if skipna else values
    sums = (
        _add(terms, how, missing(*columns)) if common_dtype(*columns).kind == "f" else _count(terms)
    )
    return sums / (count(columns).astype(sums.dtype) if skipna else len(values))


def variance(
    columns: Columns,
    skipna: bool = True,
    ddof: int = 1,
    how: Summation | None = None,
) -> Value:
    dtype = common_floats(*columns)[0].dtype
    columns = [column.as_float() for column in columns] if how and how.is_wide else columns
    center, values = mean(columns, skipna, how), common_floats(*columns)
    squares = [(value - center) * (value - center) for value in values]
    if not skipna:
        return (_add(squares, how) / max(len(values) - ddof, 0)).astype(dtype)
    present = [graph.where(graph.isnan(v), 0.0, square) for v, square in zip(values, squares)]
    freedom = (count(columns) - ddof).astype(values[0].dtype)
    return graph.where(freedom > 0, _add(present, how, missing(*columns)) / freedom, np.nan).astype(
        dtype
    )


def extreme(columns: Sequence[Any], largest: bool, skipna: bool = True) -> Column:
    """Of columns and constants. With `skipna`, a gap only where all are missing."""
    dtype = common_dtype(*columns)
    if dtype.kind in "iu" and any(map(is_exact, columns)):

        def better(a: Any, b: Any) -> Column:
            wins = truth(compare("gt" if largest else "lt", b, a), gap=False)
            return where(wins | missing(a if skipna else b), b, a)

        return reduce(better, columns)
    values = common_floats(*columns)
    if dtype.kind in "iu":
        values = [checked(value) for value in values]
    pick = graph.maximum if largest else graph.minimum
    if not skipna:
        return Column(reduce(pick, values), dtype)
    value = reduce(pick, _or_else(values, -np.inf if largest else np.inf))
    none = reduce(operator.and_, map(graph.isnan, values))
    return Column(graph.where(none, np.nan, value), dtype)


def position_of_extreme(columns: Columns, largest: bool, skipna: bool = True) -> Value:
    """The first such position. Without `skipna` a NaN wins, as in NumPy."""
    best, position = columns[0], graph.full(0)
    for i, column in enumerate(columns[1:], 1):
        wins = truth(compare("gt" if largest else "lt", column, best), gap=False)
        gap, no_gap = (best, column) if skipna else (column, best)
        position = graph.where(wins | (gap.is_missing() & ~no_gap.is_missing()), i, position)
        best = extreme([best, column], largest, skipna)
    return position


def any_or_all(columns: Columns, every: bool, skipna: bool = True) -> Value:
    tests = [truth(column, gap=every or not skipna) for column in columns]
    return reduce(operator.and_ if every else operator.or_, tests, graph.full(every))


def in_order(columns: Columns) -> list[Value]:
    """Each row sorted, with NaN last."""
    ordered, present = _sorted(columns), count(columns)
    rows = [graph.take(ordered, graph.constant(i)) for i in range(len(columns))]
    rows = list(map(checked, rows)) if common_dtype(*columns).kind in "iu" else rows
    return [graph.where(present > i, row, np.nan) for i, row in enumerate(rows)]


def _sorted(columns: Columns) -> Value:
    stacked = graph.stack(_or_else(common_floats(*columns), np.inf))
    return graph.ops("TopK", stacked, [len(columns)], outputs=2, axis=0, largest=0)[0]


def quantile(columns: Columns, q: float | None, skipna: bool = True) -> Value:
    """By linear interpolation; with no `q`, the median."""
    ordered, present = _sorted(columns), count(columns)
    rank = graph.maximum(present - 1, 0.0) * (0.5 if q is None else q)
    floor = graph.apply("Floor", rank)

    def at(position: Value) -> Value:
        indices = graph.unsqueeze(position.astype(INT64), 0)
        return graph.reshape(graph.op("GatherElements", ordered, indices, axis=0), (None,))

    if q is None:
        value = (at(floor) + at(graph.apply("Ceil", rank))) / 2
    else:
        low, high = at(floor), at(graph.minimum(floor + 1, graph.maximum(present - 1, 0.0)))
        share = rank - floor
        value = graph.where(
            share >= 0.5, high - (high - low) * (1 - share), low + (high - low) * share
        )
    return graph.where(present >= (1 if skipna else len(columns)), value, np.nan)


def distinct(columns: Columns, equal: Callable[[Column, Column], Value]) -> Value:
    """How many different values a row has, gaps aside."""
    firsts = [
        reduce(operator.and_, [~equal(column, c) for c in columns[:i]], ~column.is_missing())
        for i, column in enumerate(columns)
    ]
    return _count(firsts)


def running(
    columns: Columns, combine: Callable[[Column, Column], Column], skipna: bool
) -> list[Column]:
    """Cumulative results. With `skipna`, a gap stays a gap and does not break the run."""
    results, state = [columns[0]], columns[0]
    for column in columns[1:]:
        combined = combine(state, column)
        if skipna:
            combined = where(state.is_missing(), column, combined)
        results.append(combined)
        state = fill_gaps(combined, state) if skipna else combined
    return results
