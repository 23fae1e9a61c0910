"""A table on which the original would not answer row by row, as the file does, is turned away."""

import re

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import tabonnx
from support import assert_equal, assert_same

X = pd.DataFrame({"price": [10.0, 20, 35], "fee_1": [1.0, 2, 3]})


def by_key_error(df):
    try:
        return df.price - df["dis" + "count"]
    except KeyError:
        return df.price


def in_lower_case(df):
    df = df.rename(columns=str.lower)
    return df.price - df.get("discount", 0)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda df: df.price - df.get("discount", 0), "discount"),
        (lambda df: df.price - (df.discount if "discount" in df else 0), "discount"),
        (lambda df: df.price * (1 if {"discount"} & set(df.columns) else 2), "discount"),
        (lambda df: df.price - getattr(df, "discount", 0), "discount"),
        (lambda df: df.reindex(columns=["price", "discount"], fill_value=0), "discount"),
        (lambda df: df[df.columns.intersection(["price", "discount"])].sum(axis=1), "discount"),
        (lambda df: df.apply(lambda row: row.price - row.get("discount", 0), axis=1), "discount"),
        (lambda df: df.assign(n=[r.get("vip") == "yes" for r in df.to_dict("records")]), "vip"),
        (lambda df: df.filter(like="fee").sum(axis=1), "late_fee"),
        (lambda df: df[[c for c in df if c.startswith("fee_")]].sum(axis=1), "fee_2"),
        (lambda df: df[[c for c in df if re.match(r"fee_\d+$", c)]].sum(axis=1), "fee_2"),
        (lambda df: df.assign(net=df.discount) if "discount" in df else df, "discount"),
        (by_key_error, "discount"),
        (in_lower_case, "Discount"),
    ],
)
def test_a_column_that_is_read_if_present(function, name, tmp_path):
    assert_same(function, X).save(tmp_path / "model.onnx")
    model = tabonnx.load(tmp_path / "model.onnx")
    assert_equal(model.transform(X.assign(customer=7)), function(X))
    records = X.to_dict("records")
    for data in (
        X.assign(**{name: 5.0}),
        {**records[0], name: 5},
        [*records, {**records[0], name: 5}],
    ):
        with pytest.raises(tabonnx.InputError, match=f"'{name}'.*Convert again"):
            model.transform(data)


def test_a_column_that_is_only_dropped_if_present_is_welcome():
    def without_target(df):
        return df.drop(columns="sold") if "sold" in df else df

    pipeline = make_pipeline(FunctionTransformer(without_target), Ridge()).fit(X, [1, 2, 4])
    assert_same(pipeline, X, X.assign(sold=1))


def test_a_step_that_is_given_only_some_columns_misses_none():
    fees = FunctionTransformer(lambda df: df.filter(like="fee").assign(n=df.get("discount", 0)))
    steps = make_column_transformer((fees, ["price", "fee_1"])).fit(X)
    assert_same(steps, X, X.assign(fee_2=1, discount=2))


def test_a_pipeline_is_tried_without_a_word_from_its_booster(capfd):
    net = FunctionTransformer(lambda df: df.assign(price=df.price - df.get("discount", 0)))
    pipeline = make_pipeline(net, LGBMRegressor(n_estimators=2, verbose=-1)).fit(X, [1, 2, 4])
    assert assert_same(pipeline, X).metadata.conditions.absent_columns == ["^discount$"]
    assert "Fatal" not in capfd.readouterr().err


def by_label(df):
    df.loc[df[df.price > 1000].index, "price"] = 0
    return df


@pytest.mark.parametrize("function", [by_label, lambda df: df[["price"]].join(df[["fee_1"]])])
def test_code_that_pairs_rows_by_label_needs_a_unique_index(function):
    model = assert_same(function, X, X[::-1])
    twice = pd.concat([X, X * 100])
    with pytest.raises(tabonnx.InputError, match=r"row 3: the index repeats the label 0"):
        model.transform(twice)
    assert_equal(model.transform(twice.to_dict("list")), function(twice.reset_index(drop=True)))


def test_other_code_takes_any_index():
    def net(df):
        return df.assign(net=np.where(df.price > 15, df.price - df.fee_1, 0))

    assert assert_same(net, X, pd.concat([X, X * 2])).metadata.conditions is None
