import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import tabonnx
from support import NUMBERS, assert_same, parcels
from tabonnx import graph

X, Y = parcels()


def around(step, last=None):
    inner = Pipeline([("mine", step), ("fill", SimpleImputer()), ("scale", StandardScaler())])
    columns = ColumnTransformer([("numbers", inner, NUMBERS), ("text", OneHotEncoder(), ["depot"])])
    return Pipeline([("columns", columns), ("model", last or Ridge())]).fit(X, Y)


def step_with(transform, convert):
    class Mine(TransformerMixin, BaseEstimator):
        def fit(self, X, y=None):
            self.fitted_ = True
            return self

        def transform(self, X):
            return transform(X)

    tabonnx.converter(Mine)(lambda _, X: convert(X.as_float()))
    return Mine()


def test_a_right_converter_passes():
    model = assert_same(around(step_with(lambda X: X * 2, lambda X: X * 2)), X)
    assert model.report.ok
    assert model.report.probes > 0
    assert ("columns/numbers/mine", "custom") in [(s.path, s.route) for s in model.report.steps]


@pytest.mark.parametrize(
    ("transform", "convert", "told"),
    [
        (lambda X: X * 2, lambda X: X * 2.00001, "the original gives"),
        (lambda X: X.fillna(0), lambda X: X, "=nan"),
        (lambda X: X.clip(upper=1000), lambda X: X, "the original gives"),
        (lambda X: X - X.mean(), lambda F: F - X[NUMBERS].mean().to_numpy(), "other rows"),
    ],
    ids=["everywhere", "on gaps that the sample lacks", "on extremes", "on other batches"],
)
def test_a_wrong_converter_is_caught_and_named(transform, convert, told):
    with pytest.raises(tabonnx.VerificationError, match=told) as caught:
        tabonnx.convert(around(step_with(transform, convert)), X)
    assert caught.value.step == "'columns/numbers/mine' (Mine)"
    assert caught.value.step in str(caught.value)


def test_a_converter_that_is_wrong_only_at_an_edge_is_caught():
    step = step_with(lambda X: (X > 2.123456) * 1.0, lambda X: X.map(lambda x: x >= 2.123456))
    with pytest.raises(tabonnx.ConversionError, match=r"mine.*2\.123456"):
        tabonnx.convert(around(step), X)


def test_a_last_bit_before_a_tree_is_caught_at_its_thresholds():
    rows = X[["price"]]
    step = step_with(lambda X: X, lambda X: X * (1 + 2**-52))
    steps = Pipeline([("mine", step), ("tree", DecisionTreeRegressor())]).fit(rows, Y)
    with pytest.raises(tabonnx.VerificationError, match=r"step 'mine'.*magnifies that.$"):
        tabonnx.convert(steps, rows)


def test_a_last_bit_in_float32_is_refused_with_the_remedy():
    rows = X[["price"]].astype("float32")
    step = step_with(lambda X: X, lambda X: X * (1 + 2**-23))
    steps = Pipeline([("mine", step), ("tree", DecisionTreeRegressor())]).fit(rows, Y)
    with pytest.raises(tabonnx.VerificationError, match=r"step 'mine'.*cast its input to float64"):
        tabonnx.convert(steps, rows)


def test_float32_noise_that_one_sample_row_hides_is_caught():
    rows = pd.DataFrame({"x": 1e6 + np.arange(len(Y)) % 9}, dtype="float32")
    step = step_with(
        lambda X: np.log(X.astype(float)).astype("float32"),
        lambda X: X.map(lambda x: graph.log(x.astype(float) * (1 + 2e-7)).astype(np.float32)),
    )
    steps = Pipeline([("mine", step), ("bayes", GaussianNB())]).fit(rows, np.median(Y) < Y)
    with pytest.raises(tabonnx.VerificationError, match="step 'mine'"):
        tabonnx.convert(steps, rows[:1])


def test_answering_what_the_original_rejects_is_a_difference():
    def strict(X):
        if X.isna().any(axis=None):
            raise ValueError("no gaps, please")
        return X

    with pytest.raises(tabonnx.ConversionError, match=r"mine.*no gaps, please"):
        tabonnx.convert(around(step_with(strict, lambda X: X)), X)
    assert_same(around(step_with(strict, lambda X: X.finite())), X)


def test_rejecting_what_the_original_answers_is_a_difference():
    def picky(X):
        graph.reject(X.values[0] < 0, "it is negative")
        return X

    with pytest.raises(tabonnx.ConversionError, match=r"mine.*the original answers"):
        tabonnx.convert(around(step_with(lambda X: X, picky)), X)


def test_a_subclass_that_overrides_transform_does_not_inherit_the_converter():
    class Renamed(StandardScaler):
        pass

    class Sorted(StandardScaler):
        def transform(self, X):
            return np.sort(super().transform(X), axis=0)

    assert_same(around(Renamed()), X)
    with pytest.raises(tabonnx.ConversionError, match=r"mine' \(Sorted\)"):
        tabonnx.convert(around(Sorted()), X)


def test_verify_names_the_step_that_was_fitted_again(tmp_path):
    original = around(StandardScaler())
    tabonnx.convert(original, X).save(tmp_path / "model.onnx")
    data = parcels(300, seed=2, gaps=0.1)[0]
    report = tabonnx.verify(tmp_path / "model.onnx", original, data)
    assert (report.ok, report.rows, report.differing_rows) == (True, 300, [])
    assert report.worst_error < 1e-12

    original["columns"].named_transformers_["numbers"]["fill"].statistics_[1] += 1
    report = tabonnx.verify(tabonnx.load(tmp_path / "model.onnx"), original, data)
    assert not report.ok
    assert report.differing_rows == list(data.index[data.weight.isna() & data.depot.notna()])
    assert report.step == "'columns/numbers/fill' (SimpleImputer)"


@pytest.mark.parametrize(
    ("model", "sample", "options", "told"),
    [
        (Ridge(), X[NUMBERS], {}, "not fitted"),
        (StandardScaler(), X[["price"]] * 1j, {}, "Column 'price' has dtype complex"),
        (Ridge, X, {}, "pass a fitted estimator"),
        (around(StandardScaler()), X.head(0), {}, "needs rows"),
        (around(StandardScaler()), X.drop(columns="depot"), {}, "depot"),
        (around(StandardScaler()), X, {"methods": ["predict_proba"]}, "predict_proba"),
    ],
)
def test_bad_arguments_are_refused(model, sample, options, told):
    with pytest.raises(tabonnx.ConversionError, match=told):
        tabonnx.convert(model, sample, **options)


def test_a_cell_that_both_refuse_is_no_difference():
    rows = pd.DataFrame({"flag": [True, False, True]})
    encoder = OneHotEncoder().fit(rows)
    model = tabonnx.convert(encoder, rows)
    assert tabonnx.verify(model, encoder, pd.DataFrame({"flag": [0, 1, 2]})).ok
