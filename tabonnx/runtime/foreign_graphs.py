"""The changes that a foreign graph gets before it is run."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import onnx

from tabonnx.runtime.graph_index import attributes
from tabonnx.schema import TEXT


def map_keys(proto: onnx.ModelProto) -> dict[str, np.ndarray]:
    """The keys of each output that only ZipMap makes a map of."""
    outputs = {entry.name for entry in proto.graph.output}
    outputs -= {name for node in proto.graph.node for name in node.input}
    keys = {}
    for node in proto.graph.node:
        if node.op_type == "ZipMap" and node.output[0] in outputs:
            saved = attributes(node)
            text = np.array(
                [label.decode() for label in saved.get("classlabels_strings", [])], TEXT
            )
            keys[node.output[0]] = saved.get("classlabels_int64s", text)
    return keys


def without_zipmaps(proto: onnx.ModelProto) -> onnx.ModelProto:
    """A Python dict for every row would cost more than the model."""
    names = map_keys(proto)
    copy = onnx.ModelProto()
    copy.CopyFrom(proto)
    for node in copy.graph.node:
        if node.op_type == "ZipMap" and node.output[0] in names:
            node.CopyFrom(onnx.helper.make_node("Identity", node.input, node.output))
    for entry in (*copy.graph.output, *copy.graph.value_info):
        if entry.name in names:
            entry.ClearField("type")
    if not any(opset.domain in ("", "ai.onnx") for opset in copy.opset_import):
        copy.opset_import.append(onnx.helper.make_opsetid("", 13))
    return copy


def with_inputs(shell: onnx.ModelProto, constants: Sequence[onnx.TensorProto]) -> onnx.ModelProto:
    """`shell`, changed so that these constants are fed to it."""
    graph, names = shell.graph, {tensor.name for tensor in constants}
    for entries in (graph.initializer, graph.input):
        for i in reversed([i for i, entry in enumerate(entries) if entry.name in names]):
            del entries[i]
    graph.input.extend(
        onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        for tensor in constants
    )
    return shell
