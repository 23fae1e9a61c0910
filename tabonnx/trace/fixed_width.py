"""NumPy's arrays of text, which cut whatever is longer than their width."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from tabonnx import graph
from tabonnx.frame import Column, text
from tabonnx.frame.choosing import as_column
from tabonnx.graph import Value
from tabonnx.trace.columnwise import on_columns
from tabonnx.trace.table import Call

_CUT = "the text is longer than NumPy's array of it may hold; use dtype=object"


def cast_to(call: Call, column: Column, dtype: Any) -> Column:
    result = on_columns("cast", call, column, dtype)
    if isinstance(dtype, np.dtype) and dtype.kind == "U" and dtype.itemsize:
        return replace(result, tensor=text.sliced(result.value, 0, _width(dtype)))
    return result


def in_array_of_text(call: Call, new: Any, old: Column, dtype: np.dtype) -> Column:
    """`new` as it is stored over `old`."""
    if _is_constant_text(old.value):
        return cast_to(call, as_column(new), dtype)
    # The array is as wide as the batch's longest text, and only this row's is known.
    result = on_columns("cast", call, as_column(new), dtype)
    graph.reject(text.length(result.value) > text.length(old.value), _CUT, original_raises=False)
    return result


def _width(dtype: np.dtype) -> int:
    return dtype.itemsize // np.dtype("U1").itemsize


def _is_constant_text(value: Value) -> bool:
    if value.node.op_type == "Where" and not value.choices:
        return _is_constant_text(value.operand(1)) and _is_constant_text(value.operand(2))
    return value.choices is not None or value.array is not None
