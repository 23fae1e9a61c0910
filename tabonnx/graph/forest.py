"""The one form that every library's trees are read into."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees over float64 features, whose leaves are added up in tree order.

    A reference to a child or a root is a split's index, or `~index` of a leaf. No split or leaf
    is referred to twice. At a split a NaN follows `missing_left`; any other value goes left when
    it is `<= threshold` or, where the split has members, when it is one of them. A feature that
    is tested for membership holds only whole numbers and NaN.
    """

    roots: np.ndarray  # int32, one for each tree
    targets: np.ndarray  # int32, one for each tree: the first output that its leaves add to
    feature: np.ndarray  # int32, one for each split, as are the next four
    threshold: np.ndarray  # float64, never NaN; may be infinite
    missing_left: np.ndarray  # bool
    left: np.ndarray  # int32
    right: np.ndarray  # int32
    member_offsets: np.ndarray  # int64: split i has members[offsets[i]:offsets[i + 1]]
    members: np.ndarray  # int32, none negative
    leaf_values: np.ndarray  # float64, [leaves, width]
    n_outputs: int

    @classmethod
    def from_nodes(
        cls,
        *,
        tree_sizes: ArrayLike,
        feature: ArrayLike,
        threshold: ArrayLike,
        missing_left: ArrayLike,
        left: ArrayLike,
        right: ArrayLike,
        values: ArrayLike,
        members: Mapping[int, Sequence[int] | np.ndarray] | None = None,
        targets: ArrayLike | None = None,
    ) -> Forest:
        """Read the nodes of all trees, laid end to end with each tree's root first.

        `left` and `right` count from the start of their own tree, and `left` is negative at a
        leaf. `values` is `[nodes]` or `[nodes, width]`. `members` maps a node's position in these
        arrays to the codes, at least one, that go left.
        """
        sizes = np.asarray(tree_sizes, np.int64)
        starts = np.cumsum(sizes) - sizes
        is_split = np.asarray(left) >= 0
        reference = np.where(is_split, np.cumsum(is_split) - 1, -np.cumsum(~is_split, dtype=int))
        reference = reference.astype(np.int32)
        start_of_split = np.repeat(starts, sizes)[is_split]
        leaf_values = np.asarray(values, np.float64)[~is_split]
        if leaf_values.ndim == 1:
            leaf_values = leaf_values[:, None]
        first_outputs = np.asarray(np.zeros(len(sizes)) if targets is None else targets, np.int32)
        sets = {int(reference[node]): codes for node, codes in (members or {}).items()}
        offsets, flat_members = pack_members(sets, len(start_of_split))
        return cls(
            roots=reference[starts],
            targets=first_outputs,
            feature=np.asarray(feature)[is_split].astype(np.int32),
            threshold=np.asarray(threshold, np.float64)[is_split],
            missing_left=np.asarray(missing_left)[is_split].astype(bool),
            left=reference[np.asarray(left, np.int64)[is_split] + start_of_split],
            right=reference[np.asarray(right, np.int64)[is_split] + start_of_split],
            member_offsets=offsets,
            members=flat_members,
            leaf_values=leaf_values,
            n_outputs=int(first_outputs.max(initial=0)) + leaf_values.shape[1],
        )

    @property
    def tests_membership(self) -> np.ndarray:
        """For each split, whether it has members instead of a threshold."""
        return np.diff(self.member_offsets) > 0

    def levels(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """From the roots down: the references at each depth, and the tree of each."""
        level, trees = self.roots, np.arange(len(self.roots), dtype=np.int32)
        while len(level):
            yield level, trees
            is_split = level >= 0
            level = np.concatenate([self.left[level[is_split]], self.right[level[is_split]]])
            trees = np.tile(trees[is_split], 2)

    def tree_of_leaf(self) -> np.ndarray:
        """The tree that each leaf belongs to; 0 for a leaf that none refers to."""
        owners = np.zeros(len(self.leaf_values), np.int32)
        for level, trees in self.levels():
            owners[~level[level < 0]] = trees[level < 0]
        return owners


def pack_members(
    sets: Mapping[int, Sequence[int] | np.ndarray], n_splits: int
) -> tuple[np.ndarray, np.ndarray]:
    """`member_offsets` and `members`, from the codes of each split that has some."""
    splits = sorted(sets)
    counts = np.zeros(n_splits + 1, np.int64)
    counts[np.array(splits, np.int64) + 1] = [len(sets[split]) for split in splits]
    members = np.concatenate([np.zeros(0), *(sets[split] for split in splits)])
    return np.cumsum(counts), members.astype(np.int32)


def float32_threshold(threshold: ArrayLike, *, strict: bool = False) -> np.ndarray:
    """The largest float64 `x` for which `float32(x) <= threshold` (with `strict`, `<`).

    This moves a library's cast to float32 into its thresholds, exactly.
    """
    wanted = np.asarray(threshold, np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        nearest = wanted.astype(np.float32)
        too_high = nearest >= wanted if strict else nearest > wanted
        low = np.where(too_high, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        high = np.nextafter(low, np.float32(np.inf))
        # Rounding treats infinity as the power of two after the largest float32.
        ends = np.clip(np.array([low, high], np.float64), -(2.0**128), 2.0**128)
        halfway = (ends[0] + ends[1]) / 2
        edge = np.where(halfway.astype(np.float32) == low, halfway, np.nextafter(halfway, -np.inf))
    return np.where(low == np.inf, np.inf, edge)
