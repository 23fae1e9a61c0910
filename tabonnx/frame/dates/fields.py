"""The parts of a date or a duration."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame import text
from tabonnx.frame.column import Column
from tabonnx.frame.dates import gregorian
from tabonnx.frame.dates.gregorian import DAYS, MONTHS
from tabonnx.frame.dates.times import Times, whole_numbers
from tabonnx.frame.dates.zones import wall_clock
from tabonnx.frame.text.numbers import digits_of
from tabonnx.graph import Value, floor_divide, modulo, quotient
from tabonnx.schema import FLOAT64, MISSING_INTEGER, MISSING_TEXT, TEXT

MONTH_NAMES = pd.date_range("2001-01-01", periods=12, freq="MS").month_name().to_numpy(TEXT)
DAY_NAMES = pd.date_range("2001-01-01", periods=7).day_name().to_numpy(TEXT)


class Clock:
    """The time of day of a date, or what a duration has beyond whole days."""

    def __init__(self, times: Any) -> None:
        self.times = wall_clock(Times.of(times))
        self.days = floor_divide(self.times.ticks, self.times.per_day)
        self.time_of_day = modulo(self.times.ticks, self.times.per_day)
        self.seconds = quotient(self.time_of_day, self.times.per_second)
        self.hour = quotient(self.seconds, 3600)
        self.minute = modulo(quotient(self.seconds, 60), 60)
        self.second = modulo(self.seconds, 60)
        self.nanoseconds = modulo(self.time_of_day, self.times.per_second) * (
            10**9 // self.times.per_second
        )

    def numbers(self, value: Value) -> Column:
        return whole_numbers(value, self.times.gaps)

    def flags(self, value: Value) -> Column:
        return Column.of(value & ~self.times.gaps)

    def looked_up(self, table: Any, code: Value) -> Column:
        """A gap is one more code, so that what is done to the result is folded into the table."""
        table = np.asarray(table)
        code = graph.where(self.times.gaps, len(table), code)
        gap: Any = {"O": MISSING_TEXT, "b": False}.get(table.dtype.kind, MISSING_INTEGER)
        found = graph.take(np.append(table, gap), code)
        if table.dtype.kind != "i":
            return Column.of(found)
        return Column(found, table.dtype, graph.take(np.append(table, np.nan), code))


class Calendar(Clock):
    def __init__(self, times: Any) -> None:
        super().__init__(times)
        self.year, self.place = gregorian.year_and_place(self.days)
        self.month, self.day = graph.take(MONTHS, self.place), graph.take(DAYS, self.place)
        self.weekday = gregorian.weekday(self.days)

    @cached_property
    def months(self) -> Value:
        """Since January of year 0."""
        return self.year * 12 + (self.month - 1)

    @cached_property
    def day_of_year(self) -> Value:
        return self.days - gregorian.first_of_month(self.year * 12) + 1

    @cached_property
    def is_leap_year(self) -> Value:
        return (modulo(self.year, 4) == 0) & (
            (modulo(self.year, 100) != 0) | (modulo(self.year, 400) == 0)
        )

    @cached_property
    def days_in_month(self) -> Value:
        usual = np.array([DAYS[month == MONTHS].max() for month in MONTHS])
        return graph.take(usual, self.place) - ((self.month == 2) & ~self.is_leap_year)

    @cached_property
    def iso(self) -> tuple[Value, Value]:
        """The year and the week: those of the week's Thursday."""
        thursday = self.days - self.weekday + 3
        year, _ = gregorian.year_and_place(thursday)
        return year, quotient(thursday - gregorian.first_of_month(year * 12), 7) + 1


def _by_date(table: np.ndarray) -> Callable[[Calendar], Column]:
    return lambda c: c.looked_up(table, c.place)


def _month_ends(every: int) -> Callable[[Calendar], Column]:
    return lambda c: c.flags((c.day == c.days_in_month) & (modulo(c.month, every) == 0))


