import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import tabonnx
from support import LABELS, NUMBERS, assert_same, classes_of, operators, parcels

X, Y = parcels(gaps=0.1)
TEST = parcels(200, seed=1, gaps=0.2)[0]
TEST.loc[::7, "depot"] = "annex"

SCALERS = [
    pre.StandardScaler(),
    pre.StandardScaler(with_mean=False),
    pre.StandardScaler(with_std=False),
    pre.MinMaxScaler((-1, 3), clip=True),
    pre.MaxAbsScaler(),
    pre.RobustScaler(unit_variance=True),
    pre.RobustScaler(with_centering=False),
]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("scaler", SCALERS, ids=repr)
def test_scalers_are_exact_to_the_last_bit(scaler, dtype):
    sample, test = X[NUMBERS].astype(dtype), TEST[NUMBERS].astype(dtype)
    model = assert_same(scaler.fit(sample), sample, test)
    np.testing.assert_array_equal(model.transform(test), scaler.transform(test))


@pytest.mark.parametrize("step", [pre.MaxAbsScaler(), SCALERS[1], pre.Normalizer()], ids=repr)
def test_sparse_input(step):
    rows = sparse.csr_matrix(X[NUMBERS].fillna(0).to_numpy())
    assert_same(step.fit(rows), rows)


@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
def test_normalizer(norm):
    rows = np.vstack([X[NUMBERS].dropna(), np.zeros(3)])
    assert_same(pre.Normalizer(norm).fit(rows), rows)


@pytest.mark.parametrize("add_indicator", [False, True])
@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (NUMBERS, {"strategy": "median"}),
        ([*NUMBERS, "empty"], {"strategy": "mean"}),
        ([*NUMBERS, "empty"], {"strategy": "mean", "keep_empty_features": True}),
        (["units"], {"strategy": "most_frequent"}),
        (["units"], {"strategy": "mean", "missing_values": 0}),
        (["units"], {"strategy": "constant", "missing_values": 3, "fill_value": -1}),
        (LABELS, {"strategy": "most_frequent"}),
        (LABELS, {"strategy": "constant"}),
        (["channel"], {"strategy": "constant", "missing_values": "web"}),
        ([*LABELS, *NUMBERS], {"strategy": "most_frequent"}),
    ],
)
def test_simple_imputer(columns, options, add_indicator):
    sample, test = (frame.assign(empty=np.nan)[columns] for frame in (X, TEST))
    imputer = SimpleImputer(add_indicator=add_indicator, **options)
    with pytest.warns() if "empty" in columns and len(options) == 1 else np.errstate():
        assert_same(imputer.fit(sample), sample, test)
        imputer.transform(test)


def test_numbers_filled_with_a_word_go_on_to_an_encoder():
    columns = ["depot", "units"]
    fill = SimpleImputer(strategy="constant", fill_value="missing")
    steps = make_pipeline(fill, pre.OneHotEncoder(handle_unknown="ignore")).fit(X[columns])
    assert_same(steps, X[columns], TEST[columns].assign(units=TEST.units.where(TEST.units > 2)))
    with pytest.raises(tabonnx.ConversionError, match="only an encoder"):
        tabonnx.convert(fill, X[columns])


def test_none_gets_past_an_imputer_that_looks_for_nan():
    sample = pd.DataFrame({"x": pd.Series(["a", None, "b", "a"], dtype=object)})
    steps = make_pipeline(SimpleImputer(strategy="constant"), pre.OneHotEncoder()).fit(sample)
    assert_same(steps, sample)
    with pytest.raises(tabonnx.ConversionError, match="got past the imputer"):
        tabonnx.convert(steps, sample.dropna())


@pytest.mark.parametrize("features", ["all", "missing-only"])
@pytest.mark.parametrize("columns", [NUMBERS, LABELS])
def test_missing_indicator(columns, features):
    model = assert_same(
        MissingIndicator(features=features).fit(X[columns]), X[columns], TEST[columns]
    )
    if features == "missing-only":
        with pytest.raises(tabonnx.InputError, match=columns[-1]):
            model.transform(TEST.assign(**{columns[-1]: np.nan}))


RARE = st.sampled_from([{}, {"min_frequency": 15}, {"max_categories": 3}])
COLUMNS = st.lists(st.sampled_from([*LABELS, "units", "band", "heavy"]), min_size=1, unique=True)


def labelled(frame, columns, as_category):
    frame = frame.assign(band=(frame.weight / 4).round(), heavy=frame.weight > 1)[columns]
    return frame.astype("category") if as_category else frame


@given(
    COLUMNS,
    st.booleans(),
    RARE,
    st.sampled_from([None, "first", "if_binary"]),
    st.sampled_from(["error", "ignore", "infrequent_if_exist", "warn"]),
    st.booleans(),
    st.sampled_from([np.float64, np.float32, np.int8, bool]),
)
def test_one_hot_encoder(columns, as_category, rare, drop, unknown, sparse_output, dtype):
    sample, test = (labelled(frame, columns, as_category) for frame in (X, TEST))
    options = {"drop": drop, "handle_unknown": unknown, "sparse_output": sparse_output}
    encoder = pre.OneHotEncoder(dtype=dtype, **options, **rare).fit(sample)
    assert_same(encoder, sample.head(30), sample if unknown == "error" else test)


@given(
    COLUMNS, st.booleans(), RARE, st.sampled_from([None, -1, np.nan]), st.sampled_from([-2, np.nan])
)
def test_ordinal_encoder(columns, as_category, rare, unknown, missing):
    sample, test = (labelled(frame, columns, as_category) for frame in (X, TEST))
    handling = "error" if unknown is None else "use_encoded_value"
    encoder = pre.OrdinalEncoder(
        handle_unknown=handling, unknown_value=unknown, encoded_missing_value=missing, **rare
    )
    assert_same(encoder.fit(sample), sample.head(30), sample if unknown is None else test)


def test_given_categories_and_dropped_labels():
    order = [["web", "téléphone", "shop", "post"]]
    sample = X[["channel"]]
    assert_same(pre.OneHotEncoder(categories=order, drop=["shop"]).fit(sample), sample)
    assert_same(pre.OrdinalEncoder(categories=order, dtype=np.int32).fit(sample), sample)


def test_dates_as_labels():
    sample = pd.DataFrame({"day": pd.to_datetime(["2020-01-01", "1960-05-05", "2020-01-01"])})
    assert_same(pre.OneHotEncoder(handle_unknown="ignore").fit(sample), sample)


@pytest.mark.parametrize("target", [Y, classes_of(Y), classes_of(Y, ["a", "b", "c"])])
def test_target_encoder(target):
    columns = [*LABELS, "units"]
    assert_same(pre.TargetEncoder().fit(X[columns], target), X[columns], TEST[columns])


def test_one_hot_is_never_built_before_a_linear_model():
    sample = pd.DataFrame({"id": [f"id{i}" for i in range(3000)]})
    steps = make_pipeline(pre.OneHotEncoder(), pre.MaxAbsScaler(), Ridge()).fit(sample, range(3000))
    model = assert_same(steps, sample)
    assert len(operators(model)) < 15
    assert model.metadata.row_bytes == 8
