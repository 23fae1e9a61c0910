"""A file of rows as pandas frames, for an original that is to be converted or compared."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from tabonnx.batch import cells
from tabonnx.batch.columns import by_position, match_columns
from tabonnx.batch.formats import Request, open_reader
from tabonnx.batch.labels import LabelReader
from tabonnx.batch.notation import Notation
from tabonnx.batch.outputs import pandas_metadata
from tabonnx.errors import InputError
from tabonnx.runtime.labels import Labels
from tabonnx.schema import TEXT, Field

_OPEN = "open"  # the kind of a column whose type is left to its cells


def read_frames(
    path: Path,
    notation: Notation,
    *,
    columns: Sequence[str] | None,
    fields: Mapping[str, Field],
    labels: Mapping[str, Labels],
    width: int | None = None,
    size: int,
) -> Iterator[pd.DataFrame]:
    """Each is indexed by the rows' places in the file.

    Without `columns`, it has all but an index, which must be `width` if that is given. A column
    of a text file that is not in `fields` gets the type that pandas would give it.
    """
    header = columns or [str(j) for j in range(width or 0)]
    reader = open_reader(path, notation, header, columns is None and width is not None)
    found = (
        match_columns(columns, reader.names) if columns else by_position(reader.names, (), width)
    )
    names = dict(zip(found, columns or found))
    match_columns(list(fields), list(names.values()))
    for batch in reader.batches(Request(found, {}, size)):
        if batch.broken:
            raise reader.located(batch.broken[0])
        table = pa.table([batch.table[name] for name in found], list(names.values()))
        frame = table.replace_schema_metadata(
            pandas_metadata(reader.pandas_entries(names))
        ).to_pandas()
        texts = {
            fields.get(name, Field(name, _OPEN, "float64")): cells.as_strings(table[name])
            for name in table.column_names
            if reader.textual and cells.is_text(table[name].type)
        }
        try:
            notation = cells.with_decimal(notation, texts)
            for field, text in texts.items():
                column = _typed(text, field, notation, guess=reader.spells_gaps)
                if column is None:
                    known = labels.get(field.name, Labels())
                    column = LabelReader(known, notation, reader.spells_gaps).read(text)[0]
                    column = column.cast(pa.string())
                frame[field.name] = column.to_pandas()
        except InputError as error:
            error.row = int(batch.rows[error.row or 0])
            raise reader.located(error) from None
        for name in frame.columns[frame.dtypes == TEXT]:
            # pandas 2 gives None here and NaN from its readers, and scikit-learn tells them apart.
            frame[name] = frame[name].where(frame[name].notna(), np.nan)
        yield frame.set_axis(batch.rows)


def _typed(text: pa.Array, field: Field, notation: Notation, guess: bool) -> pa.Array | None:
    """None for a column of text."""
    stated = field.kind != _OPEN
    if field.dtype == TEXT or not (stated or guess):
        return None
    for kind in [field.kind] if stated else ["integer", "bool"]:
        column, bad, reason = cells.parse(text, replace(field, kind=kind), notation)
        if bad is None or not bad.any():
            return _narrowed(column, text, replace(field, kind=kind), stated)
    if not stated:
        return None
    row = int(np.argmax(np.asarray(bad)))
    raise InputError(reason, column=field.name, row=row, value=text[row].as_py())


def _narrowed(column: pa.Array, text: pa.Array, field: Field, stated: bool) -> pa.Array:
    if field.kind == "bool":
        # The cast would make true of any other number, which is for the model to judge.
        is_bool = set(column.drop_null().unique().tolist()) <= {0, 1}
        return column.cast(pa.bool_()) if is_bool else column
    if field.kind == "float":
        return column.cast(pa.from_numpy_dtype(field.dtype))
    if field.kind == "integer" and not column.null_count:
        with suppress(pa.ArrowInvalid):
            return (column if stated else text).cast(pa.int64())
    return column
