"""Probe rows that are read off the user's code, so that they find what the graph has lost."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.frame.source import rows_of
from tabonnx.registry.walk import Walk
from tabonnx.schema import INT64
from tabonnx.verification.constants import constants_in, matching_texts
from tabonnx.verification.decisions import Decisions
from tabonnx.verification.probes import (
    Edits,
    Probe,
    Prober,
    as_frame,
    by_itself,
    stacked,
    with_neighbours,
)

_MIXED_ROWS, _RANDOM_TIMES = 400, 60
_SECONDS = {"datetime": (1_500_000_000, 1_900_000_000), "timedelta": (-(10**6), 10**7)}
_KEPT_OF_A_BATCH, _MOST_LEADERS, _FOLLOWERS = 40, 8, 6


class CodeProber:
    def __init__(self, prober: Prober, walk: Walk, accepts: Callable[[Any], np.ndarray]) -> None:
        """`accepts` tells which of some rows the model answers."""
        self.prober, self.accepts, self.random = prober, accepts, prober.random
        self.has_code = bool(walk.evidence.code)
        self.constants = constants_in(walk.evidence.code)
        self.decisions = Decisions(list(walk.evidence.decisions.values()), walk.source)
        self._kept: list[pd.DataFrame] = []
        self._outcomes: set[bytes] = set()
        self._sides: set[tuple[int, bool]] = set()
        self._leaders: list[int] = []  # the kept rows that first took a side of some decision

    def probes(self, others: Iterable[Probe]) -> Iterator[Probe]:
        """`others`, and where the user has code, rows from its constants and decisions too."""
        if not self.has_code:
            yield from (*others, *self.prober.integer_gaps())
            return
        self._keep(self.prober.sample)
        for probe in (*others, *self._from_code()):
            yield probe
            self._keep(probe.rows)
        yield from self._histories()

    @cached_property
    def met(self) -> Any:
        """Some rows of each batch, among them one for each way through the code; or None."""
        return self.prober.edited(stacked(self._kept), {}) if any(map(len, self._kept)) else None

    @cached_property
    def _texts(self) -> list[str]:
        own = self.constants.texts
        return own + [text for pattern in own for text in matching_texts(pattern)]

    def _from_code(self) -> Iterator[Probe]:
        prober = self.prober
        exact, near = {}, {}
        for j in prober.columns:
            exact[j], near[j] = self._constants_for(j)
        for pools in (exact, near):
            if cells := prober.some([(j, cell) for j, pool in pools.items() for cell in pool]):
                yield Probe(prober.one_cell_each(cells))
        mixed = self._mixed(exact)
        yield Probe(mixed)
        positions = {name: j for j, (name, _) in prober.columns.items()}
        turns = [
            (row, positions[name], cell)
            for row, name, tensor in self.decisions.turns(mixed)
            for cell in prober.cells(positions[name], tensor)
        ]
        if turns := prober.some(turns):
            base = prober.with_companions(as_frame(mixed).iloc[[row for row, *_ in turns]])
            yield Probe(prober.one_cell_each([(j, cell) for _, j, cell in turns], base))
            for _, j, cell in turns:
                exact[j].append(cell)
            yield Probe(self._mixed(exact))

    def _constants_for(self, j: int) -> tuple[list[Any], list[Any]]:
        """The constants that a column can hold, and their neighbours."""
        prober, constants = self.prober, self.constants
        field = prober.columns[j][1]
        if field.kind == "text":
            usual = str(next(iter(prober.table.iloc[:, j].dropna()), ""))
            words = [f"{number:g}" for number in constants.numbers[:20]]
            near = [form for t in constants.texts for form in (f"{t} {usual}", f"{usual}{t}")]
            near += [
                "x" * int(n + more)
                for n in constants.numbers[:20]
                if 0 < n < 500
                for more in (0, 1)
            ]
            return [*self._texts], [*near, *map(str.upper, constants.texts), *words]
        points = np.array(constants.numbers)
        if field.unit:
            kind = pd.Timestamp if field.kind == "datetime" else pd.Timedelta
            times = [time for time in constants.times if isinstance(time, kind)]
            times = [t.tz_localize(field.zone, True, "NaT") if _is_naive(t) else t for t in times]
            times = [time.as_unit(field.unit).asm8 for time in times if time is not pd.NaT]
            points = np.array([time.view(INT64) for time in times], INT64)
            # Code asks for months, weekdays and hours, which no constant names as a time.
            seconds = self.random.integers(*_SECONDS[field.kind], _RANDOM_TIMES).astype("m8[s]")
            points = np.append(points, seconds.astype(f"m8[{field.unit}]").view(INT64))
            return prober.cells(j, points), prober.cells(
                j, np.concatenate([points - 1, points + 1])
            )
        around = np.setdiff1d([*with_neighbours(points, field), *-points, *points + 1], points)
        return prober.cells(j, points), prober.cells(j, around)

    def _mixed(self, pools: dict[int, list[Any]]) -> Any:
        """Rows with none, a few or many special cells, for the tests that hang on several."""
        prober, random = self.prober, self.random
        length = min(_MIXED_ROWS, prober.budget)
        shares, edits = random.choice([0, 0.15, 0.4, 0.8], length), Edits()
        for j, pool in pools.items():
            if pool := pool + [None] * (prober.holds_gaps(j) * (len(pool) // 8 + 1)):
                rows = np.flatnonzero(random.random(length) < shares)
                edits[j] = rows, [pool[i] for i in random.integers(len(pool), size=len(rows))]
        return prober.edited(prober.some_rows(length), edits)

    def _keep(self, rows: Any) -> None:
        outcomes, accepted = self.decisions.outcomes(rows), np.flatnonzero(self.accepts(rows))
        firsts = []
        for row in accepted:
            if (way := outcomes[row].tobytes()) not in self._outcomes:
                self._outcomes.add(way)
                firsts.append(row)
        firsts = firsts[:_KEPT_OF_A_BATCH]
        for place, row in enumerate(firsts, sum(map(len, self._kept))):
            if sides := set(enumerate(outcomes[row])) - self._sides:
                self._sides |= sides
                self._leaders.append(place)
        others = self.random.permutation(accepted)[: _KEPT_OF_A_BATCH // 2]
        self._kept.append(as_frame(rows_of(rows, np.array([*firsts, *others], INT64))))

    def _histories(self) -> Iterator[Probe]:
        """Rows that agreed, in other company. State that passes between rows or calls shows."""
        if self.met is None:
            return
        count = self.met.shape[0]
        yield Probe(rows_of(self.met, np.arange(count)[::-1]))
        yield Probe(rows_of(self.met, np.tile(self.random.permutation(count), 2)))
        followers = list(range(min(_FOLLOWERS, count)))
        for row in self.prober.some(self._leaders, _MOST_LEADERS):
            yield Probe(rows_of(self.met, [row, *followers]), lenient=True)
            yield Probe(by_itself(self.met, row), lenient=True)


def _is_naive(time: pd.Timestamp | pd.Timedelta) -> bool:
    return isinstance(time, pd.Timestamp) and time.tz is None
