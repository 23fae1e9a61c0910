"""Reading straight from the blocks in which pandas keeps a frame.

Its public accessors build a Series for each column, which costs more than scoring a few rows.
Blocks are private, so they are read only once they have been seen to give what those accessors do.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tabonnx.schema import BOOL, FLOAT32, FLOAT64, INT32, INT64, Field

# By NumPy's code, the dtypes that need no check. An integer in a float's place does need one.
_FLOATS = {FLOAT64.char, FLOAT32.char}
_NUMBERS = _FLOATS | {INT64.char, INT32.char, BOOL.char}


@cache
def are_readable() -> bool:
    """Whether this pandas keeps a frame as the rest of this module expects."""
    cells: dict[str, list[Any]] = {"a": [0.5, 1.5], "n": [2, 3], "b": [4.5, 5.5], "t": ["x", "y"]}
    frame, numbers = pd.DataFrame(cells), ["b", "a", "n"]
    fields = [Field(name, "integer" if name == "n" else "float", "float64") for name in numbers]
    try:
        views = FloatReader(fields).read(frame, list(cells))
        return (
            column_labels(frame) == list(cells)
            and first_row(frame) == [column[0] for column in cells.values()]
            and [list(column_reader(frame)(j)) for j in range(len(cells))] == [*cells.values()]
            and np.vstack(views).tolist() == [cells[name] for name in numbers]
        )
    except Exception:
        return False


def column_reader(frame: pd.DataFrame) -> Callable[[int], Any]:
    return frame._get_column_array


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
    dtypes: dict[int, str]  # by block
    runs: list[tuple[int, slice]]  # a block, and its rows; none if the frame will not do


class FloatReader:
    """Finds float64 fields in a frame, and remembers how for frames that are laid out alike."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self._fields = fields
        self._recipe = _Recipe((), {}, [])

    def read(self, frame: pd.DataFrame, labels: Sequence[Any]) -> list[np.ndarray]:
        """Views that make `[fields, N]` if joined; none if a column is absent or needs checks."""
        manager, recipe = frame._mgr, self._recipe
        blocks = manager.blocks
        layout = labels, manager.blknos.tobytes(), manager.blklocs.tobytes()
        if layout != recipe.layout or recipe.dtypes != _dtypes(blocks, recipe.dtypes):
            self._recipe = recipe = self._work_out(manager, layout)
        return [blocks[number].values[rows] for number, rows in recipe.runs]

    def _work_out(self, manager: Any, layout: tuple[Any, ...]) -> _Recipe:
        positions = {label: i for i, label in enumerate(layout[0]) if type(label) is str}
        if len(positions) < len(layout[0]) or any(f.name not in positions for f in self._fields):
            return _Recipe(layout, {}, [])
        wanted = [positions[field.name] for field in self._fields]
        homes, rows = manager.blknos[wanted].tolist(), manager.blklocs[wanted].tolist()
        dtypes = _dtypes(manager.blocks, homes)
        runs: list[tuple[int, slice]] = []
        for field, home, row in zip(self._fields, homes, rows):
            if dtypes[home] not in (_FLOATS if field.kind == "float" else _NUMBERS):
                return _Recipe(layout, dtypes, [])
            goes_on = runs and runs[-1][0] == home and runs[-1][1].stop == row
            runs.append((home, slice(runs.pop()[1].start if goes_on else row, row + 1)))
        return _Recipe(layout, dtypes, runs)


def _dtypes(blocks: Sequence[Any], numbers: Iterable[int]) -> dict[int, str]:
    return {
        number: values.dtype.char if type(values := blocks[number].values) is np.ndarray else ""
        for number in numbers
    }
