"""What follows from an operation beside its result, whichever rule has performed it."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.frame import Column
from tabonnx.frame.integers import is_large
from tabonnx.frame.numeric import floats, truth
from tabonnx.graph import Value
from tabonnx.graph.values import ancestry, operands_of
from tabonnx.registry import evidence
from tabonnx.trace.refusals import location
from tabonnx.trace.values import Cell, Data, Traced, columns_in


def after_operation(operands: list[Traced], given: list[Column], result: Any) -> None:
    """`given` has the columns that the operands had before it."""
    old = {id(column.tensor) for column in given}
    made = [c for c in columns_in(result) if id(c.tensor) not in old and _is_readable(c)]
    given = [column for column in given if _is_readable(column)]
    if not made:
        return
    if any(_kind(column) != "b" for column in given):  # logic on bools makes no new decision
        for column in made:
            if _kind(column) == "b":
                evidence().note_decision(truth(column, gap=False))
    if any(map(_holds_decimals, given)):
        _note_decimal_arithmetic(made, given)
    if any(column.kind == "text" for column in made):
        peers = [peer for cell in operands if isinstance(cell, Cell) for peer in cell.peers]
        _require_whole(peers, "7 into '7.0'")
    tables = [t for t in (*operands, result) if isinstance(t, Data)]
    if any(_kind(c) != "b" for c in made) and any(is_large(t.example) for t in tables):
        _require_whole(given, "long ones lose digits")


def _is_readable(column: Column) -> bool:
    return isinstance(column.tensor, Value)


def _kind(column: Column) -> str:
    return getattr(column.dtype, "kind", "")


def _require_whole(columns: list[Column], consequence: str) -> None:
    """One odd row changes the dtype of a NumPy column, and with it the answer for all rows."""
    for column in columns:
        if isinstance(column.dtype, np.dtype) and _kind(column) in "iu" and not column.boxed:
            x = floats(column)
            graph.reject(
                ~(x == graph.apply("Floor", x)),
                f"a gap or a fraction turns the batch's integers into floats, and {consequence}",
                original_raises=False,
            )


def _holds_decimals(column: Column) -> bool:
    is_held_so = column.boxed or isinstance(column.dtype, pd.ArrowDtype)
    return is_held_so and not column.value.sources.isdisjoint(evidence().decimal_inputs)


def _note_decimal_arithmetic(made: list[Column], given: list[Column]) -> None:
    old = {column.value.key for column in given}
    new = ancestry([c.value for c in made], lambda v: () if v.key in old else operands_of(v))
    for value in new:
        if value.key not in old and value.node.op_type in ("Add", "Sub", "Mul", "Div", "Pow"):
            evidence().decimals.setdefault(value.key, location())
