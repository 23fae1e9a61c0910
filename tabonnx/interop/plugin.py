"""skl2onnx, with the whole model handed to tabonnx.

Left to itself, skl2onnx merges columns early, which loses their names and precision. So it is shown
a model of one node, around which it names, casts and maps as asked, and our graph then takes that
node's place. Its registry is never written to.
"""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import onnx
import pandas as pd

from tabonnx.graph.build import spliced
from tabonnx.interop import delegation
from tabonnx.interop.bridged import Bridged
from tabonnx.interop.declared_inputs import types_with_rows
from tabonnx.interop.expected_outputs import last_step
from tabonnx.interop.importing import imported
from tabonnx.interop.tensor_types import tensor_type
from tabonnx.registry.process_state import SharedChange, restoring_filters
from tabonnx.runtime.model import Model
from tabonnx.schema import TEXT, infer_schema
from tabonnx.targets.rewriting import graphs_in, set_nodes

_STAND_IN = "Tabonnx"
_OWN_FUNCTIONS = ("custom_conversion_functions", "custom_shape_calculators", "custom_parsers")
_OTHER_OUTPUTS = ("decision_path", "decision_leaf", "return_std", "return_cov")

_skl2onnx = SharedChange()


def plugged_in(convert: Callable[..., Model]) -> AbstractContextManager[None]:
    return _skl2onnx.block(functools.partial(_replacements, convert))


@contextmanager
def _replacements(convert: Callable[..., Model]) -> Iterator[None]:
    with (
        _replaced("skl2onnx.convert", "parse_sklearn_model", functools.partial(_parse, convert)),
        _replaced("skl2onnx.convert", "convert_topology", _write),
        _replaced("skl2onnx.algebra.type_helper", "guess_initial_types", _guess_types),
    ):
        yield


@contextmanager
def _replaced(module_name: str, name: str, ours: Callable[..., Any]) -> Iterator[None]:
    """`ours` is given the function that it replaces, and that function's arguments by name."""
    module = imported(module_name)
    stock = getattr(module, name)

    def replacement(*args: Any, **kwargs: Any) -> Any:
        if delegation.delegating.get():
            return stock(*args, **kwargs)
        return ours(stock, inspect.signature(stock).bind(*args, **kwargs).arguments)

    setattr(module, name, replacement)
    try:
        yield
    finally:
        setattr(module, name, stock)


def _guess_types(stock: Callable[..., Any], call: dict[str, Any]) -> Any:
    X, given = call["X"], call.get("initial_types")
    if isinstance(X, pd.Series):
        X = X.to_frame("X" if X.name is None else X.name)
    if isinstance(X, pd.DataFrame) and given is None:
        return infer_schema(X).initial_types()
    types = stock(**call)
    has_rows = isinstance(X, pd.DataFrame | np.ndarray) and X.ndim in (1, 2)
    return types_with_rows(X, types) if has_rows else types


def _parse(convert: Callable[..., Model], stock: Callable[..., Any], call: dict[str, Any]) -> Any:
    from skl2onnx import get_latest_tested_opset_version
    from skl2onnx.common.utils_sklearn import _process_options

    model = call["model"]
    by_step = _process_options(model, call.get("options")) or {}
    options = {
        name: setting
        for step in (model, last_step(model))
        for key in (type(step), id(step))
        for name, setting in by_step.get(key, {}).items()
    }
    if delegation.find_registered(model):
        return stock(**call)
    if asked := [n for n in (*_OWN_FUNCTIONS, *_OTHER_OUTPUTS) if call.get(n) or options.get(n)]:
        warnings.warn(f"With {asked[0]}, skl2onnx converts without tabonnx.", stacklevel=4)
        return stock(**call)
    opsets = call["target_opset"]
    opsets = opsets if isinstance(opsets, Mapping) else {"": opsets}
    opsets = {"": get_latest_tested_opset_version(), **opsets}
    with restoring_filters():
        bridged = Bridged(convert, model, call["initial_types"], options, opsets)
    functions = ({Bridged: own} for own in (_add_stand_in, lambda operator: None, _declare))
    return stock(
        **{**call, "model": bridged, "options": None, **dict(zip(_OWN_FUNCTIONS, functions))}
    )


def _declare(scope: Any, bridged: Bridged, inputs: list[Any], custom_parsers: Any = None) -> Any:
    from skl2onnx.common.data_types import DictionaryType, FloatTensorType, SequenceType

    operator = scope.declare_local_operator(_STAND_IN, bridged)
    operator.inputs = inputs
    for name, value in bridged.values.items():
        kind = tensor_type(value.dtype, list(value.shape))
        operator.outputs.append(scope.declare_local_variable(name, kind))
    if bridged.outputs.zipmap is not True:
        return operator.outputs
    labels = bridged.outputs.labels
    zipmap = scope.declare_local_operator("SklearnZipMap")
    zipmap.inputs = operator.outputs
    spelling = "classlabels_strings" if labels.dtype == TEXT else "classlabels_int64s"
    setattr(zipmap, spelling, labels.tolist())
    label = tensor_type(labels.dtype, [None])
    maps = SequenceType(DictionaryType(label, FloatTensorType()))
    zipmap.outputs.append(scope.declare_local_variable("output_label", label))
    zipmap.outputs.append(scope.declare_local_variable("output_probability", maps))
    return zipmap.outputs


def _add_stand_in(scope: Any, operator: Any, container: Any) -> None:
    for inner in graphs_in(operator.raw_operator.proto.graph):
        for node in inner.node:
            container.check_white_black_list(node.op_type)
    names = operator.input_full_names, operator.output_full_names
    container.nodes.append(onnx.helper.make_node(_STAND_IN, *names, _STAND_IN))


def _write(stock: Callable[..., Any], call: dict[str, Any]) -> Any:
    bridged = call["topology"].raw_model.raw_model
    if not isinstance(bridged, Bridged):
        return stock(**call)
    proto = stock(**{**call, "options": None})
    nodes = list(proto.graph.node)
    at = [node.op_type for node in nodes].index(_STAND_IN)
    ports = [port.node.attributes["name"] for port in bridged.inputs.ports]
    inputs = [nodes[at].input[ports.index(port.name)] for port in bridged.proto.graph.input]
    ours = spliced(bridged.proto.graph, "tabonnx/", inputs, nodes[at].output)
    proto.graph.initializer.extend(ours.initializer)
    set_nodes(proto.graph, [*nodes[:at], *ours.node, *nodes[at + 1 :]])
    versions = {o.domain: o.version for o in (*proto.opset_import, *bridged.proto.opset_import)}
    del proto.opset_import[:]
    proto.opset_import.extend(
        onnx.helper.make_opsetid(*opset) for opset in sorted(versions.items())
    )
    proto.ir_version = max(proto.ir_version, bridged.proto.ir_version)
    return proto
