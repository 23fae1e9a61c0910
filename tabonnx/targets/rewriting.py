"""Replacing nodes of a finished graph with values from the graph layer."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import onnx
from onnx import helper, numpy_helper

from tabonnx.graph.build import build
from tabonnx.graph.values import Value, constant, dtype_and_shape, placeholder

Rule = Callable[[onnx.NodeProto, Callable[[int], Value]], Value | list[Value] | None]


def tensor_types(proto: onnx.ModelProto) -> dict[str, onnx.TypeProto.Tensor]:
    # onnx does not know this operator, and would infer nothing after it.
    tokens = [node.output[0] for node in proto.graph.node if node.op_type == "Tokenizer"]
    text = onnx.TensorProto.STRING
    proto.graph.value_info.extend(helper.make_tensor_value_info(n, text, [1, None]) for n in tokens)
    graph = onnx.shape_inference.infer_shapes(proto).graph
    del proto.graph.value_info[len(proto.graph.value_info) - len(tokens) :]
    types: dict[str, onnx.TypeProto.Tensor] = {}
    for inner in graphs_in(graph):
        types |= {
            p.name: p.type.tensor_type for p in (*inner.input, *inner.value_info, *inner.output)
        }
        for tensor in inner.initializer:
            declared = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
            types[tensor.name] = declared.tensor_type
    return types


def rewrite(proto: onnx.ModelProto, rule: Rule) -> None:
    """`rule(node, operand)` gives what replaces a node, where `operand(i)` is its i-th input."""
    types = tensor_types(proto)
    for graph in reversed([*graphs_in(proto.graph)]):  # a graph takes copies of its subgraphs
        _rewrite(graph, types, rule)


def _rewrite(graph: onnx.GraphProto, types: dict[str, onnx.TypeProto.Tensor], rule: Rule) -> None:
    constants = {tensor.name: tensor for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        used: dict[str, Value] = {}

        def operand(i: int, node: onnx.NodeProto = node, used: dict[str, Value] = used) -> Value:
            name = node.input[i]
            if name in constants:
                return constant(numpy_helper.to_array(constants[name]))
            dtype, shape = dtype_and_shape(types[name])
            return used.setdefault(name, placeholder(name, dtype, shape or (None,)))

        replacement = rule(node, operand)
        if replacement is None:
            nodes.append(node)
            continue
        results = replacement if isinstance(replacement, list) else [replacement]
        part = build(dict(zip(node.output, results)), (), list(used.values())).proto.graph
        outer = {*used, *node.output, ""}
        for tensor in part.initializer:
            tensor.name = f"{node.output[0]}/{tensor.name}"
        for inner in part.node:
            inner.name = f"{node.output[0]}/{inner.name}"
            for names in (inner.input, inner.output):
                names[:] = [name if name in outer else f"{node.output[0]}/{name}" for name in names]
        graph.initializer.extend(part.initializer)
        nodes += part.node
    set_nodes(graph, nodes)


def set_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    """And drop the constants that none of them reads."""
    holder = onnx.GraphProto(node=nodes)
    read = {name for inner in graphs_in(holder) for node in inner.node for name in node.input}
    holder.initializer.extend(tensor for tensor in graph.initializer if tensor.name in read)
    del graph.node[:], graph.initializer[:]
    graph.MergeFrom(holder)


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The graph and every subgraph in it."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from graphs_in(attribute.g)
