"""One batch of a file, split into rows that are scored and rows that cannot be."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.batch import cells
from tabonnx.batch.formats import Batch, Reader
from tabonnx.batch.labels import LabelReader
from tabonnx.batch.scorer import Scorer
from tabonnx.batch.summary import Counts
from tabonnx.errors import InputError
from tabonnx.schema import TEXT, Field

# By position in the batch: the name of the field at fault, if it is one field, and the reason.
Faults = dict[int, tuple[str | None, str]]


class Screening:
    """Reads the columns that the model takes, and counts what it meets on the way."""

    def __init__(
        self,
        scorer: Scorer,
        fields: Mapping[str, Field],
        reader: Reader,
        wide: set[str],
    ) -> None:
        self.scorer = scorer
        self.fields = fields
        self._sums: Counter[str] | None = Counter() if reader.spells_gaps else None
        self._cells = cells.CellReader(reader, fields)
        self.wide = wide
        self._textual = reader.textual
        self._labels = {
            name: LabelReader(scorer.labels(field), reader.source.notation, reader.spells_gaps)
            for name, field in fields.items()
            if field.dtype == TEXT
        }
        self.counts = {name: Counts() for name in fields}
        for name, labels in self._labels.items():
            self.counts[name].unseen = 0 if labels.closed else None

    def read(self, raw: pa.Table) -> tuple[pa.Table, Faults]:
        """The model's table, with gaps in place of the cells that cannot be read."""
        parsed = self._cells.read(raw)
        columns: dict[str, Any] = {}
        faults: Faults = {}
        for name, field in self.fields.items():
            column = raw[name]
            if name in parsed:
                column, bad, reason = parsed[name]
                for row in () if bad is None else np.flatnonzero(bad).tolist():
                    faults.setdefault(row, (field.name, reason))
            elif field.dtype == TEXT and self._textual:
                column, respelt, doubts = self._labels[name].read(cells.as_strings(column))
                self.counts[name].respelt += respelt
                faults = {row: (field.name, reason) for row, reason in doubts.items()} | faults
            columns[field.name] = column
        return pa.table(columns), faults

    def score(self, batch: Batch, find_all: bool) -> tuple[pa.Table | None, Faults]:
        """The scores of the rows without a fault. Unless `find_all`, one fault ends the search."""
        table, faults = self.read(batch.table)
        if self._ends_in_sums(table, batch.ends_in_total):
            faults[len(table) - 1] = None, "it is a row of totals. Remove it, or set --rejects."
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

    def _ends_in_sums(self, table: pa.Table, is_marked: bool) -> bool:
        """Whether a row that is marked as totals is so, for a firm too may be called Total."""
        if self._sums is None:
            return False
        numbers = {n: c for n, c in zip(self.fields, table.columns) if c.type == pa.float64()}
        for name, column in numbers.items():
            self._sums[name] += pc.sum(column).as_py() or 0
        if not is_marked:
            return False
        last = np.array([column[-1].as_py() for column in numbers.values()], float)
        sums = [self._sums[name] for name in numbers]
        is_sum = np.isclose(2 * last, sums, rtol=1e-3, atol=0) & (last != 0)
        return bool(is_sum.any()) or not any(column[-1].is_valid for column in table.columns)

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
