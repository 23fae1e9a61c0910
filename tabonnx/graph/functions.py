"""Mathematical functions and reductions, named as in NumPy and SciPy."""

from __future__ import annotations

from typing import Any

import numpy as np

from tabonnx.graph.elementwise import apply, full, promote, where
from tabonnx.graph.values import Shape, Value, op
from tabonnx.schema import FLOAT64, INT64


def floating(x: Value) -> Value:
    return x if x.dtype.kind == "f" else x.astype(FLOAT64)


def isnan(x: Value) -> Value:
    return _float_test("IsNaN", x)


def isinf(x: Value) -> Value:
    return _float_test("IsInf", x)


def _float_test(op_type: str, x: Value) -> Value:
    if x.shape == (None,) and (x.finite or x.dtype.kind != "f"):
        return full(False)
    return apply(op_type, floating(x))


def exp(x: Value) -> Value:
    return apply("Exp", floating(x))


def log(x: Value) -> Value:
    return apply("Log", floating(x))


def sqrt(x: Value) -> Value:
    return apply("Sqrt", floating(x))


def maximum(a: Any, b: Any) -> Value:
    return apply("Max", *promote(a, b, at_least=INT64))


def minimum(a: Any, b: Any) -> Value:
    return apply("Min", *promote(a, b, at_least=INT64))


def clip(x: Value, low: Any = None, high: Any = None) -> Value:
    """Unlike ONNX's Clip, this leaves an infinity on the open side as it is."""
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def sign_bit(x: Value) -> Value:
    """1 or -1, for a zero as well: with its inverse added, it shows its sign."""
    return apply("Sign", x + 1.0 / x)


def modulo(integers: Value, divisor: Any) -> Value:
    """With the divisor's sign, as in Python. The divisor must not be zero."""
    return apply("Mod", *promote(integers, divisor))


def quotient(integers: Value, divisor: Any) -> Value:
    """Rounded toward zero."""
    return apply("Div", *promote(integers, divisor))


def floor_divide(integers: Value, divisor: Any) -> Value:
    if isinstance(divisor, int) and divisor == 1:
        return integers
    return quotient(integers - modulo(integers, divisor), divisor)


def expit(x: Value) -> Value:
    """Faster than onnxruntime's Sigmoid, and accurate in the low tail."""
    return 1.0 / (1.0 + exp(-x))


def softmax(x: Value) -> Value:
    """Along the last axis."""
    return op("Softmax", x, axis=len(x.shape) - 1)


def argmax(x: Value, axis: int = 1) -> Value:
    """The first position of the largest value; `x` must be free of NaN."""
    return op("ArgMax", x, axis=axis % len(x.shape), keepdims=0)


def reduce_sum(x: Value, axis: int = 1, *, keepdims: bool = False) -> Value:
    return _reduce("ReduceSum", x, axis, keepdims)


def reduce_max(x: Value, axis: int = 1, *, keepdims: bool = False) -> Value:
    """`x` must be free of NaN, which onnxruntime may or may not drop."""
    return _reduce("ReduceMax", x, axis, keepdims)


def reduce_min(x: Value, axis: int = 1, *, keepdims: bool = False) -> Value:
    """`x` must be free of NaN, which onnxruntime may or may not drop."""
    return _reduce("ReduceMin", x, axis, keepdims)


def _reduce(op_type: str, x: Value, axis: int, keepdims: bool) -> Value:
    return op(op_type, x, [axis % len(x.shape)], keepdims=int(keepdims))


def normalize_rows(x: Value) -> Value:
    """Rows of non-negative numbers scaled to add up to one; a row of zeros becomes uniform."""
    total = reduce_sum(x, keepdims=True)
    return where(total == 0, 1 / (x.shape[1] or 1), x / total)


def unsqueeze(x: Value, axis: int) -> Value:
    axis %= len(x.shape) + 1
    return op("Unsqueeze", x, [axis], dtype=x.dtype, shape=(*x.shape[:axis], 1, *x.shape[axis:]))


def reshape(x: Value, shape: Shape) -> Value:
    """One size may be None, for the rows."""
    sizes = np.array([-1 if size is None else size for size in shape], INT64)
    return op("Reshape", x, sizes, dtype=x.dtype, shape=shape)


def transpose(x: Value) -> Value:
    """Of a matrix."""
    if x.node.op_type == "Transpose" and len(x.shape) == 2:
        return x.operand(0)
    return op("Transpose", x, perm=[1, 0], dtype=x.dtype, shape=x.shape[::-1])


def concat(parts: list[Value], axis: int = 1) -> Value:
    return parts[0] if len(parts) == 1 else op("Concat", *parts, axis=axis)
