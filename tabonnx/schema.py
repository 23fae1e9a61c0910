"""Column dtypes as tensor types, and the markers that stand for a gap."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tabonnx import display
from tabonnx.errors import SchemaError

MISSING_TEXT = "\u2400"
MISSING_INTEGER = int(np.iinfo(np.int64).min)

FLOAT32, FLOAT64 = np.dtype("float32"), np.dtype("float64")
INT64, BOOL, TEXT = np.dtype("int64"), np.dtype("bool"), np.dtype("object")
INT32 = np.dtype("int32")  # an input only in files for a target that lacks int64
TENSOR_DTYPES: dict[str, np.dtype] = {
    "float32": FLOAT32,
    "float64": FLOAT64,
    "int64": INT64,
    "int32": INT32,
    "bool": BOOL,
    "string": TEXT,
}
MISSING: dict[np.dtype, Any] = {
    FLOAT32: np.nan,
    FLOAT64: np.nan,
    INT64: MISSING_INTEGER,
    INT32: int(np.iinfo(INT32).min),
    TEXT: MISSING_TEXT,
}

_EXAMPLE_ROWS = 100

# What an object column holds, by the name that pandas infers for its values.
_OBJECT_DTYPES = {
    "string": "str",
    "empty": "str",
    "integer": "int64",
    "floating": "float64",
    "mixed-integer-float": "float64",
    "decimal": "float64",
    "boolean": "bool",
}


@dataclass(frozen=True)
class Field:
    """One input of a model."""

    name: str
    kind: str  # float, integer, bool, text, datetime or timedelta
    tensor: str  # a key of TENSOR_DTYPES
    unit: str | None = None  # of a datetime or timedelta
    zone: str | None = None  # of a datetime, whose tensor then counts in UTC
    width: int | None = None  # set where the input is a whole [N, width] array

    @cached_property
    def dtype(self) -> np.dtype:
        return TENSOR_DTYPES[self.tensor]

    @property
    def column_names(self) -> list[str]:
        """Its own name, or the positions of an array's columns."""
        return [self.name] if self.width is None else [str(j) for j in range(self.width)]


class Schema(Mapping[str, Field]):
    """The fields of a table, by column name."""

    def __init__(
        self, fields: Iterable[Field], *, batch_axis: bool = True, rows: pd.DataFrame | None = None
    ) -> None:
        self._fields = {field.name: field for field in fields}
        self.batch_axis = batch_axis
        self._rows = rows  # a few, which `plug_into_skl2onnx` converts and verifies on

    def __getitem__(self, name: str) -> Field:
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return f"Schema({', '.join(f'{name!r}: {field.tensor}' for name, field in self.items())})"

    def _repr_html_(self) -> str:
        rows = [
            (
                name,
                " ".join(filter(None, [f.kind, f.unit, f.zone])),
                f.tensor,
                f"[N, {f.width}]" if f.width else "[N]",
            )
            for name, f in self.items()
        ]
        return display.table("Inputs", ["column", "holds", "tensor", "shape"], rows)

    def initial_types(self) -> list[tuple[str, Any]]:
        """The `initial_types` of skl2onnx and onnxmltools: one `[N, 1]` input for each column."""
        from tabonnx.interop.tensor_types import tensor_type

        length, rows = None if self.batch_axis else 1, self._rows
        return [
            (
                name,
                tensor_type(
                    f.dtype, [length, f.width or 1], None if rows is None else rows.iloc[:, [j]]
                ),
            )
            for j, (name, f) in enumerate(self.items())
        ]


def infer_schema(
    df: pd.DataFrame, *, drop: Iterable[Any] | str = (), batch_axis: bool = True
) -> Schema:
    """The tensor type of each column of `df` that is not in `drop`.

    Without `batch_axis`, `initial_types()` describes exactly one row.
    """
    if not isinstance(df, pd.DataFrame):
        raise SchemaError(f"A schema is inferred from a pandas DataFrame, not {type(df).__name__}.")
    dropped = [drop] if isinstance(drop, str) else list(drop)
    if absent := [label for label in dropped if label not in df.columns]:
        raise SchemaError(f"Cannot drop {absent}: the frame has no such columns.")
    kept = df.drop(columns=dropped)
    names = column_names(kept.columns)
    fields = [field_of(name, column) for name, (_, column) in zip(names, kept.items())]
    return Schema(fields, batch_axis=batch_axis, rows=kept.iloc[example_rows(kept)])


