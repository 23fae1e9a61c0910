"""What "the same answer" means."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.runtime.tables import plain_cell

DOUBLE_TOLERANCE, SINGLE_TOLERANCE = 1e-9, 1e-5
MOST_ROUNDING = 1e-2  # an answer that is further off is another answer, whatever the cause


@dataclass(frozen=True)
class Comparison:
    errors: np.ndarray  # relative, for each row; infinite for a label, a gap or a shape
    differs: np.ndarray  # for each row
    width: int  # the number of columns
    first: str = ""  # the first difference, in words

    @property
    def worst_error(self) -> float:
        return float(self.errors.max(initial=0))


def tolerance_for(single_precision: bool) -> float:
    return SINGLE_TOLERANCE if single_precision else DOUBLE_TOLERANCE


def compare(
    got: Any, want: Any, tolerance: float | np.ndarray, rounding: np.ndarray | None = None
) -> Comparison:
    """Labels must be equal, and numbers within a relative tolerance, which may go by column.

    `rounding` has, for each cell, an absolute difference that is allowed as well.
    """
    got_blocks, want_blocks = _blocks(got), _blocks(want)
    if [b.shape for b in got_blocks] != [b.shape for b in want_blocks]:
        got_blocks, want_blocks = _columns(got_blocks), _columns(want_blocks)
    shapes = [
        (len(blocks[0]), sum(b.shape[1] for b in blocks)) for blocks in (got_blocks, want_blocks)
    ]
    count, width = shapes[0]
    if shapes[0] != shapes[1]:
        first = f"the result has shape {shapes[0]}, and the original's {shapes[1]}"
        return Comparison(np.full(count, np.inf), np.ones(count, bool), width, first)
    errors = np.hstack([_errors(g, w) for g, w in zip(got_blocks, want_blocks)])
    bad = errors > tolerance
    if rounding is not None:
        with np.errstate(invalid="ignore"):
            bad &= ~(np.abs(as_floats(got) - as_floats(want)) <= rounding)
    worst = errors.max(axis=1, initial=0)
    differs = np.asarray(bad.any(axis=1))
    if not differs.any():
        return Comparison(worst, differs, width)
    row, column = divmod(int(bad.argmax()), width)
    mine, theirs = (plain_cell(_columns(b)[column][row, 0]) for b in (got_blocks, want_blocks))
    place = f"output column {column} is" if width > 1 else "the result is"
    first = f"{place} {mine!r}, and the original gives {theirs!r}"
    return Comparison(worst, differs, width, first)


def as_floats(result: Any) -> np.ndarray:
    """A result as one matrix, with NaN for whatever is not a float."""
    parts = []
    for block in _blocks(result):
        gaps = pd.isna(block)
        is_float = _kind(block, gaps) == "f"
        parts.append(np.where(gaps, np.nan, block) if is_float else np.full(block.shape, np.nan))
    return np.hstack(parts).astype(float)


def _blocks(result: Any) -> list[np.ndarray]:
    """Two-dimensional arrays, side by side."""
    if isinstance(result, list) and result and hasattr(result[0], "shape") and result[0].shape:
        return [block for part in result for block in _blocks(part)]
    if hasattr(result, "to_pandas"):
        result = result.to_pandas()
    if isinstance(result, pd.DataFrame) and result.shape[1]:
        return [block for _, column in result.items() for block in _blocks(column)]
    if isinstance(result, pd.Series) and not isinstance(result.dtype, np.dtype):
        result = result.astype(object)
    array = result.toarray() if hasattr(result, "toarray") else np.asarray(result)
    array = array[:, None] if array.ndim == 1 else array
    return _columns([array]) if array.dtype == object else [array]


def _columns(blocks: list[np.ndarray]) -> list[np.ndarray]:
    return [block[:, j : j + 1] for block in blocks for j in range(block.shape[1])] or blocks


def _errors(got: np.ndarray, want: np.ndarray) -> np.ndarray:
    got_gaps, want_gaps = pd.isna(got), pd.isna(want)
    kinds = _kind(got, got_gaps), _kind(want, want_gaps)
    if "f" in kinds and set(kinds) <= set("fiub"):
        got, want = (
            np.where(g, np.nan, x).astype(float) for x, g in ((got, got_gaps), (want, want_gaps))
        )
        errors = _relative_errors(got, want)
    else:
        both = ~got_gaps & ~want_gaps
        errors = np.zeros(got.shape)
        errors[both] = np.where(got[both] == want[both], 0, np.inf)
    return np.where(got_gaps | want_gaps, np.where(got_gaps == want_gaps, 0, np.inf), errors)


def _kind(block: np.ndarray, gaps: np.ndarray) -> str:
    if block.dtype != object:
        return block.dtype.kind
    held = pd.api.types.infer_dtype(block[~gaps])
    if held.startswith("mixed") and all(isinstance(x, Real | Decimal) for x in block[~gaps]):
        return "f"
    numbers = {"floating": "f", "decimal": "f", "integer": "i"}
    return numbers.get(held, "b" if held == "boolean" else "O")


def _relative_errors(got: np.ndarray, want: np.ndarray) -> np.ndarray:
    """A number near zero is often a difference of larger ones, so its column sets a floor."""
    sizes = np.where(np.isfinite(want), np.abs(want), 0)
    typical = np.median(sizes, axis=0) if len(sizes) else 0.0
    floor = np.maximum(typical, 0.1 * min(1.0, sizes.max(initial=0) or 1.0))
    floor = np.maximum(floor, np.finfo(float).tiny)  # below this, floats have no digits to compare
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where(got == want, 0, np.abs(got - want) / np.maximum(sizes, floor))
