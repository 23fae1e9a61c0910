"""Estimates of the time that each strategy takes, in nanoseconds on a desktop processor.

They leave out what the two share, and need only be good enough to tell which is quicker.
"""

from __future__ import annotations

import numpy as np

from tabonnx.runtime.kernel.plan import Plan


def sweep_per_block(plan: Plan) -> float:
    """For a block, however few of its rows are in use."""
    conditions = plan.conditions
    steps = np.where(plan.is_oblivious, 0, plan.layout.tree_leaves)
    n_masks = conditions.columns.n_bins.sum() + len(conditions.column) // 2
    n_extra_runs = len(conditions.run_starts) - len(conditions.column)
    # Steps and masks cost more as they outgrow each cache.
    per_step = np.where(steps <= 256, 2.8, 3.2)
    per_mask = np.interp(n_masks, [20_000, 400_000], [2.0, 15.0])
    return float((20.0 + per_step * steps).sum() + per_mask * n_masks + 2.5 * n_extra_runs)


def walk_per_row(plan: Plan) -> float:
    layout = plan.layout
    total_depths = np.add.reduceat(layout.depth, layout.roots, dtype=np.int64)
    mean_depths = total_depths / np.diff(layout.node_offsets)
    per_step = 1.5 if plan.conditions.has_several_runs.any() else 1.0
    # The bins of a wide table do not stay in the cache.
    per_step *= np.interp(len(plan.binning.grids), [20, 200], [1.0, 1.5])
    return float(per_step * (mean_depths + 4).sum())
