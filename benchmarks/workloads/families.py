"""One or more models from each family of converters, beside the original, on few and many rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import category_encoders
import numpy as np
import skrub
from feature_engine.encoding import RareLabelEncoder
from feature_engine.outliers import Winsorizer
from imblearn.ensemble import BalancedRandomForestClassifier
from sklearn import (
    calibration,
    cluster,
    compose,
    covariance,
    cross_decomposition,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_selection,
    gaussian_process,
    impute,
    kernel_approximation,
    kernel_ridge,
    linear_model,
    manifold,
    mixture,
    multiclass,
    naive_bayes,
    neighbors,
    preprocessing,
    svm,
    tree,
)
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.pipeline import make_pipeline

from benchmarks import tables
from benchmarks.harness import Result, race, workload, worst_size
from benchmarks.peers import converted

SIZES = (20_000, 100)
_FITTED_ROWS = 1_000

_LOGISTIC, _TREE = linear_model.LogisticRegression(), tree.DecisionTreeClassifier(max_depth=8)
_MEMBERS = [("logistic", _LOGISTIC), ("tree", _TREE), ("bayes", naive_bayes.GaussianNB())]

TRANSFORMERS = [
    preprocessing.RobustScaler(),
    preprocessing.Normalizer(),
    preprocessing.KBinsDiscretizer(20),
    preprocessing.PolynomialFeatures(),
    preprocessing.SplineTransformer(),
    preprocessing.PowerTransformer(),
    preprocessing.QuantileTransformer(output_distribution="normal"),
    feature_selection.SelectKBest(k=3),
    decomposition.PCA(3),
    decomposition.KernelPCA(3, kernel="rbf"),
    decomposition.LatentDirichletAllocation(3, max_iter=2),
    decomposition.MiniBatchDictionaryLearning(4, max_iter=5),
    kernel_approximation.RBFSampler(),
    kernel_approximation.Nystroem(),
    manifold.Isomap(n_neighbors=10),
    ensemble.RandomTreesEmbedding(),
    Winsorizer(),
]
IMPUTERS = [
    impute.SimpleImputer(add_indicator=True),
    impute.IterativeImputer(),
    impute.KNNImputer(),
]
ENCODERS = [
    preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    preprocessing.TargetEncoder(),
    category_encoders.BinaryEncoder(),
    make_pipeline(RareLabelEncoder(), category_encoders.CountEncoder()),
    skrub.TableVectorizer(high_cardinality="drop"),
]
CLASSIFIERS = [
    naive_bayes.GaussianNB(),
    discriminant_analysis.QuadraticDiscriminantAnalysis(reg_param=0.1),
    neighbors.NearestCentroid(),
    neighbors.RadiusNeighborsClassifier(outlier_label="most_frequent"),
    gaussian_process.GaussianProcessClassifier(optimizer=None),
    _TREE,
    ensemble.GradientBoostingClassifier(),
    ensemble.AdaBoostClassifier(),
    ensemble.BaggingClassifier(),
    ensemble.VotingClassifier(_MEMBERS, voting="soft"),
    ensemble.StackingClassifier(_MEMBERS),
    calibration.CalibratedClassifierCV(_LOGISTIC, method="isotonic"),
    multiclass.OneVsOneClassifier(_LOGISTIC),
    BalancedRandomForestClassifier(),
]
OTHERS = [
    linear_model.PoissonRegressor(),
    cross_decomposition.PLSRegression(),
    svm.SVR(),
    kernel_ridge.KernelRidge(kernel="rbf"),
    ensemble.AdaBoostRegressor(),
    compose.TransformedTargetRegressor(transformer=preprocessing.PowerTransformer()),
    cluster.KMeans(),
    mixture.GaussianMixture(4),
    covariance.EllipticEnvelope(),
    ensemble.IsolationForest(),
    neighbors.LocalOutlierFactor(novelty=True),
    neighbors.KernelDensity(bandwidth=2, kernel="exponential"),
]


def _race(step: Any, original: Any, table: tables.Table, columns: Any, y: Any) -> Result:
    """`original` holds `step`, after which the row is named."""
    seeds = {name: 0 for name in original.get_params() if name.endswith("random_state")}
    train = table.train[columns][:_FITTED_ROWS]
    original.set_params(**seeds).fit(train, y[:_FITTED_ROWS])
    model = converted(original, train)
    method = next(m for m in ("predict_proba", "predict", "score_samples") if m in model.methods)
    name = type(step[0] if hasattr(step, "steps") else step).__name__
    results = {}
    for size in SIZES:
        rows = table.test[columns][:size].copy()
        theirs = partial(getattr(original, method), rows)
        ours = partial(getattr(model, method), rows)
        results[size] = race(name, 1, ours, {"original": theirs}, theirs())
    return worst_size(name, results)


def _without_ties(table: tables.Table) -> tables.Table:
    """KNNImputer's pick among equally near donors cannot be repeated, so such a row is refused."""
    random = np.random.default_rng(0)
    train, test = (rows[table.numbers] for rows in (table.train, table.test))
    train, test = (rows + random.random(rows.shape) for rows in (train, test))
    return replace(table, train=train, test=test)


@workload
def transformers() -> Iterator[Result]:
    diamonds, flights = tables.diamonds(), tables.flights()
    for steps, table, columns in (
        (TRANSFORMERS, diamonds, diamonds.numbers),
        (IMPUTERS, _without_ties(flights), flights.numbers),
        (ENCODERS, flights, flights.texts),
    ):
        for step in steps:
            original = make_pipeline(step, linear_model.Ridge())
            yield _race(step, original, table, columns, table.amount)


@workload
def predictors() -> Iterator[Result]:
    table = tables.diamonds()
    for steps, y in ((CLASSIFIERS, table.classes(3)), (OTHERS, table.amount / 1000)):
        for step in steps:
            original = make_pipeline(preprocessing.StandardScaler(), step)
            yield _race(step, original, table, table.numbers, y)
