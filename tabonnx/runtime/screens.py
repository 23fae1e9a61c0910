"""The cheapest way to see that no row of a chunk is rejected."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tabonnx.runtime.feeds import Feed, Stack
from tabonnx.runtime.graph_index import GraphIndex
from tabonnx.schema import Field

_FEW_CELLS = 40  # which Python adds up sooner than NumPy starts
_MANY_CELLS = 4_000  # for which two reductions beat a comparison


@dataclass(frozen=True)
class Screen:
    """A tensor of bools that must all be false or, with a `limit`, of numbers within it."""

    tensor: str
    limit: float | None = None
    allows_nan: bool = False

    def passes(self, cells: np.ndarray) -> bool:
        if cells.size < _FEW_CELLS and sum(map(abs, cells.ravel().tolist())) <= (self.limit or 0):
            return True
        if self.limit is None:
            return not np.count_nonzero(cells)
        if cells.size < _MANY_CELLS and self.allows_nan:
            return not np.count_nonzero(np.abs(cells) > self.limit)
        if cells.size < _MANY_CELLS:
            return np.count_nonzero(np.abs(cells) <= self.limit) == cells.size
        largest, smallest = (np.fmax, np.fmin) if self.allows_nan else (np.maximum, np.minimum)
        size = max(largest.reduce(cells, None), -smallest.reduce(cells, None))
        return bool(size <= self.limit or (self.allows_nan and size != size))


def find_screens(index: GraphIndex, mask: str, feeds: Mapping[str, Feed]) -> list[Screen]:
    """Screens that fail on every chunk in which `mask` has a true cell, and seldom otherwise."""
    node = None if mask in feeds else index.producer(mask)
    if node is not None and node.op_type in ("Concat", "Unsqueeze", "Transpose"):
        parts = node.input if node.op_type == "Concat" else node.input[:1]
        return [screen for part in parts for screen in find_screens(index, part, feeds)]
    allows_nan = node is not None and node.op_type == "Greater"
    if node is not None and node.op_type == "Not":
        node = index.producer(node.input[0], "LessOrEqual")
    elif not allows_nan:
        node = None
    if node and (sizes := index.producer(node.input[0], "Abs")):
        limits = index.constant(node.input[1])
        tested = _behind_transpose(index, sizes.input[0])
        if limits is not None and isinstance(feeds.get(tested), Stack | Field):
            return [Screen(tested, float(limits.min()), allows_nan)]
    return [Screen(mask)]


def _behind_transpose(index: GraphIndex, tensor: str) -> str:
    node = index.producer(tensor, "Transpose")
    return node.input[0] if node else tensor
