"""Columns into matrices and back.

Converters work on one column at a time. When columns are gathered into a matrix, neighbours that
were made by the same operator are recomputed as one operator on a matrix, so that the number of
nodes does not grow with the number of columns.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from tabonnx.graph.elementwise import OPERATORS, promote, unfolded
from tabonnx.graph.functions import concat, transpose, unsqueeze
from tabonnx.graph.values import Value, constant, op

_SHORTEST_RUN = 3
_DEEPEST = 40


def columns_of(matrix: Value) -> list[Value]:
    """The `[N]` columns of an `[N, k]` value."""
    width = matrix.shape[1]
    assert width is not None
    columns = [
        op("Gather", matrix, constant(j), axis=1, dtype=matrix.dtype, shape=(None,))
        for j in range(width)
    ]
    for column in columns:
        column.finite = matrix.finite
    return columns


def origin(column: Value) -> tuple[Value, int] | None:
    """The matrix and position that `columns_of` took a column from."""
    if column.node.op_type != "Gather" or column.node.attributes.get("axis") != 1:
        return None
    position = column.operand(1).array
    return None if position is None or position.ndim else (column.operand(0), int(position))


def stack(columns: Sequence[Value]) -> Value:
    """`[k, N]`, the layout in which columns are cheapest to join and to compute on."""
    return _Stacker(axis=0).stack(promote(*columns))


def matrix(columns: Sequence[Value]) -> Value:
    """`[N, k]`."""
    columns = promote(*columns)
    by_rows = len(columns) == 1 or _starts_from_matrix(columns[0])
    return _Stacker(axis=1).stack(columns) if by_rows else transpose(stack(columns))


def _starts_from_matrix(column: Value) -> bool:
    while column.node.op_type in OPERATORS:
        column = next(v for v in column.node.inputs if v is not None and v.array is None)
    place = origin(column)
    return place is not None and place[0].node.op_type != "Transpose"


class _Stacker:
    def __init__(self, axis: int) -> None:
        self.axis = axis
        self.done: dict[bytes, Value] = {}

    def stack(self, columns: Sequence[Value], depth: int = 0) -> Value:
        key = b"".join(column.key for column in columns)
        if key not in self.done:
            self.done[key] = concat(self._blocks(columns, depth), self.axis)
        return self.done[key]

    def _blocks(self, columns: Sequence[Value], depth: int) -> list[Value]:
        blocks: list[Value] = []
        loose: list[Value] = []
        for signature, group in groupby(columns, _signature):
            run = list(group)
            if origin(run[0]):
                block = self._slice(run)
            elif signature and len(run) >= _SHORTEST_RUN and depth < _DEEPEST:
                block = self._batch(run, depth)
            else:
                loose += [unsqueeze(column, self.axis) for column in run]
                continue
            blocks += [concat(loose, self.axis), block] if loose else [block]
            loose = []
        return [*blocks, concat(loose, self.axis)] if loose else blocks

    def _slice(self, run: list[Value]) -> Value:
        source = run[0].operand(0)
        positions = [place[1] for column in run if (place := origin(column))]
        if source.entries and len(set(positions)) == len(positions):
            source, positions = source.entries.select(positions).matrix(), list(range(len(run)))
        source = transpose(source) if self.axis == 0 else source
        if positions == list(range(source.shape[self.axis] or 0)):
            return source
        return op("Gather", source, positions, axis=self.axis)

    def _batch(self, run: list[Value], depth: int) -> Value:
        node = run[0].node
        operands = [
            self._operand([column.operand(i) for column in run], depth)
            for i in range(len(node.inputs))
        ]
        if not any(value.shape[self.axis :][:1] == (len(run),) for value in operands):
            return concat([unsqueeze(column, self.axis) for column in run], self.axis)
        block = unfolded(node.op_type, *operands, dtype=run[0].dtype, **node.attributes)
        block.parts, block.inexact = run, any(column.inexact for column in run)
        return block

    def _operand(self, parts: list[Value], depth: int) -> Value:
        same = all(part.key == parts[0].key for part in parts)
        if parts[0].array is None:
            return self.stack(parts[:1] if same else parts, depth + 1)
        if same:
            return parts[0]
        entries = np.array(
            [part.array.item() for part in parts if part.array is not None], parts[0].dtype
        )
        return constant(np.expand_dims(entries, 1 - self.axis))


def _signature(column: Value) -> Any:
    """Equal for columns that one operator on a matrix can make."""
    if place := origin(column):
        return place[0].key
    node = column.node
    operands = [value for value in node.inputs if value is not None]
    if node.op_type not in OPERATORS:
        return None
    if any(value.shape != (() if value.array is not None else (None,)) for value in operands):
        return None
    types = [(value.dtype, value.shape) for value in operands]
    return node.op_type, node.attributes, types
