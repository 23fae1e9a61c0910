"""Runs every split of a tree over a whole block of rows, at one bit for each row.

Let `beyond[i]` be the rows whose leaf is number `i` or later. A split over the leaves `low:high`,
whose right side starts at `middle`, is one step:

    beyond[middle] = beyond[high] where the row goes left, else beyond[low]

Plane `b` is the rows whose leaf number has bit `b` clear: the XOR of `beyond[i]` over all multiples
`i` of `2**b`. An oblivious tree needs no steps, because its conditions are its planes.

A step waits for its parent's result, so the steps of a bundle of trees are taken level by level.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tabonnx.runtime.kernel.binning import Binning
from tabonnx.runtime.kernel.condition_masks import MaskRecipes, fill_masks, plan_masks
from tabonnx.runtime.kernel.jit import Bound, Pointer, address, helper, kernel, smaller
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
from tabonnx.runtime.kernel.ragged import offsets_of

_MOST_PLANES = 16
MOST_LEAVES = 1 << _MOST_PLANES
_GROUP_TREES = 32
_BUNDLE_LEAVES = 256  # whose masks stay in the nearest cache
# The padding keeps one row's leaves in different cache sets.
_REACHED_STRIDE = BLOCK_ROWS + 64

_N_FIELDS = 4
_GOES_LEFT, _LOW, _MIDDLE, _HIGH = range(_N_FIELDS)


class _Program(NamedTuple):
    """Masks are given by their place in bytes: conditions, planes, no rows, all rows, `beyond`."""

    steps: np.ndarray  # [steps, fields], parents first
    step_offsets: np.ndarray  # for each tree; a bundle's steps are all with its first
    beyond: np.ndarray  # [trees, 2]: the place of a tree's `beyond[0]`, and its number of steps
    planes: np.ndarray  # [trees, bits of a leaf number]
    no_rows: int


class Sweep:
    """The quickest way through many rows, unless the trees are huge."""

    def __init__(self, plan: Plan) -> None:
        recipes, condition_places = plan_masks(plan.conditions)
        most_leaves = int(plan.layout.tree_leaves.max(initial=1))
        self._leaf_type = np.min_scalar_type(most_leaves - 1)
        n_planes = 8 * self._leaf_type.itemsize
        after_planes = (recipes.n_masks + n_planes) * MASK_BYTES
        program = _write_program(plan, condition_places, n_planes, after_planes)
        self._sweep = Bound(_sweep, program, recipes, plan.binning, plan.leaves)
        self._n_masks = after_planes // MASK_BYTES + 2 + _BUNDLE_LEAVES + most_leaves

    def add_scores(self, X: np.ndarray, scores: np.ndarray) -> None:
        bins = np.empty(BLOCK_ROWS, np.uint32)
        masks = empty_masks(self._n_masks)
        reached = np.empty(_GROUP_TREES * _REACHED_STRIDE, self._leaf_type)
        self._sweep(X, scores, bins, masks, reached)


def _write_program(plan: Plan, condition_places: np.ndarray, n_planes: int, none: int) -> _Program:
    layout, every = plan.layout, none + MASK_BYTES
    is_split, in_oblivious = layout.reference >= 0, plan.is_oblivious[layout.tree]

    def goes_left(nodes: np.ndarray) -> np.ndarray:
        return condition_places[plan.conditions.of_split[layout.reference[nodes]]]

    n_steps = np.where(plan.is_oblivious, 0, layout.tree_leaves - 1)
    step_offsets = offsets_of(n_steps)
    bundles, in_bundle = np.divmod(step_offsets[:-1], _BUNDLE_LEAVES)
    beyond = every + in_bundle * MASK_BYTES
    bundle_ends = step_offsets[np.searchsorted(bundles, bundles, "right")]

    nodes = np.flatnonzero(is_split & ~in_oblivious)
    nodes = nodes[np.lexsort([layout.depth[nodes], bundles[layout.tree[nodes]]])]
    tree, low = layout.tree[nodes], layout.first_leaf[nodes]
    high = low + layout.n_leaves[nodes]
    steps = np.empty((len(nodes), _N_FIELDS), np.uint32)
    steps[:, _GOES_LEFT] = goes_left(nodes)
    steps[:, _LOW] = np.where(low == 0, every, beyond[tree] + low * MASK_BYTES)
    steps[:, _MIDDLE] = beyond[tree] + layout.first_leaf[layout.left[nodes] + 1] * MASK_BYTES
    steps[:, _HIGH] = np.where(high > n_steps[tree], none, beyond[tree] + high * MASK_BYTES)

    bit = np.arange(n_planes)
    is_used = (1 << bit) < layout.tree_leaves[:, None]
    planes = np.where(is_used, none - (1 + bit) * MASK_BYTES, every).astype(np.uint32)
    leftmost = np.flatnonzero(is_split & in_oblivious & (layout.first_leaf == 0))
    level_bit = np.log2(layout.n_leaves[layout.left[leftmost]]).round().astype(int)
    planes[layout.tree[leftmost], level_bit] = goes_left(leftmost)
    return _Program(
        steps, np.append(0, bundle_ends), np.column_stack([beyond, n_steps]), planes, none
    )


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
    after_planes, step_offsets = address(masks, program.no_rows), address(program.step_offsets, 0)
    store(after_planes, 0, no_rows())
    store(after_planes, MASK_BYTES, all_rows())
    for first_row in range(0, len(scores), BLOCK_ROWS):
        n_rows = smaller(BLOCK_ROWS, len(scores) - first_row)
        fill_masks(recipes, binning, X, first_row, n_rows, address(bins, 0), masks)
        first_tree = np.int64(0)  # a literal would have the helpers compiled a second time
        while first_tree < len(leaves.targets):
            n_trees = group_size(leaves, first_tree, _GROUP_TREES)
            for tree in range(first_tree, first_tree + n_trees):
                for index in range(step_offsets[tree], step_offsets[tree + 1]):
                    step = address(program.steps, index * _N_FIELDS)
                    high, low = load(masks, step[_HIGH]), load(masks, step[_LOW])
                    store(masks, step[_MIDDLE], choose(load(masks, step[_GOES_LEFT]), high, low))
                beyond = address(program.beyond, 2 * tree)
                if beyond[1]:
                    _fill_planes(address(masks, beyond[0]), beyond[1], after_planes)
                planes = address(program.planes, tree * program.planes.shape[1])
                store_numbers(
                    address(reached, (tree - first_tree) * _REACHED_STRIDE), masks, planes
                )
            add_leaves(
                leaves, first_tree, n_trees, reached, _REACHED_STRIDE, scores, first_row, n_rows
            )
            first_tree += n_trees


@helper
def _fill_planes(beyond: Pointer, n_steps: int, after_planes: Pointer) -> None:
    """Leave a tree's planes just before `after_planes`, the lowest bit's nearest."""
    end = (n_steps + 1) * MASK_BYTES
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
        store(after_planes, -(1 + bit) * MASK_BYTES, plane)
        bit -= 1
