"""Runs a converted graph over a table: on which engine, and why a row is rejected."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from tabonnx.errors import InputError, ModelFileError, TabonnxError
from tabonnx.metadata import Metadata, Rule
from tabonnx.runtime.chunks import available_cores, in_chunks, rows_in_a_chunk
from tabonnx.runtime.ensembles import find_ensembles
from tabonnx.runtime.feeds import find_feeds, find_per_label_feeds
from tabonnx.runtime.front import Tensors
from tabonnx.runtime.graph_index import GraphIndex
from tabonnx.runtime.program import Cuts, Program
from tabonnx.runtime.screens import find_screens
from tabonnx.runtime.tables import Table
from tabonnx.runtime.term_counts import find_term_counters
from tabonnx.schema import TEXT, Schema

ENGINES = ("auto", "onnxruntime", "numba")

# Rows times trees. Loading the kernel takes about as long as onnxruntime needs for the first;
# the second is where a loaded kernel makes up for the extra stages.
_WORK_TO_LOAD_KERNEL = 4_000_000
_WORK_TO_USE_KERNEL = 600
# Larger ensembles get one session that all methods share, not a copy in each method's.
_MOST_SPLITS_TO_COPY = 50_000


@dataclass(frozen=True)
class Coded:
    """`labels[codes]`, left undone so that labels are converted once and not for every row."""

    labels: np.ndarray
    codes: np.ndarray


@dataclass(frozen=True)
class _Request:
    """All that is needed to make some outputs with one engine."""

    program: Program
    tensors: Sequence[str]
    fed: list[int]  # outputs that may be the caller's own array
    labels: dict[int, np.ndarray]  # of the outputs that are made as codes


class Plan:
    def __init__(
        self,
        proto: onnx.ModelProto,
        metadata: Metadata,
        providers: Sequence[Any],
        threads: int | None = None,
        engine: str = "auto",
    ) -> None:
        self.metadata = metadata
        self.providers = providers
        self.threads = threads or available_cores()
        self.engine = engine
        self.index = GraphIndex(proto)
        feeds, per_label = find_feeds(self.index, metadata.inputs), find_per_label_feeds(self.index)
        ensembles = find_ensembles(self.index, providers)
        counters = find_term_counters(self.index, providers, engine)
        self._cuts = Cuts(
            self.index, metadata.inputs, providers, feeds, per_label, ensembles, counters
        )
        rejection = metadata.rejection
        self._screens = (
            find_screens(self.index, rejection.rejected, per_label | feeds) if rejection else []
        )
        distinct = {id(ensemble.node): ensemble for ensemble in ensembles.values()}.values()
        self._n_trees = sum(ensemble.n_trees for ensemble in distinct)
        self._shares_trees = sum(ensemble.n_splits for ensemble in distinct) > _MOST_SPLITS_TO_COPY
        self._chunk_rows = rows_in_a_chunk(metadata, has_kernels=bool(ensembles or counters))
        self._work_done = 0
        self._programs: dict[Any, Program] = {}
        self._requests: dict[Any, _Request] = {}

    def run(self, outputs: Sequence[str], table: Table) -> list[np.ndarray | Coded]:
        """These graph outputs; an `InputError` for the first row that is rejected."""
        kernel = bool(self._n_trees) and self._use_kernel(table.n_rows)
        key = (kernel, *outputs)
        request = self._requests.get(key) or self._requests.setdefault(
            key, self._request(outputs, kernel)
        )
        program, wanted = request.program, request.tensors

        def score(tensors: Tensors, rows: slice) -> list[np.ndarray]:
            try:
                program.run(tensors, kernel)
            except ModelFileError:
                self._raise_rejection(table, rows)  # a rejected row can make a later node fail
                raise
            for screen in self._screens:
                if not screen.passes(tensors[screen.tensor]):
                    self._raise_rejection(table, rows)
                    break
            return [tensors[name][: rows.stop - rows.start] for name in wanted]

        if not table.n_rows:
            program.front.read(table, 0)
            ports = {port.name: port.type.tensor_type for port in self.index.proto.graph.output}
            return [_no_rows(ports[name]) for name in outputs]
        results: list[Any] = in_chunks(score, table, program, self._chunk_rows, self.threads)
        for i in request.fed:
            results[i] = results[i].copy()
        for i, labels in request.labels.items():
            results[i] = Coded(labels, results[i])
        return results

    def run_uncut(self, outputs: Sequence[str], table: Table) -> list[np.ndarray]:
        """As plain onnxruntime runs the file, but for trees that are too large to load twice."""
        cuts = replace(self._cuts, feeds=dict(Schema(self.metadata.inputs)), per_label={})
        program = Program(cuts if self._shares_trees else replace(cuts, ensembles={}), outputs)

        def score(tensors: Tensors, rows: slice) -> list[np.ndarray]:
            program.run(tensors, False)
            return [tensors[name][: rows.stop - rows.start] for name in outputs]

        return in_chunks(score, table, program, self._chunk_rows, self.threads)

    def rejected(self, table: Table, rows: slice | None = None) -> np.ndarray:
        """For each row, the number of the first test that rejects it, or -1."""
        rejection = self.metadata.rejection
        if rejection is None or not table.n_rows:
            return np.full(table.n_rows, -1)
        program = self._program([rejection.rejected], False)

        def first_test(tensors: Tensors, chunk: slice) -> list[np.ndarray]:
            failed = program.run(tensors, False)[rejection.rejected][:, : chunk.stop - chunk.start]
            return [np.where(failed.any(axis=0), failed.argmax(axis=0), -1)]

        if rows is None:
            return in_chunks(first_test, table, program, self._chunk_rows, self.threads)[0]
        columns = program.front.read(table, 0)
        return first_test(program.front.make(columns, rows, program.paired), rows)[0]

    def test(self, number: int) -> tuple[Rule, list[str]]:
        """The rule that a test belongs to, and the columns that the test reads."""
        assert self.metadata.rejection is not None
        rules = self.metadata.rejection.rules
        tests = [(rule, columns) for rule in rules for columns in rule.columns]
        if number >= len(tests):
            raise ModelFileError("The model's metadata does not match its graph.")
        return tests[number]

    def explain(self, number: int, table: Table, row: int) -> InputError:
        rule, columns = self.test(number)
        reason = f"{rule.reason}, which step {rule.step} does not take."
        if len(columns) == 1 and columns[0] in table.names:
            return InputError(reason, column=columns[0], row=row, value=table.cell(columns[0], row))
        cells = {name: table.cell(name, row) for name in columns if name in table.names}
        return InputError(f"{reason} It is computed from {cells}." if cells else reason, row=row)

    def _raise_rejection(self, table: Table, rows: slice) -> None:
        tests = self.rejected(table, rows)
        if (tests >= 0).any():
            row = int((tests >= 0).argmax())
            raise self.explain(int(tests[row]), table, rows.start + row) from None

    def _request(self, outputs: Sequence[str], kernel: bool) -> _Request:
        tensors, labels = zip(*map(self._source, outputs))
        program = self._program([*tensors, *(screen.tensor for screen in self._screens)], kernel)
        for ensemble in program.ensembles:
            ensemble.prepare(kernel)
        fed = [i for i, name in enumerate(tensors) if name in self._cuts.feeds]
        return _Request(
            program, tensors, fed, {i: t for i, t in enumerate(labels) if t is not None}
        )

    def _source(self, tensor: str) -> tuple[str, np.ndarray | None]:
        """The tensor behind an output's gate; for text, its codes and their labels."""
        if node := self.index.producer(tensor, "Identity"):
            tensor = node.input[0]
        rejection, node = self.metadata.rejection, self.index.producer(tensor, "Expand")
        if rejection and node and node.input[1] == rejection.gate:
            tensor = node.input[0]
        if node := self.index.producer(tensor, "GatherElements"):
            table = self.index.constant(node.input[0])
            if table is not None and table.dtype == TEXT and table.ndim == 1:
                return node.input[1], table
        return tensor, None

    def _use_kernel(self, n_rows: int) -> bool:
        if self.engine != "auto":
            return self.engine == "numba"
        work = n_rows * self._n_trees
        if work < _WORK_TO_USE_KERNEL or self.providers != ["CPUExecutionProvider"]:
            return False
        self._work_done += work
        return self._work_done >= _WORK_TO_LOAD_KERNEL or "tabonnx.runtime.kernel" in sys.modules

    def _program(self, tensors: Sequence[str], kernel: bool) -> Program:
        staged = kernel or self._shares_trees
        key = (*tensors, staged)
        if key not in self._programs:
            cuts = self._cuts if staged else replace(self._cuts, ensembles={})
            self._programs[key] = Program(cuts, tensors)
        return self._programs[key]


def check_settings(threads: int | None, engine: str) -> None:
    if engine not in ENGINES:
        raise TabonnxError(f"Unknown engine {engine!r}. Use one of {', '.join(ENGINES)}.")
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise TabonnxError(f"threads must be None or a whole number from 1, not {threads!r}.")


def _no_rows(port: onnx.TypeProto.Tensor) -> np.ndarray:
    shape = [0, *(dim.dim_value for dim in port.shape.dim[1:])]
    return np.empty(shape, onnx.helper.tensor_dtype_to_np_dtype(port.elem_type))
