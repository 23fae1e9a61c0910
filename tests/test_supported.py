import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tabonnx
from support import LABELS, NUMBERS, classes_of, parcels
from tabonnx import ConversionError

X, AMOUNT = parcels(80)
Y = classes_of(AMOUNT)


class Opaque(TransformerMixin, BaseEstimator):
    """No tracer sees through a pickle."""

    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def transform(self, X):
        return pickle.loads(pickle.dumps(X))


class Oracle(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.array([len(pickle.dumps(row)) % 2 for row in X])

    def predict_proba(self, X):
        return np.eye(2)[self.predict(X)]


def pipeline(first, second, last):
    numbers = Pipeline([("first", first), ("scale", StandardScaler())])
    labels = Pipeline([("second", second), ("encode", OneHotEncoder(sparse_output=False))])
    columns = ColumnTransformer([("numbers", numbers, NUMBERS), ("labels", labels, LABELS)])
    return Pipeline([("columns", columns), ("last", last)])


REFUSED = ["columns/numbers/first", "columns/labels/second", "last"]


def test_a_refusal_lists_every_refused_step():
    with pytest.raises(ConversionError) as caught:
        tabonnx.convert(pipeline(Opaque(), Opaque(), Oracle()).fit(X, Y), X)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.step == "'columns/numbers/first' (Opaque)"
    assert list(error.others) == ["'columns/labels/second' (Opaque)", "'last' (Oracle)"]
    assert all(path in str(error) for path in REFUSED)


def test_the_steps_after_a_refused_one_are_tried():
    support = tabonnx.supported(pipeline(Opaque(), Opaque(), Oracle()).fit(X, Y), X)
    routes = {step.path: step.route for step in support.steps}
    assert not support and [step.path for step in support.refused] == REFUSED
    assert routes["columns/numbers/scale"] == routes["columns/labels/encode"] == "tabonnx"
    assert "'last' (Oracle): refused" in str(support) and "Oracle" in support._repr_html_()


@pytest.mark.parametrize("width", [16, 5_000, 2**20])
def test_a_wide_result_does_not_hold_up_the_answer(width):
    original = make_pipeline(HashingVectorizer(n_features=width), LogisticRegression(max_iter=1))
    support = tabonnx.supported(original.fit(X.depot, Y), X.depot)
    assert [step.kind for step in support.refused] == ["HashingVectorizer"]


def test_a_step_that_fails_on_the_sample_ends_the_list():
    (step,) = tabonnx.supported(StandardScaler(), X[NUMBERS]).steps
    assert "NotFittedError" in step.reason


@pytest.mark.parametrize("fitted", [False, True])
def test_a_supported_pipeline(fitted):
    original = pipeline(StandardScaler(), "passthrough", LogisticRegression())
    support = tabonnx.supported(original.fit(X, Y), X) if fitted else tabonnx.supported(original)
    assert support.ok and {step.route for step in support.steps} == {"tabonnx"}
    assert [step.path for step in support.steps] == [
        "columns/numbers/first",
        "columns/numbers/scale",
        "columns/numbers",
        "columns/labels/encode",
        "columns/labels",
        "columns",
        "last",
        "",
    ]


def test_by_class_alone_a_known_refusal_has_its_reason():
    encoder = pytest.importorskip("category_encoders").HashingEncoder()
    support = tabonnx.supported(make_pipeline(HashingVectorizer(), encoder, Opaque()))
    assert [step.route for step in support.steps] == [None, None, "traced", "tabonnx"]
    assert "hash of each label" in support.steps[1].reason


def test_by_class_alone_a_step_that_reads_other_rows_is_refused():
    forecasting = pytest.importorskip("feature_engine.timeseries.forecasting")
    (step,) = tabonnx.supported(forecasting.LagFeatures()).refused
    assert "reads other rows" in step.reason
