"""float32 for float64, and int32 for int64."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.graph import term_states
from tabonnx.graph.checks import Check, collecting
from tabonnx.graph.elementwise import OPERATORS
from tabonnx.graph.values import Value, ancestry, row_count
from tabonnx.schema import FLOAT32, FLOAT64, INT32, INT64, MISSING, MISSING_INTEGER
from tabonnx.targets.rewriting import graphs_in, set_nodes, tensor_types

# Operators that work on int32 as they do on int64, and how many leading inputs may be int32.
_TAKES_INT32 = {
    **dict.fromkeys([*OPERATORS, "Concat", "Identity", "Transpose"], 1 << 30),
    **dict.fromkeys(["Gather", "GatherElements"], 2),
    **dict.fromkeys(["Unsqueeze", "Squeeze", "Reshape", "Expand", "ReduceMax", "ReduceMin"], 1),
}
# After these, an axis of unknown length need not be the rows.
_RESIZING = {"Compress", "Inline", "NonZero", "Range", "Unique"}


def to_float32(proto: onnx.ModelProto) -> None:
    for inner in graphs_in(proto.graph):
        for port in (*inner.input, *inner.output, *inner.value_info):
            if port.type.tensor_type.elem_type == TensorProto.DOUBLE:
                port.type.tensor_type.elem_type = TensorProto.FLOAT
        for tensor in inner.initializer:
            _shorten(tensor)
        for attribute in (attribute for node in inner.node for attribute in node.attribute):
            if attribute.type == onnx.AttributeProto.TENSOR:
                _shorten(attribute.t, downward=attribute.name == "nodes_splits")
            elif attribute.name == "to" and attribute.i == TensorProto.DOUBLE:
                attribute.i = TensorProto.FLOAT


def _shorten(tensor: TensorProto, *, downward: bool = False) -> None:
    """A threshold is rounded down, which sends every float32 the same way as before."""
    if tensor.data_type != TensorProto.DOUBLE:
        return
    exact = numpy_helper.to_array(tensor)
    largest = float(np.finfo(FLOAT32).max)
    short = np.where(np.isinf(exact), exact, exact.clip(-largest, largest)).astype(FLOAT32)
    if downward:
        short = np.where(short > exact, np.nextafter(short, np.float32(-np.inf)), short)
    tensor.CopyFrom(numpy_helper.from_array(short, tensor.name))


def overflow_checks(outputs: Iterable[Value]) -> list[Check]:
    """Rejects the rows on which integer arithmetic would not fit in int32."""
    checks: list[Check] = []
    with collecting(checks, "with int32 integers"):
        resized: set[bytes] = set()
        for value in ancestry(outputs):
            kind = value.node.op_type
            operands = [operand for operand in value.node.inputs if operand is not None]
            if kind in _RESIZING or any(operand.key in resized for operand in operands):
                resized.add(value.key)
            if value.dtype != INT64 or kind not in ("Add", "Sub", "Mul", "Pow", "Cast"):
                continue
            if kind == "Cast" and operands[0].dtype.kind != "f":
                continue
            wide = [_float_or_nan(operand) for operand in operands]
            size = abs(wide[0] if kind == "Cast" else graph.apply(kind, *wide))
            while len(size.shape) > 1:
                size = graph.reduce_max(graph.where(graph.isnan(size), 0.0, size))
            if size.shape == (None,):
                bad = _if_rows(size >= 2.0**31) if value.key in resized else size >= 2.0**31
                graph.reject(bad, "an integer gets too large", original_raises=False)
    return checks


def _if_rows(mask: Value) -> Value:
    """False in each row if `mask` is of something else, such as positions in a batch's text."""
    padded = graph.concat([mask, graph.full(False)], 0)
    first = graph.op("Slice", padded, [0], row_count(), shape=(None,))
    return first & (graph.op("Shape", mask) == row_count())


def _float_or_nan(value: Value) -> Value:
    if value.dtype != INT64:
        return value.astype(FLOAT64)
    return graph.where(value == MISSING_INTEGER, np.nan, value.astype(FLOAT64))


def to_int32(proto: onnx.ModelProto) -> None:
    """int64 stays only where ONNX asks for it: shapes, axes, and round lookups and searches."""
    model = proto.graph
    if any(node.doc_string.startswith(term_states.NOTE) for node in model.node):
        raise ConversionError(
            "Counting words numbers every term of every row in a batch, which does not fit in "
            "int32. Leave out `int32=True`."
        )
    wide = {n for n, tensor in tensor_types(proto).items() if tensor.elem_type == TensorProto.INT64}
    if not all(map(_joins_text, list(graphs_in(model))[1:])):
        raise ConversionError("A model with a loop or a branch cannot be written with int32.")
    constants = {tensor.name: tensor for tensor in model.initializer if tensor.name in wide}
    nodes: list[onnx.NodeProto] = []
    widened: dict[str, str] = {}
    narrowed: set[str] = set()

    def as_int64(name: str) -> str:
        if name not in widened:
            widened[name] = f"{name}/int64"
            if name in constants:
                model.initializer.append(constants[name])
                model.initializer[-1].name = widened[name]
            else:
                nodes.append(
                    helper.make_node("Cast", [name], [widened[name]], to=TensorProto.INT64)
                )
        return widened[name]

    for node in model.node:
        leading = _TAKES_INT32.get(node.op_type, 0)
        narrowed.update(node.input[:leading])
        node.input[leading:] = [as_int64(n) if n in wide else n for n in node.input[leading:]]
        nodes.append(node)
        for attribute in node.attribute:
            if attribute.name == "to" and attribute.i == TensorProto.INT64:
                attribute.i = TensorProto.INT32
            elif attribute.name == "keys_int64s":
                attribute.ints[:] = _fitted(np.array(attribute.ints)).tolist()
            elif attribute.name == "keys_tensor" and attribute.t.data_type == TensorProto.INT64:
                keys = _fitted(numpy_helper.to_array(attribute.t)).astype(INT64)
                attribute.t.CopyFrom(numpy_helper.from_array(keys))
        for i, name in enumerate(node.output):
            if name in wide and not leading:
                node.output[i] = widened[name] = f"{name}/int64"
                nodes.append(
                    helper.make_node("Cast", [widened[name]], [name], to=TensorProto.INT32)
                )
    for name in narrowed & constants.keys():
        short = _fitted(numpy_helper.to_array(constants[name]))
        constants[name].CopyFrom(numpy_helper.from_array(short, name))
    for port in (*model.input, *model.output):
        if port.name in wide:
            port.type.tensor_type.elem_type = TensorProto.INT32
    set_nodes(model, nodes)


def _joins_text(body: onnx.GraphProto) -> bool:
    """The only integers in such a loop are shapes."""
    return [port.type.tensor_type.elem_type for port in body.output[1:]] == [TensorProto.STRING]


def _fitted(integers: np.ndarray) -> np.ndarray:
    marked = np.where(integers == MISSING_INTEGER, MISSING[INT32], integers)
    if (too_large := marked != marked.astype(INT32)).any():
        raise ConversionError(f"The model holds {marked[too_large][0]}, which int32 cannot.")
    return marked.astype(INT32)
