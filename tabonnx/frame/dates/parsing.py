"""Dates and durations read from text.

A regular expression admits the texts that certainly mean one thing in the given format. Other
texts are rejected, or under `coerce` become gaps if pandas certainly cannot read them either.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame import text
from tabonnx.frame.dates.assembly import assembled
from tabonnx.frame.dates.fields import DAY_NAMES, MONTH_NAMES, pieces_of
from tabonnx.frame.dates.times import Times
from tabonnx.frame.text.basics import ANYTHING, any_of, is_one_of, split_at_first
from tabonnx.frame.text.charsets import ASCII, escape
from tabonnx.graph import Value, modulo, quotient
from tabonnx.schema import INT64, MISSING_TEXT

GAP_SPELLINGS = [MISSING_TEXT, "", "NaT", "nat", "NAT", "nan", "NaN", "NAN"]
# By directive: what it gives, its usual width, and its pattern at that width.
_NUMBERS = {
    "%Y": ("year", 4, "[1-9][0-9]{3}"),
    "%y": ("short year", 2, "[0-9]{2}"),
    "%m": ("month", 2, "0[1-9]|1[0-2]"),
    "%d": ("day", 2, "0[1-9]|[12][0-9]|3[01]"),
    "%H": ("hour", 2, "[01][0-9]|2[0-3]"),
    "%I": ("short hour", 2, "0[1-9]|1[0-2]"),
    "%M": ("minute", 2, "[0-5][0-9]"),
    "%S": ("second", 2, "[0-5][0-9]"),
}
_ONE_DIGIT = dict.fromkeys(["%m", "%d", "%I"], "[1-9]") | dict.fromkeys(["%H", "%M", "%S"], "[0-9]")
_WORDS = {
    "%B": ("month", list(MONTH_NAMES)),
    "%b": ("month", [name[:3] for name in MONTH_NAMES]),
    "%A": ("weekday", list(DAY_NAMES)),
    "%a": ("weekday", [name[:3] for name in DAY_NAMES]),
    "%p": ("half", ["AM", "PM"]),
}
_FRACTION = "[0-9]{1,9}"
_OFFSET = "Z|[+-](?:[01][0-9]|2[0-3]):?[0-5][0-9]"
_EXAMPLE = pd.Timestamp("2001-01-01", tz="UTC")
ISO_FORMATS = ["%Y-%m-%d"] + [
    f"%Y-%m-%d{middle}%H:%M{seconds}{offset}"
    for middle in " T"
    for seconds in ("", ":%S", ":%S.%f")
    for offset in ("", "%z")
]
PLAIN_FORMATS = [format for format in ISO_FORMATS if "%z" not in format]


def parse(
    cells: Value,
    formats: Sequence[str],
    unit: str,
    *,
    coerce: bool = False,
    guessed: bool = False,
    offset: int | None = None,
) -> Times:
    """The dates, in UTC where the format has an offset; `offset` is the only one allowed.

    A format that is `guessed` from the sample says nothing about texts that do not fit it.
    """
    absent = is_one_of(cells, GAP_SPELLINGS)
    ticks, readable, impossible = graph.full(0), graph.full(False), graph.full(False)
    for format in formats:
        fitting = text.fits(cells, pattern_of(format))
        # Cast fails the whole batch on what it cannot read, so other texts get a stand-in.
        parts = _parts(graph.where(fitting, cells, _EXAMPLE.strftime(format)), format)
        times, exists = assembled(parts, ~fitting, unit)
        if "offset" in parts:
            times = times.at(times.ticks - parts["offset"] * times.per_second)
            if offset is not None:
                times.reject(parts["offset"] != offset, "its offset from UTC is not the sample's")
        ticks = graph.where(fitting, times.ticks, ticks)
        readable, impossible = readable | (fitting & exists), impossible | (fitting & ~exists)
        impossible = impossible | text.fits(cells, _out_of_range(format, guessed))
    settled = absent | readable
    junk = ~settled & (impossible | ~text.fits(cells, _doubtful(None if guessed else formats)))
    reason = f"the text is not a date like {formats[0]}"
    graph.reject(~settled & ~junk, reason, original_raises=False)
    if not coerce:
        graph.reject(junk, reason)
    return Times(ticks, ~readable, "datetime", unit)


def parse_duration(cells: Value, unit: str) -> Times:
    """Of the form 12:30:00, or 3 days 12:30:00."""
    clock = "[0-9]{1,2}:[0-5][0-9]:[0-5][0-9]"
    short, long = text.fits(cells, clock), text.fits(cells, f"[0-9]{{1,5}} days {clock}")
    graph.reject(
        ~(short | long | is_one_of(cells, GAP_SPELLINGS)),
        "the text is not a duration like 12:30:00",
        original_raises=False,
    )
    whole = graph.where(long, cells, text.glue("0 days ", graph.where(short, cells, "0:00:00")))
    days, rest = split_at_first(whole, " days ")
    hours, rest = split_at_first(rest, ":")
    minutes, seconds = (part.astype(INT64) for part in split_at_first(rest, ":"))
    total = ((days.astype(INT64) * 24 + hours.astype(INT64)) * 60 + minutes) * 60 + seconds
    return Times(total, ~(short | long), "timedelta", "s").in_unit(unit)


def pattern_of(format: str, *, capture: bool = False) -> str:
    """For RE2 or, with a group for each run of directives, for Python."""
    written = []
    for run in _runs(format):
        if not run[0].startswith("%"):
            written.append(re.escape(run[0]) if capture else escape(run[0]))
            continue
        pattern = "".join(f"(?:{_pattern(piece, len(run) == 1)})" for piece in run)
        written.append(f"({pattern})" if capture else pattern)
    return "".join(written)


def _runs(format: str) -> list[list[str]]:
    """Numbers that touch are read as one number."""
    runs = []
    for numeric, group in groupby(pieces_of(format), _NUMBERS.__contains__):
        pieces = list(group)
        runs += [pieces] if numeric else [[piece] for piece in pieces]
    return runs


def _pattern(piece: str, alone: bool) -> str:
    if piece in _NUMBERS:
        return _NUMBERS[piece][2] + (
            f"|{_ONE_DIGIT[piece]}" if alone and piece in _ONE_DIGIT else ""
        )
    if piece in _WORDS:
        return "|".join(_spellings(_WORDS[piece][1]))
    if piece in ("%f", "%z"):
        return _FRACTION if piece == "%f" else _OFFSET
    raise ConversionError(f"it reads a date with {piece}, which is not supported.")


def _spellings(words: Iterable[str]) -> list[str]:
    return [spelling for word in words for spelling in (word.title(), word.lower(), word.upper())]


def _parts(cells: Value, format: str) -> dict[str, Value]:
    runs = _runs(format)
    parts: dict[str, Value] = {}
    for run, found in zip((r for r in runs if r[0].startswith("%")), _texts(cells, format, runs)):
        if run[0] in _WORDS:
            name, words = _WORDS[run[0]]
            codes = np.repeat(np.arange(len(words)), 3) + 1
            parts[name] = graph.index_of(found, _spellings(words), codes=codes, default=0)
        elif run[0] == "%f":
            # A one in front tells how many digits there are.
            number = text.glue("1", found).astype(INT64)
            size = graph.searchsorted(10 ** np.arange(1, 10), number, "right")
            parts["nanosecond"] = number * graph.take(10 ** np.arange(9, -1, -1), size) - 10**9
        elif run[0] == "%z":
            number = graph.where(found == "Z", "0", text.glue(*split_at_first(found, ":")))
            clock = number.astype(INT64)
            parts["offset"] = (clock - quotient(clock, 100) * 40) * 60
        else:
            number = found.astype(INT64)
            for piece in reversed(run[1:]):
                name, width, _ = _NUMBERS[piece]
                parts[name], number = modulo(number, 10**width), quotient(number, 10**width)
            parts[_NUMBERS[run[0]][0]] = number
    if "short year" in parts:
        parts["year"] = parts["short year"] + graph.where(parts["short year"] < 69, 2000, 1900)
    if "short hour" in parts:
        parts["hour"] = modulo(parts["short hour"], 12) + (parts.get("half", 1) - 1) * 12
    return parts


def _texts(cells: Value, format: str, runs: list[list[str]]) -> list[Value]:
    """What each run of directives covers. Separators are enough to cut by, as a rule."""
    is_directive = [run[0].startswith("%") for run in runs]
    has_words = any(run[0] in _WORDS or run[0] == "%z" for run in runs[:-1])
    literals = "".join(run[0] for run, directive in zip(runs, is_directive) if not directive)
    touching = any(a and b for a, b in pairwise(is_directive))
    if touching or re.search("[0-9A-Za-z]" if has_words else "[0-9]", literals) or "%z" in format:
        pattern = text.anchored(text.Pattern.of(pattern_of(format, capture=True)), "fullmatch")
        return text.extract(cells, pattern)[1:]
    found = []
    for i, run in enumerate(runs):
        if not is_directive[i]:
            head, cells = split_at_first(cells, run[0])
            found += [head] * (i > 0)
    return found + [cells] * is_directive[-1]


def _out_of_range(format: str, guessed: bool) -> str:
    """Texts of the right shape, such as 2021-13-45. A guess may swap the month and the day."""
    past_12, past_31 = "1[3-9]|[2-9][0-9]", "00|3[2-9]|[4-9][0-9]"
    faults = [{"%m": past_31}, {"%d": past_31}, {"%m": past_12, "%d": past_12}]
    faults += (
        [] if guessed else [{"%m": past_12}, {"%H": "2[4-9]|[3-9][0-9]"}, {"%M": "[6-9][0-9]"}]
    )
    pieces = pieces_of(format)
    if guessed and not re.search("%Y-%m-%d|%m/%d/%Y|%d/%m/%Y", format):
        faults = []

    def shape(piece: str) -> str:
        if piece in _NUMBERS:
            return f"[0-9]{{{_NUMBERS[piece][1]}}}"
        return _pattern(piece, False) if piece.startswith("%") else escape(piece)

    return any_of(
        [
            "".join(f"(?:{fault.get(piece) or shape(piece)})" for piece in pieces)
            for fault in faults
            if set(fault) <= set(pieces)
        ]
    )


def _doubtful(formats: Sequence[str] | None) -> str:
    """Covers all that pandas may read, in one of these formats or in any."""
    unusual = f"{ANYTHING}{~ASCII}{ANYTHING}|(?i:\\s*(?:now|today)\\s*)"
    if formats is None:
        words = any_of([name[:3] for name in (*MONTH_NAMES, *DAY_NAMES)])
        return f"{unusual}|{ANYTHING}(?:[0-9]|(?i:\\b{words})){ANYTHING}"
    loose = ["".join(map(_loosely, pieces_of(format))) for format in formats]
    return f"{unusual}|[\\x00-\\x20]*{any_of(loose)}[\\x00-\\x20]*"


def _loosely(piece: str) -> str:
    if piece in _NUMBERS or piece == "%f":
        return r"[\s+-]*[0-9]*"
    if piece.startswith("%"):
        return ANYTHING
    return "".join(r"[\s\v]*" if c.isspace() else f"(?i:{escape(c)})" for c in piece)
