"""Operators that work cell by cell, folded into constants and tables where that is possible.

Arithmetic on a looked-up value is done once on its table, not once on every row. That is why a
scaler after an encoder adds no node, and why a one-hot column stays recognisable to its consumer.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tabonnx.errors import ConversionError
from tabonnx.graph.values import Node, Shape, Value, as_value, constant, element_type, op, row_count
from tabonnx.schema import BOOL, FLOAT32, FLOAT64, INT64, TEXT

# Centring by more than this is not undone, since the sums that follow would cancel.
_LARGEST_SHIFT = 1e4

_TESTS: dict[str, Callable[..., Any]] = {
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "IsNaN": np.isnan,
    "IsInf": np.isinf,
}
# The NumPy twin of each operator. Div is integer division, toward zero, on integers.
OPERATORS: dict[str, Callable[..., Any]] = {
    **_TESTS,
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": lambda a, b: a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b,
    "Mod": lambda a, b, fmod=0: np.fmod(a, b) if fmod else np.mod(a, b),
    "Pow": np.power,
    "Max": np.maximum,
    "Min": np.minimum,
    "Neg": np.negative,
    "Abs": np.abs,
    "Sign": np.sign,
    "Sqrt": np.sqrt,
    "Exp": np.exp,
    "Log": np.log,
    "Tanh": np.tanh,
    "Sin": np.sin,
    "Cos": np.cos,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Round": np.rint,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
    "Not": np.logical_not,
    "Where": np.where,
    "Cast": lambda x, to: x,
}


def apply(op_type: str, *operands: Value, dtype: Any = None, **attributes: Any) -> Value:
    """One of `OPERATORS`, on operands that already have the types it needs."""
    if dtype is None:
        dtype = BOOL if op_type in _TESTS else operands[-1].dtype
    if all(value.array is not None for value in operands):
        arrays = [value.array for value in operands]
        return constant(_compute(op_type, arrays, attributes), dtype)
    if tabulated := common_tables(operands):
        selector, tables = tabulated
        chosen = choose(selector, np.asarray(_compute(op_type, tables, attributes), dtype))
        chosen.single |= any(value.single for value in operands)
        return chosen
    return unfolded(op_type, *operands, dtype=dtype, **attributes)


def unfolded(op_type: str, *operands: Value, dtype: Any, **attributes: Any) -> Value:
    shape = _broadcast([value.shape for value in operands])
    return Value(Node(op_type, operands, attributes), dtype, shape)


def choose(selector: Value | None, table: np.ndarray) -> Value:
    """`table[selector]` for a column of codes or bools; with no selector, one repeated value."""
    if selector is None or _is_uniform(table):
        selector, table = None, table.reshape(-1)[:1]
        fill = constant(table.reshape(()))
        chosen = op("Expand", fill, row_count(), dtype=table.dtype, shape=(None,))
    elif selector.dtype != BOOL:
        # Ten times as fast as Gather in onnxruntime.
        chosen = op("GatherElements", table, selector, dtype=table.dtype, shape=(None,))
    elif table.dtype == BOOL and table[1]:
        return selector
    elif table.dtype == BOOL:
        chosen = unfolded("Not", selector, dtype=BOOL)
    elif table.tolist() == [0, 1] and not np.signbit(table[0]):
        chosen = unfolded("Cast", selector, dtype=table.dtype, to=element_type(table.dtype))
    else:
        off, on = (constant(entry, table.dtype) for entry in table)
        chosen = unfolded("Where", selector, on, off, dtype=table.dtype)
    chosen.choices = selector, table
    return chosen


def full(content: Any, dtype: Any = None) -> Value:
    """A column that holds the same thing in every row."""
    array = constant(content, dtype).array
    assert array is not None
    return choose(None, array)


def known(value: Value) -> Any:
    """What every cell of `value` holds, if that is settled; otherwise None."""
    if value.array is not None and value.array.ndim == 0:
        return value.array.item()
    if value.choices and value.choices[0] is None:
        return value.choices[1].item()
    return None


def unscaled(value: Value) -> tuple[Value, float, float]:
    """`x`, `factor` and `shift` such that `value` is `x * factor + shift`, up to rounding."""
    factor, shift = 1.0, 0.0
    while value.dtype == FLOAT64 and value.node.op_type in ("Add", "Sub", "Mul", "Div"):
        number, kind = known(value.operand(1)), value.node.op_type
        if number is None or (kind in ("Mul", "Div") and not 1e-100 < abs(number) < 1e100):
            break
        if kind in ("Mul", "Div"):
            factor *= number if kind == "Mul" else 1 / number
        elif abs(number * factor) <= _LARGEST_SHIFT:
            shift += factor * (number if kind == "Add" else -number)
        else:
            break
        value = value.operand(0)
    return value, factor, shift


def cast(value: Value, dtype: Any) -> Value:
    dtype = np.dtype(dtype)
    if dtype == value.dtype:
        return value
    to = element_type(dtype)
    if TEXT in (dtype, value.dtype):  # NumPy spells and reads numbers differently
        return unfolded("Cast", value, dtype=dtype, to=to)
    if value.dtype == BOOL and value.shape == (None,) and not value.choices:
        return choose(value, np.array([0, 1], dtype))
    result = apply("Cast", value, dtype=dtype, to=to)
    result.finite = value.dtype.kind != "f" or (value.finite and dtype == FLOAT64)
    return result


def promote(*operands: Any, at_least: np.dtype = BOOL) -> list[Value]:
    """The operands as values of the one tensor type that NumPy would give them."""
    operands = tuple(np.asarray(o) if isinstance(o, list | tuple) else o for o in operands)
    kinds = [TEXT if isinstance(o, str) else getattr(o, "dtype", o) for o in operands]
    texts = [isinstance(kind, np.dtype) and kind.kind in "OUT" for kind in kinds]
    if any(texts) and not all(texts):
        raise ConversionError("text and numbers cannot be mixed in one tensor.")
    dtype = TEXT if any(texts) else tensor_dtype(np.result_type(*kinds))
    if dtype.kind in "bi" and at_least != BOOL:
        dtype = at_least
    return [cast(o, dtype) if isinstance(o, Value) else constant(o, dtype) for o in operands]


def tensor_dtype(dtype: np.dtype) -> np.dtype:
    """The one of the five tensor types that holds a NumPy dtype."""
    if dtype.kind == "f":
        return FLOAT32 if dtype.itemsize <= 4 else FLOAT64
    return {"b": BOOL, "i": INT64, "u": INT64}.get(dtype.kind, TEXT)


def arithmetic(op_type: str, left: Any, right: Any) -> Value:
    operands = promote(left, right, at_least=FLOAT64 if op_type == "Div" else INT64)
    if operands[0].dtype == TEXT:
        raise ConversionError("arithmetic needs numbers, and a column holds text.")
    return apply(op_type, *operands)


def compare(op_type: str, left: Any, right: Any) -> Value:
    if op_type == "Equal" and isinstance(right, str) and getattr(left, "spelling", None):
        if (spelt := left.spelling([right])) is not None:
            return spelt
    return apply(op_type, *promote(left, right, at_least=BOOL if op_type == "Equal" else INT64))


def logical(op_type: str, left: Any, right: Any) -> Value:
    a, b = (cast(as_value(operand), BOOL) for operand in (left, right))
    for settled, other in ((a, b), (b, a)):
        neutral = known(settled) is (op_type == "And")
        if neutral and len(other.shape) >= len(settled.shape):
            return other
    return apply(op_type, a, b)


def where(condition: Value, if_true: Any, if_false: Any) -> Value:
    on, off = promote(if_true, if_false)
    if (settled := known(condition)) is not None:
        picked = on if settled else off
        if picked.shape == _broadcast([condition.shape, on.shape, off.shape]):
            return picked
    if condition.shape == (None,) and not condition.choices:
        both = [known(off), known(on)]
        if None not in both:
            return choose(condition, np.array(both, on.dtype))
    if on.dtype == BOOL:  # onnxruntime has no Where on bools
        return (condition & on) | (~condition & off)
    return apply("Where", condition, on, off)


def _compute(op_type: str, arrays: Sequence[Any], attributes: dict[str, Any]) -> Any:
    with np.errstate(all="ignore"):
        return OPERATORS[op_type](*arrays, **attributes)


def common_tables(
    operands: Sequence[Value],
) -> tuple[Value | None, list[np.ndarray]] | None:
    """The selector that all operands are tables of, and those tables."""
    selector, tables = None, []
    for value in operands:
        if value.array is not None and value.array.ndim == 0:
            tables.append(value.array)
            continue
        if value.choices is None:
            return None
        own, table = value.choices
        if own is not None:
            if selector is not None and own.key != selector.key:
                return None
            selector = own
        tables.append(table)
    return (selector, tables) if len({table.size for table in tables} - {1}) <= 1 else None


def _is_uniform(table: np.ndarray) -> bool:
    if table.dtype.kind == "f" and np.signbit(table).any() != np.signbit(table).all():
        return False  # 0.0 and -0.0 are equal, but not as divisors
    return bool((table == table.flat[0]).all())


def _broadcast(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes))
    result = []
    for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes)):
        fixed = {size for size in sizes if size is not None and size != 1}
        if len(fixed) > 1:
            raise ConversionError(f"shapes {list(shapes)} do not broadcast.")
        result.append(fixed.pop() if fixed else None if None in sizes else 1)
    return tuple(result)
