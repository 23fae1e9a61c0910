"""Arithmetic, comparison and logic on columns of numbers and bools.

An operand is a `Column` or a constant. `style` says whose rules apply where they differ, as in
division by zero: those of "pandas", "numpy" or "python".
"""

from __future__ import annotations

import math
import operator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.column import Column, is_gap
from tabonnx.frame.integers import (
    as_int64,
    checked,
    in_range,
    is_exact,
    without_negative_zero,
    wrapped,
)
from tabonnx.frame.rounding import with_sign_of
from tabonnx.graph import Oracle, Value
from tabonnx.graph.elementwise import apply
from tabonnx.graph.oracles import WHOLE_LINE, one_by_one, turn_at_zero
from tabonnx.graph.quirks import as_divisor
from tabonnx.graph.steps import Edges, Staircase, beside, settled
from tabonnx.graph.values import EXACT, standing_for
from tabonnx.schema import BOOL, FLOAT32, FLOAT64, INT64, MISSING_INTEGER

NUMERIC = ("float", "integer", "bool")
_BY_ZERO = "it divides by zero"


def is_number(operand: Any) -> bool:
    if isinstance(operand, Column):
        return operand.kind in NUMERIC and not operand.holds_intervals
    is_time = isinstance(operand, np.timedelta64)
    return operand is pd.NA or (
        isinstance(operand, int | float | np.number | np.bool_) and not is_time
    )


def is_nullable(operand: Any) -> bool:
    """Whether its gap is pd.NA, which comparisons pass on."""
    if not isinstance(operand, Column):
        return operand is pd.NA
    return getattr(operand.dtype, "na_value", None) is pd.NA and not operand.boxed


def plain_dtype(column: Column) -> np.dtype:
    """The NumPy dtype of a column's numbers."""
    dtype = getattr(getattr(column.dtype, "categories", None), "dtype", column.dtype)
    dtype = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
    return dtype if dtype.kind in "fiub" else column.field.dtype


def common_dtype(*operands: Any) -> np.dtype:
    """As NumPy promotes: a Python number does not widen a column."""
    kinds = [plain_dtype(o) if isinstance(o, Column) else o for o in operands if o is not pd.NA]
    dtype = np.result_type(*kinds)
    if dtype.kind == "f" and dtype.itemsize == 2:
        raise ConversionError("the result is float16. Cast the column to float first.")
    return dtype


def common_floats(*operands: Any) -> list[Value]:
    """In float32 if NumPy would compute so, otherwise in float64."""
    dtype = FLOAT32 if common_dtype(*operands) == FLOAT32 else FLOAT64
    return [floats(operand, dtype) for operand in operands]


def number_column(value: Value, dtype: Any, *operands: Any) -> Column:
    """Of `dtype`, or of its nullable form if an operand is nullable."""
    nullable = any(map(is_nullable, operands))
    return Column(value, pd.array(np.empty(0, dtype)).dtype if nullable else np.dtype(dtype))


def floats(operand: Any, dtype: Any = FLOAT64) -> Value:
    if isinstance(operand, Column):
        return operand.as_float(dtype).value
    with np.errstate(over="ignore"):
        return graph.constant(np.nan if is_gap(operand) else operand, dtype)


def missing(*operands: Any) -> Value:
    """Where any operand has a gap."""
    gaps = [o.is_missing() if isinstance(o, Column) else graph.full(is_gap(o)) for o in operands]
    return reduce(operator.or_, gaps, graph.full(False))


def truth(operand: Any, gap: bool = True) -> Value:
    """Whether it is not zero, or not empty. NaN is true in Python, and false in a mask."""
    if not isinstance(operand, Column):
        return graph.full(gap if is_gap(operand) else bool(operand))
    if operand.value.dtype == BOOL:
        return operand.value
    if operand.kind == "text":
        return graph.where(operand.is_missing(), gap, operand.value != "")
    return (
        graph.decide(operator.ne, floats(operand), 0)
        if gap
        else graph.decide(operator.gt, abs(floats(operand)), 0)
    )


def bools(test: Value, gaps: Value, dtype: Any = "boolean") -> Column:
    """A nullable bool column."""
    value = test if graph.known(gaps) is False else graph.where(gaps, np.nan, test.astype(FLOAT64))
    return Column(value, pd.api.types.pandas_dtype(dtype))


def arithmetic(name: str, left: Any, right: Any, style: str = "pandas") -> Column:
    """`name` is add, sub, mul, truediv, floordiv, mod or pow."""
    if any(isinstance(o, Column) and o.boxed for o in (left, right)):
        style = "python"
    dtype = common_dtype(left, right)
    if style == "python":
        dtype = FLOAT64 if dtype.kind == "f" else INT64
    elif dtype == BOOL and name in ("add", "mul"):
        return logical("or_" if name == "add" else "and_", left, right)
    if dtype.kind == "f" or name == "truediv":
        dtype = dtype if dtype == FLOAT32 else FLOAT64
        value = _on_floats(name, floats(left, dtype), floats(right, dtype), style)
        return number_column(value, dtype, left, right)
    dtype = np.dtype("int8") if dtype == BOOL else dtype
    if any(isinstance(getattr(o, "dtype", None), pd.ArrowDtype) for o in (left, right)):
        style = "python"
    elif name in ("floordiv", "mod") and any(map(is_nullable, (left, right))):
        style = _style_of_nullable_division(name, left, right)
    compute = _on_int64 if is_exact(left) or is_exact(right) else _on_whole_floats
    value = compute(name, left, right, dtype, style)
    return number_column(value, dtype, left, right)


