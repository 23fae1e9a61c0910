"""Numbers read from text, and written as text."""

from __future__ import annotations

import numpy as np

from tabonnx import graph
from tabonnx.frame.text.basics import ANYTHING, fits, glue, is_gap, split_at_first
from tabonnx.frame.text.charsets import ASCII, Charset, passing, whitespace
from tabonnx.graph import Value
from tabonnx.schema import FLOAT64, INT64, MISSING_INTEGER, MISSING_TEXT, TEXT

# Cast reads a prefix, and fails the whole batch on what it cannot read or hold. It is given only
# what these patterns admit, which Python, pandas and C all read alike.
_SPACE = r"[ \t\n\r\f\v]*"
_INTEGER = rf"{_SPACE}[+-]?[0-9]{{1,18}}{_SPACE}"
_DIGITS = r"(?:[0-9]{1,100}(?:\.[0-9]{0,100})?|\.[0-9]{1,100})"
_DECIMAL = rf"{_SPACE}[+-]?{_DIGITS}(?:[eE][+-]?[0-9]{{1,2}})?{_SPACE}"
_INFINITY = "[+-]?[iI][nN][fF](?:[iI][nN][iI][tT][yY])?"
_MOST_DECIMALS = 15


def to_float(text: Value, *, coerce: bool = False, gaps: tuple[str, ...] = ("nan", "NaN")) -> Value:
    """NaN for a gap, for the texts in `gaps` and, with `coerce`, for what is no number."""
    readable = fits(text, f"{_DECIMAL}|{_INFINITY}")
    absent = (
        graph.index_of(text, [MISSING_TEXT, *gaps], codes=[0] * (len(gaps) + 1), default=1) == 0
    )
    _reject_others(text, readable | absent, coerce)
    return graph.where(readable, text, "nan").astype(FLOAT64)


def to_integer(text: Value) -> Value:
    readable = fits(text, _INTEGER)
    _reject_others(text, readable | is_gap(text), False)
    return graph.where(readable, graph.where(readable, text, "0").astype(INT64), MISSING_INTEGER)


def is_integer(text: Value) -> Value:
    return fits(text, _INTEGER)


def _reject_others(text: Value, settled: Value, coerce: bool) -> None:
    space = f"{whitespace(False) | Charset.of(chr(0))}*"
    digits = f"{passing('isdecimal', False) | Charset.of('_')}"
    number = rf"(?:{digits}+\.?{digits}*|\.{digits}+)(?:[eE]{space}[+-]?{digits}*)?"
    word = f"(?i:nan|inf|infinity)|0[xX]{ASCII}+"
    # pandas stops reading at a NUL.
    doubtful = fits(text, rf"{space}[+-]?(?:{number}|{word}){space}(?:\x00{ANYTHING})?")
    unread = ~settled & doubtful if coerce else ~settled
    graph.reject(unread, "the text is not a plain decimal number", original_raises=False)


def integer_text(number: Value) -> Value:
    return graph.where(number == MISSING_INTEGER, MISSING_TEXT, number.astype(TEXT))


def digits_of(number: Value, width: int) -> Value:
    """A number that is not negative, with zeros in front up to `width`."""
    size = sum((number >= 10**k).astype(INT64) for k in range(1, width))
    zeros = np.array(["0" * (width - 1 - k) for k in range(width)], TEXT)
    return glue(graph.take(zeros, size), number.astype(TEXT)) if width > 1 else number.astype(TEXT)


def float_text(number: Value) -> Value:
    """As `repr` writes a float64 of up to 15 digits that needs no exponent. NaN gives a gap."""
    size = abs(number)
    scales = 10.0 ** np.arange(1, _MOST_DECIMALS + 1)
    scaled = graph.apply("Round", graph.unsqueeze(size, 1) * scales)
    exact = (scaled / scales == graph.unsqueeze(size, 1)) & (scaled < 1e15)
    decimals = graph.argmax(exact.astype(INT64))
    plain = (graph.reduce_max(exact.astype(INT64)) > 0) & ((size >= 1e-4) | (size == 0))
    graph.reject(
        ~(plain | graph.isnan(number) | graph.isinf(number)),
        "as text, the number needs an exponent or more than 15 digits",
        original_raises=False,
    )
    scale = graph.take(scales, decimals)
    digits = graph.apply("Round", graph.where(plain, size, 0.0) * scale).astype(INT64)
    unit = scale.astype(INT64)
    fraction = graph.apply("Mod", digits, unit)
    sign = graph.where((number < 0) | (1.0 / number < 0), "-", "")
    whole = graph.apply("Div", digits, unit).astype(TEXT)
    # A one in front keeps the fraction's zeros, and the point marks it for removal.
    _, fraction_text = split_at_first(glue(".", (fraction + unit).astype(TEXT)), ".1")
    written = graph.where(graph.isinf(number), "inf", glue(whole, ".", fraction_text))
    return graph.where(graph.isnan(number), MISSING_TEXT, glue(sign, written))
