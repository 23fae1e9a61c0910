"""One batch of a file, split into rows that are scored and rows that cannot be."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.batch import cells
from tabonnx.batch.formats import Reader
from tabonnx.batch.labels import LabelReader
from tabonnx.batch.notation import Notation
from tabonnx.batch.scorer import Scorer
from tabonnx.batch.summary import Counts
from tabonnx.errors import InputError
from tabonnx.schema import TEXT, Field

# By position in the batch: the name of the field at fault, if it is one field, and the reason.
Faults = dict[int, tuple[str | None, str]]

_ROWS_THAT_SETTLE_THE_DECIMAL = 10_000


class Screening:
    """Reads the columns that the model takes, and counts what it meets on the way."""

    def __init__(
        self,
        scorer: Scorer,
        fields: Mapping[str, Field],
        reader: Reader,
        notation: Notation,
        wide: set[str],
    ) -> None:
        self.scorer = scorer
        self.fields = fields
        self.notation = notation
        self.wide = wide
        self._textual = reader.textual
        self._labels = {
            name: LabelReader(scorer.labels(field), notation, reader.spells_gaps)
            for name, field in fields.items()
            if field.dtype == TEXT
        }
        self.counts = {name: Counts() for name in fields}
        for name, labels in self._labels.items():
            self.counts[name].unseen = 0 if labels.closed else None

    def read(self, raw: pa.Table) -> tuple[pa.Table, Faults]:
        """The model's table, with gaps in place of the cells that cannot be read."""
        written_out = {
            field: cells.as_strings(raw[name])
            for name, field in self.fields.items()
            if field.dtype != TEXT and cells.is_text(raw[name].type)
        }
        if self.notation.decimal is None and len(raw):
            first = {f: text[:_ROWS_THAT_SETTLE_THE_DECIMAL] for f, text in written_out.items()}
            self.notation = cells.with_decimal(self.notation, first)
        columns: dict[str, Any] = {}
        faults: Faults = {}
        for name, field in self.fields.items():
            column = raw[name]
            if field in written_out:
                column, bad, reason = cells.parse(written_out[field], field, self.notation)
                for row in () if bad is None else np.flatnonzero(bad).tolist():
                    faults.setdefault(row, (field.name, reason))
            elif field.dtype == TEXT and self._textual:
                column, respelt = self._labels[name].read(cells.as_strings(column))
                self.counts[name].respelt += respelt
            columns[field.name] = column
        return pa.table(columns), faults

    def score(self, raw: pa.Table, find_all: bool) -> tuple[pa.Table | None, Faults]:
        """The scores of the rows without a fault. Unless `find_all`, one fault ends the search."""
        table, faults = self.read(raw)
        if not faults:
            try:
                return self._score(table), {}
            except InputError as error:
                if error.row is None:
                    raise
                faults[error.row] = error.column, error.reason
        if not find_all:
            return None, faults
        for field in self.fields.values():
            for row, reason in _refused(table[field.name], partial(self.scorer.check, field=field)):
                faults.setdefault(row, (field.name, reason))
        rows = others(faults, len(table))
        for rejection in self.scorer.rejected(table.take(rows)):
            faults[int(rows[rejection.row])] = rejection.column, rejection.reason
        return self._score(table.take(others(faults, len(table)))), faults

    def _score(self, table: pa.Table) -> pa.Table:
        scores = self.scorer.score(table, self.wide)
        for (name, counts), column in zip(self.counts.items(), table.columns):
            counts.gaps += column.null_count
            if pa.types.is_floating(column.type):
                counts.gaps += sum(pc.is_nan(chunk).true_count for chunk in column.chunks)
            if counts.unseen is not None:
                counts.unseen += self._labels[name].count_unseen(column)
        return scores


def others(faults: Faults, n_rows: int) -> np.ndarray:
    return np.delete(np.arange(n_rows), list(faults))


def _refused(column: pa.ChunkedArray, check: Callable[[Any], None]) -> Iterator[tuple[int, str]]:
    """A check names only the first bad cell, so the distinct values are tried in halves."""
    try:
        check(column)
        return
    except InputError as error:
        if error.row is None or pa.types.is_nested(column.type):
            raise
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    reasons: dict[int, str] = {}
    pending = [(0, len(coded.dictionary))]
    while pending:
        start, stop = pending.pop()
        try:
            check(pa.chunked_array([coded.dictionary[start:stop]]))
        except InputError as error:
            bad = start + (error.row or 0)
            reasons[bad] = error.reason
            middle = (bad + 1 + stop) // 2
            parts = [(start, bad), (bad + 1, middle), (middle, stop)]
            pending += [(first, end) for first, end in parts if first < end]
    codes = coded.indices.to_numpy()
    for row in np.flatnonzero(np.isin(codes, list(reasons))).tolist():
        yield row, reasons[codes[row]]
