"""Columns as XGBoost reads them: what counts as missing, and the codes of categories."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tabonnx import Column, ConversionError, Frame, graph
from tabonnx.graph import Value
from tabonnx.registry import evidence
from tabonnx_converters.boosting import is_category, known_category_codes
from tabonnx_converters.validation import FLOAT32_LIMIT
from tabonnx_converters.xgboost.saved import XGBOOST_VERSION, Saved


def read_features(
    saved: Saved, X: Frame, used: Sequence[int], missing: float, *, in_place: bool
) -> list[Value]:
    """In float64, with NaN for whatever is missing in the `used` ones."""
    features = [
        _codes(saved, j, column) if is_category(column) else column.as_float().value
        for j, column in enumerate(X)
    ]
    if X.is_sparse and missing != 0 and not saved.is_linear:
        evidence().sees_stored_zeros = True  # only an absent cell is missing
    for j in range(len(X)) if np.isinf(missing) else used:
        x = features[j]
        if X.is_sparse:
            x = graph.where(x == 0, np.nan, x)
        if not np.isnan(missing):
            x = graph.where(x.astype(np.float32) == np.float32(missing), np.nan, x)
        features[j] = x
    if not in_place and not np.isinf(missing):  # a DMatrix refuses infinities
        graph.require_finite(features, allow_nan=True, limit=FLOAT32_LIMIT)
    return features


def _codes(saved: Saved, j: int, column: Column) -> Value:
    """An unseen label is rejected. XGBoost raises too, or before 3.3 may take a neighbour."""
    own = list(column.dtype.categories)
    if not saved.label_tables:
        return known_category_codes(column, own)
    table = saved.label_tables[j]
    if "offsets" not in table:
        return known_category_codes(column, table["values"])
    text = table["utf8_bytes" if "utf8_bytes" in table else "values"]
    stored = _cut(np.array(text).astype(np.uint8).tobytes(), table["offsets"])
    intact = XGBOOST_VERSION >= (3, 4) or all(label.isascii() for label in stored)
    if intact or {label.encode() for label in own} <= set(stored):
        return known_category_codes(column, [label.decode(errors="replace") for label in stored])
    # XGBoost 3.1 to 3.3 cut the labels' bytes at counts of characters, which garbles them.
    if stored != _cut("".join(own).encode(), np.cumsum([0, *map(len, own)])):
        raise ConversionError(
            f"XGBoost has garbled the labels of {column.describe()}, since they are not all ASCII. "
            "Give that column of the sample the very categories that it had in fitting."
        )
    found = {stored[code]: code for code in saved.label_order[j][::-1]}
    return known_category_codes(column, own, [found[label] for label in stored])


def _cut(text: bytes, offsets: Any) -> list[bytes]:
    return [text[start:stop] for start, stop in pairwise(offsets)]
