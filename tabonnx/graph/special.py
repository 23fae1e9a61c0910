"""Functions that onnxruntime lacks in float64, named as in NumPy and SciPy.

Each has a relative error near 1e-15 (`tan`, that of the runtime's sine and cosine), and follows
its namesake at NaN and the infinities. The sign of a zero result is not kept.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, wraps
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from tabonnx.graph.elementwise import apply, promote, where
from tabonnx.graph.functions import (
    clip,
    exp,
    floating,
    isinf,
    isnan,
    log,
    maximum,
    minimum,
    reduce_max,
    reduce_min,
    reduce_sum,
    sign_bit,
    sqrt,
)
from tabonnx.graph.values import Value
from tabonnx.schema import FLOAT64

_ONE_IS_NEGLIGIBLE = 2.0**28  # from here on, x * x + 1 is x * x
# The first two are short enough that their products with a count of turns are exact.
_PARTS_OF_PI = (3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21)
_ARCTAN_SERIES = [(-1) ** n / (2 * n + 1) for n in range(13)]
_ERF_SERIES = [
    (-1) ** n * 2 / math.sqrt(math.pi) / math.factorial(n) / (2 * n + 1) for n in range(12)
]
_ERFC_PIVOT, _ERFC_IS_ZERO = 3.75, 28.0
_NDTRI_TAIL, _NDTRI_END = 6.25, 745.0  # in terms of -log(4p(1 - p))


def _in_float64(function: Callable[..., Value]) -> Callable[..., Value]:
    """Float32 operands are widened, and the result is rounded once."""

    @wraps(function)
    def widened(*operands: Any) -> Value:
        values = promote(*operands, at_least=FLOAT64)
        return function(*(value.astype(FLOAT64) for value in values)).astype(values[0].dtype)

    return widened


def sin(x: Value) -> Value:
    return _exact_near_roots("Sin", floating(x), 0.0)


def cos(x: Value) -> Value:
    return _exact_near_roots("Cos", floating(x), 0.5)


def _exact_near_roots(op_type: str, x: Value, phase: float) -> Value:
    """onnxruntime gives 0 for sin(pi), and trees on cyclical features tell that from 1.2e-16."""
    plain = apply(op_type, x)
    if x.dtype != FLOAT64 or plain.choices:
        return plain
    turns = apply("Round", x * (1 / math.pi) + phase)
    rest = x
    for part in _PARTS_OF_PI:
        rest = rest - (turns - phase) * part
    sign = 1.0 - 2.0 * abs(turns - 2.0 * apply("Round", turns * 0.5))
    series = rest * polynomial(rest * rest, [1.0, -1 / 6, 1 / 120])
    return where(~((abs(rest) < 3e-3) & (abs(x) < 1e6)), plain, series * sign)


def tanh(x: Value) -> Value:
    return apply("Tanh", floating(x))


def polynomial(x: Value, coefficients: Sequence[Any] | np.ndarray) -> Value:
    """Of at least two coefficients, the constant first."""
    result = x * coefficients[-1] + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        result = result * x + coefficient
    return result


@_in_float64
def log1p(x: Value) -> Value:
    # Only in this range does adding one round away something that matters.
    small = clip(x, -0.5, 1.0)
    rounded = small + 1.0
    return log(x + 1.0) - (rounded - 1.0 - small) / rounded


@_in_float64
def expm1(x: Value) -> Value:
    power, half = exp(x), x * 0.5
    near_zero = tanh(half) * (power + 1.0) + (x - half - half)  # halving rounds a subnormal
    return where(abs(x) < 0.5, near_zero, power - 1.0)


@_in_float64
def log2(x: Value) -> Value:
    return _logarithm(x, 2.0, 1000.0)


@_in_float64
def log10(x: Value) -> Value:
    return _logarithm(x, 10.0, 300.0)


def _logarithm(x: Value, base: float, highest_power: float) -> Value:
    """Exact at powers of the base, so that its floor counts digits."""
    whole = clip(apply("Round", log(x) / math.log(base)), -highest_power, highest_power)
    return whole + log(x / base**whole) / math.log(base)


@_in_float64
def cbrt(x: Value) -> Value:
    rough = apply("Sign", x) * exp(log(abs(x)) / 3.0)
    refined = rough - (rough - x / (rough * rough)) / 3.0
    return where(isnan(refined), x, refined)


@_in_float64
def tan(x: Value) -> Value:
    return sin(x) / cos(x)


@_in_float64
def arctan(x: Value) -> Value:
    size = abs(x)
    angle = _arctan_up_to_one(minimum(size, 1.0 / size))
    return apply("Sign", x) * where(size > 1.0, math.pi / 2 - angle, angle)


@_in_float64
def arctan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    # Equal sides are settled apart, as both may be zero or both infinite.
    ratio = where(rise == run, apply("Sign", run), minimum(rise, run) / maximum(rise, run))
    angle = _arctan_up_to_one(ratio)
    angle = where(rise > run, math.pi / 2 - angle, angle)
    return sign_bit(y) * where(sign_bit(x) < 0.0, math.pi - angle, angle)


def _arctan_up_to_one(x: Value) -> Value:
    eighths = apply("Round", x)  # of a turn, taken out so that one gives exactly pi / 4
    rest = (x - eighths) / (1.0 + x * eighths)
    half = rest / (1.0 + sqrt(1.0 + rest * rest))
    return eighths * (math.pi / 4) + 2.0 * half * polynomial(half * half, _ARCTAN_SERIES)


@_in_float64
def arcsin(x: Value) -> Value:
    return arctan(x / sqrt((1.0 - x) * (1.0 + x)))


@_in_float64
def arccos(x: Value) -> Value:
    return 2.0 * arctan(sqrt((1.0 - x) / (1.0 + x)))


@_in_float64
def cosh(x: Value) -> Value:
    root = exp(abs(x) * 0.5)  # exp(x) itself overflows before cosh does
    return root * 0.5 * root + 0.5 / (root * root)


@_in_float64
def sinh(x: Value) -> Value:
    return tanh(x) * cosh(x)


@_in_float64
def arcsinh(x: Value) -> Value:
    size = minimum(abs(x), _ONE_IS_NEGLIGIBLE)
    square = size * size
    near = log1p(size + square / (1.0 + sqrt(1.0 + square)))
    return apply("Sign", x) * (near + _log_of_excess(abs(x)))


@_in_float64
def arccosh(x: Value) -> Value:
    above = minimum(x, _ONE_IS_NEGLIGIBLE) - 1.0
    return log1p(above + sqrt(above) * sqrt(above + 2.0)) + _log_of_excess(x)


def _log_of_excess(x: Value) -> Value:
    return log(maximum(x / _ONE_IS_NEGLIGIBLE, 1.0))


@_in_float64
def arctanh(x: Value) -> Value:
    return (log1p(x) - log1p(-x)) * 0.5


@_in_float64
def hypot(x: Value, y: Value) -> Value:
    longer = maximum(abs(x), abs(y))
    # A power of two keeps the squares in range and rounds nothing.
    scale = where(longer > 1e150, 2.0**-600, 1.0) * where(longer < 1e-150, 2.0**600, 1.0)
    a, b = x * scale, y * scale
    return where(isinf(x) | isinf(y), np.inf, sqrt(a * a + b * b) / scale)


@_in_float64
def softplus(x: Value) -> Value:
    """`log(1 + exp(x))`."""
    return maximum(x, 0.0) + log1p(exp(-abs(x)))


def logsumexp(x: Value, axis: int = 1, *, keepdims: bool = False) -> Value:
    axis %= len(x.shape)
    largest = float(np.finfo(x.dtype).max)
    shift = clip(reduce_max(x, axis, keepdims=True), -largest, largest)
    result = log(reduce_sum(exp(x - shift), axis, keepdims=True)) + shift
    return result if keepdims else reduce_sum(result, axis)


def amax(x: Value, axis: int = 1, *, keepdims: bool = False) -> Value:
    """`reduce_max`, but NaN where any of the values is."""
    return _keeping_nan(reduce_max(x, axis, keepdims=keepdims), x, axis, keepdims)


def amin(x: Value, axis: int = 1, *, keepdims: bool = False) -> Value:
    """`reduce_min`, but NaN where any of the values is."""
    return _keeping_nan(reduce_min(x, axis, keepdims=keepdims), x, axis, keepdims)


def _keeping_nan(reduced: Value, x: Value, axis: int, keepdims: bool) -> Value:
    if x.dtype.kind != "f":
        return reduced
    return where(isnan(reduce_sum(abs(x), axis, keepdims=keepdims)), np.nan, reduced)


def nanmax(x: Value, axis: int = 1, *, keepdims: bool = False) -> Value:
    """The largest value that is not NaN; NaN if there is none."""
    if x.dtype.kind != "f":
        return reduce_max(x, axis, keepdims=keepdims)
    gaps = isnan(x)
    largest = reduce_max(where(gaps, -np.inf, x), axis, keepdims=keepdims)
    return where(reduce_min(gaps.astype(x.dtype), axis, keepdims=keepdims) > 0, np.nan, largest)


def nanmin(x: Value, axis: int = 1, *, keepdims: bool = False) -> Value:
    """The smallest value that is not NaN; NaN if there is none."""
    if x.dtype.kind != "f":
        return reduce_min(x, axis, keepdims=keepdims)
    return -nanmax(-x, axis, keepdims=keepdims)


@_in_float64
def erf(x: Value) -> Value:
    far = apply("Sign", x) * (1.0 - _erfc_of_size(x))
    return where(abs(x) < 0.5, x * polynomial(x * x, _ERF_SERIES), far)


@_in_float64
def erfc(x: Value) -> Value:
    tail = _erfc_of_size(x)
    return where(x < 0.0, 2.0 - tail, where(x == 0.0, 1.0, tail))


@_in_float64
def ndtr(x: Value) -> Value:
    """The standard normal distribution function."""
    return erfc(x * -math.sqrt(0.5)) * 0.5


def _erfc_of_size(x: Value) -> Value:
    size = minimum(abs(x), _ERFC_IS_ZERO)
    squeezed = (size - _ERFC_PIVOT) / (size + _ERFC_PIVOT)
    return exp(-(size * size)) * (_fitted(_erfc_factor, squeezed, -1.0, 1.0, 24) / (1 + 2 * size))


def _erfc_factor(squeezed: np.ndarray) -> np.ndarray:
    from scipy.special import erfcx

    size = _ERFC_PIVOT * (1 + squeezed) / (1 - squeezed)
    return erfcx(size) * (1 + 2 * size)


@_in_float64
def ndtri(p: Value) -> Value:
    """The inverse of `ndtr`."""
    depth = -log(4.0 * p * (1.0 - p))
    middle = _fitted(_ndtri_factor, depth, 0.0, _NDTRI_TAIL, 22)
    ends = math.log(_NDTRI_TAIL), math.log(_NDTRI_END)
    tail = sqrt(depth) * _fitted(_ndtri_tail_factor, minimum(log(depth), ends[1]), *ends, 44)
    return (2.0 * p - 1.0) * where(depth < _NDTRI_TAIL, middle, tail)


def _ndtri_factor(depth: np.ndarray) -> np.ndarray:
    from scipy.special import ndtri_exp

    central = np.sqrt(-np.expm1(-depth))
    return -ndtri_exp(-depth - np.log(2 + 2 * central)) / central


def _ndtri_tail_factor(log_depth: np.ndarray) -> np.ndarray:
    return _ndtri_factor(np.exp(log_depth)) / np.exp(log_depth / 2)


def _fitted(
    function: Callable[[np.ndarray], np.ndarray], x: Value, low: float, high: float, degree: int
) -> Value:
    """A smooth function between `low` and `high`, as a polynomial."""
    centred = (x - (low + high) / 2) * (2 / (high - low))
    return polynomial(centred, _coefficients(function, low, high, degree))


@cache
def _coefficients(
    function: Callable[[np.ndarray], np.ndarray], low: float, high: float, degree: int
) -> list[float]:
    from scipy.fft import dct

    count = 256  # many more points than terms, to average out the function's own rounding
    points = np.cos(np.pi * (np.arange(count) + 0.5) / count)
    series = dct(function((low + high) / 2 + points * (high - low) / 2))[: degree + 1] / count
    series[0] /= 2
    return chebyshev.cheb2poly(series).tolist()