def example_rows(sample: Any) -> np.ndarray:
    """The first rows, and each column's first gap, which can change a step's dtypes."""
    rows = np.arange(min(sample.shape[0], _EXAMPLE_ROWS))
    if hasattr(sample, "toarray") or not len(rows):
        return rows
    gaps = np.asarray(pd.isna(sample)).reshape(len(sample), -1)
    return np.union1d(rows, np.unique(gaps.argmax(axis=0))[:_EXAMPLE_ROWS])


def column_names(labels: Iterable[Any]) -> list[str]:
    """The input name of each column label."""
    names = pd.Index([str(label) for label in labels], dtype=object)
    if names.has_duplicates:
        repeated = names[names.duplicated()][0]
        raise SchemaError(f"Column {repeated!r} is repeated. Give each column its own name.")
    return list(names)


def field_of(name: str, column: pd.Series | pd.Index) -> Field:
    """The field for a column; only an object column's values are looked at."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return field_of(name, column.dtype.categories)
    if column.dtype != object:
        return field_of_dtype(name, column.dtype)
    present = column.dropna()
    held = pd.api.types.infer_dtype(present)
    if held in _OBJECT_DTYPES:
        return field_of_dtype(name, _OBJECT_DTYPES[held])
    if held in ("datetime", "datetime64", "date", "timedelta", "timedelta64"):
        parse = pd.to_timedelta if held.startswith("timedelta") else pd.to_datetime
        try:
            return field_of_dtype(name, parse(present).dtype)
        except (ValueError, TypeError):
            held = "mixed time zone"
    raise SchemaError(
        f"Column {name!r} holds {held} values, which have no tensor type. "
        "Cast it to one type, such as text or numbers, or drop it."
    )


def field_of_dtype(name: str, dtype: Any) -> Field:
    """The field for a pandas or NumPy dtype, or for its name."""
    dtype = pd.api.types.pandas_dtype(dtype)
    if isinstance(dtype, pd.CategoricalDtype) and dtype.categories is not None:
        return field_of(name, dtype.categories)
    if isinstance(dtype, pd.SparseDtype):
        return field_of_dtype(name, dtype.subtype)
    if isinstance(dtype, pd.ArrowDtype):
        dtype = _from_arrow(dtype.pyarrow_dtype) or dtype
    if isinstance(dtype, pd.StringDtype) or dtype.kind in "UT" or dtype == TEXT:
        return Field(name, "text", "string")
    if isinstance(dtype, pd.DatetimeTZDtype):
        return Field(name, "datetime", "int64", dtype.unit, zone_name(dtype.tz))
    if isinstance(dtype, np.dtype) and dtype.kind in "mM":
        kind = "datetime" if dtype.kind == "M" else "timedelta"
        unit = np.datetime_data(dtype)[0]
        return Field(name, kind, "int64", unit if unit in ("ms", "us", "ns") else "s")
    if dtype.kind == "f" and dtype.itemsize <= 8:
        return Field(name, "float", "float64" if dtype.itemsize == 8 else "float32")
    if dtype.kind in "iu":
        return Field(name, "integer", "int64")
    if dtype.kind == "b":
        return Field(name, "bool", "bool")
    raise SchemaError(
        f"Column {name!r} has dtype {dtype}, which has no tensor type. "
        "Cast it to text, numbers or dates, or drop it."
    )


def holds_decimals(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.ArrowDtype):
        return pa.types.is_decimal(column.dtype.pyarrow_dtype)
    return column.dtype == TEXT and pd.api.types.infer_dtype(column.dropna()[:100]) == "decimal"


def zone_name(zone: Any) -> str:
    """An IANA name, or an offset such as +02:00."""
    return pa.timestamp("s", zone).tz


def _from_arrow(arrow: pa.DataType) -> Any:
    types = pa.types
    if types.is_dictionary(arrow):
        return _from_arrow(arrow.value_type)
    if arrow in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
        return TEXT
    if types.is_decimal(arrow):
        return FLOAT64
    if types.is_date(arrow):
        return np.dtype("datetime64[s]")
    if types.is_timestamp(arrow) or types.is_duration(arrow):
        return pa.array([], arrow).to_pandas().dtype
    if types.is_integer(arrow) or types.is_floating(arrow) or types.is_boolean(arrow):
        return np.dtype(arrow.to_pandas_dtype())
    return None
