"""Cutting a table into chunks of rows, and joining their results."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from tabonnx.metadata import Metadata
from tabonnx.progress import advance, showing_progress
from tabonnx.runtime.front import Tensors
from tabonnx.runtime.program import Program
from tabonnx.runtime.tables import Table
from tabonnx.runtime.threads import spread

Score = Callable[[Tensors, slice], list[np.ndarray]]

_FEWEST_ROWS, _MOST_ROWS = 16, 16_384
_MOST_BYTES, _MOST_INPUT_BYTES = 16 << 20, 5 << 20  # the inputs are gone through several times
# A hidden layer or a kernel is many times as wide as its table, and is fastest in the cache.
_WIDENING, _CACHED_BYTES = 6, 2 << 20
# Threads wait for the GIL between calls into NumPy and onnxruntime, so each call must be long.
_FEWEST_ROWS_FOR_A_THREAD, _FEWEST_FOR_LIGHT_WORK, _MOST_ROWS_FOR_A_THREAD = 6_000, 20_000, 25_000
_FIRST_ROW = slice(0, 1)


class Chunks:
    """How one program goes through a table."""

    def __init__(self, program: Program, metadata: Metadata, threads: int) -> None:
        self.program = program
        self._threads = threads
        cells = sum(field.width or 1 for field in metadata.inputs)
        widens = not program.has_trees_or_terms and metadata.row_bytes > _WIDENING * 8 * cells
        room = _CACHED_BYTES if widens else _MOST_BYTES
        fitting = min(room // max(metadata.row_bytes, 1), _MOST_INPUT_BYTES // (8 * cells))
        self._rows = min(max(fitting, _FEWEST_ROWS), _MOST_ROWS)
        self._rows_for_a_thread = min(self._rows, _FEWEST_ROWS_FOR_A_THREAD)
        self._rows_on_threads = self._rows
        if self._rows == _MOST_ROWS:
            self._rows_on_threads = _MOST_ROWS_FOR_A_THREAD
            if program.is_light:
                self._rows_for_a_thread = _FEWEST_FOR_LIGHT_WORK

    def map(self, score: Score, table: Table) -> list[np.ndarray]:
        """`score` is given the front's tensors for some rows, and gives arrays to join."""
        front, n_rows = self.program.front, table.n_rows
        if n_rows == 1 and (one_row := self.program.one_row):
            return score(one_row.make(table.first_cells(front.names)), _FIRST_ROW)
        threads = min(self._threads, n_rows // self._rows_for_a_thread) or 1
        size = self._rows if threads == 1 else self._rows_on_threads
        if threads == 1 and n_rows <= size:
            rows = slice(0, n_rows)
            return score(front.make(front.read(table, size), rows), rows)

        n_chunks = -(-n_rows // (size * threads)) * threads
        edges = [*(n_rows * i // n_chunks // 2 * 2 for i in range(n_chunks)), n_rows]
        columns = front.read(table, size, partial(spread, threads=threads))
        joined: list[np.ndarray] = []
        turn = threading.Lock()

        def score_chunk(rows: slice) -> None:
            parts = score(front.make(columns, rows), rows)
            with turn:
                if not joined:
                    joined.extend(np.empty((n_rows, *p.shape[1:]), p.dtype) for p in parts)
                advance("rows", rows.stop - rows.start)
            for whole, part in zip(joined, parts):
                whole[rows] = part

        with showing_progress("Scoring", "rows", n_rows):
            spread(score_chunk, [slice(*ends) for ends in pairwise(edges)], threads)
        return joined
