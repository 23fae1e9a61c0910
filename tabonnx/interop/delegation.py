"""Leaves converted by skl2onnx, each checked on its real inputs before it is spliced in."""

from __future__ import annotations

import contextlib
import copy
import functools
import io
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import version_converter

from tabonnx import graph
from tabonnx.comparison import compare, tolerance_for
from tabonnx.errors import Declined
from tabonnx.frame import Frame
from tabonnx.graph import Value
from tabonnx.graph.values import IR_VERSION, ML, OPSETS, inline
from tabonnx.registry import METHODS, example_of
from tabonnx.registry.converters import Convert
from tabonnx.registry.originals import call_original
from tabonnx.runtime.sessions import Session, providers_for
from tabonnx.schema import FLOAT32, FLOAT64, INT64, MISSING_TEXT, TEXT

# Without its option, skl2onnx leaves a method's output out.
_METHOD_OPTIONS = {"decision_function": "raw_scores", "score_samples": "score_samples"}
_NOT_IN_OUR_OPSET = ("TreeEnsembleClassifier", "TreeEnsembleRegressor", "ZipMap")


def find_registered(model: Any) -> Convert | None:
    """For a class that the user has registered with skl2onnx themselves."""
    registered = _registered(model) if "skl2onnx" in sys.modules else None
    library = getattr(registered, "__module__", "").partition(".")[0]
    return _delegate if registered and library not in ("skl2onnx", "onnxmltools") else None


def find_stock(model: Any) -> Convert | None:
    return _delegate if _registered(model) and not find_registered(model) else None


def _registered(model: Any) -> Any:
    from skl2onnx._supported_operators import sklearn_operator_name_map
    from skl2onnx.common._registration import _converter_pool

    entry = _converter_pool.get(sklearn_operator_name_map.get(type(model)))
    return entry and entry._fct


def _delegate(model: Any, X: Frame) -> dict[str, Any]:
    return {method: functools.partial(_convert, model, X, method) for method in METHODS}


def _convert(model: Any, X: Frame, method: str) -> Frame:
    example = example_of(X)
    want = call_original(model, method, example)
    failures = []
    for given, rows in _typed_inputs(model, X):
        try:
            proto = _by_skl2onnx(model, method, given)
            outputs = [port.name for port in proto.graph.output]
            results = Session(proto.SerializeToString(), outputs, providers_for("cpu")).run(
                {"X": rows}
            )
        except Exception as error:
            failures.append(f"{type(error).__name__}: {str(error).strip().splitlines()[0][:200]}")
            continue
        single = given.single or any(result.dtype == FLOAT32 for result in results)
        comparisons = [compare(result, want, tolerance_for(single)) for result in results]
        matching = [i for i, comparison in enumerate(comparisons) if not comparison.differs.any()]
        if not matching:
            closest = min(comparisons, key=lambda comparison: comparison.worst_error)
            failures.insert(0, f"it is wrong on the sample, where {closest.first}")
            continue
        types = [(result.dtype, (None, *result.shape[1:])) for result in results]
        value = inline(proto.graph, [given], types)[matching[0]]
        value.single = single
        value.rounded |= (
            single and getattr(want, "dtype", None) != FLOAT32 and value.dtype.kind == "f"
        )
        return Frame.of(value.astype(INT64) if value.dtype.kind in "iu" else value)
    raise Declined(f"skl2onnx cannot convert its {method} ({failures[0]}).")


def _typed_inputs(model: Any, X: Frame) -> Iterator[tuple[Value, np.ndarray]]:
    """The input as one matrix and its example rows, in the most exact type first."""
    if len(X) and all(column.kind == "text" for column in X):
        rows = np.asarray(example_of(X), TEXT).reshape(-1, len(X))
        yield X.matrix, np.where(np.vectorize(isinstance)(rows, str), rows, MISSING_TEXT)
        return
    floats = X.as_float()
    if _validates_input(model, X):
        graph.require_finite(floats.values, allow_nan=_takes(model, X, np.nan))
    rows = example_of(floats)
    rows = rows.toarray() if floats.is_sparse else rows.reshape(len(rows), -1)
    for dtype in dict.fromkeys([floats.matrix.dtype, FLOAT32]):
        yield floats.matrix.astype(dtype), np.ascontiguousarray(rows, dtype)


def _validates_input(model: Any, X: Frame) -> bool:
    return not _takes(model, X, np.inf)


def _takes(model: Any, X: Frame, number: float) -> bool:
    """Whether the original answers a row of this number. Its tags do not always tell."""
    row: Any = np.full(1 if X.is_1d else (1, len(X)), number, FLOAT64)
    if X.container == "frame":
        row = type(example_of(X))(row, columns=X.names)
    try:
        call_original(model, next(m for m in METHODS if hasattr(model, m)), row)
    except Exception:
        return False
    return True


def _by_skl2onnx(model: Any, method: str, given: Value) -> onnx.ModelProto:
    from skl2onnx import convert_sklearn

    from tabonnx.interop.tensor_types import tensor_type

    allowed = _allowed_options(model)
    options = {"zipmap": False, _METHOD_OPTIONS.get(method, ""): True}
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        proto = convert_sklearn(
            copy.copy(model),
            "leaf",
            initial_types=[("X", tensor_type(given.dtype, list(given.shape)))],
            target_opset={"": OPSETS[""], ML: 3},
            options={name: on for name, on in options.items() if name in allowed} or None,
        )
    return _at_our_opsets(proto)


def _allowed_options(model: Any) -> Any:
    from skl2onnx._supported_operators import sklearn_operator_name_map
    from skl2onnx.common._registration import _converter_pool

    return _converter_pool[sklearn_operator_name_map[type(model)]].get_allowed_options() or {}


def _at_our_opsets(proto: onnx.ModelProto) -> onnx.ModelProto:
    for node in proto.graph.node:
        if node.domain not in OPSETS or node.op_type in _NOT_IN_OUR_OPSET:
            raise Declined(f"it needs {node.op_type}, which is not a standard operator of today")
    if any(opset.domain == "" and opset.version < OPSETS[""] for opset in proto.opset_import):
        proto = version_converter.convert_version(proto, OPSETS[""])
    del proto.opset_import[:], proto.graph.value_info[:]
    proto.opset_import.extend(onnx.helper.make_opsetid(*opset) for opset in OPSETS.items())
    proto.ir_version = IR_VERSION
    inferred = onnx.shape_inference.infer_shapes(proto, check_type=True, strict_mode=True)
    onnx.checker.check_model(inferred)
    return proto
