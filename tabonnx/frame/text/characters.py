"""A column of texts taken apart into characters or fields, and put together again.

All rows lie end to end in one `[1, T]` tensor, each closed by a mark, so the work follows the
total length and one long text does not widen every row. A last, empty row keeps it from being
empty. Numbers that belong to rows are `[1, N + 1]`, and `column` makes them `[N]`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.text.basics import (
    ANYTHING,
    fits,
    glue,
    holds,
    keeping_gaps,
    split_at,
    split_at_first,
)
from tabonnx.frame.text.charsets import ANY, Charset, escape
from tabonnx.frame.text.loops import joined
from tabonnx.graph import Value
from tabonnx.graph.values import Shape
from tabonnx.schema import INT64, MISSING_TEXT, TEXT

END = MISSING_TEXT
FLAT = (1, None)


class Stream:
    """The pieces of each text in `cells`, with `mark` after each row's last."""

    def __init__(self, text: Value, cells: Value, mark: str) -> None:
        self.source = text
        self.cells = cells
        self.is_end = cells == mark
        self.position = running_total(self.is_end | ~self.is_end)

    @cached_property
    def ends(self) -> Value:
        """For each row, the position of its closing mark."""
        return select(self.position, self.is_end)

    @cached_property
    def starts(self) -> Value:
        return cut(_beside(np.zeros((1, 1), INT64), self.ends + 1), 0, -1)

    def column(self, of_rows: Value) -> Value:
        rows = graph.op("Shape", self.source, dtype=INT64, shape=(1,))
        kept = graph.op("Slice", of_rows, [0], rows, [1], dtype=of_rows.dtype, shape=FLAT)
        return graph.op("Squeeze", kept, [0], dtype=of_rows.dtype, shape=(None,))


class Fields(Stream):
    """Texts cut at a separator that holds no mark. The caller rejects texts that hold one."""

    def __init__(self, text: Value, separator: str) -> None:
        # A row's last field keeps one mark, which stops a separator from starting within it.
        closed = glue(_flat_rows(text), END + separator + END * 2 + separator)
        super().__init__(text, split_at(joined(closed), separator)[0], END * 2)

    @property
    def count(self) -> Value:
        return self.column(self.ends - self.starts)

    def from_the_end(self, index: int) -> Value:
        """The field at a negative index; it means nothing in a row that has too few."""
        field = self.column(pick(self.cells, graph.maximum(self.ends + index, self.starts)))
        return split_at_first(field, END)[0] if index == -1 else field


class Characters(Stream):
    """A gap counts as an empty text here, and comes back as a gap from `text` and `between`."""

    def __init__(self, text: Value) -> None:
        reject_marks(text)
        super().__init__(text, tokenized(joined(glue(_flat_rows(text), END))), END)

    @cached_property
    def row(self) -> Value:
        return running_total(self.is_end)

    @cached_property
    def is_first(self) -> Value:
        return self.position == self.spread(self.starts)

    @cached_property
    def last(self) -> Value:
        return cut(self.position, -1, shape=(1, 1))

    def among(self, charset: Charset) -> Value:
        return fits(self.cells, str(charset - Charset.of(END)))

    def mapped(self, table: Mapping[str, str]) -> Value:
        return replaced_pieces(self.cells, table, END)

    def at(self, values: Value, positions: Value) -> Value:
        """Before the first position and after the last, this reads the last closing mark."""
        return pick(values, graph.clip(positions, -1, self.last))

    def spread(self, of_rows: Value) -> Value:
        """For each character, its row's number."""
        return pick(of_rows, self.row)

    def next_where(self, mask: Value) -> Value:
        """For each position, the first from there on at which `mask` holds, or the very last."""
        return pick(_beside(select(self.position, mask), self.last), running_total(mask))

    def previous_where(self, mask: Value) -> Value:
        """For each position, the last up to there at which `mask` holds, or -1."""
        found = _beside(np.full((1, 1), -1), select(self.position, mask))
        return pick(found, running_total(mask, inclusive=True))

    def count(self, mask: Value) -> Value:
        """For each row, how many of its positions, the closing mark too, are in `mask`."""
        return pick(running_total(mask, inclusive=True), self.ends) - self.before(mask)

    def before(self, mask: Value) -> Value:
        """For each row, how many positions of earlier rows are in `mask`."""
        return pick(running_total(mask), self.starts)

    def nth(self, mask: Value, n: Any) -> Value:
        """For each row that has so many in `mask`, the position of number `n`, from zero."""
        return self.at_most(select(self.position, mask), self.before(mask) + n)

    def at_most(self, values: Value, index: Value) -> Value:
        """`values[index]`, with the last position for an index that is out of range."""
        size = graph.op("Shape", values, start=1, dtype=INT64, shape=(1,))
        return pick(_beside(values, self.last), graph.clip(index, 0, size))

    def text(self, pieces: Value, keep: Value | None = None) -> Value:
        """The `[N]` texts made of one piece, of any length, for each character that is kept."""
        pieces = graph.where(self.is_end, END, pieces)
        pieces = pieces if keep is None else select(pieces, keep | self.is_end)
        return keeping_gaps(self.source, self.column(closed_texts(pieces)))

    def between(self, start: Value, stop: Value) -> Value:
        """The `[N]` texts from a position in each row up to another."""
        inside = (self.position >= self.spread(start)) & (self.position < self.spread(stop))
        return self.text(self.cells, inside)


