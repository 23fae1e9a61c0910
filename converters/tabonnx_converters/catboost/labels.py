"""The labels of a categorical feature. A model keeps only hashes, so the sample has to tell."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import Column, ConversionError, Frame, graph, sample_of
from tabonnx.graph import Value
from tabonnx_converters.boosting import is_category
from tabonnx_converters.catboost.saved import hashes_of

_NEARBY_INTEGERS, _MOST_INTEGERS = 10_000, 200_000


@dataclass(frozen=True, eq=False)
class Labels:
    column: Column
    hashes: np.ndarray  # sorted
    code: Value  # a position among the hashes, or the one after the last


def find_labels(column: Column, needed: np.ndarray, *, keep_others: bool) -> Labels:
    """`needed` are hashes that the model is known to hold; it may hold others as well."""
    labels = _in_sample(column)
    hashes = hashes_of(labels)
    if column.kind == "integer" and not np.isin(needed, hashes).all():
        guesses = _integers_near(labels)
        guessed = hashes_of(guesses)
        hits = np.flatnonzero(np.isin(guessed, np.setdiff1d(needed, hashes)))
        labels, hashes = [*labels, *(guesses[i] for i in hits)], np.append(hashes, guessed[hits])
    if absent := len(np.setdiff1d(needed, hashes)):
        raise labels_absent([column], str(absent))
    kept = np.flatnonzero(np.isin(hashes, needed) | keep_others)
    kept = kept[np.argsort(hashes[kept], kind="stable")]
    distinct, codes = np.unique(hashes[kept], return_inverse=True)
    code = column.index_of([labels[i] for i in kept], codes=codes, default=len(distinct))
    return Labels(column, distinct, code)


def reject_gaps(column: Column) -> None:
    graph.reject(column.is_missing(), "CatBoost takes no missing value in a categorical feature")


def labels_absent(columns: list[Column], count: str = "some") -> ConversionError:
    places = " or ".join(column.describe() for column in columns)
    return ConversionError(
        f"the sample lacks {count} of the labels that {places} had in fitting, and CatBoost keeps "
        "only their hashes. Pass the training rows as the sample, or make the column a `category` "
        "that lists every label."
    )


def _in_sample(column: Column) -> list[Any]:
    cells = pd.Series(np.asarray(sample_of(Frame([column], ["labels"], "series")), object))
    listed = column.dtype.categories if is_category(column) else []
    plain = str if column.kind == "text" else int  # CatBoost spells a bool as 0 or 1
    return sorted({plain(label) for label in (*cells.dropna().unique(), *listed)})


def _integers_near(labels: list[int]) -> list[int]:
    low, high = min(labels) - _NEARBY_INTEGERS, max(labels) + _NEARBY_INTEGERS
    between = range(low, high) if high - low <= _MOST_INTEGERS else ()
    return sorted({*range(-100, _NEARBY_INTEGERS), *between})
