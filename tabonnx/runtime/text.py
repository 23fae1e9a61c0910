"""Columns of text, looked up without making a Python string for each row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.errors import InputError
from tabonnx.runtime.tables import plain_cell
from tabonnx.schema import MISSING_TEXT, TEXT

# Up to here, a dict is quicker than a call into Arrow.
_FEW = 48
_STRING_TYPES = (pa.large_string(), pa.string())


class Vocabulary:
    """Labels by position. Any other label has the position after the last."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.unknown = len(labels)
        self._positions: dict[str | None, int] = {label: i for i, label in enumerate(labels)}
        self._gap = self._positions[None] = self._positions.get(MISSING_TEXT, self.unknown)
        self._arrow = {kind: pa.array(labels, kind) for kind in _STRING_TYPES}

    def find(self, text: Any) -> np.ndarray:
        """Positions of a list or an Arrow array of strings."""
        if isinstance(text, list):
            return np.array([self._positions.get(label, self.unknown) for label in text], np.intp)
        found = pc.index_in(text, value_set=self._arrow[text.type])
        if found.null_count:
            found = found.fill_null(self.unknown)
        positions = found.to_numpy().astype(np.intp)
        if text.null_count and self._gap != self.unknown:
            positions[text.is_null().to_numpy(zero_copy_only=False)] = self._gap
        return positions


class Text:
    """`labels` is a list or an Arrow array: the rows themselves, or what `codes` points into."""

    def __init__(self, labels: Any, codes: np.ndarray | None = None) -> None:
        self.labels = labels
        self.codes = codes  # -1 is a gap
        self._label_positions: dict[int, np.ndarray] = {}

    def positions(self, vocabulary: Vocabulary, rows: slice) -> np.ndarray:
        if self.codes is None:
            return vocabulary.find(self.labels[rows])
        if id(vocabulary) not in self._label_positions:
            found = [vocabulary.find(self.labels), vocabulary.find([None])]
            self._label_positions[id(vocabulary)] = np.concatenate(found)
        return self._label_positions[id(vocabulary)].take(self.codes[rows])

    def strings(self, rows: slice) -> np.ndarray:
        if self.codes is None:
            return _strings(self.labels[rows])
        return np.append(_strings(self.labels), MISSING_TEXT).take(self.codes[rows])


def _strings(text: Any) -> np.ndarray:
    if isinstance(text, list):
        return np.array([MISSING_TEXT if label is None else label for label in text], TEXT)
    return text.fill_null(MISSING_TEXT).to_numpy(zero_copy_only=False)


def as_text(column: Any, name: str) -> Text:
    if isinstance(column, pd.Categorical):
        if len(column) > _FEW and column.categories.inferred_type == "string":
            return Text(as_text(column.categories.array, name).labels, column.codes)
        column = np.asarray(column, TEXT)
    elif isinstance(column, pd.arrays.ArrowExtensionArray):
        column = column.__arrow_array__()
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return _from_arrow(column, name)
    if len(column) > _FEW:
        try:
            cells = column if isinstance(column, list) else np.asarray(column, TEXT)
            arrow = pa.array(cells, from_pandas=True)
        except (pa.ArrowException, UnicodeError, OverflowError):
            pass  # the cell is found below
        else:
            if arrow.type in _STRING_TYPES:
                return Text(arrow)
    return _from_objects(column, name)


def _from_arrow(column: Any, name: str) -> Text:
    if pa.types.is_dictionary(column.type) and len(column) > _FEW:
        column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        if column.type.value_type in (*_STRING_TYPES, pa.string_view()):
            codes = column.indices.cast(pa.int64()).fill_null(-1).to_numpy()
            return Text(column.dictionary.cast(pa.large_string()), codes)
    if column.type == pa.string_view():
        column = column.cast(pa.large_string())
    if column.type not in _STRING_TYPES:
        return _from_objects(column.to_pylist(), name)
    return Text(column if len(column) > _FEW else column.to_pylist())


def _from_objects(cells: Any, name: str) -> Text:
    return Text([as_label(cell, name, row) for row, cell in enumerate(cells)])


def as_label(cell: Any, name: str, row: int) -> str | None:
    if isinstance(cell, str):
        try:
            if not cell.isascii():
                cell.encode()
        except UnicodeError:
            raise InputError("it is not valid Unicode.", column=name, row=row, value=cell) from None
        return cell if type(cell) is str else str.__str__(cell)
    if pd.isna(cell) is True:
        return None
    raise InputError("the model takes text here.", column=name, row=row, value=plain_cell(cell))
