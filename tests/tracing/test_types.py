"""Columns whose dtype changes what code does: narrow, decimal, Arrow-backed, or made float."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from xgboost import XGBRegressor

import tabonnx
from support import OLD_PANDAS, assert_same

FLATS = pd.DataFrame({"rooms": [1, 2, 3, 4], "floor": [1, 2, 1, 2]})
PRICES = pd.DataFrame({"price": [Decimal("1.25"), Decimal("2.50")]})
LATER_PRICES = pd.DataFrame({"price": [Decimal("19.99"), Decimal("0.29")]})


@pytest.mark.parametrize("odd", [np.nan, 2.5])
@pytest.mark.parametrize(
    "function",
    [
        lambda df: df.apply(lambda row: str(row["floor"]), axis=1),
        lambda df: df.rooms.fillna(0).astype(str),
        lambda df: df.select_dtypes("integer").sum(axis=1),
        lambda df: df.rooms.apply(lambda rooms: isinstance(rooms, int)),
        lambda df: pd.get_dummies(df, columns=["rooms"]).reindex(columns=["rooms_1"], fill_value=0),
    ],
)
def test_a_row_that_would_change_the_others_answers_is_rejected(function, odd):
    model = assert_same(function, FLATS, FLATS * 3)
    with pytest.raises(tabonnx.InputError, match="column 'rooms', row 3"):
        model.transform(FLATS.assign(rooms=[1, 2, 3, odd]))


def test_other_integer_columns_take_gaps_and_fractions():
    model = assert_same(lambda df: df[["floor"]].astype(str).assign(n=df.rooms / 2), FLATS)
    answers = model.transform(FLATS.assign(rooms=[1, 2, 2.5, np.nan]))
    np.testing.assert_array_equal(answers.n, [0.5, 1, 1.25, np.nan])


@pytest.mark.parametrize("dtype", ["int16", "Int16", pd.ArrowDtype(pa.int16())])
def test_a_downcast_sample_never_wraps_later_integers(dtype):
    model = assert_same(lambda df: df.rooms * df.floor, FLATS.astype(dtype))
    assert model.transform({"rooms": 120, "floor": 200}).tolist() == [24_000]
    with pytest.raises(tabonnx.InputError, match="overflows int16"):
        model.transform({"rooms": 120, "floor": 300})


@pytest.mark.parametrize("dtype", [object, pd.ArrowDtype(pa.decimal128(10, 2))])
def test_decimals(dtype):
    sample, later = PRICES.astype(dtype), LATER_PRICES.astype(dtype)
    assert_same(lambda df: (df.price * 100).astype(float), sample, later)
    assert_same(lambda df: (df.price.astype(float) * 100).astype(int), sample, later)
    assert tabonnx.convert(lambda df: df * 2, sample).transform(later).price.tolist() == [
        39.98,
        0.58,
    ]
    for function, told in [
        (lambda df: (df.price * 100).astype(float).astype(int), "last digits"),
        (lambda df: df.price.apply(lambda price: round(price, 1)), "rounds decimals"),
        (lambda df: df.price.astype(str), "all its digits"),
    ]:
        with pytest.raises(tabonnx.ConversionError, match=told):
            tabonnx.convert(function, sample)


def arrow_times(zone, *times):
    cells = pd.DatetimeIndex(times, tz=zone)
    return pd.DataFrame({"at": cells}).astype(pd.ArrowDtype(pa.timestamp("us", zone)))


def test_arrow_rounds_half_an_hour_up():
    later = arrow_times(None, "2021-03-01 10:30", "2021-03-01 11:30", "1960-03-01 10:30")
    assert_same(lambda df: df["at"].dt.round("h").dt.hour, arrow_times(None, "2020-01-01"), later)


def test_arrow_times_past_its_zone_tables_are_rejected():
    model = assert_same(lambda df: df["at"].dt.hour, arrow_times("Europe/Berlin", "2020-07-01"))
    with pytest.raises(tabonnx.InputError, match="after 2037"):
        model.transform(arrow_times("Europe/Berlin", "2050-07-01"))


@pytest.mark.parametrize(
    "label",
    [lambda n: "%s!" % n, lambda n: "%s-%03d" % (n, n), lambda n: f"{n!s}!"],  # noqa: UP031
)
def test_each_way_of_formatting(label):
    assert_same(lambda df: df.rooms.apply(label), FLATS)


@pytest.mark.parametrize(
    "cells",
    [
        pd.arrays.ArrowExtensionArray(pa.array(["a", "b"]).dictionary_encode()),
        pd.arrays.ArrowExtensionArray(pa.array([None, None])),
        pd.arrays.SparseArray([0, 2]),
        pd.date_range("2020", periods=2, tz="UTC" if OLD_PANDAS else "dateutil/Europe/Berlin"),
    ],
    ids=["dictionary", "null", "sparse", "dateutil"],
)
def test_an_unusual_dtype_converts(cells):
    rows = pd.DataFrame({"odd": cells, "plain": [1.5, 2]})
    for function in (lambda df: df.plain * 2, lambda df: df.odd.isna() * 3):
        assert tabonnx.verify(tabonnx.convert(function, rows), function, rows).ok


def test_one_column_of_a_split_takes_rows_with_more_parts_than_the_sample():
    sample, later = pd.DataFrame({"code": ["a-b"]}), pd.DataFrame({"code": ["c-d-e"]})
    assert_same(lambda df: df.code.str.split("-", expand=True)[1], sample, later)


def test_probes_keep_the_width_of_integer_labels():
    X = pd.DataFrame({"month": pd.Categorical(np.arange(60, dtype=np.int32) % 12)})
    original = XGBRegressor(n_estimators=3, enable_categorical=True, n_jobs=1)
    assert_same(original.fit(X, np.arange(60) % 3), X)
