"""Changes of case, and the `is...` tests."""

from __future__ import annotations

from typing import Any

from tabonnx import graph
from tabonnx.frame.text.basics import fits
from tabonnx.frame.text.characters import Characters
from tabonnx.frame.text.charsets import ASCII, case_table, ending_in, passing, strings
from tabonnx.frame.text.spellings import derived, unmap
from tabonnx.graph import Value
from tabonnx.schema import TEXT

CASE_METHODS = ("lower", "upper", "casefold", "swapcase", "capitalize", "title")
CLASS_TESTS = (
    *("isalnum", "isalpha", "isascii", "isdecimal", "isdigit"),
    *("islower", "isnumeric", "isspace", "istitle", "isupper"),
)
_CAPITAL_SIGMA, _SIGMA, _FINAL_SIGMA = "Σσς"


def lower(text: Value, *, dtype: Any = TEXT) -> Value:
    return change_case(text, "lower", dtype=dtype)


def change_case(text: Value, method: str, *, dtype: Any = TEXT) -> Value:
    """One of `CASE_METHODS`, as pandas does it for this dtype."""
    characters = Characters(text)
    first = case_table(method, dtype)
    later = case_table(method, dtype, first=False) if method in ("capitalize", "title") else first
    has_final_sigma = getattr(strings(["aΣ"], dtype).str, method)()[0].endswith(_FINAL_SIGMA)
    later = {**later, _CAPITAL_SIGMA: _SIGMA} if has_final_sigma else later
    pieces = characters.mapped(later)
    if has_final_sigma:
        pieces = graph.where(_is_final_sigma(characters), _FINAL_SIGMA, pieces)
    if method == "capitalize":
        pieces = graph.where(characters.is_first, characters.mapped(first), pieces)
    if method == "title":
        cased = characters.among(ending_in(method, dtype, "", "a", "a"))
        in_word = characters.at(cased, characters.position - 1)
        return derived(
            characters.text(graph.where(in_word, pieces, characters.mapped(first))), text
        )
    undo = unmap(first, later, [_SIGMA, _FINAL_SIGMA] * has_final_sigma)
    return derived(characters.text(pieces), text, undo)


def _is_final_sigma(characters: Characters) -> Value:
    """After a cased letter and not before one, with accents and the like passed over."""
    cased = ending_in("lower", TEXT, "", _CAPITAL_SIGMA, _FINAL_SIGMA)
    ignored = ending_in("lower", TEXT, "a", _CAPITAL_SIGMA, _FINAL_SIGMA) - cased
    is_cased, counts = characters.among(cased), ~characters.among(ignored)
    previous = characters.at(characters.previous_where(counts), characters.position - 1)
    following = characters.at(characters.next_where(counts), characters.position + 1)
    is_last = characters.at(is_cased, previous) & ~characters.at(is_cased, following)
    return (characters.cells == _CAPITAL_SIGMA) & is_last


def class_test(text: Value, test: str, *, dtype: Any = TEXT) -> Value:
    """One of `CLASS_TESTS`."""
    if test == "isascii":
        return fits(text, f"{ASCII}*")
    alone = passing(test, dtype)
    if test in ("islower", "isupper"):
        allowed = passing(test, dtype, "a" if test == "islower" else "A")
        return fits(text, f"{allowed - alone}*{alone}{allowed}*")
    if test == "istitle":
        uncased = passing(test, dtype, "A", "A")
        word = f"{alone}{passing(test, dtype, 'A') - uncased}*"
        return fits(text, f"{uncased}*{word}(?:{uncased}+{word})*{uncased}*")
    return fits(text, f"{alone}+")
