"""Whether a first line is names or values, for a model that knows its columns by position."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from tabonnx.batch.columns import folded
from tabonnx.batch.formats.base import SourceFile

NUMBER = re.compile(r"(?i)\W{0,3}(?:\d[\d.,'\s]*(?:e[-+]?\d+)?|inf|infinity|true|false)\W{0,3}")

_WIDTH_THAT_IS_NO_ACCIDENT = 10
_MOST_WORDS_IN_A_NAME = 3


def is_header(
    first: Sequence[str], below: Sequence[Sequence[str]], source: SourceFile
) -> bool | None:
    """None where it could be either."""
    gaps = {"", *source.notation.gaps}
    first = [cell.strip() for cell in first]
    rows = [row for row in below if len(row) == len(first)]
    columns = [[c for row in rows if (c := row[j].strip()) not in gaps] for j in range(len(first))]
    names = {
        folded(name)
        for name in (*source.expected.kept, *source.expected.names)
        if not name.isdigit()
    }
    if names.intersection(map(folded, first)):
        return True
    if len(first) == len(source.expected.names) + 1 and not first[0] and columns[0]:
        return True  # the blank is above an index
    gaps |= {cell for cell in first if not any(map(str.isalnum, cell))}
    if all(cell in gaps or NUMBER.fullmatch(cell) for cell in first):
        return _numbers_are_names(first, columns)

    pairs = [(cell, column) for cell, column in zip(first, columns) if cell not in gaps]
    signs = Counter(_sign(cell, column, source) for cell, column in pairs)
    if signs["word above numbers"]:
        is_named = (
            signs["word above numbers"] + signs["new label"] > signs["number"] + signs["value"]
        )
        return is_named and all(cell.isdigit() for cell in first if NUMBER.fullmatch(cell))
    if signs["number"] or signs["value"]:
        return False
    return True if signs["new label"] > 1 else None


def _sign(cell: str, column: Sequence[str], source: SourceFile) -> str | None:
    if NUMBER.fullmatch(cell):
        return "number"
    labels = source.expected.labels
    if cell in column or cell in (labels or ()) or len(cell.split()) > _MOST_WORDS_IN_A_NAME:
        return None if column and _are_numbers(column) else "value"
    if _are_numbers(column) if column else labels is None:
        return "word above numbers"
    counts = Counter(column)
    is_closed = all(label in (labels or ()) or n > 1 for label, n in counts.items())
    return "new label" if is_closed else None


def _are_numbers(column: Sequence[str]) -> bool:
    return 2 * sum(map(bool, map(NUMBER.fullmatch, column))) > len(column)


def _numbers_are_names(first: Sequence[str], columns: Sequence[Sequence[str]]) -> bool | None:
    has_whole = any(cell.lstrip("-").isdigit() for column in columns for cell in column)
    if list(first) == [str(j) for j in range(len(first))]:  # as pandas writes it above an array
        is_sure = len(first) > _WIDTH_THAT_IS_NO_ACCIDENT or (any(columns) and not has_whole)
        return True if is_sure else None
    # Years and wavelengths come in order, and have other digits than the cells below them.
    if not all(re.fullmatch(r"\d+(\.\d+)?", cell) for cell in first):
        return False
    steps = {float(a) < float(b) if a != b else None for a, b in pairwise(first)}
    is_ordered = steps in ({True}, {False}) or (not steps and first[0].isdigit() and not has_whole)
    is_apart = all(c and _digits(cell) not in map(_digits, c) for cell, c in zip(first, columns))
    return None if is_ordered and is_apart else False


def _digits(number: str) -> str:
    """The same for 12.5 and -30.25."""
    return re.sub(r"\d", "0", re.sub(r"^-|(?<=[.,]).*", "", number))
