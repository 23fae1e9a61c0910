"""Casts to and from text, dates and durations."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.frame import Column, dates, is_gap, text
from tabonnx.frame.integers import as_int64
from tabonnx.frame.numeric import is_nullable
from tabonnx.graph import Value
from tabonnx.schema import FLOAT64, INT64, MISSING_TEXT, TEXT, field_of_dtype
from tabonnx.trace.columnwise import columnwise, on_columns
from tabonnx.trace.operations.periods import Periods
from tabonnx.trace.operations.times import TIMES, Days
from tabonnx.trace.refusals import refuse_batch
from tabonnx.trace.table import Call


@columnwise("cast", kinds=("text", "float", "integer", "bool", "period", *TIMES))
def to_text(column: Column, dtype: Any) -> Any:
    if not isinstance(dtype, pd.StringDtype) and (dtype.kind != "U" or dtype == TEXT):
        return NotImplemented
    cells = _written(column)
    # pandas 3 keeps a gap. pandas 2 and NumPy spell it out.
    keeps_gaps = isinstance(dtype, pd.StringDtype)
    plain = isinstance(column.dtype, np.dtype) and not column.boxed
    if column.kind == "integer" and plain:
        _reject_gaps(column, "a gap turns the batch's integers into floats, and 7 into '7.0'")
    elif column.kind == "float" and plain and not keeps_gaps:
        cells = graph.substitute(cells, MISSING_TEXT, "nan")
    elif not keeps_gaps:
        _reject_gaps(column, "a gap may be written as nan or as None")
    return Column(cells, dtype if keeps_gaps else TEXT)


def _written(column: Column) -> Value:
    if isinstance(column, Periods):
        return column.as_text()
    if isinstance(column, Days):
        return dates.formatted(column, "%Y-%m-%d").value
    if column.kind in TIMES:
        refuse_batch("how many digits `astype(str)` gives a time (`dt.strftime` fixes them)")
    return text.as_text(column)


def _reject_gaps(column: Column, reason: str) -> None:
    graph.reject(column.is_missing(), reason, original_raises=False)


@columnwise("cast", kinds="text")
def from_text(column: Column, dtype: Any, *, call: Call) -> Any:
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind in "fiu":
        unread = r"(?s).*[\s\v].*" + (r"|\+.*" if dtype.kind != "f" else "")
        reason = "Arrow may not read a number with a space or a plus sign"
        graph.reject(text.fits(column.value, unread), reason, original_raises=False)
    if dtype.kind == "f":
        if is_nullable(column) and isinstance(dtype, np.dtype):
            _reject_gaps(column, "a gap may not be a float")
        numbers = Column.of(text.to_float(column.value))
    elif dtype.kind in "iu":
        numbers = Column.of(text.to_integer(column.value))
    elif dtype.kind == "M" and isinstance(dtype, np.dtype):
        return _in_dtype(dates.parse(column.value, dates.PLAIN_FORMATS, "us", guessed=True), dtype)
    else:
        return NotImplemented
    return on_columns("cast", call, numbers, dtype)


@columnwise("cast", kinds=TIMES)
def from_times(column: Column, dtype: Any) -> Any:
    if dtype.kind in "mM":
        return _in_dtype(dates.Times.of(column), dtype)
    if dtype != INT64 or column.boxed:
        return NotImplemented
    _reject_gaps(column, "a missing time is cast to an integer")
    return Column.of(column.value)


@columnwise("cast", kinds="integer")
def to_times(column: Column, dtype: Any) -> Any:
    if dtype.kind not in "mM":
        return NotImplemented
    field = field_of_dtype("", dtype)
    times = dates.Times(as_int64(column), column.is_missing(), field.kind, field.unit or "ns")
    return _in_dtype(times, dtype)


def _in_dtype(times: dates.Times, dtype: Any) -> Any:
    field = field_of_dtype("", dtype)
    if field.unit is None or f"[{field.unit}" not in str(dtype):  # such as NumPy's days
        return NotImplemented
    return replace(times.in_unit(field.unit), zone=field.zone).column


@columnwise("pandas.to_numeric", kinds="text")
def to_numeric(column: Column, errors: str = "raise") -> Any:
    if errors not in ("raise", "coerce"):
        return NotImplemented
    numbers = text.to_float(column.value, coerce=errors == "coerce", gaps=_read_as_gaps())
    graph.reject(
        (abs(numbers) >= 2.0**53) & text.fits(column.value, r"\s*[+-]?[0-9]+\s*"),
        "the integer is too long for a float",
        original_raises=False,
    )
    return Column(numbers, FLOAT64)


def _read_as_gaps() -> list[str]:
    def is_read(word: str) -> bool:
        try:
            return is_gap(pd.to_numeric(word))
        except ValueError:
            return False

    return list(filter(is_read, ["", "nan", "NaN"]))


@columnwise("builtins.float", "numpy.float64", kinds="text")
def to_float(column: Column) -> Value:
    return text.to_float(column.value)


@columnwise("builtins.int", kinds="text")
def to_integer(column: Column) -> Value:
    return text.to_integer(column.value)
