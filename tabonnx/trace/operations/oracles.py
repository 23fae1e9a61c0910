"""What is known of the rounded functions of NumPy, SciPy and `math`, for the steps after them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from math import inf, pi
from pkgutil import resolve_name
from typing import Any

from tabonnx import graph
from tabonnx.graph import Oracle, Value
from tabonnx.graph.elementwise import apply
from tabonnx.graph.oracles import error_of_power, one_by_one, turn_at_zero, wave

_POSITIVE, _SHARES, _UNIT = (0.0, inf), (0.0, 1.0), (-1.0, 1.0)


def _pole_of_tangent(low: Value, high: Value) -> Value:
    before, after = (
        apply("Round", x / pi + (abs(x) + 1.0) * margin)
        for x, margin in ((low, -1e-15), (high, 1e-15))
    )
    return graph.where(before < after, inf, 0.0)


def _cancels(result: Value) -> Value:
    return (abs(result) + 1.0) * 4.0


_FACTS: dict[str, dict[str, Any]] = {
    "cbrt sinh arctan atan arcsinh asinh": {},
    "exp exp2": {"image": _POSITIVE},
    "expm1": {"image": (-1.0, inf)},
    "log log2 log10": {"domain": _POSITIVE},
    "log1p": {"domain": (-1.0, inf)},
    "sin cos": {"bend": wave, "image": _UNIT},
    "tan": {"bend": _pole_of_tangent},
    "tanh erf": {"image": _UNIT},
    "erfc": {"image": (0.0, 2.0)},
    "cosh hypot": {"bend": turn_at_zero, "image": _POSITIVE},
    "arctan2 atan2": {"bend": turn_at_zero},
    "arcsin asin arctanh atanh": {"domain": _UNIT},
    "arccos acos": {"domain": _UNIT, "image": _POSITIVE},
    "arccosh acosh": {"domain": (1.0, inf), "image": _POSITIVE},
    "pow float_power": {"bend": turn_at_zero, "domain": _POSITIVE},
    "expit ndtr": {"image": _SHARES},
    "ndtri": {"domain": _SHARES},
    "logit": {"domain": _SHARES, "error": _cancels},
    "logaddexp xlogy": {"error": _cancels},
    "boxcox": {"domain": _POSITIVE, "error": error_of_power},
    "boxcox1p": {"domain": (-1.0, inf), "error": error_of_power},
}
_FACTS_BY_NAME = {name: facts for names, facts in _FACTS.items() for name in names.split()}


@cache
def oracle_of(name: str, approximation: Callable[..., Value]) -> Oracle | None:
    """For a function by its full name; None if every implementation gives the same bits."""
    module, _, method = name.rpartition(".")
    if method not in _FACTS_BY_NAME:
        return None
    function = resolve_name(name)
    function = one_by_one(function) if module == "math" else function
    return Oracle(name, function, approximation, **_FACTS_BY_NAME[method])
