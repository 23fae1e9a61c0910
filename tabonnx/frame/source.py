"""The sample as the inputs of a graph."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import SchemaError
from tabonnx.frame.column import Column, dtype_of
from tabonnx.frame.frame import Frame, describe
from tabonnx.graph import Value
from tabonnx.graph.values import placeholder
from tabonnx.schema import (
    BOOL,
    FLOAT64,
    TEXT,
    Field,
    column_names,
    example_rows,
    field_of,
    field_of_dtype,
    holds_decimals,
)

ARRAY_INPUT = "X"


class Source:
    """`frame` is what the model's first step sees."""

    def __init__(self, sample: Any, schema: Mapping[Any, Any] | None = None) -> None:
        self.fields: dict[str, Field] = {}
        self.dtypes: dict[str, Any] = {}
        self.decimals: set[str] = set()  # the columns that hold them
        self.inputs: list[Value] = []
        self._fixed = {
            str(name): spec if isinstance(spec, Field) else field_of_dtype(str(name), spec)
            for name, spec in (schema or {}).items()
        }
        self.sample = self._with_fixed_types(sample)
        container, labels, _ = describe(self.sample)
        self.columns = column_names(labels or []) if container == "frame" else None
        if self.columns is not None:
            columns = [self._column(n, c) for n, (_, c) in zip(self.columns, self.sample.items())]
        elif container in ("series", "vector"):
            name = ARRAY_INPUT if not labels or labels[0] is None else str(labels[0])
            columns = [self._column(name, pd.Series(self.sample))]
        else:
            columns = self._array_columns()
        if not self.inputs:
            raise SchemaError(f"No column of the sample has a tensor type. {columns[0].tensor}")
        # The original is always run on a copy, whose layout decides the order of its sums.
        example = rows_of(self.sample, example_rows(self.sample)).copy()
        self.frame = Frame(columns, labels, container, example)

    def _with_fixed_types(self, sample: Any) -> Any:
        if not isinstance(sample, pd.DataFrame):
            fixed = next(iter(self._fixed.values()), None)
            return sample if fixed is None else sample.astype(fixed.dtype)
        labels = dict(zip(column_names(sample.columns), sample.columns))
        sample = sample.copy(deep=False)
        for name, fixed in self._fixed.items():
            if name not in labels:
                raise SchemaError(f"The schema names column {name!r}, which the sample lacks.")
            column = sample[labels[name]]
            try:
                if _field_or_error(name, column) != replace(fixed, name=name):
                    cast = column.astype(dtype_of(fixed) if fixed.dtype != FLOAT64 else FLOAT64)
                    sample[labels[name]] = cast.map(str, "ignore") if fixed.dtype == TEXT else cast
            except (ValueError, TypeError) as error:
                raise SchemaError(f"Column {name!r} cannot be {fixed.tensor}: {error}") from error
        return sample

    def _column(self, name: str, cells: pd.Series) -> Column:
        field = _field_or_error(name, cells)
        if isinstance(field, SchemaError):
            return Column(field, cells.dtype)
        if field.dtype == BOOL and cells.dtype != BOOL and name not in self._fixed:
            field = replace(field, tensor="float64")  # a Bool tensor has no gap
        self.decimals.update([name] if holds_decimals(cells) else [])
        boxed = cells.dtype == TEXT and field.kind != "text"
        value = self._input(field, cells.dtype)
        column = Column(value, dtype_of(field) if boxed else cells.dtype, boxed=boxed)
        if field.kind in ("integer", "bool") and field.dtype != FLOAT64 and name not in self._fixed:
            floats = placeholder(name, FLOAT64, (None,), otherwise=column.as_float().value)
            return replace(column, floats=floats)
        return column

    def _array_columns(self) -> list[Column]:
        dtype = self.sample.dtype
        cells = self.sample.ravel() if dtype == TEXT else np.empty(0, dtype)
        try:
            field = replace(
                field_of(ARRAY_INPUT, pd.Series(cells, dtype=dtype)), width=self.sample.shape[1]
            )
        except SchemaError as error:
            raise SchemaError(f"{error} An array has one type: pass a DataFrame.") from error
        self.decimals.update(field.column_names if holds_decimals(pd.Series(cells)) else [])
        whole = self._input(field, dtype)
        boxed = dtype == TEXT and field.kind != "text"
        values = graph.columns_of(whole)
        floats: list[Any] = [None] * len(values)
        if field.kind in ("integer", "bool") and not self._fixed:
            as_floats = Column(whole, dtype_of(field)).as_float().value
            floats = graph.columns_of(
                placeholder(ARRAY_INPUT, FLOAT64, whole.shape, otherwise=as_floats)
            )
        for j, pair in enumerate(zip(values, floats)):
            for value in filter(lambda v: v is not None, pair):
                value.sources, value.single = frozenset([str(j)]), False
        held = dtype_of(field) if boxed else dtype
        return [Column(value, held, twin, boxed) for value, twin in zip(values, floats)]

    def _input(self, field: Field, dtype: Any) -> Value:
        self.fields[field.name], self.dtypes[field.name] = field, dtype
        shape = (None,) if field.width is None else (None, field.width)
        self.inputs.append(placeholder(field.name, field.dtype, shape))
        self.inputs[-1].single = False  # nothing is computed yet, so nothing is rounded
        return self.inputs[-1]


def _field_or_error(name: str, cells: pd.Series) -> Field | SchemaError:
    try:
        return field_of(name, cells)
    except SchemaError as error:
        return error


def rows_of(data: Any, rows: Any) -> Any:
    """Rows of real data, by position."""
    if isinstance(data, list):
        return [rows_of(part, rows) for part in data]
    return data.iloc[rows] if hasattr(data, "iloc") else data[rows]
