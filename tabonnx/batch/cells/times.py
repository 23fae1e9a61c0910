"""Dates and durations. In 03/04/2021 the day may come first, or the month."""

from __future__ import annotations

import datetime
import re
from collections import Counter
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.batch.cells.base import ColumnReader, Parsed, matching, with_gaps
from tabonnx.batch.notation import Notation
from tabonnx.batch.outputs import arrow_type
from tabonnx.errors import DataFileError, InputError
from tabonnx.schema import Field

_OFFSET = r"\d:\d\d[^ +-]*(?:Z| ?UTC| ?[+-]\d\d(?::?\d\d)?)$"
_DAY_AND_MONTH = r"^\D*(?P<first>\d\d?)[-/., ]+(?P<second>\d\d?)[-/., ]+\d{4}(?:\D|$)"
_DATE_AND_TIME = (
    r"(?i)^(?P<date>.*?)(?:[\pZT,:]+(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r"\pZ?(?P<half>[AP]M)? ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$"
)
_NOISE = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)|(?<=sep)t\b")
_DAY_FIRST, _MONTH_FIRST = "%d %m %Y", "%m %d %Y"
_PLAIN_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%Y %b %d")
# Formats for dates that are counts, with their unit and their day zero.
_COUNTS = {f"epoch-{unit}": (unit, "unix") for unit in ("s", "ms", "us", "ns")}
_COUNTS["excel"] = ("D", "1899-12-30")


class TimeColumn(ColumnReader):
    def __init__(self, field: Field, notation: Notation) -> None:
        super().__init__(field, notation)
        self._is_doubtful = False

    def observe(self, text: pa.Array, wholly: bool) -> None:
        if self.field.kind == "datetime" and not self.notation.date_format:
            orders, doubtful = _orders(text)
            self.votes += Counter({order: cells.true_count for order, cells in orders.items()})
            self._is_doubtful |= bool(doubtful.true_count)

    def settle(self, elsewhere: Counter[str]) -> bool:
        shown = {*self.votes, self.way} if self.votes or self.way else set(elsewhere)
        orders = shown & {_DAY_FIRST, _MONTH_FIRST}
        if len(orders) == 1 and (self.votes or self._is_doubtful):
            self.way = orders.pop()
            return True
        return not (self.votes or self._is_doubtful)

    def doubt(self, text: pa.Array) -> InputError:
        orders, cells = _orders(text)
        cause = "the day or the month may come first, and the file does not settle which."
        if self.votes:
            cause = "some dates have the day first, and others the month."
            usual = self.way or self.votes.most_common(1)[0][0]
            odd = orders[_MONTH_FIRST if usual == _DAY_FIRST else _DAY_FIRST]
            cells = odd if odd.true_count else pc.or_(cells, orders[usual])
        reason = f"{cause} Set --date-format, to %d/%m/%Y or %m/%d/%Y say."
        return self._error(reason, text, cells)

    def _cast(self, text: pa.Array) -> pa.Array | None:
        is_plain = self.field.kind == "datetime" and not self.notation.date_format
        return text.cast(arrow_type(self.field)) if is_plain else None

    def _parse(self, text: pa.Array) -> Parsed:
        present = np.asarray(text.is_valid())
        if self.field.kind == "timedelta":
            # pandas would read a bare 5 as five nanoseconds.
            spans = pd.to_timedelta(_only(text, r".*\d.*[:a-z].*|P.*"), errors="coerce")
            reason = "the model takes a duration here, such as '2 days 03:00:00'."
            return pa.array(spans), present & spans.isna().to_numpy(), reason

        if pattern := self.notation.date_format:
            reason = f"the model takes a date here, as {pattern} or in ISO 8601."
        else:
            text = self._in_iso_form(text)
            if parsed := self.plainly(text):
                return parsed
            reason = (
                "the model takes a date with a year of four digits here, as in ISO 8601. For "
                "another form, set --date-format: to %d/%m/%y, excel or epoch-ms, say."
            )
        cells = _only(text, r".*\d.*")  # pandas would read "today" as a date
        times = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        zoned = np.asarray(pc.match_substring_regex(text, _OFFSET).fill_null(False))
        if pattern:
            given = _in_format(cells, pattern)
            has_zone = bool(self.field.zone) if "epoch" in pattern else "%z" in pattern.lower()
            zoned = np.where(given.notna(), has_zone, zoned)
            times = given.astype(object).where(given.notna(), times.astype(object))
            times = pd.to_datetime(times, utc=True)
        bad = present & times.isna().to_numpy()
        wrong_zone = present & ~bad & (zoned != bool(self.field.zone))
        if wrong_zone.any():
            expected = "with a UTC offset" if self.field.zone else "with no time zone"
            reason = f"{reason if bad.any() else ''} the model takes dates {expected} here.".strip()
        bad |= wrong_zone
        times = times if self.field.zone else times.dt.tz_localize(None)
        return pa.array(times.mask(bad)), bad, reason

    def _in_iso_form(self, text: pa.Array) -> pa.Array:
        """Dates are few, so each is read once. A cell in no known form is left as it is."""
        coded = text.dictionary_encode()
        parts = pc.extract_regex(coded.dictionary, _DATE_AND_TIME)
        dates, hour, rest, half, zone = parts.flatten()
        dates = dates.dictionary_encode()
        known = [_iso_date(date, self.way) for date in dates.dictionary.tolist()]
        dates = pa.array(known, pa.string()).take(dates.indices)

        hours = with_gaps(hour, pc.equal(hour, "")).cast(pa.int8()).fill_null(0).to_numpy()
        is_am, is_pm = (np.asarray(matching(half, h).fill_null(False)) for h in ("am", "pm"))
        hours = np.where((is_am | is_pm) & (hours <= 12), hours % 12 + 12 * is_pm, hours)
        clock = pc.binary_join_element_wise(
            dates,
            "T",
            pc.ascii_lpad(pa.array(hours).cast(pa.string()), 2, "0"),
            pc.replace_substring(rest, ",", "."),
            pc.replace_substring_regex(zone, "(?i)utc|gmt|z", "Z"),
            "",
        )
        respelt = pc.if_else(pc.equal(hour, ""), dates, clock)
        return pc.coalesce(respelt, coded.dictionary).take(coded.indices)


