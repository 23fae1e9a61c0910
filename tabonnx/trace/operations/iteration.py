"""Loops over the rows: by their values, or by a number or label that reads and writes a row."""

from __future__ import annotations

from collections import namedtuple
from typing import Any

import numpy as np

from tabonnx.registry import evidence
from tabonnx.trace.branching import start_loop
from tabonnx.trace.loops import PASSES, ArrayRow, cells_of, column_of, evaluated, row_of
from tabonnx.trace.refusals import refuse_batch
from tabonnx.trace.table import Call, operation, perform
from tabonnx.trace.values import (
    Cell,
    Data,
    Deferred,
    Extent,
    Position,
    data_like,
    require_aligned,
    traced_in,
)


@operation("Series|ndarray|Categorical.__iter__", "Series|ndarray.tolist", "Series.to_list")
def iterate(data: Data, *, call: Call) -> Any:
    if data.axis or data.cells.ndim > 2:
        return NotImplemented
    start_loop(data)
    cells = cells_of(data, "python" if data.is_pandas or data.example.dtype == object else "numpy")
    if data.cells.ndim == 1:
        return cells * PASSES
    if call.method != "__iter__":
        return [ArrayRow.of(cells) for _ in range(PASSES)]
    # Both rows hold the values from before the loop, so both make the same writes.
    places = [Position(Extent(data, "count"), set(), repeats=False) for _ in range(PASSES)]
    return [ArrayRow.of(cells).viewing(data, place) for place in places]


@operation("DataFrame.iterrows", "Series.items")
def iterate_with_labels(data: Data) -> Any:
    start_loop(data)
    label = Deferred("the index")
    if not data.is_frame:
        return [(label, cells_of(data)[0])] * PASSES
    return [(label, row_of(data).viewing(data)) for _ in range(PASSES)]


@operation("DataFrame.itertuples")
def itertuples(data: Data, index: bool = True, name: Any = "Pandas") -> Any:
    start_loop(data)
    items = [Deferred("the index")] * index + cells_of(data)
    fields = ["Index"] * index + [str(label) for label in data.example.columns]
    kind: Any = namedtuple(name or "Pandas", fields, rename=True)  # type: ignore[misc]
    return [kind(*items)] * PASSES


@operation("DataFrame.to_dict")
def records(data: Data, orient: str = "dict") -> Any:
    if orient != "records":
        return Deferred("`to_dict`")
    start_loop(data)
    return [dict(zip(data.example.columns, cells_of(data))) for _ in range(PASSES)]


@operation("builtins.range", "Index.__iter__")
def positions(extent: Any) -> Any:
    if not isinstance(extent, Extent):
        return NotImplemented
    start_loop(extent.data)
    written: set[bytes] = set()
    return [Position(extent, written, repeats=bool(number)) for number in range(PASSES)]


def _for_every_row(data: Data, key: Any, call: Call) -> tuple[Position, str, Any] | None:
    """The position in `key`, and the operation and key that do the same to every row."""
    position, *rest = key if isinstance(key, tuple) and key else (key,)
    if not isinstance(position, Position) or traced_in(rest) or data.axis or data.cells.ndim > 2:
        return None
    by_label = data.is_pandas and ".i" not in call.name
    if by_label != (position.extent.prefix == "Index") or data.kept:
        refuse_batch("which row a number or a label picks")
    require_aligned([data, position.extent])
    evidence().needs_unique_index |= by_label
    indexer = ".loc" if by_label else ".iloc" if data.is_pandas else ""
    whole = (slice(None), *rest) if rest else slice(None)
    return position, f"{data.prefix}{indexer}.{call.method}", whole


@operation("Series|ndarray.__getitem__", deferred=True)
@operation("Series|DataFrame.loc|iloc|at|iat.__getitem__", deferred=True)
def read(data: Data, key: Any, *, call: Call) -> Any:
    if not (found := _for_every_row(data, key, call)):
        return NotImplemented
    picked = perform(found[1], data, found[2])
    if picked.is_frame:
        return row_of(picked).viewing(data) if _is_whole_row(key) else row_of(picked)
    cells = cells_of(picked, "python" if picked.example.dtype == object else "numpy")
    if picked.cells.ndim == 1:
        return cells[0]
    row = ArrayRow.of(cells)
    if np.may_share_memory(picked.example, data.example):
        row.base = data, found[0], list(np.arange(data.cells.size)[None][found[2]].flat)
    return row


def _is_whole_row(key: Any) -> bool:
    return not isinstance(key, tuple) or (isinstance(key[-1], slice) and key[-1] == slice(None))


@operation("Series|ndarray.__setitem__", deferred=True)
@operation("Series|DataFrame.loc|iloc|at|iat.__setitem__", deferred=True)
def write(data: Data, key: Any, value: Any, *, call: Call) -> Any:
    found = _for_every_row(data, key, call)
    if not found or not all(isinstance(t, Cell) for t in traced_in(value)):
        return NotImplemented
    position, name, whole = found
    column = column_of(value)
    if position.repeats:  # the first pass has written every row
        if column.value.key not in position.written:
            refuse_batch("what the loop writes")
        return None
    position.written.add(column.value.key)
    example = evaluated([column], len(data.example))[0].to_numpy()
    return perform(name, data, whole, data_like(example, [column]))
