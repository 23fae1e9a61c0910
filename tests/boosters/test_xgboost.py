import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRanker, XGBRegressor, XGBRFClassifier, XGBRFRegressor

import tabonnx
from booster_support import (
    FEW_FITS,
    assert_same_at_thresholds,
    categorized,
    has_labels,
    pickers,
    tables,
)
from support import LABELS, NUMBERS, assert_same, classes_of, operators, parcels
from tabonnx_converters.xgboost import estimators
from tabonnx_converters.xgboost.objectives import LINKS
from tabonnx_converters.xgboost.saved import XGBOOST_VERSION

SMALL = {"n_estimators": 5, "max_depth": 3, "n_jobs": 1, "enable_categorical": True}
LINEAR = {"n_estimators": 5, "booster": "gblinear", "n_jobs": 1}
X, AMOUNT = categorized()
PLAIN = X[NUMBERS]
KEEPS_LABELS = XGBOOST_VERSION >= (3, 1)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def only_known_labels(test, train, missing):
    """In another order, unless XGBoost goes by the frame's own codes, as it does for `missing`."""
    if not has_labels(test):
        return test
    labels = train.depot.cat.categories[:: 1 if missing == 0 or not KEEPS_LABELS else -1]
    return test.assign(depot=test.depot.cat.set_categories(labels))


@FEW_FITS
@given(tables(), pickers())
def test_random_options(table, pick):
    train, amount, test = table
    kind, y = pick(
        (XGBRegressor, amount),
        (XGBRegressor, np.column_stack([amount, np.sin(amount)])),
        (XGBClassifier, classes_of(amount)),
        (XGBClassifier, classes_of(amount, range(3))),
    )
    model = kind(
        **SMALL,
        missing=pick(np.nan, np.nan, 0, 0.1),
        base_score=pick(None, 0.3),
        max_cat_to_onehot=pick(1, 50),
        **pick(
            {},
            {"booster": "dart", "rate_drop": 0.5},
            {"num_parallel_tree": 2, "subsample": 0.7},
            {"grow_policy": "lossguide", "max_leaves": 5, "tree_method": "approx"},
            {} if has_labels(train) else {"tree_method": "exact", "gamma": 20},
            {} if has_labels(train) else {"multi_strategy": "multi_output_tree"},
        ),
    )
    test = only_known_labels(test, train, model.missing)
    assert_same_at_thresholds(model.fit(train, y), train, test)


def objectives_of_the_library():
    with pytest.raises(xgboost.core.XGBoostError) as error:
        xgboost.train({"objective": "?"}, xgboost.DMatrix(PLAIN, AMOUNT))
    lines = str(error.value).splitlines()
    return {line.split()[-1] for line in lines if "candidate" in line}


OBJECTIVES = objectives_of_the_library()


def test_every_objective_of_the_library_has_a_link():
    assert "reg:squarederror" in OBJECTIVES and set(LINKS) >= OBJECTIVES


@pytest.mark.parametrize("objective", LINKS)
def test_objectives_of_a_native_booster(objective):
    family = objective.partition(":")[0]
    in_classes = family in ("binary", "rank", "multi") or objective == "reg:logistic"
    if objective not in OBJECTIVES:
        pytest.skip("a later XGBoost has this objective")
    rows = xgboost.DMatrix(X, AMOUNT > 41 if in_classes else AMOUNT, enable_categorical=True)
    rows.set_info(label_lower_bound=AMOUNT, label_upper_bound=AMOUNT + 1)
    options = {"objective": objective, "max_depth": 2, "nthread": 1, "quantile_alpha": [0.2, 0.8]}
    options |= {"expectile_alpha": [0.2, 0.5, 0.8]}
    options |= {"num_class": 2} if family == "multi" else {}
    assert_same(xgboost.train(options, rows, 3), X[:40], X)


@pytest.mark.parametrize("kind", ["quantile", "expectile"])
@pytest.mark.parametrize("levels", [0.7, [0.45, 0.5, 0.55]])
def test_quantiles_and_expectiles_whose_margins_cross(kind, levels):
    if f"reg:{kind}error" not in OBJECTIVES:
        pytest.skip("a later XGBoost has this objective")
    original = XGBRegressor(**SMALL, objective=f"reg:{kind}error", **{f"{kind}_alpha": levels})
    margins = original.fit(X, AMOUNT).predict(X, output_margin=True)
    assert margins.ndim == 1 or (np.diff(margins) < 0).any()
    assert_same(original, X[:2], X)


