"""A progress bar that appears only if someone is watching and the work takes long."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

SECONDS_BEFORE_SHOWN = 2.0


class _Progress:
    def __init__(self, label: str, unit: str, total: int | None) -> None:
        self.settings = {"desc": label, "unit": f" {unit}", "total": total, "leave": False}
        self.unit = unit
        self.due = time.monotonic() + SECONDS_BEFORE_SHOWN
        self.done = 0
        self.bar: Any = None

    def advance(self, amount: int) -> None:
        self.done += amount
        if self.bar is not None:
            self.bar.update(amount)
        elif time.monotonic() >= self.due and _is_watched():
            from tqdm import tqdm

            self.bar = tqdm(**self.settings, initial=self.done, unit_scale=self.unit == "rows")


_current: ContextVar[_Progress | None] = ContextVar("progress", default=None)


@contextmanager
def showing_progress(label: str, unit: str, total: int | None = None) -> Iterator[None]:
    """Inside another such block it does nothing, so that there is one bar."""
    if _current.get() is not None:
        yield
        return
    progress = _Progress(label, unit, total)
    token = _current.set(progress)
    try:
        yield
    finally:
        _current.reset(token)
        if progress.bar is not None:
            progress.bar.close()


def advance(unit: str, amount: int = 1) -> None:
    """Count finished work, if this is the unit being shown."""
    if (progress := _current.get()) is not None and progress.unit == unit:
        progress.advance(amount)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
