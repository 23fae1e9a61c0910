"""Measuring what the original's own float32 arithmetic does to its answer for a row.

The original is run on rows that lie close together on a line. A smooth function is straight there,
so any curve in its answers is rounding. An edge that the line crosses spoils only two steps.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.comparison import as_floats
from tabonnx.frame.source import rows_of

_POINTS = 34
_MARGIN = 5  # times the upper quartile of the second differences: some fourteen deviations
_STEPS = 64, 256  # of the last digit, between points: enough to round every sum anew


def rounding_of(answer: Callable[[Any], Any], rows: Any) -> np.ndarray:
    """`[N, output columns]`: how far from `answer(rows)` an exact computation may lie."""
    count = rows.shape[0]
    line = rows_of(rows, np.repeat(np.arange(count), _POINTS))
    answers = as_floats(answer(_along_lines(line))).reshape(count, _POINTS, -1)
    with np.errstate(invalid="ignore", over="ignore"):
        curves = np.nan_to_num(np.abs(np.diff(answers, 2, axis=1)), nan=0, posinf=0)
    return _MARGIN * np.quantile(curves, 0.75, axis=1)


def _along_lines(rows: Any) -> Any:
    random = np.random.default_rng(0)
    if isinstance(rows, pd.Series):
        return _along_lines(rows.to_frame()).iloc[:, 0].rename(rows.name)
    if isinstance(rows, pd.DataFrame):
        rows = rows.reset_index(drop=True)
        for j, dtype in enumerate(rows.dtypes):
            if isinstance(dtype, np.dtype) and dtype.kind == "f":
                rows.isetitem(j, _moved(rows.iloc[:, j].to_numpy(), random))
        return rows
    if rows.dtype.kind != "f":
        return rows
    if hasattr(rows, "toarray"):
        return type(rows)(_moved(rows.toarray(), random))
    return _moved(rows, random)


def _moved(cells: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each run of equal rows, spread in even steps that float32 holds exactly."""
    shape = (len(cells) // _POINTS, *cells.shape[1:])
    steps = random.integers(*_STEPS, shape) * random.choice([-1, 1], shape)
    offsets = np.moveaxis(np.multiply.outer(np.arange(_POINTS), steps), 0, 1).reshape(cells.shape)
    with np.errstate(invalid="ignore", over="ignore"):
        digit = np.nan_to_num(np.spacing(np.abs(cells).astype(np.float32))) * (cells != 0)
        return (cells + offsets * digit.astype(float)).astype(cells.dtype)
