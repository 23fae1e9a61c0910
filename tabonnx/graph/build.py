"""Values written out as an ONNX model."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tabonnx.errors import ConversionError
from tabonnx.graph import quirks
from tabonnx.graph.checks import Check, necessary
from tabonnx.graph.functions import concat
from tabonnx.graph.stacking import stack
from tabonnx.graph.values import IR_VERSION, OPSETS, Value, ancestry, element_type, op, operands_of
from tabonnx.metadata import Rejection, Rule
from tabonnx.schema import INT64, TEXT

MOST_TENSORS = 500_000
_MOST_COLUMNS_NAMED = 4
_GUESSED_SIZE = 64  # of an axis that depends on the data, such as the words of a text


@dataclass(frozen=True)
class Built:
    proto: onnx.ModelProto
    inputs: dict[str, Value]
    rejection: Rejection | None
    row_bytes: int


def build(
    outputs: Mapping[str, Value], checks: Sequence[Check], candidates: Sequence[Value]
) -> Built:
    """The model that computes `outputs` and fails on rows that `checks` reject.

    `candidates` are the inputs in the order wanted; the first counts the rows if none is used.
    """
    checks = necessary(checks)
    ends = list(outputs.values())
    if checks:
        rejected = concat([stack([test.bad for test in check.tests]) for check in checks], 0)
        ends.append(rejected)
        any_rejected = op("ReduceMax", rejected.astype(np.uint8), keepdims=0)
        # Gather fails on an index that is out of range; otherwise Expand changes nothing.
        gate = op("Gather", np.ones((1, 1), INT64), any_rejected.astype(INT64))
        outputs = {
            name: op("Expand", value, gate, dtype=value.dtype, shape=value.shape)
            for name, value in outputs.items()
        }
    inputs = _choose_inputs(outputs.values(), candidates)
    if clashes := [name for name in inputs if name in outputs or not name]:
        raise ConversionError(f"An input cannot be named {clashes[0]!r}. Rename the column.")
    writer = _Writer(inputs, outputs)
    writer.declare_per_label(ends)
    rejection = None
    if checks:
        writer.proto.graph.node[writer.position[gate.node.key]].name = "a row is rejected"
        mask, passage = (writer.names[v.key] for v in (rejected, gate))
        rejection = Rejection(mask, passage, [_rule(check) for check in checks])
    return Built(writer.proto, inputs, rejection, writer.row_bytes)


def nodes_between(inputs: Mapping[str, Value], outputs: Mapping[str, Value]) -> onnx.GraphProto:
    """For a subgraph. The first input counts the rows."""
    return _Writer(inputs, outputs).graph


def _choose_inputs(outputs: Iterable[Value], candidates: Sequence[Value]) -> dict[str, Value]:
    chosen: dict[str, Value] = {}
    for value in ancestry(outputs):
        if value.node.op_type == "Input":
            name = value.node.attributes["name"]
            if name not in chosen or value.node.inputs[0] is None:
                chosen[name] = value
    names = [value.node.attributes["name"] for value in candidates]
    return {name: chosen[name] for name in names if name in chosen} or {names[0]: candidates[0]}


def _rule(check: Check) -> Rule:
    sources = [test.bad.sources for test in check.tests]
    columns = [sorted(names) if len(names) <= _MOST_COLUMNS_NAMED else [] for names in sources]
    return Rule(check.step, check.reason, columns, check.original_raises)


class _Writer:
    def __init__(self, inputs: Mapping[str, Value], outputs: Mapping[str, Value]) -> None:
        self.inputs = inputs
        self.proto = onnx.ModelProto(ir_version=IR_VERSION, producer_name="tabonnx")
        self.graph = self.proto.graph
        self.graph.name = "tabonnx"
        self.names = {value.key: name for name, value in inputs.items()}
        self.position: dict[bytes, int] = {}
        self.stand_ins: dict[bytes, Value] = {}
        self.row_bytes = 0
        self.prefix = "_"
        while any(name.startswith(self.prefix) for name in inputs):
            self.prefix += "_"

        for value in ancestry(outputs.values(), self._operands):
            self._write(value)
        for name, value in outputs.items():
            self.graph.node.append(
                helper.make_node("Identity", [self.names[value.key]], [name], name)
            )
        self.graph.input.extend(_port(name, value) for name, value in inputs.items())
        self.graph.output.extend(_port(name, value) for name, value in outputs.items())
        for domain in sorted({"", *(node.domain for node in self.graph.node)}):
            self.proto.opset_import.add(domain=domain, version=OPSETS.get(domain, 1))

    def _operands(self, value: Value) -> Iterable[Value | None]:
        if value.node.op_type == "Input":
            stand_in = None if value.key in self.names else value.node.inputs[0]
        elif value.node.op_type == "Rows":
            stand_in = op("Shape", next(iter(self.inputs.values())), end=1)
        else:
            stand_in = quirks.rewrite(value)
        if stand_in is None:
            return operands_of(value)
        self.stand_ins[value.key] = stand_in
        return [stand_in]

    def _write(self, value: Value) -> None:
        if value.key in self.stand_ins:
            self.names[value.key] = self.names[self.stand_ins[value.key].key]
        if None in value.shape:
            cells = math.prod(size or _GUESSED_SIZE for size in value.shape) // _GUESSED_SIZE
            self.row_bytes = max(self.row_bytes, cells * value.dtype.itemsize)
        if value.key in self.names:
            return
        if len(self.names) > MOST_TENSORS:
            raise ConversionError(f"The graph would have more than {MOST_TENSORS:,} tensors.")
        node = value.node
        name = f"{self.prefix}{len(self.names)}_{node.op_type}"
        outputs = [f"{name}.{i}" if i else name for i in range(node.n_outputs)]
        self.names.update({node.key + i.to_bytes(2): output for i, output in enumerate(outputs)})
        inputs = ["" if operand is None else self.names[operand.key] for operand in node.inputs]
        if value.array is not None:
            self._write_constant(value.array, name)
        elif node.op_type == "Inline":
            self.graph.MergeFrom(spliced(node.attributes["graph"], f"{name}/", inputs, outputs))
        else:
            self.position[node.key] = len(self.graph.node)
            node.write(self.graph.node.add(), inputs, outputs)
        if node.domain not in OPSETS:  # onnx cannot infer its type, and before 1.24 then crashes
            declared = helper.make_tensor_value_info(name, element_type(value.dtype), value.shape)
            self.graph.value_info.append(declared)

    def _write_constant(self, array: np.ndarray, name: str) -> None:
        if array.dtype == TEXT:
            self.graph.initializer.append(numpy_helper.from_array(array, name))
            return
        # In place, since protobuf cannot copy a message of over 2 GiB.
        tensor = self.graph.initializer.add(name=name, data_type=element_type(array.dtype))
        tensor.dims.extend(array.shape)
        tensor.raw_data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()

    def declare_per_label(self, ends: Sequence[Value]) -> None:
        """Mark where the work on each single text input ends, for the runtime's plan."""
        texts = {name for name, v in self.inputs.items() if v.dtype == TEXT and len(v.shape) == 1}
        worked: set[bytes] = set()
        marked = {value.key: value for value in ends}
        for value in ancestry(ends):
            operands = [operand for operand in operands_of(value) if operand is not None]
            if len(value.sources) != 1:
                marked.update({operand.key: operand for operand in operands})
            elif value.sources <= texts and any(
                operand.key in worked or _is_text_work(value, operand) for operand in operands
            ):
                worked.add(value.key)
        for key, value in marked.items():
            if key in worked and key in self.names and value.shape.count(None) == 1:
                shape = ["N" if size is None else size for size in value.shape]
                self.graph.value_info.append(
                    helper.make_tensor_value_info(
                        self.names[key], element_type(value.dtype), shape, min(value.sources)
                    )
                )


def spliced(
    graph: onnx.GraphProto, prefix: str, inputs: Sequence[str], outputs: Sequence[str]
) -> onnx.GraphProto:
    """The nodes and constants with which another graph computes `outputs` from `inputs`."""
    inner = onnx.compose.add_prefix_graph(graph, prefix)
    entries = [helper.make_node("Identity", [n], [p.name]) for n, p in zip(inputs, inner.input)]
    exits = [helper.make_node("Identity", [p.name], [n]) for n, p in zip(outputs, inner.output)]
    return onnx.GraphProto(node=[*entries, *inner.node, *exits], initializer=inner.initializer)


def _is_text_work(value: Value, operand: Value) -> bool:
    is_lookup = value.node.op_type in ("LabelEncoder", "Equal") and operand.node.op_type == "Input"
    return operand.dtype == TEXT and operand.array is None and not is_lookup


def _port(name: str, value: Value) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(value.dtype), ["N", *value.shape[1:]])
