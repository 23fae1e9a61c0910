"""Finding, counting, extracting and replacing."""

from __future__ import annotations

from collections.abc import Sequence

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.text.basics import ANYTHING, fits, glue, is_gap
from tabonnx.frame.text.characters import (
    END,
    Characters,
    closed_texts,
    pick,
    refuse_marks,
    running_total,
)
from tabonnx.frame.text.charsets import ANY, Charset, escape
from tabonnx.frame.text.edits import bounds
from tabonnx.frame.text.matcher import Matches
from tabonnx.frame.text.patterns import START, STOP, Pattern, for_re2
from tabonnx.frame.text.spellings import derived
from tabonnx.graph import Value
from tabonnx.schema import MISSING_TEXT


def anchored(pattern: Pattern, how: str) -> Pattern:
    """So that a search does what `re.search`, `re.match` or `re.fullmatch` does."""
    before, after = (START,) * (how != "search"), (STOP,) * (how == "fullmatch")
    return Pattern((*before, *pattern.parts, *after), pattern.shortest, pattern.groups)


def contains(text: Value, pattern: Pattern) -> Value:
    if (written := for_re2(pattern.parts, open_ended=True)) is not None:
        return fits(text, ANYTHING + written + ANYTHING)
    characters = Characters(text)
    return characters.column(characters.count(Matches.of(characters, pattern).begins) > 0)


def find(
    text: Value, part: str, start: int | None = None, stop: int | None = None, *, last: bool = False
) -> Value:
    """The first or last index of `part`, or -1."""
    characters = Characters(text)
    begins = Matches.of(characters, never_empty(Pattern.literal(part))).begins
    low, high = bounds(characters, start, stop)
    high = high - len(part)
    if last:
        found = characters.at(characters.previous_where(begins), high)
    else:
        found = pick(characters.next_where(begins), low)
    inside = (found >= low) & (found <= high)
    return characters.column(graph.where(inside, found - characters.starts, -1))


def count(text: Value, pattern: Pattern) -> Value:
    characters = Characters(text)
    return characters.column(
        characters.count(Matches.of(characters, never_empty(pattern)).disjoint())
    )


def extract(text: Value, pattern: Pattern) -> list[Value]:
    """The first match, then each of its groups; a gap where there is none."""
    characters = Characters(text)
    matches = Matches.of(characters, pattern)
    start = pick(characters.next_where(matches.begins), characters.starts)
    found, spans = start <= characters.ends, matches.spans(start)
    texts = []
    for number in range(pattern.groups + 1):
        low, high = spans.get(number, (start * 0 - 1, start))
        present = characters.column(found & (low >= 0))
        texts.append(graph.where(present, characters.between(low, high), MISSING_TEXT))
    return texts


def replace(text: Value, pattern: Pattern, template: Sequence[str | int], most: int = -1) -> Value:
    """`template` holds texts and numbers of groups. With `most`, only the first so many."""
    refuse_marks(item for item in template if isinstance(item, str))
    characters = Characters(text)
    matches = Matches.of(characters, never_empty(pattern))
    begins = first_few(characters, matches.disjoint(), most)
    # Each character sees the match that began last.
    spans = matches.spans(characters.previous_where(begins))
    position = characters.position
    inside = (spans[0][0] >= 0) & (position < spans[0][1])

    def group(number: int) -> Value | str:
        if number not in spans:
            return ""
        low, high = spans[number]
        kept = graph.where(inside & (position >= low) & (position < high), characters.cells, "")
        opened = glue(graph.where(begins | (position == characters.last), END, ""), kept)
        return pick(closed_texts(opened), running_total(begins, inclusive=True))

    new = glue(*(item if isinstance(item, str) else group(item) for item in template))
    return derived(
        characters.text(graph.where(begins, new, characters.cells), begins | ~inside), text
    )


def first_few(characters: Characters, begins: Value, most: int | Value) -> Value:
    """The first `most` of each row, or all if it is negative."""
    if isinstance(most, int) and most < 0:
        return begins
    return begins & (running_total(begins) - characters.spread(characters.before(begins)) < most)


def never_empty(pattern: Pattern) -> Pattern:
    if not pattern.shortest:
        raise ConversionError("its pattern can match an empty text. Write + in place of *.")
    return pattern


def precedes(text: Value, other: str, *, or_equal: bool = False) -> Value:
    """`text < other`, by code points. False for a gap."""
    pattern = "" if or_equal else str(~ANY)
    for character in reversed(other):
        smaller = Charset((0, ord(character)) if ord(character) else ())
        pattern = f"(?:{smaller}{ANYTHING}|{escape(character)}{pattern})?"
    return fits(text, pattern) & ~is_gap(text)
