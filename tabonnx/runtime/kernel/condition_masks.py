"""Evaluates every condition for a block of rows, as one mask each.

Each bin gets the mask of the rows in it or in an earlier bin of its column. A run of bins is then
the XOR of two such masks, and a run that starts at the first bin is there already. Where most of
a column's conditions send NaN right, its NaN rows are kept out of the later bins' masks, so that
those are the conditions that cost nothing.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tabonnx.runtime.kernel.binning import Binning, column_values, find_bins
from tabonnx.runtime.kernel.conditions import Conditions
from tabonnx.runtime.kernel.jit import CACHE_LINE, Pointer, address, helper, prefetch, smaller
from tabonnx.runtime.kernel.masks import MASK_BYTES, load, no_rows, store, xor
from tabonnx.runtime.kernel.ragged import offsets_of, owners_of


class MaskRecipes(NamedTuple):
    """The masks of all bins come first in memory, and are followed by the derived masks."""

    bin_offsets: np.ndarray  # for each column
    skips_nan: np.ndarray  # for each column
    term_offsets: np.ndarray  # for each derived mask
    terms: np.ndarray  # the places of the masks to XOR

    @property
    def n_masks(self) -> int:
        return int(self.bin_offsets[-1]) + len(self.term_offsets) - 1


def plan_masks(conditions: Conditions) -> tuple[MaskRecipes, np.ndarray]:
    """The recipes, and the place of each condition's mask, in bytes."""
    bin_offsets = offsets_of(conditions.columns.n_bins)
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
    terms = bin_offsets[conditions.column[condition]] + ends[ends > 0] - 1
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
        find_bins(binning, column, column_values(binning, column, X, first_row), n_rows, bins)
        of_column = address(masks, bin_offsets[column] * MASK_BYTES)
        n_bins = bin_offsets[column + 1] - bin_offsets[column]
        for index in range(n_bins):
            store(of_column, index * MASK_BYTES, no_rows())

        # A block's share of a column is too short for the processor to see it coming.
        coming = column_values(binning, (column + 1) % n_columns, X, first_row)
        for bit in range((n_rows + MASK_BYTES - 1) // MASK_BYTES):
            start = bit * MASK_BYTES
            for row in range(0, MASK_BYTES, CACHE_LINE // 8):
                prefetch(address(coming, start + row))
            for byte in range(smaller(MASK_BYTES, n_rows - start)):
                of_column[bins[start + byte] * MASK_BYTES + byte] |= 1 << bit

        rows = no_rows()
        for index in range(1 if recipes.skips_nan[column] else 0, n_bins):
            rows = xor(rows, load(of_column, index * MASK_BYTES))
            store(of_column, index * MASK_BYTES, rows)

    derived = address(masks, bin_offsets[n_columns] * MASK_BYTES)
    term_offsets, terms = address(recipes.term_offsets, 0), address(recipes.terms, 0)
    for index in range(len(recipes.term_offsets) - 1):
        term, stop = term_offsets[index] + 2, term_offsets[index + 1]
        rows = xor(load(masks, terms[term - 2]), load(masks, terms[term - 1]))
        while term < stop:
            rows = xor(rows, load(masks, terms[term]))
            term += 1
        store(derived, index * MASK_BYTES, rows)
