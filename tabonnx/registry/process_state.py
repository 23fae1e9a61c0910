"""Changes to the whole process, such as its warning filters, that threads may need at once."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import numpy as np


class SharedChange:
    """Blocks may overlap in any order: the first in makes the change, the last out undoes it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._undo = ExitStack()
        self._open_blocks = 0

    @contextmanager
    def block(self, change: Callable[[], AbstractContextManager[Any]]) -> Iterator[None]:
        with self._lock:
            if not self._open_blocks:
                self._undo.enter_context(change())
            self._open_blocks += 1
        try:
            yield
        finally:
            with self._lock:
                self._open_blocks -= 1
                if not self._open_blocks:
                    self._undo.close()


_filters, _saved_filters = SharedChange(), SharedChange()


@contextmanager
def quietly() -> Iterator[None]:
    """Without warnings."""
    with (
        _filters.block(lambda: warnings.catch_warnings(action="ignore")),
        np.errstate(all="ignore"),
    ):
        yield


@contextmanager
def restoring_filters() -> Iterator[None]:
    """Libraries save and restore them too, so one in another thread can make `quietly` last."""
    with _saved_filters.block(warnings.catch_warnings):
        yield
