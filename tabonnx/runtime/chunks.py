"""Cutting a table into chunks of rows, and scoring them on several threads."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np

from tabonnx.metadata import Metadata
from tabonnx.progress import advance, showing_progress
from tabonnx.runtime.front import Tensors
from tabonnx.runtime.program import Program
from tabonnx.runtime.tables import Table

Score = Callable[[Tensors, slice], list[np.ndarray]]

_FEWEST_ROWS, _MOST_ROWS = 16, 16_384
_MOST_BYTES = 16 << 20
# A hidden layer or a kernel is many times as wide as its table, and is fastest in the cache.
_WIDENING, _CACHED_BYTES = 6, 2 << 20
# Threads wait for the GIL between calls into NumPy and onnxruntime, so each call must be long.
_FEWEST_ROWS_FOR_A_THREAD, _FEWEST_FOR_LIGHT_WORK, _MOST_ROWS_FOR_A_THREAD = 6_000, 40_000, 65_536
_FIRST_ROW = slice(0, 1)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def rows_in_a_chunk(metadata: Metadata, *, has_kernels: bool) -> int:
    cells = sum(field.width or 1 for field in metadata.inputs)
    widens = not has_kernels and metadata.row_bytes > _WIDENING * 8 * cells
    room = _CACHED_BYTES if widens else _MOST_BYTES
    return min(max(room // max(metadata.row_bytes, 1), _FEWEST_ROWS), _MOST_ROWS)


def in_chunks(
    score: Score, table: Table, program: Program, size: int, threads: int
) -> list[np.ndarray]:
    """`score` is given the front's tensors for some rows, and gives arrays to join."""
    front, n_rows, paired = program.front, table.n_rows, program.paired
    if n_rows == 1 and program.one_row:
        return score(program.one_row.make(table.first_cells(front.names)), _FIRST_ROW)
    narrow = size == _MOST_ROWS
    fewest = _FEWEST_FOR_LIGHT_WORK if narrow and program.is_light else _FEWEST_ROWS_FOR_A_THREAD
    workers = max(1, min(threads, n_rows // (fewest if narrow else min(fewest, size))))
    size = _MOST_ROWS_FOR_A_THREAD if narrow and workers > 1 else size
    n_chunks = -(-n_rows // (size * workers)) * workers
    if n_chunks == 1:
        rows = slice(0, n_rows)
        return score(front.make(front.read(table, size), rows, paired), rows)
    edges = [*(n_rows * i // n_chunks // 2 * 2 for i in range(n_chunks)), n_rows]
    chunks = [slice(start, stop) for start, stop in pairwise(edges)]
    joined: list[np.ndarray] = []
    with ThreadPoolExecutor(workers) as pool, showing_progress("Scoring", "rows", n_rows):
        each: Callable[..., Any] = pool.map if workers > 1 else map
        columns = front.read(table, size, each)
        scored = each(lambda rows: score(front.make(columns, rows, paired), rows), chunks)
        for rows, parts in zip(chunks, scored):
            joined = joined or [np.empty((n_rows, *part.shape[1:]), part.dtype) for part in parts]
            for whole, part in zip(joined, parts):
                whole[rows] = part
            advance("rows", rows.stop - rows.start)
    return joined
