"""What the tracer knows about each object that traced code holds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn
from weakref import WeakSet

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.context import setting
from tabonnx.frame import Column, Frame
from tabonnx.frame.frame import describe
from tabonnx.frame.integers import exact, is_large
from tabonnx.graph import Value
from tabonnx.trace.refusals import IN_FIT, location, refuse, refuse_batch

EXTENT = "the number of rows or the index"
_SPECIMENS = {"float": 0.0, "integer": 0, "bool": False, "text": ""}


class Traced:
    """`prefix` starts the names of its operations in the table, as in Series.fillna.

    `example` is the real object for some rows of the sample. It gives types and labels, and
    traced code never sees it.
    """

    prefix = ""
    example: Any = None
    stand_in: Any = None  # the object that traced code holds

    def attribute(self, name: str) -> Any:
        """One that is not in the table; NotImplemented if there is none."""
        return NotImplemented


@dataclass(frozen=True, eq=False)
class Filter:
    """The rows that `df[mask]` keeps."""

    rows: Value
    at: str


def only_on(kept: Filter | None) -> AbstractContextManager[Any]:
    """Rows that a filter has left out are not rejected by what is computed in the block."""
    return graph.only_where(kept.rows) if kept else nullcontext()


class Data(Traced):
    """A DataFrame, a Series or an array.

    `cells` has a `Column` for each position, and the example's shape with 1 along `axis`, the axis
    of the rows. Arrays that are views of one another share it, as they share memory.
    """

    base: Data | None = None  # of a column or an array that is taken from it whole
    lineage: int | None = None  # equal where it was made alike on another path

    def __init__(
        self, cells: np.ndarray, example: Any, axis: int = 0, kept: Filter | None = None
    ) -> None:
        self.cells, self.example, self.axis, self.kept = cells, example, axis, kept
        _alive.get(WeakSet()).add(self)

    @property
    def prefix(self) -> str:  # type: ignore[override]
        if hasattr(type(self.example), "toarray"):
            return "sparse"
        kinds = (pd.DataFrame, pd.Series, pd.Categorical, pd.DatetimeIndex)
        return next((k.__name__ for k in kinds if isinstance(self.example, k)), "ndarray")

    @property
    def is_frame(self) -> bool:
        return isinstance(self.example, pd.DataFrame)

    @property
    def is_pandas(self) -> bool:
        return isinstance(self.example, pd.DataFrame | pd.Series)

    @property
    def columns(self) -> list[Column]:
        return list(self.cells.flat)

    @property
    def column(self) -> Column:
        if self.cells.size != 1:
            refuse(f"one column is needed here, and there are {self.cells.size}.")
        return self.cells.item()

    def become(self, other: Data) -> None:
        """As after an operation in place."""
        self.cells, self.example, self.kept = other.cells.copy(), other.example, other.kept
        self.lineage = other.lineage

    def attribute(self, name: str) -> Any:
        if self.is_frame and not hasattr(pd.DataFrame, name) and name in self.example.columns:
            return self.labelled(name)
        return NotImplemented

    def labelled(self, label: Any) -> Data:
        cells = self.cells[0, self.example.columns.get_indexer_for([label])]
        example = self.example[label]
        column = Data(cells if example.ndim == 1 else cells[None], example, 0, self.kept)
        column.base = self if example.ndim == 1 else None
        column.lineage = self.lineage and hash((self.lineage, label))
        return column

    def to_frame(self) -> Frame:
        if self.axis != 0 or self.cells.ndim > 2:
            refuse("the rows must lie along the first of one or two axes here.")
        container, names, _ = describe(self.example)
        return Frame(self.columns, names, container, self.example)


_alive: ContextVar[WeakSet[Data]] = ContextVar("alive")


def keeping_track() -> AbstractContextManager[object]:
    """Of the tables that are made in the block, which `alive` then lists."""
    return setting(_alive, WeakSet())


def alive() -> list[Data]:
    return list(_alive.get())


class Cell(Traced):
    """One value of one row, inside `apply` or `map`.

    `gap` is the object that the original has where the value is missing, and `style` says whose
    rules its arithmetic follows: those of "python" or of "numpy".
    """

    prefix = "cell"

    def __init__(self, column: Column, gap: Any = np.nan, style: str = "python") -> None:
        self.column, self.gap, self.style = column, gap, style

    @property
    def example(self) -> Any:
        kind = self.column.kind
        if self.column.holds_intervals:
            return self.column.dtype.categories[0]
        if kind in ("datetime", "timedelta"):
            return pd.Timestamp(0) if kind == "datetime" else pd.Timedelta(0)
        specimen = _SPECIMENS.get(kind, [])
        return np.array(specimen)[()] if self.style == "numpy" and kind != "text" else specimen


class Accessor(Traced):
    """Such as `.str` or `.loc`. Its operations are given the owner."""

    def __init__(self, owner: Traced, name: str) -> None:
        self.owner = owner
        self.prefix = f"{owner.prefix}.{name}"
        self.example = getattr(owner.example, name)


class Extent(Traced):
    """The row count or the index of `data`: good for shaping new columns, but not as a value."""

    def __init__(self, data: Data, prefix: str) -> None:
        self.data, self.prefix, self.kept = data, prefix, data.kept
        self.example = data.example.index if prefix == "Index" else data.example.shape[data.axis]


class Deferred(Traced):
    """A result that depends on other rows. It may be logged, and is refused once it is used."""

    prefix = "deferred"

    def __init__(self, what: str) -> None:
        self.what, self.at, self.remedy = what, location(), IN_FIT

    def refuse(self) -> NoReturn:
        refuse(f"{self.what} depends on the other rows of the batch.", self.remedy, at=self.at)

    def _alike(self) -> Deferred:
        return Deferred(self.what)

    def derived(self) -> Deferred:
        """Something that is computed from this, and is refused for the same reason."""
        made = self._alike()
        made.at, made.remedy = self.at or made.at, self.remedy
        return made


class Position(Deferred):
    """The number or the label of the row that a loop is at."""

    def __init__(self, extent: Extent, written: set[bytes], repeats: bool) -> None:
        super().__init__("the position of a row")
        self.extent, self.written, self.repeats = extent, written, repeats


def data_like(real: Any, columns: Iterable[Column | Value], *operands: Any, axis: int = 0) -> Data:
    """The result of an operation on `operands`, which gave `real` on their examples."""
    columns = [c if isinstance(c, Column) else Column.of(c) for c in columns]
    shape = shape_of_row(real, axis)
    if np.prod(shape) != len(columns):
        refuse_batch("the number of columns in the result")
    dtypes = list(real.dtypes) if isinstance(real, pd.DataFrame) else [real.dtype] * len(columns)
    held = [column.held_as(dtype) for column, dtype in zip(columns, dtypes)]
    if any(column.floats is not None for column in held) and is_large(real):
        for j, column in enumerate(held):
            own = real.iloc[:, j] if isinstance(real, pd.DataFrame) else real
            held[j] = exact(column) if column.floats is not None and is_large(own) else column
    return Data(objects(held).reshape(shape), real, axis, common_filter(operands))


def shape_of_row(real: Any, axis: int) -> tuple[int, ...]:
    return (*real.shape[:axis], 1, *real.shape[axis + 1 :])


def objects(items: Sequence[Any]) -> np.ndarray:
    return np.fromiter(items, object, len(items))


def common_filter(operands: Any) -> Filter | None:
    filters = [t.kept for t in traced_in(operands) if isinstance(t, Data | Extent)]
    if len({kept and kept.rows.key for kept in filters}) > 1:
        refuse_batch("a row filter", at=next(kept.at for kept in filters if kept))
    return filters[0] if filters else None


def require_aligned(operands: Any) -> None:
    """pandas pairs rows by index, which is by position only where they have the same one."""
    common_filter(operands)
    indexes = [
        t.example.index if isinstance(t, Data) else t.example
        for t in traced_in(operands)
        if t.prefix in ("DataFrame", "Series", "Index")
    ]
    if not all(index.equals(indexes[0]) for index in indexes[1:]):
        refuse(
            "it pairs rows that have the caller's index with rows that were numbered anew, "
            "so its result depends on the index.",
            "Pass `index=df.index` where the Series or DataFrame is made.",
        )


def nested_map(function: Callable[[Any], Any], kind: type, content: Any) -> Any:
    """`content` with `function` applied to each `kind` in its lists, tuples, dicts and slices."""
    if issubclass(type(content), kind):
        return function(content)
    if not holds(kind, content):
        return content
    if issubclass(type(content), dict):
        return {key: nested_map(function, kind, item) for key, item in content.items()}
    if type(content) is slice:
        return slice(*nested_map(function, kind, (content.start, content.stop, content.step)))
    items = [nested_map(function, kind, item) for item in content]
    return content._make(items) if hasattr(content, "_make") else type(content)(items)


def nested(kind: type, content: Any, depth: int = 5) -> Iterator[Any]:
    own = type(content)  # not isinstance, which a stand-in answers as its example would
    if issubclass(own, kind):
        yield content
    elif own is slice:
        yield from nested(kind, (content.start, content.stop, content.step), depth)
    elif depth and issubclass(own, list | tuple | dict):
        for item in content.values() if issubclass(own, dict) else content:
            if type(item) not in (str, int, float):
                yield from nested(kind, item, depth - 1)


def holds(kind: type, content: Any) -> bool:
    return any(True for _ in nested(kind, content))


def traced_in(content: Any) -> list[Any]:
    return list(nested(Traced, content))


def columns_in(content: Any) -> list[Column]:
    """Those of the tables and cells in `content`."""
    found: list[Column] = []
    for traced in nested(Traced, content):
        if isinstance(traced, Data) and "cells" in vars(traced):  # some make theirs only on demand
            found += traced.columns
        elif isinstance(traced, Cell):
            found.append(traced.column)
    return found


def examples(content: Any) -> Any:
    return nested_map(lambda traced: traced.example, Traced, content)
