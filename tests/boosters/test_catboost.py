import catboost
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoost, CatBoostClassifier, CatBoostRanker, CatBoostRegressor
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import tabonnx
from booster_support import FEW_FITS, assert_same_at_thresholds, has_labels, pickers, tables
from support import LABELS, NUMBERS, assert_same, classes_of, parcels
from tabonnx.runtime.ensembles import find_ensembles
from tabonnx.runtime.kernel.plan import plan_forest
from tabonnx.runtime.saved_forest import read_forest
from tabonnx.runtime.tabulated import Tabulated, find_sources
from tabonnx_converters.catboost import hashing, statistics
from tabonnx_converters.catboost.saved import as_json, hashes_of

SMALL = {
    "iterations": 6,
    "depth": 3,
    "thread_count": 1,
    "logging_level": "Silent",
    "allow_writing_files": False,
}
X, AMOUNT = parcels(gaps=0.1)
X = X.fillna({"depot": "none"})
PLAIN = X[NUMBERS]
TWO_AMOUNTS = np.column_stack([AMOUNT, np.sin(AMOUNT)])
THREE_FLAGS = np.column_stack([AMOUNT > 39, AMOUNT > 42, X.units > 3]).astype(int)


def interacting(seed, levels=5):
    """An amount that only combinations of columns explain."""
    rng = np.random.default_rng(seed)
    a, b, c = (rng.integers(0, n, 600) for n in (levels, 4, 2))
    x = np.where(rng.random(600) < 0.1, np.nan, rng.normal(size=600))
    rows = pd.DataFrame({"x": x, "a": [f"é{n}" for n in a], "b": b * 1000 - 7, "c": c > 0})
    return rows, (a + b) % 2 + (a + c) % 2 + (b + (x > 0)) % 2


def fit_combinations(**options):
    rows, y = interacting(0)
    options = {**SMALL, "iterations": 25, "depth": 4, "max_ctr_complexity": 4, **options}
    return CatBoostRegressor(**options, cat_features=["a", "b", "c"]).fit(rows, y), rows


@FEW_FITS
@given(tables(labels="text"), pickers())
def test_random_options(table, pick):
    train, amount, test = table
    if isinstance(train, pd.DataFrame):  # CatBoost takes no pd.NA
        train, test = (frame.astype({"price": "float64"}) for frame in (train, test))
    kind, y = pick(
        (CatBoostRegressor, amount),
        (CatBoostClassifier, classes_of(amount, ("no", "yes"))),
        (CatBoostClassifier, classes_of(amount, (7, 3, 5))),
    )
    kinds = pick(["Borders", "Counter"], ["Buckets"], ["BinarizedTargetMeanValue"])
    model = kind(
        **SMALL,
        cat_features=LABELS if has_labels(train) else None,
        grow_policy=pick("SymmetricTree", "Depthwise", "Lossguide"),
        nan_mode=pick("Min", "Max"),
        one_hot_max_size=pick(2, 3, 50),
        max_ctr_complexity=pick(1, 4),
        simple_ctr=kinds,
        combinations_ctr=kinds,
        ctr_target_border_count=pick(1, 3) if kind is CatBoostRegressor else None,
    )
    assert_same_at_thresholds(model.fit(train, y), train, test)


@pytest.mark.parametrize(
    ("loss", "y"),
    [
        *((loss, AMOUNT) for loss in ["MAE", "Huber:delta=1", "RMSEWithUncertainty"]),
        *((loss, AMOUNT / 40) for loss in ["Poisson", "Tweedie:variance_power=1.5", "Cox"]),
        ("MultiQuantile:alpha=0.1,0.9", AMOUNT),
        ("MultiRMSE", TWO_AMOUNTS),
        ("SurvivalAft", np.column_stack([AMOUNT, AMOUNT + 1])),
    ],
)
def test_regression_losses(loss, y):
    assert_same(CatBoostRegressor(**SMALL, loss_function=loss).fit(PLAIN, y), PLAIN)


