"""What follows from an operation beside its result, whichever rule has performed it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import pandas as pd

from tabonnx import graph
from tabonnx.frame import Column
from tabonnx.frame.numeric import truth
from tabonnx.graph import Value
from tabonnx.graph.values import ancestry, operands_of
from tabonnx.registry import evidence
from tabonnx.trace.refusals import refuse
from tabonnx.trace.values import Cell, Data, columns_in, objects, traced_in

_SPELLING = ("str", "repr", "format", "mod", "astype")
_LOOKING_UP = ("map", "merge", "join", "reindex")
_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Pow", "ReduceSum")
_ROUNDING = ("Round", "Floor", "Ceil", "Mod")


def after_operation(method: str, given: list[Column], result: Any) -> None:
    """`given` has the columns that its operands had before it."""
    old = {id(column.tensor) for column in given}
    made = [c for c in columns_in(result) if id(c.tensor) not in old and _is_readable(c)]
    given = [column for column in given if _is_readable(column)]
    if not made:
        return
    if any(_kind(column) != "b" for column in given):  # logic on bools makes no new decision
        for column in made:
            if _kind(column) == "b":
                evidence().note_decision(truth(column, gap=False))
    if method in _LOOKING_UP:  # a miss makes floats of integers
        evidence().note_decision(made[0].is_missing())
    if any(map(_holds_decimals, given)):
        if made[0].kind == "text" and method in _SPELLING:
            refuse("a decimal is spelt with all its digits, which a float does not keep.")
        _mark_decimal_arithmetic(result, given)


def _is_readable(column: Column) -> bool:
    return isinstance(column.tensor, Value)


def _kind(column: Column) -> str:
    return getattr(column.dtype, "kind", "")


def _holds_decimals(column: Column) -> bool:
    is_held_so = column.boxed or isinstance(column.dtype, pd.ArrowDtype)
    return is_held_so and not column.value.sources.isdisjoint(evidence().decimal_inputs)


def _mark_decimal_arithmetic(result: Any, given: list[Column]) -> None:
    """A file computes it with floats, in which 19.99 * 100 is just short of 1999."""
    old = {column.value.key for column in given}

    def marked(column: Column) -> Column:
        if not _is_readable(column) or column.kind != "float":
            return column
        new = ancestry([column.value], lambda v: () if v.key in old else operands_of(v))
        used = {value.node.op_type for value in new if value.key not in old}
        if used.isdisjoint(_ARITHMETIC):
            return column
        if not used.isdisjoint(_ROUNDING):
            refuse("it rounds decimals.", "Cast the column with `.astype(float)` first.")
        return replace(column, tensor=graph.reordered(column.value))

    for traced in traced_in(result):
        if isinstance(traced, Cell):
            traced.column = marked(traced.column)
        elif isinstance(traced, Data):
            traced.cells = objects([*map(marked, traced.columns)]).reshape(traced.cells.shape)
