"""The kinds of sample that users of skl2onnx have."""

import numpy as np
import polars
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import tabonnx
from support import LABELS, NUMBERS, assert_equal, parcels

X, AMOUNT = parcels(200)
TEST = X.sample(50, random_state=0).assign(price=lambda df: df.price + 0.3)


def by_position():
    columns = make_column_transformer((StandardScaler(), [0, 1, 2]), (OneHotEncoder(), [3, 4]))
    return make_pipeline(columns, Ridge())


@pytest.mark.parametrize("rows", [lambda df: df.to_numpy(), lambda df: df.to_numpy().tolist()])
def test_rows_of_text_and_numbers(rows):
    original = by_position().fit(X.to_numpy(), AMOUNT)
    model = tabonnx.convert(original, rows(X))
    assert_equal(model.predict(rows(TEST)), original.predict(TEST.to_numpy()))


def test_the_values_of_the_frame_that_was_fitted():
    original = by_position().fit(X, AMOUNT)
    assert_equal(tabonnx.convert(original, X.to_numpy()).predict(TEST), original.predict(TEST))


def test_the_feed_of_a_session_as_a_sample():
    original = by_position().fit(X, AMOUNT)
    model = tabonnx.convert(original, {name: X[[name]].to_numpy() for name in X})
    assert_equal(model.predict(TEST), original.predict(TEST))
    matrix = X[NUMBERS].to_numpy()
    original = Ridge().fit(matrix, AMOUNT)
    assert_equal(tabonnx.convert(original, {"X": matrix}).predict(matrix), original.predict(matrix))


@pytest.mark.parametrize("sample", [[[1], [1, 2]], {"a": [1], "b": [1, 2]}, [{"a": 1}, 3]])
def test_what_is_no_table_is_refused(sample):
    with pytest.raises(tabonnx.ConversionError, match="not a table"):
        tabonnx.convert(lambda df: df, sample)


@pytest.mark.parametrize("dtype", [polars.String, polars.Categorical])
def test_a_polars_frame_with_missing_text(dtype):
    frame = polars.from_pandas(X.assign(depot=X.depot.where(X.units > 1))).cast({"depot": dtype})
    original = by_position().fit(frame, AMOUNT)
    assert_equal(tabonnx.convert(original, frame).predict(frame), original.predict(frame))


@pytest.mark.parametrize(
    "function",
    [lambda df: df.select(polars.col("price")), lambda df: np.array(df["price"] > 9)[:, None]],
    ids=["an expression", "a comparison, which keeps a null"],
)
def test_code_that_answers_otherwise_in_polars_is_refused(function):
    frame = polars.DataFrame({"price": [1.5, None, 20.0]})
    with pytest.raises(tabonnx.ConversionError, match="in pandas as in Polars"):
        tabonnx.convert(FunctionTransformer(function).fit(frame), frame)


@pytest.mark.parametrize("labels", [LABELS, ["units", *LABELS]])
def test_a_saved_lightgbm_booster_with_a_sample_of_text(labels):
    lightgbm = pytest.importorskip("lightgbm")
    fitted = X.astype(dict.fromkeys(labels, "category"))
    settings = {"verbose": -1, "min_data_per_group": 5, "num_threads": 1}
    trained = lightgbm.train(settings, lightgbm.Dataset(fitted, AMOUNT), 5)
    for booster in (trained, lightgbm.Booster(model_str=trained.model_to_string())):
        model = tabonnx.convert(booster, X[X.columns[::-1]][:5])
        assert_equal(model.predict(X), booster.predict(fitted))


@pytest.mark.parametrize(
    "array",
    [
        np.array([["a"], ["bc"]], "T"),
        np.array([["2020-01-01"], ["2021-03-04"]], "datetime64[D]"),
        np.array([[1.5], [2]], ">f8"),
        np.array([(1, 2.5), (3, 4.5)], "i8,f8"),
    ],
    ids=lambda array: str(array.dtype),
)
def test_arrays_of_a_type_that_pandas_lacks(array):
    got = tabonnx.convert(lambda rows: rows, array).transform(array)
    assert (np.asarray(got) == np.array(array.tolist(), np.asarray(got).dtype)).all()
