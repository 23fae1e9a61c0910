"""The tree kernel gives the reference's bits, whatever the forest, strategy and batch size."""

from __future__ import annotations

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

from random_forests import EXTREMES, probe_rows, random_forest, reference_scores
from tabonnx.graph.forest import Forest
from tabonnx.runtime.kernel import CompiledForest
from tabonnx.runtime.kernel.masks import BLOCK_ROWS
from tabonnx.runtime.kernel.plan import plan_forest
from tabonnx.runtime.kernel.sweep import MOST_LEAVES, Sweep
from tabonnx.runtime.kernel.walk import Walk
from tabonnx.runtime.tabulated import Tabulated, Term

FORESTS = {
    "mixed": {"n_trees": 40},
    "no trees": {"n_trees": 0},
    "single leaves": {"max_leaves": 1},
    "stumps": {"max_leaves": 2, "n_trees": 700},
    "numeric": {"n_categorical": 0, "extremes": False},
    "one threshold": {"n_thresholds": 1, "extremes": False},
    "only extremes": {"n_thresholds": 0},
    "many thresholds": {"n_numeric": 1, "n_thresholds": 3000, "max_leaves": 250, "n_trees": 30},
    "wide": {"n_numeric": 1500, "n_trees": 150},
    "singletons": {"n_numeric": 0, "max_members": 1, "n_codes": 300, "max_leaves": 200},
    "large sets": {"n_codes": 5000, "max_members": 3000},
    "huge codes": {"n_codes": 2**31},
    "oblivious": {"shape": "oblivious", "max_leaves": 100, "max_members": 1},
    "deep oblivious": {"shape": "oblivious", "max_leaves": 1100, "n_categorical": 0, "n_trees": 4},
    "64 leaves": {"min_leaves": 60, "max_leaves": 64, "n_trees": 70, "n_targets": 2},
    "65 leaves": {"min_leaves": 65, "max_leaves": 65, "n_trees": 9},
    "256 leaves": {"min_leaves": 256, "max_leaves": 256, "n_trees": 3},
    "257 leaves": {"min_leaves": 257, "max_leaves": 257, "n_trees": 3},
    "chains": {"shape": "chain", "max_leaves": 2000, "n_trees": 3},
    "two values": {"width": 2, "n_trees": 40},
    "five values": {"width": 5},
    "targets": {"n_targets": 5, "n_trees": 100},
    "overlapping targets": {"n_targets": 3, "width": 2, "n_trees": 40},
}

each_strategy = pytest.mark.parametrize("strategy", [Sweep, Walk])


def scores_by(strategy, forest, X, features=None):
    X = np.array(X, np.float64, order="C")
    X.setflags(write=False)
    scores = np.zeros((X.shape[1], forest.n_outputs))
    strategy(plan_forest(forest, features)).add_scores(X, scores)
    return scores


def assert_same_bits(actual, expected):
    np.testing.assert_array_equal(actual.view(np.int64), expected.view(np.int64), strict=True)


def comb(thresholds):
    """One tree whose leaf value is the number of `thresholds`, ascending, below the feature."""
    nodes = np.arange(2 * len(thresholds) + 1)
    is_split = (nodes % 2 == 0) & (nodes < nodes[-1])
    return Forest.from_nodes(
        tree_sizes=[len(nodes)],
        feature=np.zeros_like(nodes),
        threshold=np.append(np.repeat(thresholds, 2), 0),
        missing_left=np.zeros_like(nodes),
        left=np.where(is_split, nodes + 1, -1),
        right=nodes + 2,
        values=nodes // 2,
    )


@cache
def boosted():
    forest = random_forest(0, n_trees=60, n_targets=2)
    X = probe_rows(forest, 17000)
    return CompiledForest(forest), X, reference_scores(forest, X)


@each_strategy
@pytest.mark.parametrize("kind", FORESTS)
@pytest.mark.parametrize("seed", range(2))
def test_strategy_matches_reference(strategy, kind, seed):
    forest = random_forest(seed, **FORESTS[kind])
    X = probe_rows(forest, 2 * BLOCK_ROWS + 77, seed)
    expected = reference_scores(forest, X)
    for n_rows in 1, 13, X.shape[1]:
        assert_same_bits(scores_by(strategy, forest, X[:, :n_rows]), expected[:n_rows])


@pytest.mark.parametrize("kind", FORESTS)
def test_chosen_strategy_matches_reference(kind):
    forest = random_forest(2, **FORESTS[kind])
    X = probe_rows(forest, 300)
    assert_same_bits(CompiledForest(forest)(X), reference_scores(forest, X))


@pytest.mark.parametrize(
    "n_rows", [0, 1, 2, 7, 8, 9, 63, 65, 257, 511, 512, 513, 1025, 16385, 17000]
)
def test_batch_size_does_not_matter(n_rows):
    compiled, X, expected = boosted()
    assert_same_bits(compiled(X[:, :n_rows]), expected[:n_rows])


