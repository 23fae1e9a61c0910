"""Estimates of the time that each strategy takes, in nanoseconds on a desktop processor.

They leave out what the two share, and need only be good enough to tell which is quicker.
"""

from __future__ import annotations

import numpy as np

from tabonnx.runtime.kernel.plan import Plan

_CACHED_MASKS = 16_000


def sweep_per_block(plan: Plan) -> float:
    """For a block, however few of its rows are in use."""
    layout, conditions = plan.layout, plan.conditions
    n_steps = np.where(plan.is_oblivious, 0, layout.tree_leaves).sum()
    n_masks = conditions.columns.n_bins.sum() + len(conditions.column)
    per_mask = 2.0 if n_masks < _CACHED_MASKS else 6.0 if n_masks < 8 * _CACHED_MASKS else 15.0
    per_tree = 40.0 * len(layout.roots)
    return float(per_tree + 3.5 * n_steps + per_mask * n_masks + 2.0 * len(conditions.run_starts))


def walk_per_row(plan: Plan) -> float:
    layout = plan.layout
    total_depths = np.add.reduceat(layout.depth, layout.roots, dtype=np.int64)
    mean_depths = total_depths / np.diff(layout.node_offsets)
    return float(1.4 * (mean_depths + 4).sum())
