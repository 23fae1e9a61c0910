"""Runs every split of a tree over a whole block of rows, at one bit for each row.

Let `beyond[i]` be the rows whose leaf is number `i` or later. A split over the leaves
`low:high`, whose right side starts at `middle`, gives

    beyond[middle] = beyond[high] ^ (beyond[low] ^ beyond[high]) & ~goes_left

and bit `b` of a row's leaf number is the XOR of `beyond[i]` over all multiples `i` of `2**b`.
In an oblivious tree, which asks one question on each level, the answers are those bits already.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tabonnx.runtime.kernel.binning import Binning
from tabonnx.runtime.kernel.condition_masks import MaskRecipes, fill_masks, plan_masks
from tabonnx.runtime.kernel.jit import Pointer, address, helper, kernel
from tabonnx.runtime.kernel.leaves import Leaves, add_leaves, group_size
from tabonnx.runtime.kernel.masks import (
    BLOCK_ROWS,
    MASK_BYTES,
    all_rows,
    empty_masks,
    load,
    no_rows,
    store,
    store_numbers,
    without,
    xor,
)
from tabonnx.runtime.kernel.plan import Plan

_N_PLANES = 16
MOST_LEAVES = 1 << _N_PLANES
_GROUP_TREES = 16
# The padding keeps one row's leaves in different cache sets.
_REACHED_STRIDE = BLOCK_ROWS + 64

# Places of masks, in bytes.
_STEP = np.dtype([(name, np.uint32) for name in ("goes_left", "low", "middle", "high")])


class _Program(NamedTuple):
    steps: np.ndarray  # one for each split, parents first; in an oblivious tree, for each level
    step_offsets: np.ndarray  # for each tree
    is_oblivious: np.ndarray


class Sweep:
    """The quickest way through many rows, unless the trees are huge."""

    def __init__(self, plan: Plan) -> None:
        self._binning, self._leaves = plan.binning, plan.leaves
        self._recipes, mask_places = plan_masks(plan.conditions)
        self._program = _write_program(plan, mask_places)
        most_leaves = int(plan.layout.tree_leaves.max(initial=1))
        self._n_masks = self._recipes.n_masks + _N_PLANES + most_leaves + 1
        self._leaf_type = np.min_scalar_type(most_leaves - 1)

    def add_scores(self, X: np.ndarray, scores: np.ndarray) -> None:
        bins = np.empty(BLOCK_ROWS, np.uint32)
        reached = np.empty(_GROUP_TREES * _REACHED_STRIDE, self._leaf_type)
        masks = empty_masks(self._n_masks)
        _sweep(
            self._program,
            self._recipes,
            self._binning,
            self._leaves,
            X,
            scores,
            bins,
            masks,
            reached,
        )


def _write_program(plan: Plan, mask_places: np.ndarray) -> _Program:
    layout = plan.layout
    is_repeat = plan.is_oblivious[layout.tree] & (layout.first_leaf > 0)
    nodes = np.flatnonzero((layout.reference >= 0) & ~is_repeat)
    steps = np.empty(len(nodes), _STEP)
    steps["goes_left"] = mask_places[plan.conditions.of_split[layout.reference[nodes]]]
    steps["low"] = layout.first_leaf[nodes] * MASK_BYTES
    steps["middle"] = layout.first_leaf[layout.left[nodes] + 1] * MASK_BYTES
    steps["high"] = steps["low"] + layout.n_leaves[nodes] * MASK_BYTES
    return _Program(steps, np.searchsorted(nodes, layout.node_offsets), plan.is_oblivious)


@kernel
def _sweep(
    program: _Program,
    recipes: MaskRecipes,
    binning: Binning,
    leaves: Leaves,
    X: np.ndarray,
    scores: np.ndarray,
    bins: np.ndarray,
    memory: np.ndarray,
    reached: np.ndarray,
) -> None:
    masks = address(memory, 0)
    n_masks = recipes.bin_offsets[-1] + len(recipes.term_offsets) - 1
    planes = address(masks, n_masks * MASK_BYTES)
    beyond = address(planes, _N_PLANES * MASK_BYTES)
    store(beyond, 0, all_rows())
    for first_row in range(0, len(scores), BLOCK_ROWS):
        n_left = len(scores) - first_row
        n_rows = n_left if n_left < BLOCK_ROWS else BLOCK_ROWS
        fill_masks(recipes, binning, X, first_row, n_rows, address(bins, 0), masks)
        first_tree = np.int64(0)
        while first_tree < len(leaves.targets):
            n_trees = group_size(leaves, first_tree, _GROUP_TREES)
            for tree in range(n_trees):
                _fill_planes(
                    program, first_tree + tree, masks, beyond, planes, 8 * reached.itemsize
                )
                store_numbers(address(reached, tree * _REACHED_STRIDE), planes)
            add_leaves(
                leaves,
                first_tree,
                n_trees,
                address(reached, 0),
                _REACHED_STRIDE,
                scores,
                first_row,
                n_rows,
            )
            first_tree += n_trees


@helper
def _fill_planes(
    program: _Program, tree: int, masks: Pointer, beyond: Pointer, planes: Pointer, n_planes: int
) -> None:
    """Leave in plane `b` the rows whose leaf number has bit `b` set."""
    first_step = program.step_offsets[tree]
    n_steps = program.step_offsets[tree + 1] - first_step
    steps = program.steps
    if program.is_oblivious[tree]:
        for bit in range(n_steps):
            goes_left = load(masks, steps[np.uint64(first_step + n_steps - 1 - bit)].goes_left)
            store(planes, bit * MASK_BYTES, xor(all_rows(), goes_left))
        for bit in range(n_steps, n_planes):
            store(planes, bit * MASK_BYTES, no_rows())
        return

    end = (n_steps + 1) * MASK_BYTES
    store(beyond, end, no_rows())
    for index in range(n_steps):
        step = steps[np.uint64(first_step + index)]
        past_split = load(beyond, step.high)
        in_split = xor(load(beyond, step.low), past_split)
        store(beyond, step.middle, xor(past_split, without(in_split, load(masks, step.goes_left))))

    # The plane above already holds the even multiples.
    plane = no_rows()
    for bit in range(n_planes - 1, -1, -1):
        place = MASK_BYTES << bit
        while place < end:
            plane = xor(plane, load(beyond, place))
            place += 2 * MASK_BYTES << bit
        store(planes, bit * MASK_BYTES, plane)
