"""Operations that only move columns about, resolved by running them on numbered cells."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from tabonnx.frame import Column
from tabonnx.trace.refusals import refuse_batch
from tabonnx.trace.table import Call
from tabonnx.trace.values import Data, Extent, Traced, data_like, nested_map

_ROWS = 101  # a prime, so that no reshaping finds another axis of this length


def moved(call: Call, *args: Any, **kwargs: Any) -> Data:
    """The result of the operation with these arguments, in which every row must stay whole."""
    pool: list[Column] = []

    def numbered(traced: Traced) -> Any:
        if isinstance(traced, Extent):
            return pd.RangeIndex(_ROWS) if traced.prefix == "Index" else _ROWS
        assert isinstance(traced, Data)
        cells = np.arange(traced.cells.size).reshape(traced.cells.shape) + len(pool)
        pool.extend(traced.columns)
        numbers = cells * _ROWS + _rows_along(traced.axis, cells.ndim)
        if traced.is_frame:
            return pd.DataFrame(numbers, columns=traced.example.columns)
        return pd.Series(numbers, name=traced.example.name) if traced.is_pandas else numbers

    real = call.real
    numbers = np.asarray(call.run(*nested_map(numbered, Traced, (args, kwargs))))
    for axis in range(numbers.ndim if numbers.dtype.kind == "i" else 0):
        if numbers.shape[axis] == _ROWS:
            first = numbers.take([0], axis)
            if (numbers == first - first % _ROWS + _rows_along(axis, numbers.ndim)).all():
                columns = [pool[i] for i in (first // _ROWS).flat]
                return data_like(real, columns, args, axis=axis)
    refuse_batch(f"the result of `{call.method.strip('_')}`")


def share(result: Data, source: Data, cells: np.ndarray) -> Data:
    """`result` with these cells of `source`, if it is a view: writing to one changes the other."""
    arrays = isinstance(result.example, np.ndarray) and isinstance(source.example, np.ndarray)
    if arrays and np.may_share_memory(result.example, source.example):
        result.cells = cells.reshape(result.cells.shape)
    return result


def _rows_along(axis: int, ndim: int) -> np.ndarray:
    return np.arange(_ROWS).reshape([-1 if i == axis else 1 for i in range(ndim)])
