"""A later release of a library is played by today's, with an edit to what it saves or predicts."""

import json
from functools import reduce
from operator import getitem
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import xgboost
from catboost import CatBoost, CatBoostRegressor

import tabonnx
from booster_support import categorized
from support import NUMBERS
from tabonnx_converters.xgboost import objectives

X, AMOUNT = categorized(100, gaps=0)
ROWS = X[NUMBERS].to_numpy()  # which onnxmltools would take, if it were asked
XGBOOST_MODEL = "learner.gradient_booster.model"


def edited(text, path, value):
    document = json.loads(text)
    *parents, key = (int(step) if step.isdigit() else step for step in path.split("."))
    reduce(getitem, parents, document)[key] = value
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    ("path", "value", "name"),
    [
        ("version", [4, 0, 0], "format version 4.0.0"),
        ("novelty", 1, "'novelty'"),
        ("learner.objective.novelty", {}, "'novelty'"),
        ("learner.learner_model_param.novelty", "1", "'novelty'"),
        ("learner.gradient_booster.name", "gbnovel", "'gbnovel'"),
        (f"{XGBOOST_MODEL}.novelty", [], "'novelty' in its saved model"),
        (f"{XGBOOST_MODEL}.trees.1.novelty", [], "'novelty' in its saved trees"),
        (f"{XGBOOST_MODEL}.trees.1.split_type.0", 2, "split_type '2'"),
    ],
)
def test_xgboost_is_refused_by_the_name_of_what_is_new(path, value, name, monkeypatch):
    original = xgboost.XGBRegressor(n_estimators=2, n_jobs=1).fit(ROWS, AMOUNT)
    saved = edited(original.get_booster().save_raw("json"), path, value)
    monkeypatch.setattr(xgboost.Booster, "save_raw", lambda *_, **__: saved)
    with pytest.raises(tabonnx.ConversionError, match=f"{name}.* is not known"):
        tabonnx.convert(original, ROWS)


@pytest.mark.parametrize("links", [objectives.LINKS, {}])
def test_a_link_that_changes_only_far_from_the_sample_is_refused(links, monkeypatch):
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(ROWS, AMOUNT), 2)
    predict = xgboost.Booster.predict

    def never_negative(self, rows, output_margin=False):
        margins = predict(self, rows, output_margin=output_margin)
        return margins if output_margin else np.maximum(margins, 0)

    monkeypatch.setattr(xgboost.Booster, "predict", never_negative)
    monkeypatch.setattr(objectives, "LINKS", links)
    with pytest.raises(tabonnx.ConversionError, match="link of its objective 'reg:squarederror'"):
        tabonnx.convert(booster, ROWS)


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("version=v4", "version=v5", "format version 'v5'"),
        ("\nlabel_index", "\nnovelty\nlabel_index", "'novelty' in its saved header"),
        ("\nshrinkage", "\nnovelty=1\nshrinkage", "'novelty' in its saved trees"),
        ("objective=regression", "objective=regression novelty:2", "'novelty'"),
        ("decision_type=2", "decision_type=18", "decision_type 18"),
    ],
)
def test_lightgbm_is_refused_by_the_name_of_what_is_new(old, new, name, monkeypatch):
    original = lightgbm.LGBMRegressor(n_estimators=2, n_jobs=1, verbose=-1).fit(ROWS, AMOUNT)
    saved = original.booster_.model_to_string().replace(old, new)
    monkeypatch.setattr(lightgbm.Booster, "model_to_string", lambda *_, **__: saved)
    with pytest.raises(tabonnx.ConversionError, match=f"{name}.* is not known"):
        tabonnx.convert(original, ROWS)


@pytest.mark.parametrize(
    ("policy", "path"),
    [
        ("SymmetricTree", "novelty"),
        ("SymmetricTree", "features_info.novelty"),
        ("SymmetricTree", "features_info.float_features.0.nan_value_treatment"),
        ("SymmetricTree", "features_info.ctrs.0.novelty"),
        ("SymmetricTree", "features_info.ctrs.0.elements.0.combination_element"),
        ("SymmetricTree", "oblivious_trees.1.splits.0.split_type"),
        ("Depthwise", "trees.1.left.right.novelty"),
    ],
)
def test_catboost_is_refused_by_the_name_of_what_is_new(policy, path, monkeypatch):
    options = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    original = CatBoostRegressor(5, grow_policy=policy, **options)
    original.fit(X, AMOUNT, cat_features=["depot", "channel"])
    save_model = CatBoost.save_model

    def save_edited(self, name, **options):
        save_model(self, name, **options)
        if self is original:
            Path(name).write_bytes(edited(Path(name).read_bytes(), path, "novelty"))

    monkeypatch.setattr(CatBoost, "save_model", save_edited)
    with pytest.raises(tabonnx.ConversionError, match=r"'novelty'.* is not known"):
        tabonnx.convert(original, X)
