"""Evaluates every condition for a block of rows, as one mask each.

Each bin gets the mask of the rows in an earlier bin of its column, and one more mask ends the
column. A run of bins is then the XOR of two masks, and a run from the first bin is there already.
Where most of a column's conditions send NaN right, its NaN rows are kept out of the later masks,
so that those are the conditions that cost nothing.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tabonnx.runtime.kernel.binning import Binning, column_values, find_bins
from tabonnx.runtime.kernel.conditions import Conditions
from tabonnx.runtime.kernel.jit import CACHE_LINE, Pointer, address, helper, prefetch, smaller
from tabonnx.runtime.kernel.masks import (
    MASK_BYTES,
    all_rows,
    choose,
    load,
    no_rows,
    store,
    store_planes,
    xor,
)
from tabonnx.runtime.kernel.ragged import offsets_of, owners_of

_BITS_OF_A_BIN = 32


class MaskRecipes(NamedTuple):
    """In memory, the bit planes of one column's bins precede all bins' masks and derived ones."""

    bin_offsets: np.ndarray  # for each column
    skips_nan: np.ndarray  # for each column
    term_offsets: np.ndarray  # for each derived mask
    terms: np.ndarray  # the places of the masks to XOR

    @property
    def n_masks(self) -> int:
        return int(self.bin_offsets[-1]) + len(self.term_offsets) - 1


def plan_masks(conditions: Conditions) -> tuple[MaskRecipes, np.ndarray]:
    """The recipes, and the place of each condition's mask, in bytes."""
    bin_offsets = _BITS_OF_A_BIN + offsets_of(conditions.columns.n_bins + 1)
    starts, stops = conditions.run_starts, conditions.run_stops
    run_condition = owners_of(conditions.run_offsets)
    column, n_columns = conditions.column[run_condition], len(bin_offsets) - 1
    from_nan, from_lowest = (
        np.bincount(column[starts == start], minlength=n_columns) for start in (0, 1)
    )
    skips_nan = from_lowest > from_nan
    # In those columns a run from bin 0, NaN, takes that bin's mask, and one from bin 1 does not.
    starts = np.where(skips_nan[column] & (starts <= 1) & (stops > 1), 1 - starts, starts)

    ends = np.column_stack([starts, stops]).ravel()
    condition = np.repeat(run_condition, 2)[ends > 0]
    terms = bin_offsets[conditions.column[condition]] + ends[ends > 0]
    n_terms = np.bincount(condition)
    is_derived = n_terms > 1
    derived_mask = bin_offsets[-1] + np.cumsum(is_derived) - 1
    mask = np.where(is_derived, derived_mask, terms[offsets_of(n_terms)[:-1]])
    places = (terms[is_derived[condition]] * MASK_BYTES).astype(np.uint32)
    recipes = MaskRecipes(bin_offsets, skips_nan, offsets_of(n_terms[is_derived]), places)
    return recipes, mask * MASK_BYTES


@helper
def fill_masks(
    recipes: MaskRecipes,
    binning: Binning,
    X: np.ndarray,
    first_row: int,
    n_rows: int,
    bins: Pointer,
    masks: Pointer,
) -> None:
    bin_offsets = address(recipes.bin_offsets, 0)
    n_columns = len(binning.grids)
    for column in range(n_columns):
        # A block's share of a column is too short for the processor to see it coming.
        coming = column_values(binning, (column + 1) % n_columns, X, first_row)
        for row in range(0, n_rows, CACHE_LINE // 8):
            prefetch(address(coming, row))
        find_bins(binning, column, X, first_row, n_rows, bins)
        below = address(masks, bin_offsets[column] * MASK_BYTES)
        n_bins = bin_offsets[column + 1] - bin_offsets[column] - 1
        _fill_column(bins, n_bins, recipes.skips_nan[column], masks, below)

    derived = address(masks, bin_offsets[n_columns] * MASK_BYTES)
    term_offsets, terms = address(recipes.term_offsets, 0), address(recipes.terms, 0)
    for index in range(len(recipes.term_offsets) - 1):
        term, stop = term_offsets[index] + 2, term_offsets[index + 1]
        rows = xor(load(masks, terms[term - 2]), load(masks, terms[term - 1]))
        while term < stop:
            rows = xor(rows, load(masks, terms[term]))
            term += 1
        store(derived, index * MASK_BYTES, rows)


@helper
def _fill_column(
    bins: Pointer, n_bins: int, skips_nan: bool, planes: Pointer, below: Pointer
) -> None:
    """Halves the range of bins again and again: one bit of a row's bin says which half it is in."""
    n_bits, in_first_bin = 0, all_rows()
    while n_bins > 1 << n_bits:
        if n_bits % 8 == 0:
            store_planes(address(planes, n_bits * MASK_BYTES), bins, n_bits)
        in_first_bin = choose(load(planes, n_bits * MASK_BYTES), in_first_bin, no_rows())
        n_bits += 1

    end = n_bins * MASK_BYTES
    store(below, 0, no_rows())
    store(below, end, xor(all_rows(), in_first_bin) if skips_nan else all_rows())
    while n_bits:
        n_bits -= 1
        in_lower_half = load(planes, n_bits * MASK_BYTES)
        middle = half = MASK_BYTES << n_bits
        while middle < end:
            low, high = load(below, middle - half), load(below, smaller(middle + half, end))
            store(below, middle, choose(in_lower_half, high, low))
            middle += 2 * half
    store(below, MASK_BYTES, in_first_bin)
