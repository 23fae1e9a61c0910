"""Steps, such as thresholds and floors, that take the original's branch on every row.

A rounded function or sum can differ from the original's in its last digit, and a step after it
turns that into another answer. So a step reads a stand-in, which is surely on the same side of
every edge as the original's value. For a function of one value that comes from `pieces`, and
otherwise from `enclosures`, where a row whose bounds have an edge between them is rejected.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from tabonnx.errors import ConversionError
from tabonnx.graph import elementwise, lookups
from tabonnx.graph.bounds import Bounds, span_of
from tabonnx.graph.checks import in_scope, reject
from tabonnx.graph.elementwise import choose, known, promote, where
from tabonnx.graph.enclosures import Enclosures
from tabonnx.graph.functions import clip, isnan
from tabonnx.graph.interpolation import search
from tabonnx.graph.lookups import take
from tabonnx.graph.oracles import Call, Formula, Oracle, Same, constant_of
from tabonnx.graph.pieces import Pieces, find_pieces, root_of
from tabonnx.graph.samples import on_sample
from tabonnx.graph.unstacking import Unstacker
from tabonnx.graph.values import (
    EXACT,
    Value,
    constant,
    exactly,
    placeholder,
    standing_for,
    with_replaced,
)
from tabonnx.schema import FLOAT64, INT64

IN_DOUBT = "a computed value is too close to a threshold to tell the original's side of it"
_STEP_OPERATORS = ("Floor", "Ceil", "Round", "Sign")
_MOST_IN_DOUBT = 0.01  # as a share of the rows
_TRIALS, _TRIAL_MOVES = 20_000, (300, 5_000)  # the moves in widths of a row's bounds
_MOST_KEYS, _MOST_KEYS_FOR_DOMAIN = 2**16, 2**11  # in the table of one function
_NO_ROWS = np.empty(0, INT64)


class Edges:
    """A step at each of some numbers, which tells `x <= edge` from `x > edge`."""

    def __init__(self, edges: Any) -> None:
        self.edges = np.unique(np.asarray(edges, FLOAT64))
        finite = self.edges[np.isfinite(self.edges)]
        self.spread = float(finite[-1] - finite[0]) if len(finite) > 2 else np.inf

    @classmethod
    def around(cls, points: Any) -> Edges:
        """Which also tells whether `x` is one of the points."""
        points = np.asarray(points, FLOAT64).ravel()
        points = points[~np.isnan(points)]
        return cls(np.append(points, np.nextafter(points, -np.inf)))

    def __len__(self) -> int:
        return len(self.edges)

    def side(self, x: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(x), np.nan, np.searchsorted(self.edges, x))

    def parts(self, low: Value, high: Value) -> Value:
        return high > take(np.append(self.edges, np.inf), search(self.edges, low))


@dataclass(frozen=True)
class Staircase:
    """The steps of a monotone function that is written with `OPERATORS`, such as a floor."""

    function: Callable[[Value], Value]
    dtype: np.dtype
    spread = np.inf

    def __len__(self) -> int:
        return 0  # they cannot be listed

    @cached_property
    def _formula(self) -> Formula:
        x = placeholder("x", self.dtype, (None,))
        return Formula([self.function(x)], [x])

    def side(self, x: np.ndarray) -> np.ndarray:
        return self._formula(x.astype(self.dtype))[0]

    def parts(self, low: Value, high: Value) -> Value:
        return abs(self.function(high) - self.function(low)) > 0


Step = Edges | Staircase


def rounded(oracle: Oracle, *operands: Value) -> Value:
    """The graph's approximation of a function, by which later steps can find the oracle."""
    assert oracle.approximation is not None
    tables = elementwise.common_tables(operands)
    if tables is not None:
        selector, entries = tables
        results = oracle(*entries)
        return choose(selector, results) if any(x.choices for x in operands) else constant(results)
    first = within(operands[0], oracle.domain)
    result = by_oracle(oracle.approximation(first, *operands[1:]), oracle, *operands)
    if len(operands) == 1 and (zero := oracle(np.array([-0.0], first.dtype))) == 0:
        result.zero_of = operands[0] if np.signbit(zero) else None
    return result