DATE_FIELDS: dict[str, Callable[[Calendar], Column]] = {
    "year": lambda c: c.numbers(c.year),
    "quarter": _by_date((MONTHS + 2) // 3),
    "month": _by_date(MONTHS),
    "day": _by_date(DAYS),
    "hour": lambda c: c.looked_up(range(24), c.hour),
    "minute": lambda c: c.looked_up(range(60), c.minute),
    "second": lambda c: c.looked_up(range(60), c.second),
    "microsecond": lambda c: c.numbers(quotient(c.nanoseconds, 1000)),
    "nanosecond": lambda c: c.numbers(modulo(c.nanoseconds, 1000)),
    **dict.fromkeys(
        ["dayofweek", "day_of_week", "weekday"], lambda c: c.looked_up(range(7), c.weekday)
    ),
    **dict.fromkeys(["dayofyear", "day_of_year"], lambda c: c.numbers(c.day_of_year)),
    **dict.fromkeys(["days_in_month", "daysinmonth"], lambda c: c.numbers(c.days_in_month)),
    "is_leap_year": lambda c: c.flags(c.is_leap_year),
    "is_month_start": _by_date(DAYS == 1),
    "is_quarter_start": _by_date((DAYS == 1) & (MONTHS % 3 == 1)),
    "is_year_start": _by_date((DAYS == 1) & (MONTHS == 1)),
    "is_month_end": _month_ends(1),
    "is_quarter_end": _month_ends(3),
    "is_year_end": _month_ends(12),
}
DURATION_FIELDS: dict[str, Callable[[Clock], Column]] = {
    "days": lambda c: c.numbers(c.days),
    "seconds": lambda c: c.numbers(c.seconds),
    "microseconds": lambda c: c.numbers(quotient(c.nanoseconds, 1000)),
    "nanoseconds": lambda c: c.numbers(modulo(c.nanoseconds, 1000)),
}


def field(column: Column, name: str) -> Column:
    """One of `DATE_FIELDS` or `DURATION_FIELDS`."""
    if name in DURATION_FIELDS:
        return DURATION_FIELDS[name](Clock(column))
    return DATE_FIELDS[name](Calendar(column))


def day_name(column: Column) -> Column:
    calendar = Calendar(column)
    return calendar.looked_up(DAY_NAMES, calendar.weekday)


def month_name(column: Column) -> Column:
    return _by_date(MONTH_NAMES[MONTHS - 1])(Calendar(column))


def iso_calendar(column: Column) -> dict[str, Column]:
    calendar = Calendar(column)
    year, week = map(calendar.numbers, calendar.iso)
    return {"year": year, "week": week, "day": calendar.looked_up(range(1, 8), calendar.weekday)}


def components(column: Column) -> dict[str, Column]:
    clock = Clock(column)
    fractions = [modulo(quotient(clock.nanoseconds, 1000**k), 1000) for k in (2, 1, 0)]
    values = [clock.days, clock.hour, clock.minute, clock.second, *fractions]
    return dict(zip(pd.Timedelta(0).components._fields, map(clock.numbers, values)))


def total_seconds(column: Column) -> Column:
    """Of a duration; of a date, since 1970 in UTC."""
    times = Times.of(column)
    return Column.of(
        graph.where(times.gaps, np.nan, times.ticks.astype(FLOAT64) / times.per_second)
    )


_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y"}


def pieces_of(format: str) -> list[str]:
    """Directives, and the texts between them."""
    spelt_out = re.sub("%.", lambda found: _SHORTHANDS.get(found[0], found[0]), format)
    return re.findall("(?s)%-?.?|[^%]+", spelt_out)


def formatted(column: Column, format: str) -> Column:
    calendar = Calendar(column)
    outside = (calendar.year <= 1000) | (calendar.year > 9999)
    calendar.times.reject(outside, "only the years 1001 to 9999 are written as text")
    pieces = [_written(calendar, piece) for piece in pieces_of(format)]
    return Column.of(graph.where(calendar.times.gaps, MISSING_TEXT, text.glue(*pieces)))


def _written(c: Calendar, piece: str) -> Value | str:
    letter = piece[-1]
    if not piece.startswith("%") or piece == "%%":
        return letter if piece == "%%" else piece
    if letter in "YG":
        return (c.year if letter == "Y" else c.iso[0]).astype(TEXT)
    if letter == "f":
        return digits_of(quotient(c.nanoseconds, 1000), 6)
    # These depend on one small number, so the system's own strftime fills a table.
    for letters, code, times in (
        ("aAuw", c.weekday, pd.date_range("2001-01-01", periods=7)),
        ("bBhdem", c.place, pd.date_range("1999-03-01", "2000-02-29")),
        ("HIp", c.hour, pd.date_range("2001", periods=24, freq="h")),
        ("M", c.minute, pd.date_range("2001", periods=60, freq="min")),
        ("S", c.second, pd.date_range("2001", periods=60, freq="s")),
        ("j", c.day_of_year - 1, pd.date_range("2000-01-01", "2000-12-31")),
        ("V", c.iso[1] - 1, pd.date_range("2004-01-01", periods=53, freq="7D")),
        ("y", modulo(c.year, 100), pd.date_range("2000", periods=100, freq="YS")),
    ):
        if letter in letters:
            return graph.take(times.strftime(piece).to_numpy(TEXT), code)
    raise ConversionError(f"it writes a date with {piece}, which is not supported.")
