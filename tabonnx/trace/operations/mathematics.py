"""Functions of numbers, from NumPy, SciPy and `math`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tabonnx import graph
from tabonnx.frame import Column, reductions
from tabonnx.frame.choosing import with_gaps
from tabonnx.frame.integers import is_exact, without_negative_zero
from tabonnx.frame.numeric import (
    arithmetic,
    bools,
    common_dtype,
    common_floats,
    floats,
    is_nullable,
    is_number,
    missing,
    number_column,
    square_root,
    truth,
)
from tabonnx.frame.rounding import round_scaled, truncate, with_sign_of
from tabonnx.graph import Value
from tabonnx.graph.quirks import as_divisor
from tabonnx.schema import FLOAT32, FLOAT64
from tabonnx.trace.branching import raise_where
from tabonnx.trace.columnwise import cellwise, columnwise, on_columns
from tabonnx.trace.operations.oracles import oracle_of
from tabonnx.trace.refusals import refuse
from tabonnx.trace.table import Call, operation, perform
from tabonnx.trace.values import Data, Deferred, data_like


def _node(op_type: str) -> Callable[..., Value]:
    return lambda *operands: graph.apply(op_type, *operands)


def _log_add_exp(a: Value, b: Value) -> Value:
    return graph.where(
        a == b, a + np.log(2), graph.maximum(a, b) + graph.log1p(graph.exp(-abs(a - b)))
    )


def _box_cox(x: Value, power: Value, log: Callable[[Value], Value]) -> Value:
    return graph.where(abs(power) < 1e-19, log(x), graph.expm1(power * log(x)) / power)


def _is_negative(x: Value) -> Value:
    x = graph.beside(x, graph.Edges.around(0.0))
    return (x < 0) | (1 / x < 0)


def _rest(a: Value, b: Value) -> Value:
    if a.inexact or b.inexact:
        return with_sign_of(
            arithmetic("mod", Column.of(abs(a)), Column.of(abs(b)), "numpy").value, a
        )
    return graph.apply("Mod", a, b, fmod=1)


def _heaviside(x: Value, at_zero: Value) -> Value:
    sign = graph.apply("Sign", x)
    return graph.where(sign == 0, at_zero, (sign + 1) / 2)


_SHARED = "exp log log1p expm1 log2 log10 cbrt sin cos tan sinh cosh tanh hypot"
_INVERSES = ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{f"numpy|math.{name}": getattr(graph, name) for name in _SHARED.split()},
    **{f"numpy.arc{name}": getattr(graph, f"arc{name}") for name in _INVERSES},
    **{f"math.a{name}": getattr(graph, f"arc{name}") for name in _INVERSES},
    "numpy|math.sqrt": square_root,
    "numpy|math.exp2": lambda x: 2.0**x,
    "numpy|math.radians": lambda x: x * (np.pi / 180),
    "numpy.deg2rad": lambda x: x * (np.pi / 180),
    "numpy|math.degrees": lambda x: x * (180 / np.pi),
    "numpy.rad2deg": lambda x: x * (180 / np.pi),
    "numpy|math.copysign": lambda a, b: abs(a) * (1.0 - 2.0 * _is_negative(b).astype(a.dtype)),
    "numpy|math.fmod": _rest,
    "math.fabs": abs,
    "math.pow": _node("Pow"),
    "numpy.float_power": _node("Pow"),
    "numpy.floor": _node("Floor"),
    "numpy.ceil": _node("Ceil"),
    "numpy.rint": _node("Round"),
    "numpy.sign": _node("Sign"),
    "numpy.trunc|fix": truncate,
    "numpy.logaddexp": _log_add_exp,
    "numpy.heaviside": _heaviside,
    "numpy|math.isnan": graph.isnan,
    "numpy|math.isinf": graph.isinf,
    "numpy|math.isfinite": lambda x: abs(x) < np.inf,
    "numpy.isposinf": lambda x: x == np.inf,
    "numpy.isneginf": lambda x: x == -np.inf,
    "math.erf": graph.erf,
    "math.erfc": graph.erfc,
    **{f"scipy.special.{n}": getattr(graph, n) for n in ("erf", "erfc", "expit", "ndtr", "ndtri")},
    "scipy.special.log1p": graph.log1p,
    "scipy.special.expm1": graph.expm1,
    "scipy.special.logit": lambda p: graph.log(p / (1 - p)),
    "scipy.special.xlogy": lambda x, y: graph.where(
        (x == 0) & ~graph.isnan(y), 0.0, x * graph.log(y)
    ),
    "scipy.special.boxcox": lambda x, power: _box_cox(x, power, graph.log),
    "scipy.special.boxcox1p": lambda x, power: _box_cox(x, power, graph.log1p),
}
_SHOW_SIGN_OF_ZERO = ("tan2", "copysign", "pow", "power")
_LOWEST = {"log": 0.0, "log2": 0.0, "log10": 0.0, "log1p": -1.0, "sqrt": 0.0}
_KEEP_INTEGERS = ("floor", "ceil", "trunc", "fix", "sign", "fmod")


def _compute(name: str, function: Callable[..., Value], *operands: Value) -> Value:
    if name.endswith(_SHOW_SIGN_OF_ZERO):
        operands = tuple(map(as_divisor, operands))
    oracle = oracle_of(name, function)
    return function(*operands) if oracle is None else graph.rounded(oracle, *operands)


def _declare(names: str, function: Callable[..., Value]) -> None:
    def on_numbers(call: Call, *operands: Any) -> Column:
        if not all(map(is_number, operands)):
            refuse(f"`{call.name}` needs numbers.")
        dtype = FLOAT64 if call.name.startswith("math") else common_dtype(*operands)
        if dtype.kind != "f" and call.method not in _KEEP_INTEGERS and call.method[:2] != "is":
            # NumPy computes on narrow integers in narrow floats.
            dtype = np.result_type(dtype, np.float16 if call.name.startswith("numpy") else FLOAT32)
            if dtype == np.float16:
                refuse("NumPy computes this in float16.", "Cast the column to float first.")
        values = [floats(operand, dtype if dtype == FLOAT32 else FLOAT64) for operand in operands]
        if call.name.startswith("math") and call.method in _LOWEST:
            values[0] = graph.within(values[0], (_LOWEST[call.method], np.inf))
        result = _compute(call.name, function, *values)
        if result.dtype == bool:
            nullable = any(map(is_nullable, operands))
            return bools(result, missing(*operands)) if nullable else Column.of(result)
        if call.name.startswith("math"):
            _raise_outside_domain(call.method, values, result)
        return number_column(result.astype(values[0].dtype), dtype, *operands)

    @operation(names)
    def rule(*operands: Any, call: Call) -> Any:
        if call.name == "math.log" and len(operands) == 2:
            logs = [perform("math.log", x) if x in call.traced else math.log(x) for x in operands]
            return perform("operator.truediv", *logs)
        return cellwise(call, lambda *own: on_numbers(call, *own), *operands)


def _raise_outside_domain(name: str, operands: list[Value], result: Value) -> None:
    x = operands[0]
    if name in _LOWEST:
        outside = x < 0 if name == "sqrt" else x <= _LOWEST[name]
        return raise_where(outside, ValueError("math domain error"))
    finite, present = graph.full(True), graph.full(True)
    for operand in operands:
        finite, present = finite & (abs(operand) < np.inf), present & ~graph.isnan(operand)
    if name in ("exp", "exp2", "expm1", "sinh", "cosh", "pow", "atanh"):
        error = ValueError if name == "atanh" else OverflowError
        raise_where(graph.isinf(result) & finite, error("math range error"))
    if name in ("sin", "cos", "tan", "asin", "acos", "acosh", "atanh", "pow", "fmod"):
        raise_where(graph.isnan(result) & present, ValueError("math domain error"))
    return None


for _names, _function in _FUNCTIONS.items():
    _declare(_names, _function)


@operation("numpy.square|reciprocal")
def by_operator(x: Any, *, call: Call) -> Any:
    def rule(column: Column) -> Any:
        if call.method == "square":
            return on_columns("operator.mul", call, column, column)
        if column.kind != "float":
            refuse("`np.reciprocal` of integers is not supported.", "Write `1 / x`.")
        return on_columns("operator.truediv", call, 1.0, column)

    return cellwise(call, rule, x)


@operation("numpy.maximum|minimum|fmax|fmin")
def larger_or_smaller(a: Any, b: Any, *, call: Call) -> Any:
    def rule(*pair: Any) -> Column:
        result = reductions.extreme(pair, "max" in call.method, skipna=call.method[0] == "f")
        result = with_gaps(result, missing(*filter(is_nullable, pair)))
        return number_column(result.value, common_dtype(*pair), *pair)

    return cellwise(call, rule, a, b)


@operation("numpy.logical_and|logical_or|logical_xor|logical_not")
def logical(*operands: Any, call: Call) -> Any:
    name = {"and": "and_", "or": "or_", "xor": "xor", "not": "invert"}[call.method.split("_")[1]]

    def rule(*own: Any) -> Any:
        flags = [
            bools(truth(o), missing(o)) if is_nullable(o) else Column.of(truth(o)) for o in own
        ]
        return on_columns(f"operator.{name}", Call("numpy.logical", ()), *flags)

    return cellwise(call, rule, *operands)


@operation("numpy.isclose")
def is_close(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False, *, call: Call
) -> Any:
    def rule(*pair: Any) -> Value:
        x, y = map(floats, pair)
        close = (
            graph.decide(operator.le, abs(x - y), atol + rtol * abs(y)) & (abs(y) < np.inf)
        ) | (x == y)
        return close | (missing(pair[0]) & missing(pair[1])) if equal_nan else close

    return cellwise(call, rule, a, b)


@columnwise("numpy.interp")
def interpolate(x: Column, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Value:
    return graph.interp(floats(x), xp, fp, left, right)


@columnwise("numpy.polyval")
def polynomial(p: Any, x: Column) -> Value:
    result = graph.full(0.0)
    for coefficient in np.asarray(p, float):
        result = result * floats(x) + coefficient
    return result


def _rounded(column: Column, decimals: int | None) -> Column:
    if decimals is None or not is_number(column) or (column.kind == "bool" and not column.boxed):
        return column
    if is_exact(column) and decimals >= 0:
        return column
    value = column.value if column.kind == "float" else floats(column)
    value = round_scaled(value, decimals)
    return Column(value if column.kind == "float" else without_negative_zero(value), column.dtype)


@operation("Series|DataFrame|ndarray|cell.round", "numpy.round|around")
def round_to(x: Any, decimals: Any = 0, *, call: Call) -> Any:
    if not isinstance(x, Data) or not x.is_frame:
        return cellwise(call, lambda column: _rounded(column, decimals), x)
    each: Any = [decimals if np.isscalar(decimals) else decimals.get(n) for n in x.example.columns]
    return data_like(
        call.real, [c if c.boxed else _rounded(c, d) for c, d in zip(x.columns, each)], x
    )


@operation("scipy.stats.boxcox")
def box_cox(x: Any, lmbda: Any = None) -> Any:
    if lmbda is None:
        return Deferred("an exponent that is fitted while transforming")
    return perform("scipy.special.boxcox", perform("numpy.array", x), lmbda)


@operation("constant.cdf|sf|ppf|pdf")
def normal_distribution(
    distribution: Any, x: Any, loc: float = 0.0, scale: float = 1.0, *, call: Call
) -> Any:
    if type(distribution).__name__ != "norm_gen" or not isinstance(x, Data):
        return NotImplemented

    def rule(column: Column) -> Value:
        if call.method == "ppf":
            quantiles = _compute("scipy.special.ndtri", graph.ndtri, *common_floats(column))
            return quantiles.astype(FLOAT64) * scale + loc
        z = (floats(column) - loc) / scale
        if call.method == "pdf":
            return _compute("numpy.exp", graph.exp, -z * z / 2) / np.sqrt(2 * np.pi) / scale
        return _compute("scipy.special.ndtr", graph.ndtr, z if call.method == "cdf" else -z)

    return data_like(call.real, map(rule, x.columns), x, axis=x.axis)
