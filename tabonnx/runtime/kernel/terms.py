"""Counts a vocabulary's terms in one pass over each text; see `graph/term_states.py`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from tabonnx.graph.term_states import CHARACTERS, PADDED_WORDS, SKIPPED, UNKNOWN, WORDS, Counting
from tabonnx.runtime.kernel.jit import Pointer, address, helper, kernel

_UNITS = {WORDS: 0, CHARACTERS: 1, PADDED_WORDS: 2}
_WORDS, _CHARACTERS, _PADDED_WORDS = range(3)
_DROPPED = -1  # in the table of characters; -2 - i stands for the i-th longer replacement
_N_CODE_POINTS = 0x110000
_MIXER = 0x2545F4914F6CDD1D
_CELLS_AT_ONCE = 1 << 20

Table = tuple[np.ndarray, np.ndarray]  # keys, and the state of each


class CompiledTerms:
    def __init__(
        self, counting: Counting, changes: Mapping[str, str], tokens: Table, steps: Sequence[Table]
    ) -> None:
        width, n_states = counting.width, counting.n_states
        becomes = np.arange(_N_CODE_POINTS, dtype=np.int32)
        if counting.kept is not None:
            becomes[_members(counting.kept) == 0] = _DROPPED
        longer: list[str] = []
        for old, new in changes.items():
            becomes[ord(old)] = ord(new) if len(new) == 1 else -2 - len(longer)
            longer += [] if len(new) == 1 else [new]
        # The most characters that one byte of text can become.
        self._growth = max(
            (-(-len(new) // len(old.encode())) for old, new in changes.items()), default=1
        )
        self._characters = becomes, *_packed(longer)
        self._letters = _members(counting.letters)

        spellings, starts = _packed(list(tokens[0]))
        hashes = np.empty(len(starts) - 1, np.int64)
        _hash_all(spellings, starts, hashes)
        states = np.asarray(tokens[1], np.int64).reshape(len(hashes))
        self._tokens = (
            _slots(hashes, np.column_stack([starts[:-1], np.diff(starts), states])),
            spellings,
        )
        pairs, results = (
            np.concatenate([np.zeros(0, np.int64), *(step[i] for step in steps)]) for i in (0, 1)
        )
        # Steps share a table, with the length of the n-gram as part of the key.
        lengths = np.repeat(np.arange(len(steps)) + 1, [len(step[0]) for step in steps])
        self._steps = _slots(pairs + lengths * n_states**2, results[:, None])
        space = dict(zip(*tokens)).get(" ", width + UNKNOWN)
        settings = _UNITS[counting.unit], counting.shortest, width, n_states, len(steps) + 1, space
        self._settings = tuple(map(int, settings))

    def __call__(self, texts: np.ndarray) -> np.ndarray:
        """`[2, entries]`: `row * width + column` in order, and how often each occurs."""
        _, offsets, content = pa.array(texts, pa.large_string()).buffers()
        ends = np.frombuffer(offsets, np.int64, len(texts) + 1)
        content = np.frombuffer(content, np.uint8)
        unit, longest_ngram = self._settings[0], self._settings[4]
        most_characters = int((ends[1:] - ends[:-1]).max(initial=0)) * self._growth + 1
        most_tokens = most_characters * (2 if unit == _PADDED_WORDS else 1)
        characters, codes = np.empty(most_characters, np.int32), np.empty(most_tokens, np.int64)
        room = min(_CELLS_AT_ONCE, most_tokens * longest_ngram * len(texts))
        cells = np.empty(most_tokens * longest_ngram + room, np.int64)
        progress = np.zeros(2, np.int64)  # rows read, and cells written by the last call
        parts = [np.zeros((2, 0), np.int64)]
        while progress[0] < len(texts):
            _find_cells(
                content, ends, *self._characters, self._letters, *self._tokens, self._steps,
                self._settings, characters, codes, cells, room, progress,
            )  # fmt: skip
            parts.append(np.array(np.unique(cells[: progress[1]], return_counts=True)))
        return parts[1] if len(parts) == 2 else np.concatenate(parts, axis=1)


def _members(edges: Sequence[int]) -> np.ndarray:
    lengths = np.diff([0, *edges, _N_CODE_POINTS])
    return np.repeat((np.arange(len(lengths)) % 2).astype(np.uint8), lengths)


def _packed(strings: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Code points end to end, and where each string starts."""
    code_points = np.frombuffer("".join(strings).encode("utf-32-le"), "<u4").astype(np.int32)
    return code_points, np.cumsum([0, *map(len, strings)], dtype=np.int64)


def _slots(keys: np.ndarray, payloads: np.ndarray) -> np.ndarray:
    """A hash table that is at most half full. A slot is a key and its payload, or ends in -1."""
    rows = np.column_stack([keys, payloads]).astype(np.int64)
    if (rows[:, -1] < 0).any():
        raise ValueError("a state is negative")
    slots = np.full((2 << len(keys).bit_length(), rows.shape[1]), -1, np.int64)
    _fill(slots, rows)
    return slots


@helper
def _first_slot(key: int, mask: int) -> int:
    return ((key * _MIXER) >> 32) & mask


