"""Days since 1970 as years, months and days, and back.

Years are counted from March here, which puts the leap day last and gives every other date the
same place in every year.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.graph import Value, floor_divide, modulo, quotient

_DAYS_IN_400_YEARS = 146_097
_DAYS_IN_4_YEARS = 1461
_MARCH_OF_YEAR_0 = -719_468

_YEAR = pd.date_range("1999-03-01", "2000-02-29")
MONTHS, DAYS = _YEAR.month.to_numpy(np.int64), _YEAR.day.to_numpy(np.int64)  # by place in the year
_FIRSTS = np.flatnonzero(DAYS == 1)


def year_and_place(days: Value) -> tuple[Value, Value]:
    """The calendar year, and the position in `MONTHS` and `DAYS`."""
    # In quarters of a day, centuries and years each have one length.
    quarters = days * 4 + (3 - 4 * _MARCH_OF_YEAR_0)
    century = floor_divide(quarters, _DAYS_IN_400_YEARS)
    quarters = quotient(modulo(quarters, _DAYS_IN_400_YEARS), 4) * 4 + 3
    place = quotient(modulo(quarters, _DAYS_IN_4_YEARS), 4)
    is_next_year = graph.take((MONTHS < 3).astype(np.int64), place)
    return century * 100 + quotient(quarters, _DAYS_IN_4_YEARS) + is_next_year, place


def first_of_month(months: Value) -> Value:
    """The day on which a month starts; January of year 0 is month 0."""
    year = floor_divide(months - 2, 12)
    leap_days = floor_divide(year, 4) - floor_divide(year, 100) + floor_divide(year, 400)
    return year * 365 + leap_days + graph.take(_FIRSTS + _MARCH_OF_YEAR_0, modulo(months - 2, 12))


def days_in_month(months: Value) -> Value:
    return first_of_month(months + 1) - first_of_month(months)


def weekday(days: Value) -> Value:
    """Monday is 0."""
    return modulo(days + 3, 7)
