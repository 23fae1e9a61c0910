"""The parts of a graph that count terms in text, each run by onnxruntime or by a kernel."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import onnx

from tabonnx.errors import ModelFileError
from tabonnx.graph.term_states import END_OF_TEXT, NOTE, Counting
from tabonnx.runtime.graph_index import GraphIndex, Part, attributes
from tabonnx.runtime.payback import Payback
from tabonnx.schema import INT64, TEXT

_SECONDS_SAVED_ON_A_CHARACTER = 80e-9
_CHARACTERS_LIKE_A_ROW = 10


class TermCounter:
    """From `features`, a column of text, to `output`: the cells that occur, and their counts."""

    dtypes = TEXT, INT64

    def __init__(
        self, index: GraphIndex, node: onnx.NodeProto, providers: Sequence[Any], payback: Payback
    ) -> None:
        self.index = index
        self.providers = providers
        self.note = node.doc_string.removeprefix(NOTE)
        self.output = node.output[0]
        self.features = _text_behind(index, self.output)
        self.nodes, _ = index.needed([self.output], self.features.__eq__)
        self._payback = payback

    def prepare(self) -> None:
        """Nothing yet: the amount of text decides what is needed."""

    def run(self, texts: np.ndarray) -> np.ndarray:
        if self._payback.has_paid or self._payback.use_kernel(_seconds_saved(texts)):
            return self._kernel(texts)
        return self._session.run({self.features: texts})[0]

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


def _seconds_saved(texts: np.ndarray) -> float:
    characters = sum(map(len, texts)) + _CHARACTERS_LIKE_A_ROW * len(texts)
    return characters * _SECONDS_SAVED_ON_A_CHARACTER


def find_term_counters(
    index: GraphIndex, providers: Sequence[Any], payback: Payback
) -> dict[str, TermCounter]:
    """By output. A graph that was rewritten for an older runtime has none."""
    opsets = {opset.domain: opset.version for opset in index.proto.opset_import}
    if payback.engine == "onnxruntime" or opsets.get("ai.onnx.ml", 0) < 5:
        return {}
    noted = [node for node in index.nodes if node.doc_string.startswith(NOTE)]
    return {node.output[0]: TermCounter(index, node, providers, payback) for node in noted}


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
