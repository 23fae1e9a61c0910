"""Integers, which are computed as float64 unless they are too long for it.

As floats, a gap or a fraction in a later batch behaves as it does in pandas. Where the sample
shows long integers, they are computed as int64 instead.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.frame.column import Column
from tabonnx.graph import Value
from tabonnx.schema import INT64, MISSING_INTEGER

EXACT_IN_FLOAT = 2**53
_LARGE = 2**45  # leaves room for later rows that are larger than the sample's


def is_large(real: Any) -> bool:
    """Whether real data or a constant holds an integer that float64 may not do for."""
    if isinstance(real, int | np.integer):
        return abs(int(real)) > _LARGE
    if isinstance(real, pd.DataFrame):
        whole = real.iloc[:, [j for j, dtype in enumerate(real.dtypes) if dtype.kind in "iu"]]
        return bool((np.abs(whole.to_numpy(float, na_value=0)) > _LARGE).any())
    if getattr(getattr(real, "dtype", None), "kind", "") not in ("i", "u"):
        return False
    cells = real.to_numpy(float, na_value=0) if hasattr(real, "to_numpy") else real.astype(float)
    return bool(cells.size and abs(cells).max() > _LARGE)


def is_exact(operand: Any) -> bool:
    """Whether a column or a constant must be computed as int64."""
    if not isinstance(operand, Column):
        return is_large(operand)
    value = operand.value
    if operand.kind != "integer" or value.dtype != INT64 or operand.floats is not None:
        return False
    return not value.choices or is_large(value.choices[1][value.choices[1] != MISSING_INTEGER])


def exact(column: Column) -> Column:
    """An integer column as an int64 tensor alone; any other column as it is."""
    if column.kind != "integer":
        return column
    return replace(column, tensor=as_int64(column), floats=None)


def as_int64(column: Column) -> Value:
    """Whole numbers or bools as int64, with the marker for a gap."""
    value = column.value
    if value.dtype.kind != "f":
        return value.astype(INT64)
    unfit = (abs(value) >= 2.0**63) | (abs(value - graph.apply("Floor", value)) > 0)
    graph.reject(unfit, "a whole number is needed here", original_raises=False)
    return graph.where(graph.isnan(value), MISSING_INTEGER, value.astype(INT64))


def checked(value: Value) -> Value:
    """Floats that stand for integers, rejecting those so long that digits may have been lost."""
    if _bound(value) >= EXACT_IN_FLOAT:
        size = abs(value)
        graph.reject(
            (size >= float(EXACT_IN_FLOAT)) & (size < np.inf),
            "the integer is far longer than any in the sample; convert with such a row",
            original_raises=False,
        )
    return value


def without_negative_zero(value: Value) -> Value:
    """An integer zero has no sign for a later division to show. Adding 0 would be optimised out."""
    return 0.0 - (0.0 - value)


def whole_part(x: Value) -> Value:
    """The integer that a cast makes of a float, still as a float."""
    return without_negative_zero(graph.apply("Floor", abs(x)) * graph.apply("Sign", x))


def _bound(value: Value, depth: int = 12) -> float:
    """No magnitude in `value` is above this."""
    table = value.choices[1] if value.choices else value.array
    if table is not None:
        return float(np.abs(table[np.isfinite(table)].astype(float)).max(initial=0))
    op_type = value.node.op_type
    if not depth or op_type not in ("Add", "Sub", "Mul"):
        return np.inf
    left, right = (_bound(value.operand(i), depth - 1) for i in (0, 1))
    return max(left, 1) * max(right, 1) if op_type == "Mul" else left + right


def in_range(value: Value, dtype: np.dtype) -> Value:
    """The result of arithmetic in `dtype`, rejecting the rows on which that would overflow.

    The original wraps such a row or not according to the dtype that its batch happens to have.
    """
    limits = np.iinfo(dtype)
    if dtype.itemsize == 8 or (limits.min and _bound(value) < limits.max):
        return wrapped(value, dtype)
    graph.reject(
        (value < int(limits.min)) | ((value > int(limits.max)) & (value < np.inf)),
        f"the result overflows {dtype}; cast the column to int64 before computing",
        original_raises=False,
    )
    return value


def wrapped(value: Value, dtype: np.dtype) -> Value:
    """After a cast to `dtype`, which keeps the low bits. `value` is int64 or float64."""
    if dtype.itemsize == 8:
        if dtype.kind == "u":
            graph.reject(value < 0, "uint64 overflows here", original_raises=False)
        return value
    low, span = int(np.iinfo(dtype).min), 2 ** (8 * dtype.itemsize)
    if value.dtype == INT64:
        return graph.modulo(value - low, span) + low
    if low and _bound(value) < -low:
        return value
    turns = graph.apply("Floor", (value - low) / span)
    return graph.where(graph.isinf(value), value, value - turns * span)
