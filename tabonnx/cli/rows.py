"""A file of rows, in the container and the dtypes that an original takes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from tabonnx.batch.notation import Notation
from tabonnx.batch.samples import FrameReader
from tabonnx.cli.readings import as_fitted
from tabonnx.errors import SchemaError
from tabonnx.runtime.conditions import check_absent_columns
from tabonnx.runtime.labels import labels_by_input
from tabonnx.runtime.model import Model
from tabonnx.schema import field_of_dtype

_SAMPLE_ROWS = 10_000
_ROWS_VERIFIED_AT_ONCE = 100_000


def read_sample(path: Path, original: Any, notation: Notation, dtypes: Sequence[str]) -> Any:
    """The first rows of the file, as the original was fitted: a frame, a series or an array."""
    stated = dict(map(_stated_dtype, dtypes))
    fitted = getattr(original, "feature_names_in_", None)
    width = getattr(original, "n_features_in_", None) if fitted is None else None
    reader = FrameReader(
        path,
        notation,
        columns=None if fitted is None else [str(name) for name in fitted],
        fields={name: field_of_dtype(name, _read_as(dtype)) for name, dtype in stated.items()},
        labels={},
        width=width,
    )
    sample = next(reader.frames(_SAMPLE_ROWS))
    for name, dtype in stated.items():
        try:
            sample[name] = _as_dtype(sample[name], dtype)
        except (ValueError, TypeError) as error:
            raise SchemaError(f"Column {name!r} cannot be read as {dtype}: {error}") from error

    def contain(rows: pd.DataFrame) -> Any:
        if fitted is None and width is None and hasattr(original, "fit") and rows.shape[1] == 1:
            return rows.iloc[:, 0]  # a text vectorizer takes the texts themselves
        return rows if width is None else rows.to_numpy()

    if len(sample) and (second := reader.second_readings(sample, _SAMPLE_ROWS)):
        sample = as_fitted(sample, second, original, contain)
    return contain(sample)


def read_rows(path: Path, model: Model, notation: Notation) -> Iterator[tuple[Any, pd.Index]]:
    """All of the file in parts, typed as the model says, each with its rows' places."""
    columns, width = model.metadata.columns, model.metadata.inputs[0].width
    reader = FrameReader(
        path,
        replace(notation, exact_labels=True),
        columns=columns,
        fields=model.schema if columns else {},
        labels=labels_by_input(model.proto, model.metadata.gap_words),
        width=None if columns else width or 1,
    )
    check_absent_columns(model.metadata, reader.file_names)
    for frame in (frame for frame in reader.frames(_ROWS_VERIFIED_AT_ONCE) if len(frame)):
        yield frame if columns else frame.to_numpy() if width else frame.iloc[:, 0], frame.index


def _stated_dtype(option: str) -> tuple[str, Any]:
    name, _, dtype = option.rpartition("=")
    try:
        if name:
            return name, pd.api.types.pandas_dtype(dtype)
    except TypeError:
        pass
    raise SchemaError(
        f"Cannot read --dtype {option}. Write COLUMN=DTYPE, with a pandas dtype such as str, "
        "category, float32 or datetime64[us]."
    )


def _read_as(dtype: Any) -> Any:
    return "str" if isinstance(dtype, pd.CategoricalDtype) else dtype


def _as_dtype(column: pd.Series, dtype: Any) -> pd.Series:
    # Before pandas 3, `str` would turn a gap into the word.
    return column.astype(dtype).mask(column.isna()) if dtype.kind == "U" else column.astype(dtype)
