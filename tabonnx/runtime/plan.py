"""Runs a converted graph over a table: the outputs asked for, or why a row is rejected."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import onnx

from tabonnx.errors import InputError, ModelFileError
from tabonnx.metadata import Metadata, Rule
from tabonnx.runtime.chunks import Chunks
from tabonnx.runtime.engines import Engines
from tabonnx.runtime.front import Tensors
from tabonnx.runtime.graph_index import GraphIndex
from tabonnx.runtime.program import Cuts, Program
from tabonnx.runtime.screens import find_screens
from tabonnx.runtime.tables import Table
from tabonnx.schema import TEXT, Schema


@dataclass(frozen=True)
class Coded:
    """`labels[codes]`, left undone so that labels are converted once and not for every row."""

    labels: np.ndarray
    codes: np.ndarray


@dataclass(frozen=True)
class _Request:
    """All that is needed to make some outputs with one engine."""

    chunks: Chunks
    tensors: Sequence[str]
    fed: list[int]  # outputs that may be the caller's own array
    labels: dict[int, np.ndarray]  # of the outputs that are made as codes


class Plan:
    def __init__(
        self,
        proto: onnx.ModelProto,
        metadata: Metadata,
        providers: Sequence[Any],
        threads: int,
        engine: str,
    ) -> None:
        self.metadata = metadata
        self.threads = threads
        self.index = GraphIndex(proto)
        self.engines = Engines(self.index, metadata.inputs, providers, engine)
        self._cuts = cuts = self.engines.without_kernels
        feeds, rejection = {**cuts.per_label, **cuts.feeds}, metadata.rejection
        self._screens = find_screens(self.index, rejection.rejected, feeds) if rejection else []
        self._requests: dict[Any, _Request] = {}

    def run(self, outputs: Sequence[str], table: Table) -> list[np.ndarray | Coded]:
        """These graph outputs; an `InputError` for the first row that is rejected."""
        kernel = self.engines.use_kernels(table.n_rows)
        key = (kernel, *outputs)
        request = self._requests.get(key) or self._requests.setdefault(
            key, self._request(outputs, self.engines.with_kernels if kernel else self._cuts)
        )
        program, wanted = request.chunks.program, request.tensors

        def score(tensors: Tensors, rows: slice) -> list[np.ndarray]:
            try:
                program.run(tensors)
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
        results: list[Any] = request.chunks.map(score, table)
        for i in request.fed:
            results[i] = results[i].copy()
        for i, labels in request.labels.items():
            results[i] = Coded(labels, results[i])
        return results

    def run_uncut(self, outputs: Sequence[str], table: Table) -> list[np.ndarray]:
        """As plain onnxruntime runs the file, but for trees that are too large to load twice."""
        cuts = replace(self._cuts, feeds=dict(Schema(self.metadata.inputs)), per_label={})
        chunks = self._chunks(cuts, outputs)

        def score(tensors: Tensors, rows: slice) -> list[np.ndarray]:
            chunks.program.run(tensors)
            return [tensors[name][: rows.stop - rows.start] for name in outputs]

        return chunks.map(score, table)

    def rejected(self, table: Table, rows: slice | None = None) -> np.ndarray:
        """For each row, the number of the first test that rejects it, or -1."""
        rejection = self.metadata.rejection
        if rejection is None or not table.n_rows:
            return np.full(table.n_rows, -1)
        program = self._rejecting.program

        def first_test(tensors: Tensors, chunk: slice) -> list[np.ndarray]:
            failed = program.run(tensors)[rejection.rejected][:, : chunk.stop - chunk.start]
            return [np.where(failed.any(axis=0), failed.argmax(axis=0), -1)]

        if rows is None:
            return self._rejecting.map(first_test, table)[0]
        return first_test(program.front.make(program.front.read(table, 0), rows), rows)[0]

    def test(self, number: int) -> tuple[Rule, list[str]]:
        """The rule that a test belongs to, and the columns that the test reads."""
        if number >= len(self._tests):
            raise ModelFileError("The model's metadata does not match its graph.")
        return self._tests[number]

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

    @cached_property
    def _tests(self) -> list[tuple[Rule, list[str]]]:
        rules = self.metadata.rejection.rules if self.metadata.rejection else []
        return [(rule, columns) for rule in rules for columns in rule.columns]

    @cached_property
    def _rejecting(self) -> Chunks:
        assert self.metadata.rejection is not None
        return self._chunks(self._cuts, [self.metadata.rejection.rejected])

    def _chunks(self, cuts: Cuts, tensors: Sequence[str]) -> Chunks:
        return Chunks(Program(cuts, tensors), self.metadata, self.threads)

    def _request(self, outputs: Sequence[str], cuts: Cuts) -> _Request:
        tensors, labels = zip(*map(self._source, outputs))
        chunks = self._chunks(cuts, [*tensors, *(screen.tensor for screen in self._screens)])
        fed = [i for i, name in enumerate(tensors) if name in cuts.feeds]
        return _Request(chunks, tensors, fed, {i: t for i, t in enumerate(labels) if t is not None})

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


def _no_rows(port: onnx.TypeProto.Tensor) -> np.ndarray:
    shape = [0, *(dim.dim_value for dim in port.shape.dim[1:])]
    return np.empty(shape, onnx.helper.tensor_dtype_to_np_dtype(port.elem_type))
