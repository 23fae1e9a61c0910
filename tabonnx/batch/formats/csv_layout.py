"""A CSV file's separator, its column names and the line on which its rows start.

A general sniffer takes a padded title for the header. The model's column names tell more.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from tabonnx.batch.columns import folded
from tabonnx.batch.formats.base import SourceFile
from tabonnx.batch.formats.csv_header import NUMBER, is_header

_SEPARATOR_LINE = re.compile(r'"?sep=([,;|\t])"?\s*')  # as Excel takes it
_SEPARATORS = "\t;|,"  # the likeliest to be part of a cell comes last


@dataclass(frozen=True)
class CsvLayout:
    separator: str
    names: list[str]
    skipped: int  # lines above the first row
    spaced: bool  # a space follows each separator


def layout_of(lines: Sequence[str], source: SourceFile) -> CsvLayout:
    """From the file's first lines, of which at least one is not blank."""
    stated = _SEPARATOR_LINE.fullmatch(lines[0]) if len(lines) > 1 else None
    lines = ["", *lines[1:]] if stated else lines
    separator = source.notation.separator or (stated[1] if stated else _separator(lines, source))
    cells = [_cells(line, separator) for line in lines]
    is_sought = not source.expected.positional and source.notation.header is not False
    named = _header_line(cells, source) if is_sought else None
    top = next((i for i, line in enumerate(lines) if line.strip()), 0) if named is None else named
    names, end = _first_record(lines, top, separator)
    spaced = len(names) > 1 and all(name.startswith(" ") for name in names[1:])
    below = [row for row in cells[end:] if any(row)]

    has_header = source.notation.header
    if has_header is None:
        has_header = is_header(names, below, source) if source.expected.positional else True
        if has_header is None:
            raise OSError(
                f"its first line may be a header or a row: {lines[top].strip()[:80]!r}. "
                "Set --header or --no-header"
            )
        if top and below and _is_like(cells[top - 1], below[0]):
            raise OSError(
                f"there are rows above the header on line {top + 1}. Set --header to skip them"
            )
    if not has_header:
        return CsvLayout(separator, [str(j) for j in range(len(names))], top, spaced)

    names = [name.strip().strip('"') for name in names] if spaced else names
    # Some programs end each row with a separator and not the header, or the reverse.
    if below and all(row[len(names) :] == [""] for row in below):
        names = [*names, ""]
    elif below and not names[-1] and all(len(row) == len(names) - 1 for row in below):
        names = names[:-1]
    return CsvLayout(separator, names, end, spaced)


def _first_record(lines: Sequence[str], top: int, separator: str) -> tuple[list[str], int]:
    """Its cells and the line after it. A name can have a line break, but not a row, in it."""
    with suppress(csv.Error):  # a stray quote, or a cell over the module's limit
        records = csv.reader(lines[top:], delimiter=separator, strict=True)
        names = next(records) or [""]
        inner = (line.strip().split(separator) for line in lines[top + 1 : top + records.line_num])
        if not any(len(row) == len(names) and any(map(NUMBER.fullmatch, row)) for row in inner):
            return names, top + records.line_num
    return _cells(lines[top].rstrip("\r\n"), separator) or [""], top + 1


def _separator(lines: Sequence[str], source: SourceFile) -> str:
    """The one that parts the model's names, or else that gives the lines one number of cells."""
    filled = [line for line in lines if line.strip()]
    keys = set() if source.expected.positional else set(map(folded, source.expected.names))
    most, header = 0, None
    for line in filled if keys else ():
        for separator in (s for s in ",\t;|" if s in line or s == ","):
            if (count := len(keys.intersection(map(folded, _cells(line, separator))))) > most:
                most, header = count, (line, separator)
        if most == len(keys):
            break
    if header and header[1] in header[0]:
        return header[1]

    def merit(separator: str) -> tuple[int, bool]:
        widths = [len(_cells(line, separator)) for line in filled]
        is_steady = 2 * widths.count(widths[0]) > len(widths)
        return (widths[0] > 1) * (1 + is_steady), widths[0] == width

    width = len(source.expected.names) + len(source.expected.kept)
    best = max(_SEPARATORS, key=merit)
    if not header and merit(best)[0]:
        return best
    # A spreadsheet has no need to quote 12,5 in a single column.
    commas = [line.strip() for line in filled if "," in line]
    return ";" if commas and all(map(NUMBER.fullmatch, commas)) else ","


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "), [])
    except csv.Error:
        return []


def _header_line(lines: Sequence[list[str]], source: SourceFile) -> int | None:
    """The first line that names the most of the model's columns."""
    keys = {folded(name) for name in source.expected.names}
    if all(map(NUMBER.fullmatch, keys)):  # a row could hold these, and those above it be lost
        with_numbers = (i for i, line in enumerate(lines) if any(map(NUMBER.fullmatch, line)))
        lines = lines[: next(with_numbers, 0) + 1]
    counts = []
    for line in lines:
        counts.append(len(keys.intersection(map(folded, line))))
        if counts[-1] == len(keys):
            break
    return counts.index(max(counts)) if max(counts) else None


def _is_like(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether two lines have numbers, and in the same places."""
    numbers = [[bool(NUMBER.fullmatch(cell)) for cell in line] for line in (one, other)]
    return numbers[0] == numbers[1] and any(numbers[0])
