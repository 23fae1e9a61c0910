"""A booster, read from its JSON form."""

from __future__ import annotations

import json
from functools import cached_property
from typing import Any

import numpy as np
import xgboost

from tabonnx import graph
from tabonnx.graph import Forest
from tabonnx_converters.formats import not_known, require_known

XGBOOST_VERSION = tuple(int(part) for part in xgboost.__version__.split(".")[:2])
_NEWEST_FORMAT = 3
_KNOWN = {
    "booster": "learner version",
    "learner": """attributes feature_names feature_types gradient_booster learner_model_param
        objective""",
    "learner_model_param": "base_score boost_from_average num_class num_feature num_target",
    "objective": """name aft_loss_param expectile_loss_param lambdarank_param
        poisson_regression_param pseudo_huber_param quantile_loss_param reg_loss_param
        softmax_multiclass_param ti+ tj- tweedie_regression_param""",
    "gradient_booster": "gbtree model name weight_drop",
    "gbtree": "model name",
    "model": """boosted_rounds cats gbtree_model_param iteration_indptr tree_info trees weight_drop
        weights""",
    "gbtree_model_param": "num_parallel_tree num_trees",
    "cats": "enc feature_segments sorted_idx",
    "enc": "offsets type utf8_bytes values",
    "trees": """base_weights categories categories_nodes categories_segments categories_sizes
        default_left id leaf_weights left_children loss_changes parents right_children
        split_conditions split_indices split_type sum_hessian tree_param""",
    "split_type": "0 1",
    "tree_param": "num_deleted num_feature num_nodes size_leaf_vector",
}
_LEAF_ENTRIES = ("split_conditions", "base_weights", "leaf_weights")