@pytest.mark.parametrize(
    ("options", "y"),
    [
        ({}, AMOUNT > 41),
        ({"target_border": 41}, AMOUNT),
        ({"loss_function": "CrossEntropy"}, AMOUNT.rank(pct=True)),
        ({"loss_function": "Focal:focal_alpha=0.3;focal_gamma=2"}, classes_of(AMOUNT)),
        ({"loss_function": "MultiClass"}, classes_of(AMOUNT, (0.5, 1.5))),
        ({"loss_function": "MultiClassOneVsAll"}, classes_of(AMOUNT, list("bca"))),
        ({"loss_function": "MultiClass", "classes_count": 6}, classes_of(AMOUNT, (4, 0, 2))),
        ({"class_names": list("czab")}, classes_of(AMOUNT, list("abc"))),
        ({"class_names": list("ba")}, classes_of(AMOUNT, list("ab"))),
        ({"loss_function": "MultiLogloss"}, THREE_FLAGS),
        ({"loss_function": "MultiCrossEntropy"}, THREE_FLAGS * 0.9),
        ({"depth": 0}, classes_of(AMOUNT)),
    ],
)
def test_classification_losses(options, y):
    assert_same(CatBoostClassifier(**SMALL | options).fit(PLAIN, y), PLAIN)


def test_a_probability_threshold_and_a_scale():
    original = CatBoostClassifier(**SMALL).fit(PLAIN, classes_of(AMOUNT))
    original.set_probability_threshold(0.7)
    original.set_scale_and_bias(1.5, 0.25)
    assert_same(original, PLAIN)


