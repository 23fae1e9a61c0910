"""Calling another library's converter, and bringing the graph that it writes up to date."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from typing import Any

import onnx
import onnx.inliner
from onnx import version_converter

from tabonnx.errors import Declined
from tabonnx.frame import Frame
from tabonnx.graph.values import IR_VERSION, OPSETS
from tabonnx.interop.old_trees import OLD_TREES, replace_old_trees
from tabonnx.registry import METHODS, quietly
from tabonnx.registry.converters import Convert
from tabonnx.registry.process_state import SharedChange
from tabonnx.targets.rewriting import graphs_in, rewrite

_LONGEST_MESSAGE = 300
_stdout = SharedChange()


def by_method(convert: Callable[[Any, Frame, str], Frame]) -> Convert:
    """A converter that calls `convert(model, X, method)` for each method that is wanted."""
    return lambda model, X: {method: partial(convert, model, X, method) for method in METHODS}


def library_of(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


@contextmanager
def silenced() -> Iterator[None]:
    """These libraries print, as well as warn."""
    with quietly(), _stdout.block(lambda: redirect_stdout(io.StringIO())):
        yield


def first_line(error: Exception) -> str:
    """Their messages can hold a whole graph."""
    return str(error).strip().partition("\n")[0][:_LONGEST_MESSAGE]


def at_our_opsets(proto: onnx.ModelProto) -> onnx.ModelProto:
    proto = onnx.inliner.inline_local_functions(proto) if proto.functions else proto
    _drop_maps(proto.graph)
    if any(opset.domain == "" and opset.version < OPSETS[""] for opset in proto.opset_import):
        proto = version_converter.convert_version(proto, OPSETS[""])
    rewrite(proto, replace_old_trees)
    nodes = [node for inner in graphs_in(proto.graph) for node in inner.node]
    for node in nodes:
        if node.op_type in OLD_TREES or (node.domain not in OPSETS and node.op_type != "Tokenizer"):
            raise Declined(f"it needs {node.op_type}, which is not a standard operator of today")
    del proto.opset_import[:], proto.graph.value_info[:]
    for domain in sorted({*OPSETS, *(node.domain for node in nodes)}):
        proto.opset_import.add(domain=domain, version=OPSETS.get(domain, 1))
    proto.ir_version = IR_VERSION
    # Shape calculators are often careless, and only what runs matters.
    ports = [onnx.ValueInfoProto(name=port.name) for port in proto.graph.output]
    del proto.graph.output[:]
    onnx.checker.check_model(proto, full_check=True)
    proto.graph.output.extend(ports)
    return proto


def _drop_maps(leaf: onnx.GraphProto) -> None:
    maps = {node.output[0]: node for node in leaf.node if node.op_type == "ZipMap"}
    for node in maps.values():
        node.CopyFrom(onnx.helper.make_node("Identity", node.input, node.output, node.name))
    for port in leaf.output:
        if port.name in maps:
            port.type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None))
