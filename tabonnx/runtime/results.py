"""Graph outputs put back into the containers and dtypes that the original returns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.metadata import Layout, ResultType
from tabonnx.runtime.plan import Coded
from tabonnx.schema import MISSING, MISSING_TEXT, TEXT, field_of_dtype

Tensor = np.ndarray | Coded


def restore(layout: Layout, tensors: Mapping[str, Tensor], index: pd.Index | None) -> Any:
    container = layout.container
    if container == "list":
        return [restore(item, tensors, index) for item in layout.items]
    parts = [tensors[name] for name in layout.tensors]
    if container in ("vector", "array") and len(parts) == len(layout.types) == 1:
        return _array(parts[0], layout.types[0].dtype)
    if container in ("sparse_matrix", "sparse_array"):
        from scipy import sparse

        kind = sparse.csr_matrix if container == "sparse_matrix" else sparse.csr_array
        return kind(_array(parts[0], layout.types[0].dtype))

    labels = [tuple(name) if isinstance(name, list) else name for name in layout.columns or []]
    if container == "frame" and _is_plain_matrix(parts, layout.types):
        return pd.DataFrame(parts[0], index=index, columns=labels, copy=False)
    columns = [c for part in parts for c in (part.T if getattr(part, "ndim", 1) == 2 else [part])]  # type: ignore[union-attr]
    types = layout.types * len(columns) if len(layout.types) == 1 else layout.types
    restored = [restore_column(column, kind) for column, kind in zip(columns, types)]
    if container == "series":
        return pd.Series(restored[0], index=index, name=labels[0], dtype=restored[0].dtype)
    series = {i: pd.Series(cells, dtype=cells.dtype) for i, cells in enumerate(restored)}
    frame = pd.DataFrame(series)
    if container == "array":
        return frame.astype(object).to_numpy()
    frame = frame.set_axis(labels, axis=1)
    if container == "polars":
        import polars

        return polars.from_pandas(frame)
    return frame if index is None else frame.set_axis(index)


def _is_plain_matrix(parts: list[Tensor], types: list[ResultType]) -> bool:
    matrix = parts[0]
    is_float = isinstance(matrix, np.ndarray) and matrix.ndim == 2 and matrix.dtype.kind == "f"
    return is_float and types == [ResultType(str(matrix.dtype))]  # type: ignore[union-attr]


def _array(tensor: Tensor, dtype: str) -> np.ndarray:
    if isinstance(tensor, Coded):
        return _array(tensor.labels, dtype).take(tensor.codes)
    wanted = np.dtype(dtype)
    if tensor.dtype == wanted and wanted.kind in "fb":
        return tensor
    if wanted.kind in "mM":
        return tensor.view(wanted)
    gaps = gaps_in(tensor)
    if gaps.any() and tensor.dtype.kind != "f":
        return np.where(gaps, np.nan, tensor.astype(TEXT) if wanted == TEXT else tensor)
    if wanted.kind in "iub" and tensor.dtype != wanted:
        # As in pandas, integers become floats when a batch brings a gap or a fraction.
        with np.errstate(invalid="ignore"):
            narrowed = tensor.astype(wanted)
        return narrowed if (narrowed == tensor).all() else tensor
    too_narrow = (
        wanted.kind == "U" and tensor.size and max(map(len, tensor.flat)) > wanted.itemsize // 4
    )
    return tensor.astype(str if too_narrow else wanted, copy=False)


def restore_column(tensor: Tensor, kind: ResultType) -> Any:
    """A NumPy or pandas array."""
    if isinstance(tensor, Coded):
        return restore_column(tensor.labels, kind).take(tensor.codes)
    if kind.intervals:
        bins = pd.IntervalIndex.from_tuples(
            [tuple(map(_bound, pair)) for pair in kind.categories or []], kind.intervals
        )
        return pd.Categorical.from_codes(np.maximum(tensor, -1), bins, kind.ordered)
    if kind.category:
        return _categorical(tensor, kind)
    dtype = pd.api.types.pandas_dtype(kind.dtype)
    if isinstance(dtype, np.dtype):
        return _array(tensor, kind.dtype)
    field = field_of_dtype("", dtype)
    if field.unit:
        times = pd.Series(tensor.view(f"{field.kind}64[{field.unit}]"))
        return (times.dt.tz_localize("UTC") if field.zone else times).astype(dtype).array
    cells = np.where(gaps_in(tensor), np.array(None), tensor)
    try:
        return pd.array(cells, dtype)
    except (TypeError, ValueError):  # a fraction in a column that held integers in the sample
        return pd.array(cells, "Float64")


def _bound(edge: Any) -> Any:
    """JSON has no infinity, so that is written as text."""
    return float(edge) if edge in ("inf", "-inf") else edge


def _categorical(tensor: np.ndarray, kind: ResultType) -> pd.Categorical:
    present = ~gaps_in(tensor)
    fixed = pd.Index(np.array(kind.categories or [], tensor.dtype), dtype=tensor.dtype).unique()
    held = pd.Index(pd.unique(tensor[present]), dtype=tensor.dtype)
    known = fixed.append(held.difference(fixed))
    labels = restore_column(known.to_numpy(tensor.dtype), ResultType(kind.dtype))
    return pd.Categorical.from_codes(known.get_indexer(tensor), labels, kind.ordered)


def gaps_in(tensor: np.ndarray) -> np.ndarray:
    if tensor.dtype == TEXT:
        return tensor == MISSING_TEXT
    return tensor == MISSING[tensor.dtype] if tensor.dtype.kind == "i" else tensor != tensor
