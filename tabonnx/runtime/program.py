"""The part of a graph that makes some tensors, as stages: front, sessions and tree ensembles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tabonnx.runtime.ensembles import Ensemble
from tabonnx.runtime.feeds import Feed, PerLabel
from tabonnx.runtime.front import Front, LabelWork, Tensors
from tabonnx.runtime.graph_index import GraphIndex, Part, operands
from tabonnx.runtime.one_row import OneRow
from tabonnx.runtime.term_counts import TermCounter
from tabonnx.runtime.text import Text
from tabonnx.schema import FLOAT64, INT64, TEXT, Field

# onnxruntime computes these two cells at a time, and an odd cell by a formula that rounds
# differently. With an even number of rows, a row's last bit does not depend on its batch.
_PAIRED_OPERATORS = {"Exp", "Log", "Sigmoid", "Softmax", "LogSoftmax", "Tanh", "Sin", "Cos"}
_FEW_NODES, _HEAVY = 40, {"Loop", "Scan", "TreeEnsemble", "TreeEnsembleRegressor"}


@dataclass(frozen=True)
class Cuts:
    """Where a graph is cut. An ensemble that is not listed runs inside a session."""

    index: GraphIndex
    inputs: Sequence[Field]
    providers: Sequence[Any]
    feeds: Mapping[str, Feed]
    per_label: Mapping[str, Feed]
    ensembles: Mapping[str, Ensemble]
    counters: Mapping[str, TermCounter]


class Program:
    def __init__(self, cuts: Cuts, outputs: Sequence[str]) -> None:
        self._cuts = cuts
        self._feeds = {**cuts.per_label, **cuts.feeds}
        self._staged: dict[str, Ensemble | TermCounter] = {**cuts.ensembles, **cuts.counters}
        self._made: set[str] = set()
        self._fed: dict[str, Feed] = {}
        self._operators: list[str] = []
        self.stages: list[Part | Ensemble | TermCounter] = []
        self._make(outputs)
        self.ensembles = [stage for stage in self.stages if isinstance(stage, Ensemble)]
        by_column: dict[str, list[str]] = {}
        for name, feed in self._fed.items():
            if isinstance(feed, PerLabel):
                by_column.setdefault(feed.column, []).append(name)
        work = {column: self._label_work(column, names) for column, names in by_column.items()}
        self.front = Front(self._fed, cuts.inputs, work)
        self.paired = not _PAIRED_OPERATORS.isdisjoint(self._operators)
        few_nodes = len(self._operators) <= _FEW_NODES and _HEAVY.isdisjoint(self._operators)
        self.is_light = few_nodes and not work and all(type(s) is Part for s in self.stages)

    @cached_property
    def one_row(self) -> OneRow | None:
        """The quicker front for a single row, where the feeds are simple enough."""
        fields = self.front.fields
        if self.front.label_work or any(field.unit or field.width for field in fields):
            return None
        return OneRow(self._fed, fields, self.paired)

    def run(self, tensors: Tensors, kernel: bool) -> Tensors:
        """The front's tensors, with those of every stage added."""
        for stage in self.stages:
            if isinstance(stage, Part):
                tensors.update(zip(stage.outputs, stage.run(tensors)))
            elif isinstance(stage, TermCounter):
                tensors[stage.output] = stage.run(tensors[stage.features])
            else:
                score = stage.in_kernel if kernel else stage.in_session
                tensors[stage.output] = score(tensors[stage.features])
        return tensors

    def _make(self, tensors: Sequence[str]) -> None:
        index, ensembles = self._cuts.index, self._staged
        _, given = index.needed(tensors, self._is_given)
        if waiting := [ensembles[n] for n in given if n not in self._made and n not in self._feeds]:
            self._make([ensemble.features for ensemble in waiting])
            self.stages += [ensemble for ensemble in waiting if ensemble.output not in self._made]
            self._made.update(ensemble.output for ensemble in waiting)
        nodes, given = index.needed(tensors, self._is_given)
        self._fed.update({name: self._feeds[name] for name in given if name in self._feeds})
        if computed := [name for name in dict.fromkeys(tensors) if not self._is_given(name)]:
            read = {name for node in nodes for name in operands(node)}
            types = {n: self._dtype(n) for n in given if n in read}
            self.stages.append(Part(index, nodes, types, computed, self._cuts.providers))
            self._made.update(computed)
            self._operators += [node.op_type for node in nodes]

    def _dtype(self, tensor: str) -> np.dtype:
        """Between stages pass only texts and their counts, and the features and sums of trees."""
        if tensor in self._feeds:
            return self._feeds[tensor].dtype
        if any(tensor == counter.features for counter in self._cuts.counters.values()):
            return TEXT
        return INT64 if tensor in self._cuts.counters else FLOAT64

    def _is_given(self, tensor: str) -> bool:
        return tensor in self._feeds or tensor in self._staged or tensor in self._made

    def _label_work(self, column: str, names: list[str]) -> LabelWork:
        program = Program(replace(self._cuts, per_label={}, ensembles={}), names)

        def work(text: Text, rows: slice) -> Tensors:
            return program.run(program.front.make({column: text}, rows, program.paired), False)

        return work
