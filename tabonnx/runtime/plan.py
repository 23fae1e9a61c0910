"""Runs a converted graph over a table: which engine, which chunks, and why a row is rejected."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import onnx

from tabonnx.errors import InputError, ModelFileError, TabonnxError
from tabonnx.metadata import Metadata, Rule
from tabonnx.runtime.ensembles import find_ensembles
from tabonnx.runtime.feeds import find_feeds
from tabonnx.runtime.graph_index import GraphIndex
from tabonnx.runtime.program import Program
from tabonnx.runtime.tables import Table
from tabonnx.schema import TEXT

ENGINES = ("auto", "onnxruntime", "numba")

_CHUNK_ROWS = 16_384
_CHUNK_BYTES = 16 << 20
_FEWEST_ROWS_FOR_A_THREAD = 2_048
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


class Plan:
    def __init__(
        self,
        proto: onnx.ModelProto,
        metadata: Metadata,
        providers: Sequence[Any],
        threads: int | None = None,
        engine: str = "auto",
    ) -> None:
        if engine not in ENGINES:
            raise TabonnxError(f"Unknown engine {engine!r}. Use one of {', '.join(ENGINES)}.")
        if threads is not None and (not isinstance(threads, int) or threads < 1):
            raise TabonnxError(f"threads must be None or a whole number from 1, not {threads!r}.")
        self.metadata = metadata
        self.providers = providers
        self.threads = threads or available_cores()
        self.engine = engine
        self.index = GraphIndex(proto)
        self._feeds = find_feeds(self.index, metadata.inputs)
        self._ensembles = find_ensembles(self.index, providers)
        distinct = {id(ensemble.node): ensemble for ensemble in self._ensembles.values()}.values()
        self._n_trees = sum(ensemble.n_trees for ensemble in distinct)
        self._shares_trees = sum(ensemble.n_splits for ensemble in distinct) > _MOST_SPLITS_TO_COPY
        self._chunk_rows = int(np.clip(_CHUNK_BYTES // max(metadata.row_bytes, 1), 16, _CHUNK_ROWS))
        self._work_done = 0
        self._programs: dict[Any, Program] = {}
        self._sources: dict[str, tuple[str, np.ndarray | None]] = {}

    def run(self, outputs: Sequence[str], table: Table) -> list[np.ndarray | Coded]:
        """These graph outputs; an `InputError` for the first row that is rejected."""
        sources = [self._source(name) for name in outputs]
        rejection = self.metadata.rejection
        wanted = [tensor for tensor, _ in sources] + ([rejection.any_rejected] if rejection else [])
        kernel = self._use_kernel(table.n_rows)
        program = self._program(wanted, kernel)
        columns = program.front.read(table)

        def score(rows: slice) -> list[np.ndarray]:
            try:
                tensors = program.run(columns, rows, kernel)
            except ModelFileError:
                self._raise_rejection(table, rows)  # a rejected row can make a later node fail
                raise
            if rejection and tensors.pop():
                self._raise_rejection(table, rows)
            return [tensor[: rows.stop - rows.start] for tensor in tensors]

        if table.n_rows:
            tensors = self._in_chunks(score, table.n_rows, program, kernel)
            return [
                t if labels is None else Coded(labels, t)
                for t, (_, labels) in zip(tensors, sources)
            ]
        ports = {port.name: port.type.tensor_type for port in self.index.proto.graph.output}
        return [_no_rows(ports[name]) for name in outputs]

    def rejected(self, table: Table, rows: slice | None = None) -> np.ndarray:
        """For each row, the number of the first test that rejects it, or -1."""
        rejection = self.metadata.rejection
        if rejection is None or not table.n_rows:
            return np.full(table.n_rows, -1)
        program = self._program([rejection.rejected], False)
        columns = program.front.read(table)

        def first_test(chunk: slice) -> list[np.ndarray]:
            failed = program.run(columns, chunk, False)[0][:, : chunk.stop - chunk.start]
            return [np.where(failed.any(axis=0), failed.argmax(axis=0), -1)]

        if rows is not None:
            return first_test(rows)[0]
        return self._in_chunks(first_test, table.n_rows, program, False)[0]

    def test(self, number: int) -> tuple[Rule, list[str]]:
        """The rule that a test belongs to, and the columns that the test reads."""
        assert self.metadata.rejection is not None
        rules = self.metadata.rejection.rules
        return [(rule, columns) for rule in rules for columns in rule.columns][number]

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

    def _source(self, output: str) -> tuple[str, np.ndarray | None]:
        """The tensor behind an output's gate; for text, its codes and their labels."""
        if output not in self._sources:
            tensor, labels = output, None
            if node := self.index.producer(tensor, "Identity"):
                tensor = node.input[0]
            rejection, node = self.metadata.rejection, self.index.producer(tensor, "Expand")
            if rejection and node and node.input[1] == rejection.gate:
                tensor = node.input[0]
            if node := self.index.producer(tensor, "GatherElements"):
                table = self.index.constant(node.input[0])
                if table is not None and table.dtype == TEXT and table.ndim == 1:
                    tensor, labels = node.input[1], table
            self._sources[output] = tensor, labels
        return self._sources[output]

    def _use_kernel(self, n_rows: int) -> bool:
        if not self._n_trees or self.engine != "auto":
            return bool(self._n_trees) and self.engine == "numba"
        work = n_rows * self._n_trees
        if work < _WORK_TO_USE_KERNEL or self.providers != ["CPUExecutionProvider"]:
            return False
        self._work_done += work
        return self._work_done >= _WORK_TO_LOAD_KERNEL or "tabonnx.runtime.kernel" in sys.modules

    def _program(self, tensors: Sequence[str], kernel: bool) -> Program:
        staged = kernel or self._shares_trees
        key = (*tensors, staged)
        if key not in self._programs:
            ensembles: Mapping[str, Any] = self._ensembles if staged else {}
            inputs = self.metadata.inputs
            self._programs[key] = Program(
                self.index, tensors, inputs, self._feeds, ensembles, self.providers
            )
        return self._programs[key]

    def _in_chunks(
        self,
        score: Callable[[slice], list[np.ndarray]],
        n_rows: int,
        program: Program,
        kernel: bool,
    ) -> list[np.ndarray]:
        workers = max(
            1, min(self.threads, n_rows // min(_FEWEST_ROWS_FOR_A_THREAD, self._chunk_rows))
        )
        n_chunks = -(-n_rows // (self._chunk_rows * workers)) * workers
        if n_chunks == 1:
            return score(slice(0, n_rows))
        edges = [*(n_rows * i // n_chunks // 2 * 2 for i in range(n_chunks)), n_rows]
        chunks = [slice(start, stop) for start, stop in pairwise(edges)]
        for ensemble in program.ensembles:
            ensemble.prepare(kernel)
        joined: list[np.ndarray] = []
        with ThreadPoolExecutor(workers) as pool:
            for rows, parts in zip(chunks, (pool.map if workers > 1 else map)(score, chunks)):
                joined = joined or [
                    np.empty((n_rows, *part.shape[1:]), part.dtype) for part in parts
                ]
                for whole, part in zip(joined, parts):
                    whole[rows] = part
        return joined


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _no_rows(port: onnx.TypeProto.Tensor) -> np.ndarray:
    shape = [0, *(dim.dim_value for dim in port.shape.dim[1:])]
    return np.empty(shape, onnx.helper.tensor_dtype_to_np_dtype(port.elem_type))
