"""Graph outputs as Arrow columns, with the names and types that the original gives them."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tabonnx.errors import TabonnxError
from tabonnx.metadata import Layout, ResultType
from tabonnx.runtime.plan import Coded
from tabonnx.runtime.results import Tensor, gaps_in, restore_column
from tabonnx.schema import TEXT, Field, field_of_dtype

_PREFIXES = {
    "predict": "prediction",
    "predict_proba": "probability",
    "decision_function": "decision",
    "score_samples": "score",
}
_NULLABLE = ("Int", "UInt", "Float", "boolean")


def arrow_type(field: Field) -> pa.DataType:
    if field.unit:
        dates = field.kind == "datetime"
        return pa.timestamp(field.unit, field.zone) if dates else pa.duration(field.unit)
    return pa.string() if field.dtype == TEXT else pa.from_numpy_dtype(field.dtype)


def pandas_columns(schema: pa.Schema) -> list[dict[str, Any]]:
    return (schema.pandas_metadata or {}).get("columns", [])


def pandas_metadata(columns: list[dict[str, Any]]) -> dict[str, str] | None:
    content = {"index_columns": [], "column_indexes": [], "columns": columns}
    return {"pandas": json.dumps(content)} if columns else None


@dataclass(frozen=True)
class ResultColumn:
    name: str
    prefix: str | None  # for a name of the original's own, in case another column has it too
    tensor: Tensor
    kind: ResultType


def result_columns(
    layouts: Mapping[str, Layout], tensors: Mapping[str, Tensor], classes: Any
) -> list[ResultColumn]:
    columns = [
        c for method in layouts for c in _of_method(method, layouts[method], tensors, classes)
    ]
    counts = Counter(column.name for column in columns)
    return [
        replace(c, name=f"{c.prefix}_{c.name}") if c.prefix and counts[c.name] > 1 else c
        for c in columns
    ]


def result_table(columns: Sequence[ResultColumn], wide: Container[str]) -> pa.Table:
    """As in pandas, integers become floats when a row brings a fraction; those in `wide` always."""
    arrays = [_as_arrow(c.tensor, c.kind, c.name in wide) for c in columns]
    nullable = [
        {
            "name": c.name,
            "field_name": c.name,
            "pandas_type": "",
            "numpy_type": c.kind.dtype,
            "metadata": None,
        }
        for c, array in zip(columns, arrays)
        if c.kind.dtype.startswith(_NULLABLE) and array.type == _plain_type(c.kind)
    ]
    return pa.table(arrays, [c.name for c in columns], metadata=pandas_metadata(nullable))


def _of_method(
    method: str, layout: Layout, tensors: Mapping[str, Tensor], classes: Any
) -> Iterator[ResultColumn]:
    prefix = _PREFIXES.get(method, method)
    if method not in ("predict_proba", "decision_function"):
        classes = None
    if layout.container != "list":
        yield from _columns(prefix, layout, tensors, classes)
    for i, item in enumerate(layout.items):
        own_classes = classes[i] if isinstance(classes, list) else None
        yield from _columns(f"{prefix}_{i}", item, tensors, own_classes)


def foreign_columns(
    name: str, output: Any, keys: np.ndarray | None, n_rows: int
) -> Iterator[tuple[str, pa.Array]]:
    if not isinstance(output, np.ndarray) or output.shape[:1] != (n_rows,):
        raise TabonnxError(
            f"Output {name!r} does not have one entry for each row, so it cannot be a column. "
            "Use Model.run for this file."
        )
    matrix = output.reshape(n_rows, int(np.prod(output.shape[1:])))
    kind = pa.string() if matrix.dtype == TEXT else None
    for column_name, cells in zip(_names(name, matrix.shape[1], keys), matrix.T):
        yield column_name, pa.array(cells, kind)


def _columns(
    prefix: str, layout: Layout, tensors: Mapping[str, Tensor], classes: Any
) -> Iterator[ResultColumn]:
    columns: list[Tensor] = []
    for part in (tensors[name] for name in layout.tensors):
        columns += list(part.T) if isinstance(part, np.ndarray) and part.ndim == 2 else [part]
    types = layout.types * len(columns) if len(layout.types) == 1 else layout.types
    labels = layout.columns or [None]
    if prefix == "transform":
        is_named = None not in labels
    else:  # a series has its name by chance, and numbers or classes say less than the prefix
        is_named = layout.container != "series" and all(isinstance(n, str | list) for n in labels)
        is_named &= not (isinstance(classes, np.ndarray) and len(classes) == len(columns))
    if is_named:
        names = ["_".join(map(str, n)) if isinstance(n, list) else str(n) for n in labels]
    else:
        names = _names(prefix, len(columns), classes)
    for name, tensor, kind in zip(names, columns, types):
        yield ResultColumn(name, prefix if is_named else None, tensor, kind)


def _names(prefix: str, count: int, classes: Any) -> list[str]:
    if isinstance(classes, np.ndarray) and len(classes) == count:
        return [f"{prefix}_{label}" for label in classes]
    return [prefix] if count == 1 else [f"{prefix}_{j}" for j in range(count)]


def _as_arrow(tensor: Tensor, kind: ResultType, wide: bool) -> pa.Array:
    if isinstance(tensor, Coded):
        return _as_arrow(tensor.labels, kind, wide).take(tensor.codes)
    if kind.intervals:
        bins = [str(pd.Interval(*pair, kind.intervals)) for pair in kind.categories or []]
        return pa.array(bins, pa.string()).take(pa.array(tensor, mask=tensor < 0))
    if kind.categories and tensor.dtype == TEXT:
        coded = pa.dictionary(pa.int32(), pa.string(), kind.ordered)
        return pa.array(restore_column(tensor, kind)).cast(coded)
    gaps = gaps_in(tensor)
    column = pa.array(
        tensor, pa.string() if tensor.dtype == TEXT else None, mask=gaps if gaps.any() else None
    )
    field = field_of_dtype("", kind.dtype)
    if field.unit or field.kind == "float" or (field.kind == "bool" and tensor.dtype.kind == "i"):
        return column.cast(arrow_type(field), safe=False)
    if field.kind in ("integer", "bool") and not wide and column.type != _plain_type(kind):
        narrow = column.cast(_plain_type(kind), safe=False)
        return narrow if narrow.cast(column.type, safe=False).equals(column) else column
    return column


def _plain_type(kind: ResultType) -> pa.DataType:
    """Of numbers or bools, whether pandas holds them in NumPy, with a mask or in Arrow."""
    dtype = pd.api.types.pandas_dtype(kind.dtype)
    return pa.from_numpy_dtype(getattr(dtype, "numpy_dtype", dtype))
