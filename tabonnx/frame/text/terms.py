"""Counting the words, characters and n-grams of a vocabulary; see `graph/term_states.py`."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any

from tabonnx import graph
from tabonnx.frame.text import tokens as streams
from tabonnx.frame.text.basics import fits
from tabonnx.frame.text.case import lower
from tabonnx.frame.text.characters import cut, running_total, select
from tabonnx.frame.text.charsets import whitespace
from tabonnx.frame.text.patterns import Pattern
from tabonnx.frame.text.search import never_empty
from tabonnx.frame.text.token_patterns import QuickPattern, quick_pattern, used
from tabonnx.graph import Entries, Value
from tabonnx.graph.sparse import LIST
from tabonnx.graph.term_states import (
    CHARACTERS,
    END_OF_ROW,
    END_OF_TEXT,
    NOTE,
    PADDED_WORDS,
    SKIPPED,
    UNKNOWN,
    WORDS,
    Counting,
)
from tabonnx.schema import FLOAT64, INT64, TEXT

_SIGMAS = "\N{GREEK SMALL LETTER SIGMA}\N{GREEK SMALL LETTER FINAL SIGMA}"


@dataclass(frozen=True)
class Analyzer:
    """How a text becomes terms, in the words of scikit-learn's vectorizers."""

    unit: str
    ngram_range: tuple[int, int] = (1, 1)
    lowercase: bool = False
    strip_accents: Callable[[str], str] | None = None
    token_pattern: str = r"\S+"
    stop_words: Collection[str] = ()

    @cached_property
    def pattern(self) -> Pattern:
        return never_empty(Pattern.of(self.token_pattern))

    @cached_property
    def quick(self) -> QuickPattern | None:
        return quick_pattern(self.pattern) if self.unit == WORDS else None

    @cached_property
    def words_hold_spaces(self) -> bool:
        return self.unit == WORDS and " " in used(self.pattern.parts)

    @property
    def rewriting(self) -> streams.Rewriting:
        return tuple(filter(None, [str.lower if self.lowercase else None, self.strip_accents]))


def count_terms(text: Value, analyzer: Analyzer, vocabulary: Mapping[str, int]) -> Entries:
    """How often each term occurs in each row, in float64. `vocabulary` gives their columns."""
    width, only = len(vocabulary), analyzer.quick and analyzer.quick.only
    if analyzer.lowercase and _tells_sigmas_apart(analyzer, vocabulary):
        text, analyzer = lower(text), replace(analyzer, lowercase=False)
    if only and analyzer.ngram_range == (1, 1):
        # With no n-gram to join across it, a word that is skipped is as good as unknown.
        find, only = re.compile(analyzer.token_pattern).findall, None
        vocabulary = {term: i for term, i in vocabulary.items() if find(term) == [term]}
    steps, n_states = _transitions(analyzer, vocabulary, width)

    tokens = _tokens(text, analyzer)
    skipped = dict.fromkeys(sorted(analyzer.stop_words), width + SKIPPED)
    codes = _look_up(tokens, {**steps[0], **skipped, END_OF_TEXT: width + END_OF_ROW}, width)
    if only:
        codes = graph.where(fits(tokens, only + streams.OR_END), codes, width + SKIPPED)
    if only or skipped:
        codes = select(codes, codes != width + SKIPPED)

    row_starts = running_total(codes == width + END_OF_ROW) * width
    states, cells = codes, []
    for n, step in enumerate(steps):
        if n:
            states = _look_up(cut(states, 0, -1) * n_states + cut(codes, n), step, width)
        cells.append(select(cut(row_starts, n) + states, states < width))
    distinct, _, _, counts = graph.ops("Unique", graph.concat(cells), outputs=4)

    note = "" if only else _note(analyzer, width, n_states)
    lists = (graph.unsqueeze(part, 0) for part in (distinct, counts))
    both = graph.op("Concat", *lists, axis=0, doc_string=note, dtype=INT64, shape=LIST)
    places, amounts = (graph.op("Gather", both, [i], dtype=INT64, shape=LIST) for i in (0, 1))
    rows = graph.quotient(places, width)
    return Entries(rows, places - rows * width, amounts.astype(FLOAT64), width)


