"""One row at a time: the cells and rows that `apply` and loops hand out, and their way back.

A loop over a column is given the same symbolic row twice. If the two passes give different
results, the loop carries something from row to row.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from tabonnx.frame import Column, Frame
from tabonnx.frame.choosing import Fork, as_column
from tabonnx.graph import Value
from tabonnx.registry import example_of
from tabonnx.trace.branching import looped_over
from tabonnx.trace.refusals import refuse_batch
from tabonnx.trace.values import (
    Cell,
    Data,
    Deferred,
    Position,
    Traced,
    data_like,
    objects,
    traced_in,
)
from tabonnx.trace.views import pandas_makes_views

PASSES = 2


class Row(Traced):
    """What `df.apply(function, axis=1)` hands out: a Series of cells and constants."""

    prefix = "row"

    def __init__(self, labels: Any, items: Any) -> None:
        self.labels, self.items = list(labels), list(items)
        # Where it is a view: the table, the row's position if known, and the column of each item.
        self.base: tuple[Data, Position | None, list[int]] | None = None

    def viewing(self, data: Data, position: Position | None = None) -> Any:
        """A row of a frame is a view only in older pandas, and only if it has one dtype."""
        if not data.is_frame or (pandas_makes_views() and data.example.dtypes.nunique() == 1):
            self.base = data, position, list(range(len(self.items)))
        return self

    @property
    def example(self) -> Any:
        return pd.Series(np.arange(len(self.labels)), self.labels)

    def attribute(self, name: str) -> Any:
        known = name in self.labels and not hasattr(pd.Series, name)
        return self.items[self.labels.index(name)] if known else NotImplemented

    def copy(self) -> Row:
        return type(self)(self.labels, self.items)

    def as_data(self) -> Data:
        """As a DataFrame, whose example has no rows."""
        columns = [column_of(item) for item in self.items]
        example = pd.DataFrame({i: pd.Series(dtype=c.dtype) for i, c in enumerate(columns)})
        return Data(objects(columns)[None], example.set_axis(self.labels, axis=1))


class ArrayRow(Row):
    """A row of an array. It has no labels, and NumPy's methods, which skip no gaps."""

    @classmethod
    def of(cls, items: list[Any]) -> ArrayRow:
        return cls(range(len(items)), items)

    @property
    def example(self) -> Any:
        return np.arange(len(self.items))

    def as_data(self) -> Data:
        frame = super().as_data()
        return data_like(frame.example.to_numpy(), frame.columns)


def column_of(item: Any) -> Column:
    return item.column if isinstance(item, Cell) else as_column(item)


def cells_of(data: Data, style: str = "python") -> list[Cell]:
    example = pd.DataFrame(data.example)
    gaps = [_gap_of(example.iloc[:, j]) for j in range(example.shape[1])]
    return [Cell(column, gap, style) for column, gap in zip(data.columns, gaps)]


def row_of(data: Data) -> Row:
    """A row holds Python objects, unless NumPy has one type for all the columns."""
    dtype = data.example.iloc[:0].to_numpy().dtype
    if dtype.kind not in "fiub" or not all(isinstance(d, np.dtype) for d in data.example.dtypes):
        return Row(data.example.columns, cells_of(data))
    cells = [Cell(column.held_as(dtype), style="numpy") for column in data.columns]
    return Row(data.example.columns, cells)


def _gap_of(cells: pd.Series) -> Any:
    gap = pd.NaT if cells.dtype.kind in "mM" else getattr(cells.dtype, "na_value", np.nan)
    if cells.dtype == object:
        gap = next(iter(cells[cells.isna()]), np.nan)
    return np.nan if isinstance(gap, float) else gap


def is_one_per_pass(items: Any) -> bool:
    """Whether a list may be what a loop over the rows has collected."""
    if not isinstance(items, list) or len(items) != PASSES:
        return False
    return identity_of(items[0]) == identity_of(items[1])


def identity_of(item: Any) -> Any:
    """Equal for two results that are the same on every row."""
    if isinstance(item, Fork):
        return item.rows.key, identity_of([item.if_true, item.if_false])
    if isinstance(item, Frame):
        return item.names, identity_of(list(item))
    if isinstance(item, Cell | Column):
        tensor = column_of(item).tensor  # or the error of a column that cannot be read
        return tensor.key if isinstance(tensor, Value) else id(tensor)
    if isinstance(item, Row):
        return item.labels, identity_of(item.items)
    if isinstance(item, dict):
        return list(item), identity_of(list(item.values()))
    if isinstance(item, list | tuple):
        return [identity_of(part) for part in item]
    return object() if isinstance(item, Traced) else repr(item)


def gathered(content: Any) -> Any:
    """The array or frame for a list that a loop over the rows has filled; else `content`."""
    source = looped_over()
    if source is None or not isinstance(content, list) or len(content) != PASSES:
        return content
    if any(isinstance(t, Data) for t in traced_in(content)):
        return content
    for traced in traced_in(content):
        if isinstance(traced, Deferred):
            traced.refuse()
    if not is_one_per_pass(content):
        refuse_batch("what the loop collects")
    item = content[0]
    if isinstance(item, Row):
        item = dict(zip(item.labels, item.items))
    parts = list(item.values()) if isinstance(item, dict) else item
    columns = [column_of(part) for part in (parts if isinstance(parts, list | tuple) else [parts])]
    real = evaluated(columns, len(source.example))
    if isinstance(item, dict):
        real = real.set_axis(list(item), axis=1)
    else:
        real = real.to_numpy() if isinstance(parts, list | tuple) else real[0].to_numpy()
    return data_like(real, columns, source)


def evaluated(columns: list[Column], rows: int) -> pd.DataFrame:
    """An example for columns that no real operation has made."""
    return (
        example_of(Frame(columns, range(len(columns)), "frame"))
        .reset_index(drop=True)[:rows]
        .copy()
    )
