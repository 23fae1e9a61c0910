"""A booster, read from its text form."""

from __future__ import annotations

from typing import Any

import lightgbm
import numpy as np

from tabonnx.graph import Forest, pack_members
from tabonnx_converters.formats import not_known, require_known

ZERO = float(np.float32(1e-35))  # magnitudes up to this count as zero
# A split reads one of three forms of its feature, which lie `n_features` apart.
AS_GIVEN, ZERO_AS_GAP, AS_CODE = range(3)
_NO_GAPS, _ZERO_IS_GAP = 0, 1
_DECISION_TYPES = range(12)  # two flags, under one of three ways to treat gaps
_KNOWN = {
    "header": """average_output feature_infos feature_names label_index max_feature_idx
        monotone_constraints num_class num_tree_per_iteration objective tree_sizes version""",
    "trees": """cat_boundaries cat_threshold decision_type internal_count internal_value
        internal_weight is_linear leaf_coeff leaf_const leaf_count leaf_features leaf_value
        leaf_weight left_child num_cat num_features num_leaves right_child shrinkage split_feature
        split_gain threshold""",
    "options of the objective": "num_class sigmoid sqrt",
}


class Saved:
    """Up to the best iteration, as `predict` uses it."""

    def __init__(self, booster: lightgbm.Booster) -> None:
        text = booster.model_to_string().partition("\nend of trees\n")[0]
        header, *self.trees = (_entries(block) for block in text.split("\nTree="))
        if header["version"] != "v4":
            raise not_known(f"its format version {header['version']!r}")
        self.objective, *words = header.get("objective", "custom").split()
        self.options = dict(word.partition(":")[::2] for word in words)
        for name, part in zip(_KNOWN, (header, self.trees, self.options)):
            require_known(part, name, _KNOWN)
        if len(unknown := np.setdiff1d(self.joined("decision_type", int), _DECISION_TYPES)):
            raise not_known(f"its decision_type {unknown[0]}")
        self.averages = "average_output" in header
        self.n_features = int(header["max_feature_idx"]) + 1
        self.n_outputs = int(header["num_tree_per_iteration"])
        self.n_rounds = len(self.trees) // self.n_outputs
        self.n_leaves = self.joined("num_leaves", int)
        self.has_linear_leaves = any(tree.get("leaf_coeff", "").strip() for tree in self.trees)

    def joined(self, name: str, dtype: Any = float) -> np.ndarray:
        """An entry of all trees, end to end."""
        return np.array(" ".join(tree.get(name, "") for tree in self.trees).split(), dtype)

    def forest(self) -> Forest:
        n_splits = self.n_leaves - 1
        first_split, first_leaf = (np.cumsum(n) - n for n in (n_splits, self.n_leaves))
        tree = np.repeat(np.arange(len(self.trees)), n_splits)
        left, right = (
            np.where(child < 0, child - first_leaf[tree], child + first_split[tree])
            for child in (self.joined("left_child", int), self.joined("right_child", int))
        )
        decision, threshold = self.joined("decision_type", int), self.joined("threshold")
        on_codes, default_left, gaps = decision & 1 > 0, decision & 2 > 0, decision >> 2 & 3
        form = np.select([on_codes, gaps == _ZERO_IS_GAP], [AS_CODE, ZERO_AS_GAP], AS_GIVEN)
        sets = self._sets()
        offsets, members = pack_members(
            {i: sets[tree[i]][int(threshold[i])] for i in np.flatnonzero(on_codes).tolist()},
            len(tree),
        )
        return Forest(
            roots=np.where(n_splits > 0, first_split, ~first_leaf).astype(np.int32),
            targets=np.arange(len(self.trees), dtype=np.int32) % self.n_outputs,
            feature=(self.joined("split_feature", int) + form * self.n_features).astype(np.int32),
            threshold=np.where(on_codes, -np.inf, threshold),
            # A feature that had no gaps in training reads NaN as zero.
            missing_left=np.where(gaps == _NO_GAPS, threshold >= 0, default_left) & ~on_codes,
            left=left.astype(np.int32),
            right=right.astype(np.int32),
            member_offsets=offsets,
            members=members,
            leaf_values=self.constants()[:, None],
            n_outputs=self.n_outputs,
        )

    def constants(self) -> np.ndarray:
        """What each leaf gives, apart from the terms of a linear one."""
        texts = (t["leaf_const" if t.get("is_linear") == "1" else "leaf_value"] for t in self.trees)
        return np.array(" ".join(texts).split(), float)

    def _sets(self) -> list[list[np.ndarray]]:
        """For each tree, the codes in each of its bitsets."""
        found = []
        for tree in self.trees:
            words = np.array(tree.get("cat_threshold", "").split(), "<u4")
            bits = np.unpackbits(words.view(np.uint8), bitorder="little")
            ends = 32 * np.array(tree.get("cat_boundaries", "").split(), int)
            found.append([np.flatnonzero(part) for part in np.split(bits, ends[1:-1])])
        return found


def _entries(block: str) -> dict[str, str]:
    """The first line of a block is its title."""
    return dict(line.partition("=")[::2] for line in block.split("\n")[1:] if line)