def by_oracle(value: Value, oracle: Oracle, *operands: Value) -> Value:
    """`value`, noted as the graph's way to the oracle's result for these operands."""
    return standing_for(value, Call(oracle.name, operands, oracle=oracle))


def within(x: Value, domain: tuple[float, float]) -> Value:
    """`x`, inside or outside a function's domain, or on its edge, as the original's is."""
    if not _is_open_to_doubt(x):
        return x
    low, high = span_of(x)
    edges = [domain[0]] * (low < domain[0]) + [domain[1]] * (high > domain[1])
    return beside(x, Edges.around(edges), is_domain=True)


def beside(x: Value, step: Step, *, is_domain: bool = False) -> Value:
    """`x` up to rounding, and on the original's side of a step."""
    if isinstance(step, Edges) and not len(step):
        return x
    if not _is_open_to_doubt(x := exactly(x)):
        return x
    formula = Unstacker()(x)
    enclosures = Enclosures([formula], _MOST_KEYS_FOR_DOMAIN if is_domain else _MOST_KEYS)
    (bounds,) = _enclosed(
        enclosures, [step], [None], enclosures.twins(formula) if is_domain else None
    )
    return standing_for(clip(x, bounds.low, bounds.high), Same("same", (x,)))


def settled(x: Value, step: Step) -> Value:
    """An exact stand-in for `x`, of no use but to that step."""
    return settled_columns([x], [step])[0][0]


def settled_columns(
    columns: Sequence[Value], steps: Sequence[Step], *, movable: bool = False
) -> list[tuple[Value, np.ndarray | None]]:
    """Stand-ins. With `movable`, one may come with new edges, in place of those of its step."""
    columns = [exactly(x) for x in columns]
    results: list[tuple[Value, np.ndarray | None]] = [(x, None) for x in columns]
    unsettled: dict[int, tuple[Value, Step, Pieces | None]] = {}
    unstacked = Unstacker()
    for j, (column, step) in enumerate(zip(columns, steps, strict=True)):
        if not _is_open_to_doubt(column):
            continue
        x = unstacked(column)
        root = root_of(x)
        pieces = None if root is None else find_pieces(x, root, step.side, len(step))
        if pieces is None or pieces.is_open.any():
            unsettled[j] = x, step, pieces
        elif movable and isinstance(step, Edges) and (moved := _moved(pieces, step)):
            results[j] = moved
        else:
            results[j] = take(pieces.results, search(pieces.ends, pieces.root)), None
            results[j][0].single |= x.single
    if unsettled:
        formulas, own_steps, _ = zip(*unsettled.values())
        enclosures = Enclosures(formulas, _MOST_KEYS)
        found = [own or _near_sample(x, step, enclosures) for x, step, own in unsettled.values()]
        for j, bounds in zip(unsettled, _enclosed(enclosures, own_steps, found)):
            results[j] = standing_for(bounds.low, EXACT), None
    return results


def stepwise(function: Callable[[Value], Value], x: Value) -> Value:
    """A monotone function with steps, such as rounding to cents, as the original has it."""
    return function(settled(x, Staircase(function, x.dtype)))


def apply(op_type: str, *operands: Value, **attributes: Any) -> Value:
    """An operator that works cell by cell, on operands that already have the types it needs."""
    if op_type in _STEP_OPERATORS:
        return stepwise(lambda x: elementwise.apply(op_type, x), *operands)
    return elementwise.apply(op_type, *operands, **attributes)


