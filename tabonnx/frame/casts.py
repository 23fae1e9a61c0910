"""`astype` among numbers, bools and categories."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.column import Column
from tabonnx.frame.integers import is_exact, whole_part, wrapped
from tabonnx.frame.mapping import codes_of, from_codes
from tabonnx.frame.numeric import bools, floats, is_nullable, truth
from tabonnx.schema import FLOAT32, FLOAT64, MISSING_INTEGER


def to_number(column: Column, dtype: Any, style: str = "pandas") -> Column:
    """NumPy makes an arbitrary integer of NaN where pandas raises; both rows are rejected."""
    plain = np.dtype(getattr(dtype, "numpy_dtype", dtype))
    nullable = not isinstance(dtype, np.dtype)
    if plain.kind == "f":
        if plain.itemsize not in (4, 8):
            raise ConversionError(f"{plain} has no tensor type. Use float32 or float64.")
        return Column(floats(column, FLOAT32 if plain.itemsize == 4 else FLOAT64), dtype)
    gaps = column.is_missing()
    if plain.kind == "b":
        if nullable:
            x = floats(column)
            graph.reject((x != 0) & (x != 1) & ~gaps, "only 0 and 1 are bools")
            return bools(truth(column), gaps, dtype)
        if is_nullable(column):
            graph.reject(gaps, "a gap cannot be a bool")
        return Column.of(truth(column))
    raises = style == "pandas" or column.boxed
    if is_exact(column):
        if not nullable:
            graph.reject(gaps, "a gap cannot be an integer", original_raises=raises)
        value = column.value
        if plain != np.int64:
            value = graph.where(gaps, MISSING_INTEGER, wrapped(graph.where(gaps, 0, value), plain))
        return Column(value, dtype)
    x = floats(column)
    unfit = graph.isinf(x) if nullable else ~(abs(x) < np.inf)
    graph.reject(
        unfit, "the value is missing or infinite, and is cast to an integer", original_raises=raises
    )
    whole = x if column.kind == "bool" else whole_part(x)
    if nullable and column.kind == "float" and not is_nullable(column):
        graph.reject(abs(x - whole) > 0, "a fraction cannot be a nullable integer")
    if column.kind == "float" or nullable or plain == np.uint64:
        limits = np.iinfo(plain)
        outside = (whole < float(limits.min)) | (whole >= float(limits.max) + 1)
        graph.reject(outside & ~unfit, f"the value does not fit {plain}", original_raises=False)
        return Column(whole, dtype)
    return Column(wrapped(whole, plain), dtype)


def to_category(column: Column, dtype: pd.CategoricalDtype) -> Column:
    if dtype.categories is not None:
        return from_codes(codes_of(column, dtype.categories), dtype)
    return replace(column, boxed=False)
