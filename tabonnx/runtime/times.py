"""Columns of dates and durations, as counts of their field's unit."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tabonnx.errors import InputError
from tabonnx.runtime.cells import arrow_cells, as_objects, decoded, is_gap, raise_at
from tabonnx.schema import FLOAT64, Field

_CLASSES: dict[str, Any] = {
    "datetime": datetime.date | np.datetime64,
    "timedelta": datetime.timedelta | np.timedelta64,
}
_NAMES = {"datetime": "a date, or ISO 8601 text,", "timedelta": "a duration"}
_OF_NO_FIXED_LENGTH = ("M", "Y", "generic")


def as_times(column: Any, field: Field) -> np.ndarray:
    if isinstance(column, pd.arrays.ArrowExtensionArray):
        column = column.__arrow_array__()
    if isinstance(column, pa.Array | pa.ChunkedArray):
        kind = (column := decoded(column)).type
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind):
            column = column.to_pandas(date_as_object=False).array
        else:
            column = arrow_cells(column)
    if getattr(column, "ndim", 1) != 1:
        raise InputError(f"it has {column.ndim} dimensions, not one.", column=field.name)
    if _holds_times(getattr(column, "dtype", None), field):
        return _counts(pd.Series(column, copy=False).array, field)
    if getattr(getattr(column, "dtype", None), "kind", "O") == "U":
        column = column.tolist()  # pandas 2 does not read NumPy's strings
    return _from_objects(as_objects(column), field)


def _holds_times(dtype: Any, field: Field) -> bool:
    if isinstance(dtype, np.dtype) and dtype.kind in "mM":
        if np.datetime_data(dtype)[0] in _OF_NO_FIXED_LENGTH:
            return False
    return getattr(dtype, "kind", "O") == ("M" if field.kind == "datetime" else "m")


def _counts(times: Any, field: Field) -> np.ndarray:
    if field.kind == "datetime" and (times.tz is None) != (field.zone is None):
        raise_at(~times.isna(), times, field, _other_zone(field))
    try:
        converted = times.as_unit(field.unit)
    except (pd.errors.OutOfBoundsDatetime, pd.errors.OutOfBoundsTimedelta):
        limit = 2.0**63 * (np.timedelta64(1, field.unit) / np.timedelta64(1, "s"))  # type: ignore[call-overload]
        seconds = times.as_unit("s").asi8.astype(FLOAT64)
        bad = (np.abs(seconds) + 1 >= limit) & ~times.isna()
        raise_at(bad, times, field, f"it is out of range for the unit {field.unit!r}.")
        raise
    if times.unit != field.unit:
        lost = converted.as_unit(times.unit).asi8 != times.asi8
        raise_at(lost, times, field, f"it is finer than the model's unit, {field.unit!r}.")
    return converted.asi8


def _other_zone(field: Field) -> str:
    expected = f"in a time zone ({field.zone})" if field.zone else "with no time zone"
    return f"the model takes dates {expected} here."


def _from_objects(cells: np.ndarray, field: Field) -> np.ndarray:
    """pandas picks one unit for all cells, which may not hold each. Then the halves are read."""
    if (times := _parsed(cells, field)) is not None:
        return _counts(times, field)
    if len(cells) == 1:
        if field.kind == "datetime" and type(cells[0]) in (datetime.date, datetime.datetime):
            return as_times(pa.array(cells), field)  # pandas 2 reads only what nanoseconds hold
        reason = f"the model takes {_NAMES[field.kind]} here."
        raise InputError(reason, column=field.name, row=0, value=cells[0])
    half = len(cells) // 2
    first = _from_objects(cells[:half], field)
    try:
        return np.concatenate([first, _from_objects(cells[half:], field)])
    except InputError as error:
        error.row = half + (error.row or 0)
        raise


def _parsed(cells: np.ndarray, field: Field) -> Any:
    """None unless every cell is read."""
    kinds = str | _CLASSES[field.kind]
    readable = np.array([isinstance(cell, kinds) for cell in cells], bool)
    if not all(map(is_gap, cells[~readable])):
        return None
    given = pd.Series(np.where(readable, cells, np.array(None)), dtype=object)
    try:
        if field.kind == "timedelta":
            times = pd.to_timedelta(given, errors="coerce").array
        else:
            times = pd.to_datetime(given, format="ISO8601", errors="coerce", utc=True).array
    except (ValueError, TypeError, OverflowError, pd.errors.InvalidIndexError):
        return None
    if (times.isna() != given.isna()).any():
        return None
    return times if field.kind == "timedelta" else _in_zone(times, cells, field)


def _in_zone(times: Any, cells: np.ndarray, field: Field) -> Any:
    present = ~times.isna()
    if any(isinstance(cell, str) and cell.isalpha() for cell in cells):
        return None  # pandas reads "now" and "today" from the clock
    zoned = np.array([p and pd.Timestamp(c).tz is not None for c, p in zip(cells, present)], bool)
    raise_at((zoned != bool(field.zone)) & present, cells, field, _other_zone(field))
    return times if field.zone else times.tz_localize(None)
