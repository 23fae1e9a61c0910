"""What a graph that counts the terms of a text tells the runtime, which can count them faster.

Every token has a state, and each further token of an n-gram looks up the next state under the key
`state * n_states + token's state`. The state of a term is its column.
"""

from __future__ import annotations

from dataclasses import dataclass

END_OF_TEXT = "\ufdd0"  # Unicode sets this character aside for such uses
WORDS, CHARACTERS, PADDED_WORDS = "word", "char", "char_wb"
UNKNOWN, END_OF_ROW, SKIPPED = range(3)  # the states that follow those of the terms
NOTE = "term counts: "  # then `Counting` as JSON, in the doc string of the node with the counts


@dataclass(frozen=True)
class Counting:
    """A set of characters is its ranges: the first code point of each, and the one after it."""

    unit: str
    width: int
    n_states: int
    letters: tuple[int, ...]  # a word is a run of these
    shortest: int
    kept: tuple[int, ...] | None  # by the rewriting, which drops what it neither keeps nor replaces
