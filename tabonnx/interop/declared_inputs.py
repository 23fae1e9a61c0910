"""From skl2onnx's `initial_types` to a sample that the model takes, and to our own inputs."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame import Column
from tabonnx.frame.source import rows_of
from tabonnx.graph import Value
from tabonnx.graph.elementwise import tensor_dtype
from tabonnx.graph.values import dtype_and_shape, placeholder
from tabonnx.interop.made_up_rows import made_up_columns, words_for_gaps
from tabonnx.interop.tensor_types import ROWS
from tabonnx.registry.originals import call_original, is_list_of_arrays
from tabonnx.schema import BOOL, FLOAT32, FLOAT64, MISSING, TEXT, Field, example_rows, field_of

InitialTypes = list[tuple[Any, Any]]


def types_with_rows(X: Any, initial_types: InitialTypes) -> InitialTypes:
    """Copies of the types, each carrying its part of `X`."""
    table = pd.DataFrame(rows_of(X, example_rows(X)))
    typed, start = [], 0
    for name, kind in initial_types:
        shape = list(getattr(kind, "shape", None) or ())
        width = (shape[1] or table.shape[1]) if len(shape) == 2 else 1
        named = width == 1 and isinstance(X, pd.DataFrame) and name in table.columns
        rows = table[[name]] if named else table.iloc[:, start : start + width]
        typed.append((name, kind := copy.copy(kind)))
        if rows.shape[1] == width:
            setattr(kind, ROWS, rows)
        start += width
    return typed


@dataclass(frozen=True)
class DeclaredInputs:
    ports: list[Value]  # one for each of the types
    table: pd.DataFrame  # a column for each of their columns, in order
    sample: Any  # the same rows, as the model takes them
    gap_words: dict[Any, str]  # by column, a text that also stands for a gap

    @classmethod
    def of(cls, model: Any, method: str, initial_types: InitialTypes) -> DeclaredInputs:
        ports = [_port(f"input {i}", model, *entry) for i, entry in enumerate(initial_types)]
        dtypes = [tensor_dtype(dtype) for dtype in column_dtypes(ports)]
        given = [getattr(kind, ROWS, None) for _, kind in initial_types]
        has_rows = all(rows is not None and len(rows) for rows in given)
        failures = []
        for names in _namings(model, initial_types, len(dtypes), given if has_rows else []):
            if has_rows:
                cells = [column for rows in given for _, column in rows.items()]  # type: ignore[union-attr]
                columns = [_as_declared(*pair) for pair in zip(cells, dtypes, strict=True)]
            else:
                columns = made_up_columns(model, names or range(len(dtypes)), dtypes)
            table = pd.concat(columns, axis=1).set_axis(names or range(len(dtypes)), axis=1)
            for sample in _containers(table, names is not None, dtypes):
                try:
                    rows = _rows_taken(model, method, sample, all_or_none=has_rows)
                except Exception as error:
                    failures.append(error)
                else:
                    words = words_for_gaps(model, list(table.columns))
                    return cls(ports, table.iloc[rows], rows_of(sample, rows), words)
        origin = "the given rows" if has_rows else "any row made up from initial_types"
        raise ConversionError(
            f"The model does not take {origin} ({type(failures[0]).__name__}: {failures[0]}). "
            "Pass initial_types=tabonnx.infer_schema(df).initial_types() for rows that it takes."
        ) from failures[0]

    def value_for(self, field: Field) -> Value:
        """One input of the converted model."""
        values = [
            column.astype(tensor_dtype(column.dtype))
            for port in self.ports
            for column in (graph.columns_of(port) if len(port.shape) == 2 else [port])
        ]
        for j, name in enumerate(self.table.columns):
            if name in self.gap_words and values[j].dtype == TEXT:
                values[j] = graph.substitute(values[j], self.gap_words[name], MISSING[TEXT])
        if isinstance(self.sample, pd.DataFrame):
            values = [values[[*map(str, self.table.columns)].index(field.name)]]
        if field.dtype.kind == "f":
            values = [Column.of(value).as_float(field.dtype).value for value in values]
        return (values[0] if field.width is None else graph.matrix(values)).astype(field.dtype)

    def tensors(self) -> list[np.ndarray]:
        """The rows, for each port."""
        columns = (column for _, column in self.table.items())
        return [
            np.column_stack([_tensor(next(columns), port.dtype) for _ in range(_width(port))])
            .reshape(-1, *port.shape[1:])
            for port in self.ports
        ]  # fmt: skip


def _port(name: str, model: Any, label: Any, kind: Any) -> Value:
    tensor = kind.to_onnx_type().tensor_type
    if not tensor.elem_type or len(tensor.shape.dim) > 2:
        raise ConversionError(f"Input {label!r} must be a tensor of one or two dimensions.")
    dtype, shape = dtype_and_shape(tensor)
    if shape is not None and len(shape) == 1:
        return placeholder(name, dtype, (None,))
    rows = getattr(kind, ROWS, None)
    fitted = getattr(model, "n_features_in_", 1) if rows is None else rows.shape[1]
    return placeholder(name, dtype, (None, (shape and shape[1]) or int(fitted)))


def column_dtypes(ports: Sequence[Value]) -> list[np.dtype]:
    return [port.dtype for port in ports for _ in range(_width(port))]


def _width(port: Value) -> int:
    return (port.shape[1] or 1) if len(port.shape) == 2 else 1


def _namings(
    model: Any, initial_types: InitialTypes, width: int, given: Sequence[Any]
) -> Iterator[list[Any] | None]:
    """What the columns may be called; None for an array."""
    fitted = list(getattr(model, "feature_names_in_", ()))
    labels = [label for rows in given for label in rows.columns]
    if labels and labels != list(range(width)) and len(set(labels)) == width:
        yield labels
    elif len(initial_types) == width and (width > 1 or fitted):
        yield [name for name, _ in initial_types]
    if len(fitted) == width:
        yield fitted
    yield None
    if width == len(initial_types) == 1:
        yield [initial_types[0][0]]


def _containers(table: pd.DataFrame, named: bool, dtypes: list[np.dtype]) -> Iterator[Any]:
    """Some models take only the type of float that they were fitted on."""
    is_uniform = len({dtype == TEXT for dtype in dtypes}) == 1
    whole = table.to_numpy(np.result_type(*dtypes)) if is_uniform and not named else table
    yield whole
    if table.shape[1] == 1:
        yield table.iloc[:, 0]
    if TEXT not in dtypes:
        with suppress(TypeError, ValueError):  # it may hold dates
            yield from (whole.astype(dtype) for dtype in (FLOAT64, FLOAT32))


def _rows_taken(model: Any, method: str, sample: Any, all_or_none: bool) -> list[int]:
    def require_answers(rows: list[int]) -> None:
        # Twice, since a step that takes a frame for a list of texts gives one row.
        answer = call_original(model, method, rows_of(sample, rows * 2))
        if np.shape(answer[0] if is_list_of_arrays(answer) else answer)[0] != 2 * len(rows):
            raise ValueError("it does not give one row for each row")

    everything = list(range(len(sample)))
    try:
        require_answers(everything)
    except Exception:
        taken = [] if all_or_none else [row for row in everything if _passes(require_answers, row)]
        if not taken:
            raise
        return taken
    return everything


def _passes(test: Any, row: int) -> bool:
    try:
        test([row])
    except Exception:
        return False
    return True


def _as_declared(cells: pd.Series, dtype: np.dtype) -> pd.Series:
    cells = cells.reset_index(drop=True)
    if field_of(str(cells.name), cells).dtype == dtype:
        return cells.where(cells.notna(), False) if dtype == BOOL else cells  # it has no gap
    try:
        return cells.astype(object).map(str, "ignore") if dtype == TEXT else cells.astype(dtype)
    except (ValueError, TypeError) as error:
        raise ConversionError(f"Column {cells.name!r} cannot be {dtype}: {error}") from error


def _tensor(cells: pd.Series, dtype: np.dtype) -> np.ndarray:
    field = field_of("", cells)
    if field.unit:
        parse = pd.to_datetime if field.kind == "datetime" else pd.to_timedelta
        return np.asarray(parse(cells.astype(object)).dt.as_unit(field.unit).array.asi8)
    return np.where(cells.isna(), MISSING.get(dtype, 0), cells.to_numpy(object)).astype(dtype)
