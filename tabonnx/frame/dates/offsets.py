"""Moving dates by the calendar: `DateOffset`, `MonthEnd`, `BusinessDay` and their kin."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from pandas import offsets

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.dates import gregorian
from tabonnx.frame.dates.fields import Calendar
from tabonnx.frame.dates.times import Times
from tabonnx.frame.dates.zones import localize, wall_clock
from tabonnx.graph import Value

_BY_WEEKDAY = (offsets.Day, offsets.Week, offsets.BusinessDay)
_TO_FIRST_DAY = (offsets.MonthBegin, offsets.QuarterBegin, offsets.YearBegin)
_TO_LAST_DAY = (offsets.MonthEnd, offsets.QuarterEnd, offsets.YearEnd)
_BY_THE_CLOCK = {"hours", "minutes", "seconds"}
_LENGTHS = ("weeks", "days", *_BY_THE_CLOCK)


def shifted(times: Times, offset: Any) -> Times:
    kind, settings = type(offset), dict(offset.kwds)
    if times.kind == "timedelta" and kind is offsets.Day:
        return times.at(times.ticks + offset.n * times.per_day)
    calendar = Calendar(times)
    seconds = 0
    if kind in _BY_WEEKDAY and not settings.get("offset"):
        week = pd.date_range("2001-01-01", periods=7)
        days = calendar.days + graph.take(np.array((week + offset - week).days), calendar.weekday)
    elif kind in _TO_FIRST_DAY + _TO_LAST_DAY:
        days = _anchored(calendar, offset)
    elif kind is pd.DateOffset and settings and set(settings) <= {"years", "months", *_LENGTHS}:
        months = calendar.months + offset.n * (
            12 * settings.pop("years", 0) + settings.pop("months", 0)
        )
        day = graph.minimum(calendar.day, gregorian.days_in_month(months))
        days = gregorian.first_of_month(months) + day - 1
        seconds = offset.n * pd.Timedelta(**{"days": 0, **settings}).total_seconds()
    else:
        raise ConversionError(f"it moves dates by {offset!r}, which is not supported.")
    if seconds % 1:
        raise ConversionError(f"it moves dates by {offset!r}. Use a Timedelta for fractions.")
    wall, extra = calendar.times, int(seconds) * times.per_second
    wall.require_room(days.astype(np.float64) * wall.per_day + float(extra))
    wall = wall.at(days * wall.per_day + calendar.time_of_day + extra)
    if seconds and set(offset.kwds) <= _BY_THE_CLOCK and _hours_are_elapsed_time():
        later = times.at(times.ticks + extra)
        if not offset.normalize:
            return later
        wall = wall_clock(later)
    if offset.normalize:
        wall = wall.at(wall.ticks - graph.modulo(wall.ticks, wall.per_day))
    return localize(wall, times.zone)


def _hours_are_elapsed_time() -> bool:
    """Versions of pandas differ on whether `DateOffset(hours=...)` counts an hour that the
    clocks skip."""
    noon = pd.Series([pd.Timestamp("2021-03-27 12:00", tz="Europe/Paris")])
    return (noon + pd.DateOffset(hours=24))[0].hour == 13


def _anchored(calendar: Calendar, offset: Any) -> Value:
    """How many months it moves depends on the month, and on whether the day is first or last."""
    firsts = pd.date_range("2001-01-01", periods=12, freq="MS")
    cases = firsts.append([firsts + offsets.Day(14), firsts + offsets.MonthEnd(0)])
    moved = cases + offset
    steps = np.array((moved.year - cases.year) * 12 + moved.month - cases.month, np.int64)
    case = (calendar.day > 1).astype(np.int64) + (calendar.day == calendar.days_in_month)
    months = calendar.months + graph.take(steps, case * 12 + (calendar.month - 1))
    to_last = int(type(offset) in _TO_LAST_DAY)
    return gregorian.first_of_month(months + to_last) - to_last
