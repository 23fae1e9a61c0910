"""Watching a `for` statement, which may turn out to run over the rows.

Such a loop is run for two rows only, so it must not count them, stop early or keep anything of one
for the next.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from tabonnx.trace.branching import looped_over, note_unfinished
from tabonnx.trace.loops import PASSES, Row, identity_of
from tabonnx.trace.refusals import location, refuse_batch
from tabonnx.trace.standins import ARITHMETIC, COMPARISONS, inward, outward
from tabonnx.trace.state import Carried, open_spans, row_span
from tabonnx.trace.values import Cell, Position, traced_in

_END: Any = object()


def watched(iterable: Iterable[Any], *roots: Any) -> Iterator[Any]:
    """`iter(iterable)`. `roots` hold further state, beside the variables of the running code."""
    require_unread(iterable)
    is_collected = type(iterable) is list and len(iterable) == PASSES
    return _passes(iter(iterable), is_collected, roots, location())


def _passes(items: Iterator[Any], is_collected: bool, roots: Any, at: str) -> Iterator[Any]:
    if (first := next(items, _END)) is _END:
        return
    row = _row_in(first, is_collected)
    if row is None:
        yield first
        yield from items
        return

    def is_left_early() -> bool:
        return is_over_rows or _row_in(next(items, _END), is_collected) == row

    span, is_over_rows = row_span(roots, collects=True), False
    unfinished = note_unfinished(is_left_early, at)
    try:
        yield first
        second = next(items, _END)
        if is_over_rows := _row_in(second, is_collected) == row:
            span.after_row()
            yield second
            span.end()
    finally:
        span.close()
    unfinished.remove((is_left_early, at))
    if second is not _END:
        yield from items if is_over_rows else (second, *items)


def _row_in(item: Any, is_collected: bool) -> Any:
    """What is equal for both passes over the rows; None if the item is no row's."""
    if item is _END or not looped_over():
        return None
    own = [t for t in traced_in(inward(item)) if isinstance(t, Cell | Row | Position)]
    if own:
        return [type(t) if isinstance(t, Position) else identity_of(t) for t in own]
    return identity_of(inward(item)) if is_collected else None


def require_unread(*given: Any) -> None:
    """A list that a loop over the rows is filling holds the rows before this one."""
    if any(id(value) in span.growing for span in open_spans() for value in given):
        refuse_batch("what the loop has collected so far")


class _RowNumber(int):
    """It may be logged, or pick from another list of the rows. What is made from it is unknown."""

    def _unknown(self, *others: Any) -> Any:
        return outward(Carried("the position of a row depends on the other rows of the batch."))

    __hash__ = int.__hash__


for _name in (*ARITHMETIC, *COMPARISONS, *(f"r{name}" for name in ARITHMETIC)):
    setattr(_RowNumber, f"__{_name.rstrip('_')}__", _RowNumber._unknown)


def counted(pairs: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """The pairs that `enumerate` gives, where the second pass of a loop has a `_RowNumber`."""
    previous = None
    for number, item in pairs:
        row = _row_in(item, False)
        yield _RowNumber(number) if row is not None and row == previous else number, item
        previous = row
