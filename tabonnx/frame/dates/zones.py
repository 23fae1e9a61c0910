"""Time zones, as a table of the moments at which the offset from UTC changes."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.dates.times import SECONDS_IN_A_DAY, Times
from tabonnx.graph import Value, floor_divide, modulo
from tabonnx.schema import INT64

_FIRST_YEAR, _LAST_YEAR = 1800, 2199
_START, _STOP = (
    int(np.datetime64(str(year), "s").astype(INT64)) for year in (_FIRST_YEAR, _LAST_YEAR + 1)
)


def wall_clock(times: Times) -> Times:
    """What the clocks of its zone show, without a zone."""
    if times.zone is None:
        return times
    _require_known(times, times.zone)
    return replace(times, ticks=times.ticks + _offset(times, times.zone), zone=None)


def localize(
    wall: Times, zone: str | None, ambiguous: Any = "raise", nonexistent: Any = "raise"
) -> Times:
    """The moments at which the clocks of `zone` show these times."""
    if zone is None:
        return wall
    if not len(_changes(zone)[0]):
        return replace(wall, ticks=wall.ticks - _offset(wall, zone), zone=zone)
    _require_known(wall, zone)
    gaps = wall.gaps
    early, early_fits, late, late_fits = _readings(wall, zone)
    skipped = ~early_fits & ~late_fits
    if nonexistent == "NaT":
        gaps = gaps | skipped
    elif nonexistent == "raise":
        wall.reject(skipped, "the clocks skipped this time", original_raises=True)
    else:
        moved = wall.at(graph.where(skipped, _shifted(wall, nonexistent), wall.ticks))
        early, early_fits, late, late_fits = _readings(moved, zone)
        wall.reject(~early_fits & ~late_fits, "the clocks skipped more than an hour at this time")
    repeated = early_fits & late_fits & (early != late)
    if isinstance(ambiguous, bool | np.bool_):
        early_fits = early_fits if ambiguous else ~late_fits
    elif not isinstance(ambiguous, str) or ambiguous == "infer":
        raise ConversionError(
            "it settles a repeated hour by the order of the rows. Use True, False or 'NaT'."
        )
    elif ambiguous == "NaT":
        gaps = gaps | repeated
    else:
        wall.reject(repeated, "the clocks showed this time twice", original_raises=True)
    return replace(wall, ticks=graph.where(early_fits, early, late), gaps=gaps, zone=zone)


def _readings(wall: Times, zone: str) -> tuple[Value, ...]:
    """By the offset of the day before and by that of the day after: the moment, and if it fits."""
    results: list[Value] = []
    for days in (-1, 1):
        offset = _offset(wall.at(wall.ticks + days * wall.per_day), zone)
        moment = wall.ticks - offset
        results += [moment, _offset(wall.at(moment), zone) == offset]
    return tuple(results)


def _shifted(wall: Times, nonexistent: Any) -> Value:
    if not isinstance(nonexistent, str):
        return wall.ticks + Times.of(nonexistent).in_unit(wall.unit).ticks
    hour = 3600 * wall.per_second
    on_the_hour = wall.ticks - modulo(wall.ticks, hour)
    return on_the_hour + (hour if nonexistent == "shift_forward" else -1)


def _offset(times: Times, zone: str) -> Value:
    moments, offsets = _changes(zone)
    if not len(moments):
        return graph.full(int(offsets[0]) * times.per_second)
    period = graph.searchsorted(moments * times.per_second, times.ticks, "right")
    return graph.take(offsets * times.per_second, period)


def _require_known(times: Times, zone: str) -> None:
    if len(_changes(zone)[0]):
        seconds = floor_divide(times.ticks, times.per_second)
        times.reject(
            (seconds < _START) | (seconds >= _STOP),
            f"the file knows {zone} from {_FIRST_YEAR} to {_LAST_YEAR} only",
        )


@cache
def _changes(zone: str) -> tuple[np.ndarray, np.ndarray]:
    """The seconds at which pandas changes the offset, and the offsets around them."""

    def offsets(seconds: np.ndarray) -> np.ndarray:
        local = pd.DatetimeIndex(seconds.astype("datetime64[s]"), tz="UTC").tz_convert(zone)
        return local.tz_localize(None).asi8 - seconds

    days = np.arange(_START - 2 * SECONDS_IN_A_DAY, _STOP + 3 * SECONDS_IN_A_DAY, SECONDS_IN_A_DAY)
    daily = offsets(days)
    changing = np.flatnonzero(np.diff(daily))
    before, after = days[changing], days[changing + 1]
    while (after - before > 1).any():
        middle = (before + after) // 2
        changed = offsets(middle) != daily[changing]
        before, after = np.where(changed, before, middle), np.where(changed, middle, after)
    return after, daily[np.append(0, changing + 1)]
