"""The labels that a graph knows for each of its text inputs."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import onnx
import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.runtime.graph_index import GraphIndex, attributes, operands

_KEY_ATTRIBUTES = ("keys_tensor", "keys_strings", "cats_strings", "classes_strings")
_LOOKUPS = {"LabelEncoder", "OneHotEncoder", "CategoryMapper"}
_RESHAPES = {"Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten"}
# These hand a text on unchanged, but perhaps among other columns.
_MOVES = {"ArrayFeatureExtractor", "Concat", "Gather", "Slice", "Split", "Transpose", "Where"}


@dataclass
class Labels:
    known: set[str] = field(default_factory=set)
    looked_up: bool = False  # in a table, rather than only compared with a few constants
    only_matched: bool = True  # nothing reads the text but to match it whole against `known`
    edited: set[str] = field(default_factory=set)  # of texts made from it, in folded case
    patterns: list[str] = field(default_factory=list)

    @property
    def closed(self) -> bool:
        """Whether any other text is a label that fitting never saw."""
        return self.looked_up and self.only_matched

    def has(self, text: str) -> bool:
        """Whether `text` is a label, as it stands or once the graph has tidied it."""
        if text in self.known or not text:
            return text in self.known
        # A pattern that stands for labels takes the text, and nothing longer.
        texts = pa.array([text, f"\0{text}", f"{text}\0"])
        return text.casefold() in self.edited or any(
            pc.match_substring_regex(texts, f"^(?:{pattern})$").tolist() == [True, False, False]
            for pattern in self.patterns
        )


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
        pending = [(port.name, False)]
        seen = set(pending)
        while pending:
            tensor, is_edited = pending.pop()
            labels.only_matched &= tensor not in outputs
            for node in readers[tensor]:
                if node.op_type in _LOOKUPS or node.op_type in ("Equal", "RegexFullMatch"):
                    _note(labels, node, index, is_edited)
                elif node.op_type != "Shape":
                    labels.only_matched &= node.op_type in _RESHAPES
                    edits = is_edited or node.op_type not in _RESHAPES | _MOVES
                    made = {(name, edits) for name in node.output} - seen
                    pending += made
                    seen |= made
    return found


def _note(labels: Labels, node: onnx.NodeProto, index: GraphIndex, is_edited: bool) -> None:
    saved = attributes(node)
    if node.op_type == "RegexFullMatch":
        labels.patterns.append(saved["pattern"].decode())
        keys = []
    elif node.op_type == "Equal":
        keys = [key for n in node.input if (c := index.constant(n)) is not None for key in c.flat]
    else:
        labels.looked_up = True
        keys = [key for name in _KEY_ATTRIBUTES for key in saved.get(name, ())]
    labels.only_matched &= bool(keys)
    keys = [key.decode(errors="replace") if isinstance(key, bytes) else key for key in keys]
    texts = {key for key in keys if isinstance(key, str)}
    if is_edited:
        labels.edited.update(map(str.casefold, texts))
    else:
        labels.known |= texts
