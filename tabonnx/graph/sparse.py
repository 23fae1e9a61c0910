"""Wide matrices that are mostly zero, such as word counts, held as their entries.

Such a matrix has columns like any other. A consumer that asks `split_sparse` computes on the
entries behind them, and the dense matrix is only written if something else needs it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabonnx.graph.elementwise import OPERATORS, unfolded
from tabonnx.graph.functions import concat, quotient, reshape
from tabonnx.graph.stacking import origin
from tabonnx.graph.values import Value, constant, op, row_count
from tabonnx.schema import FLOAT64, INT64

# A list is `[1, entries]`. With neither size declared, nothing takes it for a column of rows.
LIST = (None, None)
_BLOCK = 16
_MOST_OUTPUTS_ONE_BY_ONE = 3


@dataclass(frozen=True, eq=False)
class Entries:
    """Three lists, in which each cell occurs at most once."""

    rows: Value
    columns: Value
    amounts: Value
    width: int
    in_row_order: bool = True

    def matrix(self) -> Value:
        """`[N, width]`, which remembers these entries."""
        zeros = _zeros(row_count() * self.width, self.amounts.dtype)
        cells = _scatter(zeros, self.rows * self.width + self.columns, self.amounts)
        dense = reshape(cells, (None, self.width))
        dense.entries, dense.finite = self, self.amounts.finite
        return dense

    def holding(self, amounts: Value) -> Entries:
        return replace(self, amounts=amounts)

    def by_column(self, table: np.ndarray) -> Value:
        """For each entry, what the table has for its column."""
        return _gather(constant(table[None, :]), self.columns)

    def by_row(self, column: Value) -> Value:
        """For each entry, what an `[N]` value has for its row."""
        return _gather(as_list(column), self.rows)

    def reduce_rows(self, amounts: Value, reduction: str = "add") -> Value:
        """`[N]`: the sum, or the "max", of zero and each row's part of a list."""
        zeros = _zeros(row_count(), amounts.dtype)
        return reshape(_scatter(zeros, self.rows, amounts, reduction=reduction), (None,))

    def select(self, positions: Sequence[int]) -> Entries:
        """These distinct columns, numbered from zero."""
        if list(positions) == list(range(self.width)):
            return self
        numbers = np.full(self.width, -1, INT64)
        numbers[positions] = np.arange(len(positions))
        columns = self.by_column(numbers)
        kept = reshape(columns >= 0, (None,))
        rows, columns, amounts = (
            op("Compress", part, kept, axis=1, dtype=part.dtype, shape=LIST)
            for part in (self.rows, columns, self.amounts)
        )
        return Entries(rows, columns, amounts, len(positions), self.in_row_order)

    def dot(self, weights: np.ndarray) -> Value:
        """`[N]` for `[width]` weights, `[N, m]` for `[width, m]`."""
        if weights.ndim == 1:
            return self.reduce_rows(self.amounts.astype(FLOAT64) * self.by_column(weights))
        if weights.shape[1] > _MOST_OUTPUTS_ONE_BY_ONE and self.in_row_order:
            return self._dot_in_blocks(weights)
        return concat([reshape(self.dot(column), (None, 1)) for column in weights.T])

    def _dot_in_blocks(self, weights: np.ndarray) -> Value:
        """Scattering is slow, so each row's entries are padded to blocks that MatMul adds up."""
        n_outputs = weights.shape[1]
        ones = op("Expand", constant(1, INT64), op("Shape", self.rows), dtype=INT64, shape=LIST)
        sizes = self.reduce_rows(ones)
        padded = quotient(sizes + (_BLOCK - 1), _BLOCK) * _BLOCK
        shifts = op("CumSum", padded - sizes, constant(0, INT64), exclusive=1)
        slots = op("CumSum", ones, constant(1, INT64), exclusive=1) + self.by_row(shifts)
        n_slots = op("ReduceSum", padded)
        columns, amounts = (
            _scatter(_zeros(n_slots, part.dtype), slots, part)
            for part in (self.columns, self.amounts.astype(FLOAT64))
        )
        chosen = op("Gather", weights, reshape(columns, (None, _BLOCK)))
        sums = reshape(reshape(amounts, (None, 1, _BLOCK)) @ chosen, (None, n_outputs))
        owners = _scatter(
            _zeros(quotient(n_slots, _BLOCK), INT64), quotient(slots, _BLOCK), self.rows
        )
        targets = reshape(owners, (None, 1)) * n_outputs + np.arange(n_outputs)
        zeros = _zeros(row_count() * n_outputs, FLOAT64)
        totals = _scatter(zeros, as_list(targets), as_list(sums), reduction="add")
        return reshape(totals, (None, n_outputs))


