"""One symbolic column: a tensor, and the dtype that the original holds it in."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError, SchemaError
from tabonnx.graph import Value
from tabonnx.schema import (
    BOOL,
    FLOAT64,
    INT64,
    MISSING,
    MISSING_INTEGER,
    TEXT,
    Field,
    field_of,
    field_of_dtype,
)

_NO_MATCH = object()


@dataclass(frozen=True, eq=False)
class Column:
    """`dtype` is what the sample shows. The tensor may be wider, to hold what other rows bring:
    an integer or a bool that can have a gap may be a float64 tensor.

    A gap is the file's marker. A category holds its labels, or its codes if they are intervals.
    """

    tensor: Value | SchemaError  # an error, for a column that is fine as long as nothing reads it
    dtype: Any
    # The same integers or bools as float64, by a way that does not need them as integers.
    floats: Value | None = None
    boxed: bool = False  # the original holds these numbers or times as Python objects
    own_categories: bool = False  # the model fixes the categories; they are not the sample's
    # Numbers whose gaps were filled with a word. No tensor holds that, but an encoder can read it.
    worded: tuple[Column, str] | None = None

    @classmethod
    def of(cls, value: Value) -> Column:
        return cls(value, value.dtype)

    @classmethod
    def from_labels(cls, labels: Any, index: Value) -> Column:
        """`labels[index]`, for an array or a Series of constants of one kind."""
        labels = pd.Series(labels, dtype=TEXT if np.asarray(labels).dtype.kind == "U" else None)
        field = field_of("labels", labels)
        dtype = FLOAT64 if field.dtype == BOOL and labels.hasnans else field.dtype
        table = np.array([cell_of(label, field, dtype) for label in labels], dtype)
        boxed = labels.dtype == TEXT and dtype != TEXT
        return cls(
            graph.take(table, index), dtype_of(field) if boxed else labels.dtype, boxed=boxed
        )

    @property
    def value(self) -> Value:
        if isinstance(self.tensor, SchemaError):
            raise SchemaError(self.tensor.reason)
        return self.tensor

    @cached_property
    def field(self) -> Field:
        """Its `kind`, and for times the `unit` and `zone`."""
        return field_of_dtype("", INT64 if self.holds_intervals else self.dtype)

    @property
    def kind(self) -> str:
        return "text" if self.value.dtype == TEXT else self.field.kind

    @property
    def holds_intervals(self) -> bool:
        return isinstance(getattr(self.dtype, "categories", None), pd.IntervalIndex)

    def as_float(self, dtype: Any = FLOAT64) -> Column:
        """With NaN for a gap."""
        value = self.value
        if value.dtype.kind == "f" and value.dtype is self.dtype and value.dtype == dtype:
            if not self.boxed and self.floats is None:  # spares a copy of each column of a one-hot
                return self
        if self.kind == "text" or self.holds_intervals:
            raise ConversionError(f"it needs numbers, and {self.describe()} holds labels.")
        if self.floats is not None:
            value = self.floats
        elif value.dtype == INT64 and not value.levels:
            value = graph.where(value == MISSING_INTEGER, np.nan, value.astype(FLOAT64))
        return Column.of(value.astype(dtype))

    def is_missing(self) -> Value:
        value = self.value if self.floats is None else self.floats
        if value.dtype in (INT64, TEXT):
            return value == MISSING[value.dtype]
        return graph.isnan(value)

    def fill(self, label: Any, rows: Value | None = None) -> Column:
        """With a constant in these rows; by default, in the gaps."""
        value = self.value
        cell = cell_of(label, self.field, value.dtype)
        if cell is _NO_MATCH and self.kind in ("integer", "bool") and isinstance(label, Real):
            return self.as_float().fill(label, rows)
        if cell is _NO_MATCH and self.kind == "float" and isinstance(label, Real):
            cell = float(label)
        if cell is _NO_MATCH and rows is None and isinstance(label, str):
            reason = f"{self.describe()} is filled with {label!r}, so only an encoder can read it."
            return Column(SchemaError(reason), TEXT, worded=(self, label))
        if cell is _NO_MATCH:
            raise ConversionError(
                f"{label!r} does not fit {self.describe()}, which holds {self.kind}."
            )
        if rows is None and value.dtype in (INT64, TEXT):
            filled = graph.substitute(value, MISSING[value.dtype], cell)
        else:
            filled = graph.where(graph.isnan(value) if rows is None else rows, cell, value)
        floats = None if self.floats is None else Column.of(self.floats).fill(label, rows).value
        return replace(self, tensor=filled, floats=floats)

    def index_of(
        self,
        labels: Iterable[Any],
        *,
        codes: Sequence[int] | np.ndarray | None = None,
        default: int | None = None,
    ) -> Value:
        """Each cell's position among `labels`, of which None or NaN finds a gap.

        Any other cell gets the position after the last. `codes` and `default` renumber them.
        """
        if self.worded:
            numbers, word = self.worded
            labels = [_NO_MATCH if is_gap(x) else None if x == word else x for x in labels]
            return numbers.index_of(labels, codes=codes, default=default)
        labels, value = list(labels), self.value
        if self.holds_intervals:
            positions = {interval: i for i, interval in enumerate(self.dtype.categories)}
            cells = [MISSING_INTEGER if is_gap(x) else positions.get(x, _NO_MATCH) for x in labels]
        else:
            cells = [cell_of(label, self.field, value.dtype) for label in labels]
        found = [i for i, cell in enumerate(cells) if cell is not _NO_MATCH]
        return graph.index_of(
            value,
            [cells[i] for i in found],
            codes=found if codes is None else [codes[i] for i in found],
            default=len(labels) if default is None else default,
        )

    def held_as(self, dtype: Any) -> Column:
        """This column as the original holds it after a step that gave it `dtype`."""
        if isinstance(self.tensor, SchemaError) or (dtype == self.dtype and not self.boxed):
            return self
        if isinstance(dtype, pd.CategoricalDtype):
            return replace(self, dtype=dtype, boxed=False)
        if dtype == TEXT and self.kind != "text":
            return replace(self, boxed=True)
        field = field_of_dtype("", dtype)
        numeric = self.kind in ("float", "integer", "bool") and not self.holds_intervals
        if numeric and field.kind == "float":
            return Column(self.as_float(field.dtype).value, dtype)
        if field.kind == "integer" and self.value.dtype == BOOL:
            return Column(self.value.astype(INT64), dtype, self.as_float().value)
        same_kind = (field.kind, field.unit) == (self.kind, self.field.unit)
        if same_kind or (numeric and field.kind in ("integer", "bool")):
            return replace(self, dtype=dtype, boxed=False, own_categories=False)
        return self

    def describe(self) -> str:
        names = sorted(self.value.sources)
        return f"column {names[0]!r}" if len(names) == 1 else "a computed column"


def is_gap(label: Any) -> bool:
    return pd.isna(label) is True or (isinstance(label, np.generic) and bool(label != label))


def cell_of(label: Any, field: Field, dtype: np.dtype) -> Any:
    """A constant as a tensor of this field and dtype holds it, if any cell can equal it."""
    if is_gap(label):
        return MISSING.get(dtype, _NO_MATCH)
    if dtype == TEXT:
        return str(label) if isinstance(label, str) else _NO_MATCH
    if field.unit:
        try:
            return int(as_time(label, field).as_unit(field.unit, round_ok=False).asm8.view(INT64))
        except (ValueError, TypeError):
            return _NO_MATCH
    number = label.item() if isinstance(label, np.generic) else label
    if not isinstance(number, int | float | Decimal | Fraction):
        return _NO_MATCH
    if dtype == INT64 and not -(2**63) < number < 2**63:
        return _NO_MATCH
    with np.errstate(over="ignore"):
        cell = dtype.type(number).item()
    return cell if cell == number else _NO_MATCH


def as_time(label: Any, field: Field) -> pd.Timestamp | pd.Timedelta:
    """A constant as pandas reads it beside a column of times: by default, in the column's zone."""
    if field.kind == "timedelta":
        return pd.Timedelta(label)
    if isinstance(label, str) and reads_clock(label):
        raise ConversionError("it reads the clock. Pass the time in as a column.")
    time = pd.Timestamp(label)
    return time.tz_localize(field.zone) if time.tz is None else time


def reads_clock(text: str) -> bool:
    return text.strip().lower() in ("now", "today")


def dtype_of(field: Field) -> Any:
    """The plain pandas dtype of a field's kind."""
    if field.zone:
        return pd.DatetimeTZDtype(field.unit, field.zone)
    if field.unit:
        return np.dtype(f"{field.kind}64[{field.unit}]")
    return {"integer": INT64, "bool": BOOL}.get(field.kind, field.dtype)
