"""Symbolic results written as a model, with the layout that restores them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import pandas as pd
import pyarrow as pa

from tabonnx import graph
from tabonnx.frame.column import Column, cell_of, dtype_of
from tabonnx.frame.frame import Frame, Result
from tabonnx.frame.source import Source
from tabonnx.graph import Value
from tabonnx.graph.build import build
from tabonnx.graph.checks import Check
from tabonnx.metadata import Layout, Metadata, ResultType, plain
from tabonnx.runtime.model import Model
from tabonnx.schema import FLOAT64, TENSOR_DTYPES, TEXT, field_of_dtype, zone_name

_TENSOR_NAMES = {dtype: name for name, dtype in TENSOR_DTYPES.items()}


def export(
    results: Mapping[str, Result], source: Source, checks: Sequence[Check] = (), **extra: Any
) -> onnx.ModelProto:
    """The model with one method for each result. `extra` goes into its metadata."""
    outputs: dict[str, Value] = {}
    layouts = {method: _lay_out(method, result, outputs) for method, result in results.items()}
    built = build(outputs, checks, source.inputs)
    fields = [
        replace(source.fields[name], tensor=_TENSOR_NAMES[value.dtype])
        for name, value in built.inputs.items()
    ]
    singles = {method: _singles(result) for method, result in results.items()}
    kinds = {single for own in singles.values() for single in own}
    Metadata(
        inputs=fields,
        methods=layouts,
        columns=source.columns,
        rejection=built.rejection,
        dtypes={field.name: _dtype_name(source.dtypes[field.name]) for field in fields},
        single_precision=True in kinds,
        single_columns={m: own if len(set(own)) > 1 else own[:1] for m, own in singles.items()}
        if len(kinds) > 1
        else {},
        row_bytes=built.row_bytes,
        **extra,
    ).write(built.proto)
    return built.proto


def evaluate(result: Result, source: Source, data: Any) -> Any:
    """What the graph computes for `result` on real rows, held as the original would hold it."""
    proto = export({"transform": result}, source)
    return Model(proto, threads=1, engine="onnxruntime").transform(data)


def _singles(result: Result) -> list[bool]:
    frames = result if isinstance(result, list) else [result]
    return [value.single for frame in frames for value in frame.values] or [False]


def _lay_out(name: str, result: Result, outputs: dict[str, Value]) -> Layout:
    if isinstance(result, list):
        items = [_lay_out(f"{name}.{i}", frame, outputs) for i, frame in enumerate(result)]
        return Layout("list", items=items)
    frame = _as_one_array(result)
    values = frame.values
    types = [_result_type(column) for column in frame]
    if not values:
        tensors = {name: graph.unsqueeze(graph.full(0.0), 1) * np.zeros(0)}
        types = [ResultType("float64")]
    elif len({value.dtype for value in values}) == 1:
        tensors = {name: frame.value}
        types = types[:1] if types.count(types[0]) == len(types) else types
    else:
        tensors = {f"{name}.{i}": value for i, value in enumerate(values)}
    outputs.update(tensors)
    labels = range(len(frame)) if frame.names is None else frame.names
    named = frame.container in ("frame", "series", "polars")
    return Layout(
        frame.container, list(tensors), types, [plain(n) for n in labels] if named else None
    )


def _as_one_array(frame: Frame) -> Frame:
    """A numeric array has one dtype, so its columns share one tensor."""
    if frame.container in ("frame", "polars") or any(c.boxed or c.kind == "text" for c in frame):
        return frame
    dtypes = {column.dtype for column in frame}
    if len({column.value.dtype for column in frame}) <= 1 and len(dtypes) <= 1:
        return frame
    dtype = dtypes.pop() if len(dtypes) == 1 else FLOAT64
    return replace(frame, columns=[Column(c.as_float().value, dtype) for c in frame])


def _result_type(column: Column) -> ResultType:
    dtype = column.dtype
    if not isinstance(dtype, pd.CategoricalDtype):
        return ResultType(_dtype_name(TEXT if column.boxed and not column.field.unit else dtype))
    labels, ordered = dtype.categories, bool(dtype.ordered)
    if column.holds_intervals:
        pairs = [[plain(interval.left), plain(interval.right)] for interval in labels]
        return ResultType("int64", True, pairs, ordered, labels.closed)
    cells = [cell_of(label, column.field, column.value.dtype) for label in labels]
    return ResultType(
        _dtype_name(labels.dtype), True, cells if column.own_categories else None, ordered
    )


def _dtype_name(dtype: Any) -> str:
    if isinstance(dtype, pd.SparseDtype):
        return str(dtype.subtype)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return f"datetime64[{dtype.unit}, {zone_name(dtype.tz)}]"
    arrow = getattr(dtype, "pyarrow_dtype", None)
    if arrow and (pa.types.is_decimal(arrow) or pa.types.is_dictionary(arrow)):
        return str(dtype_of(field_of_dtype("", dtype)))  # pandas cannot read their names
    if isinstance(dtype, np.dtype):
        return str(dtype.newbyteorder("="))
    return str(dtype)
