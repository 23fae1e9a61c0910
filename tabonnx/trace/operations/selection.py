"""Reading and writing with brackets, `loc` and `iloc`."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.frame import Column
from tabonnx.frame.choosing import as_column, where, with_gaps
from tabonnx.frame.numeric import truth
from tabonnx.graph import Value
from tabonnx.registry import evidence
from tabonnx.trace.calls import call_back
from tabonnx.trace.columnwise import on_columns, spread
from tabonnx.trace.fixed_width import in_array_of_text
from tabonnx.trace.loops import gathered
from tabonnx.trace.moving import moved, share
from tabonnx.trace.refusals import location, refuse, refuse_batch, refuse_stored_values
from tabonnx.trace.table import DOWN, Call, operation, perform
from tabonnx.trace.values import (
    Cell,
    Data,
    Extent,
    Filter,
    data_like,
    examples,
    objects,
    require_aligned,
    traced_in,
)

ALL = slice(None)


def _is_all(key: Any) -> bool:
    return key is ... or (isinstance(key, slice) and not traced_in(key) and key == ALL)


def _filter(data: Data, key: Any) -> Filter | None:
    """The rows that a row indexer picks."""
    if _is_all(key):
        return data.kept
    if isinstance(key, Extent) and key.prefix == "Index":
        evidence().needs_unique_index |= key.kept is not None
        return key.kept
    if not isinstance(key, Data) or key.cells.ndim != 1 or key.column.kind != "bool":
        refuse_batch("picking rows by position or by label")
    require_aligned([data, key])
    rows = truth(key.column, gap=False)
    return Filter(rows if data.kept is None else rows & data.kept.rows, location())


def _rows_and_columns(data: Data, key: Any, call: Call) -> tuple[Any, Any]:
    if not isinstance(key, tuple) or call.name.count(".") == 1:
        by_rows = isinstance(key, Data | slice) or call.name.count(".") == 2 or not data.is_frame
        key = (key, ALL) if by_rows else (ALL, key)
    rows, columns = (call_back(part, data) if callable(part) else part for part in key)
    return rows, columns


def _positions(frame: pd.DataFrame, columns: Any, call: Call) -> np.ndarray:
    """Of the columns that an indexer picks."""
    every = pd.Series(range(frame.shape[1]), frame.columns)
    return np.atleast_1d((every.iloc if "iloc" in call.name else every.loc)[columns])


@operation("Series|DataFrame.__getitem__", "Series|DataFrame.loc|iloc.__getitem__")
def get(data: Data, key: Any, *, call: Call) -> Any:
    if callable(key):
        return perform(call.name, data, call_back(key, data))
    if isinstance(key, Data) and key.is_frame:
        return perform("DataFrame.where", data, key)
    rows, columns = _rows_and_columns(data, key, call)
    kept = _filter(data, rows)
    if traced_in(columns):
        refuse_batch("which columns are picked")
    chosen = data.columns
    if data.is_frame:
        real = (
            call.run((data.example, (examples(rows), columns)), {})
            if "loc" in call.name
            else call.real
        )
        chosen = list(data.cells[0, _positions(data.example, columns, call)])
    else:
        real = call.real
    result = data_like(real, chosen)
    result.kept = kept
    result.base = data if kept is data.kept and data.is_frame and not result.is_frame else None
    return result


@operation("DataFrame.get")
def get_or_default(data: Data, key: Any, default: Any = None) -> Any:
    if not all(label in data.example for label in (key if isinstance(key, list) else [key])):
        evidence().note_absent(key)
        return default
    return perform("DataFrame.__getitem__", data, key)


@operation("DataFrame.reindex")
def reindex(
    data: Data,
    labels: Any = None,
    *,
    columns: Any = None,
    axis: Any = 0,
    call: Call,
    **options: Any,
) -> Any:
    if options.keys() - {"fill_value", "copy"} or (labels is not None and axis in DOWN):
        refuse_batch("`reindex` along the rows")
    positions = data.example.columns.get_indexer(call.real.columns)
    evidence().note_absent(list(call.real.columns[positions < 0]))
    absent = as_column(options.get("fill_value", np.nan))
    return data_like(call.real, [absent if i < 0 else data.cells[0, i] for i in positions], data)


def _written(data: Data, kept: Filter | None, value: Any, labels: list[Any], align: bool) -> Any:
    """The column or constant that each of `labels` is given on the `kept` rows."""
    if isinstance(value, Cell | Extent):
        refuse_batch("the value that is assigned")
    if not isinstance(value, Data):
        if isinstance(value, pd.Series) and align:
            return list(value.reindex(labels))
        if np.ndim(value) and not (np.ndim(value) == 1 and len(value) == len(labels) > 1):
            refuse_stored_values()
        return list(value) if np.ndim(value) else [value] * len(labels)
    if value.axis:
        refuse_batch("pairing rows with columns")
    own, wanted = (None if f is None else f.rows.key for f in (value.kept, kept))
    columns = value.columns
    if value.is_frame and align:
        columns = list(spread(value, pd.DataFrame(columns=labels)))
    if not value.is_pandas and own != wanted:
        refuse_batch("a row filter", at=(value.kept or kept).at)  # type: ignore[union-attr]
    if value.is_pandas:
        index = value.example.index
        smaller, larger = sorted((index, data.example.index), key=len)
        if (own is None and data.kept is None) or not smaller.isin(larger).all():
            require_aligned([data, value])
        if value.kept and own != wanted:
            columns = [with_gaps(as_column(c), ~value.kept.rows) for c in columns]
    return columns * len(labels) if len(columns) == 1 else columns


def _changed_rows(data: Data, kept: Filter | None) -> Value | None:
    """None where all the rows of `data` are written."""
    return None if kept is data.kept or kept is None else kept.rows


def _overwritten(old: Any, new: Any, rows: Value | None) -> Column:
    return as_column(new) if rows is None else where(rows, new, old)


@operation("Series|DataFrame.__setitem__", "Series|DataFrame.loc|iloc.__setitem__")
def put(data: Data, key: Any, value: Any, *, call: Call) -> Any:
    if isinstance(key, Data) and key.is_frame:
        return perform("DataFrame.mask", data, key, value, inplace=True)
    value = gathered(value)
    if data.prefix == "DataFrame" and _is_blank(data) and isinstance(value, Data):
        data.kept = value.kept  # an empty frame takes the rows of its first column
        data.example = data.example.reindex(pd.DataFrame(value.example).index)
    rows, columns = _rows_and_columns(data, key, call)
    kept = _filter(data, rows)
    changed = _changed_rows(data, kept)
    real = data.example.copy(deep=False)  # so that it goes on sharing memory with its views
    indexed = "loc" in call.name
    real_key = (examples(rows), columns) if indexed and data.is_frame else examples(key)
    if not data.is_frame:
        (new,) = _written(data, kept, value, [None], False)
        call.run((real, real_key, examples(value)), {})
        return data.become(data_like(real, [_overwritten(data.column, new, changed)], data))
    if (
        np.ndim(value)
        and not isinstance(value, Data)
        and np.ndim(columns) == 0
        and not _is_all(columns)
    ):
        refuse_stored_values()
    call.run((real, real_key, examples(value)), {})
    picked = _positions(real, columns, call)
    labels = list(real.columns[picked])
    news = _written(data, kept, value, labels, ".loc" in call.name)
    result: list[Any] = [*data.columns, *[np.nan] * (real.shape[1] - data.cells.size)]
    for position, new in zip(picked, news, strict=True):
        result[position] = _overwritten(result[position], new, changed)
    return data.become(data_like(real, result, data))


def _is_blank(data: Data) -> bool:
    return not len(data.example) and data.kept is None


@operation("DataFrame.assign")
def assign(data: Data, /, **values: Any) -> Data:
    result = perform("DataFrame.copy", data)
    for label, value in values.items():
        own = call_back(value, result) if callable(value) else value
        perform("DataFrame.__setitem__", result, label, own)
    return result


@operation("DataFrame.insert")
def insert(data: Data, loc: int, column: Any, value: Any, *, call: Call) -> None:
    value, real = gathered(value), data.example.copy()
    (new,) = _written(data, data.kept, value, [column], False)
    call.run((real, loc, column, examples(value)), {})
    data.become(data_like(real, [*data.columns[:loc], as_column(new), *data.columns[loc:]], data))


@operation("DataFrame.pop|__delitem__")
def pop(data: Data, item: Any) -> Any:
    column = perform("DataFrame.__getitem__", data, item)
    perform("DataFrame.drop", data, columns=item, inplace=True)
    return column


def _split_key(data: Data, key: Any) -> tuple[Any, tuple[Any, ...]]:
    """An array's indexer of rows, and the whole key with every row picked in its place."""
    parts = list(key) if isinstance(key, tuple) else [key]
    axes = [i for i, part in enumerate(parts) if part is not None and part is not ...]
    skipped = data.cells.ndim - len(axes)
    dots = next((i for i, part in enumerate(parts) if part is ...), len(parts))
    by_axis = [i for i in axes if i < dots] + [None] * skipped + [i for i in axes if i > dots]
    position, rows = by_axis[data.axis], ALL
    if position is not None:
        rows, parts[position] = parts[position], ALL
    if traced_in(parts):
        refuse("an array's columns cannot be picked by another column.", "Use `np.where`.")
    return rows, tuple(parts)


