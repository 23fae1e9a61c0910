"""Every step of feature-engine that works row by row."""

import numpy as np
import pandas as pd
import pytest
from feature_engine import (
    creation,
    datetime,
    discretisation,
    encoding,
    imputation,
    outliers,
    preprocessing,
    scaling,
    selection,
    text,
    transformation,
)
from feature_engine.pipeline import make_pipeline
from feature_engine.wrappers import SklearnTransformerWrapper
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tabonnx
from support import NUMBERS, assert_same, classes_of, parcels


def table(rows, seed, gaps=0.0):
    X, amount = parcels(rows, seed, gaps)
    sent = pd.to_datetime(np.random.default_rng(seed).integers(-(10**8), 2 * 10**9, rows), unit="s")
    due = (sent + pd.to_timedelta(X.units, unit="D")).dt.strftime("%Y-%m-%d")
    return X.assign(share=X.price / (X.price + 9), sent=sent, due=due), amount


X, AMOUNT = table(150, 0)
NEW = table(40, 1)[0]
NEW.loc[::5, "depot"] = "Depot 99. New! depot"
GAPPY, GAPPY_NEW = table(150, 0, 0.15)[0], table(40, 1, 0.3)[0]
LABELS = ["depot", "channel"]
TREES = {"cv": 2, "param_grid": {"max_depth": [2]}}


def name_of(step):
    return type(step).__name__


@pytest.mark.parametrize(
    "step",
    [
        encoding.CountFrequencyEncoder("frequency", LABELS, unseen="encode"),
        encoding.DecisionTreeEncoder(variables=LABELS, **TREES),
        encoding.MeanEncoder(LABELS, smoothing="auto"),
        encoding.OneHotEncoder(top_categories=3, variables=LABELS),
        encoding.OrdinalEncoder(variables=[*LABELS, "units"], ignore_format=True),
        encoding.RareLabelEncoder(0.1, 2, variables=LABELS),
        discretisation.ArbitraryDiscretiser({"price": [0, 5, 10]}),
        discretisation.DecisionTreeDiscretiser("price", **TREES),
        discretisation.DecisionTreeDiscretiser("price", "boundaries", 2, **TREES),
        discretisation.EqualFrequencyDiscretiser(NUMBERS, return_object=True),
        discretisation.EqualWidthDiscretiser(NUMBERS, return_boundaries=True),
        discretisation.GeometricWidthDiscretiser(NUMBERS),
        outliers.ArbitraryOutlierCapper({"price": 9}, {"units": 2}),
        outliers.Winsorizer("iqr", "both", 0.5, add_indicators=True),
        transformation.ArcsinTransformer("share"),
        transformation.ArcSinhTransformer(NUMBERS),
        transformation.BoxCoxTransformer("price"),
        transformation.LogCpTransformer(["price", "units"]),
        transformation.LogTransformer("price", "10"),
        transformation.PowerTransformer("price"),
        transformation.ReciprocalTransformer("price"),
        transformation.YeoJohnsonTransformer(NUMBERS),
        scaling.MeanNormalizationScaler(),
        creation.CyclicalFeatures("units", drop_original=True),
        creation.DecisionTreeFeatures(["price", "units"], precision=3, **TREES),
        creation.GeoDistanceFeatures("weight", "units", "share", "units"),
        creation.MathFeatures(NUMBERS, "sum"),
        creation.MathFeatures(NUMBERS, ["mean", "std", "min", "prod", "median"]),
        creation.RelativeFeatures(["price"], ["units"], ["sub", "div", "mod"], fill_value=0),
        datetime.DatetimeFeatures(["sent", "due"], "all"),
        datetime.DatetimeOrdinal("due", start_date="2000-01-01"),
        datetime.DatetimeSubtraction("due", "sent", output_unit="h"),
        text.TextFeatures("depot"),
        selection.DropFeatures(["units"]),
        selection.DropCorrelatedFeatures(threshold=0.5),
        preprocessing.MatchCategories("depot", missing_values="ignore"),
        preprocessing.MatchVariables(match_dtypes=True, verbose=False),
        SklearnTransformerWrapper(StandardScaler(), NUMBERS),
        SklearnTransformerWrapper(OneHotEncoder(sparse_output=False), "channel"),
    ],
    ids=name_of,
)
@pytest.mark.filterwarnings("ignore")
def test_step(step):
    assert_same(step.fit(X, AMOUNT), X, NEW)


@pytest.mark.parametrize(
    "step",
    [
        imputation.AddMissingIndicator(),
        imputation.ArbitraryNumberImputer(-1),
        imputation.CategoricalImputer(variables="depot"),
        imputation.CategoricalImputer("frequent", variables="depot", return_object=True),
        imputation.EndTailImputer(),
        imputation.MeanMedianImputer(),
        encoding.CountFrequencyEncoder(variables="depot", missing_values="ignore"),
        encoding.RareLabelEncoder(0.1, 2, variables="depot", missing_values="ignore"),
    ],
    ids=name_of,
)
@pytest.mark.filterwarnings("ignore")
def test_gaps(step):
    assert_same(step.fit(GAPPY, AMOUNT), GAPPY, GAPPY_NEW)


def test_cyclical_features_are_exact_at_half_and_whole_turns():
    hours = pd.DataFrame({"hour": np.arange(-24, 25, 6)})
    step = creation.CyclicalFeatures().fit(hours)
    got = tabonnx.convert(step, hours).transform(hours)
    np.testing.assert_allclose(got, step.transform(hours), rtol=1e-12)


def test_array_input():
    sample = GAPPY[NUMBERS].to_numpy()
    assert_same(imputation.MeanMedianImputer().fit(sample), sample, GAPPY_NEW[NUMBERS].to_numpy())


def test_rare_numbers_before_an_encoder():
    rare = encoding.RareLabelEncoder(0.12, 2, variables="units", ignore_format=True)
    pipeline = make_pipeline(rare, encoding.MeanEncoder("units")).fit(X, AMOUNT)
    assert_same(pipeline, X, NEW.assign(units=NEW.units * 2))


def test_scorecard():
    steps = (
        selection.DropFeatures(["sent", "due", "depot"]),
        discretisation.EqualFrequencyDiscretiser(q=3, return_object=True),
        encoding.WoEEncoder(fill_value=0.01),
        Ridge(),
    )
    assert_same(make_pipeline(*steps).fit(X, classes_of(AMOUNT)), X, NEW)


@pytest.mark.parametrize(
    ("step", "cells"),
    [
        (encoding.OneHotEncoder(variables="depot"), {"depot": None}),
        (encoding.MeanEncoder("depot", unseen="raise"), {"depot": "new"}),
        (transformation.LogTransformer("price"), {"price": 0.0}),
        (discretisation.ArbitraryDiscretiser({"price": [0, 999]}, errors="raise"), {"price": -1.0}),
    ],
)
def test_rows_on_which_the_step_raises(step, cells):
    model = assert_same(step.fit(X, AMOUNT), X)
    with pytest.raises(tabonnx.InputError):
        model.transform(X.head(1).assign(**cells))


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (outliers.OutlierTrimmer(), "drops rows"),
        (imputation.DropMissingData(), "drops rows"),
        (imputation.RandomSampleImputer(), "random"),
        (encoding.StringSimilarityEncoder(variables="depot"), "difflib"),
    ],
)
def test_refusals(step, reason):
    with pytest.raises(tabonnx.ConversionError, match=reason):
        tabonnx.convert(step.fit(X), X)
