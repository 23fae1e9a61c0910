"""Columns of numbers and bools, checked against the field that they feed."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from tabonnx.errors import InputError
from tabonnx.runtime.cells import arrow_cells, as_objects, decoded, is_gap, raise_at
from tabonnx.runtime.tables import plain_cell
from tabonnx.runtime.times import as_times
from tabonnx.schema import BOOL, FLOAT64, INT64, MISSING, MISSING_INTEGER, Field

_PLAIN_NUMBERS = {"floating", "integer", "mixed-integer-float", "integer-na", "boolean"}
_NOT_A_BOOL = "the model takes true or false here."


def as_numbers(column: Any, field: Field) -> np.ndarray:
    """An array that a plain cast turns into the field's tensor. It may be the caller's own."""
    if field.unit:
        return as_times(column, field)
    if field.tensor == "int32":
        wide = as_numbers(column, replace(field, tensor="int64")).astype(INT64)
        gaps = wide == MISSING_INTEGER
        raise_at(~gaps & (np.abs(wide) >= 2**31), wide, field, _not_an_integer(field))
        return np.where(gaps, MISSING[field.dtype], wide)
    if isinstance(column, np.ndarray):
        if column.ndim != 1:
            raise InputError(f"it has {column.ndim} dimensions, not one.", column=field.name)
        if column.dtype == field.dtype:
            return column
        return (
            _checked(column, field) if column.dtype.kind in "fiub" else _from_objects(column, field)
        )
    if isinstance(column, list):
        return _from_objects(column, field)
    if isinstance(column, pd.Categorical | pd.arrays.SparseArray | pd.arrays.NumpyExtensionArray):
        gappy_integers = isinstance(column, pd.Categorical) and column.categories.dtype.kind in "iu"
        if not gappy_integers:
            return as_numbers(np.asarray(column), field)
    return _from_arrow(
        column if isinstance(column, pa.ChunkedArray) else _arrow(column, field), field
    )


def _arrow(column: Any, field: Field) -> Any:
    try:
        return pa.array(column)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"it cannot be read as numbers: {error}", column=field.name) from error


def _from_arrow(column: Any, field: Field) -> np.ndarray:
    column = decoded(column)
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.int8())
    if pa.types.is_integer(column.type) and column.null_count and field.dtype != BOOL:
        present = _checked(column.fill_null(0).to_numpy(), field).astype(field.dtype)
        present[column.is_null().to_numpy(zero_copy_only=False)] = MISSING[field.dtype]
        return present
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return _checked(column.to_numpy(zero_copy_only=False), field)
    return _from_objects(arrow_cells(column), field)


def _checked(array: np.ndarray, field: Field) -> np.ndarray:
    kind, dtype = array.dtype.kind, field.dtype
    if dtype == BOOL:
        raise_at((array != 0) & (array != 1), array, field, _NOT_A_BOOL)
    elif dtype == INT64 and kind == "f":
        gaps = np.isnan(array)
        whole = (array == np.floor(array)) & (np.abs(array.astype(FLOAT64)) < 2.0**63)
        raise_at(~(whole | gaps), array, field, _not_an_integer(field))
        return np.where(gaps, np.float64(MISSING_INTEGER), array).astype(INT64)
    elif dtype == INT64 and kind == "u" and array.itemsize == 8:
        raise_at(array >= 2**63, array, field, _not_an_integer(field))
    elif field.kind == "float" and kind in "iu" and not _are_small(array):
        # A field of kind integer is a float only because the original makes this very cast.
        with np.errstate(invalid="ignore"):
            changed = array.astype(dtype).astype(array.dtype) != array
        changed |= (array == np.iinfo(array.dtype).max) & (array.itemsize >= dtype.itemsize)
        raise_at(changed, array, field, _too_long(field))
    return array


def _are_small(integers: np.ndarray) -> bool:
    return -(2**24) < int(integers.min(initial=0)) <= int(integers.max(initial=0)) < 2**24


def _not_an_integer(field: Field) -> str:
    return f"the model takes whole numbers that fit in {field.tensor} here."


def _too_long(field: Field) -> str:
    return f"{field.tensor} cannot hold this integer exactly."


def _from_objects(cells: Any, field: Field) -> np.ndarray:
    cells = as_objects(cells)
    if infer_dtype(cells) in _PLAIN_NUMBERS:
        with suppress(OverflowError, TypeError):  # a huge integer; pd.NA
            floats = cells.astype(FLOAT64)
            if not (np.abs(floats) > (2**24 if field.tensor == "float32" else 2**52)).any():
                return _checked(floats, field)
    numbers = [as_number(cell, field, row) for row, cell in enumerate(cells)]
    with np.errstate(over="ignore"):
        return np.array(numbers, field.dtype)


def as_number(cell: Any, field: Field, row: int) -> Any:
    """One cell as the field's tensor holds it."""
    kind, tensor = type(cell), field.tensor
    if kind is float and tensor == "float64":
        return cell
    if kind is int and tensor != "bool" and -(2**24) < cell < 2**24:
        return cell
    try:
        return _as_number(cell, field)
    except ValueError as error:
        raise InputError(str(error), column=field.name, row=row, value=plain_cell(cell)) from None


def _as_number(cell: Any, field: Field) -> Any:
    dtype, number = field.dtype, _python_number(cell)
    if dtype == BOOL:
        if number not in (0, 1):
            raise ValueError(_NOT_A_BOOL)
    elif number != number:
        return MISSING[dtype]
    elif dtype.kind == "i":
        if number == MISSING_INTEGER and isinstance(number, int):
            return MISSING[dtype]
        if not MISSING[dtype] < number < -MISSING[dtype] or number != int(number):
            raise ValueError(_not_an_integer(field))
        return int(number)
    elif isinstance(number, int):
        if abs(number) > 2**127 or (field.kind == "float" and int(dtype.type(number)) != number):
            raise ValueError(_too_long(field))
    return number


def _python_number(cell: Any) -> int | float:
    cell = plain_cell(cell)
    if isinstance(cell, int | float):
        return cell
    if isinstance(cell, np.floating):
        return float(cell)
    if is_gap(cell):
        return math.nan
    if isinstance(cell, Decimal | str):
        try:
            exact = Decimal(cell)
            whole = exact.is_finite() and exact.adjusted() < 19 and exact == int(exact)
            return int(exact) if whole else float(exact)
        except (ArithmeticError, ValueError):
            pass
    raise ValueError("the model takes a number here.")
