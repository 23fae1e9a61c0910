"""Lengths, slices, stripping and padding."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from unicodedata import combining

import numpy as np

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.text.basics import (
    ANYTHING,
    ends_with,
    fits,
    glue,
    is_gap,
    keeping_gaps,
    starts_with,
)
from tabonnx.frame.text.characters import Characters, pick, refuse_marks
from tabonnx.frame.text.charsets import Charset, alphabet, case_table, whitespace
from tabonnx.frame.text.spellings import derived, unstrip
from tabonnx.graph import Value
from tabonnx.schema import MISSING_TEXT, TEXT

_WIDEST = 1000


def length(text: Value) -> Value:
    """Zero for a gap."""
    characters = Characters(text)
    return characters.column(characters.ends - characters.starts)


def sliced(text: Value, start: int | None, stop: int | None, step: int | None = None) -> Value:
    step = 1 if step is None else step
    characters = Characters(text)
    cells, position = characters.cells, characters.position
    if step < 0:  # the same as a forward slice of the reversed text
        mirrored = characters.spread(characters.starts + characters.ends - 1) - position
        cells = characters.at(cells, mirrored)
        start, stop = (None if index is None else -1 - index for index in (start, stop))
    low, high = (characters.spread(bound) for bound in bounds(characters, start, stop))
    keep = (position >= low) & (position < high)
    if abs(step) != 1:
        keep = keep & (graph.modulo(position - low, abs(step)) == 0)
    return derived(characters.text(cells, keep), text)


def bounds(characters: Characters, start: int | None, stop: int | None) -> tuple[Value, Value]:
    """For each row, the positions of a slice."""

    def place(index: int | None, default: Value) -> Value:
        if index is None:
            return default
        origin = characters.ends if index < 0 else characters.starts
        offset = max(-(2**40), min(index, 2**40))
        return graph.clip(origin + offset, characters.starts, characters.ends)

    return place(start, characters.starts), place(stop, characters.ends)


def character_at(text: Value, index: int) -> Value:
    """A gap where the text is too short."""
    characters = Characters(text)
    position = (characters.ends if index < 0 else characters.starts) + index
    inside = (position >= characters.starts) & (position < characters.ends)
    cell = graph.where(inside, characters.at(characters.cells, position), MISSING_TEXT)
    return characters.column(cell)


def strip(
    text: Value,
    unwanted: str | None = None,
    *,
    left: bool = True,
    right: bool = True,
    dtype: Any = TEXT,
) -> Value:
    charset = whitespace(dtype) if unwanted is None else Charset.of(unwanted)
    characters = Characters(text)
    solid = ~characters.among(charset)
    start, stop = characters.starts, characters.ends
    if left:
        start = pick(characters.next_where(solid), start)
    if right:
        stop = pick(characters.previous_where(solid & ~characters.is_end), stop) + 1
    return derived(characters.between(start, stop), text, unstrip(charset, left, right))


def remove_prefix(text: Value, prefix: str) -> Value:
    return graph.where(starts_with(text, [prefix]), sliced(text, len(prefix), None), text)


def remove_suffix(text: Value, suffix: str) -> Value:
    return graph.where(ends_with(text, [suffix]), sliced(text, 0, -len(suffix) or None), text)


def replace_slice(text: Value, start: int | None, stop: int | None, new: str) -> Value:
    characters = Characters(text)
    low, high = bounds(characters, start, stop)
    after = characters.between(graph.maximum(low, high), characters.ends)
    return keeping_gaps(text, glue(characters.between(characters.starts, low), new, after))


def translate(text: Value, table: Mapping[str, str]) -> Value:
    """Each character in the table replaced by its text."""
    refuse_marks(table.values())
    characters = Characters(text)
    return derived(characters.text(characters.mapped(table)), text) if table else text


def decompose(text: Value, form: str, *, dtype: Any = TEXT) -> Value:
    """Unicode's NFD or NFKD."""
    if form not in ("NFD", "NFKD"):
        raise ConversionError(f"it composes characters by {form}. NFD and NFKD convert.")
    table = case_table("normalize", dtype, form)
    # Marks from two characters may have to change places, which is not done here.
    opens, closes = (
        Charset.where(np.array([combining(table.get(c, c)[side]) for c in alphabet()]))
        for side in (0, -1)
    )
    graph.reject(
        fits(text, f"{ANYTHING}{closes}{opens}{ANYTHING}"),
        "a letter in it has several separate accents",
        original_raises=False,
    )
    return translate(text, table)


def pad(text: Value, width: int, side: str, filler: str) -> Value:
    """`side` is left, right or both."""
    short = graph.maximum(_checked(width) - length(text), 0)
    counts = range(max(width, 0) + 1)
    # str.center puts an odd character on the left if the width is odd.
    centred = [n // 2 + (n & width & 1) for n in counts]
    on_left = {"left": counts, "right": [0] * len(counts), "both": centred}[side]
    before = graph.take(np.array([filler * k for k in on_left], TEXT), short)
    after = graph.take(np.array([filler * (n - k) for n, k in zip(counts, on_left)], TEXT), short)
    return keeping_gaps(text, glue(before, text, after))


def zero_fill(text: Value, width: int) -> Value:
    """Zeros go after a sign."""
    signed = glue(sliced(text, 0, 1), pad(sliced(text, 1, None), width - 1, "left", "0"))
    return graph.where(starts_with(text, "+-"), signed, pad(text, width, "left", "0"))


def repeat(text: Value, times: int) -> Value:
    if _checked(times) < 1:
        return graph.where(is_gap(text), MISSING_TEXT, "")
    return keeping_gaps(text, glue(*[text] * times))


def _checked(size: int) -> int:
    if size > _WIDEST:
        raise ConversionError(f"it pads or repeats a text to {size}, and the limit is {_WIDEST}.")
    return size