@each_strategy
@pytest.mark.parametrize(
    "thresholds",
    [
        np.arange(3000.0),
        *(np.arange(float(count)) for count in (3, 4, 5, 16, 17, 254, 255)),
        np.arange(40) * 5e-324,
        1 + np.arange(40) * 2.0**-52,
        1e300 + np.arange(40) * 1e285,
        np.logspace(-300, 300, 500),
        np.linspace(-1, 1, 41) * EXTREMES[-2],
        np.array([np.inf]),
        np.array([-np.inf, np.inf]),
    ],
    ids=lambda thresholds: f"{len(thresholds)} up to {thresholds[-1]:g}",
)
def test_values_beside_awkward_thresholds(strategy, thresholds):
    with np.errstate(over="ignore"):
        beside = [np.nextafter(thresholds, end) for end in (-np.inf, np.inf)]
    values = np.concatenate([thresholds, *beside, EXTREMES, [np.nan]])
    scores = scores_by(strategy, comb(thresholds), values[None])
    np.testing.assert_array_equal(scores[:, 0], np.searchsorted(thresholds, values))


@each_strategy
def test_feature_with_both_kinds_of_split(strategy):
    forest = random_forest(3, n_trees=50, extremes=False)
    forest = dataclasses.replace(forest, feature=np.zeros_like(forest.feature))
    X = np.append(np.arange(-20.0, 40.0), [np.nan, np.inf, -np.inf])[None]
    assert_same_bits(scores_by(strategy, forest, X), reference_scores(forest, X))


@each_strategy
def test_members_in_any_order_and_repeated(strategy):
    forest = random_forest(4)
    members = np.random.default_rng(4).integers(6, size=len(forest.members), dtype=np.int32)
    forest = dataclasses.replace(forest, members=members)
    X = probe_rows(forest, 500)
    assert_same_bits(scores_by(strategy, forest, X), reference_scores(forest, X))


@each_strategy
@pytest.mark.parametrize("seed", range(3))
def test_tabulated_features_score_as_their_values_do(strategy, seed):
    forest, rng = random_forest(seed, n_trees=30), np.random.default_rng(seed)
    tables = probe_rows(forest, 24, seed)
    x = rng.choice([np.nan, -np.inf, 0.5, 0.6], 700)
    first, second = rng.integers(4, size=700), rng.integers(3, size=700)
    terms = [Term(0, 6), Term(2, 2), Term(1, 1, 0.5)]
    X = tables[:, 6 * first + 2 * second + (x > 0.5)]
    features = [3, *(Tabulated(table, terms) for table in tables[1:])]
    scores = scores_by(strategy, forest, [first, x, second, X[0]], features)
    assert_same_bits(scores, reference_scores(forest, X))


@each_strategy
def test_a_cell_outside_its_table_reads_the_last(strategy):
    features = [Tabulated(np.array([0.0, 5.0]), [Term(0, 1)])]
    scores = scores_by(strategy, comb(np.array([1.0])), [[0, 2, -1, 2**30]], features)
    assert scores[:, 0].tolist() == [0, 1, 1, 1]


def test_any_float_is_safe_as_a_category():
    forest = random_forest(5, n_numeric=0)
    X = np.random.default_rng(5).integers(2**64, size=(2, 2000), dtype=np.uint64).view(np.float64)
    assert_same_bits(scores_by(Sweep, forest, X), scores_by(Walk, forest, X))


def test_tree_too_large_for_short_numbers():
    size = MOST_LEAVES + 1000
    forest = random_forest(6, n_trees=1, min_leaves=size, max_leaves=size, n_numeric=40)
    X = probe_rows(forest, 3000)
    assert_same_bits(CompiledForest(forest)(X), reference_scores(forest, X))


def test_oblivious_trees_are_recognised():
    assert plan_forest(random_forest(0, **FORESTS["oblivious"])).is_oblivious.all()
    assert not plan_forest(random_forest(0, min_leaves=4)).is_oblivious.any()


def test_small_batches_walk_and_large_ones_sweep():
    compiled, _, _ = boosted()
    assert isinstance(compiled._strategy(1), Walk)
    assert isinstance(compiled._strategy(1000), Sweep)


def test_threads_share_one_forest():
    compiled, X, expected = boosted()
    sizes = [3, 9000, 700, 10] * 8
    with ThreadPoolExecutor(4) as pool:
        for n_rows, scores in zip(sizes, pool.map(lambda n: compiled(X[:, :n]), sizes)):
            assert_same_bits(scores, expected[:n_rows])


def test_input_stays_writable():
    compiled, X, _ = boosted()
    compiled(X)
    assert X.flags.writeable


def test_too_few_features_are_refused():
    compiled, X, _ = boosted()
    with pytest.raises(ValueError, match="6 or more"):
        compiled(X[:-1])
