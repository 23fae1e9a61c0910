"""A model's JSON form, and the hashes that CatBoost gives to labels."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import catboost
import numpy as np

from tabonnx_converters.formats import require_known

_TEST = "border cat_feature_index float_feature_index value"
_FEATURE = "feature_id feature_index feature_name flat_feature_index"
_KNOWN = {
    "model": "ctr_data features_info model_info oblivious_trees scale_and_bias trees",
    "features_info": "cat_features_hash categorical_features ctrs float_features",
    "float_features": f"{_FEATURE} borders has_nans nan_value_treatment",
    "nan_value_treatment": "AsFalse AsIs AsTrue",
    "categorical_features": f"{_FEATURE} string_values values",
    "ctrs": """borders ctr_type elements identifier prior_denomerator prior_numerator scale shift
        target_border_idx""",
    "elements": f"{_TEST} combination_element",
    "combination_element": "cat_feature_exact_value cat_feature_value float_feature",
    "tables of statistics": "counter_denominator hash_map hash_stride",
    "oblivious_trees": "leaf_values leaf_weights splits",
    **dict.fromkeys(["trees", "left", "right"], "left right split value weight"),
    **dict.fromkeys(["splits", "split"], f"{_TEST} ctr_target_border_idx split_index split_type"),
    "split_type": "FloatFeature OneHotFeature OnlineCtr",
}


def as_json(model: catboost.CatBoost, pool: catboost.Pool | None = None) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        model.save_model(str(path), format="json", pool=pool)
        saved = json.loads(path.read_bytes())
    require_known(saved, "model", _KNOWN)
    require_known([*(saved.get("ctr_data") or {}).values()], "tables of statistics", _KNOWN)
    return saved


def hashes_of(labels: Sequence[Any]) -> np.ndarray:
    """As signed 32-bit numbers. CatBoost tells them only when it saves a model with a pool."""
    found: dict[str, int] = {}
    spellings = [str(label) for label in labels]
    # It lists one label for each hash, so labels that collide take another turn.
    while rest := [[spelling] for spelling in spellings if spelling not in found]:
        saved = as_json(_smallest_model(), catboost.Pool(rest, cat_features=[0], thread_count=1))
        listed = {e["value"]: e["hash"] for e in saved["features_info"]["cat_features_hash"]}
        if not any(spelling in listed for (spelling,) in rest):
            raise ValueError(f"CatBoost gives no hash for the label {rest[0][0]!r}")
        found |= listed
    return np.array([found[spelling] for spelling in spellings], np.uint32).view(np.int32)


@cache
def _smallest_model() -> catboost.CatBoost:
    model = catboost.CatBoostRegressor(
        iterations=1, depth=1, thread_count=1, logging_level="Silent", allow_writing_files=False
    )
    return model.fit([["a"], ["b"]], [0, 1], cat_features=[0])
