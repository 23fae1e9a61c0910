"""The columns of one file, which settle between them how its numbers and dates are written."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from tabonnx.batch.cells.base import ColumnReader, Parsed, as_strings, is_text
from tabonnx.batch.cells.numbers import NumberColumn
from tabonnx.batch.cells.times import TimeColumn
from tabonnx.schema import TEXT, Field

if TYPE_CHECKING:
    from tabonnx.batch.formats import Reader


class CellReader:
    """`fields` are by the file's own column names."""

    def __init__(self, reader: Reader, fields: Mapping[str, Field]) -> None:
        self._reader = reader
        self._fields = {name: field for name, field in fields.items() if field.dtype != TEXT}
        self._columns = {name: self._column(name) for name in self._fields}

    def read(self, table: pa.Table) -> dict[str, Parsed]:
        """The columns that come as text. An `InputError` if a cell can be read in two ways."""
        texts = self._texts(table)
        plain = {name: self._columns[name].plainly(text) for name, text in texts.items()}
        for name in (name for name in texts if plain[name] is None):
            self._columns[name].observe(texts[name], wholly=False)
        if doubtful := self._unsettled():
            self._look_through_the_file(doubtful)
        if doubtful := self._unsettled():
            raise self._columns[doubtful[0]].doubt(texts[doubtful[0]])
        return {name: plain[name] or self._columns[name].parse(t) for name, t in texts.items()}

    def _column(self, name: str) -> ColumnReader:
        field, notation = self._fields[name], self._reader.source.notation
        if field.unit:
            return TimeColumn(field, notation)
        if name in self._reader.own_numbers:
            notation = replace(notation, decimal=".", thousands=None)
        return NumberColumn(field, notation, self._reader.separator)

    def _texts(self, table: pa.Table) -> dict[str, pa.Array]:
        kinds = dict(zip(table.column_names, table.schema.types))
        return {
            name: as_strings(table[name])
            for name, field in self._fields.items()
            if is_text(kinds[name]) or (field.unit and pa.types.is_integer(kinds[name]))
        }

    def _unsettled(self) -> list[str]:
        votes: Counter[str] = Counter()
        for column in self._columns.values():
            votes.update(column.votes)
        return [name for name, c in self._columns.items() if not c.settle(votes - c.votes)]

    def _look_through_the_file(self, doubtful: list[str]) -> None:
        """The cell that settles a doubt may come much later, as in a file sorted by date."""
        scout = CellReader(self._reader, self._fields)
        for table in self._reader.tables(self._fields):
            for name, text in scout._texts(table).items():
                scout._columns[name].observe(text, wholly=True)
            scout._unsettled()
            if all(scout._columns[name].way for name in doubtful):
                break
        for name in doubtful:
            column = self._columns[name]
            column.way = column.way or scout._columns[name].way