def _is_cell_mask(data: Data, key: Any) -> bool:
    return isinstance(key, Data) and key.cells.ndim > 1 and key.cells.shape == data.cells.shape


@operation("ndarray.__getitem__")
def get_from_array(data: Data, key: Any, *, call: Call) -> Any:
    if _is_cell_mask(data, key):
        refuse_batch("picking cells with a two-dimensional mask")
    rows, whole = _split_key(data, key)
    kept = _filter(data, rows)
    result = moved(Call(call.name, (data, whole)), data, whole)
    if kept is data.kept:
        return share(result, data, data.cells[whole])
    return Data(result.cells, call.real, result.axis, kept)


@operation("ndarray.__setitem__")
def put_in_array(data: Data, key: Any, value: Any, *, call: Call) -> Any:
    def stored(new: Any, old: Column) -> Column:
        dtype = data.example.dtype
        if dtype.kind != "U":
            return on_columns("cast", call, as_column(new), dtype)
        return in_array_of_text(call, new, old, dtype)

    if _is_cell_mask(data, key):
        if np.ndim(examples(value)):
            refuse_batch("assigning several values through a two-dimensional mask")
        require_aligned([data, key])
        pairs = zip(key.columns, data.columns)
        news = []
        for mask, old in pairs:
            with graph.only_where(truth(mask)):
                news.append(where(truth(mask), stored(value, old), old))
        whole: Any = ...
    else:
        rows, whole = _split_key(data, key)
        kept = _filter(data, rows)
        target = get_from_array(data, key, call=Call("ndarray.__getitem__", (data, key)))
        value = gathered(value)
        require_aligned([target, value])
        changed = _changed_rows(data, kept)
        grid = np.broadcast_to(spread(value, target.example, target.axis), target.cells.shape)
        with graph.only_where(graph.full(True) if changed is None else changed):
            news = [
                _overwritten(old, stored(new, old), changed)
                for old, new in zip(target.columns, grid.flat)
            ]
    call.run((data.example, examples(key), examples(value)), {})
    held = [column.held_as(data.example.dtype) for column in news]
    data.cells[whole] = objects(held).reshape(data.cells[whole].shape)
    return None


@operation("Series|DataFrame.update")
def update(data: Data, other: Data) -> Any:
    if not isinstance(other, Data) or not other.is_pandas:
        return NotImplemented
    if not data.is_frame:
        return perform("Series.__setitem__", data, ALL, perform("Series.fillna", other, data))
    for label, column in perform("DataFrame.items", perform("pandas.DataFrame", other)):
        if label in data.example.columns:
            filled = perform("Series.fillna", column, data.labelled(label))
            perform("DataFrame.__setitem__", data, label, filled)
    return None
