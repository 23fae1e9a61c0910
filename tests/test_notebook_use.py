"""Displays, progress, and a `Model` among scikit-learn's tools."""

import re
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tabonnx
from support import LABELS, NUMBERS, classes_of, parcels
from tabonnx import progress

X, Y = parcels()
LABEL = classes_of(Y, ["no", "yes"])
COLUMNS = make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(), LABELS))
CLASSIFIER = make_pipeline(COLUMNS, LogisticRegression()).fit(X, LABEL)


@pytest.mark.parametrize("name", ["accuracy", "roc_auc", "neg_log_loss", "f1_macro"])
def test_scorers(name):
    model, scorer = tabonnx.convert(CLASSIFIER, X), get_scorer(name)
    assert is_classifier(model)
    assert scorer(model, X, LABEL) == pytest.approx(scorer(CLASSIFIER, X, LABEL), rel=1e-12)


def test_tools_that_expect_an_estimator():
    original = make_pipeline(COLUMNS, Ridge()).fit(X, Y)
    model = tabonnx.convert(original, X)
    assert is_regressor(model)
    assert not hasattr(model, "classes_")
    assert not hasattr(model, "get_feature_names_out")
    ours, theirs = (
        permutation_importance(m, X, Y, scoring="r2", random_state=0) for m in (model, original)
    )
    np.testing.assert_allclose(ours.importances, theirs.importances)


def test_a_converted_transformer_is_a_pipeline_step():
    model = tabonnx.convert(COLUMNS, X)
    assert list(model.feature_names_in_) == list(X)
    assert list(model.get_feature_names_out()) == list(COLUMNS.get_feature_names_out())
    assert cross_val_score(make_pipeline(model, Ridge()), X, Y, cv=2).min() > 0.5


def test_names_and_labels_are_escaped():
    rows = X.rename(columns={"price": "<script>a</script>"})[["<script>a</script>"]]
    steps = make_pipeline(StandardScaler(), LogisticRegression())
    steps.steps[0] = ("<img src=x>", steps[0])
    model = tabonnx.convert(steps.fit(rows, classes_of(Y, ["<b>", "&"])), rows)
    steps[-1].coef_ *= -1
    pages = [
        shown._repr_html_() for shown in (model, model.schema, tabonnx.verify(model, steps, rows))
    ]
    for page in pages:
        assert "&lt;script&gt;" in page
        assert not any(tag in page for tag in ("<script", "<img", "<b>"))
    assert "&lt;img src=x&gt;" in pages[0]


def test_a_report_hands_back_and_plots_the_rows_that_differ():
    scaler = StandardScaler().fit(X[NUMBERS])
    model = tabonnx.convert(scaler, X)
    data = X[NUMBERS].set_axis(X.index + 1000)
    data.loc[data.index[3:], "price"] = scaler.mean_[0]
    scaler.scale_[0] *= 2
    report = tabonnx.verify(model, scaler, data)
    pd.testing.assert_frame_equal(report.differences[NUMBERS], data[:3])
    assert (report.differences.relative_error > 0.01).all()
    figure = pytest.importorskip("matplotlib.figure").Figure()
    bars = report.plot(figure.subplots()).containers
    assert [sum(group.datavalues) for group in bars] == [len(data) - 3, 3]


def test_progress_shows_only_when_slow_and_watched(monkeypatch, capsys):
    def printed():
        tabonnx.convert(CLASSIFIER, X).predict(pd.concat([X] * 400))
        return capsys.readouterr().err

    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(progress, "SECONDS_BEFORE_SHOWN", 0)
    assert not printed()
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shown = printed()
    assert "Converting" in shown
    assert "Scoring" in shown
    monkeypatch.setattr(progress, "SECONDS_BEFORE_SHOWN", 600)
    assert not printed()


def test_a_jobs_summary_displays_as_a_table(tmp_path):
    rows = pd.DataFrame({"<b>size": [1.0, None, 3.0]})
    rows.to_parquet(tmp_path / "rows.parquet")
    model = tabonnx.convert(StandardScaler().fit(rows), rows)
    html = tabonnx.score_file(model, tmp_path / "rows.parquet", tmp_path / "out.csv")._repr_html_()
    assert "Scored 3 rows" in html
    assert re.findall(r"<td[^>]*>([^<]*)", html) == ["&lt;b&gt;size", "1", ""]
