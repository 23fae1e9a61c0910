"""The keys of CatBoost's tables of statistics.

A key is made from the hashes of some labels and the answers to some tests, by
`key = M * (key + M * part)` modulo 2**64. That is a sum with one term for each part.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import prod

import numpy as np

_MULTIPLIER = 0x4906BA494954CB65
_EMPTY_SLOT = 2**64 - 1
_MOST_LISTED = 2**21


def read_table(table: dict) -> tuple[np.ndarray, np.ndarray]:
    """The keys in order, and the `[keys, counts]` that belong to them."""
    cells, stride = table["hash_map"] or [], table["hash_stride"]
    keys = np.array([int(key) for key in cells[::stride]], np.uint64)
    counts = np.array([cells[i::stride] for i in range(1, stride)], np.float64).T
    order = np.argsort(keys)
    order = order[keys[order] != _EMPTY_SLOT]
    return keys[order], counts[order]


def terms_of(parts: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For the possible values of each part, what they add to a key."""
    return [
        values.astype(np.int64).view(np.uint64) * np.uint64(pow(_MULTIPLIER, power, 2**64))
        for values, power in zip(parts, range(len(parts) + 1, 1, -1))
    ]


def hashes_in(keys: np.ndarray) -> np.ndarray:
    """The label hashes behind keys of one part."""
    return (keys * np.uint64(pow(_MULTIPLIER, -2, 2**64))).astype(np.uint32).view(np.int32)


def all_sums(terms: Sequence[np.ndarray]) -> np.ndarray:
    """Every key that the terms can make; the last part changes fastest."""
    return reduce(np.add.outer, terms, np.zeros((), np.uint64)).ravel()


def rows_of(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The position of each wanted key among sorted keys, or `len(keys)`."""
    rows = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, np.uint64(0))[rows] == wanted, rows, len(keys))


def can_make(terms: Sequence[np.ndarray], keys: np.ndarray, most_steps: int) -> bool | None:
    """Whether the terms make all of the keys, or None if finding out takes too long.

    The sums of the longest terms are listed, and those of the others are taken off the keys.
    """
    terms = sorted(terms, key=len, reverse=True)
    sizes = [len(term) for term in terms]
    n_listed = max(1, sum(prod(sizes[: n + 1]) <= _MOST_LISTED for n in range(len(sizes))))
    if prod(sizes[:n_listed]) + prod(sizes[n_listed:]) * (len(keys) + 100) > most_steps:
        return None
    listed = np.sort(all_sums(terms[:n_listed]))
    for rest in all_sums(terms[n_listed:]):
        keys = keys[rows_of(listed, keys - rest) == len(listed)]
    return not len(keys)
