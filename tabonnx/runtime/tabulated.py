"""Features that a graph reads from a table, by a few codes and comparisons.

CatBoost's statistics of categories are such, and can be ten times as many as the columns. The
kernel bins each table once and works out a row's cell itself, so they are never computed.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper

from tabonnx.graph.elementwise import OPERATORS
from tabonnx.runtime.graph_index import GraphIndex, attributes
from tabonnx.schema import FLOAT64, INT64

_MOST_MERGED_CELLS = 1 << 16
_MOST_TERMS = 64


class Term(NamedTuple):
    """`stride` times a source's whole number or, with a threshold, times whether it is above."""

    source: int
    stride: int
    threshold: float = math.nan


class Tabulated(NamedTuple):
    """The cell of `table` at the sum of `terms`."""

    table: np.ndarray
    terms: list[Term]


@dataclass(frozen=True)
class Sources:
    """A matrix, and for each feature of some trees its row there or how to look it up."""

    matrix: str
    nodes: list[onnx.NodeProto]  # which make the matrix, with these constants
    constants: dict[str, np.ndarray]
    features: list[int | Tabulated]

    @property
    def n_tables(self) -> int:
        return sum(isinstance(feature, Tabulated) for feature in self.features)


class _Digit(NamedTuple):
    tensor: str
    most: int
    stride: int = 1
    threshold: float = math.nan


class _Reading(NamedTuple):
    table: np.ndarray
    digits: list[_Digit]


def find_sources(index: GraphIndex, features: str) -> Sources | None:
    """For a `[k, N]` matrix, if it can be made from fewer than `k` rows."""
    rows: dict[str, int] = {}  # by tensor
    blocks: list[str] = []
    nodes: list[onnx.NodeProto] = []
    height, axis = 0, index.unused_name("axis")

    def add(block: str, size: int) -> int:
        nonlocal height
        blocks.append(block)
        height += size
        return height - size

    def row_of(column: str) -> int:
        if column not in rows:
            cast, block = (index.unused_name(f"{features}/{height}{part}") for part in "ab")
            nodes.append(helper.make_node("Cast", [column], [cast], to=onnx.TensorProto.DOUBLE))
            nodes.append(helper.make_node("Unsqueeze", [cast, axis], [block]))
            rows[column] = add(block, 1)
        return rows[column]

    found: list[int | Tabulated] = []
    for block in _blocks(index, features):
        if (size := _height(index, block)) is None:
            return None
        node = index.producer(block, "Unsqueeze")
        if node and (reading := _reading(index, node.input[0])):
            terms = [Term(row_of(d.tensor), d.stride, d.threshold) for d in reading.digits]
            found.append(Tabulated(reading.table, terms))
        else:
            first = row_of(node.input[0]) if node else add(block, size)
            found += range(first, first + size)
    if height >= len(found):
        return None
    matrix = index.unused_name(f"{features}/sources")
    nodes.append(helper.make_node("Concat", blocks, [matrix], axis=0))
    return Sources(matrix, nodes, {axis: np.zeros(1, INT64)}, found)


def _blocks(index: GraphIndex, matrix: str) -> list[str]:
    node = index.producer(matrix, "Concat")
    if node is None or attributes(node)["axis"] != 0:
        return [matrix]
    return [block for part in node.input for block in _blocks(index, part)]


def _height(index: GraphIndex, matrix: str) -> int | None:
    heights: dict[str, int | None] = {}

    def of(tensor: str) -> int | None:
        if tensor not in heights:
            heights[tensor] = measure(tensor)
        return heights[tensor]

    def measure(tensor: str) -> int | None:
        if (node := index.producer(tensor)) is None:
            constant = index.initializers.get(tensor)
            return None if constant is None else math.prod(constant.dims[:-1])
        if node.op_type == "Unsqueeze":
            axes = index.constant(node.input[1])
            return 1 if axes is not None and axes.tolist() == [0] else None
        joins = node.op_type == "Concat" and attributes(node)["axis"] == 0
        if not joins and node.op_type not in OPERATORS:
            return None
        known = [size for size in map(of, node.input) if size is not None]
        return (sum if joins else max)(known) if len(known) == len(node.input) else None

    return of(matrix)


def _reading(index: GraphIndex, column: str) -> _Reading | None:
    if (lookup := _lookup(index, column)) is None or lookup[0].dtype != FLOAT64:
        return None
    table, cell = lookup
    while (inner := _lookup(index, cell)) and len(inner[0]) <= _MOST_MERGED_CELLS:
        if not 0 <= inner[0].min() <= inner[0].max() < len(table):
            return None
        table, cell = table[inner[0]], inner[1]
    digits = _digits(index, cell)
    if not digits or sum(digit.most * digit.stride for digit in digits) >= len(table):
        return None
    return _Reading(table, digits)


def _lookup(index: GraphIndex, column: str) -> tuple[np.ndarray, str] | None:
    node = index.producer(column, "GatherElements")
    table = index.constant(node.input[0]) if node else None
    return (table, node.input[1]) if node and table is not None and table.ndim == 1 else None


def _digits(index: GraphIndex, cell: str) -> list[_Digit]:
    """A whole number as a sum of digits, none negative; empty if it is no such sum."""
    digits: list[_Digit] = []
    pending = [(cell, 1)]
    for _ in range(3 * _MOST_TERMS):
        if not pending:
            return digits
        tensor, stride = pending.pop()
        if node := index.producer(tensor, "Add"):
            pending += [(operand, stride) for operand in node.input]
        elif (node := index.producer(tensor, "Mul")) and (factor := _number(index, node.input[1])):
            pending.append((node.input[0], stride * int(factor)))
        elif stride > 0 and (digit := _digit(index, tensor)):
            digits.append(digit._replace(stride=stride))
        else:
            break
    return []


def _digit(index: GraphIndex, tensor: str) -> _Digit | None:
    if cast := index.producer(tensor, "Cast"):
        test = index.producer(cast.input[0])
        if test is None or test.op_type not in ("Greater", "Not", "Equal"):
            return None
        threshold = _number(index, test.input[-1]) if test.op_type == "Greater" else None
        if isinstance(threshold, float) and not math.isnan(threshold):
            return _Digit(test.input[0], 1, threshold=threshold)
        return _Digit(tensor, 1)
    if node := index.producer(tensor, "LabelEncoder"):
        saved = attributes(node)
        codes = np.append(saved.get("values_tensor", -1), saved.get("default_tensor", -1))
    elif lookup := _lookup(index, tensor):
        codes = lookup[0]
    else:
        return None
    return _Digit(tensor, int(codes.max())) if codes.min() >= 0 else None


def _number(index: GraphIndex, tensor: str) -> int | float | None:
    constant = index.constant(tensor)
    return None if constant is None or constant.ndim else constant.item()
