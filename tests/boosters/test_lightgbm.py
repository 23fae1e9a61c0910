import lightgbm
import numpy as np
import pytest
from hypothesis import given
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from scipy import sparse

import tabonnx
from booster_support import FEW_FITS, assert_same_at_thresholds, categorized, pickers, tables
from support import NUMBERS, assert_same, classes_of
from tabonnx_converters.lightgbm.objectives import LINKS

SMALL = {
    "n_estimators": 5,
    "num_leaves": 6,
    "min_data_per_group": 5,
    "n_jobs": 1,
    "verbose": -1,
}
X, AMOUNT = categorized()
PLAIN = X[NUMBERS]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def squared_error(y, scores):
    return scores - y, np.ones_like(scores)


@FEW_FITS
@given(tables(), pickers())
def test_random_options(table, pick):
    train, amount, test = table
    kind, y = pick(
        (LGBMRegressor, amount),
        (LGBMClassifier, classes_of(amount, ("no", "yes"))),
        (LGBMClassifier, classes_of(amount, (7, 3, 5))),
    )
    model = kind(
        **SMALL,
        max_cat_to_onehot=pick(1, 50),
        **pick({}, {"zero_as_missing": True}, {"use_missing": False}, {"linear_tree": True}),
        **pick(
            {},
            {"boosting_type": "dart", "drop_rate": 0.5},
            {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
            {"extra_trees": True, "boost_from_average": False},
        ),
    )
    assert_same_at_thresholds(model.fit(train, y), train, test)


@pytest.mark.parametrize("objective", sorted(set(LINKS) - {"custom"}))
def test_objectives_of_a_native_booster(objective):
    in_classes = objective.startswith(("binary", "multi", "cross")) or "rank" in objective
    options = {"objective": objective, "sigmoid": 0.7, "reg_sqrt": True, **SMALL}
    options |= {"num_class": 2} if objective.startswith("multi") else {}
    amount = AMOUNT if objective in ("poisson", "gamma", "tweedie") else AMOUNT - 40
    rows = lightgbm.Dataset(X, AMOUNT > 41 if in_classes else amount, group=[20] * 20)
    assert_same(lightgbm.train(options, rows), X[:40], X)


def test_a_native_booster_finds_its_columns_by_name():
    train = X.rename(columns={"price": "net price"})
    saved = lightgbm.train(SMALL, lightgbm.Dataset(train, AMOUNT)).model_to_string()
    booster = lightgbm.Booster(model_str=saved)
    model = tabonnx.convert(booster, train.iloc[:, ::-1].assign(note="extra"))
    np.testing.assert_allclose(model.predict(train), booster.predict(train), rtol=1e-12)


def test_labels_come_from_the_model_and_unseen_ones_are_gaps():
    train = X.assign(units=X.units.astype("category").cat.as_ordered())
    sample = train[:3].assign(depot=train.depot[:3].cat.remove_unused_categories())
    test = train.assign(depot=train.depot.cat.rename_categories({"depot 2": "annex"}))
    assert_same(LGBMRegressor(**SMALL).fit(train, AMOUNT), sample, test)


def test_codes_in_an_array():
    train = np.column_stack([X.units, X.price])
    original = LGBMRegressor(**SMALL).fit(train, AMOUNT, categorical_feature=[0])
    codes = [-99, -1, -0.5, 0, 0.5, 2.9, 3 - 1e-9, 8, 9, 70, 2**32, 1e30, np.inf, np.nan]
    assert_same(original, train, np.column_stack([codes, np.full(len(codes), 5.0)]))


def test_large_integers_in_an_array_are_read_as_float32():
    train = 2**30 + 37 * AMOUNT.rank().to_numpy(int)[:, None]
    original = LGBMRegressor(**SMALL).fit(train, AMOUNT)
    assert_same(original, train, np.arange(train.min(), train.max(), 3)[:, None])


@pytest.mark.parametrize("zero_as_missing", [False, True])
def test_sparse_input(zero_as_missing):
    cells = sparse.csr_matrix(PLAIN.round())
    assert_same(LGBMRegressor(**SMALL, zero_as_missing=zero_as_missing).fit(cells, AMOUNT), cells)


@pytest.mark.parametrize("linear_tree", [False, True])
def test_trees_without_a_split(linear_tree):
    original = LGBMClassifier(**SMALL, min_child_samples=999, linear_tree=linear_tree)
    assert_same(original.fit(X, classes_of(AMOUNT, range(3))), X)


def test_early_stopping_leaves_out_later_rounds():
    train, held = lightgbm.Dataset(X[:300], AMOUNT[:300]), lightgbm.Dataset(X[300:], AMOUNT[300:])
    options = {**SMALL, "n_estimators": 99, "learning_rate": 1, "early_stopping_round": 3}
    booster = lightgbm.train(options, train, valid_sets=[held], keep_training_booster=True)
    assert booster.best_iteration < booster.current_iteration()
    assert_same(booster, X)


def test_ranker():
    assert_same(LGBMRanker(**SMALL).fit(X, classes_of(AMOUNT, range(4)), group=[20] * 20), X)


def test_a_custom_objective_gives_raw_scores_only():
    assert_same(LGBMRegressor(**SMALL, objective=squared_error).fit(X, AMOUNT), X)
    original = LGBMClassifier(**SMALL, objective=squared_error).fit(X, classes_of(AMOUNT))
    with pytest.raises(tabonnx.ConversionError, match="custom objective"):
        tabonnx.convert(original, X)
    if hasattr(original, "decision_function"):
        assert_same(original, X, methods="decision_function")


def test_skipping_trees_is_refused():
    original = LGBMClassifier(**SMALL, pred_early_stop=True).fit(X, classes_of(AMOUNT))
    with pytest.raises(tabonnx.ConversionError, match="pred_early_stop"):
        tabonnx.convert(original, X)
    assert_same(original.set_params(pred_early_stop=False), X)
