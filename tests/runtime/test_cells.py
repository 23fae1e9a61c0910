"""A cell is accepted or rejected alike in a batch of any size, and in any container."""

import datetime
import functools
import warnings
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

import tabonnx

DAY = datetime.datetime(2021, 3, 4)
SAMPLES = {
    "float64": pd.Series([1.5, 2.0]),
    "float32": pd.Series([1.5, 2.0], dtype="float32"),
    "integer": pd.Series([1, 2]),
    "integer read as a float": pd.Series([1, 2]),
    "int32": pd.Series([1, 2]),
    "bool": pd.Series([True, False]),
    "text": pd.Series(["a", "b"]),
    "label": pd.Series(["a", "b"]),
    "date": pd.Series([DAY, DAY], dtype="datetime64[us]"),
    "zoned date": pd.Series([DAY, DAY], dtype="datetime64[ns]").dt.tz_localize("UTC"),
    "duration": pd.Series([1, 2], dtype="timedelta64[s]"),
}
READERS = {
    "integer read as a float": lambda df: df / 2,
    "label": lambda df: df == "a",
}
CELLS = [
    *(None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT"), np.float32("nan"), Decimal("NaN")),
    *(
        0,
        1,
        -7,
        -(2**31),
        2**24 + 1,
        2**53 + 1,
        2**63,
        -(2**63),
        10**40,
        10**400,
        np.uint64(2**63),
        np.int8(3),
    ),
    *(1.0, 0.1, 1e20, 1e300, np.inf, -(2.0**63), np.float16(0.5), np.longdouble(2), 1 + 0j),
    *(True, np.False_, Decimal("1"), Decimal("0.1"), Decimal("sNaN"), Fraction(1, 2)),
    *("a", "", "é", "1", "0.5", " 2", "nan", "NaT", "\ud800", "a\0", np.str_("a"), "\u2400", b"a"),
    *("2021-03-04", "2021-03-04T05:06:07+01:00", "2021-03-04 05:06:07.123456789", "3 days"),
    *("9999-12-31", "0001-01-01T00:00:00Z", "now", "today", "200000 days", "1ns"),
    *(DAY, DAY.date(), DAY.time(), DAY.replace(tzinfo=datetime.UTC), DAY.replace(year=9999)),
    *(np.datetime64("2021-03-04"), np.datetime64(1, "ns"), pd.Timestamp(1), pd.Period("2021")),
    *(datetime.timedelta(1), datetime.timedelta.max, np.timedelta64(2, "s"), pd.Timedelta(1)),
    *(np.timedelta64(1, "M"), np.datetime64("2021-03"), {"a": 1}, {1}, object()),
]
NESTED = [[1], ["a"], (1, 2), np.array([1.0]), []]  # in a record, these would be a column


def objects(cells):
    return np.fromiter(cells, object, len(cells))


def polars_frame(cells):
    return polars.from_arrow(pa.table({"x": pa.array(cells)}))


MIXED = {
    "records": lambda cells: [{"x": cell} for cell in cells],
    "lists": lambda cells: {"x": cells},
    "objects": lambda cells: {"x": objects(cells)},
    "matrix": lambda cells: objects(cells)[:, None],
    "frame of objects": lambda cells: pd.Series(objects(cells), dtype=object).to_frame("x"),
}
# These find a type for the column, so they are given one cell many times.
TYPED = {
    "frame": lambda cells: pd.DataFrame({"x": cells}),
    "nullable": lambda cells: pd.DataFrame({"x": pd.array(cells)}),
    "category": lambda cells: pd.DataFrame({"x": pd.Categorical(cells)}),
    "array": lambda cells: {"x": np.array(cells)},
    "arrow": lambda cells: pa.table({"x": cells}),
    "arrow dictionary": lambda cells: pa.table({"x": pa.array(cells).dictionary_encode()}),
    "arrow frame": lambda cells: pa.table({"x": cells}).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": polars_frame,
}
SIZES = [1, 2, 200, 5000]


@functools.cache
def model_for(kind):
    reader, target = READERS.get(kind, lambda df: df), tabonnx.Target(int32=kind == "int32")
    return tabonnx.convert(reader, SAMPLES[kind].to_frame("x"), target=target)


def verdict(kind, data):
    """What the model makes of the last row. Any error but a rejection is let through."""
    try:
        with np.errstate(over="ignore"):
            return repr(model_for(kind).run(data)["transform"][-1].tolist())
    except tabonnx.InputError as error:
        assert error.column == "x"
        return "rejected"


def container_of(make, cell, size):
    """None if the container cannot hold the cell as it is."""
    try:
        with warnings.catch_warnings(action="ignore"):
            data = make([cell] * size)
            held = data["x"][0]
            held = held.as_py() if isinstance(held, pa.Scalar) else held
            return data if (pd.isna(cell) and pd.isna(held)) or held == cell else None
    except Exception:
        return None


@pytest.mark.parametrize("kind", SAMPLES)
@settings(max_examples=150)
@given(
    st.sampled_from(CELLS + NESTED), st.sampled_from([*MIXED]), st.sampled_from(SIZES), st.data()
)
def test_among_other_cells(kind, cell, container, size, data):
    neighbour = data.draw(st.sampled_from([SAMPLES[kind].tolist()[0], *CELLS]))
    if verdict(kind, [{"x": neighbour}]) == "rejected":
        neighbour = cell
    batch = MIXED[container]([neighbour] * (size - 1) + [cell])
    assert verdict(kind, batch) == verdict(kind, [{"x": cell}])


@pytest.mark.parametrize("kind", SAMPLES)
@settings(max_examples=150)
@given(st.sampled_from(CELLS), st.sampled_from([*TYPED]), st.sampled_from(SIZES))
def test_in_a_typed_column(kind, cell, container, size):
    batch = container_of(TYPED[container], cell, size) if cell is not None else None
    assert verdict(kind, {"x": cell} if batch is None else batch) == verdict(kind, [{"x": cell}])


def test_a_date_among_many_texts_is_named():
    with pytest.raises(tabonnx.InputError, match=r"'x', row 199.*takes text"):
        model_for("text").transform([{"x": "a"}] * 199 + [{"x": np.datetime64("2021-03-04")}])


@pytest.mark.parametrize("dtype", ["category", "string", object, float, pd.ArrowDtype(pa.null())])
@pytest.mark.parametrize("cells", [[], [None] * 200], ids=["no rows", "only gaps"])
def test_a_column_without_any_text(cells, dtype):
    notes = pd.Series(["good one", "bad one"])
    vectorizer = TfidfVectorizer().fit(notes)
    model = tabonnx.convert(lambda s: vectorizer.transform(s.fillna("")), notes)
    assert model.transform(pd.Series(cells, dtype=dtype)).shape == (len(cells), 3)
