"""Every encoder of category_encoders, on labels that it has and has not seen."""

import category_encoders as ce
import numpy as np
import pandas as pd
import pytest
from category_encoders.wrapper import NestedCVWrapper, PolynomialWrapper
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import tabonnx
from support import assert_same, classes_of, operators, parcels

X, AMOUNT = parcels(120, gaps=0.1)
LATE = classes_of(AMOUNT)
NEW = parcels(40, seed=1, gaps=0.2)[0]
NEW.loc[::5, ["depot", "units"]] = "depot 99", 99
NEW.loc[1::7, "channel"] = None
COLUMNS = ["depot", "channel", "units"]


@pytest.mark.parametrize("name", sorted(set(ce.__all__) - {"HashingEncoder", "MultiHotEncoder"}))
def test_encoder(name):
    columns = ["depot"] if name == "GLMMEncoder" else COLUMNS
    assert_same(getattr(ce, name)(cols=columns).fit(X, LATE), X, NEW)


@pytest.mark.parametrize(
    "encoder",
    [
        ce.OneHotEncoder(use_cat_names=True, handle_unknown="indicator", drop_invariant=True),
        ce.TargetEncoder(handle_unknown="return_nan", handle_missing="return_nan"),
        ce.CountEncoder(normalize=True, min_group_size=8),
        ce.MEstimateEncoder(min_group_size=8),
        ce.BinaryEncoder(return_df=False),
        ce.OrdinalEncoder(mapping=[{"col": "channel", "mapping": {"web": 5, "shop": 2}}]),
        ce.TargetEncoder(composite_cols=[("depot", "channel")]),
        NestedCVWrapper(ce.TargetEncoder(), cv=2),
    ],
    ids=lambda encoder: type(encoder).__name__,
)
def test_options(encoder):
    encoder.fit_transform(X, pd.Series(LATE))
    assert_same(encoder, X, NEW)


def test_several_classes():
    encoder = PolynomialWrapper(ce.TargetEncoder()).fit(X, classes_of(AMOUNT, [0, 1, 2]))
    assert_same(encoder, X, NEW)


@pytest.mark.parametrize("dtype", ["category", object])
def test_other_dtypes(dtype):
    sample, new = (frame.astype({"depot": dtype}) for frame in (X, NEW))
    assert_same(ce.TargetEncoder().fit(sample, AMOUNT), sample, new)


def test_array_input():
    sample = X[["channel"]].to_numpy(object)
    assert_same(ce.WOEEncoder().fit(sample, LATE), sample, np.array([["web"], ["fax"]], object))


@pytest.mark.parametrize("policy", ["value", "indicator", "return_nan"])
def test_multi_hot(policy):
    sample = pd.DataFrame({"tags": ["a|b", "b", None, "c | a", "a.c"], "n": range(5)})
    new = pd.DataFrame({"tags": [" b |a", "z|c", None, "", "ab", "a-c"], "n": range(6)})
    encoder = ce.MultiHotEncoder(delimiter="|", handle_unknown=policy, handle_missing=policy)
    assert_same(encoder.fit(sample), sample, new)


def test_unknown_label_raises_as_in_the_original():
    encoder = ce.OrdinalEncoder(cols=["depot"], handle_unknown="error").fit(X)
    with pytest.raises(tabonnx.InputError, match=r"depot 99.*not seen"):
        assert_same(encoder, X).transform(NEW)


def test_one_hot_before_a_linear_model_is_never_built():
    encode = make_column_transformer((ce.OneHotEncoder(), ["depot"]))
    model = assert_same(make_pipeline(encode, Ridge()).fit(X, AMOUNT), X, NEW)
    assert "Equal" not in operators(model)


def test_hashing_is_refused():
    with pytest.raises(tabonnx.ConversionError, match="md5"):
        tabonnx.convert(ce.HashingEncoder(max_process=1).fit(X), X)
