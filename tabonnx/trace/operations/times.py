"""`Series.dt`, one Timestamp or Timedelta inside `apply`, and arithmetic on them."""

from __future__ import annotations

import datetime
import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame import Column, dates
from tabonnx.frame.dates import Times
from tabonnx.schema import zone_name
from tabonnx.trace.branching import settle
from tabonnx.trace.columnwise import as_cells, columnwise
from tabonnx.trace.table import Call, operation
from tabonnx.trace.values import Cell

TIMES = ("datetime", "timedelta")
_ORDINAL_OF_1970 = datetime.date(1970, 1, 1).toordinal()


@dataclass(frozen=True, eq=False)
class Days(Column):
    """`datetime.date` objects, which equal no Timestamp and no text."""

    def index_of(self, labels: Any, **numbering: Any) -> Any:
        own = [x if type(x) is datetime.date or pd.isna(x) else "no date" for x in labels]
        return super().index_of(own, **numbering)


def _is_day(operand: Any) -> bool:
    return isinstance(operand, Days) or type(operand) is datetime.date


@dataclass(frozen=True, eq=False)
class Clock(Column):
    """`datetime.time` objects, held as durations since midnight."""

    def index_of(self, labels: Any, **numbering: Any) -> Any:
        own = [_since_midnight(x) if _is_clock(x) else x if pd.isna(x) else "none" for x in labels]
        return super().index_of(own, **numbering)


def _is_clock(operand: Any) -> bool:
    return isinstance(operand, Clock) or (type(operand) is datetime.time and not operand.tzinfo)


def _since_midnight(clock: Any) -> Any:
    return clock if isinstance(clock, Clock) else pd.Timedelta(clock.isoformat())


_CELL_FIELDS = [name for name in (*dates.DATE_FIELDS, *dates.DURATION_FIELDS) if name != "weekday"]


@columnwise(f"Series.dt.{'|'.join([*_CELL_FIELDS, 'weekday'])}", attribute=True)
@columnwise(f"DatetimeIndex.{'|'.join(dates.DATE_FIELDS)}", attribute=True)
@columnwise(f"cell.{'|'.join(_CELL_FIELDS)}", attribute=True)
@columnwise("cell.weekday")
def field(column: Column, *, call: Call) -> Column:
    return dates.field(column, call.method)


@columnwise("Series.dt.day_name|month_name", "DatetimeIndex|cell.day_name|month_name")
def name(column: Column, *, call: Call) -> Column:
    return getattr(dates, call.method)(column)


@columnwise("Series.dt.isocalendar")
def iso_calendar(column: Column) -> list[Column]:
    return list(dates.iso_calendar(column).values())


class IsoDate(NamedTuple):
    year: Any
    week: Any
    weekday: Any


@operation("cell.isocalendar")
def iso_date(cell: Cell) -> IsoDate:
    if (settled := settle(cell)) is not cell:
        return settled.isocalendar()
    return IsoDate(*as_cells(iso_calendar(cell.column)))


@columnwise("cell.week|weekofyear", attribute=True)
@columnwise("cell.isoweekday")
def iso_part(column: Column, *, call: Call) -> Column:
    return dates.iso_calendar(column)["day" if call.method == "isoweekday" else "week"]


@columnwise("Series.dt.components", attribute=True)
def components(column: Column) -> list[Column]:
    return list(dates.components(column).values())


@columnwise("Series.dt.total_seconds", "cell.total_seconds")
def total_seconds(column: Column) -> Column:
    return dates.total_seconds(column)


@columnwise("cell.timestamp")
def timestamp(column: Column) -> Any:
    return graph.apply("Round", dates.total_seconds(column).value * 1e6) / 1e6


@columnwise("cell.value", attribute=True)
def nanoseconds(column: Column) -> Any:
    return Times.of(column).in_unit("ns").ticks


@columnwise("cell.toordinal")
def ordinal(column: Column) -> Column:
    calendar = dates.Calendar(column)
    return calendar.numbers(calendar.days + _ORDINAL_OF_1970)


@columnwise("Series.dt.strftime", "cell.strftime")
def strftime(column: Column, date_format: str) -> Column:
    return dates.formatted(column, date_format)


