"""Numbers, bools and times that a file holds as text, read as the model's schema says."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.batch.notation import PANDAS_GAPS, Notation
from tabonnx.batch.outputs import arrow_type
from tabonnx.errors import DataFileError, InputError
from tabonnx.schema import TEXT, Field

# The column, with gaps in place of its bad cells; which these are; and why.
Parsed = tuple[pa.Array, np.ndarray | None, str]

_NO_TEXT = pa.scalar(None, pa.string())
_OFFSET = r"\d:\d\d[^ +-]*(?:Z| ?UTC| ?[+-]\d\d(?::?\d\d)?)$"


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def as_strings(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    text = column.cast(pa.string())
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def with_decimal(notation: Notation, columns: Mapping[Field, pa.Array]) -> Notation:
    """Settle the decimal mark by the cells that show it: 12,5 does, and 1,234 does not."""
    if notation.stated_decimal:
        return replace(notation, decimal=notation.stated_decimal)
    columns = {f: text for f, text in columns.items() if f.dtype != TEXT and not f.unit}

    def matches(text: pa.Array, pattern: str) -> pa.Array:
        return pc.match_substring_regex(text, rf"^\s*[-+]?(?:{pattern})\s*$")

    def count(mark: str) -> int:
        pattern = rf"\d*[{mark}](?:\d\d?|\d{{4,}})|(?:0?|\d{{4,}})[{mark}]\d+"
        return sum(matches(text, pattern).true_count for text in columns.values())

    points, commas = count("."), count(",")
    for field, text in columns.items() if not points and not commas else ():
        if field.kind == "integer" and (grouped := matches(text, r"\d{1,3}\.\d{3}")).true_count:
            row = pc.index(grouped, True).as_py()
            reason = "the point may mark decimals or thousands. Set --decimal . or --thousands ."
            raise InputError(reason, column=field.name, row=row, value=text[row].as_py())
    return replace(notation, decimal="," if commas > points else ".")


def parse(text: pa.Array, field: Field, notation: Notation) -> Parsed:
    """A column of numbers, bools or times."""
    kind = arrow_type(field) if field.unit else pa.float64()
    usual = notation.decimal != "," and not notation.thousands and notation.gaps == PANDAS_GAPS
    if (
        usual
        and field.kind not in ("timedelta", "bool")
        and not (field.unit and notation.date_format)
    ):
        with suppress(pa.ArrowInvalid):  # most columns are clean, and need nothing more
            return _exact(text.cast(kind), text, field), None, ""
    text = pc.utf8_trim_whitespace(text)
    text = with_gaps(text, pc.is_in(text, pa.array(["", *notation.gaps])))
    return (_times if field.unit else _numbers)(text, field, notation)


def _numbers(text: pa.Array, field: Field, notation: Notation) -> Parsed:
    if field.kind == "bool":
        spelt = pc.index_in(pc.ascii_lower(text), pa.array(["false", "true"]))
        text = pc.coalesce(spelt.cast(pa.string()), text)
    point, whole = re.escape(notation.decimal or "."), r"\d+"
    group = r"[ \x{A0}\x{202F}]" if notation.thousands == " " else f"[{notation.thousands}]"
    if notation.thousands:
        whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)"
    number = rf"(?i)^[-+]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[-+]?\d+)?|inf|infinity|nan)$"
    bad = pc.invert(pc.match_substring_regex(text, number)).fill_null(False)
    if field.kind == "bool":
        reason = "the model takes true or false here."
    elif pc.any(pc.match_substring_regex(text.filter(bad), r"^[-+]?\d[\d.,'\pZ]*\d$")).as_py():
        reason = (
            f"the model takes a number like 1234{notation.decimal or '.'}5 here. "
            "For another notation, set --decimal and --thousands."
        )
    else:
        reason = "the model takes a number here."
    text = with_gaps(text, bad)
    if notation.thousands:
        text = pc.replace_substring_regex(text, group, "")
    if notation.decimal == ",":
        text = pc.replace_substring(text, ",", ".")
    return _exact(text.cast(pa.float64()), text, field), np.asarray(bad), reason


def _exact(parsed: pa.Array, text: pa.Array, field: Field) -> pa.Array:
    """Integers that a float would round are read again, or left as text for the model to judge."""
    if field.unit or field.dtype.kind != "i" or (pc.max(pc.abs(parsed)).as_py() or 0) < 2**53:
        return parsed
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.int64())
    return text


def _times(text: pa.Array, field: Field, notation: Notation) -> Parsed:
    present = np.asarray(text.is_valid())
    # pandas would read "today" as a date, and a bare 5 as five nanoseconds.
    usable = r"\d" if field.kind == "datetime" else r"\d.*[:A-Za-z]|^P"
    cells = with_gaps(text, pc.invert(pc.match_substring_regex(text, usable))).to_pandas()
    if field.kind == "timedelta":
        times = pd.to_timedelta(cells, errors="coerce")
        reason = "the model takes a duration here, such as '2 days 03:00:00'."
        return pa.array(times), present & times.isna().to_numpy(), reason

    times = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    zoned = np.asarray(pc.match_substring_regex(text, _OFFSET).fill_null(False))
    reason = "the model takes an ISO 8601 date here. For another form, set --date-format."
    if pattern := notation.date_format:
        try:
            given = pd.to_datetime(cells, format=pattern, errors="coerce", utc=True)
        except (ValueError, re.error) as error:
            raise DataFileError(f"Cannot use the date format {pattern!r}: {error}") from error
        zoned = np.where(given.notna(), "%z" in pattern.lower(), zoned)
        times = given.astype(object).where(given.notna(), times.astype(object))
        times = pd.to_datetime(times, utc=True)
        reason = f"the model takes a date here, as {pattern} or in ISO 8601."
    bad = present & times.isna().to_numpy()
    wrong_zone = present & ~bad & (zoned != bool(field.zone))
    if wrong_zone.any():
        expected = "with a UTC offset" if field.zone else "with no time zone"
        reason = f"{reason if bad.any() else ''} the model takes dates {expected} here.".strip()
    bad |= wrong_zone
    return pa.array((times if field.zone else times.dt.tz_localize(None)).mask(bad)), bad, reason


def with_gaps(text: pa.Array, cells: pa.Array) -> pa.Array:
    return pc.if_else(cells, _NO_TEXT, text) if cells.true_count else text
