"""CSV. Arrow splits the rows, and every cell is read as text."""

from __future__ import annotations

import codecs
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from tabonnx.batch.formats import base
from tabonnx.batch.formats.base import Batch, Request, SourceFile, read_ahead, regrouped
from tabonnx.batch.formats.csv_layout import layout_of
from tabonnx.batch.formats.csv_quotes import Block, QuoteError, Splitter
from tabonnx.errors import DataFileError, InputError

_BYTES_SEARCHED, _LINES_SEARCHED = 2 << 20, 200
_MOST_RAGGED_LINES_HELD = 400_000
_NO_DATA = re.compile("|```|\x1a")  # a code fence, or the mark with which DOS ends a file
_TOTAL = re.compile(
    rb"(?i)\W*(grand |gesamt|somme )?(totals?|total[et]|totaal|sum|summ[ae]|gesamt|all)\W*"
)


class Reader(base.Reader):
    textual = spells_gaps = True

    def __init__(self, source: SourceFile) -> None:
        super().__init__(source)
        with source.opened() as (_, content):
            start = content.read(_BYTES_SEARCHED)
        head = start.splitlines(keepends=True)
        # The last may have been cut in the middle of a character.
        lines = list(codecs.iterdecode(head[:_LINES_SEARCHED], "utf-8-sig"))
        if not "".join(lines).strip():
            raise DataFileError(f"Cannot read {self.path}: the file is empty.")
        if "\0" in lines[0]:
            raise UnicodeError
        self._layout = layout = layout_of(lines, source)
        self.names = layout.names
        self.separator = layout.separator if len(self.names) > 1 else None
        self._start = sum(map(len, head[: layout.skipped]))

    def _batches(self, request: Request) -> Iterator[Batch]:
        names = request.names
        positions = [self.names.index(name) for name in names]
        # The others are not decoded, but they tell an empty row from a row of gaps.
        schema = pa.schema(
            (str(j), pa.string() if j in positions else pa.binary()) for j in range(len(self.names))
        )
        ragged: deque[Any] = deque()
        done = 0
        with (
            self.source.opened() as (raw, content),
            closing(read_ahead(self._blocks(content), request.threaded)) as blocks,
        ):
            for whole in regrouped(self._parsed(blocks, schema, ragged), schema, request.size):
                rows, lines = self._number(done, len(whole), ragged)
                done += len(rows) + len(lines)
                filled = _without_headers(_filled(whole), whole, self.names)
                table = whole.select(positions).rename_columns(names)
                if self._layout.spaced:
                    table = pa.table([_unspaced(column) for column in table.columns], names)
                batch = self._batch(table, rows, filled, lines, raw.tell() / raw.size())
                yield replace(batch, ends_in_total=_ends_in_total(whole, filled))
        if ragged:
            yield self._batch(table[:0], np.arange(0), None, list(ragged), 1.0)

    def place(self, row: int) -> str:
        with self.source.opened() as (_, content):
            line = self._layout.skipped + 1 + row
            for block in self._blocks(content):
                line += int((block.inner_breaks < row).sum())
                row -= len(block.content.splitlines()) - len(block.inner_breaks)
                if row < 0:
                    break
        return f"line {line} of {self.path}"

    def _blocks(self, content: pa.NativeFile) -> Iterator[Block]:
        content.read(self._start)
        splitter = Splitter(self._layout.separator, len(self.names), self.source.notation.quotes)
        n_blocks = 0
        try:
            for block in splitter.blocks(content.read):
                n_blocks += 1
                yield block
        except QuoteError as error:
            with self.source.opened() as (_, again):
                earlier = islice(self._blocks(again), n_blocks)
                line = error.line + sum(len(block.content.splitlines()) for block in earlier)
            place = f"line {self._layout.skipped + 1 + line} of {self.path}"
            raise DataFileError(f"Cannot read {place}: {error}.") from None

    def _parsed(
        self, blocks: Iterator[Block], schema: pa.Schema, ragged: deque[Any]
    ) -> Iterator[pa.RecordBatch]:
        """Lines with too many or too few cells go to `ragged`, each with its row as its number."""
        done = 0

        def note(line: Any) -> str:
            ragged.append(line._replace(number=done + line.number - 1))
            skipped.append(line)
            return "skip"

        parsing = arrow_csv.ParseOptions(
            delimiter=self._layout.separator,
            quote_char=self.source.notation.quotes is not False and '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=note,
        )
        conversion = arrow_csv.ConvertOptions(
            column_types=schema,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        # With threads, Arrow would not number the ragged lines.
        reading = arrow_csv.ReadOptions(use_threads=False, column_names=schema.names)
        for block in blocks:
            skipped: list[Any] = []
            reading.block_size = len(block.content) + 1
            try:
                table = arrow_csv.read_csv(
                    pa.py_buffer(block.content), reading, parsing, conversion
                )
            except pa.ArrowInvalid:
                block.content.decode()  # a ragged line in another encoding never reaches `note`
                raise
            if len(ragged) >= _MOST_RAGGED_LINES_HELD:
                raise DataFileError(
                    f"Cannot read {self.place(ragged[0].number)}: {self._complaint(ragged[0])} "
                    "Most of the lines after it do not fit the header either."
                )
            done += len(table) + len(skipped)
            yield from table.to_batches()

    def _complaint(self, line: Any) -> str:
        count = f"{line.actual_columns} cell{'s' * (line.actual_columns != 1)}"
        return f"it has {count}, and the header has {len(self.names)}: {line.text[:80]!r}."

    def _number(self, start: int, count: int, ragged: deque[Any]) -> tuple[np.ndarray, list[Any]]:
        """The rows of the next `count` whole records, and the ragged lines among them."""
        lines: list[Any] = []
        while ragged and ragged[0].number <= start + count + len(lines):
            lines.append(ragged.popleft())
        holes = [line.number - start for line in lines]
        return np.delete(np.arange(start, start + count + len(lines)), holes), lines

    def _batch(
        self,
        table: pa.Table,
        rows: np.ndarray,
        filled: np.ndarray | None,
        ragged: Sequence[Any],
        share: float,
    ) -> Batch:
        broken = [
            InputError(self._complaint(line), row=line.number, value=line.text)
            for line in ragged
            if not _NO_DATA.fullmatch(line.text.replace(self._layout.separator, "").strip())
        ]
        empty = len(ragged) - len(broken)
        if filled is not None:
            table, rows, empty = table.filter(filled), rows[filled], empty + int((~filled).sum())
        return Batch(table, rows, share, broken, empty)


def _filled(table: pa.Table) -> np.ndarray | None:
    """Which rows hold anything; None where all do."""
    if not all(column.null_count for column in table.columns):
        return None
    return np.logical_or.reduce([column.is_valid().to_numpy() for column in table.columns])


def _without_headers(
    filled: np.ndarray | None, table: pa.Table, names: Sequence[str]
) -> np.ndarray | None:
    """Files that were joined end to end have their header in the middle too."""
    j = max((j for j, name in enumerate(names) if name), default=0)
    is_header = pc.equal(table.column(j), pa.scalar(names[j]).cast(table.column(j).type))
    if not j or names[j].isdigit() or not pc.any(is_header).as_py():
        return filled
    for column, name in zip(table.columns, names):
        spellings = pa.array([name, f"\ufeff{name}", f'\ufeff"{name}"', name or None], pa.string())
        is_header = pc.and_(is_header, pc.is_in(column, spellings.cast(column.type)))
    is_row = ~is_header.fill_null(False).to_numpy()
    return is_row if filled is None else is_row & filled


def _ends_in_total(table: pa.Table, filled: np.ndarray | None) -> bool:
    """Whether the last row that holds anything starts with a word such as Total."""
    rows = range(len(table)) if filled is None else np.flatnonzero(filled)
    cells = (column[rows[-1]] for column in table.itercolumns() if len(rows))
    first = next((cell.as_buffer().to_pybytes() for cell in cells if cell.is_valid), b"")
    return bool(_TOTAL.fullmatch(first))


def _unspaced(column: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.replace_substring_regex(column, "^ ", "")
    return pc.if_else(pc.equal(column, " "), None, text)


class Writer:
    def __init__(self, sink: pa.NativeFile, schema: pa.Schema, suffix: str) -> None:
        options = arrow_csv.WriteOptions(delimiter="\t" if suffix == ".tsv" else ",")
        self._writer = arrow_csv.CSVWriter(
            sink, _spelt(schema.empty_table()).schema, write_options=options
        )
        self.close = self._writer.close

    def write(self, table: pa.Table) -> None:
        self._writer.write_table(_spelt(table))


def _spelt(table: pa.Table) -> pa.Table:
    """Arrow would write a duration as a count with no unit."""
    for j, field in enumerate(table.schema):
        if pa.types.is_nested(field.type):
            raise OSError(f"CSV cannot hold column {field.name!r}, of type {field.type}")
        if pa.types.is_duration(field.type):
            cells = table.column(j).to_pandas().to_numpy(object)
            text = pa.array([None if cell is pd.NaT else str(cell) for cell in cells], pa.string())
            table = table.set_column(j, field.name, text)
    return table