def running_total(mask: Value, *, inclusive: bool = False) -> Value:
    numbers, exclusive = mask.astype(INT64), int(not inclusive)
    return graph.op("CumSum", numbers, 1, exclusive=exclusive, dtype=INT64, shape=FLAT)


def pick(values: Value, index: Value) -> Value:
    return graph.op("GatherElements", values, index, axis=1, dtype=values.dtype, shape=FLAT)


def select(values: Value, mask: Value) -> Value:
    flat = graph.op("Squeeze", mask, [0], dtype=mask.dtype, shape=(None,))
    return graph.op("Compress", values, flat, axis=1, dtype=values.dtype, shape=FLAT)


def cut(values: Value, start: int, stop: int = np.iinfo(INT64).max, shape: Shape = FLAT) -> Value:
    return graph.op("Slice", values, [start], [stop], [1], dtype=values.dtype, shape=shape)


def closed_texts(pieces: Value) -> Value:
    """The pieces joined, and cut at each closing mark among them."""
    return split_at(joined(pieces), END)[0]


def _flat_rows(text: Value) -> Value:
    reserved = holds(text, END)
    rows = graph.op("Unsqueeze", graph.where(reserved, "", text), [0], dtype=TEXT, shape=FLAT)
    return _beside(rows, np.array([[""]], TEXT))


def reject_marks(text: Value) -> None:
    """What is cut from such a text could pass for a gap."""
    if text.spelling is not None:  # its source has been checked
        return
    mark = escape(END)
    graph.reject(
        fits(text, f"{ANY}+{mark}{ANYTHING}|{mark}{ANY}+"),
        "the text holds the character U+2400, which stands for a gap",
        original_raises=False,
    )


def refuse_marks(written: Iterable[str]) -> None:
    if any(END in piece for piece in written):
        raise ConversionError("it writes the character U+2400, which stands for a gap.")


def replaced_pieces(pieces: Value, table: Mapping[str, str], unused: str) -> Value:
    """Pieces that the table lacks stay as they are. `unused` is none of its values."""
    found = graph.op(
        "LabelEncoder",
        pieces,
        domain=graph.ML,
        dtype=TEXT,
        shape=FLAT,
        keys_tensor=np.array(list(table), TEXT),
        values_tensor=np.array(list(table.values()), TEXT),
        default_tensor=np.array([unused], TEXT),
    )
    return graph.where(found == unused, pieces, found)


def tokenized(whole: Value, pattern: str = ".") -> Value:
    """The leftmost, longest matches of an RE2 pattern in one text; by default, its characters."""
    return graph.op(
        "Tokenizer",
        whole,
        domain="com.microsoft",
        dtype=TEXT,
        shape=FLAT,
        mark=0,
        mincharnum=1,
        pad_value="",
        tokenexp=pattern,
    )


def _beside(left: Any, right: Any) -> Value:
    return graph.op("Concat", left, right, axis=1, dtype=left.dtype, shape=FLAT)
