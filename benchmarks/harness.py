"""Declaring a workload, and timing its contestants in turns."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tabonnx.comparison import compare

Call = Callable[[], Any]

_TURNS = 25
_SHORTEST_TURN = 0.005  # seconds; a quicker call is repeated
_LONGEST_TOTAL = 1.5  # seconds for one contestant, after which its remaining turns are skipped
_LONGEST_REPEATED = 5.0  # seconds; for a slower peer, the call that is checked is its only turn
_PEER_TOLERANCE = 1e-3  # some peers compute in float32


@dataclass(frozen=True)
class Result:
    """One row of the table. Lower figures are better, and the ratio is peer over ours."""

    name: str
    target: float
    ours: float
    peers: Mapping[str, float]
    unit: str = "s"
    notes: list[str] = field(default_factory=list)

    @property
    def best_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def ratio(self) -> float:
        return self.peers[self.best_peer] / self.ours


WORKLOADS: dict[str, Callable[[], Iterable[Result]]] = {}


def workload(function: Callable[[], Iterator[Result]]) -> Callable[[], Iterator[Result]]:
    WORKLOADS[f"{function.__module__.rpartition('.')[2]}/{function.__name__}"] = function
    return function


def race(name: str, target: float, ours: Call, peers: Mapping[str, Call], want: Any) -> Result:
    """Check each contestant's answer against `want`, then take the best of several turns."""
    if (comparison := compare(ours(), want, 1e-5)).differs.any():
        raise AssertionError(f"{name}: tabonnx is wrong: {comparison.first}")
    notes, first = [], {}
    for peer, call in peers.items():
        start = time.perf_counter()
        answer = call()
        first[peer] = time.perf_counter() - start
        if wrong := int(compare(_like(answer, want), want, _PEER_TOLERANCE).differs.sum()):
            notes.append(f"{peer} is wrong on {wrong} rows")
    quick = {peer: call for peer, call in peers.items() if first[peer] < _LONGEST_REPEATED}
    best = best_times({"tabonnx": ours, **quick})
    figures = {peer: min(seconds, best.get(peer, seconds)) for peer, seconds in first.items()}
    return Result(name, target, best["tabonnx"], figures, notes=notes)


def worst_size(name: str, by_rows: Mapping[int, Result]) -> Result:
    """One row for several sizes of batch: that with the lowest ratio, and the ratios of all."""
    rows = min(by_rows, key=lambda rows: by_rows[rows].ratio)
    ratios = ", ".join(f"{by_rows[n].ratio:.1f} at {n:,}" for n in sorted(by_rows))
    notes = [*by_rows[rows].notes, f"ratio {ratios}"]
    return replace(by_rows[rows], name=f"{name}, worst at {rows:,} rows", notes=notes)


def _like(answer: Any, want: Any) -> Any:
    """A peer may give only the second of two probabilities."""
    if getattr(want, "shape", ())[1:] == (2,) and np.size(answer) == len(want):
        return np.column_stack([1 - np.ravel(answer), np.ravel(answer)])
    return answer


def best_times(calls: Mapping[str, Call]) -> dict[str, float]:
    best = dict.fromkeys(calls, np.inf)
    spent = dict.fromkeys(calls, 0.0)
    for _ in range(_TURNS):
        for name, call in calls.items():
            if spent[name] > _LONGEST_TOTAL:
                continue
            start, repeats = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - start) < _SHORTEST_TURN or not repeats:
                call()
                repeats += 1
            best[name] = min(best[name], elapsed / repeats)
            spent[name] += elapsed
    return best