def test_a_native_booster_finds_its_columns_by_name(tmp_path):
    rows = xgboost.DMatrix(X, AMOUNT, enable_categorical=True)
    xgboost.train({"nthread": 1, "booster": "dart"}, rows, 3).save_model(tmp_path / "model.ubj")
    booster = xgboost.Booster(model_file=tmp_path / "model.ubj")
    model = tabonnx.convert(booster, X.iloc[:, ::-1].assign(note="extra"))
    np.testing.assert_allclose(model.predict(X), booster.predict(rows), rtol=1e-6)
    with pytest.raises(tabonnx.InputError, match=r"price.*infinite"):
        model.predict(X.assign(price=np.inf))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (XGBClassifier(**SMALL, objective="multi:softmax"), classes_of(AMOUNT, range(3))),
        (
            XGBClassifier(**SMALL, objective="multi:softmax", num_class=2),
            classes_of(AMOUNT),
        ),
        (XGBClassifier(**SMALL, objective="binary:hinge"), classes_of(AMOUNT)),
        (XGBClassifier(**SMALL, objective="binary:logitraw"), classes_of(AMOUNT)),
        (XGBClassifier(**SMALL), np.column_stack([AMOUNT > 39, AMOUNT > 42, X.units > 3])),
        (XGBClassifier(**SMALL, objective=lambda y, s: (s - y, 1 + 0 * s)), classes_of(AMOUNT)),
        (XGBRFClassifier(**SMALL), classes_of(AMOUNT, range(3))),
        (XGBRFRegressor(**SMALL), AMOUNT),
        (XGBRegressor(**SMALL, gamma=1e9), AMOUNT),
        (XGBRegressor(**{**SMALL, "n_estimators": 0}), AMOUNT),
        (XGBRegressor(**LINEAR), AMOUNT),
        (XGBRegressor(**LINEAR, missing=0), np.column_stack([AMOUNT, -AMOUNT])),
        (XGBClassifier(**LINEAR), classes_of(AMOUNT, range(3))),
    ],
)
def test_kinds_of_wrapper(model, y):
    assert_same(model.fit(PLAIN, y), PLAIN)


@pytest.mark.skipif(XGBOOST_VERSION < (3, 4), reason="vector leaves took neither before")
@pytest.mark.parametrize("most_one_hot", [1, 50])
def test_vector_leaves_with_categories_and_dropped_trees(most_one_hot):
    options = {"multi_strategy": "multi_output_tree", "rate_drop": 0.5}
    original = XGBClassifier(**SMALL, **options, max_cat_to_onehot=most_one_hot)
    assert_same(original.fit(X, classes_of(AMOUNT, range(3))), X[:5], X)


