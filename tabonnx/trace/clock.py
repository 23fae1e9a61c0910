"""Reading the clock. A file would keep the time of its conversion, and verify until tomorrow."""

from __future__ import annotations

import datetime
import time
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from tabonnx.trace.refusals import refuse
from tabonnx.trace.values import Deferred

_PARSERS = (
    *(pd.Timestamp, pd.to_datetime, pd.Period, np.datetime64),
    *(pd.DatetimeIndex, pd.date_range, pd.bdate_range, pd.period_range),
)
_READERS = (time.time, time.time_ns, time.localtime, time.gmtime, time.strftime)


class Now(Deferred):
    """It may be logged, and is refused once it is used."""

    def refuse(self) -> NoReturn:
        refuse("it reads the clock.", "Pass the time in as a column, or fix it.", at=self.at)

    def _alike(self) -> Now:
        return Now(self.what)


def reads_clock(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    owner = getattr(function, "__self__", None)
    if isinstance(owner, type) and issubclass(owner, datetime.date | pd.Period):
        return function.__name__ in ("now", "today", "utcnow")
    if any(function is parser for parser in _PARSERS):
        return any(map(_names_the_present, (*args, *kwargs.values())))
    given_a_time = len(args) > (function is time.strftime)
    return any(function is reader for reader in _READERS) and not given_a_time


def _names_the_present(given: Any) -> bool:
    if type(given) in (list, tuple):
        return any(map(_names_the_present, given))
    return type(given) is str and given.lower() in ("now", "today")
