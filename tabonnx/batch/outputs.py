"""Graph outputs as named Arrow columns, whose types do not depend on the batch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tabonnx.errors import TabonnxError
from tabonnx.metadata import Layout, ResultType
from tabonnx.runtime.plan import Coded
from tabonnx.runtime.results import Tensor, gaps_in
from tabonnx.schema import TEXT, Field, field_of_dtype

Named = Iterator[tuple[str, pa.Array]]

_PREFIXES = {
    "predict": "prediction",
    "predict_proba": "probability",
    "decision_function": "decision",
    "score_samples": "score",
}


def arrow_type(field: Field) -> pa.DataType:
    if field.unit:
        dates = field.kind == "datetime"
        return pa.timestamp(field.unit, field.zone) if dates else pa.duration(field.unit)
    return pa.string() if field.dtype == TEXT else pa.from_numpy_dtype(field.dtype)


def method_columns(
    method: str, layout: Layout, tensors: Mapping[str, Tensor], classes: Any
) -> Named:
    prefix = _PREFIXES.get(method, method)
    if method not in ("predict_proba", "decision_function"):
        classes = None
    if layout.container != "list":
        yield from _columns(prefix, layout, tensors, classes, own_names=method == "transform")
    for i, item in enumerate(layout.items):
        own_classes = classes[i] if isinstance(classes, list) else None
        yield from _columns(f"{prefix}_{i}", item, tensors, own_classes, own_names=False)


def foreign_columns(name: str, output: Any, keys: np.ndarray | None, n_rows: int) -> Named:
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
    prefix: str, layout: Layout, tensors: Mapping[str, Tensor], classes: Any, own_names: bool
) -> Named:
    columns: list[Tensor] = []
    for part in (tensors[name] for name in layout.tensors):
        columns += list(part.T) if isinstance(part, np.ndarray) and part.ndim == 2 else [part]
    types = layout.types * len(columns) if len(layout.types) == 1 else layout.types
    if own_names and layout.columns and None not in layout.columns:
        names = ["_".join(map(str, n)) if isinstance(n, list) else str(n) for n in layout.columns]
    else:
        names = _names(prefix, len(columns), classes)
    return zip(names, map(_as_arrow, columns, types))


def _names(prefix: str, count: int, classes: Any) -> list[str]:
    if isinstance(classes, np.ndarray) and len(classes) == count:
        return [f"{prefix}_{label}" for label in classes]
    return [prefix] if count == 1 else [f"{prefix}_{j}" for j in range(count)]


def _as_arrow(tensor: Tensor, kind: ResultType) -> pa.Array:
    if isinstance(tensor, Coded):
        return _as_arrow(tensor.labels, kind).take(tensor.codes)
    if kind.intervals:
        bins = [str(pd.Interval(*pair, kind.intervals)) for pair in kind.categories or []]
        return pa.array(bins, pa.string()).take(pa.array(tensor, mask=tensor < 0))
    gaps = gaps_in(tensor)
    column = pa.array(
        tensor, pa.string() if tensor.dtype == TEXT else None, mask=gaps if gaps.any() else None
    )
    field = field_of_dtype("", kind.dtype)
    # An integer that the graph holds as a float stays one, as a later batch may bring a fraction.
    if field.unit or field.kind == "float" or (field.kind == "bool" and tensor.dtype.kind == "i"):
        return column.cast(arrow_type(field), safe=False)
    return column
