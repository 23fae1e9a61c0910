"""The private parts of pandas and onnxruntime are used where they work, and are never needed."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import tabonnx
from support import NUMBERS, assert_equal, parcels
from tabonnx.runtime import blocks
from tabonnx.runtime.sessions import Session
from tabonnx.runtime.tables import as_table

X, Y = parcels()
ORIGINAL = Ridge().fit(X[NUMBERS], Y)
MODEL = tabonnx.convert(ORIGINAL, X[NUMBERS])


def gone(*_):
    raise AttributeError("a later release has no such thing")


@pytest.fixture
def unchecked_blocks():
    blocks.are_readable.cache_clear()
    yield
    blocks.are_readable.cache_clear()


def test_todays_libraries_take_the_quick_routes(monkeypatch):
    want = ORIGINAL.predict(X[NUMBERS])
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", gone)
    assert blocks.are_readable()
    monkeypatch.setattr(pd.DataFrame, "iloc", property(gone))
    assert_equal(MODEL.predict(X), want)


@pytest.mark.parametrize(
    ("owner", "name", "changed"),
    [
        (pd.DataFrame, "_get_column_array", gone),
        (blocks, "first_row", lambda frame: frame.iloc[0].tolist()[::-1]),
        (blocks.FloatReader, "read", lambda self, frame, _: [np.zeros((3, len(frame)))]),
    ],
)
def test_a_pandas_with_other_internals(owner, name, changed, monkeypatch, unchecked_blocks):
    one_row, want = X[:1], ORIGINAL.predict(X[NUMBERS])
    monkeypatch.setattr(owner, name, changed)
    assert_equal(MODEL.predict(X), want)
    assert_equal(MODEL.predict(one_row), want[:1])


@pytest.mark.parametrize(
    "cells",
    [
        [1.5, None],
        ["a", None],
        pd.array([1, None]),
        pd.array(["a", None], "string[pyarrow]"),
        pd.Series([1, "a"], dtype=object),
        pd.Categorical(["a", None]),
        pd.to_datetime(["2020-01-01", None]),
        pd.to_datetime(["2020-01-01", None], utc=True),
        pd.to_timedelta(["1s", None]),
    ],
)
def test_both_routes_hand_out_a_column_in_the_same_form(cells, monkeypatch):
    frame = pd.DataFrame({"x": cells})
    private = as_table(frame, ["x"])[0].column("x")
    monkeypatch.setattr(blocks, "are_readable", lambda: False)
    public = as_table(frame, ["x"])[0].column("x")
    assert type(public) is type(private) and pd.Series(public).equals(pd.Series(private))


def test_an_onnxruntime_with_other_internals():
    class PublicOnly:
        def __init__(self, session):
            self.run = session.run

    session = Session(MODEL.proto.SerializeToString(), ["predict"], ["CPUExecutionProvider"])
    session._session = PublicOnly(session._session)
    (got,) = session.run({name: X[name].to_numpy(float) for name in NUMBERS})
    assert_equal(got, ORIGINAL.predict(X[NUMBERS]))
