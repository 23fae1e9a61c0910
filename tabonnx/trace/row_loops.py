"""Watching a `for` statement, which may turn out to run over the rows.

Such a loop is run for two rows only, so it must not count them, stop early or keep anything of one
for the next.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.trace.branching import looped_over, note_unfinished
from tabonnx.trace.loops import PASSES, Row, identity_of, is_one_per_pass
from tabonnx.trace.refusals import location, refuse_batch
from tabonnx.trace.standins import ARITHMETIC, COMPARISONS, inward, outward
from tabonnx.trace.state import Carried, for_each_row, open_spans, row_span
from tabonnx.trace.values import Cell, Position, traced_in

_STORED = (itertools.cycle, np.ndarray, pd.Index, pd.Series)
_END: Any = object()


def watched(iterable: Iterable[Any], *roots: Any) -> Iterator[Any]:
    """`iter(iterable)`. `roots` hold further state, beside the variables of the running code."""
    require_unread(iterable)
    return _passes(iter(iterable), is_collected(iterable), roots, location())


def is_collected(items: Any) -> bool:
    """Whether it is a list with an item for each row."""
    if type(items) is not list or len(items) != PASSES or not looped_over():
        return False
    if any(span.collects and id(items) not in span.met for span in open_spans()):
        return False  # it was made for one row
    return isinstance(items[1], _RowNumber) or is_one_per_pass(inward(items))


def _passes(items: Iterator[Any], is_a_list: bool, roots: Any, at: str) -> Iterator[Any]:
    if (first := next(items, _END)) is _END:
        return
    row = _row_in(first, is_a_list)
    if row is None:
        yield first
        yield from items
        return

    def is_left_early() -> bool:
        return is_over_rows or _row_in(next(items, _END), is_a_list) == row

    span, is_over_rows = row_span(roots, collects=True), False
    unfinished = note_unfinished(is_left_early, at)
    try:
        yield first
        second = next(items, _END)
        if is_over_rows := _row_in(second, is_a_list) == row:
            span.after_row()
            yield second
            span.end()
    finally:
        span.close()
    unfinished.remove((is_left_early, at))
    if second is not _END:
        yield from items if is_over_rows else (second, *items)


def _row_in(item: Any, is_a_list: bool) -> Any:
    """What is equal for both passes over the rows; None if the item is no row's."""
    if item is _END or not looped_over():
        return None
    own = [t for t in traced_in(inward(item)) if isinstance(t, Cell | Row | Position)]
    if own:
        return [type(t) if isinstance(t, Position) else identity_of(t) for t in own]
    return "a row" if is_a_list else None


def require_unread(*given: Any) -> None:
    """A list that a loop over the rows is filling holds the rows before this one."""
    if _is_growing(given):
        refuse_batch("what the loop has collected so far")


def require_own_item(items: Any, key: Any) -> None:
    """Of a list with an item for each row, a loop may read the item of the row that it is at."""
    if is_collected(items) and type(key) in (int, slice) and repr(key) != repr(slice(None)):
        if not any(span.collects and span.rows_done == key for span in open_spans()):
            refuse_batch("picking rows by position")


def _is_growing(given: Sequence[Any]) -> bool:
    return any(id(value) in span.growing for span in open_spans() for value in given)


def _position() -> Any:
    return outward(Carried("the position of a row depends on the other rows of the batch."))


class _RowNumber(int):
    """It may be logged, or pick from another list of the rows. What is made from it is unknown."""

    __hash__ = int.__hash__


class _RowCount(_RowNumber):
    """The length of a list with an item for each row. It is known not to be zero."""


def _declare(name: str) -> None:
    def unknown(number: _RowNumber, other: Any) -> Any:
        if type(number) is _RowCount and type(other) is list:
            return for_each_row(other)
        asks_if_empty = type(number) is _RowCount and type(other) is int and other == 0
        return getattr(int, name)(number, other) if asks_if_empty else _position()

    setattr(_RowNumber, name, unknown)


for _name in (*ARITHMETIC, *COMPARISONS, *(f"r{name}" for name in ARITHMETIC)):
    _declare(f"__{_name.rstrip('_')}__")


def counting(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A call of one of `COUNTING`, where it counts the rows. Otherwise NotImplemented."""
    if function is len and _is_growing(args):
        return _position()
    require_unread(*args)
    if function is len:
        return _RowCount(PASSES) if len(args) == 1 and is_collected(args[0]) else NotImplemented
    if function is range:
        return [0, _RowNumber(1)] if [*map(type, args)] == [_RowCount] else NotImplemented
    sources = [itertools.count(), None] if function is enumerate else args
    return _counted(function(*args, **kwargs), sources)


COUNTING = (len, range, enumerate, zip)


def _in_second_pass(item: Any, source: Any) -> Any:
    """An item that is paired with the rows by position is unknown."""
    kind = type(source)
    if kind in (range, itertools.count):
        return _RowNumber(item)
    is_stored = (
        len(source) != PASSES if issubclass(kind, list | tuple) else issubclass(kind, _STORED)
    )
    return _position() if is_stored else item


def _counted(items: Iterator[tuple[Any, ...]], sources: Sequence[Any]) -> Iterator[Any]:
    previous = None
    for item in items:
        row = _row_in(item, False)
        repeats = row is not None and row == previous
        yield tuple(map(_in_second_pass, item, sources)) if repeats else item
        previous = row
