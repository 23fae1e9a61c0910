"""The graph layer against NumPy, in plain onnxruntime with its optimiser on."""

import dataclasses
import operator

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from random_forests import probe_rows, random_forest, reference_scores
from tabonnx import ConversionError, graph
from tabonnx.graph import build, trees
from tabonnx.graph.values import placeholder
from tabonnx.schema import MISSING_INTEGER


def run(make, *arrays):
    arrays = [np.asarray(array) for array in arrays]
    inputs = [placeholder(f"x{i}", a.dtype, (None, *a.shape[1:])) for i, a in enumerate(arrays)]
    built = build.build({"y": make(*inputs)}, (), inputs)
    feed = {name: arrays[int(name[1:])] for name in built.inputs}
    return onnxruntime.InferenceSession(built.proto.SerializeToString()).run(None, feed)[0]


STEPS = st.tuples(
    st.sampled_from([operator.add, operator.sub, operator.mul, operator.truediv, "fill"]),
    st.sampled_from([2.5, -3.0, 1 + 1e-9, 1e-60, 1e5]),
)


def stepped(x, steps, where, isnan):
    for step, number in steps:
        x = where(isnan(x), number, x) if step == "fill" else step(x, number)
    return x


@given(
    st.lists(
        st.tuples(st.integers(0, 4), st.lists(STEPS, max_size=3), st.integers(1, 4)),
        min_size=1,
        max_size=4,
    )
)
def test_batching_and_folding_change_no_number(recipes):
    rng = np.random.default_rng(0)
    numbers, labels = rng.normal(size=(20, 3)), rng.choice(["a", "b", "c"], 20).astype(object)

    def symbolic(numbers, labels):
        code = graph.index_of(labels, ["a", "b"])
        bases = [
            *graph.columns_of(numbers),
            graph.indicator(code, 1),
            graph.take([5.0, 6, 7], code),
        ]
        return [
            stepped(bases[(j + k) % 5], s, graph.where, graph.isnan)
            for j, s, n in recipes
            for k in range(n)
        ]

    bases = [*numbers.T, (labels == "b") * 1.0, np.array([ord(x) - 92.0 for x in labels])]
    want = np.array(
        [
            stepped(bases[(j + k) % 5], s, np.where, np.isnan)
            for j, s, n in recipes
            for k in range(n)
        ]
    )
    np.testing.assert_array_equal(run(lambda *x: graph.stack(symbolic(*x)), numbers, labels), want)
    np.testing.assert_array_equal(
        run(lambda *x: graph.matrix(symbolic(*x)), numbers, labels), want.T
    )
    weights = rng.normal(size=(len(want), 2))
    got = run(lambda *x: graph.linear(symbolic(*x), weights, [1, 2]), numbers, labels)
    np.testing.assert_allclose(got, want.T @ weights + [1, 2], atol=1e-11 * max(1, abs(want).max()))


@given(st.floats(allow_nan=False), st.booleans())
def test_a_float32_cast_moves_into_the_threshold(threshold, strict):
    edge = graph.float32_threshold(threshold, strict=strict)
    with np.errstate(over="ignore"):
        near = np.array([np.nextafter(edge, -np.inf), edge, np.nextafter(edge, np.inf), 0.0])
        near = near[np.isfinite(near)]
        cast = near.astype(np.float32).astype(np.float64)
    np.testing.assert_array_equal(near <= edge, cast < threshold if strict else cast <= threshold)


def scores(forest, X):
    return run(lambda rows: graph.apply_forest(forest, graph.columns_of(rows)), X.T)


@pytest.mark.parametrize("width", [1, 3])
def test_forests_with_lone_leaves_small_sets_and_repeated_values(width):
    for seed in range(150):
        forest = random_forest(seed, n_trees=4, max_leaves=6, width=width)
        forest = dataclasses.replace(forest, leaf_values=np.sign(forest.leaf_values))
        X = probe_rows(forest, 60, seed)
        tested = np.unique(forest.feature[forest.tests_membership])
        X[tested] = np.where(np.abs(X[tested]) < 90, np.floor(X[tested]), np.nan)
        np.testing.assert_array_equal(scores(forest, X), reference_scores(forest, X))


