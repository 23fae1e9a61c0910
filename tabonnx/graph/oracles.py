"""The original's own functions, which alone know the last digits of their results."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tabonnx.graph.elementwise import OPERATORS, apply, where
from tabonnx.graph.values import ROUNDED_FREELY, Original, Value, ancestry
from tabonnx.schema import FLOAT32, FLOAT64

_TRIALS, _MARGIN = 2**19, 2.0
WHOLE_LINE = (-math.inf, math.inf)


def _four_digits(result: Value) -> Value:
    """NumPy's vectorised functions promise an error of under four units in the last place."""
    return abs(result) * 4.0


@dataclass(frozen=True, eq=False)
class Oracle:
    """A rounded function: the original's code for it, the graph's, and what both must obey."""

    name: str
    function: Callable[..., np.ndarray]  # the original's, on arrays and NumPy scalars
    approximation: Callable[..., Value] | None = None  # the graph's, if it has a known error
    # How far from the true result either may be, in machine epsilons, given that result.
    error: Callable[[Value], Value] = _four_digits
    # How far it can stray, between two operands, from the range of its results at both.
    # Without this it is monotone in each operand.
    bend: Callable[[Value, Value], Value] | None = None
    domain: tuple[float, float] = WHOLE_LINE  # of its first operand
    image: tuple[float, float] = WHOLE_LINE

    def epsilon(self, dtype: np.dtype, arity: int) -> float:
        """The unit of `error`. Most float32 functions do far better than they promise."""
        epsilon = float(np.finfo(dtype).eps)
        if dtype != FLOAT32 or self.error is not _four_digits:
            return epsilon
        return min(epsilon, _MARGIN * _worst_float32_error(self.function, arity) / 4)

    def __call__(self, *operands: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.asarray(self.function(*(x[()] for x in operands)), operands[0].dtype)


@dataclass(frozen=True, eq=False, kw_only=True)
class Call(Original):
    oracle: Oracle


@dataclass(frozen=True, eq=False)
class Same(Original):
    """The original has its one operand here."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Product(Original):
    """`operands @ weights + bias`, added up in an order that BLAS chooses."""

    weights: np.ndarray
    bias: np.ndarray


def error_of_power(result: Value) -> Value:
    """The error of `(x ** power - 1) / power`, in which that of a logarithm is magnified."""
    return abs(result) * (apply("Log", abs(result) + 1.0) + 2.0) * 8.0


@cache
def _worst_float32_error(function: Callable[..., np.ndarray], arity: int) -> float:
    """Relative to the same function in float64, on operands of all usual sizes."""
    rng = np.random.default_rng(0)
    shape = arity, _TRIALS
    operands = (rng.normal(size=shape) * 10 ** rng.uniform(-2, 2.5, shape)).astype(FLOAT32)
    with np.errstate(all="ignore"):
        true = function(*operands.astype(FLOAT64))
        errors = np.abs(function(*operands) / true - 1)
    return float(errors[(np.abs(true) > 1e-30) & (np.abs(true) < 1e30)].max(initial=2.0**-24))


def wave(low: Value, high: Value) -> Value:
    """The bend of a sine or cosine."""
    return (high - low) * (high - low) / 8.0


def turn_at_zero(low: Value, high: Value) -> Value:
    return where((low < 0.0) & (high >= 0.0), math.inf, 0.0)


def one_by_one(function: Callable[..., float]) -> Callable[..., np.ndarray]:
    """A function of Python's floats, for arrays. Where it raises, the row is rejected anyway."""

    def or_nan(*numbers: float) -> float:
        try:
            return function(*numbers)
        except (ValueError, OverflowError):
            return math.nan

    return np.vectorize(or_nan, [float])


def originals_of(value: Value) -> Sequence[Value]:
    """What the original computes `value` from, if a `Formula` can repeat that."""
    node = value.node
    if node.original:
        return node.original.operands if isinstance(node.original, Call | Same) else ()
    if node.op_type in ROUNDED_FREELY or node.op_type not in OPERATORS:
        return ()
    operands = [operand for operand in node.inputs if operand is not None]
    return operands if all(x.dtype.kind in "fib" for x in operands) else ()


def terms_of(value: Value) -> Sequence[Value]:
    """`originals_of`, or the columns of a product."""
    original = value.node.original
    return original.operands if isinstance(original, Product) else originals_of(value)


def constant_of(value: Value) -> np.ndarray | None:
    """The content of a constant, or the one number in a column that never changes."""
    if value.choices and value.choices[0] is None:
        return value.choices[1].reshape(())
    return value.array


class Formula:
    """Values as a function of others, computed in NumPy just as the original would."""

    def __init__(self, results: Sequence[Value], given: Iterable[Value]) -> None:
        self.results, self.given = results, [value.key for value in given]
        order = ancestry(results, lambda v: () if v.key in self.given else _operands(v))
        self.order = [value for value in order if value.key not in self.given]

    def __call__(self, *arrays: np.ndarray) -> list[np.ndarray]:
        known = dict(zip(self.given, arrays, strict=True))
        with np.errstate(all="ignore"):
            for value in self.order:
                known[value.key] = _computed(value, [known[x.key] for x in _operands(value)])
        return [known[value.key] for value in self.results]


def _operands(value: Value) -> Sequence[Value]:
    """The error of an oracle may itself be written with rounded functions."""
    if value.node.op_type in ROUNDED_FREELY and not value.node.original:
        return [operand for operand in value.node.inputs if operand is not None]
    return originals_of(value)


def _computed(value: Value, operands: list[np.ndarray]) -> np.ndarray:
    node = value.node
    if (array := constant_of(value)) is not None:
        return array
    if isinstance(node.original, Call):
        return node.original.oracle(*operands)
    if isinstance(node.original, Same):
        return operands[0]
    return np.asarray(OPERATORS[node.op_type](*operands, **node.attributes), value.dtype)
