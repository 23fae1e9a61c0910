"""A CSV file cut into blocks of whole records, in which every quote is where it should be.

Arrow reads all from a stray quote to the next one as a single cell, and those rows would be lost
without a word. So a quote counts only if it opens a cell and another ends that cell.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tabonnx.batch.formats import bits

BLOCK_BYTES = 1 << 20  # also the longest row

_NUMBER = re.compile(rb' *"?[-+]?[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?"? *')
_LINES_THAT_ARE_NO_ACCIDENT = 20
_QUOTES_OF_A_CAREFUL_WRITER = 40  # for each cell that looks like a few rows


@dataclass(frozen=True)
class Block:
    content: bytes
    inner_breaks: np.ndarray  # for each line break inside a cell, its record in the block


class QuoteError(OSError):
    """`line` counts from the end of the last block."""

    def __init__(self, reason: str, line: int) -> None:
        super().__init__(reason)
        self.line = line


class Splitter:
    """`quotes` is False where they are plain text, and True where they are not to be doubted."""

    def __init__(self, separator: str, width: int, quotes: bool | None) -> None:
        self._separator, self._width, self._quotes = separator.encode(), width, quotes
        self._cells = {is_last: _cells_with_quotes(separator, is_last) for is_last in (False, True)}
        self._n_quotes = 0

    def blocks(self, read: Callable[[int], bytes]) -> Iterator[Block]:
        rest = b""
        while True:
            more = read(BLOCK_BYTES)
            # The line feed of a last carriage return may be still to come.
            end = more.rfind(b"\n") + 1
            end = max(end, more.rfind(b"\r", end, -1) + 1)
            if end or not more:
                lines, rest = b"".join([rest, memoryview(more)[:end]]), more[end:]
            else:
                lines, rest = b"", rest + more
            block, unclosed = self._whole_records(lines, is_last=not more)
            if len(unclosed) > BLOCK_BYTES and self._look_like_rows(unclosed):
                block, unclosed = self._whole_records(lines, is_last=True)
            if block.content:
                yield block
            if len(rest := unclosed + rest) > BLOCK_BYTES:
                raise QuoteError("a row is longer than 1 MiB, or a quote is never closed", 0)
            if not more:
                return

    def _whole_records(self, lines: bytes, is_last: bool) -> tuple[Block, bytes]:
        """Also the record in which a quote is still open, if there is one."""
        if self._quotes is False or b'"' not in lines:
            return Block(lines, np.arange(0)), b""
        inside, ends, is_sound = self._scanned(lines)
        if not is_sound or (is_last and inside[-1] >> 63):
            lines = self._cells[is_last].sub(_mended, lines)
            inside, ends, _ = self._scanned(lines)
        if not (inside & ends).any():
            return Block(lines, np.arange(0)), b""
        breaks = bits.places(ends)
        is_inner = bits.from_place(inside, breaks) & 1 == 1
        end = breaks[~is_inner].max(initial=-1) + 1 if inside[-1] >> 63 else len(lines)
        is_inner &= breaks < end
        if is_inner.any() and self._quotes is None:
            self._require_no_rows_in_cells(lines, breaks, is_inner)
        return Block(lines[:end], np.cumsum(~is_inner)[is_inner]), lines[end:]

    def _scanned(self, lines: bytes) -> tuple[np.ndarray, np.ndarray, bool]:
        """Which bytes are within quotes, which end a line, and whether all quotes are at edges."""
        quotes, feeds, returns, separators = (
            bits.where_is(lines, character) for character in (b'"', b"\n", b"\r", self._separator)
        )
        self._n_quotes += int(np.bitwise_count(quotes).sum())
        inside, plain = bits.running_parity(quotes), ~(quotes | feeds | returns | separators)
        plain[-1] &= np.uint64((1 << len(lines) % 64) - 1)
        strays = quotes & ((inside & bits.after(plain)) | (~inside & bits.before(plain)))
        return inside, feeds | (returns & ~bits.before(feeds)), not strays.any()

    def _require_no_rows_in_cells(
        self, lines: bytes, breaks: np.ndarray, is_inner: np.ndarray
    ) -> None:
        """Two stray quotes can pair up, as where a later cell ends in the sign for inches."""
        separators = bits.where_is(lines, self._separator)
        starts = np.concatenate([[0], breaks + 1, [len(lines)]])
        is_full = np.diff(bits.count_before(separators, starts)) == self._width - 1
        records = np.cumsum(np.concatenate([[False], ~is_inner]))  # of each line
        n_full = np.bincount(records, is_full)
        n_filled = np.bincount(records, np.diff(starts) > 2)
        suspects = np.flatnonzero((n_full >= 2) & (3 * n_full > 2 * n_filled))
        if self._n_quotes >= _QUOTES_OF_A_CAREFUL_WRITER * len(suspects):
            suspects = suspects[n_full[suspects] >= _LINES_THAT_ARE_NO_ACCIDENT]
        for record in suspects:
            first, last = np.searchsorted(records, [record, record + 1])
            if self._look_like_rows(lines[starts[first] : starts[last]]):
                raise QuoteError(
                    "a quote opens a cell that holds what look like further rows. Set --no-quotes "
                    "if quotes are plain text in this file, or --quotes if the cell is right",
                    int(first),
                )

    def _look_like_rows(self, record: bytes) -> bool:
        """Whether its lines have the header's number of cells, and agree as prose would not."""
        lines = (line.split(self._separator) for line in record.splitlines())
        full = [cells for cells in lines if len(cells) == self._width]
        if len(full) < 2:
            return False
        numbers = [[bool(_NUMBER.fullmatch(cell)) for cell in column] for column in zip(*full)]
        if any(column[0] for column in numbers):
            return any(column[0] and 2 * sum(column) > len(column) for column in numbers)
        has_labels = any(column[0] in column[1:] for column in zip(*full))
        is_long = len(full) >= _LINES_THAT_ARE_NO_ACCIDENT
        return self._width > 1 and (has_labels or is_long or self._separator != b",")


def _cells_with_quotes(separator: str, is_last: bool) -> re.Pattern[bytes]:
    plain = rf"[^{re.escape(separator)}\r\n]"
    spaces = "" if separator == " " else " *+"
    doubled = r'(?:[^"]++|"")*+'
    forms = [
        rf'(?P<space>{spaces})"(?P<doubled>{doubled})"{spaces}(?!{plain})',
        rf'{spaces}"(?P<escaped>(?:[^"\\]++|\\.)*+)"(?!{plain})',  # as Spark and MySQL write
        rf'{spaces}(?P<cut>"[^"\r\n]*+\Z)' if is_last else rf'{spaces}(?P<open>"{doubled}\Z)',
        rf'(?={plain}*?"){plain}*',
    ]
    return re.compile(f"(?s)(?<!{plain})(?:{'|'.join(forms)})".encode())


def _mended(cell: re.Match[bytes]) -> bytes:
    """The cell as Arrow takes it. A space after the separator moves inside the quotes."""
    match cell.lastgroup:
        case "doubled":
            return b'"' + cell["space"] + cell["doubled"] + b'"'
        case "escaped":
            return _quoted(re.sub(rb'\\(["\\])', rb"\1", cell["escaped"]))
        case "open":
            return cell[0]
        case "cut":
            line = len(cell.string.splitlines()) - 1
            raise QuoteError("a quote is never closed, as in a file that was cut short", line)
    return _quoted(cell[0])


def _quoted(text: bytes) -> bytes:
    return b'"' + text.replace(b'"', b'""') + b'"'
