"""Operators in the forms that older opsets have. onnx's own converter lacks most of these steps."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import onnx

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.graph import Value
from tabonnx.runtime.graph_index import attributes
from tabonnx.schema import INT64, TEXT
from tabonnx.targets.ml3 import list_lookup
from tabonnx.targets.rewriting import graphs_in, rewrite, set_nodes

OLDEST_OPSET = 12
# The opset from which an operator takes its axes as an input; 18 for the other reductions.
_AXES_AS_INPUT = {"ReduceSum": 13, "Squeeze": 13, "Unsqueeze": 13}


def to_opset(proto: onnx.ModelProto, opset: int) -> None:
    rewrite(proto, partial(_rule, opset))
    constants = {t.name: t for inner in graphs_in(proto.graph) for t in inner.initializer}
    for node in (node for inner in graphs_in(proto.graph) for node in inner.node):
        if not node.domain and not onnx.defs.has(node.op_type, opset):
            raise ConversionError(f"The model needs {node.op_type}, which opset {opset} lacks.")
        since = _AXES_AS_INPUT.get(node.op_type, 18 * node.op_type.startswith("Reduce"))
        if opset < since and len(node.input) == 2:
            axes = onnx.numpy_helper.to_array(constants[node.input.pop()])
            node.attribute.append(onnx.helper.make_attribute("axes", axes.tolist()))
    set_nodes(proto.graph, list(proto.graph.node))


def _rule(opset: int, node: onnx.NodeProto, operand: Callable[[int], Value]) -> Value | None:
    if node.op_type == "Shape" and node.attribute and opset < 15:
        span = attributes(node)
        ends = [span.get("start", 0)], [span.get("end", np.iinfo(INT64).max)]
        return graph.op("Slice", graph.op("Shape", operand(0)), *ends)
    if node.op_type == "Reshape" and node.attribute and opset < 14:
        # Without `allowzero`, a size of zero is read from the input, which must have that axis.
        return graph.op("Reshape", graph.unsqueeze(operand(0), 1), operand(1), shape=(None, None))
    if node.op_type == "Equal" and opset < 19 and operand(0).dtype == TEXT:
        text, labels = sorted(map(operand, (0, 1)), key=lambda value: value.array is not None)
        if labels.array is None:
            raise ConversionError(f"Opset {opset} cannot compare two columns of text.")
        distinct, codes = np.unique(labels.array, return_inverse=True)
        found = list_lookup(text, distinct, np.arange(len(distinct) + 1))
        return found == codes.reshape(labels.array.shape).astype(INT64)
    return None
