"""Which patterns for `findall` can be left to Tokenizer, which is far quicker than `Matches`.

Python takes the first way to match and Tokenizer the longest, and RE2's `\\b` knows only ASCII.
A pattern qualifies where that provably makes no difference.
"""

from __future__ import annotations

import operator
import re
from dataclasses import dataclass, replace
from functools import reduce

from tabonnx.frame.text.charsets import Charset
from tabonnx.frame.text.patterns import Choice, Group, Part, Parts, Pattern, Repeat, for_re2
from tabonnx.graph.term_states import END_OF_TEXT

_NOTHING = Charset(())


@dataclass(frozen=True)
class QuickPattern:
    """RE2 patterns that never match `END_OF_TEXT`."""

    pattern: str
    only: str | None  # a match counts only if it matches this as well
    run: tuple[Charset, int] | None  # if all it asks for is at least so many of these


class _NotQuick(Exception):
    pass


def quick_pattern(pattern: Pattern) -> QuickPattern | None:
    parts = pattern.parts
    options = parts[0].options if len(parts) == 1 and isinstance(parts[0], Choice) else (parts,)
    try:
        found, wanted, words = zip(*(_without_boundaries(o, len(options) == 1) for o in options))
        word = _union(list(words))
        if sum(bool(used(option) & word) for option in found) > 1:
            return None  # another option could end in the middle of a word
        whole = found[0] if len(found) == 1 else (Choice(found),)
        _require_one_way(whole, _NOTHING)
    except _NotQuick:
        return None
    searched, only = (for_re2((Choice(each),), open_ended=False) for each in (found, wanted))
    if searched is None or only is None:
        return None
    return QuickPattern(searched, None if only == searched else only, _as_run(whole))


def used(parts: Parts) -> Charset:
    """The characters that a match can hold."""
    return _union([p if isinstance(p, Charset) else _union([*map(used, _inner(p))]) for p in parts])


def can_be_empty(parts: Parts) -> bool:
    return all(
        not isinstance(part, Charset)
        and (getattr(part, "least", 1) == 0 or any(map(can_be_empty, _inner(part) or [()])))
        for part in parts
    )


def captures_nothing(parts: Parts) -> bool:
    """Whether the group may be empty, or take no part in a match."""
    for part in parts:
        if isinstance(part, Group) and part.number:
            return can_be_empty(part.body)
        if isinstance(part, Group) and not captures_nothing(part.body):
            return False
    return True


def _without_boundaries(parts: Parts, may_capture: bool) -> tuple[Parts, Parts, Charset]:
    """What to search for, what a match must be like, and the letters that its `\\b` refers to."""
    for flags in (0, re.ASCII):
        (boundary,), (word,) = (Pattern.of(text, flags).parts for text in (r"\b", r"\w"))
        opens, closes = parts[:1] == (boundary,), parts[1:][-1:] == (boundary,)
        if opens or closes:
            break
    assert isinstance(word, Charset)
    inner = parts[opens : len(parts) - closes]
    if may_capture and len(inner) == 1 and isinstance(inner[0], Group):
        inner = inner[0].body  # `findall` gives the group, which is the whole match
    inner = _plain(inner)
    if not (opens or closes):
        return inner, inner, _NOTHING
    letters, run = Repeat((word,), 1, None), _as_run(inner)
    if run and run[0] == word:
        return inner, inner, word
    if opens and closes and not used(inner) - word:
        return (letters,), inner, word
    if opens and closes and run and run[1] == 1 and not word - run[0]:
        # Such as \b[\w'-]+\b: words, joined by the other characters.
        joined = letters, Repeat((Repeat((run[0] - word,), 1, None), letters), 0, None)
        return joined, joined, word
    raise _NotQuick


def _plain(parts: Parts) -> Parts:
    """As greedy repeats and choices, with neighbours that repeat the same characters merged."""
    merged: list[Repeat] = []
    for part in parts:
        repeat = part if isinstance(part, Repeat) else Repeat((part,), 1, 1)
        if repeat.lazy:
            raise _NotQuick
        repeat = replace(repeat, body=_plain_body(repeat.body))
        if merged and merged[-1].body == repeat.body and isinstance(repeat.body[0], Charset):
            last = merged.pop()
            most = None if last.most is None or repeat.most is None else last.most + repeat.most
            repeat = Repeat(repeat.body, last.least + repeat.least, most)
        merged.append(repeat)
    return tuple(merged)


def _plain_body(body: Parts) -> Parts:
    part = body[0] if len(body) == 1 else Group(None, body)
    if isinstance(part, Charset):
        return (part - Charset.of(END_OF_TEXT),)
    if isinstance(part, Choice | Repeat) or (isinstance(part, Group) and not part.number):
        options = [body] if isinstance(part, Repeat) else _inner(part)
        return (Choice(tuple(map(_plain, options))),)
    raise _NotQuick


def _as_run(parts: Parts) -> tuple[Charset, int] | None:
    match parts:
        case (Repeat((Charset() as letters,), least, None),):
            return letters, least
    return None


def _require_one_way(parts: Parts, after: Charset) -> None:
    """If the next character always settles every choice, the first match is the longest."""
    for part in reversed(parts):
        first = _first((part,))
        if isinstance(part, Repeat):
            if part.least != part.most and first & after:
                raise _NotQuick
            _require_one_way(part.body, after if part.most == 1 else after | first)
        elif isinstance(part, Choice):
            seen = _NOTHING
            for option in part.options:
                if can_be_empty(option) or _first(option) & seen:
                    raise _NotQuick
                seen |= _first(option)
                _require_one_way(option, after)
        after = first | after if can_be_empty((part,)) else first


def _first(parts: Parts) -> Charset:
    """The characters that a match can start with."""
    first = _NOTHING
    for part in parts:
        first |= part if isinstance(part, Charset) else _union([*map(_first, _inner(part))])
        if not can_be_empty((part,)):
            break
    return first


def _inner(part: Part) -> list[Parts]:
    if isinstance(part, Choice):
        return list(part.options)
    return [part.body] if isinstance(part, Group | Repeat) else []


def _union(charsets: list[Charset]) -> Charset:
    return reduce(operator.or_, charsets, _NOTHING)
