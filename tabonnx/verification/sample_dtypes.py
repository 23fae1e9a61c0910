"""Rows read as the sample's dtypes, which is how a file reads them."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from tabonnx.metadata import Metadata
from tabonnx.schema import FLOAT64, INT64, Field


def in_sample_dtypes(data: Any, metadata: Metadata) -> Any:
    """Floats are rounded to the sample's width. Integers are never wrapped or cut."""
    if metadata.columns is None or not isinstance(data, pd.DataFrame):
        same = len({metadata.dtypes.get(f.name, f.tensor) for f in metadata.inputs}) == 1
        plain = same and not isinstance(data, pd.DataFrame)
        return _read(data, metadata.inputs[0], metadata) if plain else data
    fields, data = {field.name: field for field in metadata.inputs}, data.copy(deep=False)
    for j, label in enumerate(data.columns):
        if field := fields.get(str(label)):
            data.isetitem(j, _read(data.iloc[:, j], field, metadata))
    return data


def _read(cells: Any, field: Field, metadata: Metadata) -> Any:
    name = metadata.dtypes.get(field.name, field.tensor if field.kind == "float" else "int64")
    are_numbers = getattr(cells.dtype, "kind", "") in "fiu" and field.kind in ("float", "integer")
    if not are_numbers or name in (str(cells.dtype), "object", "category"):
        return cells
    dtype = pd.api.types.pandas_dtype(name)
    if not isinstance(cells, pd.Series) and not isinstance(dtype, np.dtype):
        dtype = dtype.numpy_dtype
    if field.kind == "float":
        return cells.astype(dtype)
    floats = cells.astype(FLOAT64)
    numbers = np.asarray(floats.data if hasattr(floats, "toarray") else floats)
    numbers = numbers if isinstance(dtype, np.dtype) else numbers[numbers == numbers]
    if not (numbers == np.floor(numbers)).all():
        return floats
    limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
    if ((numbers >= limits.min) & (numbers < limits.max + 1)).all():
        return cells.astype(dtype)
    return cells.astype(INT64) if cells.dtype.kind == "i" and limits.bits < 64 else cells
