"""Rounding floats as NumPy does, and as Python does."""

from __future__ import annotations

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.graph import Value

_MOST_DIGITS = 22  # the last power of ten that float64 holds exactly


def with_sign_of(size: Value, x: Value) -> Value:
    """As `copysign`, but NaN where `x` is."""
    return abs(size) * graph.sign_bit(x)


def truncate(x: Value) -> Value:
    return graph.stepwise(lambda x: with_sign_of(graph.apply("Floor", abs(x)), x), x)


def round_scaled(x: Value, digits: int) -> Value:
    """NumPy's way: scale, round halves to even, and scale back."""
    if digits == 0:
        return graph.apply("Round", x)
    scale = 10.0 ** abs(digits)
    if digits < 0:
        return graph.apply("Round", x / scale) * scale
    return graph.apply("Round", x * scale) / scale


def round_decimal(x: Value, digits: int) -> Value:
    """Python's way: by the exact value, so that 2.675, which lies just under, gives 2.67."""
    if abs(digits) > _MOST_DIGITS:
        raise ConversionError(f"it rounds to more than {_MOST_DIGITS} digits.")
    return graph.stepwise(lambda x: _round_decimal(x, digits), x)


def _round_decimal(x: Value, digits: int) -> Value:
    scale = 10.0 ** abs(digits)
    if digits < 0:
        scaled = x / scale
        excess = (x - scaled * scale) - _product_error(scaled, scale)
    else:
        scaled = x * scale
        excess = _product_error(x, scale)
    floor = graph.apply("Floor", scaled)
    false_tie = (scaled - floor == 0.5) & (excess != 0)
    whole = graph.where(false_tie, floor + (excess > 0), graph.apply("Round", scaled))
    return graph.where(abs(scaled) < 2.0**52, whole * scale if digits < 0 else whole / scale, x)


def _product_error(a: Value, b: float) -> Value:
    """What rounding takes from `a * b`, found by splitting both into halves (Dekker)."""
    spread_a, spread_b = a * (2.0**27 + 1), b * (2.0**27 + 1)
    high_a, high_b = spread_a - (spread_a - a), spread_b - (spread_b - b)
    low_a, low_b = a - high_a, b - high_b
    return ((high_a * high_b - a * b) + high_a * low_b + low_a * high_b) + low_a * low_b
