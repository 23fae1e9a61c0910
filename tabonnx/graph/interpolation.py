"""Searches and interpolation in constant, sorted tables, at a cost of log(knots) for each cell.

A table is 1-D, for a value of any shape; or it is `[k, knots]`, one row for each row of a `[k, N]`
value from `stack`.
"""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any, Literal

import numpy as np

from tabonnx.graph.elementwise import choose, promote, where
from tabonnx.graph.functions import clip, minimum
from tabonnx.graph.lookups import take
from tabonnx.graph.values import Value, constant, exactly, op
from tabonnx.schema import FLOAT64, INT64

_MOST_COMPARED = 6  # up to here, comparing with every knot costs less than a search


def take_along(table: np.ndarray, index: Value) -> Value:
    """Entries of a table, or of each of its rows."""
    if table.ndim == 1:
        return take(table, index)
    return op("GatherElements", table, index, axis=1, dtype=table.dtype, shape=index.shape)


def search(table: Any, x: Value, side: Literal["left", "right"] = "left") -> Value:
    """`searchsorted` of `x` as the graph has it, whatever the original's last digits are."""
    x, promoted = promote(exactly(x), np.asarray(table), at_least=INT64)
    knots = promoted.array
    assert knots is not None
    size = knots.shape[-1]
    if x.choices:
        selector, entries = x.choices
        position = choose(selector, np.searchsorted(knots, entries, side).astype(INT64))
    elif size == 0:
        position = (x < x).astype(INT64) * 0
    else:
        position = size - _count_above(knots, x, side)
    position.levels = size + 1
    return position


def _count_above(knots: np.ndarray, x: Value, side: str) -> Value:
    """A binary search that finds one bit of the count at each step, the highest first."""
    size = knots.shape[-1]
    is_above = operator.le if side == "left" else operator.lt
    if size <= _MOST_COMPARED:
        each = knots if knots.ndim == 1 else knots.T[:, :, None]
        return reduce(operator.add, (is_above(x, knot).astype(INT64) for knot in each))
    steps = size.bit_length()
    falling = knots[..., np.maximum(size - np.arange(1, 2**steps), 0)]
    count = constant(0)
    for step in range(steps):
        stride = 2 ** (steps - step)
        pivots = falling[..., stride // 2 - 1 :: stride]
        pivot = take_along(pivots, count) if step else constant(pivots)
        bit = is_above(x, pivot).astype(INT64)
        count = count + count + bit if step else bit
    return count if size == 2**steps - 1 else minimum(count, size)


def interp(
    x: Value, xp: Any, fp: Any, left: float | None = None, right: float | None = None
) -> Value:
    """As NumPy's, for finite tables."""
    x, xp, fp = exactly(x).astype(FLOAT64), np.asarray(xp, FLOAT64), np.asarray(fp, FLOAT64)
    first, last = (xp[0], xp[-1]) if xp.ndim == 1 else (xp[:, :1], xp[:, -1:])
    # One piece before the first knot, and one from each knot on.
    starts, heights = (np.concatenate([t[..., :1], t], axis=-1) for t in (xp, fp))
    slopes = np.zeros_like(starts)
    with np.errstate(all="ignore"):
        slopes[..., 1:-1] = np.nan_to_num(np.diff(fp) / np.diff(xp))
    piece = search(xp, x, "right")
    run = clip(x, first, last) - take_along(starts, piece)
    result = take_along(slopes, piece) * run + take_along(heights, piece)
    if left is not None:
        result = where(x < first, left, result)
    return result if right is None else where(x > last, right, result)
