"""An objective that a later release adds is played by one that is taken out of our tables."""

import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from xgboost import XGBClassifier, XGBRegressor

import tabonnx
from booster_support import categorized, thresholds_of, with_edges
from support import NUMBERS, assert_same, classes_of
from tabonnx_converters.lightgbm import objectives as lightgbm_objectives
from tabonnx_converters.xgboost import objectives as xgboost_objectives

X, AMOUNT = categorized()
ROWS = X[NUMBERS].to_numpy()
XGBOOST = {"n_estimators": 4, "max_depth": 3, "n_jobs": 1}
LIGHTGBM = {**XGBOOST, "verbose": -1}

pytest.importorskip("skl2onnx", exc_type=ImportError)  # onnxmltools imports it to convert
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def forget_objectives(monkeypatch):
    monkeypatch.setattr(lightgbm_objectives, "LINKS", {})
    monkeypatch.setattr(xgboost_objectives, "LINKS", {})


@pytest.mark.parametrize(
    ("original", "y", "method"),
    [
        (XGBRegressor(**XGBOOST), AMOUNT, "predict"),
        (XGBClassifier(**XGBOOST), classes_of(AMOUNT), "predict_proba"),
        (LGBMRegressor(**LIGHTGBM, objective="poisson"), AMOUNT, "predict"),
        (LGBMClassifier(**LIGHTGBM), classes_of(AMOUNT, list("abc")), "predict"),
    ],
)
def test_onnxmltools_gets_a_try(original, y, method, monkeypatch):
    test = with_edges(ROWS, thresholds_of(tabonnx.convert(original.fit(ROWS, y), ROWS)))
    forget_objectives(monkeypatch)
    model = assert_same(original, ROWS, test, methods=method)
    assert [step.route for step in model.report.steps] == ["onnxmltools"]


@pytest.mark.parametrize(
    ("options", "rows", "reason"),
    [({"linear_tree": True}, ROWS, "wrong on the sample"), ({}, X, "categories")],
)
def test_what_it_gets_wrong_is_refused(options, rows, reason, monkeypatch):
    forget_objectives(monkeypatch)
    with pytest.raises(tabonnx.ConversionError, match=f"objective 'regression'.*{reason}"):
        tabonnx.convert(LGBMRegressor(**LIGHTGBM, **options).fit(rows, AMOUNT), rows)
