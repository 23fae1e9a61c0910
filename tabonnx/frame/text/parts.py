"""A text as a list of parts: what `split` and `findall` give. Only its items and its length are
ever made, since a tensor has no lists."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.text.basics import glue, holds, is_gap, keeping_gaps, split_at
from tabonnx.frame.text.characters import (
    END,
    Characters,
    Fields,
    closed_texts,
    pick,
    reject_marks,
    running_total,
    select,
)
from tabonnx.frame.text.edits import sliced, strip
from tabonnx.frame.text.matcher import Matches
from tabonnx.frame.text.patterns import Pattern
from tabonnx.frame.text.search import first_few, never_empty, replace
from tabonnx.graph import Value
from tabonnx.schema import INT64, MISSING_TEXT, TEXT

_APART = "\uffff"
# StringSplit pads every row to the most parts that it is allowed to make of any.
_MOST_PADDED_CUTS = 64


@dataclass(frozen=True, eq=False)
class Parts(ABC):
    text: Value
    count: Value  # [N]; it means nothing for a gap

    def has(self, index: int) -> Value:
        return ~is_gap(self.text) & (self.count > max(index, -1 - index))

    def item(self, index: int) -> Value:
        """A gap where there is no such part."""
        return graph.where(self.has(index), self._item(index), MISSING_TEXT)

    def sliced(self, cut: slice) -> Parts:
        """The first so many, from some index on."""
        if cut.step or cut.stop is None or min(cut.start or 0, cut.stop) < 0:
            raise ConversionError("a slice of a list of texts must count from the front and end.")
        indexes = range(cut.start or 0, cut.stop)
        count = graph.clip(self.count - indexes.start, 0, len(indexes))
        return _Some(self.text, count, self, indexes)

    def joined(self, separator: str) -> Value:
        raise ConversionError("these parts of a text cannot be joined again.")

    def holds(self, label: str) -> Value:
        if MISSING_TEXT in label or _APART in label:
            raise ConversionError(f"it looks for {label!r}, which holds a reserved character.")
        whole = glue(_APART, self._set_apart(), _APART)
        return holds(whole, _APART + label + _APART) & (self.count > 0)

    def distinct(self) -> Value:
        """How many different parts there are."""
        characters = Characters(self._set_apart())
        closes = characters.is_end | (characters.cells == _APART)
        closing = glue(" ", characters.row.astype(TEXT), END)  # so that rows share no part
        texts = closed_texts(graph.where(closes, closing, characters.cells))
        firsts = graph.unsqueeze(graph.ops("Unique", texts, outputs=2)[1], 0)
        # The last closing mark leaves one text more, which goes to the extra row.
        rows = graph.concat([select(characters.row, closes), pick(characters.row, characters.last)])
        ones, zeros = firsts * 0 + 1, characters.ends * 0
        counts = graph.op(
            "ScatterElements", zeros, pick(rows, firsts), ones, axis=1, reduction="add"
        )
        return graph.minimum(characters.column(counts), self.count)

    def _set_apart(self) -> Value:
        graph.reject(holds(self.text, _APART), "the text holds U+FFFF", original_raises=False)
        return self.joined(_APART)

    @abstractmethod
    def _item(self, index: int) -> Value: ...


def split(text: Value, separator: str | Pattern | None, most: int = -1) -> Parts:
    """As `str.split`, or as `re.split` for a pattern. `most` limits the cuts."""
    if isinstance(separator, str):
        never_empty(Pattern.literal(separator))
        if most > _MOST_PADDED_CUTS or END in separator:
            return _between(text, Pattern.literal(separator), most)
        reject_marks(text)
        count = graph.maximum(split_at(text, separator, _capped(most))[1], 1)
        if most < 0:
            count = _redone_if_long(count, text, separator, lambda fields: fields.count)
        return _Cut(text, count, separator, most)
    if separator is None:
        parts = _between(strip(text, right=False), Pattern.spaces(), most)
        # Space at the end leaves an empty last part, which str.split drops.
        count = parts.count - (parts.item(-1) == "").astype(INT64)
        return _Found(text, count, parts.characters, parts.marks, parts.span)
    if separator.groups:
        raise ConversionError("it splits on a pattern that captures. Write (?:...) for (...).")
    return _between(text, separator, most)


def count_literal(text: Value, part: str) -> Value:
    return split(text, part).count - 1


def _capped(most: int) -> int:
    return _MOST_PADDED_CUTS if most < 0 else most


def _redone_if_long(
    result: Value, text: Value, separator: str, read: Callable[[Fields], Value]
) -> Value:
    """Rows that have more parts than are padded are cut again, laid end to end."""
    is_long = split_at(text, separator, _MOST_PADDED_CUTS)[1] > _MOST_PADDED_CUTS
    return graph.redo_rows(is_long, [result], text, lambda rows: [read(Fields(rows, separator))])[0]


def split_from_right(text: Value, separator: str | Pattern | None, most: int = -1) -> Parts:
    """A pattern must read the same backward."""
    overlaps = isinstance(separator, str) and any(map(separator.endswith, _prefixes(separator)))
    if most < 0 and not overlaps:
        return split(text, separator, most)
    mirrored = separator[::-1] if isinstance(separator, str) else separator
    backward = split(_reversed(text), mirrored, most)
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
    matches = Matches.of(characters, never_empty(pattern))
    begins = matches.disjoint()
    span = matches.spans(characters.position)[pattern.groups]
    count = characters.column(characters.count(begins))
    return _Found(text, count, characters, begins, span, marks_close=False)


def _between(text: Value, pattern: Pattern, most: int) -> _Found:
    characters = Characters(text)
    matches = Matches.of(characters, never_empty(pattern))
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

    def has(self, index: int) -> Value:
        if index < 0 or self.most >= 0:
            return super().has(index)
        count = split_at(self.text, self.separator, index + 1)[1]
        return ~is_gap(self.text) & (graph.maximum(count, 1) > index)

    def _item(self, index: int) -> Value:
        needed = _capped(self.most) if index < 0 or 0 <= self.most <= index else index + 1
        table, count = split_at(self.text, self.separator, needed)
        # The table is as wide as the batch needs, which may be no columns at all.
        table = graph.concat([table, graph.unsqueeze(self.text, 1)])
        place = graph.clip(count + index if index < 0 else graph.minimum(count, index), 0)
        found = graph.op("GatherElements", table, graph.unsqueeze(place, 1), axis=1)
        item = graph.where(count == 0, "", graph.reshape(found, (None,)))
        if index < 0 and self.most < 0:
            return _redone_if_long(item, self.text, self.separator, lambda f: f.from_the_end(index))
        return item

    def joined(self, separator: str) -> Value:
        return replace(self.text, Pattern.literal(self.separator), [separator], self.most)


@dataclass(frozen=True, eq=False)
class _Found(Parts):
    characters: Characters
    marks: Value  # one position for each part
    span: tuple[Value, Value]  # at those positions, where the part starts and stops
    marks_close: bool = True  # a mark stands after its part, and not before it

    def _item(self, index: int) -> Value:
        mark = self.characters.nth(self.marks, self._counts + index if index < 0 else index)
        return self.characters.between(*(pick(bound, mark) for bound in self.span))

    def joined(self, separator: str) -> Value:
        characters, position = self.characters, self.characters.position
        marks = first_few(characters, self.marks, characters.spread(self._counts))
        # A mark lies at one end of its part, or of the match that holds it.
        inside = characters.is_end & ~characters.is_end
        for nearest in (characters.previous_where(marks), characters.next_where(marks)):
            low, high = (characters.at(bound, nearest) for bound in self.span)
            covers = (position >= low) & (position < high) & characters.at(marks, nearest)
            inside = inside | covers
        kept = graph.where(inside, characters.cells, "")
        rank = running_total(marks) - characters.spread(characters.before(marks))
        if self.marks_close:
            return characters.text(
                graph.where(marks & (rank + 1 < characters.spread(self._counts)), separator, kept)
            )
        return characters.text(glue(graph.where(marks & (rank > 0), separator, ""), kept))

    @property
    def _counts(self) -> Value:
        return graph.unsqueeze(graph.concat([self.count, graph.constant([0])], 0), 0)


@dataclass(frozen=True, eq=False)
class _Some(Parts):
    whole: Parts
    indexes: range

    def _item(self, index: int) -> Value:
        if not 0 <= index < len(self.indexes):
            raise ConversionError(f"it takes item {index} of a slice of a list.")
        return self.whole.item(self.indexes[index])

    def joined(self, separator: str) -> Value:
        pieces = [
            graph.where(self.has(i), glue(separator * (i > 0), self.item(i)), "")
            for i in range(len(self.indexes))
        ]
        return keeping_gaps(self.text, glue(*pieces))


@dataclass(frozen=True, eq=False)
class _Reversed(Parts):
    backward: Parts

    def _item(self, index: int) -> Value:
        return _reversed(self.backward.item(-1 - index))


def _reversed(text: Value) -> Value:
    return sliced(text, None, None, -1)


def _prefixes(text: str) -> list[str]:
    return [text[:size] for size in range(1, len(text))]
