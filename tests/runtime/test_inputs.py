"""The same values give the same answer however they are held, and bad ones are named."""

import copy
import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tabonnx
from support import NUMBERS, assert_equal, classes_of, parcels, run_bare
from tabonnx import InputError

X, Y = parcels(gaps=0.1)
X = X.assign(floor=X.units % 3, heavy=X.weight > 1)
ORIGINAL = make_pipeline(
    make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS),
        (OneHotEncoder(handle_unknown="ignore"), ["depot", "floor", "heavy"]),
        (OneHotEncoder(), ["channel"]),
    ),
    LogisticRegression(),
).fit(X, classes_of(Y, ["low", "high"]))
MODEL = tabonnx.convert(ORIGINAL, X)


def arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


def with_none(frame):
    return frame.astype(object).where(frame.notna(), None)


def read_only(frame):
    columns = {name: column.to_numpy(copy=True) for name, column in frame.items()}
    for column in columns.values():
        column.flags.writeable = False
    return columns


def shuffled_categories(frame):
    frame = frame.astype("category")
    return frame.apply(lambda c: c.cat.reorder_categories(c.cat.categories[::-1], ordered=True))


FORMS = {
    "narrow integers": lambda f: f.astype({"units": "uint8", "floor": "int32"}),
    "unsigned": lambda f: f.astype({"units": "uint64", "floor": "uint64", "heavy": "uint8"}),
    "floats": lambda f: f.astype({"units": "float32", "floor": "float64", "heavy": "float64"}),
    "nullable": lambda f: f.convert_dtypes(),
    "arrow-backed": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "python strings": lambda f: f.astype({"depot": "string[python]"}),
    "sparse": lambda f: f.astype({"price": "Sparse[float64]"}),
    "objects": lambda f: f.astype(object),
    "None": with_none,
    "decimals": lambda f: f.assign(price=[Decimal(repr(x)) for x in f.price]),
    "categories": shuffled_categories,
    "reordered, with extras": lambda f: f.assign(extra=1j).iloc[:, ::-1],
    "repeated index": lambda f: f.set_axis([0] * len(f)),
    "strided": lambda f: f.loc[f.index.repeat(2)].iloc[::2],
    "big-endian": lambda f: {**read_only(f), "price": f.price.to_numpy(">f8")},
    "read-only": read_only,
    "arrow": arrow,
    "arrow, chunked and sliced": lambda f: pa.concat_tables([arrow(f)] * 3).slice(len(f), len(f)),
    "arrow dictionaries": lambda f: arrow(shuffled_categories(f)),
    "arrow batch": lambda f: pa.RecordBatch.from_pandas(f, preserve_index=False),
    "polars": pl.from_pandas,
    "polars categories": lambda f: pl.from_pandas(f).cast({"depot": pl.Categorical}),
    "dict of lists": lambda f: with_none(f).to_dict("list"),
    "dict of series": lambda f: dict(f.items()),
    "records": lambda f: f.to_dict("records"),
    "array": lambda f: f.to_numpy(),
    "rows": lambda f: f.to_numpy().tolist(),
    "structured array": lambda f: f.to_records(index=False),
}


@pytest.mark.parametrize("rows", [3, 300])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_bits(form, rows):
    frame = X.iloc[4 : 4 + rows]
    data = FORMS[form](frame)
    before = repr(copy.deepcopy(data))
    np.testing.assert_array_equal(MODEL.predict_proba(data), MODEL.predict_proba(frame))
    assert_equal(MODEL.predict(data), ORIGINAL.predict(frame))
    assert repr(data) == before


def test_one_record():
    for row in range(30):
        want = ORIGINAL.predict_proba(X.iloc[[row]])
        assert_equal(MODEL.predict_proba(with_none(X).iloc[row].to_dict()), want)
        assert_equal(MODEL.predict_proba(X.iloc[row]), want)


@pytest.mark.parametrize("rows", [3, 300])
@pytest.mark.parametrize("gap", [np.nan, None, pd.NA])
def test_columns_that_are_all_gaps(gap, rows):
    frame = X.head(rows)
    plain = frame.assign(price=np.nan, depot=pd.Series(np.nan, frame.index, object))
    data = frame.assign(price=gap, depot=gap)
    assert_equal(MODEL.predict_proba(data), ORIGINAL.predict_proba(plain))
    assert_equal(MODEL.predict_proba(arrow(data)), ORIGINAL.predict_proba(plain))


def test_an_integer_read_as_a_float_may_have_gaps_and_fractions():
    frame = X.head(3).assign(units=[1.5, np.nan, 2], floor=[1, np.nan, 2])
    assert_equal(MODEL.predict_proba(frame), ORIGINAL.predict_proba(frame))


@pytest.mark.parametrize("empty", [X.head(0), [], arrow(X.head(0)), {name: [] for name in X}])
def test_no_rows(empty):
    assert MODEL.predict_proba(empty).shape == (0, 2)
    assert_equal(MODEL.predict(empty), ORIGINAL.predict(X)[:0])


