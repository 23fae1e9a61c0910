"""The tensors at the front of a graph that can be made from the columns without a session."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx

from tabonnx.runtime.graph_index import GraphIndex, attributes
from tabonnx.schema import BOOL, FLOAT64, INT64, TEXT, Field


@dataclass(frozen=True, eq=False)
class Lookup:
    """A lookup of a text input, with any table lookups that follow it."""

    column: str
    labels: list[str]
    results: np.ndarray  # one for each label, then one for all others

    @property
    def dtype(self) -> np.dtype:
        return self.results.dtype


@dataclass(frozen=True, eq=False)
class Stack:
    """`[k, N]`, filled in one pass."""

    parts: list[Field | Lookup]
    fill: np.ndarray | None = None  # what replaces NaN

    @property
    def dtype(self) -> np.dtype:
        return self.parts[0].dtype


@dataclass(frozen=True, eq=False)
class Total:
    """Float64 lookups, added up in order."""

    parts: list[Lookup]
    dtype = FLOAT64


@dataclass(frozen=True, eq=False)
class PerLabel:
    """Computed from one text input alone, so once for each distinct value is enough."""

    column: str
    dtype: np.dtype
    row_axis: int


class RowCount:
    dtype = INT64


Feed = Field | Lookup | Stack | Total | PerLabel | RowCount


def parts_of(feed: Feed) -> Sequence[Field | Lookup | PerLabel]:
    if isinstance(feed, Stack | Total):
        return feed.parts
    return [] if isinstance(feed, RowCount) else [feed]


def find_feeds(index: GraphIndex, inputs: Sequence[Field]) -> dict[str, Feed]:
    feeds: dict[str, Feed] = {field.name: field for field in inputs}
    for node in index.nodes:
        find = _FINDERS.get(node.op_type)
        if find and (feed := find(node, [feeds.get(name) for name in node.input], index)):
            feeds[node.output[0]] = feed
    return feeds


def find_per_label_feeds(index: GraphIndex) -> dict[str, Feed]:
    """The builder marks them by declaring their type, with the input's name as the note."""
    feeds: dict[str, Feed] = {}
    for declared in index.proto.graph.value_info:
        tensor = declared.type.tensor_type
        axes = [axis for axis, dim in enumerate(tensor.shape.dim) if dim.dim_param == "N"]
        if declared.doc_string and len(axes) == 1:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            feeds[declared.name] = PerLabel(declared.doc_string, dtype, axes[0])
    return feeds


Operands = list[Feed | None]


def _label_encoder(node: onnx.NodeProto, operands: Operands, _: GraphIndex) -> Feed | None:
    if not _is_text_column(operands[0]) or "keys_tensor" not in (table := attributes(node)):
        return None
    results = np.append(table["values_tensor"], table["default_tensor"])
    return Lookup(node.input[0], table["keys_tensor"].tolist(), results)


def _equal(node: onnx.NodeProto, operands: Operands, index: GraphIndex) -> Feed | None:
    other = index.constant(node.input[1]) if operands[0] else None
    if other is None or other.ndim:
        return None
    if isinstance(operands[0], Lookup):
        return replace(operands[0], results=operands[0].results == other)
    if _is_text_column(operands[0]):
        return Lookup(node.input[0], [other.item()], np.array([True, False], BOOL))
    return None


def _gather_elements(node: onnx.NodeProto, operands: Operands, index: GraphIndex) -> Feed | None:
    code = operands[1]
    if not isinstance(code, Lookup) or (table := index.constant(node.input[0])) is None:
        return None
    return None if table.dtype == TEXT else replace(code, results=table[code.results])


def _cast(node: onnx.NodeProto, operands: Operands, _: GraphIndex) -> Feed | None:
    part = operands[0]
    if attributes(node) != {"to": onnx.TensorProto.DOUBLE}:
        return None
    if isinstance(part, Lookup) and part.dtype != TEXT:
        return replace(part, results=part.results.astype(FLOAT64))
    return part if isinstance(part, Field) and part.dtype == FLOAT64 else None


def _unsqueeze(node: onnx.NodeProto, operands: Operands, index: GraphIndex) -> Feed | None:
    part = operands[0]
    if isinstance(part, Lookup) or (isinstance(part, Field) and part.width is None):
        axes = index.constant(node.input[1])
        if part.dtype != TEXT and axes is not None and axes.tolist() == [0]:
            return Stack([part])
    return None


def _concat(node: onnx.NodeProto, operands: Operands, _: GraphIndex) -> Feed | None:
    stacks = [feed for feed in operands if isinstance(feed, Stack) and feed.fill is None]
    if len(stacks) < len(operands) or attributes(node)["axis"] != 0:
        return None
    return Stack([part for stack in stacks for part in stack.parts])


def _where(node: onnx.NodeProto, operands: Operands, index: GraphIndex) -> Feed | None:
    stack, gaps = operands[2], index.producer(node.input[0], "IsNaN")
    if not isinstance(stack, Stack) or stack.fill is not None:
        return None
    fill = index.constant(node.input[1])
    if not gaps or gaps.input[0] != node.input[2] or fill is None:
        return None
    return replace(stack, fill=fill) if fill.shape in ((), (len(stack.parts), 1)) else None


def _add(_: onnx.NodeProto, operands: Operands, __: GraphIndex) -> Feed | None:
    first, last = operands
    if isinstance(first, Lookup | Total) and isinstance(last, Lookup) and last.dtype == FLOAT64:
        return Total([*(first.parts if isinstance(first, Total) else [first]), last])
    return None


def _shape(node: onnx.NodeProto, operands: Operands, _: GraphIndex) -> Feed | None:
    return RowCount() if isinstance(operands[0], Field) and attributes(node) == {"end": 1} else None


def _is_text_column(feed: Feed | None) -> bool:
    return isinstance(feed, Field) and feed.dtype == TEXT and feed.width is None


_FINDERS = {
    "LabelEncoder": _label_encoder,
    "Equal": _equal,
    "GatherElements": _gather_elements,
    "Cast": _cast,
    "Unsqueeze": _unsqueeze,
    "Concat": _concat,
    "Where": _where,
    "Add": _add,
    "Shape": _shape,
}
