"""A converter stands for its library's methods, and not for those that replace them."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tabonnx
from support import NUMBERS, assert_same, classes_of, parcels

TABLE, AMOUNT = parcels(60)
X = TABLE[NUMBERS]


def test_a_scoring_method_that_is_replaced_on_the_instance_is_traced():
    model = Ridge().fit(X, AMOUNT)
    plain = model.predict
    model.predict = lambda rows: np.minimum(plain(rows), 1e4)
    assert_same(make_pipeline(model), X, X * 1e4)


def test_a_method_that_is_replaced_on_a_member_is_refused():
    forest = RandomForestRegressor(3, max_depth=2, n_jobs=2, random_state=0).fit(X, AMOUNT)
    plain = forest.estimators_[1].predict
    forest.estimators_[1].predict = lambda rows, **options: plain(rows, **options).clip(max=1e9)
    with pytest.raises(tabonnx.ConversionError, match="DecisionTreeRegressor's method `predict`"):
        tabonnx.convert(forest, X)


def test_a_private_method_of_a_subclass_is_refused():
    class Aliased(OneHotEncoder):
        def _check_X(self, X, **options):
            return super()._check_X(X.replace({"www": "web"}), **options)

    with pytest.raises(tabonnx.ConversionError, match="`_check_X`"):
        tabonnx.convert(Aliased().fit(TABLE[["channel"]]), TABLE[["channel"]])


def test_a_parents_method_that_calls_an_overridden_one_is_refused():
    class Floored(RandomForestClassifier):
        def predict_proba(self, X):
            return np.maximum(super().predict_proba(X), 1e-9)

    model = Floored(3, max_depth=2, random_state=0).fit(X, classes_of(AMOUNT))
    assert_same(model, X, methods="predict_proba")
    with pytest.raises(tabonnx.ConversionError, match="`predict_proba`"):
        tabonnx.convert(model, X, methods="predict")


def test_a_patch_to_a_librarys_class_is_refused(monkeypatch):
    plain = Ridge._decision_function
    monkeypatch.setattr(Ridge, "_decision_function", lambda *args: plain(*args).clip(max=1e99))
    with pytest.raises(tabonnx.ConversionError, match="`_decision_function`"):
        tabonnx.convert(Ridge().fit(X, AMOUNT), X)


def test_methods_that_scoring_does_not_go_through_may_be_replaced():
    class Scaler(StandardScaler):
        def _reset(self):
            super()._reset()

        def get_feature_names_out(self, names=None):
            return np.char.upper(super().get_feature_names_out(names).astype(str))

    class Classifier(LogisticRegression):
        def fit(self, X, y):
            return super().fit(X, y)

    steps = make_pipeline(Scaler().set_output(transform="pandas"), Classifier())
    steps.score = lambda X, y: 1.0
    assert_same(steps.fit(X, classes_of(AMOUNT)), X)