@pytest.mark.parametrize("form", ["objects", "records", "dict of lists"])
@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("price", "twelve"),
        ("price", np.inf),
        ("price", 2**53 + 1),
        ("price", [1]),
        ("floor", 1.5),
        ("floor", 2**63),
        ("heavy", 2),
        ("depot", 7),
        ("depot", "\ud800"),
        ("channel", "pigeon"),
    ],
)
def test_a_bad_cell_is_named(column, cell, form):
    frame = X.astype(object)
    frame.at[123, column] = frame.at[200, column] = cell
    with pytest.raises(InputError, match=f"column '{column}', row 123") as caught:
        MODEL.predict(FORMS[form](frame))
    assert caught.value.value == cell


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("floor", np.array([1, 2**63], "uint64")),
        ("floor", [1, 0.5]),
        ("floor", [1, np.inf]),
        ("price", [1, 2**53 + 1]),
        ("price", [1, 2**63 - 1]),
        ("price", ["1.5", "n/a"]),
        ("heavy", pd.array([True, None])),
        ("depot", [np.nan, 1.5]),
    ],
)
def test_a_cast_that_changes_a_value_is_named(column, cells):
    frame = X.head(2).assign(**{column: cells})
    for data in (frame, arrow(frame)):
        with pytest.raises(InputError, match=f"column '{column}', row 1"):
            MODEL.predict(data)


def test_the_first_bad_row_of_many_chunks_is_named():
    frame = pd.concat([X] * 250, ignore_index=True)
    frame.loc[[33_333, 90_000], "channel"] = "pigeon"
    with pytest.raises(InputError, match=r"row 33333, value 'pigeon'.*onehotencoder-2"):
        MODEL.predict(frame)


@pytest.mark.parametrize("change", [{"channel": "pigeon"}, {"price": np.inf}])
def test_the_bare_file_fails_where_the_original_raises(change):
    with pytest.raises(Exception, match="a row is rejected"):
        run_bare(MODEL.proto, X.assign(**change))


def test_a_gap_into_a_linear_model():
    model = tabonnx.convert(Ridge().fit(X[NUMBERS].fillna(0), Y), X.fillna(0))
    with pytest.raises(InputError, match=r"'weight', row 1, value nan.*missing"):
        model.predict({"price": [1, 2], "weight": [1, np.nan], "units": [1, 1]})


@pytest.mark.parametrize(
    ("data", "told"),
    [
        (X.drop(columns="price"), "'price': the data has no such column"),
        (X.rename(columns={"price": "Price "}), "It has 'Price '"),
        (pd.concat([X, X.price], axis=1), "'price': the data has more than one"),
        ({**X.to_dict("list"), "units": [1]}, "'units': it has 1 rows"),
        ({**X.to_dict("list"), "units": 1}, "'units': it has a single value"),
        ([X.iloc[0].to_dict(), {"price": 1}], "'weight', row 1"),
        (X.to_numpy()[:, :3], "has 3 columns"),
        ([[1, 2], [1]], "Pass a DataFrame"),
        ("rows.csv", "Pass a DataFrame"),
    ],
)
def test_a_bad_table_is_named(data, told):
    with pytest.raises(InputError, match=told):
        MODEL.predict(data)


def time_model(zone):
    when = (
        pd.to_datetime(["2020-06-01 12:00", "1960-01-01 00:00", None])
        .as_unit("ms")
        .tz_localize(zone)
    )
    frame = pd.DataFrame({"when": when, "span": when - when[0]})
    kept = make_column_transformer(
        ("passthrough", ["when", "span"]), verbose_feature_names_out=False
    )
    return tabonnx.convert(kept.set_output(transform="pandas").fit(frame), frame), frame


@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_times_in_any_unit_zone_or_container(zone):
    model, frame = time_model(zone)
    forms = [frame, arrow(frame), with_none(frame), frame.to_dict("records"), pl.from_pandas(frame)]
    forms += [frame.apply(lambda c, unit=unit: c.dt.as_unit(unit)) for unit in ("s", "ns")]
    forms += [
        frame.convert_dtypes(dtype_backend="pyarrow"),
        frame.assign(when=frame.when.astype("string")),
    ]
    forms += [frame.assign(when=frame.when.dt.tz_convert("Asia/Tokyo"))] if zone else []
    for data in forms:
        pd.testing.assert_frame_equal(model.transform(data), frame)


@pytest.mark.parametrize(
    ("cell", "told"),
    [
        (pd.Timestamp("2020-01-01 00:00:00.000001"), "finer"),
        (pd.Timestamp("2020-01-01", tz="UTC"), "no time zone"),
        ("01/02/2020", "ISO 8601"),
        (20200101, "a date"),
    ],
)
def test_a_bad_time_is_named(cell, told):
    with pytest.raises(InputError, match=f"'when', row 0.*{told}"):
        time_model(None)[0].transform({"when": cell, "span": datetime.timedelta(1)})


def test_frames_of_one_layout_and_other_dtypes_are_each_checked():
    rows = pd.DataFrame({"a": [1.0, 2.0, 4.0], "b": [3.0, 1.0, 2.0]})
    original = Ridge().fit(rows, [1, 2, 3])
    model = tabonnx.convert(original, rows)
    for frame in (rows, rows.astype("int64"), rows.astype("float32"), rows[["b", "a"]], rows):
        np.testing.assert_allclose(model.predict(frame), original.predict(rows), rtol=1e-12)
    with pytest.raises(tabonnx.InputError, match="cannot hold this integer"):
        model.predict(rows.astype("int64") + 2**60)
    with pytest.raises(tabonnx.InputError, match="takes a number"):
        model.predict(pd.DataFrame({"a": ["x", "y"], "b": ["x", "y"]}, dtype=object))
    with pytest.raises(tabonnx.InputError, match="more than one column"):
        model.predict(rows[["a", "b", "a"]])