def _orders(text: pa.Array) -> tuple[dict[str, pa.Array], pa.Array]:
    """The cells that allow only one order, for each order, and those that allow both."""
    coded = text.dictionary_encode()
    numbers = pc.extract_regex(coded.dictionary, _DAY_AND_MONTH).flatten()
    first, second = (part.cast(pa.int8()).fill_null(0).to_numpy() for part in numbers)
    orders = {
        _DAY_FIRST: (first > 12) & (first <= 31) & (second <= 12),
        _MONTH_FIRST: (second > 12) & (second <= 31) & (first <= 12),
    }
    doubtful = pa.array((first != second) & (first <= 12) & (second <= 12)).take(coded.indices)
    return {order: pa.array(cells).take(coded.indices) for order, cells in orders.items()}, doubtful


@lru_cache(1 << 16)
def _iso_date(date: str, order: str | None) -> str | None:
    """`order` is None only where the day and the month are the same number."""
    words = re.findall(r"\d+|[a-z]+", _NOISE.sub("", date.lower()))
    if len(words) == 3 and max(map(len, words)) >= 4:
        for pattern in (order or _DAY_FIRST, *_PLAIN_FORMATS):
            with suppress(ValueError):
                return datetime.datetime.strptime(" ".join(words), pattern).date().isoformat()
    return None


def _only(text: pa.Array, pattern: str) -> pd.Series:
    return with_gaps(text, pc.invert(matching(text, pattern))).to_pandas()


def _in_format(cells: pd.Series, pattern: str) -> pd.Series:
    if pattern in _COUNTS:
        unit, origin = _COUNTS[pattern]
        cells = cells.astype(object).replace(",", ".", regex=True)
        counts = pd.to_numeric(cells, errors="coerce", dtype_backend="numpy_nullable")
        times = pd.to_datetime(counts, unit=unit, origin=origin, errors="coerce", utc=True)
        return times.dt.round("s") if unit == "D" else times
    try:
        return pd.to_datetime(cells, format=pattern, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise DataFileError(f"Cannot use the date format {pattern!r}: {error}") from error
