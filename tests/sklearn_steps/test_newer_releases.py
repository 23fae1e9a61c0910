"""What scikit-learn 1.10 added or changed. Whatever earlier releases have runs on those too."""

import numpy as np
import pytest
from sklearn import ensemble, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE, RFECV, SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import SplineTransformer
from xgboost import XGBClassifier

import tabonnx
from support import LABELS, NUMBERS, assert_same, classes_of, parcels
from tabonnx_converters.sklearn import categorical_splits
from tabonnx_converters.sklearn.versions import SKLEARN_VERSION

X, AMOUNT = parcels()
GAPPY = parcels(gaps=0.1)[0]
UNSEEN = parcels(seed=1, gaps=0.1)[0].replace({"shop": "post", 8: 11})
SMALL = {"n_estimators": 3, "max_depth": 6, "random_state": 0}

from_1_10 = pytest.mark.skipif(SKLEARN_VERSION < (1, 10), reason="it came with scikit-learn 1.10")


@from_1_10
@pytest.mark.parametrize("train", [X, GAPPY], ids=["whole", "gaps"])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (tree.DecisionTreeRegressor(random_state=0), AMOUNT),
        (tree.ExtraTreeClassifier(random_state=0), classes_of(AMOUNT, list("abc"))),
        (ensemble.RandomForestClassifier(**SMALL), classes_of(AMOUNT)),
        (ensemble.ExtraTreesRegressor(**SMALL), np.c_[AMOUNT, -AMOUNT]),
    ],
)
def test_trees_that_split_on_categories(model, y, train):
    assert_same(model.set_params(categorical_features=[*LABELS, "units"]).fit(train, y), X, UNSEEN)
    train, test = (f.astype(dict.fromkeys(LABELS, "category")) for f in (train, UNSEEN))
    assert_same(model.set_params(categorical_features="from_dtype").fit(train, y), train[:5], test)


@from_1_10
@pytest.mark.parametrize("kind", [ensemble.BaggingRegressor, ensemble.AdaBoostRegressor])
def test_each_member_has_codes_of_its_own(kind):
    rows = np.c_[X.price, np.arange(len(X)) % 150 * 3]
    member = tree.DecisionTreeRegressor(max_depth=4, categorical_features=[1])
    assert_same(kind(member, n_estimators=3, random_state=0).fit(rows, AMOUNT), rows)


@from_1_10
def test_too_many_labels_in_splits_are_refused(monkeypatch):
    forest = ensemble.ExtraTreesRegressor(**SMALL, categorical_features=["units"])
    forest.fit(X[NUMBERS], AMOUNT)
    monkeypatch.setattr(categorical_splits, "_MOST_CELLS", 10)
    with pytest.raises(tabonnx.ConversionError, match="group the rare labels"):
        tabonnx.convert(forest, X[NUMBERS])


@pytest.mark.parametrize("method", ["sigmoid", pytest.param("temperature", marks=from_1_10)])
@pytest.mark.parametrize("labels", [(0, 1), (0, 1, 2)])
@pytest.mark.parametrize(
    "inner", [GaussianNB(), LogisticRegression(), XGBClassifier(n_estimators=30, n_jobs=1)]
)
def test_calibrating_probabilities_that_are_nearly_certain(inner, labels, method):
    rows, y = X[NUMBERS], classes_of(X.weight + X.units, labels)
    original = CalibratedClassifierCV(inner, method=method, cv=2).fit(rows, y)
    assert_same(original, rows, parcels(3_000, seed=1)[0][NUMBERS] * [1, 5, 1])


@from_1_10
@pytest.mark.parametrize("kind", [RFE, RFECV])
def test_elimination_hands_a_data_frame_on(kind):
    inner = tree.DecisionTreeRegressor(max_depth=4, categorical_features="from_dtype")
    train, test = (f.astype(dict.fromkeys(LABELS, "category")) for f in (GAPPY, UNSEEN))
    assert_same(kind(inner, step=2).fit(train, AMOUNT), train, test, methods="predict")


@from_1_10
def test_a_selector_checks_a_data_frame_that_it_keeps():
    original = SelectKBest(k=2).set_output(transform="pandas").fit(X[NUMBERS], classes_of(AMOUNT))
    with pytest.raises(tabonnx.InputError, match="weight"):
        assert_same(original, X[NUMBERS]).transform(X.assign(weight=np.nan))


@from_1_10
@pytest.mark.parametrize("degree", [1, 3])
@pytest.mark.parametrize("extrapolation", ["constant", "linear", "continue", "periodic", "error"])
def test_splines_of_a_constant_column_are_zero(extrapolation, degree):
    test = X[NUMBERS]
    original = SplineTransformer(degree=degree, extrapolation=extrapolation)
    assert_same(original.fit(test.assign(price=2.5)), test)
