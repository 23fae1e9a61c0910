"""Python's regular expressions, read by Python's own parser and written for RE2."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

import numpy as np

from tabonnx.errors import ConversionError
from tabonnx.frame.text.charsets import Charset, alphabet, whitespace
from tabonnx.schema import MISSING_TEXT, TEXT

# RE2 compiles a copy of a repeated part for each repeat, and stops at a few megabytes.
_LARGEST_FOR_RE2 = 150_000
_MOST_REPEATS_IN_RE2 = 1000
_NEWLINE = Charset.of("\n")


@dataclass(frozen=True)
class Group:
    number: int | None
    body: Parts


@dataclass(frozen=True)
class Choice:
    options: tuple[Parts, ...]


@dataclass(frozen=True)
class Repeat:
    body: Parts
    least: int
    most: int | None
    lazy: bool = False


@dataclass(frozen=True)
class Look:
    """A test of what follows or, if `behind` is its length, of what comes before."""

    body: Parts
    wanted: bool
    behind: int = 0


@dataclass(frozen=True)
class Edge:
    """The start or the end of the text."""

    is_end: bool


Part = Charset | Group | Choice | Repeat | Look | Edge
Parts = tuple[Part, ...]
START, STOP = Edge(False), Edge(True)
_DOLLAR = Look((Repeat((_NEWLINE,), 0, 1), STOP), True)


@dataclass(frozen=True)
class Pattern:
    parts: Parts
    shortest: int
    groups: int = 0
    source: re.Pattern[str] | None = None

    @classmethod
    def of(cls, pattern: str | re.Pattern[str], flags: int = 0) -> Pattern:
        if isinstance(pattern, re.Pattern):
            return cls.of(pattern.pattern, pattern.flags | flags)
        try:
            parsed = _parser.parse(pattern, flags)
        except re.error as error:
            raise ConversionError(f"{pattern!r} is no Python regular expression: {error}") from None
        parts, compiled = _read(parsed, parsed.state.flags), re.compile(pattern, flags)
        return cls(parts, parsed.getwidth()[0], compiled.groups, compiled)

    @classmethod
    def literal(cls, text: str) -> Pattern:
        return cls(tuple(Charset.of(character) for character in text), len(text))

    @classmethod
    def spaces(cls, *, dtype: Any = TEXT) -> Pattern:
        return cls((Repeat((whitespace(dtype),), 1, None),), 1)

    def as_literal(self) -> str | None:
        """The one text that it matches, if it is that simple."""
        edges = [part.edges if isinstance(part, Charset) else () for part in self.parts]
        simple = all(len(pair) == 2 and pair[1] == pair[0] + 1 for pair in edges)
        return "".join(chr(pair[0]) for pair in edges) if simple else None


def template_of(replacement: str, pattern: Pattern) -> list[str | int]:
    """A replacement of `re.sub`, as texts and numbers of groups."""
    assert pattern.source is not None
    names = {number: f"?P<{name}>" for name, number in pattern.source.groupindex.items()}
    # Python expands it for a match in which each group holds its own number, between two marks.
    marked = [f"{MISSING_TEXT}{number}{MISSING_TEXT}" for number in range(pattern.groups + 1)]
    groups = "".join(f"({names.get(n, '')}{marked[n]})" for n in range(1, len(marked)))
    found = re.match(f"{marked[0]}(?={groups})", "".join(marked))
    assert found is not None
    pieces = found.expand(replacement).split(MISSING_TEXT)
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)]


def _read(parsed: Any, flags: int) -> Parts:
    return tuple(_part(code.name, argument, flags) for code, argument in parsed)


def _part(name: str, argument: Any, flags: int) -> Part:
    if name == "LITERAL" and not flags & re.IGNORECASE:
        return Charset.of(chr(argument))
    if name in ("LITERAL", "NOT_LITERAL", "ANY", "IN"):
        return _charset(name, tuple(argument) if name == "IN" else argument, flags)
    if name == "SUBPATTERN":
        number, added, removed, body = argument
        return Group(number, _read(body, _compiler._combine_flags(flags, added, removed)))
    if name == "BRANCH":
        return Choice(tuple(_read(option, flags) for option in argument[1]))
    if name in ("MAX_REPEAT", "MIN_REPEAT"):
        least, most, body = argument
        if most > 1 and body.getwidth()[0] == 0:
            raise ConversionError("its regular expression repeats a part that can be empty.")
        most = None if most == _parser.MAXREPEAT else most
        return Repeat(_read(body, flags), least, most, name == "MIN_REPEAT")
    if name in ("ASSERT", "ASSERT_NOT"):
        direction, body = argument
        return Look(_read(body, flags), name == "ASSERT", body.getwidth()[0] * (direction < 0))
    if name == "AT":
        return _anchor(argument.name, flags)
    raise ConversionError(
        "its regular expression refers back to a group, or has an atomic or possessive part."
    )


def _anchor(name: str, flags: int) -> Part:
    lines = flags & re.MULTILINE
    if name.endswith("BOUNDARY"):
        word = Pattern.of(r"\w", flags & re.ASCII).parts
        changes = name == "AT_BOUNDARY"
        sides = [(Look(word, was, 1), Look(word, was != changes)) for was in (True, False)]
        # Python releases differ on whether \B matches in an empty text.
        empty = () if re.match(r"\B", "") else (Look((START, STOP), False),)
        return Group(None, (*empty, Choice(tuple(sides))))
    if name == "AT_BEGINNING" and lines:
        return Look((~_NEWLINE,), False, 1)
    if name == "AT_END":
        return Look((~_NEWLINE,), False) if lines else _DOLLAR
    return STOP if name == "AT_END_STRING" else START


@cache
def _charset(name: str, argument: Any, flags: int) -> Charset:
    """Python's own verdict on every character."""
    state = _parser.State()
    state.flags = flags
    single = _parser.SubPattern(state, [(getattr(_parser, name), argument)])
    run = _parser.SubPattern(state, [(_parser.MAX_REPEAT, (1, _parser.MAXREPEAT, single))])
    mask = np.zeros(len(alphabet()), bool)
    for found in _compiler.compile(run).finditer(alphabet()):
        mask[found.start() : found.end()] = True
    return Charset.where(mask)


