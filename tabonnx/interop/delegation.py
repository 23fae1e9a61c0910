"""Leaves converted by skl2onnx, each checked on its real inputs before it is spliced in."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import onnx

from tabonnx import graph
from tabonnx.errors import ConversionError, Declined
from tabonnx.frame import Column, Frame
from tabonnx.frame.numeric import NUMERIC
from tabonnx.graph import Value
from tabonnx.graph.values import ML, OPSETS
from tabonnx.interop.foreign_converters import (
    at_our_opsets,
    by_method,
    first_line,
    library_of,
    silenced,
)
from tabonnx.interop.guards import decline_unchecked_labels, reject_unanswerable
from tabonnx.interop.importing import imported
from tabonnx.interop.leaves import Leaf
from tabonnx.interop.tensor_types import tensor_type
from tabonnx.registry import example_of
from tabonnx.registry.converters import Convert, converters_for
from tabonnx.registry.originals import call_original, is_list_of_arrays
from tabonnx.schema import FLOAT32, FLOAT64

# While this is set, skl2onnx uses its own converters even inside `plug_into_skl2onnx`.
delegating: ContextVar[bool] = ContextVar("delegating", default=False)

# Without its option, skl2onnx leaves a method's output out.
_METHOD_OPTIONS = {"decision_function": "raw_scores", "score_samples": "score_samples"}
_MOST_SEPARATE_INPUTS = 200
# skl2onnx's own steps are plain NumPy, and tracing converts the model inside one as we do.
_BETTER_TRACED = ("CastRegressor", "CastTransformer")

Inputs = dict[str, Value]


@contextmanager
def skl2onnx_alone() -> Iterator[None]:
    token = delegating.set(True)
    try:
        with silenced():
            yield
    finally:
        delegating.reset(token)


def find_registered(model: Any) -> Convert | None:
    """For a class that the user has taught to skl2onnx themselves."""
    if not sys.modules.get("skl2onnx"):
        return None
    from skl2onnx._parse import sklearn_parsers_map

    functions = [getattr(_entry(model), "_fct", None), sklearn_parsers_map.get(type(model))]
    libraries = {getattr(f, "__module__", "").partition(".")[0] for f in functions if f}
    taught = libraries - {"skl2onnx", "onnxmltools"} or hasattr(model, "onnx_converter")
    return by_method(_convert) if taught else None


def find_stock(model: Any) -> Convert | None:
    """Until its user imports it and teaches it more, skl2onnx knows only scikit-learn's classes."""
    if not sys.modules.get("skl2onnx"):
        if library_of(model) != "sklearn" or not converters_for(type(model)):
            return None
        return by_method(_convert_after_import)
    if library_of(model) == "skl2onnx" and type(model).__name__ in _BETTER_TRACED:
        return None
    return by_method(_convert) if _entry(model) and not find_registered(model) else None


def _convert_after_import(model: Any, X: Frame, method: str) -> Frame:
    imported("skl2onnx")
    if not _entry(model):
        raise Declined("skl2onnx has no converter for it.")
    return _convert(model, X, method)


def _entry(model: Any) -> Any:
    from skl2onnx._supported_operators import sklearn_operator_name_map
    from skl2onnx.common._registration import _converter_pool

    return _converter_pool.get(sklearn_operator_name_map.get(type(model)))


def _convert(model: Any, X: Frame, method: str) -> Frame:
    want = call_original(model, method, example_of(X))
    if is_list_of_arrays(want):
        raise Declined(f"skl2onnx has no form for its {method}, which gives a list of arrays.")
    failures: list[str] = []
    for inputs in _ways_to_feed(X):
        try:
            leaf = Leaf(_by_skl2onnx(model, method, inputs), [*inputs.values()])
        except Exception as error:
            failures.append(f"{type(error).__name__}: {first_line(error)}")
            continue
        try:
            result = leaf.matching(want)
        except Declined as error:
            failures.insert(0, error.reason)
            continue
        decline_unchecked_labels(model, method, X, leaf.answers)
        reject_unanswerable(model, method, X, leaf.agrees)
        return result
    reason = failures[0] if failures else "it has too many columns of several types"
    raise Declined(f"skl2onnx cannot convert its {method} ({reason}).")


def _ways_to_feed(X: Frame) -> Iterator[Inputs]:
    """A converter may expect one matrix or an input for each column. The most exact come first."""
    names = [str(name) for name in X.names or ()]
    names = names if len(set(names)) == len(X) else [f"X{j}" for j in range(len(X))]
    try:
        own, is_number = X.values, [_is_number(column) for column in X]
        widest = X.as_float().values[0].dtype if all(is_number) else FLOAT64
    except (ConversionError, IndexError) as error:
        raise Declined(f"skl2onnx cannot be given its columns. {error}") from error
    seen = set()
    for dtype in dict.fromkeys([widest, FLOAT32]):
        floats = [c.as_float(dtype).value if n else c.value for c, n in zip(X, is_number)]
        typed = [number if value.dtype.kind == "f" else value for value, number in zip(own, floats)]
        for columns in (floats, typed):
            if (key := b"".join(column.key for column in columns)) in seen:
                continue
            seen.add(key)
            if len({column.dtype for column in columns}) == 1:
                yield {names[0] if len(X) == 1 else "X": graph.matrix(columns)}
            if 1 < len(X) <= _MOST_SEPARATE_INPUTS:
                yield {name: graph.unsqueeze(column, 1) for name, column in zip(names, columns)}


def _is_number(column: Column) -> bool:
    return column.kind in NUMERIC and not column.holds_intervals


def _by_skl2onnx(model: Any, method: str, inputs: Inputs) -> onnx.ModelProto:
    from skl2onnx import convert_sklearn

    allowed = entry.get_allowed_options() if (entry := _entry(model)) else None
    option, model = _METHOD_OPTIONS.get(method), copy.copy(model)
    with skl2onnx_alone():
        proto = convert_sklearn(
            model,
            "leaf",
            [(name, tensor_type(v.dtype, list(v.shape))) for name, v in inputs.items()],
            target_opset={"": OPSETS[""], ML: 3},
            options={option: True} if isinstance(allowed, dict) and option in allowed else None,
        )
    return at_our_opsets(proto)
