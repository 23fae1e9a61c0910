"""Tracing a function or an estimator's method on a symbolic frame."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from tabonnx.frame import Frame, Result
from tabonnx.registry import METHODS, evidence
from tabonnx.registry.converters import Convert
from tabonnx.registry.originals import is_function


def trace(function: Callable[..., Any], X: Frame, /, *args: Any, **kwargs: Any) -> Any:
    """`function(X, *args, **kwargs)` as a `Frame`, for use in a converter.

    `function` is row-wise pandas or NumPy code: a function, a ufunc, or a bound method such as
    `model.transform`. It is given `X` in `X.container`. Anything else raises `ConversionError`.
    """
    # The table is loaded on first use, so that scoring does not wait for it.
    importlib.import_module("tabonnx.trace.operations")
    from tabonnx.trace.running import run

    evidence().code += [function, args, kwargs]
    return run(function, X, args, kwargs)


def find_traced(model: Any) -> Convert | None:
    """A converter that traces `model`, if it is a function or has methods of its own."""
    from tabonnx.trace.estimators import has_own_code

    if is_function(model):
        return trace
    return _trace_methods if has_own_code(model) else None


def _trace_methods(model: Any, X: Frame) -> dict[str, Callable[[], Result]]:
    return {m: partial(trace, getattr(model, m), X) for m in METHODS if hasattr(model, m)}
