"""Labels, shapes and containers: operations that leave the values as they are."""

from __future__ import annotations

import copy
import re
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.registry import evidence
from tabonnx.trace.moving import moved, share
from tabonnx.trace.refusals import refuse_batch, refuse_stored_values
from tabonnx.trace.table import ACROSS, Call, operation, perform
from tabonnx.trace.values import (
    Data,
    Extent,
    Traced,
    data_like,
    examples,
    nested_map,
    require_aligned,
)


@operation("DataFrame.columns|dtypes", "Series.name|dtypes", "Index.name|names", attribute=True)
@operation("Series|ndarray|Categorical.dtype", "Series|DataFrame|ndarray.ndim", attribute=True)
@operation("Series|DataFrame.attrs", attribute=True)
@operation("DataFrame.keys", "numpy.ndim|issubdtype|result_type|isscalar|iscomplexobj")
@operation("scipy.sparse.issparse", "pandas.api.types.is_scalar|is_list_like")
@operation(*(f"pandas.api.types.{n}" for n in dir(pd.api.types) if n.endswith("_dtype")))
def description(*args: Any, call: Call) -> Any:
    return call.real


@operation("Series|DataFrame|ndarray|Categorical|sparse.shape", attribute=True)
@operation("numpy.shape")
def shape(data: Data) -> tuple[Any, ...]:
    sizes = data.example.shape
    return (*sizes[: data.axis], Extent(data, "count"), *sizes[data.axis + 1 :])


@operation("builtins.len")
def length(x: Any) -> Any:
    if isinstance(x, Data):
        return shape(x)[0]
    if isinstance(x, Extent):
        return Extent(x.data, "count")
    return len(x) if isinstance(x, list | tuple | dict) else NotImplemented


@operation("Series|DataFrame.index", attribute=True)
def index(data: Data) -> Extent:
    return Extent(data, "Index")


@operation("Index.copy")
def same_index(own: Extent) -> Extent:
    return own


@operation("DataFrame.__iter__")
def labels(data: Data) -> Any:
    return iter(data.example.columns)


@operation("DataFrame.__contains__")
def has_label(data: Data, label: Any) -> bool:
    return label in data.example


@operation("DataFrame.items")
def items(data: Data) -> Any:
    columns = [perform("DataFrame.iloc.__getitem__", data, (slice(None), j)) for j in _span(data)]
    return list(zip(data.example.columns, columns))


def _span(data: Data) -> range:
    return range(data.cells.size)


@operation("ndarray.__iter__")
def along_first_axis(data: Data) -> Any:
    if data.axis == 0:
        return NotImplemented
    return [perform("ndarray.__getitem__", data, i) for i in range(len(data.cells))]


@operation("Series|DataFrame.values", "Series.array", attribute=True)
@operation("Series|DataFrame.copy|add_prefix|add_suffix|infer_objects", "ndarray|Categorical.copy")
@operation(
    "Series.to_frame",
    "sparse.toarray|todense|tocsr|copy",
    "scipy.sparse.csr_matrix|csr_array",
    "copy.copy|deepcopy",
    "numpy.copy",
)
def relabelled(data: Any, *args: Any, call: Call, **options: Any) -> Any:
    if not isinstance(data, Data):
        return nested_map(lambda d: perform("copy.copy", d), Data, copy.copy(data))
    result = data_like(call.real, data.columns, data, axis=data.axis)
    is_own_array = isinstance(call.real, pd.api.extensions.ExtensionArray)
    result.base = data if is_own_array and call.method in ("values", "array") else None
    return result


@operation("Series|DataFrame.rename|rename_axis|set_axis")
def renamed(data: Data, *args: Any, call: Call, **options: Any) -> Any:
    by_index = any(isinstance(t, Extent) for t in call.traced)
    if not by_index and not call.real.index.equals(data.example.index):
        return NotImplemented
    return data_like(call.real, data.columns, call.traced)


@operation("Series|DataFrame.reset_index")
def reset_index(data: Data, *, drop: bool = False, call: Call) -> Any:
    if not drop:
        refuse_batch("the index")
    return data_like(call.real, data.columns, data)


@operation("Series|DataFrame.__setattr__")
def set_attribute(data: Data, name: str, value: Any) -> Any:
    if name in ("columns", "name", "attrs") or (name == "index" and isinstance(value, Extent)):
        data.example = data.example.copy(deep=False)
        return setattr(data.example, name, examples(value))
    if data.is_frame and name in data.example.columns:
        return perform("DataFrame.__setitem__", data, name, value)
    return NotImplemented


