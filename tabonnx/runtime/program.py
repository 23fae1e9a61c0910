"""The part of a graph that makes some tensors, as stages: front, sessions and tree ensembles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tabonnx.runtime.ensembles import Ensemble
from tabonnx.runtime.feeds import Feed, Front
from tabonnx.runtime.graph_index import GraphIndex
from tabonnx.runtime.sessions import Session
from tabonnx.schema import FLOAT64, Field

# onnxruntime computes these two cells at a time, and an odd cell by a formula that rounds
# differently. With an even number of rows, a row's last bit does not depend on its batch.
_PAIRED_OPERATORS = {"Exp", "Log", "Sigmoid", "Softmax", "LogSoftmax", "Tanh", "Sin", "Cos"}


class Program:
    """Each of `ensembles` becomes a stage of its own; any other runs inside a session."""

    def __init__(
        self,
        index: GraphIndex,
        outputs: Sequence[str],
        inputs: Sequence[Field],
        feeds: Mapping[str, Feed],
        ensembles: Mapping[str, Ensemble],
        providers: Sequence[Any],
    ) -> None:
        self._index = index
        self._feeds = feeds
        self._ensembles = ensembles
        self._providers = providers
        self._made: set[str] = set()
        self._fed: dict[str, Feed] = {}
        self.outputs = list(outputs)
        self.stages: list[Session | Ensemble] = []
        self._pairs_rows = False
        self._make(outputs)
        self.front = Front(self._fed, inputs)
        self.ensembles = [stage for stage in self.stages if isinstance(stage, Ensemble)]

    def run(self, columns: Mapping[str, Any], rows: slice, kernel: bool) -> list[np.ndarray]:
        """With an odd number of rows, the tensors may have the last row twice."""
        tensors = self.front.make(columns, rows)
        if self._pairs_rows and (rows.stop - rows.start) % 2:
            tensors = self.front.with_last_row_twice(tensors)
        for stage in self.stages:
            if isinstance(stage, Session):
                tensors.update(zip(stage.outputs, stage.run(tensors)))
            else:
                score = stage.in_kernel if kernel else stage.in_session
                tensors[stage.output] = score(tensors[stage.features])
        return [tensors[name] for name in self.outputs]

    def _make(self, tensors: Sequence[str]) -> None:
        _, given = self._index.needed(tensors, self._is_given)
        if waiting := [
            self._ensembles[n] for n in given if n in self._ensembles and n not in self._made
        ]:
            self._make([ensemble.features for ensemble in waiting])
            self.stages += [ensemble for ensemble in waiting if ensemble.output not in self._made]
            self._made.update(ensemble.output for ensemble in waiting)
        nodes, given = self._index.needed(tensors, self._is_given)
        self._fed.update({name: self._feeds[name] for name in given if name in self._feeds})
        if computed := [name for name in dict.fromkeys(tensors) if not self._is_given(name)]:
            types = {n: self._feeds[n].dtype if n in self._feeds else FLOAT64 for n in given}
            model = self._index.submodel(nodes, types, computed)
            self.stages.append(Session(model, computed, self._providers))
            self._made.update(computed)
            self._pairs_rows |= any(node.op_type in _PAIRED_OPERATORS for node in nodes)

    def _is_given(self, tensor: str) -> bool:
        return tensor in self._feeds or tensor in self._ensembles or tensor in self._made