def test_ranker_and_a_loaded_model(tmp_path):
    ranker = CatBoostRanker(**SMALL).fit(PLAIN, AMOUNT, group_id=np.arange(len(X)) // 20)
    assert_same(ranker, PLAIN)
    ranker.save_model(str(tmp_path / "model.cbm"))
    assert_same(CatBoost().load_model(str(tmp_path / "model.cbm")), PLAIN.iloc[:, ::-1])


def test_symmetric_trees_stay_symmetric():
    original = CatBoostRegressor(**SMALL, cat_features=LABELS, one_hot_max_size=3).fit(X, AMOUNT)
    nodes = tabonnx.convert(original, X).proto.graph.node
    (trees,) = (node for node in nodes if node.op_type == "TreeEnsemble")
    assert plan_forest(read_forest(trees, None)).is_oblivious.all()


@pytest.mark.parametrize("options", [{}, {"nan_mode": "Max"}, {"ctr_leaf_count_limit": 4}])
@pytest.mark.parametrize("by_key", [False, True])
def test_combinations(options, by_key, monkeypatch):
    if by_key:  # as for columns with many labels
        monkeypatch.setattr(statistics, "_SMALL_TABLE", 0)
        monkeypatch.setattr(statistics, "_CELLS_PER_KEY", 0)
    original, rows = fit_combinations(**options)
    assert any(len(ctr["elements"]) > 1 for ctr in as_json(original)["features_info"]["ctrs"])
    assert_same(original, rows, interacting(1, levels=7)[0].replace({"b": {993: 5}}))


@pytest.mark.parametrize("one_hot_max_size", [2, 50])
def test_a_sample_without_a_label_is_refused(one_hot_max_size):
    original, rows = fit_combinations(one_hot_max_size=one_hot_max_size)
    with pytest.raises(tabonnx.ConversionError, match=r"lacks \d of the labels that column 'a'"):
        tabonnx.convert(original, rows[rows.a == "é0"])
    assert_same(original, rows.astype({"a": "category"})[rows.a == "é0"], rows)


def test_a_label_that_is_only_in_combinations_is_missed_too():
    # All labels are equally common, so their own counter is never split on.
    rows = pd.DataFrame({"x": np.repeat([0.0, 1.0], 200), "a": ["é0", "é1", "é2", "é3"] * 100})
    y = 3 * (rows.x > 0) + ((rows.x > 0) ^ rows.a.isin(["é1", "é3"]))
    options = {**SMALL, "iterations": 30, "max_ctr_complexity": 4}
    original = CatBoostRegressor(**options, simple_ctr=["Counter"], cat_features=["a"]).fit(rows, y)
    assert all(len(ctr["elements"]) > 1 for ctr in as_json(original)["features_info"]["ctrs"])
    assert_same(original, rows)
    with pytest.raises(tabonnx.ConversionError, match="lacks some of the labels that column 'a'"):
        tabonnx.convert(original, rows[rows.a != "é3"])


def test_a_label_far_down_the_sample_is_found_and_strangers_are_not_kept():
    original = CatBoostRegressor(**SMALL, cat_features=LABELS).fit(X, AMOUNT)
    sample = pd.concat([X.assign(depot="stranger")] * 8 + [X], ignore_index=True)
    assert b"stranger" not in assert_same(original, sample, X).proto.SerializeToString()


def test_integer_labels_are_found_without_the_sample():
    rows = PLAIN.assign(units=PLAIN.units * 300)
    original = CatBoostRegressor(**SMALL, cat_features=["units"]).fit(rows, AMOUNT)
    assert_same(original, rows[:1], rows)


def test_a_gap_among_labels_is_rejected_unless_it_is_imputed():
    original = CatBoostRegressor(**SMALL, cat_features=LABELS)
    gappy = parcels(gaps=0.1)[0]
    with pytest.raises(tabonnx.InputError, match=r"depot.*missing"):
        tabonnx.convert(original.fit(X, AMOUNT), X).predict(gappy)
    imputer = SimpleImputer(strategy="constant", fill_value="none")
    columns = make_column_transformer((imputer, LABELS), remainder="passthrough")
    pipeline = make_pipeline(columns, CatBoostRegressor(**SMALL, cat_features=[0, 1]))
    assert_same(pipeline.fit(gappy, AMOUNT), gappy)


def test_a_sum_of_models():
    parts = [
        CatBoostRegressor(**SMALL, cat_features=LABELS).fit(X[half], AMOUNT[half])
        for half in (slice(200), slice(200, None))
    ]
    assert_same(catboost.sum_models(parts, [0.3, 0.7]), X)


def test_text_and_embedding_features_are_refused():
    rows = PLAIN.assign(note=X.depot + " by " + X.channel)
    original = CatBoostClassifier(**SMALL, text_features=["note"]).fit(rows, classes_of(AMOUNT))
    with pytest.raises(tabonnx.ConversionError, match="'note' is one of its text features"):
        tabonnx.convert(original, rows)
    rows = PLAIN.assign(place=list(TWO_AMOUNTS))
    original = CatBoostClassifier(**SMALL, embedding_features=["place"])
    with pytest.raises(tabonnx.ConversionError, match="'place' is one of its embedding features"):
        tabonnx.convert(original.fit(rows, classes_of(AMOUNT)), rows)


def test_labels_with_the_same_hash():
    first, other, second = hashes_of([19771, 1, 135374])
    assert first == second != other


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4), st.sampled_from([1, 8, 10**6]))
def test_the_search_for_keys(sizes, most_listed):
    rng = np.random.default_rng(sizes)
    terms = hashing.terms_of([rng.integers(-(2**31), 2**31, size) for size in sizes])
    keys = hashing.all_sums(terms)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hashing, "_MOST_LISTED", most_listed)
        assert hashing.can_make(terms, keys, 10**6) is True
        assert hashing.can_make([terms[0][1:], *terms[1:]], keys, 10**6) is False
        assert hashing.can_make(terms, keys, 1) is None


@pytest.mark.parametrize("nan_mode", ["Min", "Max"])
def test_the_kernel_looks_statistics_up_itself(nan_mode):
    original, rows = fit_combinations(nan_mode=nan_mode)
    index = assert_same(original, rows, interacting(1, levels=7)[0]).plan.index
    (ensemble,) = find_ensembles(index, []).values()
    features = find_sources(index, ensemble.features).features
    assert max(len(f.terms) for f in features if isinstance(f, Tabulated)) > 1
