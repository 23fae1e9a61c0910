import numpy as np
import pytest
from sklearn import ensemble, linear_model, svm, tree
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tabonnx
from support import LABELS, NUMBERS, assert_same, classes_of, parcels
from tabonnx.runtime import ensembles
from tabonnx.runtime.payback import Payback

X, Y = parcels()
TEST = parcels(200, seed=1)[0]
GAPPY, GAPPY_TEST = parcels(gaps=0.2)[0], parcels(200, seed=1, gaps=0.2)[0]
SMALL = {"n_estimators": 7, "random_state": 0}


def encoded(model, **options):
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer((StandardScaler(), NUMBERS), (one_hot, LABELS), **options)
    return make_pipeline(steps, clone(model))


@pytest.mark.parametrize("labels", [(False, True), ("no", "yes"), (7, 3, 5), (0.0, 1.0, 2.0)])
@pytest.mark.parametrize(
    "model",
    [
        linear_model.LogisticRegression(),
        linear_model.SGDClassifier(loss="log_loss", random_state=0),
        linear_model.SGDClassifier(loss="modified_huber", random_state=0),
        linear_model.RidgeClassifier(),
        linear_model.Perceptron(),
        svm.LinearSVC(),
        tree.DecisionTreeClassifier(random_state=0),
        ensemble.RandomForestClassifier(n_estimators=4, min_samples_leaf=3, random_state=0),
        ensemble.ExtraTreesClassifier(**SMALL),
        ensemble.GradientBoostingClassifier(**SMALL),
        ensemble.GradientBoostingClassifier(init=tree.DecisionTreeClassifier(max_depth=1), **SMALL),
        ensemble.HistGradientBoostingClassifier(max_iter=7),
    ],
    ids=lambda model: type(model).__name__,
)
def test_classifiers(model, labels):
    fitted = encoded(model).fit(X, classes_of(Y, labels))
    converted = assert_same(fitted, X, TEST)
    assert converted.classes_.dtype == converted.predict(TEST).dtype == fitted.classes_.dtype


@pytest.mark.parametrize(
    "model",
    [
        linear_model.Lasso(0.01),
        linear_model.HuberRegressor(),
        linear_model.PoissonRegressor(),
        linear_model.TweedieRegressor(power=0),
        ensemble.GradientBoostingRegressor(loss="huber", init="zero", **SMALL),
        ensemble.GradientBoostingRegressor(init=linear_model.Ridge(), **SMALL),
        ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=7),
        ensemble.HistGradientBoostingRegressor(min_samples_leaf=1000, max_iter=2),
        tree.DecisionTreeRegressor(min_samples_split=1000),
    ],
    ids=lambda model: type(model).__name__,
)
def test_regressors(model):
    assert_same(encoded(model).fit(X, Y), X, TEST)


def test_exponential_loss():
    model = ensemble.GradientBoostingClassifier(loss="exponential", **SMALL)
    assert_same(encoded(model).fit(X, classes_of(Y)), X, TEST)


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (linear_model.LinearRegression(), Y.to_frame()),
        (linear_model.Ridge(), np.c_[Y, -Y]),
        (ensemble.RandomForestRegressor(**SMALL), np.c_[Y, X.price]),
        (ensemble.RandomForestClassifier(**SMALL), np.c_[classes_of(Y, [1, 2, 3]), X.units > 4]),
        (linear_model.RidgeClassifier(), np.c_[classes_of(Y), X.units > 4]),
    ],
)
def test_several_targets(model, targets):
    assert_same(encoded(model).fit(X, targets), X, TEST)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("kind", [ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor])
def test_forests_route_gaps_and_add_up_in_the_same_order(kind, dtype):
    sample, test = GAPPY[NUMBERS].astype(dtype), GAPPY_TEST[NUMBERS].astype(dtype)
    forest = kind(**SMALL).fit(sample, Y)
    np.testing.assert_array_equal(
        assert_same(forest, sample, test).predict(test), forest.predict(test)
    )


@pytest.mark.parametrize("features", ["from_dtype", ["depot", "channel", "units"]])
def test_native_categories_go_by_label(features):
    as_categories = dict.fromkeys(LABELS, "category")
    test = GAPPY_TEST.replace({"depot": {"depot 2": "annex"}}).astype(as_categories)
    sample = GAPPY.astype(as_categories)
    model = ensemble.HistGradientBoostingRegressor(max_iter=20, categorical_features=features)
    assert_same(model.fit(sample, Y), sample, test)


@pytest.mark.parametrize("labels", [None, ("a", "b", "c")])
def test_a_huge_forest_is_walked_to_the_bits_that_onnxruntime_gives(monkeypatch, labels):
    monkeypatch.setattr(ensembles, "_MOST_SPLITS_TO_LOAD", 10)
    monkeypatch.setattr(ensembles, "_MOST_LANES", 1000)
    monkeypatch.setattr(Payback, "use_kernel", lambda *_: False)
    rows, amount = parcels(gaps=0.1)
    kind = ensemble.RandomForestClassifier if labels else ensemble.RandomForestRegressor
    original = kind(9, random_state=0).fit(
        rows[NUMBERS], classes_of(amount, labels) if labels else amount
    )
    model = assert_same(original, rows[NUMBERS])
    assert model.plan.engines.has_huge_trees
    for name, tensor in tabonnx.Model(model.proto, engine="onnxruntime").run(rows).items():
        np.testing.assert_array_equal(model.run(rows)[name], tensor)
