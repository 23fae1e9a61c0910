"""The order in which the original adds up a row, which decides the last digit of the sum.

It depends on the library's version and on how the table lies in memory, so it is found by trial.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.graph import Value

Order = int | list["Order"]  # a column's position, or orders whose sums are added in turn
AddUp = Callable[[np.ndarray], np.ndarray]

_HUGE = 2.0**80
_TRIAL_ROWS = 64  # a short table can take another way
_MOST_COLUMNS = 1_000


@dataclass(frozen=True, eq=False)
class Summation:
    """Of data that is held like `rows`: a frame for pandas' methods, or an array for NumPy's."""

    rows: Any
    axis: int = -1
    is_variance: bool = False
    by_einsum: bool = False  # the terms are the squares in `einsum("ij,ij->i", rows, rows)`

    @property
    def is_wide(self) -> bool:
        """pandas computes a variance in float64, and rounds it once."""
        return self.is_variance and isinstance(self.rows, pd.DataFrame)

    def add(self, terms: Sequence[Value], gaps: Value | None = None) -> Value | None:
        """None if no order gives the original's sums. `gaps` marks the rows that had one."""
        plain, at_gaps = self._orders
        if plain is None or at_gaps is None:
            return None
        if gaps is not None and plain != at_gaps:
            if self.rows.isna().any(axis=None):
                return None
            reason = "a gap changes the order in which pandas adds up every row of the batch"
            graph.reject(gaps, reason, original_raises=False)
        return _added(plain, terms)

    @cached_property
    def _orders(self) -> tuple[Order | None, Order | None]:
        """In a batch without gaps, and in one that has a gap, which pandas may copy."""
        width = self.rows.shape[self.axis]
        if not isinstance(self.rows, pd.DataFrame):
            order = self._order_in_array(width)
            return order, order
        if not all(isinstance(dtype, np.dtype) for dtype in self.rows.dtypes):
            return None, None
        return _order_of(self._by_pandas(False), width), _order_of(self._by_pandas(True), width)

    def _order_in_array(self, width: int) -> Order | None:
        strides = np.abs(self.rows.strides)
        layout: Any = "C" if (strides[self.axis] < np.delete(strides, self.axis)).all() else "F"
        if not self.by_einsum:
            return _order_of(_in_layout(layout), width)

        def dot(*pair: np.ndarray) -> np.ndarray:
            return np.einsum("ij,ij->i", *(np.asarray(x, order=layout) for x in pair))

        order = _order_of(lambda x: dot(x, np.ones_like(x)), width, self.rows.dtype)
        # Some processors do not round a product before they add it.
        noise = _noise(width).astype(self.rows.dtype)
        is_right = order is not None and (_added(order, noise.T**2) == dot(noise, noise)).all()
        return order if is_right else None

    def _by_pandas(self, with_gap: bool) -> AddUp:
        def table(cells: np.ndarray) -> pd.DataFrame:
            """In the same blocks as the rows."""
            cells = np.vstack([cells, np.full(cells.shape[1], np.nan if with_gap else 0.0)])
            ones = self.rows.iloc[np.zeros(len(cells), int)].isna() | True
            return ones * np.asfortranarray(cells)

        if not self.is_variance:
            return lambda cells: table(cells).sum(axis=1).to_numpy()[:-1]
        noise = _noise(self.rows.shape[1])
        variances = table(noise).var(axis=1).to_numpy()[:-1]
        return _in_layout("C" if (variances == noise.var(axis=1, ddof=1)).all() else "F")


def _in_layout(layout: Any) -> AddUp:
    return lambda cells: np.asarray(cells, order=layout).sum(axis=1)


def _noise(width: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(_TRIAL_ROWS, width))


def _order_of(add_up: AddUp, width: int, dtype: Any = float) -> Order | None:
    """Two huge terms that cancel swallow every 1 that joins either of them before they meet."""

    def among(first: int, *rest: int) -> Order:
        if len(rest) < 2:
            return [first, *rest]
        cells = np.ones((max(len(rest), _TRIAL_ROWS), width), dtype)
        cells[:, first], cells[np.arange(len(rest)), rest] = _HUGE, -_HUGE
        left_over = add_up(cells)[: len(rest)]
        joined = (
            np.array(rest)[left_over == count].tolist() for count in np.unique(left_over)[::-1]
        )
        return [first, *(among(*group) for group in joined)]

    if width > _MOST_COLUMNS:
        return None
    order, noise = among(*range(width)), _noise(width).astype(dtype)
    return order if (_added(order, noise.T) == add_up(noise)).all() else None


def _added(order: Order, terms: Any) -> Any:
    if isinstance(order, int):
        return terms[order]
    return reduce(operator.add, (_added(part, terms) for part in order))
