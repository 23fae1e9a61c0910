"""The labels that a graph knows for each of its text inputs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.runtime.graph_index import GraphIndex, attributes, operands
from tabonnx.schema import Field

# Those of pandas, and one more.
USUAL_GAPS = (
    *("", "NA", "N/A", "n/a", "<NA>", "NULL", "null", "None", "NaN", "nan", "-NaN", "-nan"),
    *("#N/A", "#N/A N/A", "#NA", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
    r"\N",  # of MySQL, PostgreSQL and Hive
)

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
    sampled: Sequence[str] = ()  # words for a gap that the sample held as text
    # Texts that it is a part of, by whether others may come before it and after it.
    joined: dict[tuple[bool, bool], set[str]] = field(default_factory=lambda: defaultdict(set))

    @property
    def closed(self) -> bool:
        """Whether any other text is a label that fitting never saw."""
        return self.looked_up and self.only_matched

    def has(self, text: str) -> bool:
        """Whether `text` is a label, as it stands or once the graph has tidied or joined it."""
        if text in self.known or text in self.sampled:
            return True
        if not text:
            return False
        if any(any(map(_part(text, *sides).search, keys)) for sides, keys in self.joined.items()):
            return True
        # A pattern that stands for labels takes the text, and nothing longer.
        texts = pa.array([text, f"\0{text}", f"{text}\0"])
        return text.casefold() in self.edited or any(
            pc.match_substring_regex(texts, f"^(?:{pattern})$").tolist() == [True, False, False]
            for pattern in self.patterns
        )


def _part(text: str, before: bool, after: bool) -> re.Pattern[str]:
    """Finds NA in na_b and in NAb, but not in Nancy_b or NATO_b."""
    word = re.escape(text)
    tidied = (
        (r"(?<![^\W_])" if before else "^") + f"(?i:{word})" + (r"(?![^\W_])" if after else "$")
    )
    left, right = ("[A-Z]" if edge.isupper() else "[A-Za-z]" for edge in (text[0], text[-1]))
    exact = (f"(?<!{left})" if before else "^") + word + (f"(?!{right})" if after else "$")
    return re.compile(f"{tidied}|{exact}")


def _spelt_out(pattern: str) -> list[str]:
    """The labels of a pattern such as `(?:[Uu][Ss]|[Nn][Aa])`, which ignores their case."""
    choices = re.sub(r"\[(\w)\w+\]|\(\?:|\)", r"\1", pattern).split("|")
    return [
        re.sub(r"\\x([0-9a-f]{2})", lambda code: chr(int(code[1], 16)), label) for label in choices
    ]


def gap_words_in(sample: Any, inputs: Iterable[Field]) -> dict[str, list[str]]:
    """The texts such as NA that each input has in the sample, where they cannot be gaps."""
    names, found = [field.name for field in inputs if field.kind == "text"], {}
    by_name = {str(n): c for n, c in sample.items()} if isinstance(sample, pd.DataFrame) else {}
    for name in names:
        cells = pd.Series(np.asarray(by_name.get(name, sample), object).ravel(), dtype=object)
        if words := sorted(set(cells[cells.isin([gap for gap in USUAL_GAPS if gap])])):
            found[name] = words
    return found


def labels_by_input(
    proto: onnx.ModelProto, gap_words: Mapping[str, Sequence[str]] | None = None
) -> dict[str, Labels]:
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
        labels = found[port.name] = Labels(sampled=(gap_words or {}).get(port.name, ()))
        pending = [(port.name, False, (False, False))]
        seen = set(pending)
        while pending:
            tensor, is_edited, sides = pending.pop()
            labels.only_matched &= tensor not in outputs
            for node in readers[tensor]:
                if node.op_type in _LOOKUPS or node.op_type in ("Equal", "RegexFullMatch"):
                    _note(labels, node, index, is_edited, sides)
                elif node.op_type != "Shape":
                    labels.only_matched &= node.op_type in _RESHAPES
                    edits = is_edited or node.op_type not in _RESHAPES | _MOVES
                    joins = node.op_type == "StringConcat"
                    before = sides[0] or (joins and node.input[1] == tensor)
                    after = sides[1] or (joins and node.input[0] == tensor)
                    made = {(name, edits, (before, after)) for name in node.output} - seen
                    pending += made
                    seen |= made
    return found


def _note(
    labels: Labels,
    node: onnx.NodeProto,
    index: GraphIndex,
    is_edited: bool,
    sides: tuple[bool, bool],
) -> None:
    saved = attributes(node)
    if node.op_type == "RegexFullMatch":
        labels.patterns.append(saved["pattern"].decode())
        if any(sides):
            labels.joined[sides].update(_spelt_out(labels.patterns[-1]))
        keys = []
    elif node.op_type == "Equal":
        keys = [key for n in node.input if (c := index.constant(n)) is not None for key in c.flat]
    else:
        labels.looked_up = True
        keys = [key for name in _KEY_ATTRIBUTES for key in saved.get(name, ())]
    labels.only_matched &= bool(keys)
    keys = [key.decode(errors="replace") if isinstance(key, bytes) else key for key in keys]
    texts = {key for key in keys if isinstance(key, str)}
    if any(sides):
        labels.joined[sides] |= texts
    if is_edited:
        labels.edited.update(map(str.casefold, texts))
    else:
        labels.known |= texts