def test_chained_small_sets_are_not_merged():
    forest = graph.Forest.from_nodes(
        tree_sizes=[5],
        feature=[0] * 5,
        threshold=[0] * 5,
        missing_left=[False, False, True, False, False],
        left=[1, -1, 3, -1, -1],
        right=[2, -1, 4, -1, -1],
        values=[0, 1, 0, 1, 2],
        members={0: [1], 2: [2]},
    )
    assert scores(forest, np.array([[1, 2, 3, np.nan]])).ravel().tolist() == [1, 1, 2, 1]


def test_no_root_has_the_shapes_that_older_runtimes_misread():
    for seed in range(50):
        forest = random_forest(seed, max_leaves=4)
        columns = [placeholder(str(j), float, (None,)) for j in range(forest.feature.max() + 1)]
        saved = graph.apply_forest(forest, columns).node.attributes
        roots = saved["tree_roots"].array
        true, false = (saved[f"nodes_{side}nodeids"].array[roots] for side in ("true", "false"))
        assert (true != false).all()


X = np.array([3.0, 1e-70, -7.1, np.inf])


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: -(x * (1 + 1e-9)),
        lambda x: -(x / (1 + 1e-9)),
        lambda x: -(x + 1e-60),
        lambda x: -(x - 1e-60),
    ],
)
def test_operands_that_only_look_neutral_are_kept(formula):
    np.testing.assert_array_equal(run(formula, X), formula(X))


def test_a_reciprocal_is_not_fused_into_a_division():
    x, z = np.random.default_rng(0).normal(size=(2, 200))
    np.testing.assert_array_equal(run(lambda x, z: (1.0 / x) * z, x, z), (1.0 / x) * z)


def test_a_transposed_matrix_times_a_vector():
    columns, weights = np.random.default_rng(0).normal(size=(3, 5)), np.array([1.0, 2, 3])
    got = run(lambda *x: graph.matrix(x) @ weights, *columns)
    np.testing.assert_allclose(got, columns.T @ weights)


def test_integer_division_cannot_kill_the_process():
    a, b = np.array([MISSING_INTEGER, 7, -7]), np.array([-1, 0, 2])
    assert run(lambda a, b: graph.apply("Div", a, b), a, b).tolist() == [MISSING_INTEGER, 0, -3]


def test_an_open_clip_keeps_infinity_and_loads_after_a_relu():
    np.testing.assert_array_equal(run(lambda x: graph.clip(graph.maximum(x, 0), 1), X), X.clip(1))


def test_the_low_tail_of_expit_keeps_its_digits():
    np.testing.assert_allclose(run(graph.expit, [-40.0, -700.0]), np.exp([-40, -700]), rtol=1e-12)


def test_a_cosine_needs_no_kernel_of_its_own():
    x = np.linspace(-50, 50, 101)
    np.testing.assert_allclose(run(lambda x: graph.apply("Cos", x), x), np.cos(x), atol=1e-15)


def test_where_on_bools():
    a, b, c = np.random.default_rng(0).random((3, 30)) < 0.5
    np.testing.assert_array_equal(run(graph.where, a, b, c), np.where(a, b, c))


def test_two_lookups_in_a_row_keep_the_default():
    labels = np.array(["a", "b", "?"], object)
    codes = run(lambda x: graph.index_of(graph.index_of(x, ["a", "b"]), [1], default=9), labels)
    assert codes.tolist() == [9, 0, 9]


def test_a_fraction_is_not_the_label_below_it():
    assert run(lambda x: graph.index_of(x, [1.0, np.nan]), [1.0, 1.5, np.nan]).tolist() == [0, 2, 1]


def test_a_type_error_is_raised_where_it_is_made():
    with pytest.raises(ConversionError, match="Exp does not take"):
        graph.op("Exp", placeholder("x", object, (None,)))


def test_limits(monkeypatch):
    monkeypatch.setattr(trees, "MOST_SPLITS", 3)
    with pytest.raises(ConversionError, match="under 2 GiB"):
        graph.apply_forest(random_forest(0), [])
    monkeypatch.setattr(build, "MOST_TENSORS", 3)
    with pytest.raises(ConversionError, match="more than 3 tensors"):
        run(lambda x: (x + 2) * 3 - 4, X)
