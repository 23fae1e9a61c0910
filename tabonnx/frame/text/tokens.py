"""A column of texts as one stream of words or characters, with `END_OF_TEXT` after each row.

Tokenizer pads every row to the longest, so it is only ever given all rows joined into one string.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.text.basics import fits, glue, holds, split_at
from tabonnx.frame.text.characters import (
    END,
    FLAT,
    Characters,
    closed_texts,
    replaced_pieces,
    select,
    tokenized,
)
from tabonnx.frame.text.charsets import ANY, Charset, alphabet, escape, whitespace
from tabonnx.frame.text.loops import joined
from tabonnx.frame.text.matcher import Matches
from tabonnx.frame.text.patterns import Pattern
from tabonnx.frame.text.token_patterns import QuickPattern, captures_nothing
from tabonnx.graph import Value
from tabonnx.graph.term_states import END_OF_TEXT
from tabonnx.schema import INT64, TEXT

Rewriting = tuple[Callable[[str], str], ...]  # Python's own functions, each on one character
OR_END = f"|{escape(END_OF_TEXT)}"


def join_rows(text: Value) -> Value:
    """A last, empty row keeps the result from being empty."""
    holds_end = holds(text, END_OF_TEXT)
    graph.reject(holds_end, "the text holds the noncharacter U+FDD0", original_raises=False)
    cleared = graph.op("Where", holds_end, "", text, dtype=TEXT, shape=(None,))
    rows = graph.op("Unsqueeze", glue(cleared, END_OF_TEXT), [0], dtype=TEXT, shape=FLAT)
    last = np.array([[END_OF_TEXT]], TEXT)
    return joined(graph.op("Concat", rows, last, axis=1, dtype=TEXT, shape=FLAT))


def rewritten(whole: Value, rewriting: Rewriting) -> Value:
    """Runs of characters that stay are passed on in one piece."""
    kept, changes = changes_by(rewriting)
    pieces = tokenized(whole, f"{kept}+|{Charset.of(changes)}")
    return joined(replaced_pieces(pieces, changes, END_OF_TEXT))


@cache
def changes_by(rewriting: Rewriting) -> tuple[Charset, dict[str, str]]:
    """The characters that stay, and what those become that neither stay nor vanish."""
    results: Any = alphabet()
    for function in rewriting:
        results = map(function, results)
    pairs = list(zip(alphabet(), results))
    kept = Charset.where(np.array([old == new for old, new in pairs])) | Charset.of(END_OF_TEXT)
    return kept, {old: new for old, new in pairs if new and old != new}


def single_characters(whole: Value) -> Value:
    """With one space in place of several."""
    spaces = f"{whitespace(TEXT)}{{2,}}"
    pieces = tokenized(whole, f"{spaces}|{ANY}")
    return graph.where(fits(pieces, spaces), " ", pieces)


def characters_of_padded_words(whole: Value) -> Value:
    words = tokenized(whole, f"{~whitespace(TEXT) - Charset.of(END_OF_TEXT)}+{OR_END}")
    return tokenized(joined(graph.where(words == END_OF_TEXT, words, glue(" ", words, " "))))


def quick_words(whole: Value, pattern: QuickPattern) -> Value:
    return tokenized(whole, pattern.pattern + OR_END)


def matched_words(whole: Value, n_rows: Value, pattern: Pattern) -> Value:
    """`findall` for any pattern, character by character. Empty tokens follow the last row."""
    if pattern.groups and captures_nothing(pattern.parts):
        raise ConversionError("the group in its token pattern can be empty.")
    table = graph.op("Slice", split_at(whole, END_OF_TEXT)[0], [0], n_rows, [1])
    characters = Characters(graph.reshape(table, (None,)))
    matches = Matches.of(characters, pattern)
    begins, position = matches.disjoint(), characters.position
    latest = characters.previous_where(begins)
    start, stop = (characters.at(edge, latest) for edge in matches.spans(position)[pattern.groups])
    inside = (latest >= 0) & (position >= start) & (position < stop)
    cells = graph.where(characters.is_end, END_OF_TEXT, characters.cells)
    closes = characters.is_end | (position + 1 == stop)
    marks = graph.op("Gather", np.array(["", END], TEXT), closes.astype(INT64))
    return closed_texts(select(glue(cells, marks), inside | characters.is_end))
