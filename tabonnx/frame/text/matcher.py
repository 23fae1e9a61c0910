"""Where a regular expression matches, and what its groups hold, as Python's `re` finds them.

RegexFullMatch only says yes or no. Here a pattern is read from its end: for each part, and all
positions at once, does the rest match from there? Knowing that, a walk forward makes at each
part the choice that backtracking would have ended with.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.text.characters import Characters
from tabonnx.frame.text.charsets import Charset
from tabonnx.frame.text.loops import reachable
from tabonnx.frame.text.patterns import Choice, Edge, Group, Look, Part, Parts, Pattern, Repeat
from tabonnx.graph import Value

# A repeated group is written out this many times; a repeated character has no limit.
_MOST_REPEATS = 12

Spans = dict[int, tuple[Value, Value]]  # by group; -1 where it took no part
Advance = Callable[[Value, Spans], Value]


@dataclass(frozen=True, eq=False)
class Matches:
    """`begins` holds at each position from which the pattern matches."""

    characters: Characters
    begins: Value
    advance: Advance

    @classmethod
    def of(cls, characters: Characters, pattern: Pattern) -> Matches:
        return cls(characters, *_Reader(characters).sequence(pattern.parts, None))

    def spans(self, start: Value) -> Spans:
        """Of the matches from these positions. Group 0 is the whole."""
        spans: Spans = {}
        spans[0] = start, self.advance(start, spans)
        return spans

    def disjoint(self) -> Value:
        """Where those matches begin that `finditer` gives, if none is empty."""
        characters = self.characters
        following = characters.next_where(self.begins | characters.is_end)
        after = characters.at(following, self.advance(characters.position, {}))
        jump = graph.where(self.begins, after, following)
        return reachable(characters.is_first, jump) & self.begins


class _Reader:
    """Each method takes where the rest matches, and gives where its part and the rest match."""

    def __init__(self, characters: Characters) -> None:
        self.characters = characters
        self.position = characters.position
        self.everywhere = characters.position >= 0

    def sequence(self, parts: Parts, rest: Value | None) -> tuple[Value, Advance]:
        matches, steps = self.everywhere if rest is None else rest, []
        for part in reversed(parts):
            matches, step = self.part(part, matches)
            steps.append(step)

        def advance(at: Value, spans: Spans) -> Value:
            for step in reversed(steps):
                at = step(at, spans)
            return at

        return matches, advance

    def part(self, part: Part, rest: Value) -> tuple[Value, Advance]:
        characters = self.characters
        if isinstance(part, Charset):
            follows = characters.at(rest, self.position + 1)
            return characters.among(part) & follows, lambda at, spans: at + 1
        if isinstance(part, Edge):
            here = characters.is_end if part.is_end else characters.is_first
            return here & rest, lambda at, spans: at
        if isinstance(part, Look):
            return self.look(part) & rest, lambda at, spans: at
        if isinstance(part, Group):
            return self.group(part, rest)
        if isinstance(part, Choice):
            return self.choice([self.sequence(option, rest) for option in part.options])
        if len(part.body) == 1 and isinstance(part.body[0], Charset):
            return self.run(part.body[0], part, rest)
        return self.sequence(self.written_out(part), rest)

    def look(self, part: Look) -> Value:
        matches, advance = self.sequence(part.body, None)
        spans: Spans = {}
        advance(self.position, spans)
        if spans:
            raise ConversionError("its regular expression captures inside a lookaround.")
        if part.behind:
            start = self.position - part.behind
            in_row = start >= self.characters.spread(self.characters.starts)
            matches = self.characters.at(matches, start) & in_row
        return matches if part.wanted else ~matches

    def group(self, part: Group, rest: Value) -> tuple[Value, Advance]:
        matches, inner = self.sequence(part.body, rest)

        def advance(at: Value, spans: Spans) -> Value:
            stop = inner(at, spans)
            if part.number is not None:
                spans[part.number] = at, stop
            return stop

        return matches, advance

    def choice(self, options: list[tuple[Value, Advance]]) -> tuple[Value, Advance]:
        def advance(at: Value, spans: Spans) -> Value:
            before, unset = dict(spans), (at * 0 - 1,) * 2
            stop = options[-1][1](at, spans)
            for matches, step in reversed(options[:-1]):
                taken, own = self.characters.at(matches, at), dict(before)
                stop = graph.where(taken, step(at, own), stop)
                for number in sorted({*own, *spans}):
                    pairs = zip(own.get(number, unset), spans.get(number, unset))
                    low, high = (graph.where(taken, new, old) for new, old in pairs)
                    spans[number] = low, high
            return stop

        matches = options[0][0]
        for other, _ in options[1:]:
            matches = matches | other
        return matches, advance

    def run(self, charset: Charset, part: Repeat, rest: Value) -> tuple[Value, Advance]:
        characters = self.characters
        nearest = self.position + part.least
        farthest = characters.next_where(~characters.among(charset))
        if part.most is not None:
            farthest = graph.minimum(farthest, self.position + part.most)
        if part.lazy:
            stop = characters.at(characters.next_where(rest), nearest)
        else:
            stop = characters.at(characters.previous_where(rest), farthest)
        matches = (stop >= nearest) & (stop <= farthest) & characters.at(rest, stop)
        return matches, lambda at, spans: characters.at(stop, at)

    def written_out(self, part: Repeat) -> Parts:
        if part.least > _MOST_REPEATS:
            raise ConversionError(f"its regular expression repeats a group {part.least} times.")
        if part.most is None or part.most > _MOST_REPEATS:
            too_many, _ = self.sequence(part.body * (_MOST_REPEATS + 1), None)
            graph.reject(
                self.characters.column(self.characters.count(too_many) > 0),
                f"a group of a regular expression repeats more than {_MOST_REPEATS} times in it",
                original_raises=False,
            )
            return self.written_out(replace(part, most=_MOST_REPEATS))
        optional: Parts = ()
        for _ in range(part.most - part.least):
            more = (*part.body, *optional)
            optional = (Choice(((), more) if part.lazy else (more, ())),)
        return part.body * part.least + optional
