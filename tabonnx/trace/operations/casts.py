"""`astype` and its relatives, and the cast between numbers that they all end in."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.frame import Column, casts
from tabonnx.frame.numeric import is_number, truth
from tabonnx.trace.columnwise import columnwise
from tabonnx.trace.fixed_width import cast_to
from tabonnx.trace.table import Call, operation, perform
from tabonnx.trace.values import Data, data_like


@columnwise("cast")
def cast(column: Column, dtype: Any, *, call: Call) -> Any:
    if isinstance(dtype, pd.CategoricalDtype):
        return casts.to_category(column, dtype)
    if dtype == np.dtype(object):
        return column.held_as(dtype)
    if column.kind == "text" and dtype.kind == "b" and isinstance(dtype, np.dtype):
        return Column.of(truth(column))
    if is_number(column) and dtype.kind in "fiub":
        return casts.to_number(column, dtype, call.style)
    return column if dtype == column.dtype else NotImplemented


@operation("Series|DataFrame|ndarray|Categorical.astype")
def astype(data: Data, dtype: Any, *, copy: Any = True, errors: str = "raise", call: Call) -> Any:
    if errors != "raise":
        return NotImplemented
    if call.real is data.example:
        return data
    labels = (
        data.example.columns
        if data.is_frame
        else [getattr(data.example, "name", 0)] * data.cells.size
    )
    wanted = [dtype.get(n) if isinstance(dtype, dict | pd.Series) else dtype for n in labels]
    real = list(call.real.dtypes) if data.is_frame else [call.real.dtype] * len(wanted)
    columns = [
        column if own is None else cast_to(call, column, _dtype(own, found))
        for column, own, found in zip(data.columns, wanted, real)
    ]
    return data_like(call.real, columns, data, axis=data.axis)


def _dtype(wanted: Any, found: Any) -> Any:
    """The result's dtype, unless that hides what was asked for."""
    asked = (
        np.dtype(wanted)
        if isinstance(found, np.dtype) and found.kind == "U"
        else pd.api.types.pandas_dtype(wanted)
    )
    return asked if isinstance(asked, pd.CategoricalDtype) or asked.kind == "U" else found


@operation("numpy.float32|float64|int32|int64")
def numpy_type(data: Any, *, call: Call) -> Any:
    return perform("numpy.array", data, call.method) if isinstance(data, Data) else NotImplemented


@columnwise("pandas.to_numeric")
def to_numeric(column: Column, errors: str = "raise", downcast: Any = None) -> Any:
    if downcast is not None or not is_number(column):
        return NotImplemented
    return replace(column, boxed=False)
