"""One trace: stand-ins in, frames out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.frame import Column, Frame, Result
from tabonnx.frame.choosing import where
from tabonnx.graph import Value
from tabonnx.registry import example_of, quietly
from tabonnx.trace.branching import explore
from tabonnx.trace.calls import call, enter, isolated, users_code
from tabonnx.trace.guards import with_guards
from tabonnx.trace.loops import gathered
from tabonnx.trace.refusals import place, refusals_as_errors, refuse, refuse_batch, refuse_raising
from tabonnx.trace.standins import inward, outward
from tabonnx.trace.values import Data, Deferred, data_like


def run(
    function: Callable[..., Any], X: Frame, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Result:
    example, several = _marked(example_of(X)), False

    def once() -> list[Frame]:
        nonlocal several
        with isolated() as copies:
            own = copies.of(function)
            given = outward(data_like(example.copy(), X))
            # Straight into its code: a converter may be tracing the very method that it converts.
            start, target = (enter, body) if (body := users_code(own)) else (call, own)
            result = inward(start(target, given, *copies.of(list(args)), **copies.of(kwargs)))
            result = gathered(result)
        several = isinstance(result, list)
        return [_as_frame(part, function) for part in (result if several else [result])]

    with refusals_as_errors(), quietly():
        if X.container == "polars":
            refuse("it is given a Polars frame.", "Only pandas and NumPy code is traced.")
        try:
            frames = with_guards(lambda: explore(once, _merged, whole=True))
        except Exception as error:
            refuse_raising(error)
    return frames if several else frames[0]


def _marked(example: Any) -> Any:
    """A copy whose index is not the default one, so that code that mixes the two is noticed."""
    if isinstance(example, pd.DataFrame | pd.Series):
        return example.copy().set_axis(np.arange(len(example)) + len(example))
    return example.copy()


def _merged(rows: Value, if_true: list[Frame], if_false: list[Frame]) -> list[Frame]:
    """The results of two paths through a loop over the rows."""
    if [(len(f), f.names) for f in if_true] != [(len(f), f.names) for f in if_false]:
        refuse_batch("which columns the result has")
    return [
        replace(off, columns=[_either(rows, *pair) for pair in zip(on, off)])
        for on, off in zip(if_true, if_false)
    ]


def _either(rows: Value, on: Column, off: Column) -> Column:
    same = on.tensor is off.tensor or on.value.key == off.value.key
    return off if same else where(rows, on, off)


def _as_frame(result: Any, function: Any) -> Frame:
    if isinstance(result, Deferred):
        result.refuse()
    if not isinstance(result, Data):
        code = getattr(function, "__code__", None)
        refuse(
            "its result is not a table that is made from the rows it was given.",
            "Return a DataFrame, a Series or an array with one row for each of them.",
            at=place(code, code.co_firstlineno) if code else "",
        )
    if result.kept:
        refuse(
            "it filters rows, so the result depends on which rows the batch holds.",
            "A model answers every row: filter before scoring, or in `fit` alone.",
            at=result.kept.at,
        )
    if result.axis:
        refuse_batch("a transposed result")
    return result.to_frame()
