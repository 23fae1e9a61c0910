"""What both strategies are built from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tabonnx.graph.forest import Forest
from tabonnx.runtime.kernel.binning import Binning, plan_binning
from tabonnx.runtime.kernel.conditions import Conditions, find_conditions
from tabonnx.runtime.kernel.layout import Layout, lay_out
from tabonnx.runtime.kernel.leaves import Leaves, arrange_leaves
from tabonnx.runtime.tabulated import Tabulated


@dataclass(frozen=True, eq=False)
class Plan:
    layout: Layout
    conditions: Conditions
    binning: Binning
    leaves: Leaves
    is_oblivious: np.ndarray  # for each tree: it is complete, and each level has one condition


def plan_forest(forest: Forest, features: Sequence[int | Tabulated] | None = None) -> Plan:
    """By default, each feature is the row of X with its own number."""
    features = features or range(int(forest.feature.max(initial=-1)) + 1)
    layout, conditions = lay_out(forest), find_conditions(forest)
    return Plan(
        layout=layout,
        conditions=conditions,
        binning=plan_binning(conditions.columns, features),
        leaves=arrange_leaves(forest, layout),
        is_oblivious=_find_oblivious(layout, conditions),
    )


def _find_oblivious(layout: Layout, conditions: Conditions) -> np.ndarray:
    condition = conditions.of_nodes(layout.reference)
    differs = np.zeros(len(condition), bool)
    differs[1:] = (layout.depth[1:] == layout.depth[:-1]) & (condition[1:] != condition[:-1])
    differs[layout.roots] = False
    return ~np.logical_or.reduceat(differs, layout.roots)
