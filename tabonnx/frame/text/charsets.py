"""Sets of characters, and what Python and Arrow say about each character.

The two disagree (on `"ß".upper()`, for one) and follow different versions of Unicode, so every
table is read from pandas, for the dtype that the original holds the text in.
"""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

_LAST = 0x10FFFF


@dataclass(frozen=True)
class Charset:
    """`edges` alternate between the first code point of a range and the one after its last."""

    edges: tuple[int, ...]

    @classmethod
    def of(cls, characters: Iterable[str]) -> Charset:
        points = {ord(character) for character in characters}
        return cls(tuple(sorted(points ^ {point + 1 for point in points})))

    @classmethod
    def where(cls, mask: np.ndarray) -> Charset:
        """From one bool for each character of `alphabet()`."""
        changes = np.flatnonzero(np.diff(mask.astype(bool), prepend=False, append=False))
        return cls(tuple(np.append(_code_points(), _LAST + 1)[changes].tolist()))

    def __bool__(self) -> bool:
        return bool(self.edges)

    def __contains__(self, character: str) -> bool:
        return bisect(self.edges, ord(character)) % 2 == 1

    def __invert__(self) -> Charset:
        return Charset(tuple(sorted(set(self.edges) ^ {0, _LAST + 1})))

    def __and__(self, other: Charset) -> Charset:
        edges = np.union1d(self.edges, other.edges).astype(int)
        own, theirs = (np.searchsorted(s.edges, edges, "right") % 2 for s in (self, other))
        return Charset(tuple(edges[np.diff(own & theirs, prepend=0) != 0].tolist()))

    def __or__(self, other: Charset) -> Charset:
        return ~(~self & ~other)

    def __sub__(self, other: Charset) -> Charset:
        return self & ~other

    def __str__(self) -> str:
        """In RE2's syntax."""
        if not self.edges:
            return f"[^{_spell(0)}-{_spell(_LAST)}]"
        ranges = [
            _spell(first) if after == first + 1 else f"{_spell(first)}-{_spell(after - 1)}"
            for first, after in zip(self.edges[::2], self.edges[1::2])
        ]
        return ranges[0] if len(ranges) == 1 and "-" not in ranges[0] else f"[{''.join(ranges)}]"


ANY = ~Charset(())
ASCII = Charset((0, 128))


def escape(text: str) -> str:
    """The RE2 pattern that matches this text alone."""
    return "".join(_spell(ord(character)) for character in text)


def _spell(point: int) -> str:
    """So that Python's `re` reads it too, which onnx's reference evaluator uses."""
    if 0xD800 <= point <= 0xDFFF:
        return rf"\x{{{point:x}}}"
    return chr(point) if point > 255 or chr(point).isalnum() else rf"\x{point:02x}"


@cache
def _code_points() -> np.ndarray:
    # Planes 4 to 13, 15 and 16 hold no assigned character: each follows the point before it.
    return np.r_[:0xD800, 0xE000:0x40000, 0xE0000:0xE1000]


@cache
def alphabet() -> str:
    return _code_points().astype("<u4").tobytes().decode("utf-32-le")


def uses_arrow(dtype: Any) -> bool:
    """Whether pandas does the `.str` methods of this dtype in Arrow. A category's are Python's."""
    return str(getattr(dtype, "storage", "")).startswith("pyarrow")


def strings(texts: Any, dtype: Any) -> pd.Series:
    return pd.Series(texts, dtype=dtype)


@cache
def _letters(dtype: Any) -> pd.Series:
    return strings(list(alphabet()), dtype)


def _on_each(method: str, dtype: Any, before: str, after: str, *arguments: str) -> pd.Series:
    letters = _letters(dtype)
    return getattr((before + letters + after if before or after else letters).str, method)(
        *arguments
    )


@cache
def passing(test: str, dtype: Any, before: str = "", after: str = "") -> Charset:
    """The characters that pass a test such as `isalpha`, when they stand between these."""
    return Charset.where(_on_each(test, dtype, before, after).to_numpy(bool))


@cache
def ending_in(method: str, dtype: Any, before: str, after: str, last: str) -> Charset:
    """The characters with which, between these, the result of `method` ends in `last`."""
    return Charset.where(_on_each(method, dtype, before, after).str.endswith(last).to_numpy(bool))


@cache
def case_table(method: str, dtype: Any, *arguments: str, first: bool = True) -> dict[str, str]:
    """What `lower` and the like make of each character that they change."""
    results = _on_each(method, dtype, "" if first else "a", "", *arguments)
    results = results if first else results.str[1:]
    changed = (results != _letters(dtype)).to_numpy(bool)
    return dict(zip(_letters(dtype)[changed].tolist(), results[changed].tolist()))


@cache
def whitespace(dtype: Any) -> Charset:
    return passing("isspace", dtype)