def decide(test: Callable[[Value, Value], Value], left: Any, right: Any) -> Value:
    """A comparison, such as `operator.lt`, with the original's outcome."""
    a, b = (exactly(x) for x in promote(left, right))
    if a.key == b.key or not (_is_open_to_doubt(a) or _is_open_to_doubt(b)):
        return test(a, b)
    # Only the side of the number that the test tells apart is an edge.
    below, equal, above = (bool(test(constant(x), constant(0.0)).array) for x in (-1.0, 0.0, 1.0))
    if constant_of(a) is not None:
        return decide(lambda x, y: test(y, x), b, a)
    number = 0.0 if constant_of(b) is None else known(b)
    edges = [np.nextafter(number, -np.inf)] * (below != equal) + [number] * (equal != above)
    step = Edges([] if np.isnan(number) else edges)
    if constant_of(b) is not None:
        return test(settled(a, step), b)
    # A difference of floats is only zero if they are equal, and only NaN at gaps and infinities.
    difference = settled(a - b, step)
    return where(isnan(difference), test(a, b), test(difference, constant(0, a.dtype)))


def searchsorted(table: Any, x: Value, side: Literal["left", "right"] = "left") -> Value:
    """As NumPy's, for a table without NaN: a NaN in `x` comes after everything.

    The result is a code that `indicator` and `take` accept.
    """
    if x.dtype.kind == "f" and np.ndim(table) == 1:
        edges = np.asarray(table, FLOAT64)
        x = settled(x, Edges(edges if side == "left" else np.nextafter(edges, -np.inf)))
    return search(table, x, side)


def index_of(x: Value, keys: Sequence[Any] | np.ndarray, **numbering: Any) -> Value:
    """The position of each cell among `keys`, or `len(keys)`; NaN finds NaN.

    `codes` and `default`, none negative, give other numbers for the keys and for the rest.
    """
    return lookups.index_of(settled(x, Edges.around(keys)) if x.inexact else x, keys, **numbering)


def _is_open_to_doubt(x: Value) -> bool:
    return x.inexact and x.shape == (None,)


def _moved(pieces: Pieces, step: Edges) -> tuple[Value, np.ndarray] | None:
    """The root and the edges on it, if the result only rises or only falls with the root."""
    sides, x = step.side(pieces.results), pieces.root.astype(FLOAT64)
    ends = pieces.ends.astype(FLOAT64)
    (present,) = np.nonzero(~np.isnan(sides[:-1]))
    if not len(present) or np.ptp(present) >= len(present) or not np.isnan(sides[-1]):
        return None
    first, last = present[[0, -1]]
    starts = np.append(-np.inf, np.nextafter(ends[:-1], np.inf))
    if sides[first] > sides[last]:
        x, sides, starts, ends = -x, sides[-2::-1], -ends[::-1], -starts[::-1]
        first, last = len(ends) - 1 - last, len(ends) - 1 - first
    sides = sides[first : last + 1]
    if (np.diff(sides) < 0).any() or (first == 0 and sides[0] > 0 and ends[0] == -np.inf):
        return None
    if first > 0:
        x = where(x < starts[first], np.nan, x)
    elif sides[0] > 0:  # no value may pass the lowest edges, not even minus infinity
        x = clip(x, np.finfo(FLOAT64).min)
    if last < len(ends) - 1:
        x = where(x > ends[last], np.nan, x)
    passing = np.searchsorted(sides, np.arange(len(step)), "right")
    return x, np.append(-np.inf, ends[first : last + 1])[passing]


