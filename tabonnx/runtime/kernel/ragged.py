"""Lists of uneven length, laid end to end: list `i` spans `offsets[i]:offsets[i + 1]`."""

from __future__ import annotations

import numpy as np


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def owners_of(offsets: np.ndarray) -> np.ndarray:
    """For each item, the list that it is in."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
