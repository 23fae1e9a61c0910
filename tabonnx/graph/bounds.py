"""Intervals that hold the original's result for a value, whatever its last digits are.

Rounded arithmetic is monotone, so doing it on the ends of intervals loses nothing: where every
function's result is known to the last bit, both ends are the original's own number.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from tabonnx.graph.elementwise import apply, known, where
from tabonnx.graph.functions import isinf, isnan, maximum, minimum
from tabonnx.graph.oracles import WHOLE_LINE, Call, Oracle, Same, originals_of
from tabonnx.graph.values import Value, ancestry, constant
from tabonnx.schema import FLOAT64

NEVER = constant(False)
_RISING = {"Add", "Cast", "Ceil", "Floor", "Max", "Min", "Round", "Sign", "Sqrt"}
_ORDERINGS = {"Less", "LessOrEqual", "Greater", "GreaterOrEqual"}


class Bounds(NamedTuple):
    """Both ends are NaN where the result surely is. They mean nothing where `unsure` is true."""

    low: Value
    high: Value
    unsure: Value = NEVER

    @property
    def ends(self) -> tuple[Value, ...]:
        return (self.low,) if self.low is self.high else (self.low, self.high)

    @property
    def is_wide(self) -> Value:
        return NEVER if self.low is self.high else self.low < self.high

    def doubting(self, *masks: Value) -> Bounds:
        return Bounds(self.low, self.high, reduce(operator.or_, masks, self.unsure))


def bounds_of(
    value: Value,
    given: Mapping[bytes, Bounds],
    of_call: Callable[[Value, Oracle, Sequence[Bounds]], Bounds],
) -> Bounds:
    """`given` has the bounds of whatever is neither exact nor a formula of other values."""
    found = dict(given)
    for x in ancestry([value], lambda v: () if v.key in given else originals_of(v)):
        if x.key in found:
            continue
        operands, original = [found[own.key] for own in originals_of(x)], x.node.original
        if isinstance(original, Same):
            found[x.key] = operands[0]
        elif isinstance(original, Call):
            found[x.key] = of_call(x, original.oracle, operands)
        elif all(b.low is b.high and b.unsure is NEVER for b in operands):
            found[x.key] = Bounds(x, x)
        else:
            found[x.key] = _of_operator(x, operands)
    return found[value.key]


def around_function(
    oracle: Oracle,
    operands: Sequence[Bounds],
    function: Callable[..., Value],
    slack: Callable[[Value], Value],
) -> Bounds:
    """`function` is within `slack` of the oracle, and gives float64."""
    first = operands[0]
    results = _hull([function(*corner) for corner in product(*(b.ends for b in operands))])
    low, high = (
        where(isinf(end), end, end + slack(end) * side)
        for end, side in ((results.low, -1.0), (results.high, 1.0))
    )
    doubts = [results.unsure, *(b.unsure for b in operands)]
    for b in operands:
        if oracle.bend and b.low is not b.high:
            bend = where(b.is_wide, oracle.bend(b.low.astype(FLOAT64), b.high.astype(FLOAT64)), 0.0)
            low, high = low - bend, high + bend
            doubts.append(isinf(bend))
    if first.low is not first.high and np.isfinite(oracle.domain).all():
        doubts.append((first.low < oracle.domain[0]) & (first.high > oracle.domain[1]))
    if oracle.image != WHOLE_LINE:
        low, high = maximum(low, oracle.image[0]), minimum(high, oracle.image[1])
    return Bounds(low.astype(first.low.dtype), high.astype(first.low.dtype)).doubting(*doubts)


def span_of(value: Value) -> tuple[float, float]:
    """A range that its formula shows it to stay in, in the original as in the graph."""
    spans: dict[bytes, tuple[float, float]] = {}
    for x in ancestry([value], originals_of):
        spans[x.key] = _span(x, [spans[own.key] for own in originals_of(x)])
    return spans[value.key]


def _span(x: Value, operands: list[tuple[float, float]]) -> tuple[float, float]:
    op_type, original = x.node.op_type, x.node.original
    if (table := x.choices[1] if x.choices else x.array) is not None:
        numbers = table[table == table].astype(FLOAT64).tolist()
        return min(numbers, default=math.inf), max(numbers, default=-math.inf)
    if isinstance(original, Call):
        return original.oracle.image
    if not operands:
        return WHOLE_LINE
    lows, highs = zip(*operands[-2:])
    if isinstance(original, Same) or op_type == "Where":
        return min(lows), max(highs)
    if op_type in ("Max", "Min", "Abs"):
        pick = max if op_type == "Max" else min
        low, high = (0.0, math.inf) if op_type == "Abs" else (pick(lows), pick(highs))
        if not x.inexact:
            return low, high
        # Whether a clipped value is at its limit or just short of it is up to the last digit.
        return math.nextafter(low, -math.inf), math.nextafter(high, math.inf)
    keeps_sign = op_type in {"Mul", "Div", *_RISING} and min(lows) >= 0
    if keeps_sign or op_type == "Sqrt" or (op_type == "Mul" and _is_square(x)):
        return 0.0, math.inf
    return WHOLE_LINE


def _is_square(x: Value) -> bool:
    return x.operand(0).key == x.operand(1).key


def _of_operator(x: Value, operands: list[Bounds]) -> Bounds:
    def compute(*values: Value) -> Value:
        return apply(x.node.op_type, *values, dtype=x.dtype, **x.node.attributes)

    if x.node.op_type == "Where":
        test, on, off = operands
        ends = compute(test.low, on.low, off.low), compute(test.low, on.high, off.high)
        return Bounds(*ends, test.unsure).doubting(
            *(
                rows & b.unsure
                for rows, b in ((test.low, on), (~test.low, off))
                if b.unsure is not NEVER
            )
        )
    rule = _of_test if x.dtype.kind == "b" else _of_arithmetic
    return rule(x, operands, compute).doubting(*(b.unsure for b in operands))


def _of_test(x: Value, operands: list[Bounds], compute: Callable[..., Value]) -> Bounds:
    op_type, a, b = x.node.op_type, operands[0], operands[-1]
    result = compute(*(own.low for own in operands))
    if op_type in _ORDERINGS:
        doubt = compute(a.low, b.high) ^ compute(a.high, b.low)
    elif op_type == "Equal" and a.low.dtype.kind != "b":
        doubt = (a.low <= b.high) & (b.low <= a.high) & (a.is_wide | b.is_wide)
    elif op_type == "IsInf":
        doubt = (result | isinf(a.high)) & a.is_wide
    elif op_type == "Cast":
        doubt = (a.low <= 0) & (a.high >= 0) & a.is_wide
    else:
        doubt = NEVER
    return Bounds(result, result, doubt)


def _of_arithmetic(x: Value, operands: list[Bounds], compute: Callable[..., Value]) -> Bounds:
    op_type, a, b = x.node.op_type, operands[0], operands[-1]
    if op_type == "Abs" or (op_type == "Mul" and _is_square(x)):
        low, high = maximum(maximum(a.low, -a.high), 0), maximum(-a.low, a.high)
        return Bounds(low, high) if op_type == "Abs" else Bounds(low * low, high * high)
    if op_type in ("Neg", "Sub"):
        operands = [*operands[:-1], Bounds(b.high, b.low)]
    elif op_type in ("Mul", "Div") and 0 < abs(factor := known(b.low) or 0) < math.inf:
        ends = compute(a.low, b.low), compute(a.high, b.low)
        return Bounds(*(ends if factor > 0 else ends[::-1]))
    elif op_type in ("Mul", "Div"):
        result = _hull([compute(*corner) for corner in product(a.ends, b.ends)])
        return result if op_type == "Mul" else result.doubting(_holds_zero(b))
    low, high = compute(*(own.low for own in operands)), compute(*(own.high for own in operands))
    if op_type == "Mod":
        wraps = (high < low) | (a.high - a.low >= abs(b.low) / 2)
        return Bounds(low, high).doubting(wraps, b.is_wide)
    can_fail = op_type == "Sqrt" or (op_type in ("Add", "Sub") and known(b.low) is None)
    return Bounds(low, high, isnan(low) ^ isnan(high) if can_fail else NEVER)


def _holds_zero(x: Bounds) -> Value:
    return NEVER if x.low is x.high else x.is_wide & (x.low <= 0) & (x.high >= 0)


def _hull(corners: list[Value]) -> Bounds:
    mixed = (isnan(corners[0]) ^ isnan(corner) for corner in corners[1:])
    return Bounds(reduce(minimum, corners), reduce(maximum, corners)).doubting(*mixed)
