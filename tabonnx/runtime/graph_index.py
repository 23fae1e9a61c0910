"""A saved graph, indexed so that parts of it can be found and cut out."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tabonnx.errors import ModelFileError
from tabonnx.runtime.files import held_apart
from tabonnx.runtime.sessions import Session


class GraphIndex:
    def __init__(self, proto: onnx.ModelProto) -> None:
        self.proto = proto
        self.nodes = list(proto.graph.node)
        self.position = {name: i for i, node in enumerate(self.nodes) for name in node.output}
        for i, node in enumerate(self.nodes):
            if any(self.position.get(name, -1) >= i for name in operands(node) if name):
                raise ModelFileError(f"its graph is damaged: {node.name!r} comes before its input.")
        self.initializers = {tensor.name: tensor for tensor in proto.graph.initializer}
        self._inputs = {port.name for port in proto.graph.input}
        self._large: dict[str, np.ndarray] = {}

    def extended(
        self, nodes: Sequence[onnx.NodeProto], constants: Mapping[str, np.ndarray]
    ) -> GraphIndex:
        """An index that can also make some tensors that the file has no use for."""
        other = copy.copy(self)
        other.nodes = [*self.nodes, *nodes]
        other.position = {name: i for i, node in enumerate(other.nodes) for name in node.output}
        added = {name: numpy_helper.from_array(array, name) for name, array in constants.items()}
        other.initializers = self.initializers | added
        return other

    def unused_name(self, name: str) -> str:
        while name in self.position or name in self.initializers or name in self._inputs:
            name += "'"
        return name

    def producer(self, tensor: str, op_type: str | None = None) -> onnx.NodeProto | None:
        """The node that makes a tensor, if it has this operator."""
        node = self.nodes[self.position[tensor]] if tensor in self.position else None
        return node if node is not None and op_type in (None, node.op_type) else None

    def constant(self, tensor: str) -> np.ndarray | None:
        found = self.initializers.get(tensor)
        return None if found is None else array_of(found)

    def large(self, tensor: str) -> np.ndarray:
        """A constant of which every session shares one copy."""
        if tensor not in self._large:
            self._large[tensor] = numpy_helper.to_array(self.initializers[tensor])
        return self._large[tensor]

    def needed(
        self, outputs: Iterable[str], is_given: Callable[[str], bool]
    ) -> tuple[list[onnx.NodeProto], list[str]]:
        """The nodes that make `outputs`, in order, and the given tensors that they start from."""
        pending, seen = list(outputs), set()
        positions, given = set(), []
        while pending:
            tensor = pending.pop()
            if tensor in seen or not tensor or tensor in self.initializers:
                continue
            seen.add(tensor)
            if is_given(tensor):
                given.append(tensor)
            elif tensor in self.position:
                positions.add(self.position[tensor])
                pending += operands(self.nodes[self.position[tensor]])
            else:
                raise ModelFileError(f"The model's graph is damaged: nothing makes {tensor!r}.")
        return [self.nodes[i] for i in sorted(positions)], given


class Part:
    """Some nodes of a graph in a session of their own."""

    def __init__(
        self,
        index: GraphIndex,
        nodes: list[onnx.NodeProto],
        inputs: Mapping[str, np.dtype],
        outputs: Sequence[str],
        providers: Sequence[Any],
    ) -> None:
        self.outputs = outputs
        read = dict.fromkeys([*(name for node in nodes for name in operands(node)), *outputs])
        constants = [index.initializers[name] for name in read if name in index.initializers]
        # A session is made from one message, which cannot reach 2 GiB, so these go in as inputs.
        self._large = {tensor.name: index.large(tensor.name) for tensor in held_apart(constants)}
        inputs = {**inputs, **{name: array.dtype for name, array in self._large.items()}}
        model = onnx.ModelProto(ir_version=index.proto.ir_version)
        model.opset_import.extend(index.proto.opset_import)
        model.functions.extend(index.proto.functions)
        model.graph.name = "part"
        model.graph.node.extend(nodes)
        model.graph.initializer.extend(t for t in constants if t.name not in self._large)
        model.graph.input.extend(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None)
            for name, dtype in inputs.items()
        )
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        self._session = Session(model.SerializeToString(), outputs, providers)

    def run(self, tensors: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        return self._session.run({**tensors, **self._large} if self._large else tensors)


def operands(node: onnx.NodeProto) -> Iterator[str]:
    """A node's inputs, with those that its subgraphs read from outside."""
    yield from node.input
    for attribute in node.attribute:
        if attribute.type == onnx.AttributeProto.GRAPH:
            graph = attribute.g
            own = {port.name for port in (*graph.input, *graph.initializer)}
            own.update(name for inner in graph.node for name in inner.output)
            yield from (n for inner in graph.node for n in operands(inner) if n not in own)


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    """Tensors and lists of integers come as arrays."""
    found = {}
    for attribute in node.attribute:
        if attribute.type == onnx.AttributeProto.TENSOR:
            found[attribute.name] = array_of(attribute.t)
        elif attribute.type == onnx.AttributeProto.INTS:
            found[attribute.name] = np.array(attribute.ints, np.int64)
        else:
            found[attribute.name] = helper.get_attribute_value(attribute)
    return found


def array_of(tensor: onnx.TensorProto) -> np.ndarray:
    """onnx's own reader drops the NULs at the end of a string."""
    if tensor.data_type != onnx.TensorProto.STRING:
        return numpy_helper.to_array(tensor)
    return np.array([text.decode() for text in tensor.string_data], object).reshape(tensor.dims)
