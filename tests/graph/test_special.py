"""The functions built from simpler operators, against NumPy and SciPy."""

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from tabonnx import graph
from tabonnx.graph.build import build
from tabonnx.graph.values import placeholder

EDGES = np.array([0.0, 1e-300, 1e-20, 0.5, 1 - 1e-16, 1, 2, 710.3, 1e200, 1.7e308, np.inf, np.nan])
EDGES = np.concatenate([EDGES, -EDGES])
_rng = np.random.default_rng(0)
_sizes = 10 ** np.concatenate([_rng.uniform(-300, 300, 2000), _rng.uniform(-9, 3, 4000)])
POINTS = np.concatenate([EDGES, _sizes, -_sizes, 1 - _sizes, 1 + _sizes, _rng.uniform(-1, 1, 2000)])

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def run(function, *arrays):
    inputs = [placeholder(f"x{i}", a.dtype, (None, *a.shape[1:])) for i, a in enumerate(arrays)]
    built = build({"y": function(*inputs)}, [], inputs)
    session = onnxruntime.InferenceSession(built.proto.SerializeToString())
    return session.run(None, {name: arrays[int(name[1:])] for name in built.inputs})[0]


def assert_close(got, want, rtol=4e-15):
    assert got.dtype == want.dtype
    np.testing.assert_allclose(got, want, rtol=rtol, atol=1e-305)


LOGARITHMIC = ["log1p", "expm1", "log2", "log10", "cbrt"]
ANGULAR = ["arcsin", "arccos", "arctan", "sinh", "cosh", "arcsinh", "arccosh", "arctanh"]


@pytest.mark.parametrize("name", LOGARITHMIC + ANGULAR)
def test_follows_numpy(name):
    assert_close(run(getattr(graph, name), POINTS), getattr(np, name)(POINTS))


@pytest.mark.parametrize(
    ("name", "rtol"), [("erf", 4e-15), ("erfc", 1e-14), ("ndtr", 1e-14), ("ndtri", 1e-14)]
)
def test_follows_scipy(name, rtol):
    assert_close(run(getattr(graph, name), POINTS), getattr(special, name)(POINTS), rtol)


def test_tan_is_as_good_as_the_runtimes_sine():
    assert_close(run(graph.tan, POINTS), np.tan(POINTS), 1e-12)


def test_softplus():
    assert_close(run(graph.softplus, POINTS), np.logaddexp(0, POINTS))


@pytest.mark.parametrize("name", ["arctan2", "hypot"])
def test_two_operands(name):
    a, b = (grid.ravel() for grid in np.meshgrid(EDGES, EDGES))
    a, b = np.append(a, POINTS), np.append(b, np.random.default_rng(1).permutation(POINTS))
    assert_close(run(getattr(graph, name), a, b), getattr(np, name)(a, b))


def test_round_answers_are_exact():
    whole = np.arange(-300.0, 300.0)
    powers_of_ten = np.array([float(f"1e{n:.0f}") for n in whole])
    np.testing.assert_array_equal(run(graph.log10, powers_of_ten), whole)
    np.testing.assert_array_equal(run(graph.log2, 2**whole), whole)
    np.testing.assert_array_equal(run(graph.cbrt, whole**3), whole)
    np.testing.assert_array_equal(run(graph.hypot, 3 * whole, 4 * whole), 5 * abs(whole))
    y, x = (grid.ravel() for grid in np.meshgrid([-3.0, 0, 3], [-3.0, 0, 3]))
    np.testing.assert_array_equal(run(graph.arctan2, y, x), np.arctan2(y, x))


def test_result_types_follow_numpy():
    assert_close(run(graph.log1p, np.arange(5)), np.log1p(np.arange(5)))
    singles = np.linspace(0, 3, 7, dtype=np.float32)
    assert_close(run(graph.log1p, singles), np.log1p(singles), 2e-7)


@pytest.mark.parametrize("name", ["amax", "amin", "nanmax", "nanmin", "logsumexp"])
def test_reductions(name):
    cells = [np.nan, -np.inf, -800.0, 1.0, 800.0, np.inf]
    rows = np.stack(np.meshgrid(cells, cells, cells), -1).reshape(-1, 3)
    want = getattr(special if name == "logsumexp" else np, name)(rows, axis=1)
    assert_close(run(getattr(graph, name), rows), want)


def test_joined_transposes_times_a_vector():
    def product(X):
        stacked = graph.transpose(X)
        parts = [graph.transpose(graph.exp(stacked)), graph.transpose(-stacked)]
        return graph.concat(parts) @ weights

    X, weights = np.random.default_rng(0).random((5, 3)), np.arange(6.0)
    assert_close(run(product, X), np.hstack([np.exp(X), -X]) @ weights)


KNOTS = st.lists(st.integers(-6, 6).map(float), min_size=1, max_size=20).map(sorted)
AROUND_KNOTS = np.append(np.arange(-7, 7, 0.25), [np.inf, -np.inf, np.nan])


@given(KNOTS | st.just([]), st.sampled_from(["left", "right"]))
def test_searchsorted(knots, side):
    got = run(lambda x: graph.searchsorted(knots, x, side), AROUND_KNOTS)
    np.testing.assert_array_equal(got, np.searchsorted(knots, AROUND_KNOTS, side))


def test_searchsorted_keeps_large_integers_apart():
    knots, x = 2**60 + np.array([0, 2, 4]), 2**60 + np.arange(-1, 6)
    got = run(lambda x: graph.searchsorted(knots, x), x)
    np.testing.assert_array_equal(got, np.searchsorted(knots, x))


@given(KNOTS.filter(lambda knots: len(knots) > 1), st.sampled_from([None, -9.0]))
def test_interp(knots, outside):
    heights = np.sin(np.arange(len(knots)))
    got = run(lambda x: graph.interp(x, knots, heights, outside, outside), AROUND_KNOTS)
    want = np.interp(AROUND_KNOTS, knots, heights, outside, outside)
    np.testing.assert_allclose(got, want, atol=1e-15)


def test_interp_with_a_table_for_each_column():
    rng = np.random.default_rng(0)
    knots, heights = np.sort(rng.normal(size=(3, 11))), rng.normal(size=(3, 11))
    X = rng.normal(0, 2, (50, 3))
    got = run(lambda X: graph.transpose(graph.interp(graph.transpose(X), knots, heights)), X)
    np.testing.assert_allclose(got.T, list(map(np.interp, X.T, knots, heights)), atol=1e-14)
