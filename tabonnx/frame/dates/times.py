"""Dates and durations as whole numbers of ticks, with their gaps set apart."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.column import Column, dtype_of, is_gap
from tabonnx.graph import Value, floor_divide
from tabonnx.schema import FLOAT64, INT64, MISSING_INTEGER, Field, zone_name

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
SECONDS_IN_A_DAY = 86_400
_SECONDS_TO_2038 = 2_145_916_800
_LARGEST = 9.2e18  # a little under the largest int64, to leave room for rounding


@dataclass(frozen=True, eq=False)
class Times:
    ticks: Value  # harmless at a gap; in UTC if there is a zone
    gaps: Value
    kind: str  # datetime or timedelta
    unit: str
    zone: str | None = None

    @classmethod
    def of(cls, content: Any) -> Times:
        """From a column, or from one date or duration."""
        if isinstance(content, Times):
            return content
        if isinstance(content, Column):
            field = content.field
            if field.unit is None:
                raise ConversionError(f"it needs dates, and {content.describe()} has none.")
            gaps = content.is_missing()
            if isinstance(content.dtype, pd.ArrowDtype) and field.zone not in (None, "UTC"):
                graph.reject(
                    content.value >= _SECONDS_TO_2038 * PER_SECOND[field.unit],
                    "Arrow may know no summer time after 2037",
                    original_raises=False,
                )
            return cls(
                graph.where(gaps, 0, content.value), gaps, field.kind, field.unit, field.zone
            )
        is_duration = isinstance(content, datetime.timedelta | np.timedelta64 | pd.offsets.Tick)
        kind = "timedelta" if is_duration else "datetime"
        if is_gap(content):
            return cls(graph.full(0), graph.full(True), kind, "s")
        time = pd.Timedelta(content) if is_duration else pd.Timestamp(content)
        zone = None if is_duration or time.tz is None else zone_name(time.tz)
        return cls(graph.full(int(time.asm8.view(INT64))), graph.full(False), kind, time.unit, zone)

    @property
    def column(self) -> Column:
        dtype = dtype_of(Field("", self.kind, "int64", self.unit, self.zone))
        return Column(graph.where(self.gaps, MISSING_INTEGER, self.ticks), dtype)

    @property
    def per_second(self) -> int:
        return PER_SECOND[self.unit]

    @property
    def per_day(self) -> int:
        return SECONDS_IN_A_DAY * self.per_second

    def at(self, ticks: Value) -> Times:
        return replace(self, ticks=ticks)

    def in_unit(self, unit: str) -> Times:
        """A coarser unit rounds down."""
        old, new = self.per_second, PER_SECOND[unit]
        if new <= old:
            return replace(self, ticks=floor_divide(self.ticks, old // new), unit=unit)
        self.require_room(self.ticks.astype(FLOAT64) * (new // old))
        return replace(self, ticks=self.ticks * (new // old), unit=unit)

    def require_room(self, estimate: Value) -> None:
        """Reject the rows where a result of about this many ticks would overflow."""
        self.reject(abs(estimate) > _LARGEST, "a date or duration is out of range")

    def reject(self, bad: Value, reason: str, *, original_raises: bool = False) -> None:
        graph.reject(bad & ~self.gaps, reason, original_raises=original_raises)


def whole_numbers(value: Value, gaps: Value) -> Column:
    floats = graph.where(gaps, np.nan, value.astype(FLOAT64))
    return Column(graph.where(gaps, MISSING_INTEGER, value), INT64, floats)
