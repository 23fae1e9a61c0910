"""The neighbour search: ties, metrics, and tables that strain its screening."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import (
    KDTree,
    KNeighborsClassifier,
    KNeighborsRegressor,
    RadiusNeighborsRegressor,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import tabonnx
from support import assert_same, run_bare
from tabonnx.runtime.kd_trees import find_kd_searches


@pytest.fixture(autouse=True)
def one_thread():
    """With several, scikit-learn's brute-force ties depend on the size of the batch."""
    with threadpool_limits(1):
        yield


def counts(rows, width, levels, seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(0, levels, (rows, width)).astype(float), rng.normal(size=rows)


def measurements(rows, width, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, width)), rng.normal(size=rows)


@settings(max_examples=12)
@given(
    rows=st.integers(12, 400),
    width=st.integers(1, 4),
    levels=st.integers(2, 7),
    k=st.integers(1, 12),
    algorithm=st.sampled_from(["kd_tree", "ball_tree", "brute"]),
    metric=st.sampled_from(["euclidean", "manhattan", "chebyshev"]),
    leaf_size=st.sampled_from([2, 30]),
)
def test_ties_fall_as_in_scikit_learn(rows, width, levels, k, **options):
    X, y = counts(rows, width, levels)
    test = counts(60, width, 2 * levels, seed=1)[0] / 2
    assert_same(KNeighborsRegressor(k, **options).fit(X, y), X[:20], test)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_scaled_whole_numbers_whose_distances_differ_only_by_rounding(weights):
    X, y = counts(900, 5, 4)
    model = make_pipeline(StandardScaler(), KNeighborsClassifier(weights=weights)).fit(X, y > 0)
    assert_same(model, X[:50], counts(1500, 5, 5, seed=1)[0])


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_repeated_rows_of_a_wide_table(weights):
    X = np.repeat(measurements(60, 40)[0], 7, axis=0)
    y = np.random.default_rng(0).integers(0, 3, len(X))
    model = KNeighborsClassifier(weights=weights).fit(X, y)
    assert_same(model, X, measurements(200, 40, seed=1)[0])


def test_a_wide_one_hot():
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), [0]), remainder="passthrough", sparse_threshold=0
    )
    (X, y), test = measurements(600, 3), measurements(300, 3, seed=1)[0]
    X[:, 0], test[:, 0] = (10 * X[:, 0]).round(), (14 * test[:, 0]).round()
    model = make_pipeline(columns, StandardScaler(), KNeighborsRegressor()).fit(X, y)
    assert_same(model, X[:30], test)


@pytest.mark.parametrize(
    "distort",
    [
        lambda X: X + 1e9,
        lambda X: X * [1e6, 1.0, 1e-6],
        lambda X: X * 1e-30,
        lambda X: X * 1e45,
        lambda X: X + 1e7 * (X[:, :1] > 2),
    ],
)
def test_screening_never_loses_a_neighbour(distort):
    X, y = measurements(1200, 3)
    test = np.vstack([distort(measurements(300, 3, seed=1)[0]), np.diag([1e3, -1e40, 1e100])])
    assert_same(KNeighborsRegressor().fit(distort(X), y), distort(X)[:20], test)


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("minkowski", {"w": np.array([1.0, 3.0])}),
        ("seuclidean", {"V": np.array([1.0, 3.0])}),
        ("mahalanobis", {"VI": np.array([[2.0, 0.5], [0.5, 1.0]])}),
        ("haversine", None),
    ],
)
def test_metrics_with_parameters(metric, params):
    X, y = measurements(150, 2)
    model = KNeighborsRegressor(weights="distance", metric=metric, metric_params=params)
    assert_same(model.fit(X / 3, y), X / 3, measurements(50, 2, seed=1)[0] / 3)


@pytest.mark.parametrize(
    "metric", ["hamming", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath"]
)
def test_metrics_of_flags(metric):
    X, y = counts(120, 12, 2)
    model = KNeighborsRegressor(metric=metric, algorithm="ball_tree", leaf_size=10).fit(X, y)
    assert_same(model, X, counts(50, 12, 2, seed=1)[0])


def test_distances_given_as_the_table():
    (X, y), test = measurements(25, 3), measurements(30, 3, seed=1)[0]
    model = KNeighborsRegressor(metric="precomputed").fit(pairwise_distances(X), y)
    converted = assert_same(model, pairwise_distances(X), pairwise_distances(test, X))
    with pytest.raises(tabonnx.InputError, match="negative"):
        converted.predict(-pairwise_distances(test, X))


def test_sparse_rows():
    X, y = measurements(100, 6)
    X = sparse.csr_matrix(X * (X > -1))
    assert_same(KNeighborsRegressor().fit(X, y), X)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_a_row_exactly_on_the_radius_is_inside(algorithm):
    X, y = counts(80, 3, 6)
    assert_same(RadiusNeighborsRegressor(2.0, algorithm=algorithm).fit(X, y), X, X + np.eye(3)[0])


def test_no_rows_and_gaps():
    X, y = counts(100, 2, 5)
    converted = tabonnx.convert(KNeighborsRegressor().fit(X, y), X)
    assert run_bare(converted.proto, X[:0])["predict"].shape == (0,)
    with pytest.raises(tabonnx.InputError, match="missing"):
        converted.predict(np.array([[1.0, np.nan]]))


@settings(max_examples=15)
@given(st.integers(30, 900), st.integers(1, 12), st.integers(1, 20), st.sampled_from([1, 7, 30]))
def test_the_kernel_picks_the_kd_trees_own_neighbours_among_ties(rows, width, k, leaf_size):
    rng = np.random.default_rng(rows)
    X, test = (rng.integers(0, 4, (count, width)) / 3 for count in (rows, 200))
    original = KNeighborsRegressor(k, algorithm="kd_tree", leaf_size=leaf_size)
    model = tabonnx.convert(original.fit(X, rng.normal(size=rows)), X)
    (search,) = find_kd_searches(model.plan.index).values()
    distances, indices = KDTree(X, leaf_size).query(test, k)
    found = search.run(test)
    np.testing.assert_array_equal(np.sqrt(found[:, :k]), distances)
    np.testing.assert_array_equal(np.sort(found[:, k:]), np.sort(indices))


def test_a_search_narrowed_to_float32_is_left_to_onnxruntime():
    X = np.random.default_rng(0).normal(size=(100, 3)).astype(np.float32)
    original = KNeighborsRegressor().fit(X, X.sum(axis=1))
    proto = tabonnx.convert(original, X, target=tabonnx.Target(float32=True, tolerance=0.2)).proto
    got = tabonnx.Model(proto, engine="numba").predict(X)
    np.testing.assert_allclose(got, original.predict(X), atol=1e-5)
