"""The part of a graph that makes some tensors, cut into a front, sessions and other stages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from tabonnx.runtime.feeds import Feed, PerLabel
from tabonnx.runtime.front import Front, LabelWork, Tensors
from tabonnx.runtime.graph_index import GraphIndex, Part, operands
from tabonnx.runtime.one_row import OneRow
from tabonnx.runtime.payback import Payback
from tabonnx.runtime.text import Text
from tabonnx.schema import TEXT, Field

# onnxruntime computes these two cells at a time, and an odd cell by a formula that rounds
# differently. With an even number of rows, a row's last bit does not depend on its batch.
_PAIRED_OPERATORS = {"Exp", "Log", "Sigmoid", "Softmax", "LogSoftmax", "Tanh", "Sin", "Cos"}
_FEW_NODES, _HEAVY = 40, {"Loop", "Scan", "TreeEnsemble", "TreeEnsembleRegressor"}


class Stage(Protocol):
    """Makes one tensor from another, in place of the nodes between them."""

    features: str
    output: str
    dtypes: tuple[np.dtype, np.dtype]  # of those two

    def prepare(self) -> None:
        """Do the set-up now, so that threads do not each repeat it."""

    def run(self, features: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Cuts:
    """Where a graph is cut. Whatever is not listed runs inside a session."""

    index: GraphIndex
    inputs: Sequence[Field]
    providers: Sequence[Any]
    feeds: Mapping[str, Feed]
    per_label: Mapping[str, Feed]
    stages: Mapping[str, Stage]
    payback: Payback


class Program:
    def __init__(self, cuts: Cuts, outputs: Sequence[str]) -> None:
        self._cuts = cuts
        self._feeds = {**cuts.per_label, **cuts.feeds}
        self._made: set[str] = set()
        self._fed: dict[str, Feed] = {}
        self._operators: list[str] = []
        self._steps: list[Part | Stage] = []
        self._make(outputs)
        by_column: dict[str, list[str]] = {}
        for name, feed in self._fed.items():
            if isinstance(feed, PerLabel):
                by_column.setdefault(feed.column, []).append(name)
        work = {column: self._label_work(column, names) for column, names in by_column.items()}
        paired = not _PAIRED_OPERATORS.isdisjoint(self._operators)
        self.front = Front(self._fed, cuts.inputs, work, cuts.payback, paired)
        has_stages = not all(isinstance(step, Part) for step in self._steps)
        self.has_trees_or_terms = has_stages or "TreeEnsemble" in self._operators
        few_nodes = len(self._operators) <= _FEW_NODES and _HEAVY.isdisjoint(self._operators)
        self.is_light = few_nodes and not work and not has_stages

    @cached_property
    def one_row(self) -> OneRow | None:
        """The quicker front for a single row, where the feeds are simple enough."""
        fields = self.front.fields
        if self.front.label_work or any(field.unit or field.width for field in fields):
            return None
        return OneRow(self._fed, fields, self.front.paired)

    def run(self, tensors: Tensors) -> Tensors:
        """The front's tensors, with those of every session and stage added."""
        for step in self._steps:
            if isinstance(step, Part):
                tensors.update(zip(step.outputs, step.run(tensors)))
            else:
                tensors[step.output] = step.run(tensors[step.features])
        return tensors

    def _make(self, tensors: Sequence[str]) -> None:
        index, stages = self._cuts.index, self._cuts.stages
        _, given = index.needed(tensors, self._is_given)
        if waiting := [stages[n] for n in given if n not in self._made and n not in self._feeds]:
            self._make([stage.features for stage in waiting])
            for stage in (stage for stage in waiting if stage.output not in self._made):
                stage.prepare()
                self._steps.append(stage)
                self._made.add(stage.output)
        nodes, given = index.needed(tensors, self._is_given)
        self._fed.update({name: self._feeds[name] for name in given if name in self._feeds})
        if computed := [name for name in dict.fromkeys(tensors) if not self._is_given(name)]:
            read = {name for node in nodes for name in operands(node)}
            types = {n: self._dtype(n) for n in given if n in read}
            self._steps.append(Part(index, nodes, types, computed, self._cuts.providers))
            self._made.update(computed)
            self._operators += [node.op_type for node in nodes]

    def _dtype(self, tensor: str) -> np.dtype:
        """Between sessions pass only the tensors that stages read and make."""
        if tensor in self._feeds:
            return self._feeds[tensor].dtype
        stages = self._cuts.stages
        if tensor in stages:
            return stages[tensor].dtypes[1]
        return next(stage.dtypes[0] for stage in stages.values() if stage.features == tensor)

    def _is_given(self, tensor: str) -> bool:
        return tensor in self._feeds or tensor in self._cuts.stages or tensor in self._made

    def _label_work(self, column: str, names: list[str]) -> LabelWork:
        stages = {n: s for n, s in self._cuts.stages.items() if s.dtypes[0] == TEXT}
        program = Program(replace(self._cuts, per_label={}, stages=stages), names)

        def work(text: Text, rows: slice) -> Tensors:
            return program.run(program.front.make({column: text}, rows))

        return work