class Saved:
    """The first `rounds` rounds of a booster; by default, all."""

    def __init__(self, booster: xgboost.Booster, rounds: int | None = None) -> None:
        self._document = json.loads(booster.save_raw("json"))
        if (version := self._document["version"])[0] > _NEWEST_FORMAT:
            raise not_known(f"its format version {'.'.join(map(str, version))}")
        require_known(self._document, "booster", _KNOWN)
        learner = self._document["learner"]
        self.objective: str = learner["objective"]["name"]
        self.n_features: int = booster.num_features()
        self._booster = learner["gradient_booster"]
        if self._booster["name"] not in ("gbtree", "dart", "gblinear"):
            raise not_known(f"its booster {self._booster['name']!r}")
        self.is_linear: bool = self._booster["name"] == "gblinear"
        self._model = self._booster.get("gbtree", self._booster)["model"]
        end = None if rounds is None or self.is_linear else self._model["iteration_indptr"][rounds]
        self._trees = self._model.get("trees", [])[:end]

    @property
    def label_tables(self) -> list[dict[str, Any]]:
        """One for each feature, or none: labels are kept since XGBoost 3.1."""
        return self._model.get("cats", {}).get("enc", [])

    @property
    def label_order(self) -> list[np.ndarray]:
        """For each feature, the codes in the order in which XGBoost searches their labels."""
        cats = self._model["cats"]
        return np.split(np.array(cats["sorted_idx"], int), cats["feature_segments"][1:-1])

    @property
    def weights(self) -> np.ndarray:
        """Of gblinear: `[features, outputs]`."""
        return np.array(self._model["weights"], np.float32).reshape(self.n_features + 1, -1)[:-1]

    def intercept(self) -> np.ndarray:
        """The margins of a row of gaps, less what trees add.

        XGBoost is asked, since the way from `base_score` to a margin changes between versions.
        """
        return self._stump.predict(self._gaps(1), output_margin=True).reshape(-1)

    def link_near(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Margins near these `[N, outputs]`, and the predictions that XGBoost makes of them."""
        rows = self._gaps(len(offsets), base_margin=offsets)
        return self._stump.predict(rows, output_margin=True), self._stump.predict(rows)

    def _gaps(self, n_rows: int, base_margin: np.ndarray | None = None) -> xgboost.DMatrix:
        cells = np.full((n_rows, self.n_features), np.nan, np.float32)
        return xgboost.DMatrix(cells, base_margin=base_margin, nthread=1)

    @cached_property
    def _stump(self) -> xgboost.Booster:
        """The booster with nothing left for its trees to add."""
        booster = self._booster
        if self._trees:  # without any, it would count as unfitted and skip the link
            first = self._trees[0]
            zeros = {name: [0.0] * len(first[name]) for name in _LEAF_ENTRIES if name in first}
            model = {
                "gbtree_model_param": {"num_trees": "1", "num_parallel_tree": "1"},
                "trees": [{**first, **zeros}],
                "tree_info": [0],
                "iteration_indptr": [0, 1],
            }
            booster = {"name": "gbtree", "model": model}
        learner = {**self._document["learner"], "gradient_booster": booster}
        unnamed = {**learner, "feature_names": [], "feature_types": []}
        text = json.dumps({**self._document, "learner": unnamed})
        return xgboost.Booster({"nthread": 1}, model_file=bytearray(text.encode()))

    def forest(self, *, in_place: bool) -> Forest | None:
        """With the intercept in the first leaves. A split on codes reads `n_features` further."""
        if not self._trees:
            return None
        sizes = np.array([len(tree["left_children"]) for tree in self._trees])
        left, right = self._joined("left_children", int), self._joined("right_children", int)
        condition = self._joined("split_conditions", np.float32)
        on_codes = self._joined("split_type", bool) & (left >= 0)
        # XGBoost sends members right, and nothing is less than minus infinity.
        swapped = on_codes | ((condition == -np.inf) & (left >= 0))
        below = graph.float32_threshold(condition, strict=True)
        targets = np.array(self._model["tree_info"][: len(sizes)])
        return Forest.from_nodes(
            tree_sizes=sizes,
            feature=self._joined("split_indices", int) + self.n_features * on_codes,
            threshold=np.select([on_codes, swapped], [-np.inf, np.inf], below),
            missing_left=self._joined("default_left", bool) ^ swapped,
            left=np.where(swapped, right, left),
            right=np.where(swapped, left, right),
            values=np.concatenate(self._leaves(targets, in_place)),
            members=self._members(np.cumsum(sizes) - sizes),
            targets=targets,
        )

    def _joined(self, name: str, dtype: Any) -> np.ndarray:
        return np.concatenate([np.array(tree[name], dtype) for tree in self._trees])

    def _members(self, starts: np.ndarray) -> dict[int, list[int]]:
        return {
            start + node: tree["categories"][first : first + count]
            for start, tree in zip(starts.tolist(), self._trees)
            for node, first, count in zip(
                tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"]
            )
            if count and tree["left_children"][node] >= 0
        }

    def _leaves(self, targets: np.ndarray, in_place: bool) -> list[np.ndarray]:
        intercept = self.intercept()
        leaves = [_node_values(tree) for tree in self._trees]
        # XGBoost 3.4 moved the weights of dart into the model.
        weights = self._model.get("weight_drop") or self._booster.get("weight_drop", [])
        # In place, dart before 3.3 scores each tree on top of the intercept, then takes that off.
        shifted = in_place and self._booster["name"] == "dart"
        for i, weight in enumerate(weights[: len(leaves)]):
            offset = intercept[targets[i] :][: leaves[i].shape[1]] * shifted
            leaves[i] = (leaves[i] + offset - offset) * np.float32(weight)
        for target, first in zip(*np.unique(targets, return_index=True)):
            leaves[first] = leaves[first] + intercept[target:][: leaves[first].shape[1]]
        return leaves


def _node_values(tree: dict[str, Any]) -> np.ndarray:
    """`[nodes, width]`, of which only the rows of leaves count."""
    width = int(tree["tree_param"]["size_leaf_vector"])
    if width <= 1:
        return np.array(tree["split_conditions"], np.float32)[:, None]
    if "leaf_weights" not in tree:  # before XGBoost 3.2
        return np.array(tree["base_weights"], np.float32).reshape(-1, width)
    rows = np.array(tree["leaf_weights"], np.float32).reshape(-1, width)
    return rows.take(tree["right_children"], axis=0, mode="clip")