def _style_of_nullable_division(name: str, left: Any, right: Any) -> str:
    """By zero, pandas gives 0 or not according to its version and to which side is nullable."""
    a, b = (
        pd.Series([number], dtype=o.dtype if is_nullable(o) else INT64)
        if isinstance(o, Column)
        else number
        for o, number in ((left, 1), (right, 0))
    )
    with np.errstate(all="ignore"):
        return "numpy" if getattr(operator, name)(a, b).fillna(1)[0] == 0 else "pandas"


def _on_floats(name: str, a: Value, b: Value, style: str) -> Value:
    if style == "python" and name in ("truediv", "floordiv", "mod"):
        graph.reject(graph.full(True) & (b == 0), _BY_ZERO)
    if name == "pow":
        return _power(a if (graph.known(b) or 0) > 0 else as_divisor(a), b, style)
    if name in ("truediv", "floordiv"):
        b = as_divisor(b)
    if name not in ("floordiv", "mod"):
        return getattr(operator, name)(a, b)
    if graph.known(b):
        quotients = Staircase(
            lambda x: _divide("floordiv", x, graph.constant(graph.known(b), x.dtype)), a.dtype
        )
        return _divide(name, (beside if name == "mod" else settled)(a, quotients), b)
    if a.inexact or b.inexact:
        graph.apply("Floor", a / b)  # for the rows that it rejects
        a, b = (beside(x, Edges.around(0.0)) for x in (a, b))
    result = _divide(name, a, b)
    return result if name == "mod" else standing_for(result, EXACT)


def _divide(name: str, a: Value, b: Value) -> Value:
    """By NumPy's own steps, which differ from floor(a / b) when the quotient rounds up."""
    rest = apply("Mod", a, b, fmod=1)
    sign = graph.known(b)
    if sign is None:
        crosses = ((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0))
    else:
        crosses = rest < 0 if sign > 0 else rest > 0
    if name == "mod":
        # Even a zero has the divisor's sign.
        return abs(graph.where(crosses, rest + b, rest)) * apply("Sign", b)
    quotient = (a - rest) / b - crosses.astype(a.dtype)
    floor = apply("Floor", quotient)
    whole = floor + (quotient - floor > 0.5).astype(a.dtype)
    if sign is not None and sign > 0:
        whole.zero_of = a
        return whole
    return with_sign_of(graph.where(b == 0, a / b, whole), a / b)


def square_root(x: Value) -> Value:
    return graph.sqrt(graph.within(x, (0.0, np.inf)))


def _raised(a: Value, b: Value) -> Value:
    return a * a if graph.known(b) == 2 else apply("Pow", a, b)


_NUMPY_POWER = Oracle("numpy.power", np.power, _raised, bend=turn_at_zero, domain=(0.0, np.inf))
_PYTHON_POWER = replace(_NUMPY_POWER, name="math.pow", function=one_by_one(math.pow))


def _power(a: Value, b: Value, style: str) -> Value:
    exponent = graph.known(b)
    if exponent == 0.5 and style != "python":
        return square_root(a)
    if exponent == 2 and style != "python":
        return a * a
    oracle = _PYTHON_POWER if style == "python" else _NUMPY_POWER
    if exponent is not None and exponent % 1 == 0:
        oracle = replace(oracle, domain=WHOLE_LINE)
    result = graph.rounded(oracle, a, b)
    if style == "python":
        graph.reject(graph.full(True) & (a == 0) & (b < 0), _BY_ZERO)
        lost = ~(abs(result) < np.inf) & (abs(a) < np.inf) & (abs(b) < np.inf) & (a != 0)
        graph.reject(lost, "the power is too large or not real", original_raises=False)
    return result


def _on_whole_floats(name: str, left: Any, right: Any, dtype: np.dtype, style: str) -> Value:
    a, b = checked(floats(left)), checked(floats(right))
    if name == "pow" and style != "python":
        graph.reject(graph.full(True) & (b < 0), "an integer is raised to a negative power")
    value = _on_floats(name, a, b, style)
    if name == "pow" and (graph.known(b) or 0) > 0:
        value = standing_for(value, EXACT)
    by_positive = (graph.known(b) or 0) > 0
    if name in ("mul", "floordiv", "mod") and not by_positive:
        value = without_negative_zero(value)
    if name in ("floordiv", "mod"):
        value = graph.where((b == 0) & ~graph.isnan(a), 0.0, value) if style == "numpy" else value
        return value if name == "mod" or by_positive else in_range(value, dtype)
    return in_range(checked(value), dtype)


