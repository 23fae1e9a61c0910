"""Sharing tasks between the calling thread and a pool that is kept for the next call."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_THREADS = 1024  # each is started only when no other is idle


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
