"""`dt.to_period`: the week, month, quarter or year of a date, as a label or by its first day."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tabonnx.errors import SchemaError
from tabonnx.frame import Column, dates, text
from tabonnx.frame.dates import gregorian
from tabonnx.graph import Value, modulo
from tabonnx.schema import TEXT
from tabonnx.trace.columnwise import columnwise
from tabonnx.trace.table import Call

_MONTHS = {"M": 1, "Q-DEC": 3, "Y-DEC": 12}
_FORMATS = {"D": "%Y-%m-%d", "W-SUN": "%Y-%m-%d", "M": "%Y-%m", "Q-DEC": "%YQ", "Y-DEC": "%Y"}


@dataclass(frozen=True, eq=False)
class Periods(Column):
    start: Any = None
    freq: str = ""

    @property
    def kind(self) -> str:
        return "period"

    def is_missing(self) -> Value:
        return self.start.is_missing()

    def as_text(self) -> Value:
        parts = [dates.formatted(self.start, _FORMATS[self.freq]).value]
        if self.freq == "Q-DEC":
            parts.append(text.as_text(dates.field(self.start, "quarter")))
        if self.freq == "W-SUN":
            sunday = dates.add(self.start, np.timedelta64(6, "D"))
            parts += ["/", dates.formatted(sunday, _FORMATS["D"]).value]  # type: ignore[list-item]
        return text.concatenate(parts)


@columnwise("Series.dt.to_period", kinds="datetime")
def to_period(column: Column, freq: Any, *, call: Call) -> Any:
    freq, calendar = call.real.array.freqstr, dates.Calendar(column)
    if freq not in _FORMATS:
        return NotImplemented
    days = calendar.days - calendar.weekday if freq == "W-SUN" else calendar.days
    if freq in _MONTHS:
        days = gregorian.first_of_month(calendar.months - modulo(calendar.months, _MONTHS[freq]))
    error = SchemaError("a period has no tensor type. Use `astype(str)` or `dt.start_time`.")
    start = calendar.times.at(days * calendar.times.per_day).column
    return Periods(error, TEXT, start=start, freq=freq)


@columnwise("Series.dt.start_time", kinds="period", attribute=True)
@columnwise("Series.dt.to_timestamp", kinds="period")
def start_time(column: Periods, *, call: Call) -> Column:
    return dates.Times.of(column.start).in_unit(call.real.dt.unit).column
