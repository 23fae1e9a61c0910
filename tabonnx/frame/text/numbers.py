"""Numbers read from text, and written as text."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.column import Column
from tabonnx.frame.integers import as_int64
from tabonnx.frame.text.basics import ANYTHING, fits, glue, holds, is_gap, is_one_of, split_at_first
from tabonnx.frame.text.charsets import ASCII, Charset, passing, whitespace
from tabonnx.graph import Value
from tabonnx.graph.elementwise import apply, choose
from tabonnx.schema import FLOAT64, INT64, MISSING_INTEGER, MISSING_TEXT, TEXT

# Cast reads a prefix, and fails the whole batch on what it cannot read or hold. It is given only
# what these patterns admit, which Python, pandas and C all read alike.
_SPACES = " \t\n\r\f\v"
_SPACE = f"{Charset.of(_SPACES)}*"
_INTEGER = rf"{_SPACE}[+-]?[0-9]{{1,18}}{_SPACE}"
_LONGEST_FRACTION = 75
_FRACTION = rf"\.[0-9]{{1,{_LONGEST_FRACTION}}}"
_DIGITS = rf"(?:[0-9]{{1,100}}(?:\.|{_FRACTION})?|{_FRACTION})"
_DECIMAL = rf"{_SPACE}[+-]?{_DIGITS}(?:[eE][+-]?[0-9]{{1,2}})?{_SPACE}"
_INFINITY = "[+-]?[iI][nN][fF](?:[iI][nN][iI][tT][yY])?"
_MOST_DECIMALS = 15


def to_float(text: Value, *, coerce: bool = False, gaps: Sequence[str] = ("nan", "NaN")) -> Value:
    """NaN for a gap, for the texts in `gaps` and, with `coerce`, for what is no number."""
    readable = fits(text, f"{_DECIMAL}|{_INFINITY}")
    space, digits = _any_spaces_and_digits()
    number = rf"(?:{digits}+\.?{digits}*|\.{digits}+)(?:[eE]{space}[+-]?{digits}*)?"
    doubtful = f"{number}|(?i:nan|inf|infinity)|0[xX]{ASCII}+"
    _reject_others(text, readable | is_one_of(text, [MISSING_TEXT, *gaps]), doubtful, coerce)
    by_cast = readable & _cast_reads_points(text)
    numbers = graph.where(by_cast, text, "nan").astype(FLOAT64)
    return graph.redo_rows(readable & ~by_cast, [numbers], text, _read_without_point)[0]


def _cast_reads_points(text: Value) -> Value:
    """Cast takes its decimal point from the process's locale, so each run tries it.

    The trial reads the data, or the optimiser would settle it once, when the file is loaded.
    """
    first = graph.op("Slice", text, [0], [1], shape=(1,))
    half = graph.op("Where", fits(first, ""), "0.5", "0.50", shape=(1,))
    return half.astype(FLOAT64) > 0


def _read_without_point(text: Value) -> list[Value]:
    """12.75 as 1275e-2, which is the same number in every locale."""
    whole, fraction = split_at_first(text, ".")
    for space in _SPACES:
        fraction = split_at_first(fraction, space)[0]
    fraction, after_small_e = split_at_first(fraction, "e")
    fraction, after_capital_e = split_at_first(fraction, "E")
    written = glue(after_small_e, after_capital_e)
    exponent = graph.where(written == "", "0", written).astype(INT64) - _count_digits(fraction)
    rewritten = glue(whole, fraction, "e", exponent.astype(TEXT))
    return [graph.where(holds(text, "."), rewritten, text).astype(FLOAT64)]


def _count_digits(digits: Value) -> Value:
    """From the size of the number that has a one before them, scaled to fit in float32 too."""
    scale = _LONGEST_FRACTION // 2
    size = graph.log(glue("1", digits, f"e-{scale}").astype(FLOAT64)) / np.log(10)
    # This rounding is far from any edge, so it needs none of the guards of `graph.apply`.
    return apply("Round", size + (scale - 0.15)).astype(INT64)


def to_integer(text: Value) -> Value:
    readable = fits(text, _INTEGER)
    _reject_others(text, readable | is_gap(text), f"{_any_spaces_and_digits()[1]}+", False)
    return graph.where(readable, graph.where(readable, text, "0").astype(INT64), MISSING_INTEGER)


def _any_spaces_and_digits() -> tuple[str, Charset]:
    return f"{whitespace(TEXT)}*", passing("isdecimal", TEXT) | Charset.of("_")


def _reject_others(text: Value, settled: Value, number: str, coerce: bool) -> None:
    """`number` covers all that the original may read. pandas stops reading at a NUL."""
    space, _ = _any_spaces_and_digits()
    doubtful = fits(text, rf"{space}[+-]?(?:{number}){space}(?:\x00{ANYTHING})?")
    graph.reject(~settled & doubtful, "it is not a plain decimal number", original_raises=False)
    if not coerce:
        graph.reject(~settled & ~doubtful, "it is not a decimal number")


def as_text(column: Column) -> Value:
    """`str` of each cell, with the gaps kept."""
    value = column.value
    if column.holds_intervals:
        labels = [*map(str, column.dtype.categories), MISSING_TEXT]
        return graph.take(np.array(labels, TEXT), column.index_of(column.dtype.categories))
    if column.kind == "text":
        return value
    if column.kind == "bool":
        words = np.array(["False", "True", MISSING_TEXT], TEXT)
        return graph.take(words, column.index_of([False, True]))
    if column.kind == "integer":
        return integer_text(as_int64(column))
    if value.choices and column.kind == "float":
        selector, table = value.choices
        return choose(
            selector, np.where(np.isnan(table), MISSING_TEXT, table.astype(str)).astype(TEXT)
        )
    if value.dtype != FLOAT64:
        raise ConversionError(f"{column.dtype} values cannot be written as text like this.")
    return float_text(value)


def integer_text(number: Value) -> Value:
    return graph.where(number == MISSING_INTEGER, MISSING_TEXT, number.astype(TEXT))


def digits_of(number: Value, width: int) -> Value:
    """A number that is not negative, with zeros in front up to `width`."""
    size = graph.searchsorted(10 ** np.arange(1, width), number, "right")
    zeros = np.array(["0" * (width - 1 - k) for k in range(width)], TEXT)
    return glue(graph.take(zeros, size), number.astype(TEXT))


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
    fraction = graph.modulo(digits, unit)
    sign = graph.where(graph.sign_bit(number) < 0, "-", "")
    whole = graph.quotient(digits, unit).astype(TEXT)
    # A one in front keeps the fraction's zeros, and the point marks it for removal.
    _, fraction_text = split_at_first(glue(".", (fraction + unit).astype(TEXT)), ".1")
    written = graph.where(graph.isinf(number), "inf", glue(whole, ".", fraction_text))
    return graph.where(graph.isnan(number), MISSING_TEXT, glue(sign, written))