def _enclosed(
    enclosures: Enclosures,
    steps: Sequence[Step],
    found: Sequence[Pieces | None],
    twins: Mapping[bytes, Value] | None = None,
) -> list[Bounds]:
    """Bounds on one side of every edge. Other rows are rejected, and many of them refused."""

    def attempt(rows: np.ndarray) -> tuple[list[Bounds], list[Value], list[np.ndarray]]:
        bounds = list(map(_narrowed, enclosures.bounds(rows), found))
        ends = [[standing_for(end, EXACT) for end in (b.low, b.high)] for b in bounds]
        doubts = [b.unsure | step.parts(*own) for b, step, own in zip(bounds, steps, ends)]
        probes = [x for doubt, own in zip(doubts, ends) for x in (in_scope(doubt), *own)]
        return bounds, doubts, on_sample(probes)

    bounds, doubts, cells = attempt(_NO_ROWS)
    if twins and np.mean(on_sample([with_replaced(in_scope(doubts[0]), twins)])) > 0.5:
        raise ConversionError(
            "where its columns are equal, the last digit of a computed value decides whether it is "
            "in the domain of a function. For a distance, use the haversine formula."
        )
    chance = sum(map(_chance_of_doubt, steps, cells[1::3], cells[2::3]))
    in_doubt = np.any(cells[::3], axis=0)
    repeats = np.any(list(map(_on_same_edge, cells[::3], cells[1::3], cells[2::3])), axis=0)
    if in_doubt.any():
        bounds, doubts, cells = attempt(np.flatnonzero(in_doubt))
    # A fitted row can be a threshold itself. Once it is stored, that says nothing of other rows.
    share = chance + max((repeats | np.any(cells[::3], axis=0)).sum() - 1, 0) / max(len(repeats), 1)
    if share > _MOST_IN_DOUBT:
        raise ConversionError(
            f"on about {min(share, 1):.0%} of rows, a threshold falls within the last digits of a "
            "computed value, which no other implementation repeats. Round that value, or compute "
            "it in float64. Thresholds often lie on fitted rows, so other sample rows may help."
        )
    reject(doubts, IN_DOUBT, original_raises=False)
    return bounds


def _near_sample(x: Value, step: Step, enclosures: Enclosures) -> Pieces | None:
    """A sine has pieces without end, so only those of the first few periods are found."""
    root = root_of(x)
    if root is None or enclosures.is_on_grid(x):
        return None
    sizes = np.abs(on_sample([root])[0])
    largest = max(1.5 * float(sizes[sizes < 1e30].max(initial=0)), 7.0)
    return find_pieces(x, root, step.side, len(step), (largest * 2.0**-20, largest))


def _narrowed(bounds: Bounds, pieces: Pieces | None) -> Bounds:
    if pieces is None:
        return bounds
    code = search(pieces.ends, pieces.root)
    is_open, result = take(pieces.is_open, code), take(pieces.results, code)
    low, high = (where(is_open, end, result) for end in (bounds.low, bounds.high))
    return Bounds(low, high, is_open & bounds.unsure)


def _chance_of_doubt(step: Step, lows: np.ndarray, highs: np.ndarray) -> float:
    """For a new row: how often the sample's bounds hold an edge once they are moved a little."""
    if not len(lows):
        return 0.0
    # Bounds that hold several thresholds, or all of them, are no accident of these rows.
    crowded = np.mean(step.side(highs) - step.side(lows) > 2) if isinstance(step, Edges) else 0.0
    rng = np.random.default_rng(0)
    rows = rng.integers(len(lows), size=_TRIALS)
    with np.errstate(all="ignore"):
        lows, widths = lows[rows], (highs - lows)[rows]
        # Where there are few floats between the outer edges, far moves would miss them all.
        reach = np.clip(step.spread / 4, *np.multiply.outer(_TRIAL_MOVES, widths))
        moved = lows + reach * rng.uniform(-1, 1, _TRIALS)
        return float(crowded + np.mean(np.abs(step.side(moved + widths) - step.side(moved)) > 0))


def _on_same_edge(in_doubt: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """The rows in doubt whose bounds overlap those of another, but for one of each such group."""
    (rows,) = np.nonzero(in_doubt)
    rows = rows[np.argsort(lows[rows])]
    repeats = np.zeros(len(lows), bool)
    repeats[rows[1:]] = ~(lows[rows[1:]] > highs[rows[:-1]])
    return repeats
