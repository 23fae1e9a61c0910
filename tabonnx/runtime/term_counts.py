"""The parts of a graph that count terms in text, each run by onnxruntime or by a kernel."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import onnx

from tabonnx.errors import ModelFileError
from tabonnx.graph.term_states import END_OF_TEXT, NOTE, Counting
from tabonnx.runtime.graph_index import GraphIndex, Part, attributes
from tabonnx.schema import TEXT

# Loading the kernel takes about as long as onnxruntime needs for this many characters.
_WORK_TO_LOAD_KERNEL = 1_500_000
_WORK_OF_A_ROW = 10


class TermCounter:
    """From `features`, a column of text, to `output`: the cells that occur, and their counts."""

    def __init__(
        self, index: GraphIndex, node: onnx.NodeProto, providers: Sequence[Any], engine: str
    ) -> None:
        self.index = index
        self.providers = providers
        self.note = node.doc_string.removeprefix(NOTE)
        self.output = node.output[0]
        self.features = _text_behind(index, self.output)
        self.nodes, _ = index.needed([self.output], self.features.__eq__)
        self._work_left = 0 if engine == "numba" else _WORK_TO_LOAD_KERNEL

    def run(self, texts: np.ndarray) -> np.ndarray:
        if self._work_left > 0 and "tabonnx.runtime.kernel" not in sys.modules:
            self._work_left -= sum(map(len, texts)) + _WORK_OF_A_ROW * len(texts)
            if self._work_left > 0:
                return self._session.run({self.features: texts})[0]
        return self._kernel(texts)

    @cached_property
    def _session(self) -> Part:
        return Part(self.index, self.nodes, {self.features: TEXT}, [self.output], self.providers)

    @cached_property
    def _kernel(self) -> Any:
        from tabonnx.runtime.kernel.terms import CompiledTerms

        nodes = [attributes(node) for node in self.nodes if node.op_type == "LabelEncoder"]
        try:
            tables = [(saved["keys_tensor"], saved["values_tensor"]) for saved in nodes]
            counting = Counting(**json.loads(self.note))
            changes = {} if counting.kept is None else dict(zip(*tables.pop(0)))
            return CompiledTerms(counting, changes, tables[0], tables[1:])
        except (ValueError, IndexError, KeyError, TypeError) as error:
            raise ModelFileError(f"The model's vocabulary is damaged: {error}") from error


def find_term_counters(
    index: GraphIndex, providers: Sequence[Any], engine: str
) -> dict[str, TermCounter]:
    """By output. A graph that was rewritten for an older runtime has none."""
    opsets = {opset.domain: opset.version for opset in index.proto.opset_import}
    if engine == "onnxruntime" or opsets.get("ai.onnx.ml", 0) < 5:
        return {}
    noted = [node for node in index.nodes if node.doc_string.startswith(NOTE)]
    return {node.output[0]: TermCounter(index, node, providers, engine) for node in noted}


def _text_behind(index: GraphIndex, tensor: str) -> str:
    """What `join_rows` was given."""

    def ends_rows(name: str) -> bool:
        node = index.producer(name, "StringConcat")
        suffix = index.constant(node.input[-1]) if node else None
        return suffix is not None and suffix.tolist() == END_OF_TEXT

    try:
        (ended,) = index.needed([tensor], ends_rows)[1]
        cleared = index.nodes[index.position[ended]].input[0]
        return index.nodes[index.position[cleared]].input[2]
    except (ValueError, IndexError, KeyError) as error:
        raise ModelFileError("The model's graph is damaged where it reads text.") from error
