"""Small operations on tensors that converters of several families share."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import reduce

import numpy as np

from tabonnx import graph
from tabonnx.graph import Value


def for_each_row(cells: np.ndarray) -> Value:
    """`[N, k]`: the same `k` cells in every row."""
    return graph.unsqueeze(graph.full(0, cells.dtype), 1) + cells


def identity(x: Value) -> Value:
    return x


def total(terms: Iterable[Value]) -> Value:
    """Added from first to last."""
    return reduce(operator.add, terms)


def power(base: Value, exponent: float) -> Value:
    """Pow is slow, so a whole exponent is done by squaring."""
    if exponent < 1 or exponent > 64 or exponent != int(exponent):
        return base ** float(exponent)
    if exponent == 1:
        return base
    half = power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def smallest(values: Value, k: int) -> tuple[Value, Value]:
    """The `k` smallest of each row and their positions, ascending; of equals, the first."""
    found, positions = graph.ops("TopK", values, [k], outputs=2, axis=1, largest=0)
    return found, positions


def pick(values: Value, positions: Value) -> Value:
    """`np.take_along_axis(values, positions, 1)`."""
    return graph.op("GatherElements", values, positions, axis=1)


def take_columns(values: Value, start: int, stop: int) -> Value:
    return graph.op("Slice", values, [start], [stop], [1])
