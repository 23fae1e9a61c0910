"""Stopping a trace, with the file and line of the code that cannot be converted."""

from __future__ import annotations

import linecache
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import NoReturn

from tabonnx.errors import ConversionError

TRACED_CODE = object()  # the last constant of every code object that runs under the tracer

IN_FIT = "Compute what it needs in `fit`, store that on the transformer, and use it here."
REWRITE = "Write it with the supported operations, or declare a @tabonnx.converter."


class Refusal(BaseException):
    """Not an Exception, so that `except Exception` in traced code lets it through."""


class Raised(BaseException):
    """Carries an error that the original raises at this point, for traced code to catch."""

    def __init__(self, error: Exception) -> None:
        self.error = error


_made: ContextVar[list[ConversionError]] = ContextVar("refusals")


def refuse(reason: str, remedy: str = REWRITE, *, at: str | None = None) -> NoReturn:
    """`reason` completes "at file, line 3: "."""
    stop(ConversionError(f"{location() if at is None else at}{reason} {remedy}".strip()))


def refuse_batch(what: str, *, at: str | None = None) -> NoReturn:
    refuse(f"{what} depends on the other rows of the batch.", IN_FIT, at=at)


def refuse_stored_values() -> NoReturn:
    refuse_batch("pairing rows with stored values by position")


def refuse_raising(error: Exception) -> NoReturn:
    """For code that raises `error` on every path."""
    refuse(f"tracing it raises {type(error).__name__}: {error}.", at=_location_of(error))


def stop(error: ConversionError) -> NoReturn:
    _made.get([]).append(error)
    raise Refusal(error.reason)


@contextmanager
def refusals_as_errors() -> Iterator[None]:
    """Raises the first refusal made in the block, even one that a bare `except` swallowed."""
    made: list[ConversionError] = []
    token = _made.set(made)
    try:
        yield
    except (Refusal, Exception):
        if not made:
            raise
    finally:
        _made.reset(token)
    if made:
        raise made[0] from None


def is_traced(code: CodeType) -> bool:
    return bool(code.co_consts) and code.co_consts[-1] is TRACED_CODE


def traced_frames() -> Iterator[FrameType]:
    """The frames of traced code, the innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if is_traced(frame.f_code):
            yield frame
        frame = frame.f_back


def traced_frame() -> FrameType | None:
    return next(traced_frames(), None)


def location() -> str:
    frame = traced_frame()
    return "" if frame is None else place(frame.f_code, frame.f_lineno)


def _location_of(error: BaseException) -> str:
    """The line of traced code at which `error` was raised."""
    found, entry = "", error.__traceback__
    while entry is not None:
        if is_traced(entry.tb_frame.f_code):
            found = place(entry.tb_frame.f_code, entry.tb_lineno)
        entry = entry.tb_next
    return found


def place(code: CodeType, line: int) -> str:
    text = linecache.getline(code.co_filename, line).strip()
    in_cell = re.search(r"ipykernel_\d+|<ipython-input", code.co_filename)
    file = f"{code.co_name} in a notebook cell" if in_cell else code.co_filename
    return f"at {file}, line {line}{f' (`{text:.100}`)' if text else ''}: "
