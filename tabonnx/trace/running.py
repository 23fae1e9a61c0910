"""One trace: stand-ins in, frames out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.errors import ConversionError, SchemaError
from tabonnx.frame import Column, Frame, Result
from tabonnx.frame.choosing import where
from tabonnx.graph import Value
from tabonnx.graph.checks import collected
from tabonnx.registry import example_of, hand_back, overwrite, quietly
from tabonnx.trace.branching import explore
from tabonnx.trace.calls import call, enter, isolated, users_code
from tabonnx.trace.guards import with_guards
from tabonnx.trace.loops import gathered, identity_of
from tabonnx.trace.refusals import place, refusals_as_errors, refuse, refuse_batch, refuse_raising
from tabonnx.trace.standins import inward, outward
from tabonnx.trace.state import Memory, one_call, remembering
from tabonnx.trace.values import Data, Deferred, data_like, keeping_track


def run(
    function: Callable[..., Any], X: Frame, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Result:
    example, several, is_handed_back = _marked(example_of(X)), False, False

    lineages: set[tuple[int | None, ...]] = set()

    def once() -> list[Frame]:
        nonlocal several, is_handed_back
        with isolated() as copies, keeping_track():
            own = copies.of(function)
            data = data_like(example.copy(), X)
            given, start_columns = outward(data), data.columns
            others, named = copies.of(list(args)), copies.of(kwargs)
            # Straight into its code: a converter may be tracing the very method that it converts.
            start, target = (enter, body) if (body := users_code(own)) else (call, own)
            with one_call([own, others, named]):
                result = inward(start(target, given, *others, **named))
            result = gathered(result)
        several, is_handed_back = isinstance(result, list), result is data
        parts = result if several else [result]
        frames = [_as_frame(part, function) for part in parts]
        lineages.add(tuple(part.lineage for part in parts))
        return [*frames, _left(X, start_columns, data)]

    def paths() -> list[Frame]:
        lineages.clear()
        memory.at_start.clear()
        frames = explore(once, _merged, identity_of, whole=True)
        if len(lineages) > 1:
            refuse_batch("what is done after the loop", at=_start_of(function))
        return frames

    with refusals_as_errors(), quietly(), remembering() as memory:
        if X.container == "polars":
            refuse("it is given a Polars frame.", "Only pandas and NumPy code is traced.")
        *frames, left = _until_no_news(memory, paths)
    if identity_of(left) != identity_of(X):
        overwrite(X, left)
    if is_handed_back:
        hand_back(X)
    return frames if several else frames[0]


def _until_no_news(memory: Memory, trace: Callable[[], list[Frame]]) -> list[Frame]:
    """A run that finds state has not yet kept it from being read, so its result does not count."""
    checks = collected()
    start = len(checks)
    while True:
        memory.has_news = False
        try:
            frames = with_guards(trace)
        except Exception as error:
            refuse_raising(error)
        if not memory.has_news:
            return frames
        del checks[start:]


def _left(X: Frame, before: list[Column], data: Data) -> Frame:
    """The columns of `X` after the code has written to them."""
    after: Any = data.columns
    if data.is_frame and list(data.example.columns) != X.names:
        by_label = dict(zip(data.example.columns, after))
        after = [by_label.get(name, old) for name, old in zip(X.names or (), before)]
    columns = [own if new is old else new for own, old, new in zip(X, before, after)]
    return replace(X, columns=columns, example=None)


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
    if identity_of(on) == identity_of(off):
        return off
    try:
        return where(rows, on, off)
    except ConversionError as error:  # it is fine as long as nothing reads it
        return Column(SchemaError(error.reason), off.dtype)


def _start_of(function: Any) -> str:
    code = getattr(function, "__code__", None)
    return place(code, code.co_firstlineno) if code else ""


def _as_frame(result: Any, function: Any) -> Frame:
    if isinstance(result, Deferred):
        result.refuse()
    if not isinstance(result, Data):
        refuse(
            "its result is not a table that is made from the rows it was given.",
            "Return a DataFrame, a Series or an array with one row for each of them.",
            at=_start_of(function),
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
