"""Calls whose result is not the same each time: clocks, random generators and iterators.

A file would keep the one result that it met, and might verify all the same.
"""

from __future__ import annotations

import datetime
import os
import random
import time
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from tabonnx.frame.column import reads_clock
from tabonnx.trace.refusals import refuse
from tabonnx.trace.standins import outward
from tabonnx.trace.state import Carried, open_spans
from tabonnx.trace.values import Deferred

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_SHARED_GENERATOR = np.random.rand.__self__  # type: ignore[attr-defined]
_MOST_TEXTS = 100
_TAKE_A_TIME = ("localtime", "gmtime", "ctime", "asctime", "mktime", "strptime", "sleep")


class Unrepeatable(Deferred):
    """It may be logged, and is refused once it is used."""

    def refuse(self) -> NoReturn:
        refuse(self.what, "Pass it in as a column, or fix it.", at=self.at)

    def _alike(self) -> Unrepeatable:
        return Unrepeatable(self.what)


def call_plainly(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A library's function on real arguments, or a stand-in for a result that would not repeat."""
    if _is_clock(function, args):
        return outward(Unrepeatable("it reads the clock."))
    spans, owner = open_spans(), getattr(function, "__self__", None)
    seeded = spans[-1].seeded if spans else {}
    given = [arg for arg in (*args, *kwargs.values()) if arg is not None]
    if getattr(function, "__name__", "") == "seed":
        owner = _SHARED_GENERATOR if function is np.random.seed else owner
        seeded.update({id(owner): owner} if given else {})
    elif _draws(function, owner, seeded):
        return outward(Unrepeatable("it draws a random number."))
    if (args and function is next) or getattr(function, "__name__", "") == "__next__":
        if spans and id(args[0] if args else owner) in spans[-1].met:
            return outward(Carried("an iterator moves on with the other rows, or with each call."))
    result = function(*args, **kwargs)
    if isinstance(result, _GENERATORS) and given and not isinstance(given[0], _GENERATORS):
        seeded[id(result)] = result
    if _is_the_present(result, _texts_in(given)):
        return outward(Unrepeatable("it reads the clock."))
    return result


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


def _is_the_present(result: Any, texts: list[str]) -> bool:
    """Text that is read as a time takes today's date if it says "now", or has no date at all."""
    is_time = isinstance(result, datetime.date | pd.Period | pd.PeriodIndex)
    if not texts or not (is_time or getattr(getattr(result, "dtype", None), "kind", "") == "M"):
        return False
    today = datetime.date.today()
    has_no_date = ":" in texts[0] and not any(f"{today:%y}" in text for text in texts)
    return any(map(reads_clock, texts)) or (has_no_date and str(today) in str(result))
