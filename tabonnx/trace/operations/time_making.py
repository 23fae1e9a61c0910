"""Dates and durations made from text and numbers."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame import Column, dates, text
from tabonnx.frame.dates import Times
from tabonnx.frame.dates.parsing import GAP_SPELLINGS
from tabonnx.schema import field_of_dtype
from tabonnx.trace.columnwise import columnwise
from tabonnx.trace.table import Call, operation
from tabonnx.trace.values import Cell, Data, data_like

_PARTS = ("year", "month", "day", "hour", "minute", "second")


def _result(call: Call, *specimen: Any) -> Any:
    """The field of the real result; on one value, of the result for a specimen."""
    if not isinstance(call.traced[0], Cell):
        return field_of_dtype("", call.real.dtype)
    return field_of_dtype("", pd.Series([call.run(specimen, {})]).dtype)


@columnwise("pandas.to_datetime")
def to_datetime(
    arg: Column,
    errors: str = "raise",
    dayfirst: bool = False,
    yearfirst: bool = False,
    utc: bool = False,
    format: str | None = None,
    unit: str | None = None,
    origin: Any = "unix",
    cache: bool = True,
    infer_datetime_format: Any = None,
    *,
    call: Call,
) -> Any:
    if errors not in ("raise", "coerce") or origin == "julian":
        return NotImplemented
    result = _result(call, "2001-01-01 00:00:00.5")
    if arg.kind == "datetime":
        times = Times.of(arg)
        times = times if isinstance(call.traced[0], Cell) else times.in_unit(result.unit)
        return replace(times, zone="UTC" if utc else times.zone).column
    zone = "UTC" if utc else result.zone
    if arg.kind != "text" and format is None:
        since = dates.durations(arg, unit or "ns", result.unit).column
        start = pd.Timestamp(0 if origin == "unix" else origin, unit=unit or "ns")
        moments = dates.add(since, start.as_unit(result.unit))
        return replace(Times.of(moments), zone=zone).column
    if unit:
        return NotImplemented
    cells = arg.value if arg.kind == "text" else _digits(arg)
    guessed = format in (None, "mixed", "ISO8601")
    formats = _guess(call, format, dayfirst, utc or bool(zone)) if guessed else [str(format)]
    offset = None if utc or not zone else int(pd.Timestamp(0, tz=zone).utcoffset().total_seconds())
    if not zone and any("%z" in own for own in formats):
        return NotImplemented
    times = dates.parse(
        cells, formats, result.unit, coerce=errors == "coerce", guessed=guessed, offset=offset
    )
    return replace(times, zone=zone).column


def _digits(column: Column) -> Any:
    from_floats = replace(column, dtype="int64") if column.kind == "float" else column
    return text.as_text(from_floats)


def _guess(call: Call, format: str | None, dayfirst: bool, zoned: bool) -> list[str]:
    """pandas takes the format from a batch's first text, or from each text for itself."""
    given = call.traced[0]
    if not isinstance(given, Data):
        if dayfirst:
            raise ConversionError("it guesses which part is the day. Pass `format=`.")
        return [*dates.PLAIN_FORMATS, "%m/%d/%Y"]
    texts = [x for x in pd.Series(given.example).dropna().astype(str) if x not in GAP_SPELLINGS]
    if format == "ISO8601":
        with_offsets = [own for own in dates.ISO_FORMATS if "%z" in own]
        return (
            dates.ISO_FORMATS
            if call.kwargs.get("utc")
            else with_offsets
            if zoned
            else dates.PLAIN_FORMATS
        )
    guesses = [guess_datetime_format(x, dayfirst=dayfirst) for x in texts]
    found = [own for own in dict.fromkeys(guesses if format else guesses[:1]) if own]
    if not found or any(re.search("%m.*%d" if dayfirst else "%d.*%m", own) for own in found):
        raise ConversionError(
            "the format is guessed from the first row of each batch, and other rows would lead "
            "to another guess. Pass `format=`."
        )
    return found


@operation("pandas.to_datetime")
def from_parts(arg: Any, errors: str = "raise", utc: bool = False, *, call: Call) -> Any:
    if isinstance(arg, dict):
        columns = {key: data.column for key, data in arg.items() if isinstance(data, Data)}
        columns |= {key: Column.of(graph.full(x)) for key, x in arg.items() if key not in columns}
    elif isinstance(arg, Data) and arg.is_frame:
        columns = dict(zip(arg.example.columns, arg.columns))
    else:
        return NotImplemented
    columns = {key.lower().removesuffix("s"): column for key, column in columns.items()}
    if not set(columns) <= set(_PARTS):
        return NotImplemented
    result = _result(call)
    times = dates.from_parts(columns, result.unit, coerce=errors == "coerce")
    return data_like(call.real, [replace(times, zone=result.zone).column], arg)


@columnwise("pandas.to_timedelta")
def to_timedelta(
    arg: Column, unit: str | None = None, errors: str = "raise", *, call: Call
) -> Column:
    if arg.kind == "timedelta":
        return arg
    result = _result(call, "00:00:01" if arg.kind == "text" else 1)
    if arg.kind == "text":
        return dates.parse_duration(arg.value, result.unit).column
    return dates.durations(arg, unit or "ns", result.unit).column


@columnwise("pandas.Timestamp|DatetimeIndex", kinds=("text", "datetime"))
def timestamp(arg: Column, *, call: Call) -> Column:
    return to_datetime(arg, format="mixed", call=call)


@columnwise("datetime.datetime.strptime")
def strptime(column: Column, format: str) -> Any:
    if "%z" in format:
        return NotImplemented
    times = dates.parse(column.value, [format], "us")
    graph.reject(column.index_of(GAP_SPELLINGS) < len(GAP_SPELLINGS), "the text is not a date")
    return times.column


@columnwise("pandas.Timedelta", "datetime.timedelta")
def timedelta(**lengths: Any) -> Any:
    if len(lengths) != 1:
        return NotImplemented
    ((name, column),) = lengths.items()
    graph.reject(column.is_missing(), "the length of time is missing")
    return dates.durations(column, "W" if name == "weeks" else name, "us").column