def as_list(value: Value) -> Value:
    return op("Reshape", value, np.array([1, -1], INT64), dtype=value.dtype, shape=LIST)


def split_sparse(columns: Sequence[Value]) -> tuple[list[tuple[list[int], Entries]], list[int]]:
    """Groups of positions whose columns are sparse, each with its entries; and all the others.

    A column stays sparse through any steps that work cell by cell and keep zero as zero.
    """
    groups: dict[Any, list[tuple[int, int, list[Value]]]] = {}
    sources: dict[Any, Entries] = {}
    repeats: Counter[Any] = Counter()
    others = []
    for i, column in enumerate(columns):
        base, steps = _steps_behind(column)
        place = origin(base)
        if place is None or place[0].entries is None:
            others.append(i)
            continue
        kind = place[0].key, *map(_signature, steps)
        repeats[kind, place[1]] += 1
        key = kind, repeats[kind, place[1]]
        groups.setdefault(key, []).append((i, place[1], steps))
        sources[key] = place[0].entries
    found = []
    for key, members in groups.items():
        positions, cells, steps_of_each = map(list, zip(*members))
        if entries := _after_steps(sources[key].select(cells), steps_of_each):
            found.append((positions, entries))
        else:
            others += positions
    return found, sorted(others)


def entries_of(columns: Sequence[Value]) -> Entries | None:
    """All the columns as one list of entries, if all are sparse."""
    groups, others = split_sparse(columns)
    if others or not groups:
        return None
    if len(groups) == 1:
        return groups[0][1]
    parts = [(e.rows, e.by_column(np.array(at, INT64)), e.amounts) for at, e in groups]
    if len({amounts.dtype for *_, amounts in parts}) > 1:
        parts = [(rows, cells, amounts.astype(FLOAT64)) for rows, cells, amounts in parts]
    rows, cells, amounts = (concat(list(lists)) for lists in zip(*parts))
    return Entries(rows, cells, amounts, len(columns), in_row_order=False)


def _steps_behind(column: Value) -> tuple[Value, list[Value]]:
    """The one column that this is a function of, and the values from there to here."""
    steps = []
    while column.node.op_type in OPERATORS:
        varying = [v for v in column.node.inputs if v is not None and v.shape != ()]
        if len({value.key for value in varying}) != 1:
            break
        steps.append(column)
        column = varying[0]
    return column, steps[::-1]


def _signature(step: Value) -> Any:
    operands = [(v.dtype, v.array is None) for v in step.node.inputs if v is not None]
    return step.node.op_type, step.dtype, *step.node.attributes.items(), *operands


def _after_steps(entries: Entries, steps_of_each: list[list[Value]]) -> Entries | None:
    """None if the steps make something else of a zero."""
    amounts, zeros = entries.amounts, np.zeros(entries.width, entries.amounts.dtype)
    for steps in zip(*steps_of_each):
        node, dtype = steps[0].node, steps[0].dtype
        operands, arrays = [], []
        for i in range(len(node.inputs)):
            if steps[0].operand(i).shape:
                operands.append(amounts)
                arrays.append(zeros)
            elif steps[0].operand(i).array is None:
                return None
            else:
                table = np.array([step.operand(i).array for step in steps])
                same = (table == table[0]).all()
                operands.append(steps[0].operand(i) if same else entries.by_column(table))
                arrays.append(table)
        with np.errstate(all="ignore"):
            zeros = np.asarray(OPERATORS[node.op_type](*arrays, **node.attributes), dtype)
        amounts = unfolded(node.op_type, *operands, dtype=dtype, **node.attributes)
    return None if zeros.any() else entries.holding(amounts)


def _zeros(length: Value, dtype: Any) -> Value:
    shape = op("Concat", np.ones(1, INT64), length, axis=0)
    return op("Expand", constant(0, dtype), shape, dtype=dtype, shape=LIST)


def _gather(table: Value, positions: Value) -> Value:
    return op("GatherElements", table, positions, axis=1, dtype=table.dtype, shape=LIST)


def _scatter(start: Value, positions: Value, amounts: Value, **how: str) -> Value:
    return op(
        "ScatterElements", start, positions, amounts, axis=1, dtype=start.dtype, shape=LIST, **how
    )
