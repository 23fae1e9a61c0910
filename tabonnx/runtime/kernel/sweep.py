"""Runs every split of a tree over a whole block of rows, at one bit for each row.

Let `beyond[i]` be the rows whose leaf is number `i` or later. A split over the leaves `low:high`,
whose right side starts at `middle`, is one step:

    beyond[middle] = beyond[high] where the row goes left, else beyond[low]

Plane `b` is the rows whose leaf number has bit `b` clear: the XOR of `beyond[i]` over all multiples
`i` of `2**b`. An oblivious tree needs no steps, because its conditions are its planes.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tabonnx.runtime.kernel.binning import Binning
from tabonnx.runtime.kernel.condition_masks import MaskRecipes, fill_masks, plan_masks
from tabonnx.runtime.kernel.jit import Pointer, address, helper, kernel, smaller
from tabonnx.runtime.kernel.leaves import Leaves, add_leaves, group_size
from tabonnx.runtime.kernel.masks import (
    BLOCK_ROWS,
    MASK_BYTES,
    all_rows,
    choose,
    empty_masks,
    first_mask,
    load,
    no_rows,
    store,
    store_numbers,
    xor,
)
from tabonnx.runtime.kernel.plan import Plan

_MOST_PLANES = 16
MOST_LEAVES = 1 << _MOST_PLANES
_GROUP_TREES = 32
# The padding keeps one row's leaves in different cache sets.
_REACHED_STRIDE = BLOCK_ROWS + 64

_N_FIELDS = 4
_GOES_LEFT, _LOW, _MIDDLE, _HIGH = range(_N_FIELDS)


class _Program(NamedTuple):
    """Masks are given by their place in bytes. Conditions come first, then planes and `beyond`."""

    steps: np.ndarray  # [steps, fields], parents first
    step_offsets: np.ndarray  # for each tree
    planes: np.ndarray  # [trees, bits of a leaf number]
    beyond: int


class Sweep:
    """The quickest way through many rows, unless the trees are huge."""

    def __init__(self, plan: Plan) -> None:
        self._binning, self._leaves = plan.binning, plan.leaves
        self._recipes, condition_places = plan_masks(plan.conditions)
        most_leaves = int(plan.layout.tree_leaves.max(initial=1))
        self._leaf_type = np.min_scalar_type(most_leaves - 1)
        n_planes = 8 * self._leaf_type.itemsize
        beyond = self._recipes.n_masks + n_planes
        self._program = _write_program(plan, condition_places, n_planes, beyond * MASK_BYTES)
        self._n_masks = beyond + most_leaves + 1

    def add_scores(self, X: np.ndarray, scores: np.ndarray) -> None:
        bins = np.empty(BLOCK_ROWS, np.uint32)
        masks = empty_masks(self._n_masks)
        reached = np.empty(_GROUP_TREES * _REACHED_STRIDE, self._leaf_type)
        tables = self._program, self._recipes, self._binning, self._leaves
        _sweep(*tables, X, scores, bins, masks, reached)


def _write_program(
    plan: Plan, condition_places: np.ndarray, n_planes: int, beyond: int
) -> _Program:
    layout = plan.layout
    is_split, in_oblivious = layout.reference >= 0, plan.is_oblivious[layout.tree]

    def goes_left(nodes: np.ndarray) -> np.ndarray:
        return condition_places[plan.conditions.of_split[layout.reference[nodes]]]

    nodes = np.flatnonzero(is_split & ~in_oblivious)
    steps = np.empty((len(nodes), _N_FIELDS), np.uint32)
    steps[:, _GOES_LEFT] = goes_left(nodes)
    steps[:, _LOW] = layout.first_leaf[nodes] * MASK_BYTES
    steps[:, _MIDDLE] = layout.first_leaf[layout.left[nodes] + 1] * MASK_BYTES
    steps[:, _HIGH] = steps[:, _LOW] + layout.n_leaves[nodes] * MASK_BYTES

    # For bits that a tree does not use, `beyond[0]` serves as the plane: it holds all rows.
    bit = np.arange(n_planes)
    is_used = (1 << bit) < layout.tree_leaves[:, None]
    planes = np.where(is_used, beyond - (1 + bit) * MASK_BYTES, beyond).astype(np.uint32)
    leftmost = np.flatnonzero(is_split & in_oblivious & (layout.first_leaf == 0))
    level_bit = np.log2(layout.n_leaves[layout.left[leftmost]]).round().astype(int)
    planes[layout.tree[leftmost], level_bit] = goes_left(leftmost)
    return _Program(steps, np.searchsorted(nodes, layout.node_offsets), planes, beyond)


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
    numbers: np.ndarray,
) -> None:
    masks, reached = first_mask(address(memory, 0)), address(numbers, 0)
    beyond, step_offsets = address(masks, program.beyond), address(program.step_offsets, 0)
    store(beyond, 0, all_rows())
    for first_row in range(0, len(scores), BLOCK_ROWS):
        n_rows = smaller(BLOCK_ROWS, len(scores) - first_row)
        fill_masks(recipes, binning, X, first_row, n_rows, address(bins, 0), masks)
        first_tree = np.int64(0)  # a literal would have the helpers compiled a second time
        while first_tree < len(leaves.targets):
            n_trees = group_size(leaves, first_tree, _GROUP_TREES)
            for tree in range(first_tree, first_tree + n_trees):
                n_steps = step_offsets[tree + 1] - step_offsets[tree]
                if n_steps:
                    steps = address(program.steps, step_offsets[tree] * _N_FIELDS)
                    _fill_planes(steps, n_steps, masks, beyond)
                planes = address(program.planes, tree * program.planes.shape[1])
                store_numbers(
                    address(reached, (tree - first_tree) * _REACHED_STRIDE), masks, planes
                )
            add_leaves(
                leaves, first_tree, n_trees, reached, _REACHED_STRIDE, scores, first_row, n_rows
            )
            first_tree += n_trees


@helper
def _fill_planes(steps: Pointer, n_steps: int, masks: Pointer, beyond: Pointer) -> None:
    """Leave a tree's planes just before `beyond`, the lowest bit's nearest."""
    end = (n_steps + 1) * MASK_BYTES
    store(beyond, end, no_rows())
    for index in range(n_steps):
        step = address(steps, index * _N_FIELDS)
        goes_left = load(masks, step[_GOES_LEFT])
        rows = choose(goes_left, load(beyond, step[_HIGH]), load(beyond, step[_LOW]))
        store(beyond, step[_MIDDLE], rows)

    bit = 0
    while n_steps >> bit > 1:
        bit += 1
    # Each plane adds the odd multiples to the one above, which holds the even ones.
    plane = all_rows()
    while bit >= 0:
        place = MASK_BYTES << bit
        while place < end:
            plane = xor(plane, load(beyond, place))
            place += 2 * MASK_BYTES << bit
        store(beyond, -(1 + bit) * MASK_BYTES, plane)
        bit -= 1
