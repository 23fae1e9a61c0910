"""Regular expressions on Arrow-backed text, which pandas may hand to RE2 and not to Python.

Which calls go to RE2 depends on the dtype and on pandas' release. Where that is certain, the file
reads the pattern as RE2 does; elsewhere it rejects the rows on which the two could differ.
"""

from __future__ import annotations

import re
from functools import cache
from typing import Any

import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame import text
from tabonnx.frame.text.basics import ANYTHING
from tabonnx.frame.text.charsets import ASCII, Charset, alphabet, strings
from tabonnx.graph import Value
from tabonnx.schema import MISSING_TEXT

_ONLY_FOR_PYTHON = r"\(\?<?[=!]|\\[uUN]"
_INLINE_FLAGS = r"\(\?([a-zA-Z]+)"


def pattern_for(
    cells: Value, pat: Any, dtype: Any, *, case: Any = True, flags: Any = 0, regex: bool = True
) -> text.Pattern:
    """As a `.str` method that may use RE2 reads `pat` for a column of this dtype."""
    flags = (flags if isinstance(flags, int) else 0) | getattr(pat, "flags", 0) & ~re.UNICODE
    flags |= re.IGNORECASE if case is False else 0
    source = getattr(pat, "pattern", pat) if regex else re.escape(pat)
    syntax = source.replace("\\\\", "")
    if not text.uses_arrow(dtype) or flags & ~re.IGNORECASE or re.search(_ONLY_FOR_PYTHON, syntax):
        return text.Pattern.of(source, flags)
    if re.search(r"\[:\^?[a-z]+:\]|\{,\d*\}", syntax):
        raise ConversionError(
            f"pandas may read {source!r} as RE2 does, which is not as Python does."
        )
    inline = "".join(re.findall(_INLINE_FLAGS, syntax))
    ignores_case = flags or "i" in inline
    doubtful = _folded_differently(syntax) if ignores_case else Charset(())
    if not _follows_python(dtype):
        by_re2 = isinstance(pat, str) and not ignores_case
        flags |= re.ASCII if by_re2 else 0
        doubtful |= _classed_differently(syntax, flags)
        if re.search(r"(?<!\\)\$", syntax):
            _reject(cells, rf"{ANYTHING}\n")
    if doubtful:
        _reject(cells, f"{ANYTHING}{doubtful}{ANYTHING}")
    return text.Pattern.of(source, flags)


def refuse_restarts(pat: Any, n: int = -1) -> None:
    """Arrow takes the rest after a match for a new text, so anchors hold where they should not."""
    source = getattr(pat, "pattern", pat)
    whole_words = re.fullmatch(r"\\b(\\[wd]|\w|\[\w)[^|]*\\b", source)
    if n == 0 or (re.search(r"(?<![\[\\])\^|\\[AbB]", source) and not whole_words and n != 1):
        raise ConversionError("pandas' answer to this differs between its kinds of text column.")


def refuse_octal_escapes(replacement: str) -> None:
    """RE2 reads one digit after a backslash, and takes 0 for the whole match."""
    if re.search(r"\\(0|\d\d)", replacement.replace("\\\\", "")):
        raise ConversionError(
            rf"pandas' two engines read the replacement {replacement!r} differently. Write \g<1>."
        )


def refuse_loose_anchors(pat: Any, method: str, dtype: Any) -> None:
    """The anchors that pandas adds for `match` and `fullmatch` may bind to one option or line."""
    if not text.uses_arrow(dtype):
        return
    source = getattr(pat, "pattern", pat)
    if "m" in "".join(re.findall(_INLINE_FLAGS, source)) and not _follows_python(dtype):
        raise ConversionError("on Arrow-backed text, (?m) may apply to pandas' anchors too.")
    outline, groups = re.sub(r"\\.|\[\^?\]?(\\.|[^\]])*\]", "a", source), 1
    while groups:
        outline, groups = re.subn(r"\([^()]*\)", "a", outline)
    if "|" not in outline:
        return
    alike = "^" * outline.startswith("^") + "a|b" + "$" * outline.endswith("$")
    texts = ["ac", "cb", "bc"]
    got = getattr(pd.Series(texts, dtype=dtype).str, method)(alike).tolist()
    if got != [bool(getattr(re, method)(alike, cell)) for cell in texts]:
        raise ConversionError(
            f"on Arrow-backed text, pandas anchors only some options of {source!r}. "
            "Put them in a group, as in (?:a|b)."
        )


def _reject(cells: Value, pattern: str) -> None:
    graph.reject(
        text.fits(cells, pattern) & (cells != MISSING_TEXT),
        "pandas' two engines for regular expressions disagree on a character in it",
        original_raises=False,
    )


def _classed_differently(syntax: str, flags: int) -> Charset:
    """Where the classes in a pattern, as Python reads them with these flags, are not RE2's."""
    doubtful = ~ASCII if r"\B" in syntax else Charset(())  # RE2 finds it within a character
    for letters, in_re2 in (("dD", "[0-9]"), ("wWb", "[0-9A-Za-z_]"), ("sS", r"[\t\n\f\r ]")):
        if re.search(rf"\\[{letters}]", syntax):
            doubtful |= _matching(rf"\{letters[0]}", flags & re.ASCII) - _matching(in_re2)
    return doubtful


def _folded_differently(syntax: str) -> Charset:
    """Python folds the Turkish forms of i, and the two follow different versions of Unicode."""
    letters = set(re.sub(_INLINE_FLAGS, "", syntax))
    letters |= {"i"} if re.search(r"-|\\[x0-7]", syntax) else set()
    doubtful = Charset(())
    for letter in letters:
        if letter.upper() != letter.lower() and (letter in "iI" or not letter.isascii()):
            doubtful |= _disputed_forms(letter)
    return doubtful


@cache
def _disputed_forms(letter: str) -> Charset:
    found = strings(list(alphabet()), "string[pyarrow]").str.contains(
        letter, case=False, regex=False
    )
    by_re2, by_python = Charset.where(found.to_numpy(bool)), _matching(letter, re.IGNORECASE)
    return (by_re2 - by_python) | (by_python - by_re2)


def _matching(one_character: str, flags: int = 0) -> Charset:
    (charset,) = text.Pattern.of(one_character, flags).parts
    assert isinstance(charset, Charset)
    return charset


@cache
def _follows_python(dtype: Any) -> bool:
    """From 3.1, pandas keeps its own string dtypes from RE2 where classes or `$` would differ."""
    return bool(pd.Series(["é"], dtype=dtype).str.contains(r"\w")[0])
