"""`inspect`."""

from __future__ import annotations

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, numpy_helper

from tabonnx.errors import ModelFileError
from tabonnx.inspection.inspection import Inspection, Parameter, Port, Shape
from tabonnx.runtime.files import PathLike, read_model, split_model
from tabonnx.runtime.model import Model

_RENAMED = {"float": "float32", "double": "float64"}
_PACKED = re.compile(r"(?:u?int|float)([1-7])(?![0-9])")  # types of less than a byte
_COMPLAINTS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError)


def inspect(
    model: Model | onnx.ModelProto | PathLike, *, values: bool = False, intermediates: bool = False
) -> Inspection:
    """Describe any ONNX model, without running it. The result prints as tables.

    `values` adds the content of each parameter, and only then is external data read.
    `intermediates` adds the tensors between the inputs and the outputs.
    """
    if isinstance(model, Model | onnx.ModelProto):
        path, proto = None, model.proto if isinstance(model, Model) else model
    else:
        path, proto = Path(model), read_model(model, external_data=False)
    shell = split_model(proto)[0]
    nodes = list(_nodes([*proto.graph.node, *(n for f in proto.functions for n in f.node)]))
    folder = os.fspath(path.parent) if path else ""
    return Inspection(
        ports=_ports(shell, intermediates),
        operators=dict(Counter(_qualified(n.domain, n.op_type) for n in nodes).most_common()),
        functions={_qualified(f.domain, f.name): len(f.node) for f in proto.functions},
        parameters=[
            _parameter(name, holder, folder if values else None)
            for name, holder in _holders(proto.graph, nodes)
        ],
        opsets={opset.domain or "ai.onnx": opset.version for opset in proto.opset_import},
        metadata=({"doc_string": proto.doc_string} if proto.doc_string else {})
        | {entry.key: entry.value for entry in proto.metadata_props},
        ir_version=proto.ir_version,
        producer=f"{proto.producer_name} {proto.producer_version}".strip(),
        problem=_problem(proto, path),
    )


def _problem(proto: onnx.ModelProto, path: Path | None) -> str | None:
    try:
        if path:  # the checker needs the path to find external data
            onnx.checker.check_model(os.fspath(path))
            # A full check by path would write the inferred shapes to disk.
            onnx.shape_inference.infer_shapes(proto, check_type=True, strict_mode=True)
        else:
            onnx.checker.check_model(proto, full_check=True)
    except _COMPLAINTS as error:
        return " ".join(str(error).split())
    return None


def _ports(proto: onnx.ModelProto, intermediates: bool) -> list[Port]:
    graph = proto.graph
    with suppress(*_COMPLAINTS):  # the declared shapes stand, and the checker gives the reason
        graph = onnx.shape_inference.infer_shapes(proto, data_prop=True).graph
    stored = {tensor.name for tensor in graph.initializer}
    roles = {"input": graph.input, "output": graph.output}
    if intermediates:
        roles["intermediate"] = graph.value_info
    return [
        Port(entry.name, role, *_described(entry.type))
        for role, entries in roles.items()
        for entry in entries
        if role == "output" or entry.name not in stored
    ]


def _described(kind: onnx.TypeProto) -> tuple[str, Shape | None]:
    """Of a container, the shape is that of the tensors in it."""
    held = kind.WhichOneof("value")
    if held is None:
        return "unknown", None
    inner = getattr(kind, held)
    if held in ("tensor_type", "sparse_tensor_type"):
        name = _element(inner.elem_type)
        sizes: Shape = [
            dim.dim_value if dim.HasField("dim_value") else _dimension_name(dim.dim_param)
            for dim in inner.shape.dim
        ]
        shape = sizes if inner.HasField("shape") else None
        return name if held == "tensor_type" else f"sparse<{name}>", shape
    if held == "map_type":
        name, shape = _described(inner.value_type)
        return f"map<{_element(inner.key_type)}, {name}>", shape or None
    if held == "opaque_type":
        return f"opaque<{_qualified(inner.domain, inner.name)}>", None
    name, shape = _described(inner.elem_type)
    return f"{held.removesuffix('_type')}<{name}>", shape


def _dimension_name(name: str) -> str | None:
    """Shape inference makes up names of its own, which say nothing."""
    return None if not name or name.startswith("unk__") else name


def _element(number: int) -> str:
    if number not in TensorProto.DataType.values():
        return f"type {number}"
    name = TensorProto.DataType.Name(number).lower()
    return _RENAMED.get(name, name)


def _qualified(domain: str, name: str) -> str:
    return name if domain in ("", "ai.onnx") else f"{domain}.{name}"


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def _nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for graph in _subgraphs(node):
            yield from _nodes(graph.node)


def _holders(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> Iterator[tuple[str, Any]]:
    """Tensors, sparse tensors, and the list attributes in which ai.onnx.ml keeps its weights."""
    for each in (graph, *(inner for node in nodes for inner in _subgraphs(node))):
        yield from ((tensor.name, tensor) for tensor in each.initializer)
        yield from ((sparse.values.name, sparse) for sparse in each.sparse_initializer)
    for node in nodes:
        owner = node.name or next(iter(node.output), node.op_type)
        holds_weights = node.domain == "ai.onnx.ml" or node.op_type in (
            "Constant",
            "TfIdfVectorizer",
        )
        for attribute in node.attribute:
            name = f"{owner}.{attribute.name}"
            if attribute.HasField("t"):
                yield name, attribute.t
            elif attribute.HasField("sparse_tensor"):
                yield name, attribute.sparse_tensor
            elif holds_weights and (attribute.floats or attribute.ints or attribute.strings):
                yield name, attribute


def _parameter(name: str, holder: Any, folder: str | None) -> Parameter:
    """With values, unless `folder` is None."""
    if isinstance(holder, AttributeProto):
        holder = _as_tensor(holder)
    if isinstance(holder, onnx.SparseTensorProto):
        stored, indices = (_parameter(name, t, folder) for t in (holder.values, holder.indices))
        size = stored.bytes + indices.bytes
        return replace(stored, dtype=f"sparse<{stored.dtype}>", shape=[*holder.dims], bytes=size)
    is_external = holder.data_location == TensorProto.EXTERNAL
    place = {entry.key: entry.value for entry in holder.external_data} if is_external else {}
    try:
        content = None if folder is None else numpy_helper.to_array(holder, folder)
    except (OSError, TypeError, KeyError, *_COMPLAINTS) as error:
        raise ModelFileError(f"Cannot read the values of {name!r}: {error}") from error
    dtype = _element(holder.data_type)
    return Parameter(
        name, dtype, [*holder.dims], _size(holder, dtype), place.get("location"), content
    )


def _as_tensor(attribute: AttributeProto) -> TensorProto:
    if attribute.strings:
        count = len(attribute.strings)
        return TensorProto(
            data_type=TensorProto.STRING, dims=[count], string_data=attribute.strings
        )
    cells, dtype = (attribute.floats, "float32") if attribute.floats else (attribute.ints, "int64")
    return numpy_helper.from_array(np.array(cells, dtype))


def _size(tensor: TensorProto, dtype: str) -> int:
    if tensor.data_type == TensorProto.STRING:
        return sum(map(len, tensor.string_data))
    bits = int(packed[1]) if (packed := _PACKED.match(dtype)) else 0
    with suppress(KeyError):  # a type that this onnx does not know
        bits = bits or 8 * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    return -(-math.prod(tensor.dims) * bits // 8)
