"""What values hold on the sample, and what they are likely to hold on other rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar

import numpy as np

from tabonnx.context import setting
from tabonnx.graph.oracles import Formula, constant_of, originals_of
from tabonnx.graph.values import Value, ancestry
from tabonnx.schema import BOOL, FLOAT64

# Gives `[rows, k]` for k float64 columns, on no more than so many rows of the sample.
Sampler = Callable[[Sequence[Value], int], np.ndarray]

_MOST_CELLS, _FEWEST_ROWS = 20_000_000, 2_000
_MOST_DECIMALS, _FEW_VALUES, _TELLING_VALUES = 3, 3, 16
# For a variable alone and for one of several: how many times the sample's largest value a grid
# reaches, and its fewest points.
_ALONE, _TOGETHER = (16, 1024), (2, 64)
_ROUND_NUMBERS = [float(f"{d}e{k}") for k in range(-6, 16) for d in (1, 2, 5)]
_ROUND_NUMBERS += [2.0**k for k in range(-8, 53)]

_sampler: ContextVar[Sampler] = ContextVar("sampler")


def sampling(sampler: Sampler) -> AbstractContextManager[object]:
    """Inside the block, steps can look at the sample."""
    return setting(_sampler, sampler)


def on_sample(values: Sequence[Value]) -> list[np.ndarray]:
    """The columns of these values, in their own dtypes. Without a sample they are empty."""
    sampler = _sampler.get(None)
    if sampler is None or not values:
        return [np.empty(0, value.dtype) for value in values]
    most = max(_MOST_CELLS // len(values), _FEWEST_ROWS)
    cells = sampler([value.astype(FLOAT64) for value in values], most)
    with np.errstate(invalid="ignore"):
        return [column.astype(value.dtype) for value, column in zip(values, cells.T)]


def variables_of(values: Sequence[Value]) -> list[Value]:
    """What these are formulas of. Whole numbers, such as an hour, are not looked behind."""
    return [
        value
        for value in ancestry(values, _behind)
        if not _behind(value) and constant_of(value) is None
    ]


def _behind(value: Value) -> Sequence[Value]:
    is_whole = value.dtype.kind != "f" or value.node.op_type in ("Floor", "Ceil", "Round")
    return () if is_whole and not value.inexact else originals_of(value)


def likely_values(
    values: Sequence[Value], variables: Sequence[Value], cells: Sequence[np.ndarray], most: int
) -> list[np.ndarray]:
    """`values` wherever the variables, which hold `cells` in the sample, are on their grids.

    A grid has at most about `most` points.
    """
    alone = sum(variable.dtype != BOOL for variable in variables) == 1
    grids = [_grid(variable, own, alone, most) for variable, own in zip(variables, cells)]
    if math.prod(map(len, grids)) > 4 * most:
        grids = [grid[:0] for grid in grids]
    rows = [axis.ravel() for axis in np.meshgrid(*grids)]
    return Formula(values, variables)(*rows)


def decimals_of(cells: np.ndarray) -> int | None:
    """The fewest with which all these numbers are written, if that is only a few."""
    cells = cells[np.abs(cells.astype(FLOAT64)) < 2**31]
    for decimals in range(_MOST_DECIMALS + 1):
        if (cells.astype(FLOAT64).round(decimals).astype(cells.dtype) == cells).all():
            return decimals
    return None


def _grid(variable: Value, cells: np.ndarray, alone: bool, most: int) -> np.ndarray:
    if variable.dtype == BOOL:
        return np.array([False, True])
    if variable.choices:
        return np.unique(variable.choices[1])
    points = [np.array([-1.0, 0.0, 1.0, *(_ROUND_NUMBERS if alone else [])])]
    if (decimals := decimals_of(cells)) is not None:
        numbers = cells.astype(FLOAT64)
        numbers = np.append(numbers[np.abs(numbers) < 2**31], [0.0] * (not len(cells)))
        # A few numbers can lack their decimals by chance.
        finest = decimals if len(np.unique(numbers)) > _FEW_VALUES else max(decimals, 2)
        reach, fewest = _ALONE if alone else _TOGETHER
        if alone:  # the largest of a few numbers says little about the largest to come
            reach *= max(_TELLING_VALUES // max(len(np.unique(numbers)), 1), 1)
        for scale in 10 ** np.array([0, *range(decimals, finest + 1)]) if len(numbers) else ():
            points.append(_steps(numbers * scale, most, reach, fewest) / scale)
    return np.unique(np.concatenate(points).astype(variable.dtype))


def _steps(numbers: np.ndarray, most: int, reach: int, fewest: int) -> np.ndarray:
    """Whole numbers from below zero to far past these, or as many as fit around their middle."""
    top = max(reach * np.abs(numbers).max(), fewest)
    bottom = -top if numbers.min() < 0 else -fewest / 2
    first = np.clip(np.median(numbers) - most / 2, bottom, max(top - most, bottom))
    return np.arange(np.floor(first), min(first + most, top) + 1)