@helper
def _hash(characters: Pointer, length: int) -> int:
    mixed = length
    for i in range(length):
        mixed = (mixed ^ characters[i]) * 0x100000001B3
    return mixed


@kernel
def _hash_all(spellings: np.ndarray, starts: np.ndarray, hashes: np.ndarray) -> None:
    for i in range(len(hashes)):
        hashes[i] = _hash(address(spellings, starts[i]), starts[i + 1] - starts[i])


@kernel
def _fill(slots: np.ndarray, rows: np.ndarray) -> None:
    mask, width = len(slots) - 1, slots.shape[1]
    for i in range(len(rows)):
        slot = _first_slot(rows[i, 0], mask)
        while slots[slot, width - 1] >= 0:
            slot = (slot + 1) & mask
        for j in range(width):
            slots[slot, j] = rows[i, j]


@helper
def _token_state(
    token: Pointer, length: int, slots: Pointer, mask: int, spellings: Pointer, unknown: int
) -> int:
    key = _hash(token, length)
    slot = _first_slot(key, mask)
    while slots[4 * slot + 3] >= 0:
        if slots[4 * slot] == key and slots[4 * slot + 2] == length:
            spelling, difference = address(spellings, slots[4 * slot + 1]), 0
            for i in range(length):
                difference |= spelling[i] ^ token[i]
            if difference == 0:
                return slots[4 * slot + 3]
        slot = (slot + 1) & mask
    return unknown


@helper
def _next_state(key: int, slots: Pointer, mask: int, unknown: int) -> int:
    slot = _first_slot(key, mask)
    while slots[2 * slot + 1] >= 0:
        if slots[2 * slot] == key:
            return slots[2 * slot + 1]
        slot = (slot + 1) & mask
    return unknown


@helper
def _decode(
    text: Pointer, size: int, becomes: Pointer, longer: Pointer, starts: Pointer, out: Pointer
) -> int:
    """Valid UTF-8 to rewritten code points; their number."""
    i = count = 0
    while i < size:
        point = np.int64(text[i])
        i += 1
        if point >= 0x80:
            following = 1 if point < 0xE0 else 2 if point < 0xF0 else 3
            point &= 0x3F >> following
            for _ in range(following):
                point = point << 6 | text[i] & 0x3F
                i += 1
        new = becomes[point]
        if new >= 0:
            out[count] = new
            count += 1
        elif new != _DROPPED:
            for j in range(starts[-2 - new], starts[-1 - new]):
                out[count] = longer[j]
                count += 1
    return count


@helper
def _tokenize(
    text: Pointer,
    size: int,
    letters: Pointer,
    slots: Pointer,
    mask: int,
    spellings: Pointer,
    settings: tuple[int, ...],
    codes: Pointer,
) -> int:
    """The state of each token; their number."""
    unit, shortest, width, _, _, space = settings
    unknown = width + UNKNOWN
    stop = count = 0
    while stop < size:
        start, in_word = stop, letters[text[stop]]
        while stop < size and letters[text[stop]] == in_word:
            stop += 1
        if unit == _WORDS:
            if in_word and stop - start >= shortest:
                word = address(text, start)
                codes[count] = _token_state(word, stop - start, slots, mask, spellings, unknown)
                count += codes[count] != width + SKIPPED
        elif in_word or (unit == _CHARACTERS and stop - start == 1):
            codes[count] = space
            count += unit == _PADDED_WORDS
            for i in range(start, stop):
                codes[count] = _token_state(address(text, i), 1, slots, mask, spellings, unknown)
                count += 1
            codes[count] = space
            count += unit == _PADDED_WORDS
        elif unit == _CHARACTERS:
            codes[count] = space
            count += 1
    return count


@kernel
def _find_cells(
    content: np.ndarray,
    ends: np.ndarray,
    becomes: np.ndarray,
    longer: np.ndarray,
    starts: np.ndarray,
    letters: np.ndarray,
    tokens: np.ndarray,
    spellings: np.ndarray,
    steps: np.ndarray,
    settings: tuple[int, ...],
    characters: np.ndarray,
    codes: np.ndarray,
    cells: np.ndarray,
    room: int,
    progress: np.ndarray,
) -> None:
    """A cell for each occurrence of a term, row after row until more than `room` are written."""
    _, _, width, n_states, longest_ngram, _ = settings
    unknown, text, states = width + UNKNOWN, address(characters, 0), address(codes, 0)
    found = address(cells, 0)
    row, count = progress[0], 0
    while row < len(ends) - 1 and count <= room:
        size = _decode(
            address(content, ends[row]), ends[row + 1] - ends[row],
            address(becomes, 0), address(longer, 0), address(starts, 0), text,
        )  # fmt: skip
        n_tokens = _tokenize(
            text, size, address(letters, 0),
            address(tokens, 0), len(tokens) - 1, address(spellings, 0), settings, states,
        )  # fmt: skip
        for first in range(n_tokens):
            state, n = states[first], 1
            while state != unknown:
                found[count] = row * width + state
                count += state < width
                if n == longest_ngram or first + n == n_tokens:
                    break
                key = (n * n_states + state) * n_states + states[first + n]
                state = _next_state(key, address(steps, 0), len(steps) - 1, unknown)
                n += 1
        row += 1
    progress[0], progress[1] = row, count
