"""Reading a few rows straight from the blocks in which pandas keeps a frame.

Its public accessors build a Series for each column, which costs more than scoring those rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tabonnx.schema import FLOAT32, FLOAT64, INT64, Field

_MOST_COPIED_FOR_ONE_NEEDED = 4


def column_labels(frame: pd.DataFrame) -> list[Any]:
    labels = frame.columns._values
    is_arrow = isinstance(labels, pd.arrays.ArrowStringArray)
    return labels.__arrow_array__().to_pylist() if is_arrow else frame.columns.tolist()


def first_row(frame: pd.DataFrame) -> list[Any]:
    """Each cell in its own type, which pandas' own row does not keep."""
    row = [None] * len(frame.columns)
    for block in frame._mgr.blocks:
        values = block.values
        if type(values) is np.ndarray:
            cells = values[:, 0].tolist()
        elif isinstance(values, pd.arrays.ArrowExtensionArray):
            cells = [values.__arrow_array__()[0].as_py()]
        else:
            cells = [values[0]] if values.ndim == 1 else values[:, 0]
        for position, cell in zip(block.mgr_locs.as_array.tolist(), cells):
            row[position] = cell
    return row


class _Recipe(NamedTuple):
    layout: tuple[Any, ...]
    blocks: list[int]
    dtypes: list[Any]
    rows: np.ndarray | None  # of the fields, among the rows of those blocks


class FloatReader:
    """Reads float64 fields as one matrix, and remembers how for frames that are laid out alike."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self._fields = fields
        self._recipe = _Recipe((), [], [], None)

    def read(self, frame: pd.DataFrame, labels: Sequence[Any]) -> np.ndarray | None:
        """`[fields, N]`, or None if some column is absent or needs a closer look."""
        manager, recipe = frame._mgr, self._recipe
        layout = labels, manager.blknos.tobytes(), manager.blklocs.tobytes()
        if layout == recipe.layout:
            blocks = [manager.blocks[number].values for number in recipe.blocks]
        if layout != recipe.layout or _dtypes(blocks) != recipe.dtypes:
            self._recipe = recipe = self._work_out(manager, layout)
            blocks = [manager.blocks[number].values for number in recipe.blocks]
        if recipe.rows is None:
            return None
        return np.concatenate(blocks, dtype=FLOAT64).take(recipe.rows, 0)

    def _work_out(self, manager: Any, layout: tuple[Any, ...]) -> _Recipe:
        positions = {label: i for i, label in enumerate(layout[0]) if type(label) is str}
        if len(positions) < len(layout[0]) or any(f.name not in positions for f in self._fields):
            return _Recipe(layout, [], [], None)
        wanted = [positions[field.name] for field in self._fields]
        homes = manager.blknos[wanted].tolist()
        blocks = {number: manager.blocks[number].values for number in homes}
        dtypes = dict(zip(blocks, _dtypes(list(blocks.values()))))
        starts = list(accumulate(map(len, blocks.values()), initial=0))
        rows = None
        plain = all(_needs_no_check(dtypes[home], f) for home, f in zip(homes, self._fields))
        if plain and starts[-1] <= _MOST_COPIED_FOR_ONE_NEEDED * len(wanted):
            start_of = dict(zip(blocks, starts))
            rows = manager.blklocs[wanted] + [start_of[home] for home in homes]
        return _Recipe(layout, list(blocks), list(dtypes.values()), rows)


def _dtypes(blocks: list[Any]) -> list[str]:
    return [values.dtype.char if type(values) is np.ndarray else "" for values in blocks]


def _needs_no_check(dtype: str, field: Field) -> bool:
    is_float = dtype in (FLOAT64.char, FLOAT32.char)
    return is_float or (dtype != "" and dtype in (INT64.char, "i", "?") and field.kind != "float")
