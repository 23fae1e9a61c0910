"""A file of rows as pandas frames, for an original that is to be converted or compared."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.batch import cells
from tabonnx.batch.columns import by_position, match_columns
from tabonnx.batch.formats import Batch, Expected, Request, open_reader
from tabonnx.batch.labels import LabelReader
from tabonnx.batch.notation import Notation
from tabonnx.batch.outputs import pandas_metadata
from tabonnx.errors import InputError
from tabonnx.runtime.labels import Labels
from tabonnx.schema import TEXT, Field

_UNIT = pd.to_datetime(["2000-01-01"]).unit  # that this pandas gave the dates of fitting
_TIMES = (pa.timestamp(_UNIT), pa.timestamp(_UNIT, "UTC"))


class FrameReader:
    """Without `columns`, it reads all but an index, which must be `width` if that is given.

    A column of a CSV file that is not in `fields` is numbers or bools if all its cells are.
    """

    def __init__(
        self,
        path: Path,
        notation: Notation,
        *,
        columns: Sequence[str] | None,
        fields: Mapping[str, Field],
        labels: Mapping[str, Labels],
        width: int | None = None,
    ) -> None:
        header = columns or [str(j) for j in range(width or 0)]
        known = {label for column in labels.values() for label in column.known}
        expected = Expected(header, columns is None and width is not None, (), known or None)
        self._reader = reader = open_reader(path, notation, expected)
        self.file_names = reader.names
        found = (
            match_columns(columns, reader.names)
            if columns
            else by_position(reader.names, (), width)
        )
        self._names = dict(zip(found, columns or found))
        match_columns(list(fields), list(self._names.values()))
        self._stated = {own: fields[name] for own, name in self._names.items() if name in fields}
        self._labels = labels

    def frames(self, size: int) -> Iterator[pd.DataFrame]:
        """Each is indexed by the rows' places in the file."""
        typed: dict[str, Field] | None = None
        for batch in self._batches(size):
            if typed != (needed := self._guesses(batch.table) | self._stated):
                typed, reader = needed, cells.CellReader(self._reader, needed)
            try:
                parsed = reader.read(batch.table) if self._reader.textual else {}
                table = pa.table(
                    [
                        self._column(batch.table[n], n, parsed.get(n), typed.get(n))
                        for n in self._names
                    ],
                    list(self._names.values()),
                    metadata=pandas_metadata(self._reader.pandas_entries(self._names)),
                )
            except InputError as error:
                error.row = int(batch.rows[error.row or 0])
                raise self._reader.located(error) from None
            yield _as_frame(table, batch.rows)

    def second_readings(self, first: pd.DataFrame, size: int) -> dict[str, pd.Series]:
        """For the `first` frame of a text file: numbers as text, and text as dates or with NA."""
        if not self._reader.textual:
            return {}
        table, found = next(self._batches(size)).table, {}
        for own, name in self._names.items():
            if own in self._stated or not cells.is_text(table[own].type):
                continue
            text = cells.as_strings(table[own])
            gaps = pa.array(first[name].isna().to_numpy())
            column = cells.with_gaps(
                text, gaps if first[name].dtype.kind != "O" else pc.equal(text, "")
            )
            for kind in _TIMES if first[name].dtype.kind == "O" else ():
                with suppress(pa.ArrowInvalid):
                    column = cells.with_gaps(text, gaps).cast(kind)
            second = _as_frame(pa.table({name: column}), first.index)[name]
            if second.count() and not second.equals(first[name]):
                found[name] = second
        return found

    def _batches(self, size: int) -> Iterator[Batch]:
        for batch in self._reader.batches(Request(list(self._names), {}, size)):
            if batch.broken:
                raise self._reader.located(batch.broken[0])
            yield batch

    def _guesses(self, table: pa.Table) -> dict[str, Field]:
        found = {}
        for own, name in self._names.items() if self._reader.spells_gaps else ():
            if own not in self._stated and (kind := self._kind_of(cells.as_strings(table[own]))):
                found[own] = Field(name, kind, "float64")
        return found

    def _kind_of(self, text: pa.Array) -> str | None:
        notation, field = self._reader.source.notation, Field("", "float", "float64")
        words = pc.ascii_lower(pc.utf8_trim_whitespace(text))
        n_flags = pc.is_in(words, pa.array(["true", "false"])).true_count
        n_gaps = text.null_count + pc.is_in(text, pa.array(notation.gaps, pa.string())).true_count
        if n_flags:
            return "bool" if n_flags + n_gaps == len(text) else None
        for mark in notation.stated_decimal or ".,":
            bad = cells.NumberColumn(field, replace(notation, decimal=mark), None).parse(text)[1]
            if bad is None or not bad.any():
                return "float"
        return None

    def _column(
        self, raw: pa.ChunkedArray, own: str, parsed: cells.Parsed | None, field: Field | None
    ) -> pa.Array | pa.ChunkedArray:
        if not (self._reader.textual and (parsed or cells.is_text(raw.type))):
            return raw
        text = cells.as_strings(raw)
        if parsed is None or field is None:
            known = self._labels.get(self._names[own], Labels())
            labels = LabelReader(known, self._reader.source.notation, self._reader.spells_gaps)
            return labels.read(text)[0].cast(pa.string())
        column, bad, reason = parsed
        if bad is not None and bad.any():
            row = int(bad.argmax())
            raise InputError(reason, column=field.name, row=row, value=text[row].as_py())
        if field.kind == "bool":
            # The cast would make true of any other number, which is for the model to judge.
            is_bool = set(column.drop_null().unique().tolist()) <= {0, 1}
            return column.cast(pa.bool_()) if is_bool else column
        is_stated = own in self._stated
        if not column.null_count and (field.kind == "integer" or not is_stated):
            with suppress(pa.ArrowInvalid):
                return (column if is_stated else text).cast(pa.int64())
        return column.cast(pa.from_numpy_dtype(field.dtype)) if field.kind == "float" else column


def _as_frame(table: pa.Table, index: np.ndarray | pd.Index) -> pd.DataFrame:
    frame = table.to_pandas()
    for name in frame.columns[frame.dtypes == TEXT]:
        # pandas 2 gives None here and NaN from its readers, and scikit-learn tells them apart.
        frame[name] = frame[name].where(frame[name].notna(), np.nan)
    return frame.set_axis(index)
