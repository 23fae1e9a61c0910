"""Splits restated over bins, so that thresholds, categories and NaN need no separate code."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tabonnx.graph.forest import Forest
from tabonnx.runtime.kernel.ragged import offsets_of, owners_of

NAN_BIN = 0


@dataclass(frozen=True, eq=False)
class Columns:
    """The features that some split reads, each cut into bins at its edges.

    After `NAN_BIN`, bin `b` holds the values that are greater than exactly `b - 1` edges.
    """

    features: np.ndarray
    edge_offsets: np.ndarray
    edges: np.ndarray  # ascending within a column

    @property
    def n_bins(self) -> np.ndarray:
        return np.diff(self.edge_offsets) + 2


@dataclass(frozen=True, eq=False)
class Conditions:
    """The distinct questions that splits ask: whether a column's bin lies in one of some runs."""

    columns: Columns
    of_split: np.ndarray  # a split sends a row left when this condition holds
    column: np.ndarray
    run_offsets: np.ndarray
    run_starts: np.ndarray  # a condition's runs are `range(start, stop)`, and do not overlap
    run_stops: np.ndarray

    @property
    def has_several_runs(self) -> np.ndarray:
        return np.diff(self.run_offsets) > 1

    def of_nodes(self, references: np.ndarray) -> np.ndarray:
        """The condition of each split in `references`, and -1 for each leaf."""
        return np.append(-1, self.of_split).take(references + 1, mode="clip")


def find_conditions(forest: Forest) -> Conditions:
    by_membership = forest.tests_membership
    by_threshold = np.flatnonzero(~by_membership)
    with_nan_run = np.flatnonzero(by_membership & forest.missing_left)
    by_codes, first_codes, last_codes = _runs_of_codes(forest)
    columns, column, bins_above = _cut_into_bins(
        forest.feature,
        splits=np.concatenate([by_threshold, by_codes, by_codes]),
        edges=np.concatenate([forest.threshold[by_threshold], first_codes - 1, last_codes]),
    )
    threshold_stops, code_starts, code_stops = np.split(
        bins_above, np.cumsum([len(by_threshold), len(by_codes)])
    )
    threshold_starts = np.where(forest.missing_left[by_threshold], NAN_BIN, NAN_BIN + 1)
    nan_starts = np.full(len(with_nan_run), NAN_BIN)
    run_split = np.concatenate([by_threshold, by_codes, with_nan_run])
    starts = np.concatenate([threshold_starts, code_starts, nan_starts])
    stops = np.concatenate([threshold_stops, code_stops, nan_starts + 1])

    # Splits with one run of values are many and repeat each other; the others are left unshared.
    of_values = slice(len(by_threshold) + len(by_codes))
    first_bin = offsets_of(columns.n_bins)[column[run_split[of_values]]]
    run_key = (first_bin + stops[of_values]) * columns.n_bins.max(initial=0) + starts[of_values]
    key = np.empty(len(column), np.int64)
    key[run_split[of_values]] = run_key
    key = 2 * key + forest.missing_left
    unshared = np.flatnonzero(np.bincount(by_codes) > 1)
    key[unshared] = ~unshared
    distinct, of_split = np.unique(key, return_inverse=True)

    example = np.empty(len(distinct), np.int64)
    example[of_split] = np.arange(len(of_split))
    run_condition = of_split[run_split]
    runs = np.flatnonzero(example[run_condition] == run_split)
    runs = runs[np.argsort(run_condition[runs])]
    run_offsets = offsets_of(np.bincount(run_condition[runs]))
    return Conditions(columns, of_split, column[example], run_offsets, starts[runs], stops[runs])


def _runs_of_codes(forest: Forest) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The split, the first code and the last code of each run of consecutive members."""
    keys = np.sort(owners_of(forest.member_offsets) << 32 | forest.members)
    firsts = keys[np.diff(keys, prepend=-2) > 1]
    lasts = keys[np.diff(keys, append=2**62) > 1]
    return firsts >> 32, firsts & 0xFFFFFFFF, lasts & 0xFFFFFFFF


def _cut_into_bins(
    feature: np.ndarray, splits: np.ndarray, edges: np.ndarray
) -> tuple[Columns, np.ndarray, np.ndarray]:
    """The columns, each split's column, and the first bin above each edge of `splits`."""
    is_read = np.bincount(feature) > 0
    column = (np.cumsum(is_read) - 1)[feature]
    values, rank = np.unique(edges, return_inverse=True)
    distinct, position = np.unique(column[splits] << 32 | rank, return_inverse=True)
    offsets = offsets_of(np.bincount(distinct >> 32))
    columns = Columns(np.flatnonzero(is_read), offsets, values[distinct & 0xFFFFFFFF])
    return columns, column, position - offsets[column[splits]] + 2
