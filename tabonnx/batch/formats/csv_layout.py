"""A CSV file's separator, its column names and the line on which its rows start.

DuckDB's sniffer finds the separator. It is not trusted with the rest: it takes a padded title for
the header, and a first row of 1.5 above whole numbers too. The model's column names tell more.
"""

from __future__ import annotations

import csv
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tabonnx.batch.columns import folded
from tabonnx.batch.formats import database
from tabonnx.batch.formats.base import SourceFile

_NUMBER = re.compile(r"[-+]?(?:[.,]?\d[\d.,'\s]*(?:e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_SNIFF = """
    SELECT Delimiter, HasHeader FROM sniff_csv(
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
    sniffed, may_have_header = _sniff(lines, source)
    separator = source.notation.separator or sniffed
    named = _header_line([_cells(line, separator) for line in lines], source)
    top = next(i for i, line in enumerate(lines) if line.strip()) if named is None else named
    records = csv.reader(lines[top:], delimiter=separator)
    names = next(records)
    spaced = len(names) > 1 and all(name.startswith(" ") for name in names[1:])
    if named is None and source.positional and not (may_have_header and _are_names(names, source)):
        return CsvLayout(separator, [str(j) for j in range(len(names))], top, spaced)
    names = [name.strip().strip('"') for name in names] if spaced else names
    return CsvLayout(separator, names, top + records.line_num, spaced)


def _sniff(lines: Sequence[str], source: SourceFile) -> tuple[str, bool]:
    """The separator, and whether the first line is unlike the others or all are text."""
    keys = [_words(name) for name in source.header if not name.isdigit()]
    mentions = [sum(key in line for key in keys) for line in map(_words, lines)]
    if max(mentions):  # the header alone, since titles and broken rows mislead the sniffer
        lines = [lines[mentions.index(max(mentions))]]
    # DuckDB refuses a spelling of null that holds a separator.
    gaps = ["", *(gap for gap in source.notation.gaps if gap and not re.search('[,;|\t"]', gap))]
    with tempfile.TemporaryDirectory() as folder, database.as_os_errors():
        head = Path(folder, "head.csv")
        head.write_text("".join(line for line in lines if line.strip()), "utf-8")
        found = database.connect().execute(_SNIFF, [str(head), gaps]).fetchall()
    return found[0]


def _words(text: str) -> str:
    return re.sub(r"[\W_]+", " ", f" {folded(text)} ")


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator), [])
    except csv.Error:  # a cell over the module's limit is no column name
        return []
    return [folded(cell).strip('"') for cell in cells]


def _header_line(lines: Sequence[list[str]], source: SourceFile) -> int | None:
    """The first line that names the most of the model's columns."""
    keys = [folded(name) for name in source.header]
    if source.positional:  # only the numbers that pandas writes above an array, and only at the top
        return 0 if [cell for cell in lines[0] if cell in keys] == keys else None
    if all(map(_NUMBER.fullmatch, keys)):  # a row could hold these, and those above it be lost
        with_numbers = (i for i, line in enumerate(lines) if any(map(_NUMBER.fullmatch, line)))
        lines = lines[: next(with_numbers, 0) + 1]
    counts = [len(set(keys).intersection(line)) for line in lines]
    return counts.index(max(counts)) if max(counts) else None


def _are_names(cells: Sequence[str], source: SourceFile) -> bool:
    """Whether a first line names a kept column, or is mostly words with at most a year or so."""
    filled = [cell for cell in map(str.strip, cells) if cell and cell not in source.notation.gaps]
    numbers = [cell for cell in filled if _NUMBER.fullmatch(cell)]
    words = [folded(cell) for cell in filled if not _NUMBER.fullmatch(cell)]
    if any(folded(name) in words for name in source.kept):
        return True
    return len(words) > len(numbers) and all(map(str.isdigit, numbers))
