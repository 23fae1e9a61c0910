"""What the readers of numbers, text and times share."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tabonnx.errors import InputError
from tabonnx.runtime.tables import plain_cell
from tabonnx.schema import Field


def is_gap(cell: Any) -> bool:
    return cell.is_qnan() if isinstance(cell, Decimal) else pd.isna(cell) is True


def as_objects(column: Any) -> np.ndarray:
    """One object for each cell, even if that is a list."""
    if isinstance(column, np.ndarray) and column.dtype == object:
        return column
    return np.fromiter(column, object, len(column))


def decoded(column: Any) -> Any:
    """An Arrow column without its dictionary."""
    if not pa.types.is_dictionary(column.type):
        return column
    if column.type.value_type == pa.string_view():  # Arrow cannot take from these
        column = column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
    return column.cast(column.type.value_type)


def arrow_cells(column: Any) -> list[Any]:
    """Python's objects. Only whether a cell is a gap counts in a type that no reader takes."""
    kind = (column := decoded(column)).type
    if pa.types.is_temporal(kind) or isinstance(kind, pa.BaseExtensionType):
        return [_Foreign(kind) if valid else None for valid in column.is_valid().to_pylist()]
    return column.to_pylist()


class _Foreign:
    """In place of a cell that Python may not hold, or that Arrow would show as an integer."""

    def __init__(self, kind: pa.DataType) -> None:
        self._kind = kind

    def __repr__(self) -> str:
        return f"<{self._kind}>"


def raise_at(bad: np.ndarray, column: Any, field: Field, reason: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise InputError(reason, column=field.name, row=row, value=plain_cell(column[row]))