def _on_int64(name: str, left: Any, right: Any, dtype: np.dtype, style: str) -> Value:
    a, b = (integers(operand) for operand in (left, right))
    gaps = missing(left, right)
    if name == "pow":
        exponent = graph.known(b)
        if exponent is None or not 0 < exponent <= 64:
            return _on_whole_floats(name, left, right, dtype, style)
        value = reduce(operator.mul, [a] * exponent)
    elif name in ("floordiv", "mod"):
        by_zero = (b == 0) & ~gaps
        if style != "numpy":
            graph.reject(by_zero, _BY_ZERO, original_raises=style == "python")
        divisor = graph.where(b == 0, 1, b)
        rest = graph.modulo(graph.where(divisor == -1, 0, a), divisor)
        value = rest
        if name == "floordiv":
            toward_zero = graph.quotient(a, divisor)
            value = toward_zero - ((rest != 0) & ((a < 0) ^ (divisor < 0))).astype(INT64)
            value = graph.where(by_zero, 0, value)
    else:
        value = getattr(operator, name)(a, b)
    if (style == "python" or dtype == np.uint64) and name in ("add", "sub", "mul", "pow"):
        rough = getattr(operator, name)(floats(left), floats(right))
        graph.reject(abs(rough) >= 2.0**63, "the integer outgrows 64 bits", original_raises=False)
    return graph.where(gaps, MISSING_INTEGER, in_range(graph.where(gaps, 0, value), dtype))


def integers(operand: Any) -> Value:
    if isinstance(operand, Column):
        return as_int64(operand)
    return graph.constant(MISSING_INTEGER if is_gap(operand) else int(operand), INT64)


def compare(name: str, left: Any, right: Any) -> Column:
    """`name` is eq, ne, lt, le, gt or ge. With NaN, only ne is true."""
    test, dtype = getattr(operator, name), common_dtype(left, right)
    if dtype.kind in "iu" and (is_exact(left) or is_exact(right)):
        gaps = missing(left, right)
        result = test(integers(left), integers(right))
        result = result | gaps if name == "ne" else result & ~gaps
    else:
        a, b = common_floats(left, right)
        if dtype.kind in "iu" and a.array is None and b.array is None:
            checked(a)
        result = graph.decide(test, a, b)
    if is_nullable(left) or is_nullable(right):
        return bools(result, missing(left, right))
    return Column.of(result)


def logical(name: str, left: Any, right: Any) -> Column:
    """`name` is and_, or_ or xor. pd.NA is unknown, and any other gap is false."""
    if common_dtype(left, right).kind in "iu":
        return _bitwise(name, left, right)
    a, b = truth(left, gap=False), truth(right, gap=False)
    result = getattr(operator, name)(a, b)
    if not is_nullable(left) and not is_nullable(right):
        # Among objects, pandas gives false wherever the left one is missing.
        return Column.of(result & ~missing(left))
    gaps = missing(left, right)
    if name == "and_":
        gaps = gaps & truth(left) & truth(right)
    return bools(result, gaps & ~result if name == "or_" else gaps)


def _bitwise(name: str, left: Any, right: Any) -> Column:
    gaps = missing(left, right)
    if not is_nullable(left) and not is_nullable(right):
        graph.reject(gaps, "a bitwise operator needs whole numbers", original_raises=False)
    op_type = {"and_": "BitwiseAnd", "or_": "BitwiseOr", "xor": "BitwiseXor"}[name]
    value = graph.op(op_type, integers(left), integers(right), dtype=INT64, shape=(None,))
    value = graph.where(gaps, MISSING_INTEGER, value)
    return number_column(value, common_dtype(left, right), left, right)


def invert(column: Column, style: str = "pandas") -> Column:
    """`~column`. Python's own bools, as in an object column, count as integers."""
    if column.kind != "bool" or column.boxed or style == "python":
        if not is_nullable(column):
            graph.reject(column.is_missing(), "`~` is applied to a gap")
        flipped = arithmetic("sub", np.int64(-1), Column(column.value, INT64, column.floats))
        dtype = INT64 if column.kind == "bool" else plain_dtype(column)
        value = flipped.value if dtype.kind == "i" else wrapped(flipped.value, dtype)
        return number_column(value, dtype, column)
    if is_nullable(column):
        return bools(~truth(column), column.is_missing())
    graph.reject(column.is_missing(), "`~` is applied to a gap")
    return Column.of(~truth(column))


def negate(column: Column, style: str = "pandas") -> Column:
    if column.kind == "bool" and style == "pandas" and not column.boxed:
        return invert(column)
    if column.kind == "float":
        return Column(-column.value, column.dtype)
    return arithmetic("sub", 0, column, style)


def absolute(column: Column) -> Column:
    if column.kind == "bool":
        return column
    if is_exact(column):  # the marker of a gap is its own absolute value
        value = abs(column.value)
        return Column(
            graph.where(column.is_missing(), value, _narrowed(value, column)), column.dtype
        )
    if column.kind == "float":
        return Column(abs(column.value), column.dtype)
    return Column(_narrowed(abs(checked(floats(column))), column), column.dtype)


def _narrowed(value: Value, column: Column) -> Value:
    dtype = plain_dtype(column)
    return value if dtype.itemsize == 8 else in_range(value, dtype)
