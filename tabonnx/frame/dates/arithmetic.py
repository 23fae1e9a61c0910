"""Sums, differences, ratios and rounding of dates and durations."""

from __future__ import annotations

import datetime
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.column import Column, as_time
from tabonnx.frame.dates.offsets import shifted
from tabonnx.frame.dates.times import PER_SECOND, Times, whole_numbers
from tabonnx.frame.dates.zones import localize, wall_clock
from tabonnx.graph import Value, floor_divide, modulo, quotient
from tabonnx.schema import FLOAT64, INT64

_SCALARS = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64, pd.offsets.BaseOffset)


def is_time(operand: Any) -> bool:
    if isinstance(operand, Column):
        return operand.kind in ("datetime", "timedelta")
    return isinstance(operand, _SCALARS)


def add(left: Any, right: Any, sign: int = 1) -> Column:
    if isinstance(left, pd.offsets.BaseOffset) and sign > 0:
        left, right = right, left
    if isinstance(right, pd.offsets.BaseOffset) and not isinstance(right, pd.offsets.Tick):
        return shifted(Times.of(left), right if sign > 0 else -right).column
    a, b = aligned(left, right)
    combine = operator.add if sign > 0 else operator.sub
    kind = "timedelta" if a.kind == b.kind else "datetime"
    zone = None if kind == "timedelta" else a.zone or b.zone
    result = Times(combine(a.ticks, b.ticks), a.gaps | b.gaps, kind, a.unit, zone)
    result.require_room(combine(a.ticks.astype(FLOAT64), b.ticks.astype(FLOAT64)))
    return result.column


def subtract(left: Any, right: Any) -> Column:
    return add(left, right, -1)


def multiply(left: Any, right: Any) -> Column:
    times, factor = (Times.of(left), right) if is_time(left) else (Times.of(right), left)
    return _scaled(times, factor, operator.mul, operator.mul)


def divide(left: Any, right: Any) -> Column:
    if not is_time(right):
        return _scaled(Times.of(left), right, operator.truediv, quotient)
    a, b = aligned(left, right)
    return Column.of(graph.where(a.gaps | b.gaps, np.nan, a.ticks / b.ticks))


def whole_times(left: Any, right: Any) -> Column:
    """`left // right`."""
    if not is_time(right):
        return divide(left, right)
    a, divisor = _with_divisor(left, right)
    return whole_numbers(floor_divide(a.ticks, divisor), a.gaps)


def remainder(left: Any, right: Any) -> Column:
    a, divisor = _with_divisor(left, right)
    return a.at(modulo(a.ticks, divisor)).column


def compare(test: Callable[[Value, Value], Value], left: Any, right: Any) -> Column:
    """A text is read as a date or a duration, and in the other side's zone."""
    left, right = _read_like(left, right), _read_like(right, left)
    a, b = aligned(left, right)
    if (a.kind, a.zone is None) != (b.kind, b.zone is None):
        return Column.of(graph.full(test is operator.ne))
    gaps, result = a.gaps | b.gaps, test(a.ticks, b.ticks)
    return Column.of(result | gaps if test is operator.ne else result & ~gaps)


def unary(function: Callable[[Value], Value], column: Column) -> Column:
    """For `abs` and negation."""
    times = Times.of(column)
    return times.at(function(times.ticks)).column


def rounded(column: Column, how: str, freq: Any, **choices: Any) -> Column:
    """`how` is floor, ceil or round; `choices` are those of `localize`."""
    times = Times.of(column)
    wall = wall_clock(times)
    step = pd.tseries.frequencies.to_offset(freq).nanos * wall.per_second // 10**9
    if not step:
        return column
    excess = modulo(wall.ticks, step)
    down = wall.ticks - excess
    if how == "round" and isinstance(column.dtype, pd.ArrowDtype):
        up = excess * 2 >= step
    elif how == "round":  # a half goes to the even multiple
        up = excess * 2 + modulo(floor_divide(wall.ticks, step), 2) > step
    else:
        up = excess > 0 if how == "ceil" else graph.full(False)
    return localize(wall.at(graph.where(up, down + step, down)), times.zone, **choices).column


def aligned(left: Any, right: Any) -> tuple[Times, Times]:
    """Both in the finer of their units."""
    if not (is_time(left) and is_time(right)):
        raise ConversionError("it combines dates or durations with something else.")
    a, b = Times.of(left), Times.of(right)
    if right is pd.NaT:
        b = replace(b, kind=a.kind, zone=a.zone)
    unit = max(a.unit, b.unit, key=PER_SECOND.__getitem__)
    return a.in_unit(unit), b.in_unit(unit)


def _read_like(operand: Any, other: Any) -> Any:
    return as_time(operand, other.field) if isinstance(operand, str) else operand


def _with_divisor(left: Any, right: Any) -> tuple[Times, Value]:
    a, b = aligned(left, right)
    a = replace(a, gaps=a.gaps | b.gaps)
    a.reject(b.ticks == 0, "a duration is divided by zero")
    return a, graph.where(b.ticks == 0, 1, b.ticks)


def _scaled(times: Times, number: Any, on_floats: Any, on_integers: Any) -> Column:
    number = number if isinstance(number, Column) else Column.of(graph.full(number))
    floats = number.as_float().value
    estimate = on_floats(times.ticks.astype(FLOAT64), floats)
    times = replace(times, gaps=times.gaps | graph.isnan(floats))
    times.require_room(graph.where(graph.isnan(estimate), np.inf, estimate))
    if number.value.dtype.kind == "f":
        return times.at(estimate.astype(INT64)).column
    return times.at(on_integers(times.ticks, number.value.astype(INT64))).column
