"""Turning away a table on which the original would not answer row by row, as the file does."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import pandas as pd

from tabonnx.errors import InputError
from tabonnx.metadata import Metadata
from tabonnx.runtime.tables import Table, plain_cell


def check_conditions(metadata: Metadata, data: Any, table: Table) -> None:
    conditions = metadata.conditions
    if conditions is None:
        return
    if conditions.absent_columns:
        records = isinstance(data, list | tuple) and data and isinstance(data[0], Mapping)
        check_absent_columns(metadata, set(chain(*data)) if records else table.labels)
    index = table.index
    if conditions.index and index is not None:
        remedy = "Score `data.reset_index(drop=True)`."
        if conditions.index == "default" and not index.equals(pd.RangeIndex(len(index))):
            raise InputError(
                f"The original needs the index 0, 1, 2 and so on to pair its rows. {remedy}"
            )
        if not index.is_unique:
            row = int(index.duplicated().argmax())
            raise InputError(
                f"the index repeats the label {plain_cell(index[row])!r}, and the original "
                f"pairs rows by their labels. {remedy}",
                row=row,
            )
    if conditions.no_stored_zeros and hasattr(data, "tocoo"):
        cells = data.tocoo()
        if len(zeros := (cells.data == 0).nonzero()[0]):
            raise InputError(
                "the original tells a stored zero from an absent entry, and a tensor cannot. "
                "If they mean the same, call `eliminate_zeros()` first.",
                column=str(cells.col[zeros[0]]),
                row=int(cells.row[zeros[0]]),
                value=0,
            )


def check_absent_columns(metadata: Metadata, labels: Iterable[Any]) -> None:
    """Raises if a table has a column that the original reads, and that the sample lacked."""
    patterns = metadata.conditions.absent_columns if metadata.conditions else []
    for name in (
        sorted(set(map(str, labels)).difference(metadata.columns or ())) if patterns else ()
    ):
        if any(re.search(pattern, name) for pattern in patterns):
            raise InputError(
                "the original reads this column where a table has it, and the sample did not. "
                "Convert again with it in the sample, or drop it.",
                column=name,
            )
