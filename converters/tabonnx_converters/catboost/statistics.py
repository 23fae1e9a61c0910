"""Target statistics and counters of categories, and of their combinations."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from tabonnx import graph
from tabonnx.graph import Value
from tabonnx_converters.catboost import hashing
from tabonnx_converters.formats import not_known

_SMALL_TABLE, _CELLS_PER_KEY = 8192, 8


def statistic(ctr: dict[str, Any], counts: np.ndarray, denominator: int) -> np.ndarray:
    """For each row of counts, and then for a key that has none. CatBoost works in float32."""
    counts = np.pad(counts, ((0, 1), (0, 0)))
    kind, border = ctr["ctr_type"], ctr["target_border_idx"]
    if kind in ("Counter", "FeatureFreq"):
        good, total = counts[:, 0], np.array(denominator)
    elif kind in ("BinarizedTargetMeanValue", "FloatTargetMeanValue"):
        good, total = counts.T
    elif kind == "Buckets":
        good, total = counts[:, border], counts.sum(axis=1)
    elif kind == "Borders":
        first_good = border + 1 if counts.shape[1] > 2 else 1
        good, total = counts[:, first_good:].sum(axis=1), counts.sum(axis=1)
    else:
        raise not_known(f"its statistic {kind!r}")
    prior, weight, shift, scale = (
        np.float32(ctr[name]) for name in ("prior_numerator", "prior_denomerator", "shift", "scale")
    )
    share = (good.astype(np.float32) + prior) / (total.astype(np.float32) + weight)
    return ((share + shift) * scale).astype(np.float64)


def row_of(
    keys: np.ndarray, terms: Sequence[np.ndarray], codes: Sequence[Value], n_labelled: int
) -> Value:
    """The position of each row's key among `keys`, or the one after the last.

    `codes` pick from `terms`. The first `n_labelled` have one more level, for an unseen label.
    """
    sizes = [len(term) + (i < n_labelled) for i, term in enumerate(terms)]
    if len(terms) > 1 and prod(sizes) > max(_SMALL_TABLE, _CELLS_PER_KEY * len(keys)):
        return _row_by_key(keys, terms, codes)
    rows = np.full(sizes, len(keys))
    known = tuple(slice(len(term)) for term in terms)
    rows[known] = hashing.rows_of(keys, hashing.all_sums(terms)).reshape(rows[known].shape)
    if len(terms) == 1:
        return graph.take(rows, codes[0])
    cell = codes[0]
    for size, code in zip(sizes[1:], codes[1:]):
        cell = cell * size + code
    # `take` would merge this table into that of every statistic that is read from it.
    return graph.op("GatherElements", rows.ravel(), cell)


def _row_by_key(keys: np.ndarray, terms: Sequence[np.ndarray], codes: Sequence[Value]) -> Value:
    """Only the low bits of a key are made, so that no sum overflows."""
    modulus = 2 ** (63 - len(terms).bit_length())
    # An unseen label counts as one whose hash is wider than any real one.
    unseen = hashing.terms_of([np.array([2**32])] * len(terms))
    parts = [
        graph.take((np.append(term, other) % modulus).astype(np.int64), code)
        for term, other, code in zip(terms, unseen, codes)
    ]
    key = graph.apply("Mod", sum(parts[1:], parts[0]), graph.constant(modulus))
    return graph.index_of(key, (keys % modulus).astype(np.int64))
