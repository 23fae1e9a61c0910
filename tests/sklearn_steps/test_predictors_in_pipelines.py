"""Predictors after encoders, and meta-estimators around pipelines and boosters."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn import ensemble, multiclass
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multioutput import ClassifierChain
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

import tabonnx
from support import LABELS, NUMBERS, assert_same, classes_of, operators, parcels

pytestmark = pytest.mark.filterwarnings("ignore")

X, AMOUNT = parcels(200, gaps=0.05)
TEST = parcels(150, seed=1, gaps=0.05)[0]
GRADES = classes_of(AMOUNT, ("low", "fair", "top"))
BOOSTERS = [
    XGBClassifier(n_estimators=4, n_jobs=1),
    LGBMClassifier(n_estimators=4, n_jobs=1, verbose=-1),
]


def encoded(last, sparse=False):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS),
        (OneHotEncoder(handle_unknown="ignore"), LABELS),
        sparse_threshold=float(sparse),
    )
    return make_pipeline(columns, clone(last))


@pytest.mark.parametrize(
    ("last", "sparse"),
    [
        (SVC(probability=True, random_state=0), True),
        (SVC(kernel="linear"), True),
        (KNeighborsClassifier(), True),
        (KNeighborsClassifier(weights="distance"), False),
        (GaussianNB(), False),
        (BernoulliNB(), True),
        (QuadraticDiscriminantAnalysis(reg_param=0.1), False),
        (GaussianMixture(3, covariance_type="diag", random_state=0), False),
        (KMeans(4, random_state=0), True),
        (ensemble.IsolationForest(n_estimators=5, random_state=0), True),
        (ensemble.AdaBoostClassifier(n_estimators=5, random_state=0), True),
        (
            ensemble.BaggingClassifier(LogisticRegression(), 2, max_features=0.6, random_state=0),
            True,
        ),
        (ensemble.StackingClassifier([("svc", SVC())], passthrough=True, cv=2), True),
        (multiclass.OneVsOneClassifier(LogisticRegression()), True),
    ],
)
def test_after_one_hot_encoding(last, sparse):
    assert_same(encoded(last, sparse).fit(X, GRADES), X, TEST)


def test_a_first_layer_looks_labels_up():
    model = encoded(MLPClassifier((20,), max_iter=10, random_state=0)).fit(X, GRADES)
    assert "Equal" not in operators(assert_same(model, X, TEST))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: CalibratedClassifierCV(inner, method="isotonic", cv=2),
        lambda inner: GridSearchCV(inner, {"logisticregression__C": [0.1, 1]}, cv=2),
        lambda inner: multiclass.OneVsRestClassifier(inner),
        lambda inner: ensemble.VotingClassifier([("a", inner), ("b", encoded(SVC()))]),
        lambda inner: ensemble.StackingClassifier([("a", inner), ("b", encoded(SVC()))], cv=2),
        lambda inner: CalibratedClassifierCV(FrozenEstimator(inner.fit(X, GRADES))),
    ],
)
def test_around_a_whole_pipeline(wrap):
    assert_same(wrap(encoded(LogisticRegression())).fit(X, GRADES), X, TEST)


@pytest.mark.parametrize("booster", BOOSTERS, ids=["xgboost", "lightgbm"])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: CalibratedClassifierCV(inner, cv=2),
        lambda inner: CalibratedClassifierCV(inner, method="isotonic", cv=2),
        lambda inner: FixedThresholdClassifier(inner, threshold=0.4),
        lambda inner: ensemble.BaggingClassifier(inner, 2, max_features=2, random_state=0),
        lambda inner: ensemble.StackingClassifier([("trees", inner)], cv=2),
        lambda inner: ensemble.VotingClassifier([("a", inner), ("b", inner)], voting="soft"),
    ],
)
def test_around_a_booster(wrap, booster):
    assert_same(wrap(booster).fit(X[NUMBERS], classes_of(AMOUNT)), X[NUMBERS], TEST[NUMBERS])


@pytest.mark.parametrize(
    "model",
    [
        ensemble.BaggingRegressor(n_estimators=4, max_features=2, random_state=0),
        ensemble.BaggingClassifier(n_estimators=4, max_samples=3, random_state=0),
        ensemble.IsolationForest(n_estimators=4, random_state=0),
    ],
)
def test_trees_become_one_forest_and_route_gaps(model):
    converted = assert_same(model.fit(X[NUMBERS], AMOUNT.round(-1)), X[NUMBERS], TEST[NUMBERS])
    assert operators(converted).count("TreeEnsemble") == 1


@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        KNeighborsClassifier(),
        GaussianNB(),
        KMeans(3, random_state=0),
        GaussianMixture(2, random_state=0),
        MLPClassifier((4,), max_iter=10, random_state=0),
        MLPRegressor(hidden_layer_sizes=(4,), max_iter=10, random_state=0),
        CalibratedClassifierCV(LogisticRegression(), cv=2),
    ],
)
def test_float32_tables(model):
    rows = np.random.default_rng(0).normal(size=(260, 3)).astype(np.float32)
    assert_same(model.fit(rows[:200], classes_of(AMOUNT)), rows[:200], rows[200:])


@pytest.mark.parametrize(
    "model",
    [
        SVC(kernel="precomputed", probability=True, random_state=0),
        multiclass.OneVsOneClassifier(SVC(kernel="precomputed")),
    ],
)
def test_a_kernel_given_as_the_table(model):
    rows = np.random.default_rng(0).normal(size=(50, 3))
    gram = rows @ rows[:30].T
    assert_same(model.fit(gram[:30], GRADES[:30]), gram[:30], gram[30:])


def test_a_narrow_kernel_on_unscaled_columns():
    rows = np.random.default_rng(0).normal(size=(120, 2)) + np.repeat([[0], [1e6]], 60, axis=0)
    assert_same(SVC(gamma=1.0).fit(rows, GRADES[:120]), rows, rows + 0.1)


@pytest.mark.parametrize(("size", "tolerance"), [(1, 1e-9), (1000, 1e-5)])
def test_the_report_shows_when_the_original_has_few_digits(size, tolerance):
    rows = size * np.random.default_rng(0).gamma(2, size=(200, 3))
    assert assert_same(KernelRidge().fit(rows, AMOUNT), rows).report.tolerance == tolerance


def test_processes_of_pairs_have_labels_only():
    rows = X[NUMBERS].dropna()[:60]
    model = GaussianProcessClassifier(multi_class="one_vs_one", optimizer=None)
    model = make_pipeline(StandardScaler(), model).fit(rows, GRADES[:60])
    assert_same(model, rows, methods="predict")


def test_a_chain_after_sparse_columns():
    flags = 1 * np.column_stack([AMOUNT > 40, X.units > 3])
    assert_same(encoded(ClassifierChain(LogisticRegression()), True).fit(X, flags), X, TEST)


class Squashed(TransformerMixin, BaseEstimator):
    def fit(self, y, _=None):
        self.typical_ = np.median(y)
        return self

    def transform(self, y):
        return np.sqrt(y / self.typical_)

    def inverse_transform(self, y):
        return y**2 * self.typical_


@pytest.mark.parametrize(
    "options", [{"func": np.log, "inverse_func": lambda y: np.exp(y)}, {"transformer": Squashed()}]
)
def test_a_target_transformed_by_user_code(options):
    assert_same(TransformedTargetRegressor(encoded(Ridge()), **options).fit(X, AMOUNT), X, TEST)


@pytest.mark.parametrize(
    ("model", "reason"),
    [(CategoricalNB(), "not seen in fitting"), (RadiusNeighborsClassifier(), "within the radius")],
)
def test_rows_on_which_the_original_raises(model, reason):
    converted = tabonnx.convert(model.fit(X[["units"]], GRADES), X[["units"]])
    with pytest.raises(tabonnx.InputError, match=reason):
        converted.predict({"units": [3, 50]})
