"""The row that `apply(axis=1)` and loops hand out, as a Series or an array of cells."""

from __future__ import annotations

from typing import Any

import numpy as np

from tabonnx.frame.choosing import where
from tabonnx.frame.numeric import truth
from tabonnx.registry import evidence
from tabonnx.trace.branching import in_apply, raising
from tabonnx.trace.columnwise import as_cells
from tabonnx.trace.loops import ArrayRow, Row, cells_of, column_of
from tabonnx.trace.table import Call, operation, perform
from tabonnx.trace.values import Cell, Deferred, traced_in
from tabonnx.trace.views import unreadable, writing_to


@operation("pandas.Series")
def new_row(data: Any, index: Any = None, **options: Any) -> Any:
    traced = traced_in(data)
    if not traced or not all(isinstance(t, Cell) for t in traced) or traced_in(index):
        return NotImplemented
    if isinstance(data, dict):
        return Row(data, data.values())
    return Row(range(len(data)) if index is None else index, data) if in_apply() else NotImplemented


@operation("row.__getitem__", "row.loc|iloc|at|iat.__getitem__")
def from_row(row: Row, key: Any, *, call: Call) -> Any:
    positions = call.real
    if np.ndim(positions) == 0:
        return row.items[positions]
    items = [row.items[i] for i in positions]
    part = ArrayRow.of(items) if isinstance(row, ArrayRow) else Row(positions.index, items)
    if row.base and isinstance(key, slice):
        part.base = row.base[0], row.base[1], [row.base[2][i] for i in positions]
    return part


@operation("row.get")
def from_row_or_default(row: Row, key: Any, default: Any = None) -> Any:
    if key not in row.labels:
        evidence().note_absent(key)
        return default
    return row.items[row.labels.index(key)]


@operation("row.__setitem__|__setattr__")
def into_row(row: Row, key: Any, value: Any) -> Any:
    if isinstance(key, Row):  # a mask
        if isinstance(value, Row):
            return NotImplemented
        new, masks = column_of(value), [truth(column_of(item), gap=False) for item in key.items]
        items = [where(mask, new, column_of(old)) for mask, old in zip(masks, row.items)]
        return into_row(row, slice(None), ArrayRow.of(as_cells(items, "numpy")))
    if traced_in(key):
        return NotImplemented
    if not isinstance(row, ArrayRow) and np.isscalar(key) and key not in row.labels:
        row.labels, row.items, row.base = [*row.labels, key], [*row.items, value], None
        return None
    positions = np.atleast_1d(row.example[key]).tolist()
    values = value.items if isinstance(value, Row) else value
    if np.isscalar(key) or not isinstance(values, list | tuple | np.ndarray):
        values = [value] * len(positions)
    for position, item in zip(positions, values, strict=True):
        row.items[position] = _written_through(row, position, item)
    return None


def _written_through(row: Row, position: int, item: Any) -> Any:
    """The item as the row then holds it."""
    if row.base is None:
        return item
    data, place, columns = row.base
    j = columns[position]
    if place is None:
        with writing_to(data):
            data.cells.flat[j] = unreadable(data.cells.flat[j])
        return item
    perform("ndarray.__setitem__", data, (place, j), item)
    return cells_of(data, "numpy")[j]


@operation("row.index", attribute=True)
@operation("row.keys|__contains__")
def row_labels(row: Row, *args: Any, call: Call) -> Any:
    return NotImplemented if isinstance(row, ArrayRow) else call.real


@operation("row.name", attribute=True)
def row_name(row: Row) -> Deferred:
    return Deferred("the index")


@operation("row.values", attribute=True)
@operation("row.to_numpy")
def row_values(row: Row) -> ArrayRow:
    values = ArrayRow.of(row.items)
    values.items, values.base = row.items, row.base
    return values


@operation("row.copy")
def copy_of_row(row: Row) -> Row:
    return row.copy()


@operation("row.__iter__|tolist|to_list")
def row_items(row: Row) -> list[Any]:
    return list(row.items)


@operation("row.items")
def row_pairs(row: Row) -> list[Any]:
    return list(zip(row.labels, row.items))


@operation("row.to_dict")
def row_as_dict(row: Row) -> dict[Any, Any]:
    return dict(zip(row.labels, row.items))


@operation("builtins.len")
def row_length(row: Any) -> Any:
    return len(row.items) if isinstance(row, Row) else NotImplemented


_REDUCTIONS = "sum|mean|median|min|max|std|var|prod|count|any|all|idxmax|idxmin|nunique|quantile"


@operation(f"row.{_REDUCTIONS}", "row.isna|isnull|notna|notnull|abs|fillna|clip|round|astype|isin")
@operation("operator.add|sub|mul|truediv|pow|eq|ne|lt|le|gt|ge|and_|or_|invert|neg")
@operation("numpy.sum|mean|min|max|amin|amax|std|var|prod|any|all|abs|log|log1p|exp|sqrt|isnan")
def on_row(*args: Any, call: Call, **options: Any) -> Any:
    """A row's own methods are those of a DataFrame or an array, across its columns."""
    rows = [arg for arg in args if isinstance(arg, Row)]
    if not rows:
        return NotImplemented
    if len(rows) < len(call.traced):
        return _row_with_cell(call, *args) if call.name.startswith("operator") else NotImplemented
    if call.method.removeprefix("a") in _REDUCTIONS.split("|") or call.method in ("any", "all"):
        options["axis"] = 1
    given = [arg.as_data() if isinstance(arg, Row) else arg for arg in args]
    name = f"{given[0].prefix}.{call.method}" if call.name.startswith("row.") else call.name
    result = raising(lambda: perform(name, *given, **options))
    cells = as_cells(result.columns, "numpy")
    if result.is_frame:
        return Row(result.example.columns, cells)
    return cells[0] if result.cells.ndim == 1 else ArrayRow.of(cells)


def _row_with_cell(call: Call, left: Any, right: Any) -> Row:
    row = left if isinstance(left, Row) else right
    pairs = [(item, right) if row is left else (left, item) for item in row.items]
    strict = [[Cell(column_of(x), style="numpy") for x in pair] for pair in pairs]
    return type(row)(row.labels, [perform(call.name, *pair) for pair in strict])
