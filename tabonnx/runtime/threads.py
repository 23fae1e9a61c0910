"""Sharing tasks between the calling thread and a pool that is kept for the next call."""

from __future__ import annotations

import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_THREADS = 1024  # each is started only when no other is idle
_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def available_cores() -> int:
    """A container often sees all of its host's cores, and is throttled if it uses them."""
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    return min([len(os.sched_getaffinity(0)), *_cpu_quotas()])


def _cpu_quotas() -> Iterator[int]:
    """In cores, rounded up: of the process's cgroup and of each one above it.

    joblib knows only the topmost, and is slow to import.
    """
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            if not controllers:  # version 2
                root, names = _CGROUP_ROOT, ["cpu.max"]
            elif "cpu" in controllers.split(","):
                root, names = _CGROUP_ROOT / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            else:
                continue
            group = Path(own.lstrip("/"))
            for folder in (root / part for part in (group, *group.parents)):
                with suppress(OSError, ValueError):  # "max" and -1 stand for no quota
                    words = " ".join((folder / name).read_text() for name in names).split()
                    quota, period = map(int, words)
                    if quota > 0:
                        yield math.ceil(quota / period)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, "tabonnx")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of its threads


def spread(do: Callable[[Task], Result], tasks: Sequence[Task], threads: int) -> list[Result]:
    """The results in order, or the error of the first task that fails."""
    if threads == 1:
        return [do(task) for task in tasks]
    waiting = deque(enumerate(tasks))
    results: list[Any] = [None] * len(tasks)
    errors: dict[int, Exception] = {}

    def work() -> None:
        while not errors:
            try:
                number, task = waiting.popleft()
            except IndexError:
                return
            try:
                results[number] = do(task)
            except Exception as error:
                errors[number] = error

    helpers = [_pool().submit(copy_context().run, work) for _ in range(threads - 1)]
    try:
        work()
    finally:
        waiting.clear()  # an interrupt stops the others too
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    if errors:
        raise errors[min(errors)]
    return results
