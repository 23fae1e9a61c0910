"""A text as a list of parts: what `split` and `findall` give. Only its items and its length are
ever made, since a tensor has no lists."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.text.basics import is_gap, keeping_gaps, split_at
from tabonnx.frame.text.characters import Characters, pick, reject_marks, running_total
from tabonnx.frame.text.charsets import whitespace
from tabonnx.frame.text.edits import sliced, strip
from tabonnx.frame.text.matcher import Matches
from tabonnx.frame.text.patterns import Pattern, Repeat
from tabonnx.frame.text.search import first_few, solid
from tabonnx.graph import Value
from tabonnx.schema import INT64, MISSING_TEXT


@dataclass(frozen=True, eq=False)
class Parts(ABC):
    text: Value
    count: Value  # [N]; it means nothing for a gap

    def has(self, index: int) -> Value:
        return ~is_gap(self.text) & (self.count > max(index, -1 - index))

    def item(self, index: int) -> Value:
        """A gap where there is no such part."""
        return graph.where(self.has(index), self._item(index), MISSING_TEXT)

    @abstractmethod
    def _item(self, index: int) -> Value: ...


def split(text: Value, separator: str | Pattern | None, most: int = -1) -> Parts:
    """As `str.split`, or as `re.split` for a pattern. `most` limits the cuts."""
    if isinstance(separator, str):
        solid(Pattern.literal(separator))
        reject_marks(text)
        return _Cut(text, graph.maximum(split_at(text, separator, most)[1], 1), separator, most)
    if separator is None:
        spaces = Pattern((Repeat((whitespace(False),), 1, None),), 1)
        parts = _between(strip(text, right=False), spaces, most)
        # Space at the end leaves an empty last part, which str.split drops.
        count = parts.count - (parts.item(-1) == "").astype(INT64)
        return _Found(text, count, parts.characters, parts.marks, parts.span)
    if separator.groups:
        raise ConversionError("it splits on a pattern that captures. Write (?:...) for (...).")
    return _between(text, separator, most)


def split_from_right(text: Value, separator: str | None, most: int = -1) -> Parts:
    overlaps = separator and any(map(separator.endswith, _prefixes(separator)))
    if most < 0 and not overlaps:
        return split(text, separator)
    backward = split(_reversed(text), separator and separator[::-1], most)
    return _Reversed(text, backward.count, backward)


def partition(text: Value, separator: str, *, last: bool = False) -> list[Value]:
    parts = (split_from_right if last else split)(text, separator, 1)
    found = parts.count > 1
    sides = [parts.item(0), graph.where(found, parts.item(1), "")]
    if last:
        sides = [graph.where(found, parts.item(0), ""), parts.item(-1)]
    middle = graph.where(found, separator, "")
    return [keeping_gaps(text, part) for part in (sides[0], middle, sides[1])]


def find_all(text: Value, pattern: Pattern) -> Parts:
    if pattern.groups > 1:
        raise ConversionError("it finds tuples of groups. Capture one group at most.")
    characters = Characters(text)
    matches = Matches.of(characters, solid(pattern))
    begins = matches.disjoint()
    span = matches.spans(characters.position)[pattern.groups]
    count = characters.column(characters.count(begins))
    return _Found(text, count, characters, begins, span)


def _between(text: Value, pattern: Pattern, most: int) -> _Found:
    characters = Characters(text)
    matches = Matches.of(characters, solid(pattern))
    cuts = first_few(characters, matches.disjoint(), most) | characters.is_end
    # A part ends at a cut, and starts after the cut before it or where its row does.
    previous = characters.at(characters.previous_where(cuts), characters.position - 1)
    is_first = running_total(cuts) == characters.spread(characters.before(cuts))
    start = graph.where(
        is_first, characters.spread(characters.starts), matches.spans(previous)[0][1]
    )
    count = characters.column(characters.count(cuts))
    return _Found(text, count, characters, cuts, (start, characters.position))


@dataclass(frozen=True, eq=False)
class _Cut(Parts):
    separator: str
    most: int

    def _item(self, index: int) -> Value:
        needed = self.most if index < 0 or 0 <= self.most <= index else index + 1
        table, count = split_at(self.text, self.separator, needed)
        # The table is as wide as the batch needs, which may be no columns at all.
        table = graph.concat([table, graph.unsqueeze(self.text, 1)])
        place = graph.clip(count + index if index < 0 else graph.minimum(count, index), 0)
        found = graph.op("GatherElements", table, graph.unsqueeze(place, 1), axis=1)
        return graph.where(count == 0, "", graph.reshape(found, (None,)))


@dataclass(frozen=True, eq=False)
class _Found(Parts):
    characters: Characters
    marks: Value  # one position for each part
    span: tuple[Value, Value]  # at those positions, where the part starts and stops

    def _item(self, index: int) -> Value:
        number: Any = index
        if index < 0:
            counts = graph.concat([self.count, graph.constant([0])], 0)
            number = graph.unsqueeze(counts, 0) + index
        mark = self.characters.nth(self.marks, number)
        return self.characters.between(*(pick(bound, mark) for bound in self.span))


@dataclass(frozen=True, eq=False)
class _Reversed(Parts):
    backward: Parts

    def _item(self, index: int) -> Value:
        return _reversed(self.backward.item(-1 - index))


def _reversed(text: Value) -> Value:
    return sliced(text, None, None, -1)


def _prefixes(text: str) -> list[str]:
    return [text[:size] for size in range(1, len(text))]
