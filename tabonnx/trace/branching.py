"""Python's `if` on one row's values: the code runs once for each path, and the results merge."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import reduce
from operator import and_
from typing import Any

import numpy as np

from tabonnx import graph
from tabonnx.frame.numeric import is_number
from tabonnx.graph import Value
from tabonnx.graph.checks import Check, collecting
from tabonnx.registry import evidence
from tabonnx.trace.refusals import Raised, refuse, refuse_batch
from tabonnx.trace.values import Cell, Data, Deferred

MOST_PATHS = 256
MOST_DECISIONS = 64  # on one path
_RAISES = object()


@dataclass
class _Path:
    planned: list[bool]
    taken: list[tuple[Value | Deferred, bool]] = field(default_factory=list)
    is_whole_function: bool = False
    looped_over: Data | None = None
    # Loops that have not come to their end: a test whether each is over the rows, and its place.
    unfinished: list[tuple[Callable[[], bool], str]] = field(default_factory=list)

    @property
    def rows(self) -> Value:
        tests = [c if side else ~c for c, side in self.taken if isinstance(c, Value)]
        return reduce(and_, tests, graph.full(True))

    def decide(self, condition: Value | Deferred) -> bool:
        depth = len(self.taken)
        if depth >= MOST_DECISIONS:
            condition.refuse() if isinstance(condition, Deferred) else _refuse_paths()
        self.taken.append((condition, depth < len(self.planned) and self.planned[depth]))
        return self.taken[-1][1]


_path: ContextVar[_Path] = ContextVar("path")


def branch(condition: Value) -> bool:
    """Whether `condition` holds on the path that is being run."""
    if (settled := graph.known(condition)) is not None:
        return bool(settled)
    if condition.node.op_type == "Not":
        return not branch(condition.operand(0))
    evidence().note_decision(condition)
    path = _path.get()
    for earlier, side in path.taken:
        if isinstance(earlier, Value) and earlier.key == condition.key:
            return side
    return path.decide(condition)


def either_way(unknown: Deferred) -> bool:
    """A test that no row decides. It is refused unless both ways lead to the same result."""
    return _path.get().decide(unknown)


def note_unfinished(is_over_rows: Callable[[], bool], at: str) -> list[Any]:
    """The list in which a loop stays until it ends."""
    _path.get().unfinished.append((is_over_rows, at))
    return _path.get().unfinished


def start_loop(data: Data) -> None:
    """Traced code begins to loop over the rows of `data`."""
    path = _path.get()
    if data.kept:
        refuse_batch("a loop over some of the rows")
    path.looped_over = data


def looped_over() -> Data | None:
    return _path.get().looped_over


def in_apply() -> bool:
    return not _path.get().is_whole_function


def raise_where(rows: Value, error: Exception) -> None:
    """The original raises `error` on these rows, and traced code may catch it."""
    if branch(rows):
        raise Raised(error)


def settle(value: Any) -> Any:
    """A cell's own gap object on the path where it is missing; otherwise the value as it is.

    NaN among floats needs no path of its own.
    """
    if not isinstance(value, Cell) or (value.gap is np.nan and is_number(value.column)):
        return value
    return value.gap if branch(value.column.is_missing()) else value


def raising(compute: Callable[[], Any], error: type[Exception] = ValueError) -> Any:
    """`compute()` on cells, where a row that it rejects raises `error` instead."""
    checks: list[Check] = []
    with collecting(checks):
        result = compute()
    for check in checks:
        for test in check.tests:
            if check.original_raises:
                raise_where(test.bad, error(check.reason))
            else:
                graph.reject(test.bad & _path.get().rows, check.reason, original_raises=False)
    return result


def explore(
    run: Callable[[], Any],
    merge: Callable[[Value, Any, Any], Any],
    identity: Callable[[Any], Any],
    *,
    whole: bool = False,
) -> Any:
    """The results of `run` on every path, joined by `merge(condition, if_true, if_false)`.

    Rows whose path raises are rejected. If every path does, the first error is raised. `identity`
    is equal for two results that are the same.
    """
    failures: list[Exception] = []
    count = 0

    def follow(planned: list[bool]) -> Any:
        nonlocal count
        count += 1
        path = _Path(planned, is_whole_function=whole)
        token = _path.set(path)
        try:
            if count > MOST_PATHS:
                _refuse_paths()
            result = run()
            for is_over_rows, at in path.unfinished:
                if is_over_rows():
                    refuse_batch("where the loop stops", at=at)
        except Exception as error:
            failures.append(error)
            graph.reject(path.rows, f"the function raises {type(error).__name__}")
            result = _RAISES
        finally:
            _path.reset(token)
        for depth in reversed(range(len(planned), len(path.taken))):
            other = follow([*(side for _, side in path.taken[:depth]), True])
            condition = path.taken[depth][0]
            if isinstance(condition, Deferred):
                if identity(result) != identity(other):
                    condition.refuse()
            elif _RAISES is result or _RAISES is other:
                result = other if result is _RAISES else result
            else:
                result = merge(condition, other, result)
        return result

    result = follow([])
    if result is _RAISES:
        raise failures[0]
    return result


def _refuse_paths() -> None:
    refuse(
        f"the function has more than {MOST_PATHS} paths through its branches, "
        f"or more than {MOST_DECISIONS} decisions on one.",
        "Split it into several, or write the conditions with `np.where` or `np.select`.",
    )