class _NotForRe2(Exception):
    pass


def for_re2(parts: Parts, *, open_ended: bool) -> str | None:
    """None if RE2 cannot say it. If `open_ended`, the caller lets anything follow a match."""
    try:
        pattern, size, repeats = _write(parts, open_ended)
    except _NotForRe2:
        return None
    return pattern if size <= _LARGEST_FOR_RE2 and repeats <= _MOST_REPEATS_IN_RE2 else None


def _write(parts: Parts, last: bool) -> tuple[str, int, int]:
    """The pattern, its size with repeats written out, and its deepest count of repeats."""
    written = [_write_part(part, last and i == len(parts) - 1) for i, part in enumerate(parts)]
    return _together(written, "")


def _write_part(part: Part, last: bool) -> tuple[str, int, int]:
    if isinstance(part, Charset):
        return str(part), len(str(part)), 1
    if isinstance(part, Edge):
        return r"\z" if part.is_end else r"\A", 2, 1
    if isinstance(part, Group):
        return _write(part.body, last)
    if isinstance(part, Choice):
        return _together([_write(option, last) for option in part.options], "|")
    if isinstance(part, Repeat):
        body, size, repeats = _write(part.body, False)
        copies = part.most or part.least or 1
        count = f"{part.least},{'' if part.most is None else part.most}"
        return f"(?:{body}){{{count}}}", size * copies, repeats * copies
    if last and part.wanted and not part.behind:  # with nothing after it, it may as well consume
        return _write(part.body, True)
    raise _NotForRe2


def _together(written: list[tuple[str, int, int]], separator: str) -> tuple[str, int, int]:
    patterns, sizes, repeats = zip(*written) if written else ((), (), ())
    return f"(?:{separator.join(patterns)})", sum(sizes), max(repeats, default=1)
