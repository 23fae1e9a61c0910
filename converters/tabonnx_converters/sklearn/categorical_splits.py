"""The splits on categories that trees make from scikit-learn 1.10."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tabonnx import ConversionError
from tabonnx_converters.formats import not_known

_LEAF, _NUMERIC, _BITSET, _HASH = range(-1, 3)
_MOST_CELLS = 100_000_000  # splits times labels, about half of which the file has to list


def left_codes(trees: Sequence[Any]) -> dict[int, np.ndarray]:
    """The codes that go left, by the position of each such split among the nodes of all trees."""
    if not hasattr(trees[0], "split_kind"):
        return {}
    kinds = np.concatenate([one.split_kind for one in trees])
    if len(unknown := np.setdiff1d(kinds, [_LEAF, _NUMERIC, _BITSET, _HASH])):
        raise not_known(f"its split_kind {unknown[0]}")
    cells = sum(one._n_categories[one.feature[one.split_kind > _NUMERIC]].sum() for one in trees)
    if cells > _MOST_CELLS:
        raise ConversionError(
            f"its splits on categories decide {cells:,} labels between them, and a file holds "
            f"{_MOST_CELLS:,}. Fit fewer or shallower trees, or group the rare labels."
        )
    sets = (codes for one in trees for codes in _sets(one))
    return dict(zip(np.flatnonzero(kinds > _NUMERIC).tolist(), sets))


def codes_in(bitset: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(bitset.astype("<u4").view(np.uint8), bitorder="little"))


def _sets(tree: Any) -> Iterator[np.ndarray]:
    chosen = tree.split_kind > _NUMERIC
    counts = tree._n_categories[tree.feature[chosen]]
    for kind, words, count in zip(tree.split_kind[chosen], tree._left_cat_bitset[chosen], counts):
        if kind == _BITSET:
            yield codes_in(words)
        else:  # extra trees keep only a seed, and hash each code with it
            yield np.flatnonzero(_lowbias32(np.arange(count, dtype=np.uint32) ^ words[0]) & 1)


def _lowbias32(x: np.ndarray) -> np.ndarray:
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        x = (x ^ (x >> shift)) * np.uint32(factor)
    return x