def _tokens(text: Value, analyzer: Analyzer) -> Value:
    whole = streams.join_rows(text)
    if analyzer.rewriting:
        whole = streams.rewritten(whole, analyzer.rewriting)
    if analyzer.unit == CHARACTERS:
        return streams.single_characters(whole)
    if analyzer.unit == PADDED_WORDS:
        return streams.characters_of_padded_words(whole)
    if analyzer.quick:
        return streams.quick_words(whole, analyzer.quick)
    return streams.matched_words(whole, graph.op("Shape", text), analyzer.pattern)


def _note(analyzer: Analyzer, width: int, n_states: int) -> str:
    run = (
        analyzer.quick and analyzer.quick.run if analyzer.unit == WORDS else (~whitespace(TEXT), 1)
    )
    if not run:
        return ""
    kept = streams.changes_by(analyzer.rewriting)[0].edges if analyzer.rewriting else None
    counting = Counting(analyzer.unit, width, n_states, run[0].edges, run[1], kept)
    return NOTE + json.dumps(asdict(counting), separators=(",", ":"))


def _look_up(keys: Value, states: Mapping[Any, int], width: int) -> Value:
    return graph.index_of(keys, list(states), codes=list(states.values()), default=width + UNKNOWN)


def _transitions(
    analyzer: Analyzer, vocabulary: Mapping[str, int], width: int
) -> tuple[list[dict[Any, int]], int]:
    """The state of each token; then for each length, of each `state * n_states + token's`."""
    states = {
        tokens: int(column)
        for term, column in sorted(vocabulary.items())
        for tokens in _spellings(term, analyzer)
        if all(tokens)
    }
    n_states = width + SKIPPED + 1
    for tokens in list(states):
        for part in (*zip(tokens), *(tokens[:n] for n in range(2, len(tokens)))):
            if part not in states:
                states[part], n_states = n_states, n_states + 1
    steps: list[dict[Any, int]] = [{} for _ in range(max(map(len, states), default=1))]
    for tokens, state in states.items():
        if len(tokens) == 1:
            steps[0][tokens[0]] = state
        else:
            steps[len(tokens) - 1][states[tokens[:-1]] * n_states + states[tokens[-1:]]] = state
    return steps, n_states


def _spellings(term: str, analyzer: Analyzer) -> Iterator[tuple[str, ...]]:
    """Each run of tokens that counts as this term."""
    shortest, longest = analyzer.ngram_range
    if analyzer.words_hold_spaces:
        spaces = [i for i, character in enumerate(term) if character == " "]
        for n in range(shortest, min(longest, len(spaces) + 1) + 1):
            for cuts in combinations(spaces, n - 1):
                yield tuple(term[a + 1 : b] for a, b in pairwise((-1, *cuts, len(term))))
        return
    tokens = tuple(term.split(" ") if analyzer.unit == WORDS else term)
    if analyzer.unit == PADDED_WORDS:
        if not re.fullmatch(r" | ?\S+ ?", term):
            return
        if re.fullmatch(r" \S+ ", term):  # a whole word counts even if it is too short
            shortest = 1
    if shortest <= len(tokens) <= longest:
        yield tokens


def _tells_sigmas_apart(analyzer: Analyzer, vocabulary: Collection[str]) -> bool:
    """Σ is the one letter whose lower case depends on its neighbours, which takes longer."""
    spelt = "".join([*vocabulary, *analyzer.stop_words])
    if any(sigma in spelt for sigma in _SIGMAS):
        return True
    letters = used(analyzer.pattern.parts) if analyzer.unit == WORDS else ()
    return len({sigma in letters for sigma in _SIGMAS}) > 1