@operation("DataFrame.drop")
def drop(data: Data, *args: Any, call: Call, **options: Any) -> Any:
    rows = args[0] if args else options.get("index", options.get("labels"))
    if "index" in options or (rows is not None and options.get("axis") not in ACROSS):
        refuse_batch("dropping rows")
    return moved(call, data, *args, **options)


@operation("DataFrame.filter|sort_index|squeeze|take")
def by_columns(data: Data, *args: Any, call: Call, **options: Any) -> Any:
    default = 1 if call.method in ("filter", "squeeze") else 0
    if options.get("axis", default) not in ACROSS:
        refuse_batch(f"`{call.method}` along the rows")
    if call.method == "filter":
        evidence().note_absent(list(args[0] if args else options.get("items", [])))
        if pattern := re.escape(options.get("like") or "") or options.get("regex"):
            evidence().patterns[getattr(pattern, "pattern", pattern)] = None
    return moved(call, data, *args, **options)


@operation("DataFrame.select_dtypes")
def select_dtypes(data: Data, *args: Any, call: Call, **options: Any) -> Data:
    positions = call.run((data.example.set_axis(_span(data), axis=1), *args), options).columns
    return data_like(call.real, data.cells[0, list(positions)], data)


@operation("Series.squeeze")
def already_flat(data: Data) -> Data:
    return data_like(data.example.copy(deep=False), data.columns, data)


@operation("Series|ndarray.T", attribute=True)
@operation("ndarray.reshape|ravel|flatten|squeeze|transpose|swapaxes|take|repeat")
@operation("numpy.reshape|ravel|squeeze|transpose|swapaxes|moveaxis|expand_dims|take|delete")
@operation("numpy.atleast_1d|atleast_2d|flip|fliplr|roll|repeat|tile")
def reshaped(data: Any, *args: Any, call: Call, **options: Any) -> Any:
    if not isinstance(data, Data) or any(isinstance(t, Data) for t in call.traced[1:]):
        return NotImplemented
    if data.is_frame and call.method == "transpose":
        refuse_batch("a transposed DataFrame")
    result = moved(call, data, *args, **options)
    if isinstance(data.example, np.ndarray) and np.may_share_memory(call.real, data.example):
        others, named = nested_map(lambda count: 1, Extent, (args, options))
        return share(result, data, call.run((data.cells, *others), named))
    return result


@operation("numpy.hsplit|split|array_split")
def split(data: Data, sections: Any, axis: int = 0, *, call: Call) -> Any:
    if data.is_pandas or data.cells.ndim != 2 or (call.method != "hsplit" and axis == 0):
        return NotImplemented
    parts = np.array_split(data.cells, sections, axis=1)
    return [Data(cells, real, 0, data.kept) for cells, real in zip(parts, call.real)]


@operation("numpy.column_stack|hstack|vstack|dstack|stack|concatenate|append")
def joined(*args: Any, call: Call, **options: Any) -> Any:
    parts = args[:2] if call.method == "append" else args[0]
    if not all(isinstance(part, Data) for part in parts):
        refuse_stored_values()
    return moved(call, *args, **options)


@operation("constant.__getitem__")
def column_joiner(owner: Any, parts: Any) -> Any:
    if owner is not np.c_:
        return NotImplemented
    return perform("numpy.column_stack", list(parts) if isinstance(parts, tuple) else [parts])


@operation("pandas.concat")
def concat(objs: Any, *, axis: Any = 0, call: Call, **options: Any) -> Any:
    given = objs.values() if isinstance(objs, dict) else objs
    parts: list[Any] = [p for p in given if isinstance(p, Traced) or (np.size(p) and p is not None)]
    parts = [p for p in parts if np.shape(examples(p)) != (0, 0)]
    if not all(isinstance(p, Data) for p in parts) or (axis not in ACROSS and len(parts) > 1):
        refuse_batch("joining rows with `concat`")
    require_aligned(parts)
    return data_like(call.real, [column for part in parts for column in part.columns], parts)


@operation("numpy.insert")
def insert(arr: Any, obj: int, values: Any, axis: int) -> Any:
    if not isinstance(arr, Data) or arr.cells.ndim != 2 or axis not in (1, -1) or arr.axis:
        return NotImplemented
    array = perform("numpy.array", arr)
    added = perform("numpy.zeros", Extent(array, "count"), array.example.dtype)
    perform("ndarray.__setitem__", added, slice(None), values)
    before, after = (
        perform("ndarray.__getitem__", array, (slice(None), part))
        for part in (slice(obj), slice(obj, None))
    )
    return perform("numpy.column_stack", [before, added, after])


@operation("DataFrame.set_index")
def set_index(data: Data, keys: Any, *, call: Call) -> Any:
    return (
        data_like(call.real, data.columns, [data, keys])
        if isinstance(keys, Extent)
        else NotImplemented
    )
