"""Calls whose result is not the same each time: clocks, random generators and iterators.

A file would keep the one result that it met, and might verify all the same.
"""

from __future__ import annotations

import datetime
import os
import random
import re
import time
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.frame.column import reads_clock
from tabonnx.trace.standins import outward
from tabonnx.trace.state import Carried, open_spans
from tabonnx.trace.table import operation

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_SHARED_GENERATOR = np.random.rand.__self__  # type: ignore[attr-defined]
_CLOCK, _FIX_IT = "it reads the clock.", "Pass it in as a column, or fix it."
_MOST_TEXTS = 100
_TAKE_A_TIME = ("localtime", "gmtime", "ctime", "asctime", "mktime", "strptime", "sleep")


class _TimeOfDay(Carried):
    """A time that was given without a date, and has taken today's."""

    def __init__(self, real: Any) -> None:
        super().__init__(_CLOCK)
        self.real, self.remedy = real, _FIX_IT


@operation("deferred.__getattr__", deferred=True)
def part_of_day(time: Any, name: str) -> Any:
    is_fixed = isinstance(time, _TimeOfDay) and name in ("time", "hour", "minute", "second")
    return getattr(time.real, name) if is_fixed else NotImplemented


def _unrepeatable(reason: str) -> Any:
    unknown = Carried(reason)
    unknown.remedy = _FIX_IT
    return outward(unknown)


def call_plainly(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A library's function on real arguments, or a stand-in for a result that would not repeat."""
    if _is_clock(function, args):
        return _unrepeatable(_CLOCK)
    spans, owner = open_spans(), getattr(function, "__self__", None)
    seeded = spans[-1].seeded if spans else {}
    given = [arg for arg in (*args, *kwargs.values()) if arg is not None]
    if getattr(function, "__name__", "") == "seed":
        owner = _SHARED_GENERATOR if function is np.random.seed else owner
        seeded.update({id(owner): owner} if given else {})
    elif _draws(function, owner, seeded) and type(kwargs.get("random_state")) is not int:
        return _unrepeatable("it draws a random number.")
    if (args and function is next) or getattr(function, "__name__", "") == "__next__":
        if spans and id(args[0] if args else owner) in spans[-1].met:
            return outward(Carried("an iterator moves on with the other rows, or with each call."))
    result = function(*args, **kwargs)
    if isinstance(result, _GENERATORS) and given and not isinstance(given[0], _GENERATORS):
        seeded[id(result)] = result
    return _unless_the_present(result, _texts_in(given))


def _is_clock(function: Any, args: tuple[Any, ...]) -> bool:
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if isinstance(owner, type) and issubclass(owner, datetime.date | pd.Period):
        return name in ("now", "today", "utcnow")
    if name == "strftime":
        return owner is time and len(args) < 2
    return owner is time and not (args and name in _TAKE_A_TIME)


def _draws(function: Any, owner: Any, seeded: dict[int, Any]) -> bool:
    """Numbers repeat only from a generator that is seeded anew for each row, or each call."""
    if isinstance(owner, _GENERATORS):
        return id(owner) not in seeded
    name, module = getattr(function, "__name__", ""), getattr(function, "__module__", None)
    by_nature = module == "secrets" or name in ("uuid1", "uuid4") or function is os.urandom
    return by_nature or name == "rvs" or (name == "sample" and hasattr(owner, "iloc"))


def _texts_in(given: Any) -> list[str]:
    if type(given) in (list, tuple):
        return [text for part in given[:_MOST_TEXTS] for text in _texts_in(part)]
    return [given] if type(given) is str else []


def _unless_the_present(result: Any, texts: list[str]) -> Any:
    """Text that is read as a time takes today's date if it says "now", or has no date at all."""
    is_time = isinstance(result, datetime.date | pd.Period | pd.PeriodIndex)
    if not texts or not (is_time or getattr(getattr(result, "dtype", None), "kind", "") == "M"):
        return result
    if any(map(reads_clock, texts)):
        return _unrepeatable(_CLOCK)
    has_no_date = re.match(r"\s*\d\d?:\d\d", texts[0]) and str(datetime.date.today()) in str(result)
    return outward(_TimeOfDay(result)) if has_no_date else result
