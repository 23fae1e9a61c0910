"""Flags for the bytes of a text, 64 to a word, so that a look at all of them costs little."""

from __future__ import annotations

import numpy as np


def where_is(text: bytes, character: bytes) -> np.ndarray:
    """With at least one spare bit after the text."""
    words = np.zeros(len(text) // 64 + 1, "<u8")
    if character in text:
        packed = np.packbits(np.frombuffer(text, np.uint8) == character[0], bitorder="little")
        words.view(np.uint8)[: len(packed)] = packed
    return words


def after(words: np.ndarray) -> np.ndarray:
    """The bytes that follow a flagged one."""
    moved = words << 1
    moved[1:] |= words[:-1] >> 63
    return moved


def before(words: np.ndarray) -> np.ndarray:
    moved = words >> 1
    moved[:-1] |= words[1:] << 63
    return moved


def running_parity(words: np.ndarray) -> np.ndarray:
    """The bytes up to which an odd number are flagged."""
    words = words.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        words ^= words << shift
    words[1:] ^= -np.bitwise_xor.accumulate(words[:-1] >> 63)
    return words


def places(words: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little").view(bool))


def from_place(words: np.ndarray, at: np.ndarray) -> np.ndarray:
    """For each place, its own flag as the lowest bit, and the rest of its word above."""
    return words[at >> 6] >> (at & 63).astype(np.uint64)


def count_before(words: np.ndarray, at: np.ndarray) -> np.ndarray:
    totals = np.cumsum(np.bitwise_count(words), dtype=np.int64)
    return totals[at >> 6] - np.bitwise_count(from_place(words, at))
