"""A CSV file's separator, its column names and the line on which its rows start.

DuckDB's sniffer finds the separator. It is not trusted with the rest: it takes a padded title for
the header, and a first row of 1.5 above whole numbers too. The model's column names tell more.
"""

from __future__ import annotations

import csv
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tabonnx.batch.columns import folded
from tabonnx.batch.formats import database
from tabonnx.batch.formats.base import SourceFile
from tabonnx.batch.formats.csv_header import NUMBER, is_header

_SNIFF = """
    SELECT Delimiter FROM sniff_csv(
        ?, nullstr = ?, quote = '"', escape = '"', comment = '',
        strict_mode = false, ignore_errors = true
    )
"""


@dataclass(frozen=True)
class CsvLayout:
    separator: str
    names: list[str]
    skipped: int  # lines above the first row
    spaced: bool  # a space follows each separator


def layout_of(lines: Sequence[str], source: SourceFile) -> CsvLayout:
    """From the file's first lines, of which at least one is not blank."""
    separator = source.notation.separator or _separator(lines, source)
    cells = [_cells(line, separator) for line in lines]
    named = None if source.expected.positional else _header_line(cells, source)
    top = next(i for i, line in enumerate(lines) if line.strip()) if named is None else named
    records = csv.reader(lines[top:], delimiter=separator)
    names = []
    with suppress(csv.Error):  # a cell over the module's limit is no column name
        names = next(records)
    names = names or cells[top] or [""]
    spaced = len(names) > 1 and all(name.startswith(" ") for name in names[1:])
    below = [row for row in cells[top + records.line_num :] if any(row)]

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
    return CsvLayout(separator, names, top + records.line_num, spaced)


def _separator(lines: Sequence[str], source: SourceFile) -> str:
    filled = [line.strip() for line in lines if line.strip()]
    if (
        len(source.expected.names) == 1
        and not source.expected.kept
        and not re.search(r"[,;|\t]", filled[0])
    ):
        if any("," in line for line in filled) and all(
            NUMBER.fullmatch(x) for x in filled[1:] if "," in x
        ):
            return ";"  # one column of numbers, in which a spreadsheet has no need to quote 12,5
    keys = [_words(name) for name in source.expected.names if not name.isdigit()]
    mentions = [sum(key in line for key in keys) for line in map(_words, lines)]
    if max(mentions):  # the header alone, since titles and broken rows mislead the sniffer
        lines = [lines[mentions.index(max(mentions))]]
    # DuckDB refuses a spelling of null that holds a separator.
    gaps = ["", *(gap for gap in source.notation.gaps if gap and not re.search('[,;|\t"]', gap))]
    with tempfile.TemporaryDirectory() as folder, database.as_os_errors():
        head = Path(folder, "head.csv")
        head.write_text("".join(line for line in lines if line.strip()), "utf-8")
        found = database.connect().execute(_SNIFF, [str(head), gaps]).fetchall()
    return found[0][0]


def _words(text: str) -> str:
    return re.sub(r"[\W_]+", " ", f" {folded(text)} ")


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
