"""Writes that reach other objects than the one written to, because they share its memory.

The examples share memory as the real objects do. A write to an array reaches all that share it.
Whether a write to a Series or a DataFrame does is up to pandas' version and its layout of the data,
so there the others' columns may no longer be read.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.errors import SchemaError
from tabonnx.frame import Column
from tabonnx.trace.refusals import location
from tabonnx.trace.values import Data, alive


def pandas_makes_views() -> bool:
    """Before Copy-on-Write, a column that is taken from a frame is a view of it."""
    return pd.__version__.startswith("2.") and pd.options.mode.copy_on_write is not True


@contextmanager
def writing_to(data: Data) -> Iterator[None]:
    """Around an operation that changes the values of `data` in place."""
    before = Data(data.cells.copy(), data.example, data.axis)
    yield
    for j, new in _changes(before, data):
        old = before.cells.flat[j]
        for other in alive():
            if other is data or other is before:
                continue
            for k in [k for k, own in enumerate(other.cells.flat) if _is_same(own, old)]:
                if _is_base(other, data) or _is_base(data, other) or _overlap(before, j, other, k):
                    _reach(data, new, other, k)


def unreadable(column: Column) -> Column:
    reason = (
        f"{location()}it writes through a view, which may or may not change a column that is read "
        "later. Take a `.copy()` first, or assign the result to the column."
    )
    return Column(SchemaError(reason), column.dtype)


def _reach(data: Data, new: Column, other: Data, k: int) -> None:
    if data.is_pandas and other.is_pandas and not pandas_makes_views():
        return
    old = other.cells.flat[k]
    if not other.cells.flags.writeable:
        other.cells = other.cells.copy()
    if not data.is_pandas:
        other.cells.flat[k] = new.held_as(old.dtype)
    elif other.is_frame and data.base is other:  # pandas hands the column back, even in a new dtype
        other.cells.flat[k], other.example = new, other.example.copy(deep=False)
        other.example.isetitem(k, data.example)
    else:
        other.cells.flat[k] = unreadable(old)


def _changes(before: Data, after: Data) -> list[tuple[int, Column]]:
    """Where columns were dropped or renamed, no value has changed."""
    if before.cells.size > after.cells.size:
        return []
    if before.is_frame and not before.example.columns.equals(
        after.example.columns[: before.cells.size]
    ):
        return []
    pairs = enumerate(zip(before.cells.flat, after.cells.flat))
    return [(j, new) for j, (old, new) in pairs if not _is_same(old, new)]


def _is_same(a: Column, b: Column) -> bool:
    return a.tensor is b.tensor or getattr(a.tensor, "key", 0) == getattr(b.tensor, "key", 1)


def _is_base(base: Data, view: Data) -> bool:
    return view.base is not None and (view.base is base or _is_base(base, view.base))


def _overlap(a: Data, j: int, b: Data, k: int) -> bool:
    return bool(np.shares_memory(_memory(a, j), _memory(b, k)))


def _memory(data: Data, j: int) -> np.ndarray:
    """Of one column of the example; a copy, where that is not one NumPy array."""
    cells: Any = data.example
    if isinstance(cells, np.ndarray):
        place: list[Any] = list(np.unravel_index(j, data.cells.shape))
        place[data.axis] = slice(None)
        return cells[tuple(place)]
    cells = cells.iloc[:, j] if data.is_frame else cells
    cells = getattr(cells, "array", cells)
    return np.asarray(getattr(cells, "codes", getattr(cells, "asi8", cells)))
