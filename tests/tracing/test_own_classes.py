"""Users' transformers and estimators, and what tracing leaves behind."""

import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, LabelEncoder, OneHotEncoder, StandardScaler
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

import tabonnx
from support import LABELS, NUMBERS, assert_same, classes_of, parcels

X, AMOUNT = parcels(150)
NEW, _ = parcels(150, seed=1)
HIGH = classes_of(AMOUNT, ["low", "high"])


class Fitted(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.fitted_ = True
        return self


class Validated(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.low_, self.high_ = np.percentile(validate_data(self, X), [5, 95], axis=0)
        return self

    def transform(self, X):
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, copy=True)
        for j in range(X.shape[1]):
            column = X[:, j]
            column[column > self.high_[j]] = self.high_[j]
        return self._scaled(np.maximum(X, self.low_))

    def _scaled(self, X):
        X -= self.low_
        return X / self.range_

    @property
    def range_(self):
        return self.high_ - self.low_


class Child(Validated):
    def transform(self, X):
        return np.hstack([super().transform(X), check_array(X)[:, :1]])


class NamedScaler(StandardScaler):
    def transform(self, X, copy=None):
        return pd.DataFrame(super().transform(X, copy=copy), columns=X.columns, index=X.index)


class Wrapping(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.numbers_ = make_pipeline(SimpleImputer(), PCA(2)).fit(X[NUMBERS])
        self.labels_ = OneHotEncoder(sparse_output=False, handle_unknown="ignore").fit(X[LABELS])
        self.channel_ = LabelEncoder().fit(X["channel"])
        self.own_ = Validated().fit(X[NUMBERS])
        return self

    def transform(self, X):
        hot = pd.DataFrame(self.labels_.transform(X[LABELS]), index=X.index)
        hot.columns = self.labels_.get_feature_names_out()
        X = X.copy()
        X[["first", "second"]] = self.numbers_.transform(X[NUMBERS])
        X[NUMBERS] = self.own_.transform(X[NUMBERS])
        X["channel"] = self.channel_.transform(X["channel"])
        return pd.concat([X.drop(columns="depot"), hot], axis=1)


class GroupMedians(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.medians_ = X.groupby("depot")["price"].median()
        self.pairs_ = X.groupby(LABELS)["weight"].mean().to_dict()
        self.common_ = set(X["depot"].value_counts().index[:3])
        return self

    def transform(self, X):
        out = X[["price"]].copy()
        out["price"] = out["price"].fillna(X["depot"].map(self.medians_))
        out["pair"] = X.apply(lambda r: self.pairs_.get((r.depot, r.channel), 0.0), axis=1)
        out["depot"] = np.where(X["depot"].isin(self.common_), X["depot"], "rare")
        out["usual"] = self.medians_.reindex(X["depot"]).to_numpy()
        return out


class Thresholded(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_ = LogisticRegression().fit(X, y)
        self.classes_ = self.inner_.classes_
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)

    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] >= 0.3).astype(int)]


class Cautious(LogisticRegression):
    def predict(self, X):
        return np.where(self.predict_proba(X).max(axis=1) < 0.7, "unsure", super().predict(X))


class LeastSquares(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.weights_ = np.linalg.lstsq(self._design(X), y)[0]
        return self

    @staticmethod
    def _design(X):
        return np.hstack([np.ones((len(X), 1)), np.asarray(X)])

    def predict(self, X):
        return self._design(X).dot(self.weights_).clip(min=0)


class PerChannel(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        groups = X.groupby("channel").groups
        self.models_ = {c: Ridge().fit(X.loc[i, NUMBERS], y[i]) for c, i in groups.items()}
        return self

    def predict(self, X):
        result = np.full(X.shape[0], np.nan)
        for channel, model in self.models_.items():
            rows = X["channel"] == channel
            if rows.any():
                result[rows] = model.predict(X.loc[rows, NUMBERS])
        return result


@pytest.mark.parametrize(
    ("model", "columns", "y"),
    [
        (Validated(), NUMBERS, None),
        (Child(), NUMBERS, None),
        (NamedScaler(), NUMBERS, None),
        (Wrapping(), list(X), None),
        (GroupMedians(), list(X), None),
        (Thresholded(), NUMBERS, HIGH),
        (Cautious(), NUMBERS, HIGH),
        (LeastSquares(), NUMBERS, AMOUNT),
        (PerChannel(), list(X), AMOUNT),
        (FunctionTransformer(np.clip, kw_args={"a_min": 0, "a_max": 5}), NUMBERS, None),
        (FunctionTransformer(lambda X: np.abs(X[:, ::-1]), validate=True), NUMBERS, None),
        (FunctionTransformer(np.tanh).set_output(transform="pandas"), NUMBERS, None),
        (make_pipeline(OneHotEncoder(), FunctionTransformer(lambda X: X.toarray())), LABELS, None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_fitted_state_is_traced(model, columns, y):
    assert_same(model.fit(X[columns], y), X[columns], NEW[columns])


def test_validation_rejects_what_the_original_rejects():
    model = tabonnx.convert(Validated().fit(X[NUMBERS]), X[NUMBERS])
    with pytest.raises(tabonnx.InputError, match="'weight', row 0"):
        model.transform(NEW[NUMBERS].assign(weight=np.nan))


def test_a_function_from_a_notebook_cell_has_no_source_file():
    cell = """
import pandas as pd
from pandas import cut
EDGES = [0, 5, 10, 99]
def helper(s):
    return cut(s, EDGES, labels=False)
def features(df):
    return pd.DataFrame({"band": helper(df.price)})
"""
    scope = {"__name__": "__main__"}
    exec(compile(cell, "<cell 3>", "exec"), scope)
    assert_same(scope["features"], X, NEW)


SEEN = []


class Hoarder(Fitted):
    def __init__(self, fails=False):
        self.fails = fails
        self.history = {"inputs": []}

    def transform(self, X):
        self.last_ = X
        self.history["inputs"].append(X)
        SEEN.append(X)
        return X[["price"]] - (X["price"].mean() if self.fails else 1)


@pytest.mark.parametrize("fails", [False, True])
def test_no_stand_in_is_left_in_the_users_objects(fails):
    model, before = Hoarder(fails), dict(vars(pd)) | dict(vars(np))
    try:
        tabonnx.convert(model, X)
    except tabonnx.ConversionError:
        assert fails
    assert {type(kept) for kept in [model.last_, *model.history["inputs"], *SEEN]} == {pd.DataFrame}
    assert all((vars(pd) | vars(np))[name] is value for name, value in before.items())


def test_other_threads_use_the_model_while_it_is_converted():
    model = Child().fit(X[NUMBERS])
    saved, wanted, results = pickle.dumps(model), model.transform(NEW[NUMBERS]), []

    def convert():
        results.append(tabonnx.convert(model, X[NUMBERS]).transform(NEW[NUMBERS]))

    threads = [threading.Thread(target=convert) for _ in range(3)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        np.testing.assert_array_equal(model.transform(NEW[NUMBERS]), wanted)
        threads[0].join(0.02)
    np.testing.assert_allclose(results, [wanted] * 3, atol=1e-12)
    assert pickle.dumps(model) == saved
