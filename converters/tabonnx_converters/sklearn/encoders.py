"""Encoders of labels."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.preprocessing import (
    LabelBinarizer,
    LabelEncoder,
    OneHotEncoder,
    OrdinalEncoder,
    TargetEncoder,
)

from tabonnx import Column, ConversionError, Frame, converter, graph
from tabonnx.frame import is_gap
from tabonnx.graph import Value
from tabonnx_converters.sklearn.versions import SKLEARN_VERSION
from tabonnx_converters.validation import UNSEEN_LABEL

_POOLING = ["infrequent_if_exist", *(["warn"] if SKLEARN_VERSION >= (1, 8) else [])]


@converter(OneHotEncoder)
def one_hot_encoder(encoder: OneHotEncoder, X: Frame) -> list[Value]:
    dtype = np.float32 if np.dtype(encoder.dtype) == np.float32 else np.float64
    dropped = encoder._drop_idx_after_grouping
    columns, unknown = [], []
    for j, column in enumerate(X):
        slots = _grouped(encoder, j)
        n_slots = int(slots.max()) + 1
        pools_unknown = encoder.handle_unknown in _POOLING
        has_infrequent = encoder._infrequent_enabled and encoder._infrequent_indices[j] is not None
        default = n_slots - 1 if pools_unknown and has_infrequent else n_slots
        code = _code(column, encoder.categories_[j], codes=slots, default=default)
        code.levels = n_slots + 1
        unknown.append(code == n_slots)
        kept = [slot for slot in range(n_slots) if dropped is None or slot != dropped[j]]
        columns += [graph.indicator(code, slot, dtype) for slot in kept]
    if encoder.handle_unknown == "error":
        graph.reject(unknown, UNSEEN_LABEL)
    return columns


@converter(OrdinalEncoder)
def ordinal_encoder(encoder: OrdinalEncoder, X: Frame) -> list[Value]:
    dtype = np.float64 if np.dtype(encoder.dtype).kind == "f" else np.int64
    columns, unknown = [], []
    for j, column in enumerate(X):
        labels = encoder.categories_[j]
        numbers = np.zeros(len(labels) + 1, dtype)
        grouped = _grouped(encoder, j)
        numbers[: len(grouped)] = grouped
        if j in encoder._missing_indices:
            numbers[encoder._missing_indices[j]] = encoder.encoded_missing_value
        if encoder.handle_unknown == "use_encoded_value":
            numbers[-1] = encoder.unknown_value
        code = _code(column, labels)
        unknown.append(code == len(labels))
        columns.append(graph.take(numbers, code))
    if encoder.handle_unknown == "error":
        graph.reject(unknown, UNSEEN_LABEL)
    return columns


@converter(TargetEncoder)
def target_encoder(encoder: TargetEncoder, X: Frame) -> list[Value]:
    means = np.atleast_1d(encoder.target_mean_)
    codes = [_code(column, labels) for column, labels in zip(X, encoder.categories_)]
    return [
        graph.take(np.append(encoding, means[i % len(means)]), codes[i // len(means)])
        for i, encoding in enumerate(encoder.encodings_)
    ]


@converter(LabelEncoder)
def label_encoder(encoder: LabelEncoder, X: Frame) -> Value:
    code = X.columns[0].index_of(encoder.classes_)
    # A number is first cast to the type of the classes, which can turn it into one of them.
    graph.reject(code == len(encoder.classes_), UNSEEN_LABEL, original_raises=False)
    return code


@converter(LabelBinarizer)
def label_binarizer(encoder: LabelBinarizer, X: Frame) -> list[Value]:
    if len(X) > 1:
        raise ConversionError("it was given several columns of labels. Use OneHotEncoder.")
    column, count = X.columns[0], len(encoder.classes_)
    code = column.index_of(encoder.classes_)
    # What it makes of these rows, down to the number of columns, depends on the rest of the batch.
    if count <= 2 or column.kind == "float":
        graph.reject(code == count, UNSEEN_LABEL, original_raises=False)
    graph.reject(column.is_missing(), "the label is missing", original_raises=False)
    step = encoder.pos_label - encoder.neg_label
    levels = range(count) if count > 2 else [1]
    return [graph.indicator(code, n, np.int64) * step + encoder.neg_label for n in levels]


def _grouped(encoder: Any, j: int) -> np.ndarray:
    """The number of each category once the infrequent ones share the last."""
    mapping = encoder._default_to_infrequent_mappings[j] if encoder._infrequent_enabled else None
    return np.arange(len(encoder.categories_[j])) if mapping is None else mapping


def _code(column: Column, labels: np.ndarray, **numbering: Any) -> Value:
    if column.worded:
        return column.index_of(labels, **numbering)
    gaps = [label for label in labels[-2:] if is_gap(label)]
    if (
        column.kind == "text"
        and len(labels) > len(gaps)
        and not any(isinstance(x, str) for x in labels)
    ):
        raise ConversionError(
            f"{column.describe()} was fitted on numbers, and the sample shows none in it. "
            "Add a row that has one."
        )
    if len(gaps) > 1:
        raise ConversionError(
            f"it tells None from NaN in {column.describe()}, and a file has one kind of gap. "
            "Spell all gaps the same way, and fit again."
        )
    if gaps == [None] and column.value.replaces:
        raise ConversionError(
            f"in fitting, None in {column.describe()} got past the imputer before it. "
            "Add such a row to the sample, or give the imputer missing_values=pd.NA."
        )
    if column.kind == "float" and not column.boxed:
        graph.require_finite([column.value], allow_nan=True)
    return column.index_of(labels, **numbering)
