"""The labels that a graph knows for each of its text inputs."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import onnx

from tabonnx.runtime.graph_index import GraphIndex, attributes, operands

_KEY_ATTRIBUTES = ("keys_tensor", "keys_strings", "cats_strings", "classes_strings")
_LOOKUPS = {"LabelEncoder", "OneHotEncoder", "CategoryMapper"}
_RESHAPES = {"Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten"}
# These may hand a text on to a lookup, unchanged or not, and alone or among other columns.
_CARRIERS = _RESHAPES | {
    "ArrayFeatureExtractor",
    "Concat",
    "Gather",
    "GatherElements",
    "Slice",
    "Split",
    "StringNormalizer",
    "StringSplit",
    "Transpose",
    "Where",
}


@dataclass
class Labels:
    known: set[str] = field(default_factory=set)
    looked_up: bool = False  # in a table, rather than only compared with a few constants
    only_matched: bool = True  # nothing reads the text but to match it whole against `known`

    @property
    def closed(self) -> bool:
        """Whether any other text is a label that fitting never saw."""
        return self.looked_up and self.only_matched


def labels_by_input(proto: onnx.ModelProto) -> dict[str, Labels]:
    index = GraphIndex(proto)
    readers = defaultdict(list)
    for node in index.nodes:
        for name in operands(node):
            readers[name].append(node)
    outputs = {port.name for port in proto.graph.output}
    found = {}
    for port in proto.graph.input:
        if port.type.tensor_type.elem_type != onnx.TensorProto.STRING:
            continue
        labels = found[port.name] = Labels()
        pending, seen = [port.name], {port.name}
        while pending:
            tensor = pending.pop()
            labels.only_matched &= tensor not in outputs
            for node in readers[tensor]:
                _note(labels, node, index)
                if node.op_type in _CARRIERS:
                    pending += set(node.output) - seen
                    seen.update(node.output)
    return found


def _note(labels: Labels, node: onnx.NodeProto, index: GraphIndex) -> None:
    if node.op_type in _LOOKUPS:
        labels.looked_up = True
        saved = attributes(node)
        for key in (key for name in _KEY_ATTRIBUTES for key in saved.get(name, ())):
            labels.known.add(key.decode(errors="replace") if isinstance(key, bytes) else key)
    elif node.op_type == "Equal":
        constants = [c for name in node.input if (c := index.constant(name)) is not None]
        labels.known.update(label for constant in constants for label in constant.flat)
        labels.only_matched &= bool(constants)
    elif node.op_type not in (*_RESHAPES, "Shape"):
        labels.only_matched = False
