"""`enumerate` over the rows.

A loop is run for two rows only, so a test such as `i < 1000` would seem to hold for all of them.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn

from tabonnx.trace.branching import looped_over
from tabonnx.trace.loops import Row, is_one_per_pass
from tabonnx.trace.refusals import refuse_batch
from tabonnx.trace.standins import inward
from tabonnx.trace.values import Cell, traced_in


class _RowNumber(int):
    """It may be logged, or pick from another list of the rows, but is compared with nothing."""

    def _compared(self, other: Any) -> NoReturn:
        refuse_batch("the position of a row")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _compared
    __hash__ = int.__hash__


def counted(pairs: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """The pairs that `enumerate` gives, where the second pass of a loop has a `_RowNumber`."""
    previous: list[Any] = []
    for number, item in pairs:
        own = [t for t in traced_in(inward(item)) if isinstance(t, Cell | Row)]
        repeats = own and looped_over() and is_one_per_pass([previous, own])
        yield _RowNumber(number) if repeats else number, item
        previous = own
