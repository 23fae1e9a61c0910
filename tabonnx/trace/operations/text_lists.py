"""`split` and `findall`, and what can be done with the lists that they give."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.frame import text
from tabonnx.frame.text.basics import ANYTHING
from tabonnx.frame.text.charsets import whitespace
from tabonnx.graph import Value
from tabonnx.trace.branching import branch, raise_where
from tabonnx.trace.columnwise import as_cells, columnwise
from tabonnx.trace.operations.text_patterns import pattern_for, refuse_restarts
from tabonnx.trace.operations.text_rules import Unheld, counted, on_text
from tabonnx.trace.refusals import refuse
from tabonnx.trace.standins import outward
from tabonnx.trace.table import Call, operation
from tabonnx.trace.values import Cell, Data, data_like

_MOST_ITEMS = 12


def listed(parts: text.Parts) -> Unheld:
    return Unheld.made(parts.text, "list", parts=parts)


def _split(cells: Value, separator: Any, most: Any, method: str) -> text.Parts:
    return (text.split if method == "split" else text.split_from_right)(cells, separator, most)


def _split_series(
    cells: Value, dtype: Any, pat: Any, n: Any, regex: Any, method: str
) -> text.Parts:
    """Of the Arrow-backed dtypes, only ArrowDtype is split by Arrow."""
    by_arrow = isinstance(dtype, pd.ArrowDtype)
    if pat is None:
        pat = _arrows_spaces(cells, dtype) if by_arrow else None
    elif method == "split" and (regex or (regex is None and _is_pattern(pat, dtype))):
        if by_arrow:
            refuse_restarts(pat)
        pattern = pattern_for(cells, pat, dtype) if by_arrow else text.Pattern.of(pat)
        pat = pattern.as_literal() or pattern
    return _split(cells, pat, n or -1, method)


def _arrows_spaces(cells: Value, dtype: Any) -> text.Pattern:
    """Arrow keeps the empty parts at the ends, and older releases cut a run of spaces there."""
    spaces = text.Pattern.spaces(dtype=dtype)
    if len(pd.Series(["a  "], dtype=dtype).str.split()[0]) > 2:
        two = f"{whitespace(dtype)}{{2}}"
        at_an_end = text.fits(cells, f"{two}{ANYTHING}|{ANYTHING}{two}")
        graph.reject(at_an_end, "it starts or ends with several spaces", original_raises=False)
    return spaces


def _is_pattern(pat: Any, dtype: Any) -> bool:
    """Unless told, older releases of pandas take no separator for a pattern in an ArrowDtype."""
    if not isinstance(pat, str):
        return True
    dtype = dtype if isinstance(dtype, pd.ArrowDtype) else object
    return len(pat) > 1 and len(pd.Series(["a"], dtype=dtype).str.split("a|b")[0]) > 1


@on_text("split|rsplit")
def split(
    cells: Value,
    pat: Any = None,
    *,
    n: Any = -1,
    expand: bool = False,
    regex: Any = None,
    call: Call,
    dtype: Any,
) -> Unheld:
    return listed(_split_series(cells, dtype, pat, n, regex, call.method))


@on_text(cell="split|rsplit")
def split_cell(cells: Value, sep: Any = None, maxsplit: int = -1, *, call: Call) -> Unheld:
    return listed(_split(cells, sep, maxsplit, call.method))


@on_text("findall")
def find_all(cells: Value, pat: Any, flags: int = 0) -> Unheld:
    return listed(text.find_all(cells, text.Pattern.of(pat, flags)))


class Expanded(Data):
    """It has a column for each part of the batch's longest row. One column can be taken whatever
    that is; the whole frame is right only for rows that are no longer than the sample's."""

    def __init__(self, parts: text.Parts, example: Any, owner: Data) -> None:
        self.parts, self.example, self.axis, self.kept = parts, example, 0, owner.kept

    @cached_property
    def cells(self) -> np.ndarray:  # type: ignore[override]
        width = self.example.shape[1]
        graph.reject(
            self.parts.has(width),
            f"it splits into more than the sample's {width} columns",
            original_raises=False,
        )
        return data_like(self.example, map(self.parts.item, range(width))).cells


@operation("Series.str.split|rsplit")
def split_into_columns(
    data: Data, pat: Any = None, *, n: Any = -1, expand: bool = False, regex: Any = None, call: Call
) -> Any:
    if not expand:
        return NotImplemented
    parts = _split_series(data.column.value, data.column.dtype, pat, n, regex, call.method)
    return Expanded(parts, call.real, data)


@operation("DataFrame.__getitem__")
def expanded_column(data: Data, key: Any, *, call: Call) -> Any:
    if not isinstance(data, Expanded) or "cells" in vars(data) or not isinstance(key, int):
        return NotImplemented
    return data_like(call.real, [data.parts.item(key)], data)


@columnwise("Series.str.__getitem__|get", kinds="list")
def item(column: Unheld, i: Any) -> Any:
    return listed(column.parts.sliced(i)) if isinstance(i, slice) else column.parts.item(i)


@columnwise("cell.__getitem__", kinds="list")
def item_of_cell(column: Unheld, i: Any) -> Any:
    if not isinstance(i, slice):
        graph.reject(~column.parts.has(i), "the list is too short")
    return item(column, i)


@columnwise("Series.str.len", kinds=("list", "set"))
def count(column: Unheld) -> Any:
    return counted(column.size, column)


@operation("builtins.set")
def as_set(cell: Any) -> Any:
    if (parts := _parts_of(cell)) is None:
        return NotImplemented
    raise_where(cell.column.is_missing(), TypeError("a gap is not a list"))
    return as_cells(Unheld.made(parts.text, "set", parts=parts))


@columnwise("Series.str.join", kinds="list")
def join(column: Unheld, sep: str) -> Value:
    return column.parts.joined(sep)


def _parts_of(value: Any) -> text.Parts | None:
    return getattr(value.column, "parts", None) if isinstance(value, Cell) else None


@operation("cell.__bool__")
def is_filled(cell: Cell) -> Any:
    return NotImplemented if (parts := _parts_of(cell)) is None else branch(parts.count > 0)


@operation("cell.__contains__")
def holds_item(cell: Cell, label: Any) -> Any:
    if (parts := _parts_of(cell)) is None or not isinstance(label, str):
        return NotImplemented
    return as_cells(parts.holds(label))


@operation("cell.__iter__")
def items(cell: Cell) -> Any:
    """Enough for unpacking, which stops by itself."""
    if (parts := _parts_of(cell)) is None or cell.column.kind == "set":
        return NotImplemented

    def each() -> Iterator[Any]:
        for index in range(_MOST_ITEMS):
            if not branch(parts.has(index)):
                return
            yield outward(as_cells(parts.item(index)))
        refuse("it loops over the parts of a text, of which there can be any number.")

    return each()
