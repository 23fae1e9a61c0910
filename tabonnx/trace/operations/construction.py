"""Making frames, series and arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from tabonnx.frame import Column
from tabonnx.frame.choosing import as_column, fill_gaps
from tabonnx.trace.fixed_width import cast_to
from tabonnx.trace.loops import gathered
from tabonnx.trace.moving import moved
from tabonnx.trace.refusals import refuse_batch, refuse_stored_values
from tabonnx.trace.table import Call, operation, perform
from tabonnx.trace.values import (
    Cell,
    Data,
    Extent,
    Traced,
    data_like,
    examples,
    require_aligned,
    traced_in,
)


def _cast(call: Call, columns: list[Column], dtype: Any) -> list[Column]:
    if dtype is None:
        return columns
    wanted = pd.api.types.pandas_dtype(dtype)
    return [cast_to(call, column, wanted) for column in columns]


def _one_column(content: Any) -> Column:
    if isinstance(content, Data) and content.axis == 0:
        return content.column
    if isinstance(content, Traced) or not pd.api.types.is_scalar(content):
        refuse_stored_values()
    return as_column(content)


def _require_rows(index: Any, content: Any) -> None:
    if index is not None and not isinstance(index, Extent):
        refuse_batch("a fixed index")
    require_aligned([index, content])


@operation("pandas.DataFrame")
def data_frame(
    data: Any = None,
    index: Any = None,
    columns: Any = None,
    dtype: Any = None,
    *,
    call: Call,
    copy: Any = None,
) -> Any:
    is_list = isinstance(data, list)
    data = {k: gathered(v) for k, v in data.items()} if isinstance(data, dict) else gathered(data)
    if is_list and isinstance(data, Data) and data.is_frame and isinstance(index, Extent):
        data = data_like(data.example.set_axis(index.example), data.columns, data, index)
    _require_rows(index, data)
    real = call.run((examples(data), examples(index), columns, dtype), {"copy": copy})
    if isinstance(data, Data) and data.axis == 0:
        labelled = data.is_frame and columns is not None
        own = (perform("DataFrame.reindex", data, columns=columns) if labelled else data).columns
    elif isinstance(data, dict):
        own = [_one_column(data.get(label, np.nan)) for label in real.columns]
    else:
        own = [_one_column(data)] * real.shape[1]
    return data_like(real, _cast(call, own, dtype), [index, data])


@operation("pandas.Series")
def series(
    data: Any = None,
    index: Any = None,
    dtype: Any = None,
    name: Any = None,
    *,
    call: Call,
    copy: Any = None,
) -> Any:
    data = gathered(data)
    if any(isinstance(t, Cell) for t in traced_in(data)):
        return NotImplemented
    _require_rows(index, data)
    real = call.run((examples(data), examples(index), dtype, name), {"copy": copy})
    return data_like(real, _cast(call, [_one_column(data)], dtype), [index, data])


@operation("numpy.array|asarray|asanyarray|ascontiguousarray|asfortranarray", "pandas.array")
def array(content: Any, dtype: Any = None, *, call: Call, **options: Any) -> Any:
    content = gathered(content)
    if options.keys() - {"copy", "order"} or not all(
        isinstance(t, Data) for t in traced_in(content)
    ):
        return NotImplemented
    if not isinstance(content, Data):
        content = moved(Call(call.name, (content,)), content)
    real = call.run((content.example, dtype), options)
    if real is content.example:
        return content
    return data_like(real, _cast(call, content.columns, dtype), content, axis=content.axis)


@operation("Series|DataFrame|ndarray.to_numpy")
def to_numpy(
    data: Data, dtype: Any = None, copy: bool = False, *, call: Call, na_value: Any = None
) -> Data:
    columns = [fill_gaps(column, na_value) for column in data.columns]
    return data_like(call.real, _cast(call, columns, dtype), data)


@operation("numpy.zeros|ones|empty|full")
def filled(shape: Any, *args: Any, call: Call, **options: Any) -> Any:
    sizes = list(shape) if isinstance(shape, list | tuple) else [shape]
    axes = [i for i, size in enumerate(sizes) if isinstance(size, Extent)]
    if len(axes) != 1 or len(call.traced) != 1:
        refuse_batch("the shape of this array")
    return _filled(call, [1 if i == axes[0] else size for i, size in enumerate(sizes)], axes[0])


@operation("numpy.zeros_like|ones_like|empty_like|full_like")
def filled_like(
    data: Data, *args: Any, call: Call, dtype: Any = None, fill_value: Any = None
) -> Any:
    return _filled(call, data.cells.shape, data.axis) if len(call.traced) == 1 else NotImplemented


def _filled(call: Call, shape: Any, axis: int) -> Data:
    real = np.zeros_like(call.real) if "empty" in call.method else call.real
    fill = call.args[1] if len(call.args) > 1 else call.kwargs.get("fill_value")
    row = np.full(shape, fill if "full" in call.method else "ones" in call.method, real.dtype)
    return data_like(real, map(as_column, row.flat), call.traced, axis=axis)


@operation("operator.mul")
def repeated_for_each_row(items: Any, count: Any) -> Any:
    """As in `[0] * len(df)`."""
    if not isinstance(items, list) or len(items) != 1 or getattr(count, "prefix", "") != "count":
        return NotImplemented
    return data_like(np.array(items * count.example), [_one_column(items[0])], count)
