"""Chooses between the two strategies for each batch."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tabonnx.graph.forest import Forest
from tabonnx.runtime.kernel import costs
from tabonnx.runtime.kernel.masks import BLOCK_ROWS
from tabonnx.runtime.kernel.plan import Plan, plan_forest
from tabonnx.runtime.kernel.sweep import MOST_LEAVES, Sweep
from tabonnx.runtime.kernel.walk import Walk
from tabonnx.runtime.tabulated import Tabulated


class CompiledForest:
    """A forest made ready to score. Several threads may call it at once."""

    def __init__(self, forest: Forest, features: Sequence[int | Tabulated] | None = None) -> None:
        plan = plan_forest(forest, features)
        self._n_outputs = forest.n_outputs
        sources = np.append(plan.binning.grids["source"], plan.binning.terms["source"])
        self._n_features = int(sources.max(initial=-1)) + 1
        self._rows_worth_a_block = _rows_worth_a_block(plan)
        self._walk = Walk(plan)
        self._sweep = Sweep(plan) if self._rows_worth_a_block < BLOCK_ROWS else None

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """The `[n_rows, n_outputs]` sums of leaves for float64 `X` of `[n_features, n_rows]`."""
        X = np.ascontiguousarray(X, np.float64).view()
        if X.ndim != 2 or len(X) < self._n_features:
            raise ValueError(f"X must be [{self._n_features} or more, n_rows], not {list(X.shape)}")
        # Numba would compile once for writable and once for read-only input.
        X.setflags(write=False)
        n_rows = X.shape[1]
        scores = np.zeros((n_rows, self._n_outputs))
        if n_rows:
            self._strategy(n_rows).add_scores(X, scores)
        return scores

    def _strategy(self, n_rows: int) -> Sweep | Walk:
        n_blocks = -(-n_rows // BLOCK_ROWS)
        if self._sweep is not None and n_rows >= n_blocks * self._rows_worth_a_block:
            return self._sweep
        return self._walk


def _rows_worth_a_block(plan: Plan) -> float:
    """How many rows can be walked in the time that it takes to sweep one block."""
    if not 0 < plan.layout.tree_leaves.max(initial=0) <= MOST_LEAVES:
        return math.inf
    return costs.sweep_per_block(plan) / costs.walk_per_row(plan)
