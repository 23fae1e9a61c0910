"""feature-engine. Its steps are row-wise pandas code, so those without a converter are traced."""

from __future__ import annotations

from typing import Any, NoReturn

import pandas as pd
from feature_engine import (
    discretisation,
    encoding,
    imputation,
    outliers,
    preprocessing,
    transformation,
)
from feature_engine.discretisation.base_discretiser import BaseDiscretiser
from feature_engine.timeseries import forecasting

from tabonnx import ConversionError, Frame, converter, graph
from tabonnx.trace import trace
from tabonnx_converters.sklearn.distributions import box_cox, yeo_johnson
from tabonnx_converters.tabulation import named, tabulated


@converter(
    encoding.CountFrequencyEncoder,
    encoding.DecisionTreeEncoder,
    encoding.MeanEncoder,
    encoding.OneHotEncoder,
    encoding.OrdinalEncoder,
    encoding.RareLabelEncoder,
    encoding.WoEEncoder,
)
def encoder(model: Any, X: Frame) -> Frame:
    return tabulated(model.transform, named(X, model.feature_names_in_), model.encoder_dict_)


@converter(transformation.BoxCoxTransformer, transformation.YeoJohnsonTransformer)
def power_transformer(model: Any, X: Frame) -> list[Any]:
    X = named(X, model.feature_names_in_)
    columns: dict[Any, Any] = dict(zip(X.names or (), X))
    for name, power in model.lambda_dict_.items():
        (x,) = Frame.of(X[name]).finite().values
        if isinstance(model, transformation.BoxCoxTransformer):
            graph.reject(x <= 0, "the value is not positive")
            columns[name] = box_cox(x, float(power))
        else:
            columns[name] = yeo_johnson(x, float(power))
    return [columns[name] for name in model.feature_names_in_]


@converter(discretisation.ArbitraryDiscretiser)
def arbitrary_discretiser(model: Any, X: Frame) -> Frame:
    binned = trace(lambda rows: BaseDiscretiser.transform(model, rows), X)
    if model.errors == "raise":
        graph.reject([binned[name].is_missing() for name in model.variables_], "it is in no bin")
    return binned


@converter(preprocessing.MatchCategories)
def match_categories(model: Any, X: Frame) -> Frame:
    dtypes = {name: pd.CategoricalDtype(labels) for name, labels in model.category_dict_.items()}
    names = list(model.feature_names_in_)
    matched = trace(lambda rows: rows[names].astype(dtypes), named(X, names))
    if model.missing_values == "raise":
        gaps = [matched[name].is_missing() for name in dtypes]
        graph.reject(gaps, "the label is missing, or was not seen in fitting")
    return matched


@converter(imputation.DropMissingData, outliers.OutlierTrimmer)
def row_filter(model: Any, X: Frame) -> NoReturn:
    raise ConversionError(
        "it drops rows, and a model answers every row. Filter before scoring, or in fitting alone."
    )


@converter(forecasting.LagFeatures, forecasting.WindowFeatures, forecasting.ExpandingWindowFeatures)
def time_series_features(model: Any, X: Frame) -> NoReturn:
    raise ConversionError("it reads other rows. Compute these columns before scoring.")


@converter(imputation.RandomSampleImputer)
def random_sample_imputer(model: Any, X: Frame) -> NoReturn:
    raise ConversionError("it fills gaps with random draws, which a file cannot repeat.")


@converter(encoding.StringSimilarityEncoder)
def string_similarity_encoder(model: Any, X: Frame) -> NoReturn:
    raise ConversionError("it compares texts with difflib, which has no form in ONNX.")
