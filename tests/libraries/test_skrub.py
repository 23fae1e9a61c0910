"""skrub's TableVectorizer and its parts, on an untidy table."""

import numpy as np
import pandas as pd
import pytest
import skrub
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

import tabonnx
from support import NUMBERS, assert_same, parcels


def untidy(rows, seed):
    X, amount = parcels(rows, seed, gaps=0.1)
    rng = np.random.default_rng(seed)
    sent = pd.Series(pd.to_datetime(rng.integers(-(10**8), 2 * 10**9, rows), unit="s"))
    sent = sent.mask(rng.random(rows) < 0.1)
    X = X.assign(
        channel=X.channel.mask(rng.random(rows) < 0.2, rng.choice(["N/A", " ", "?"], rows)),
        fee=X.weight.astype(str).mask(rng.random(rows) < 0.1, "n/a"),
        sent=sent,
        local=sent.dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
        due=sent.dt.strftime("%d/%m/%Y"),
        wait=pd.to_timedelta(X.price, unit="h"),
        floor=pd.Categorical(X.units % 3),
        fragile=X.units > 4,
        empty=np.nan,
    )
    return X, amount


X, AMOUNT = untidy(80, 0)
NEW = untidy(60, 1)[0]
NEW.loc[::6, ["depot", "fee", "due"]] = "depot 99", "free", "soon"


@pytest.mark.parametrize(
    "step",
    [
        skrub.TableVectorizer(),
        skrub.Cleaner(),
        skrub.ApplyToCols(StandardScaler(), cols=NUMBERS),
        skrub.ApplyToCols(skrub.SquashingScaler(), cols=[*NUMBERS, "empty"]),
        skrub.ApplyToCols(skrub.CatEncoder(), cols="depot"),
        skrub.DropCols(["price", "due"]),
        skrub.SelectCols(["price", "due"]),
    ],
    ids=lambda step: type(step).__name__,
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_step(step):
    assert_same(step.fit(X, AMOUNT), X, NEW)


@pytest.mark.parametrize("periodic", [None, "circular", "spline"])
def test_datetime_encoder(periodic):
    encoder = skrub.DatetimeEncoder(
        "second", add_weekday=True, add_day_of_year=True, periodic_encoding=periodic
    )
    assert_same(encoder.fit(X.local), X.local, NEW.local)


def test_numbers_with_separators():
    sample = pd.Series(["1.234,5", "(12,0)", "7"], name="fee")
    step = skrub.ToFloat(decimal=",", thousand=".", parentheses=True).fit(sample)
    assert_same(step, sample, pd.Series(["(1.000.000)", None, "none"], name="fee"))


def test_tabular_pipeline():
    few = ["price", "channel", "sent"]
    assert_same(skrub.tabular_pipeline(Ridge()).fit(X[few], AMOUNT), X[few], NEW[few])


def test_other_steps_for_each_kind_of_column():
    few = ["price", "depot", "sent"]
    step = skrub.TableVectorizer(
        numeric=StandardScaler(), low_cardinality=skrub.ToCategorical(), datetime="drop"
    )
    assert_same(step.fit(X[few]), X[few], NEW[few])


def test_many_labels():
    step = skrub.TableVectorizer(
        cardinality_threshold=5, high_cardinality=skrub.StringEncoder(3, random_state=0)
    )
    assert_same(step.fit(X[["depot"]]), X[["depot"]], NEW[["depot"]])


def test_minhash_is_refused():
    with pytest.raises(tabonnx.ConversionError, match="StringEncoder"):
        tabonnx.convert(skrub.MinHashEncoder().fit(X.depot), X.depot)
