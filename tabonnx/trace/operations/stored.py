"""Stored dicts, sets, lists, Series and arrays, in which a traced value is looked up."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.frame import mapping
from tabonnx.frame.numeric import floats
from tabonnx.trace.branching import branch, settle
from tabonnx.trace.columnwise import as_cells
from tabonnx.trace.operations.python import is_integer, is_true
from tabonnx.trace.refusals import Raised, refuse_stored_values
from tabonnx.trace.table import Call, operation, perform
from tabonnx.trace.values import Cell, Data, Traced, data_like


@operation("constant.__contains__")
def is_member(container: Any, cell: Any) -> Any:
    if isinstance(container, str) or not isinstance(cell, Cell | tuple):
        return NotImplemented
    if isinstance(container, range) and container.step == 1 and isinstance(cell, Cell):
        x = floats(cell.column)
        return branch((x >= container.start) & (x < container.stop) & is_integer(cell.column))
    if isinstance(container, pd.Interval) and isinstance(cell, Cell):
        x, left, right = floats(cell.column), container.left, container.right
        above = x >= left if container.closed_left else x > left
        return branch(above & (x <= right if container.closed_right else x < right))
    keys = list(container.index if isinstance(container, pd.Series) else container)
    if any(isinstance(key, Traced) for key in keys):
        return any(is_true(perform("operator.eq", cell, key)) for key in keys)
    code = _position(cell, keys)
    return code < len(keys) if isinstance(code, int) else branch(code < len(keys))


def _position(key: Any, keys: list[Any]) -> Any:
    """Among `keys`, or after the last: a Value, or a number where the path settles it."""
    parts = [settle(part) for part in (key if isinstance(key, tuple) else (key,))]
    rows = keys if isinstance(key, tuple) else [(own,) for own in keys]
    fitting = [
        i
        for i, row in enumerate(rows)
        if isinstance(row, tuple) and len(row) == len(parts) and all(map(_may_match, parts, row))
    ]
    traced = [j for j, part in enumerate(parts) if isinstance(part, Cell)]
    if not traced or not fitting:
        return fitting[0] if fitting else len(keys)
    labels = [[rows[i][j] for i in fitting] for j in traced]
    code = mapping.position([parts[j].column for j in traced], labels)
    return graph.take(np.array([*fitting, len(keys)]), code)


def _may_match(part: Any, label: Any) -> bool:
    if isinstance(part, Cell):
        return pd.isna(label) is not True
    return part is label or (part is not pd.NA and label is not pd.NA and part == label)


def _entry(items: list[Any], code: Any, default: Any) -> Any:
    """`items[code]`, and `default` after the last."""
    choices = [*items, default]
    if isinstance(code, int):
        return choices[code]
    if all(pd.api.types.is_scalar(x) and pd.isna(x) is not True for x in items):
        if len({isinstance(x, str) for x in items}) == 1:
            if not pd.api.types.is_scalar(default) or pd.isna(default) is True:
                return (
                    default if branch(code == len(items)) else as_cells(mapping.take(items, code))
                )
            if isinstance(default, str) == isinstance(items[0], str):
                return as_cells(mapping.take(choices, code))
    # Such as dicts or tuples, which no column holds: each gets a path of its own.
    return choices[bisect_left(range(len(items)), True, key=lambda i: branch(code <= i))]


_ABSENT = object()


@operation("constant.get")
def get(table: Any, key: Any, default: Any = None) -> Any:
    if not isinstance(table, Mapping | pd.Series) or isinstance(key, Data):
        return NotImplemented
    if not isinstance(key, Cell | tuple):
        return table.get(key, default)
    entries = dict(table.items())
    return _entry(list(entries.values()), _position(key, list(entries)), default)


@operation("constant.pop|keys|values|items|copy")
def of_container(owner: Any, *args: Any, call: Call) -> Any:
    plain = isinstance(owner, dict | list) and not any(isinstance(t, Cell) for t in call.traced)
    return getattr(owner, call.method)(*args) if plain else NotImplemented


@operation("constant.index")
def index(items: Any, cell: Any) -> Any:
    if not isinstance(items, list | tuple) or not isinstance(cell, Cell):
        return NotImplemented
    found = _entry(list(range(len(items))), _position(cell, list(items)), _ABSENT)
    if found is _ABSENT:
        raise Raised(ValueError("the value is not in the list"))
    return found


@operation("constant.__getitem__")
def subscript(table: Any, key: Any, *, call: Call) -> Any:
    labelled = type(table).__name__ in ("_LocIndexer", "_AtIndexer")
    if labelled and isinstance(table.obj, pd.DataFrame) and isinstance(key, tuple):
        table, key = table.obj[key[1]], key[0]
    elif labelled:
        table = table.obj
    if not all(isinstance(t, Cell) for t in call.traced):
        return NotImplemented
    if isinstance(table, Mapping | pd.Series):
        found = get(table, key, mapping.default_of(table, _ABSENT))
        error: Exception = KeyError("the label is not in the table")
    elif isinstance(table, list | tuple | str | np.ndarray) and isinstance(key, Cell):
        positions = range(-len(table), len(table))
        found = _entry([table[i] for i in positions], _position(key, list(positions)), _ABSENT)
        error = IndexError("the index is out of range")
    else:
        return NotImplemented
    if found is _ABSENT:
        raise Raised(error)
    return found


@operation("constant.__getitem__|take")
def take_from_array(table: Any, key: Any, *, call: Call) -> Any:
    if not isinstance(table, np.ndarray) or not isinstance(key, Data) or key.axis:
        return NotImplemented
    if any(column.kind != "integer" for column in key.columns):
        refuse_stored_values()
    entries, columns = table.reshape(len(table), -1), []
    for column in key.columns:
        position = column.index_of(
            range(-len(table), len(table)), codes=[*range(len(table))] * 2, default=len(table)
        )
        graph.reject(position == len(table), "the index is out of range")
        columns += [mapping.take(entry, position) for entry in entries.T]
    return data_like(table[np.asarray(key.example)], columns, key)
