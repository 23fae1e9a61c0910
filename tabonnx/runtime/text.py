"""Columns of text, checked and kept in the form in which they are quickest to look up."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from tabonnx.errors import InputError
from tabonnx.runtime.cells import arrow_cells, is_gap
from tabonnx.runtime.tables import plain_cell
from tabonnx.runtime.vocabulary import Vocabulary
from tabonnx.schema import MISSING_TEXT, TEXT

# Up to here, a dict is quicker than a call into Arrow.
_FEW = 128
_ROWS_PEEKED_AT = 1024
_STRING_TYPES = (pa.large_string(), pa.string())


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
        return self._label_strings.take(self.codes[rows])

    def distinct(self) -> tuple[Text, np.ndarray] | None:
        """The labels that occur, and each row's place among them; None for a few rows."""
        if self.codes is not None:
            places, used = pd.factorize(self.codes)
            return Text(self.labels, used), places
        if isinstance(self.labels, list):
            return None
        encoded = _chunked(self.labels).dictionary_encode("encode").combine_chunks()
        return Text(encoded.dictionary), encoded.indices.to_numpy()

    @cached_property
    def _label_strings(self) -> np.ndarray:
        return np.append(_strings(self.labels), MISSING_TEXT)


def _chunked(text: Any) -> pa.ChunkedArray:
    return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])


def _strings(text: Any) -> np.ndarray:
    if isinstance(text, list):
        return np.array([MISSING_TEXT if label is None else label for label in text], TEXT)
    return text.fill_null(MISSING_TEXT).to_numpy(zero_copy_only=False)


def as_text(column: Any, name: str) -> Text:
    if isinstance(column, pd.Categorical):
        labels = column.categories
        if len(labels) <= max(_FEW, 4 * len(column)) and labels.inferred_type == "string":
            with suppress(InputError):  # the label at fault may be in no row
                return Text(as_text(labels.array, name).labels, column.codes)
        column = np.asarray(column, TEXT)
    elif isinstance(column, pd.arrays.ArrowExtensionArray):
        column = column.__arrow_array__()
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return _from_arrow(column, name)
    if getattr(column, "ndim", 1) != 1:
        raise InputError(f"it has {column.ndim} dimensions, not one.", column=name)
    cells = column if isinstance(column, list) else np.asarray(column, TEXT)
    if len(cells) > _FEW:
        objects, codes = _shared_objects(cells)
        # Arrow's own inference can crash on mixed cells. If this fails, the cell is found below.
        if infer_dtype(objects) == "string":
            with suppress(pa.ArrowException, UnicodeError):
                return Text(pa.array(objects, pa.large_string(), from_pandas=True), codes)
    return _from_objects(cells, name)


def _shared_objects(cells: Any) -> tuple[Any, np.ndarray | None]:
    """Readers reuse one object for a repeated string, so addresses can be coded as integers."""
    if isinstance(cells, list) or len(cells) < 4 * _ROWS_PEEKED_AT:
        return cells, None
    cells = np.ascontiguousarray(cells)
    addresses = np.frombuffer(cells.data, np.intp)
    if len(pd.unique(addresses[:_ROWS_PEEKED_AT])) > 0.8 * _ROWS_PEEKED_AT:
        return cells, None
    codes, distinct = pd.factorize(addresses, size_hint=4 * _ROWS_PEEKED_AT)
    a_row_of_each = np.empty(len(distinct), np.intp)
    a_row_of_each[codes] = np.arange(len(codes))
    return cells[a_row_of_each], codes


def _from_arrow(column: Any, name: str) -> Text:
    kind = column.type
    if kind == pa.string_view():
        return _from_arrow(column.cast(pa.large_string()), name)
    if kind in _STRING_TYPES:
        return Text(column if len(column) > _FEW else column.to_pylist())
    if pa.types.is_dictionary(kind) and len(column) > _FEW:
        column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        if kind.value_type in (*_STRING_TYPES, pa.string_view()):
            codes = column.indices.cast(pa.int64()).fill_null(-1).to_numpy()
            return Text(column.dictionary.cast(pa.large_string()), codes)
    return _from_objects(arrow_cells(column), name)


def _from_objects(cells: Any, name: str) -> Text:
    cells = cells.tolist() if isinstance(cells, np.ndarray) else cells
    if {str}.issuperset(map(type, cells)) and "".join(cells).isascii():
        return Text(cells)
    return Text([as_label(cell, name, row) for row, cell in enumerate(cells)])


def as_label(cell: Any, name: str, row: int) -> str | None:
    if isinstance(cell, str):
        try:
            if not cell.isascii():
                cell.encode()
        except UnicodeError:
            raise InputError("it is not valid Unicode.", column=name, row=row, value=cell) from None
        return cell if type(cell) is str else str.__str__(cell)
    if is_gap(cell):
        return None
    raise InputError("the model takes text here.", column=name, row=row, value=plain_cell(cell))