@columnwise("Series.dt.date", attribute=True)
@columnwise("cell.date")
def date(column: Column) -> Days:
    calendar = dates.Calendar(column)
    midnight = calendar.times.at(calendar.days * calendar.times.per_day).column
    return Days(midnight.value, midnight.dtype, boxed=True)


@columnwise("Series.dt.time", attribute=True)
@columnwise("cell.time")
def time_of_day(column: Column) -> Clock:
    wall = dates.rounded(dates.wall_clock(Times.of(column)).column, "floor", "us")
    elapsed = dates.subtract(wall, dates.rounded(wall, "floor", "24h"))
    return Clock(elapsed.value, elapsed.dtype, boxed=True)


@columnwise("cell.replace", kinds="datetime")
def replace_fields(column: Column, **fields: Any) -> Any:
    """The start of a month, or another time of day."""
    limits = {"day": 28, "hour": 23, "minute": 59, "second": 59}
    if column.field.zone or not all(fields[k] in range(limits.get(k, -1) + 1) for k in fields):
        return NotImplemented
    calendar = dates.Calendar(column)
    ticks = calendar.times.ticks
    for part, number in fields.items():
        each = pd.Timedelta(1, part) // pd.Timedelta(1, "s") * calendar.times.per_second
        ticks = ticks + (number - getattr(calendar, part)) * each
    return calendar.times.at(ticks).column


@columnwise("Series.dt.normalize", "cell.normalize")
def normalize(column: Column) -> Column:
    return dates.rounded(column, "floor", "24h")


@columnwise("Series.dt.floor|ceil|round", "cell.floor|ceil|round")
def rounded(
    column: Column, freq: Any, ambiguous: Any = "raise", nonexistent: Any = "raise", *, call: Call
) -> Column:
    return dates.rounded(column, call.method, freq, ambiguous=ambiguous, nonexistent=nonexistent)


@columnwise("Series.dt.as_unit", "cell.as_unit")
def as_unit(column: Column, unit: str) -> Column:
    return Times.of(column).in_unit(unit).column


def _zone_of(tz: Any) -> str | None:
    return None if tz is None else zone_name(pd.DatetimeTZDtype(tz=tz).tz)


@columnwise("Series.dt.tz_convert", "cell.tz_convert|astimezone")
def tz_convert(column: Column, tz: Any, *, call: Call) -> Any:
    if column.field.zone is None or (tz is None and call.method == "astimezone"):
        return NotImplemented
    return replace(Times.of(column), zone=_zone_of(tz)).column


@columnwise("Series.dt.tz_localize", "cell.tz_localize")
def tz_localize(
    column: Column, tz: Any, ambiguous: Any = "raise", nonexistent: Any = "raise"
) -> Column:
    wall = dates.wall_clock(Times.of(column))
    return dates.localize(wall, _zone_of(tz), ambiguous, nonexistent).column


@operation("Series.dt.tz|unit", attribute=True)
def setting(data: Any, *, call: Call) -> Any:
    return call.real


def _arithmetic(function: Any, left: Any, right: Any) -> Column:
    if _is_clock(left) or _is_clock(right):
        if not (_is_clock(left) and _is_clock(right)):
            raise ConversionError("a `time` object can only be compared with another.")
        left, right = _since_midnight(left), _since_midnight(right)
    for operand in (left, right):
        if _is_day(operand) and not (_is_day(left) and _is_day(right)):
            raise ConversionError("it computes with `date` objects. Use `dt.normalize()` instead.")
    return function(left, right)


for _name, _function in {
    "add": dates.add,
    "sub": dates.subtract,
    "mul": dates.multiply,
    "truediv": dates.divide,
    "floordiv": dates.whole_times,
    "mod": dates.remainder,
    **{
        n: partial(dates.compare, getattr(operator, n))
        for n in ("eq", "ne", "lt", "le", "gt", "ge")
    },
}.items():
    columnwise(f"operator.{_name}", kinds=TIMES)(partial(_arithmetic, _function))
columnwise("operator.neg", kinds="timedelta")(partial(dates.unary, operator.neg))
columnwise("operator.abs", kinds="timedelta")(partial(dates.unary, abs))
