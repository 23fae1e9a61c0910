"""CSV. Arrow splits the rows, and every cell is read as text."""

from __future__ import annotations

import csv
import io
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from tabonnx.batch.formats import base
from tabonnx.batch.formats.base import Batch, Request, SourceFile, regrouped
from tabonnx.batch.formats.csv_layout import layout_of
from tabonnx.errors import DataFileError, InputError

_BLOCK_BYTES = 1 << 20  # also the longest row
_LINES_SEARCHED = 200
_MOST_RAGGED_LINES_HELD = 400_000


class Reader(base.Reader):
    textual = spells_gaps = True

    def __init__(self, source: SourceFile) -> None:
        super().__init__(source)
        with self._text() as text:
            lines = [text.readline(_BLOCK_BYTES) for _ in range(_LINES_SEARCHED)]
        if not "".join(lines).strip():
            raise DataFileError(f"Cannot read {self.path}: the file is empty.")
        if "\0" in lines[0]:
            raise UnicodeError
        layout = layout_of(lines, source)
        self.names, self.separator = layout.names, layout.separator
        self._skipped, self._spaced = layout.skipped, layout.spaced
        self._has_rows = any(lines[self._skipped :]) or self._skipped == len(lines)

    def _batches(self, request: Request) -> Iterator[Batch]:
        names = request.names
        positions = [self.names.index(name) for name in names]
        # The others are not decoded, but they tell an empty row from a row of gaps.
        schema = pa.schema(
            (str(j), pa.string() if j in positions else pa.binary()) for j in range(len(self.names))
        )
        ragged: deque[Any] = deque()
        with self.source.opened() as (raw, content):
            blocks = self._blocks(content, schema, ragged) if self._has_rows else ()
            done, last = 0, None
            for table in regrouped(blocks, schema, request.size):
                rows, lines = self._number(done, len(table), ragged)
                done += len(rows) + len(lines)
                last = (rows[-1], table.column(-1)[-1:].cast(pa.binary())) if len(table) else last
                filled = _filled(table)
                table = table.select(positions).rename_columns(names)
                if self._spaced:
                    table = pa.table([_unspaced(column) for column in table.columns], names)
                yield self._batch(table, rows, filled, lines, raw.tell() / raw.size())
        if (
            not ragged
            and last is not None
            and last[0] == done - 1
            and (last[1][0].as_py() or b"").count(b"\n")
        ):
            self._require_closed_quote(int(last[0]))
        if ragged:
            yield self._batch(table[:0], np.arange(0), None, list(ragged), 1.0)

    def place(self, row: int) -> str:
        with self._text() as text:
            records = csv.reader(islice(text, self._skipped, None), delimiter=self.separator)
            try:
                deque(islice(records, row), 0)
            except (csv.Error, UnicodeError):  # a cell over the module's limit, say
                return str(self.path)
            return f"line {self._skipped + records.line_num + 1} of {self.path}"

    @contextmanager
    def _text(self) -> Iterator[io.TextIOWrapper]:
        with self.source.opened() as (_, content):
            yield self.source.decoded(content)

    def _blocks(
        self, content: pa.NativeFile, schema: pa.Schema, ragged: deque[Any]
    ) -> Iterator[pa.RecordBatch]:
        def note(line: Any) -> str:
            ragged.append(line)
            return "skip" if len(ragged) < _MOST_RAGGED_LINES_HELD else "error"

        try:
            yield from self._open(content, schema, note)
        except pa.ArrowInvalid as error:
            if len(ragged) >= _MOST_RAGGED_LINES_HELD:
                first = ragged[0]
                raise DataFileError(
                    f"Cannot read {self.place(self._row_of(first))}: {self._complaint(first)} "
                    "Most of the lines after it do not fit the header either."
                ) from error
            if "straddl" in str(error):
                raise OSError("a row is longer than 1 MiB, or a quote is never closed") from error
            raise

    def _open(self, content: pa.NativeFile, schema: pa.Schema, note: Callable[[Any], str]) -> Any:
        return arrow_csv.open_csv(
            content,
            arrow_csv.ReadOptions(
                use_threads=False,  # or it would not number the ragged lines
                block_size=_BLOCK_BYTES,
                skip_rows=self._skipped,
                column_names=schema.names,
                encoding=self.source.notation.encoding,
            ),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=note,
            ),
            arrow_csv.ConvertOptions(
                column_types=schema,
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )

    def _row_of(self, line: Any) -> int:
        return line.number - 1 - self._skipped

    def _complaint(self, line: Any) -> str:
        count = f"{line.actual_columns} cell{'s' * (line.actual_columns != 1)}"
        return f"it has {count}, and the header has {len(self.names)}: {line.text[:80]!r}."

    def _number(self, start: int, count: int, ragged: deque[Any]) -> tuple[np.ndarray, list[Any]]:
        """The rows of the next `count` whole records, and the ragged lines among them."""
        lines: list[Any] = []
        while ragged and self._row_of(ragged[0]) <= start + count + len(lines):
            lines.append(ragged.popleft())
        holes = [self._row_of(line) - start for line in lines]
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
            InputError(self._complaint(line), row=self._row_of(line), value=line.text)
            for line in ragged
            if line.text.replace(self.separator, "").strip()
        ]
        empty = len(ragged) - len(broken)
        if filled is not None:
            table, rows, empty = table.filter(filled), rows[filled], empty + int((~filled).sum())
        return Batch(table, rows, share, broken, empty)

    def _require_closed_quote(self, row: int) -> None:
        """Arrow reads all that follows an unclosed quote as one cell, without complaint."""
        with self._text() as text:
            if not deque(filter(str.strip, text), 1)[0].rstrip().endswith('"'):
                raise DataFileError(f"Cannot read {self.place(row)}: a quote is never closed.")


def _filled(table: pa.Table) -> np.ndarray | None:
    """Which rows hold anything; None where all do."""
    if not all(column.null_count for column in table.columns):
        return None
    return np.logical_or.reduce([column.is_valid().to_numpy() for column in table.columns])


def _unspaced(column: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.replace_substring_regex(column, r'^ (?:"(.*)"$)?', r"\1")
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
