"""feature-engine. Its steps are row-wise pandas code, so those without a converter are traced."""

from __future__ import annotations

from typing import Any

from feature_engine import encoding, imputation, outliers

from tabonnx import ConversionError, Frame, converter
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


@converter(imputation.DropMissingData, outliers.OutlierTrimmer)
def row_filter(model: Any, X: Frame) -> Frame:
    raise ConversionError(
        "it drops rows, and a model answers every row. Filter before scoring, or in fitting alone."
    )


@converter(imputation.RandomSampleImputer)
def random_sample_imputer(model: Any, X: Frame) -> Frame:
    raise ConversionError("it fills gaps with random draws, which a file cannot repeat.")


@converter(encoding.StringSimilarityEncoder)
def string_similarity_encoder(model: Any, X: Frame) -> Frame:
    raise ConversionError("it compares texts with difflib, which has no form in ONNX.")
