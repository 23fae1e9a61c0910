"""A file of rows as pandas frames, for an original that is to be converted or compared."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tabonnx.batch import cells
from tabonnx.batch.columns import by_position, match_columns
from tabonnx.batch.formats import Batch, open_reader
from tabonnx.batch.notation import Notation
from tabonnx.errors import InputError
from tabonnx.runtime.labels import Labels
from tabonnx.schema import TEXT, Field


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
    for batch in reader.batches(found, {}, size, False):
        try:
            if batch.broken:
                raise batch.broken[0]
            table = pa.table([batch.table[name] for name in found], list(names.values()))
            texts = {
                fields.get(name, Field(name, "", "float64")): cells.as_strings(table[name])
                for name in table.column_names
                if reader.textual and cells.is_text(table[name].type)
            }
            numbers = {f: text for f, text in texts.items() if f.dtype != TEXT and not f.unit}
            notation = cells.with_decimal(notation, numbers)
            frame = table.replace_schema_metadata(reader.metadata(names)).to_pandas()
            for field, text in texts.items():
                words = cells.LabelReader(
                    labels.get(field.name, Labels()), notation, reader.spells_gaps
                )
                typed = _typed(text, field, notation, batch, guess=reader.spells_gaps)
                column = words.read(text)[0].cast(pa.string()) if typed is None else typed
                frame[field.name] = column.to_pandas()
        except InputError as error:
            error.reason += f" See {reader.place(error.row or 0)}."
            raise
        for name in frame.columns[frame.dtypes == TEXT]:
            # pandas 2 gives None here and NaN from its readers, and scikit-learn tells them apart.
            frame[name] = frame[name].where(frame[name].notna(), np.nan)
        yield frame.set_axis(batch.rows)


def _typed(text: pa.Array, field: Field, notation: Notation, batch: Batch, guess: bool) -> Any:
    """None for a column of text. A field of no kind is one whose type is open."""
    if field.dtype == TEXT or not (field.kind or guess):
        return None
    for kind in [field.kind] if field.kind else ["integer", "bool"]:
        column, bad, reason = cells.parse(text, replace(field, kind=kind), notation)
        if bad is None or not bad.any():
            return _narrowed(column, text, replace(field, kind=kind), stated=bool(field.kind))
    if not field.kind:
        return None
    row = int(np.argmax(np.asarray(bad)))
    raise InputError(reason, column=field.name, row=int(batch.rows[row]), value=text[row].as_py())


def _narrowed(column: pa.Array, text: pa.Array, field: Field, stated: bool) -> pa.Array:
    if field.kind == "bool":
        return column.cast(pa.bool_())
    if field.kind == "float":
        return column.cast(pa.from_numpy_dtype(field.dtype))
    if field.kind == "integer" and not column.null_count:
        with suppress(pa.ArrowInvalid):
            return (column if stated else text).cast(pa.int64())
    return column
