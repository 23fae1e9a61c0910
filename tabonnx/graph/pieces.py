"""A step after a function of one value, as a function of that value: where exactly it changes.

The line of floats is cut up until the original's results on each part are surely on one side of
every edge. Close to an edge, the original's function is called on each float, so it need not be
monotone in its last digit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tabonnx.graph.bounds import Bounds, around_function, bounds_of
from tabonnx.graph.elementwise import unfolded, where
from tabonnx.graph.oracles import Call, Formula, Oracle, constant_of, originals_of
from tabonnx.graph.values import Value, ancestry, placeholder, standing_for
from tabonnx.schema import FLOAT64, INT64

Side = Callable[[np.ndarray], np.ndarray]  # monotone, and NaN for NaN

_PARTS = 4  # into which a range is cut
_FEW_FLOATS = 16  # which are tried one by one
# Where a function is flat, many floats give a result beside an edge. This many are tried, by the
# bytes of a float; a row is far less likely to be one of them in float64.
_MOST_TRIED, _BATCH = {4: 2**25, 8: 2**22}, 2**16
_MOST_RANGES, _MOST_PIECES, _MORE_FOR_EACH_EDGE = 2**19, 2**12, 16


@dataclass(frozen=True, eq=False)
class Pieces:
    """The floats of `root` in runs, from minus infinity up; one more entry stands for NaN."""

    root: Value
    ends: np.ndarray  # the last float of each run
    results: np.ndarray  # the original's result for one float of the run
    is_open: np.ndarray  # whether the run was left undecided


def root_of(x: Value) -> Value | None:
    """The nearest exact value of which `x` is a formula, if there is one."""
    frontier = {x.key}
    for value in reversed(list(ancestry([x], originals_of))):
        if value.key not in frontier:
            continue
        if len(frontier) == 1 and not value.inexact and value.dtype.kind == "f":
            return value
        call = value.node.original
        if not (operands := originals_of(value)) or (
            isinstance(call, Call) and not call.oracle.approximation
        ):
            return None
        frontier.remove(value.key)
        frontier.update(own.key for own in operands if constant_of(own) is None)
    return None


def find_pieces(
    x: Value, root: Value, side: Side, n_edges: int, sizes: tuple[float, float] = (0.0, np.inf)
) -> Pieces | None:
    """Over the floats whose magnitudes are within `sizes`; None if that takes too many."""
    search = _Search(x, root, side)
    at_zeros = side(search.formula(np.array([-0.0, 0.0], root.dtype))[0])
    if not _same(*at_zeros):  # no comparison tells the two zeros apart
        return None
    least, most, last = np.array([*sizes, np.inf], root.dtype).view(search.bits).tolist()
    ranges = np.array([[-most, -max(least, 1)], [least, most]])
    outside = [-last, most + 1] * (most < last) + [1 - least] * (least > 0)
    decided, flat = [], []
    allowance = _MORE_FOR_EACH_EDGE * n_edges
    while len(ranges):
        few = _lengths(ranges) <= _FEW_FLOATS
        decided.append(search.one_by_one(ranges[few]))
        ranges = _cut(ranges[~few])
        is_decided, is_flat, n_changes = search.judge(ranges)
        decided.append(ranges[is_decided, 0])
        flat.append(ranges[is_flat])
        ranges = ranges[~is_decided & ~is_flat]
        if len(ranges) > _MOST_RANGES + allowance or n_changes > _MOST_PIECES + allowance:
            return None
    ranges = np.concatenate(flat)
    ranges = ranges[np.argsort(_lengths(ranges))]
    tried = np.cumsum(_lengths(ranges), dtype=float) <= _MOST_TRIED[root.dtype.itemsize]
    batches = np.cumsum(_lengths(ranges[tried])) // _BATCH
    decided += [search.one_by_one(ranges[tried][batches == n]) for n in np.unique(batches)]
    return search.joined(
        np.concatenate(decided), np.append(ranges[~tried, 0], np.array(outside, INT64)), last
    )


class _Search:
    """Floats go by their place in order, with zero at 0. A range is its first and last place."""

    def __init__(self, x: Value, root: Value, side: Side) -> None:
        self.root, self.side, self.bits = root, side, f"i{root.dtype.itemsize}"
        ends = [placeholder(name, root.dtype, (None,)) for name in ("low", "high")]
        self.bounds = Formula(bounds_of(x, {root.key: Bounds(*ends)}, _of_call), ends)
        self.formula = Formula([x], [root])

    def floats(self, places: np.ndarray) -> np.ndarray:
        sizes = np.abs(places).astype(self.bits).view(self.root.dtype)
        return np.where(places < 0, -sizes, sizes)

    def judge(self, ranges: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
        """Which are on one side, which are no use cutting, and in how many the side changes."""
        ends = self.floats(ranges.T)
        (first,), (last,), (low, high, unsure) = *map(self.formula, ends), self.bounds(*ends)
        side = self.side(first)
        is_even = _same(side, self.side(last))
        is_decided = is_even & _same(side, self.side(low)) & _same(side, self.side(high)) & ~unsure
        with np.errstate(all="ignore"):
            is_narrow = ~unsure & (high - low <= 1e-3 * np.maximum(np.abs(high), 1.0))
        return is_decided, ~is_decided & is_narrow & (first == last), int((~is_even).sum())

    def one_by_one(self, ranges: np.ndarray) -> np.ndarray:
        """The places in these ranges at which a run starts."""
        lengths = _lengths(ranges)
        offsets = np.cumsum(lengths) - lengths
        places = np.arange(lengths.sum()) + np.repeat(ranges[:, 0] - offsets, lengths)
        sides = self.side(self.formula(self.floats(places))[0])
        return np.union1d(ranges[:, 0], places[1:][~_same(sides[1:], sides[:-1])])

    def joined(self, decided: np.ndarray, left_open: np.ndarray, last: int) -> Pieces:
        """From the places at which runs start."""
        starts = np.union1d(decided, left_open)
        is_open = np.isin(starts, left_open)
        (results,) = self.formula(np.append(self.floats(starts), self.root.dtype.type(np.nan)))
        sides = np.where(is_open, 0, self.side(results[:-1]))
        is_new = np.append(True, (is_open[1:] != is_open[:-1]) | ~_same(sides[1:], sides[:-1]))
        ends = self.floats(np.append(starts[is_new][1:] - 1, last))
        return Pieces(
            self.root, ends, results[np.append(is_new, True)], np.append(is_open[is_new], False)
        )


def _of_call(x: Value, oracle: Oracle, operands: Sequence[Bounds]) -> Bounds:
    """The oracle itself gives the ends, so its error counts twice: there, and in between."""

    def call(*corner: Value) -> Value:
        marker = unfolded("Oracle", *corner, dtype=x.dtype)
        return standing_for(marker, Call(oracle.name, corner, oracle=oracle))

    def slack(result: Value) -> Value:
        return oracle.error(result) * (2.0 * oracle.epsilon(x.dtype, len(operands)))

    bounds = around_function(oracle, operands, lambda *own: call(*own).astype(FLOAT64), slack)
    if oracle.bend or len(operands) > 1:
        return bounds
    # A monotone function that has reached its limit, as tanh does, stays there.
    first, last = (call(end) for end in (operands[0].low, operands[0].high))
    stays = (first == last) & ((first == oracle.image[0]) | (first == oracle.image[1]))
    low, high = (where(stays, first, end) for end in (bounds.low, bounds.high))
    return Bounds(low, high, bounds.unsure)


def _lengths(ranges: np.ndarray) -> np.ndarray:
    return ranges[:, 1] - ranges[:, 0] + 1


def _cut(ranges: np.ndarray) -> np.ndarray:
    starts = ranges[:, :1] + (_lengths(ranges) // _PARTS)[:, None] * np.arange(_PARTS)
    lasts = np.column_stack([starts[:, 1:] - 1, ranges[:, 1]])
    return np.column_stack([starts.ravel(), lasts.ravel()])


def _same(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a == b) | ((a != a) & (b != b))
