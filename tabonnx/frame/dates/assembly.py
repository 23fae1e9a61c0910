"""Dates and durations made from numbers."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.frame.column import Column
from tabonnx.frame.dates import gregorian
from tabonnx.frame.dates.times import PER_SECOND, Times
from tabonnx.graph import Value, modulo, quotient
from tabonnx.schema import FLOAT64, INT64


def durations(numbers: Column, of: str, unit: str) -> Times:
    """So many of `of` (days, hours...), counted in ticks of `unit`."""
    nanoseconds = pd.Timedelta(1, of) // pd.Timedelta(1, "ns")
    each, floats = nanoseconds * PER_SECOND[unit] // 10**9, numbers.as_float().value
    times = Times(graph.full(0), graph.isnan(floats), "timedelta", unit)
    times.require_room(floats * each)
    if numbers.value.dtype.kind != "f":
        return times.at(numbers.value.astype(INT64) * each)
    whole = graph.where(times.gaps, 0.0, floats).astype(INT64)
    scale = 10.0 ** int(np.log10(nanoseconds))
    fraction = graph.apply("Round", (floats - whole.astype(FLOAT64)) * scale) / scale
    rest = graph.where(times.gaps, 0.0, fraction * nanoseconds).astype(INT64)
    per_tick = 10**9 // PER_SECOND[unit]
    times.reject(
        modulo(rest, per_tick) != 0, "it has a finer fraction of time than any in the sample"
    )
    return times.at(whole * each + quotient(rest, per_tick))


def assembled(parts: Mapping[str, Value], gaps: Value, unit: str) -> tuple[Times, Value]:
    """From whole numbers named year, month, day, hour, minute, second and nanosecond; and where
    the month has such a day."""
    year, month, day = (
        parts.get(name, graph.full(default))
        for name, default in (("year", 1900), ("month", 1), ("day", 1))
    )
    months = year * 12 + month - 1
    exists = (month >= 1) & (month <= 12) & (day >= 1) & (day <= gregorian.days_in_month(months))
    seconds = gregorian.first_of_month(months) + day - 1
    for name, size in (("hour", 24), ("minute", 60), ("second", 60)):
        seconds = seconds * size + parts[name] if name in parts else seconds * size
    times = Times(seconds, gaps, "datetime", "s").in_unit(unit)
    if "nanosecond" not in parts:
        return times, exists
    per_tick = 10**9 // times.per_second
    times.reject(
        modulo(parts["nanosecond"], per_tick) != 0, "it has finer digits than any in the sample"
    )
    return times.at(times.ticks + quotient(parts["nanosecond"], per_tick)), exists


def from_parts(columns: Mapping[str, Column], unit: str, *, coerce: bool = False) -> Times:
    """As `to_datetime` does with a frame."""
    floats = {name: column.as_float().value for name, column in columns.items()}
    gaps, odd = graph.full(False), graph.full(False)
    for name, value in floats.items():
        gaps = gaps | graph.isnan(value)
        low, high = {"year": (1000, 9999), "month": (0, 99), "day": (0, 99)}.get(name, (-1e6, 1e6))
        odd = odd | (value < low) | (value > high) | (graph.apply("Floor", value) < value)
    parts = {name: graph.where(gaps | odd, 1.0, v).astype(INT64) for name, v in floats.items()}
    times, exists = assembled(parts, gaps, unit)
    graph.reject(odd, "a part of a date is a fraction or out of range", original_raises=False)
    if coerce:
        return Times(times.ticks, gaps | ~exists, "datetime", unit)
    graph.reject(gaps | ~exists, "the parts do not make a date", original_raises=False)
    return times