def test_a_ranker_ignores_its_column_of_groups():
    grouped = PLAIN.assign(qid=np.arange(len(X)) // 20)
    model = assert_same(XGBRanker(**SMALL).fit(grouped, classes_of(AMOUNT, range(4))), grouped)
    assert "qid" not in model.schema


def test_early_stopping_leaves_out_later_rounds():
    y = classes_of(AMOUNT, range(3))
    model = XGBClassifier(learning_rate=1, early_stopping_rounds=3, num_parallel_tree=2, n_jobs=1)
    model.fit(PLAIN[:300], y[:300], eval_set=[(PLAIN[300:], y[300:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert_same(model, PLAIN)


def test_absent_cells_of_a_sparse_matrix_are_missing():
    train, amount = parcels(gaps=0.1)
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer(
        (encoder, LABELS), remainder="passthrough", sparse_threshold=1
    )
    pipeline = make_pipeline(columns, XGBRegressor(**SMALL)).fit(train, amount)
    assert_same(pipeline, train, parcels(seed=1, gaps=0.2)[0].replace("shop", "post"))
    cells = sparse.csr_matrix(PLAIN.round())
    assert_same(pipeline[-1].fit(cells, amount), cells)


def test_a_stored_zero_is_rejected_where_it_is_not_missing():
    cells = sparse.csr_matrix(PLAIN.fillna(0).round())
    stored = cells.copy()
    stored.data[::3] = 0
    model = tabonnx.convert(XGBRegressor(**SMALL).fit(cells, AMOUNT), cells)
    with pytest.raises(tabonnx.InputError, match="zero"):
        model.predict(stored)
    for original in (XGBRegressor(**SMALL, missing=0), XGBRegressor(**LINEAR)):
        assert_same(original.fit(cells, AMOUNT), cells, stored)


@pytest.mark.parametrize("label", ["annex", "warehouse"])
def test_an_unseen_label_is_rejected(label):
    model = tabonnx.convert(XGBRegressor(**SMALL).fit(X, AMOUNT), X)
    with pytest.raises(tabonnx.InputError, match=r"depot.*not seen in fitting"):
        model.predict(X.assign(depot=label))


@pytest.mark.skipif(not KEEPS_LABELS, reason="this XGBoost keeps only codes")
def test_labels_come_from_the_model_and_not_the_sample():
    train = X.drop(columns="channel").assign(units=(X.units * 10).astype("category"))
    sample = train[:3].assign(depot=train.depot[:3].cat.remove_unused_categories())
    assert_same(XGBRegressor(**SMALL).fit(train, AMOUNT), sample, train)


def test_labels_that_are_not_ascii():
    names = pd.Categorical.from_codes(X.units % 6, ["p", "qé", "r", "sss", "è", "é"])
    train = pd.DataFrame({"name": names})
    original = XGBRegressor(**SMALL).fit(train, AMOUNT)
    assert_same(original, train)
    sample = pd.DataFrame({"name": pd.Categorical(["p", "qé"])})
    if XGBOOST_VERSION >= (3, 4):
        assert_same(original, sample, train)
    elif KEEPS_LABELS:  # they are garbled, so the sample needs the categories of fitting
        with pytest.raises(tabonnx.ConversionError, match=r"ASCII|its own predict fails"):
            tabonnx.convert(original, sample)


def test_codes_in_an_array():
    train = np.column_stack([X.units, X.price])
    original = XGBRegressor(**SMALL, feature_types=["c", "q"]).fit(train, AMOUNT)
    codes = [-99, -1, -0.5, 0, 0.5, 2.9, 3 - 1e-9, 8, 9, 70, 2**24, 1e30, np.inf, np.nan]
    assert_same(original, train, np.column_stack([codes, np.full(len(codes), 5.0)]))


def test_roundings_are_repeated_where_they_would_add_up():
    assert "CumSum" not in operators(tabonnx.convert(XGBRegressor(**SMALL).fit(X, AMOUNT), X))
    original = XGBRegressor(n_estimators=200, max_depth=2, objective="reg:gamma", n_jobs=1)
    assert "CumSum" in operators(assert_same(original.fit(PLAIN, AMOUNT * 1e9), PLAIN))


@pytest.mark.parametrize(
    ("original", "y"),
    [
        (XGBRegressor(**SMALL, booster="dart", rate_drop=0.5), AMOUNT),
        (XGBRegressor(**SMALL, multi_strategy="multi_output_tree"), np.c_[AMOUNT, -AMOUNT]),
        (XGBRegressor(**LINEAR), AMOUNT),
        (XGBRegressor(**SMALL, objective="reg:quantileerror", quantile_alpha=[0.4, 0.5]), AMOUNT),
        (XGBClassifier(**SMALL), classes_of(AMOUNT)),
        (XGBClassifier(**SMALL, num_parallel_tree=2), classes_of(AMOUNT, range(3))),
    ],
)
def test_repeated_roundings_give_the_same_bits(original, y, monkeypatch):
    monkeypatch.setattr(estimators, "_HARMLESS_DRIFT", -1)
    model = tabonnx.convert(original.fit(PLAIN, y), PLAIN)
    method = model.methods[-1]
    # The C library's exp is itself a last bit off now and then.
    assert (model.call(method, PLAIN) == getattr(original, method)(PLAIN)).mean() > 0.99


def test_thresholds_after_a_booster_see_its_exact_result():
    stack = StackingRegressor([("trees", XGBRegressor(**SMALL).fit(X, AMOUNT))], cv="prefit")
    # XGBoost puts its thresholds on the very values that it was given.
    assert_same(stack.set_params(final_estimator=XGBRegressor(**SMALL)).fit(X, AMOUNT), X)
    assert_same(stack.set_params(final_estimator=DecisionTreeRegressor()).fit(X, AMOUNT), X)
    calibrated = CalibratedClassifierCV(XGBClassifier(**SMALL), method="isotonic", cv=2)
    assert_same(calibrated.fit(X, classes_of(AMOUNT)), X)
