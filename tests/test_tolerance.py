"""What counts as the same answer: by output, in float32, for rows of another width, by engine."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import tabonnx
from tabonnx.runtime.ensembles import CompiledEnsemble

X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), columns=["a", "b"])
MIXED = X.astype({"b": "float32"})


def test_a_float32_column_that_is_widened_loosens_nothing():
    assert tabonnx.convert(Ridge().fit(MIXED, X.a + X.b), MIXED).report.tolerance == 1e-9


def test_each_output_column_has_its_own_tolerance():
    model = tabonnx.convert(lambda df: df * 3, MIXED)
    assert tabonnx.verify(model, lambda df: df * [3, 3 + 3e-6], MIXED).ok
    assert not tabonnx.verify(model, lambda df: df * [3 + 3e-6, 3], MIXED).ok


@pytest.mark.parametrize("original", [MinMaxScaler(), GaussianMixture(2, random_state=0)])
@pytest.mark.parametrize(("fitted", "scored"), [("float64", "float32"), ("float32", "float64")])
def test_verify_reads_rows_as_the_samples_dtypes(original, fitted, scored):
    rows = load_iris().data
    model = tabonnx.convert(original.fit(rows.astype(fitted)), rows.astype(fitted))
    assert tabonnx.verify(model, original, rows.astype(scored)).ok


def test_verify_neither_wraps_nor_cuts_integers():
    def square(df):
        return df * df

    model = tabonnx.convert(square, pd.DataFrame({"n": [1, 2]}))
    for cells in (np.array([100, 3], "int8"), [2.5, np.nan]):
        assert tabonnx.verify(model, square, pd.DataFrame({"n": cells})).ok


def digits():
    rows, labels = load_digits(return_X_y=True)
    rows = rows[:500].astype("float32")
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(rows, labels[:500]), rows


def test_the_originals_own_float32_rounding_is_allowed_and_reported():
    original, rows = digits()
    if original[-1].coef_.dtype != "float32":
        pytest.skip("this scikit-learn fits it in float64")
    report = tabonnx.convert(original, rows).report
    assert report.rounded_rows > 0
    assert report.tolerance < report.worst_rounding < 1e-2
    assert "own float32 rounding" in repr(report)


def test_an_error_of_one_in_ten_thousand_is_not_rounding():
    original, rows = digits()
    model = tabonnx.convert(original, rows, methods="decision_function")
    original[-1].coef_ *= np.float32(1.0001)
    report = tabonnx.verify(model, original, rows)
    assert len(report.differing_rows) > 0.9 * len(rows)
    assert "other rows" not in report.problem


def test_a_broken_tree_kernel_is_caught(monkeypatch):
    forest = RandomForestRegressor(3, random_state=0).fit(X, X.a)
    assert tabonnx.convert(forest, X).report.engines == ("onnxruntime", "numba")
    run = CompiledEnsemble.run
    monkeypatch.setattr(CompiledEnsemble, "run", lambda *args: run(*args) + 1e-6)
    with pytest.raises(tabonnx.VerificationError, match="on the numba engine"):
        tabonnx.convert(forest, X)


def test_a_broken_label_kernel_is_caught_before_it_answers(monkeypatch):
    from tabonnx.runtime.kernel.labels import CompiledLabels

    rows = pd.DataFrame({"word": ["one", "two"] * 100}, dtype="string[pyarrow]")
    proto = tabonnx.convert(lambda df: df.word.map({"one": 1.0, "two": 2.0}), rows).proto
    monkeypatch.setattr(CompiledLabels, "find", lambda self, text: np.zeros(len(text), np.intp))
    with pytest.raises(tabonnx.ModelFileError, match="finds labels wrongly"):
        tabonnx.Model(proto, engine="numba").transform(rows)
