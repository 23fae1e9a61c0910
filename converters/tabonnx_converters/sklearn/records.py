"""DictVectorizer, whose records are held as a column for each key."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction import DictVectorizer
from sklearn.preprocessing import FunctionTransformer

from tabonnx import ConversionError, Frame, converter, graph
from tabonnx.graph import Value


@converter(DictVectorizer)
def dict_vectorizer(model: DictVectorizer, X: Frame) -> list[Value]:
    dtype = np.dtype(model.dtype)
    if X.container != "frame":
        raise ConversionError("it needs records. Give them as the sample, or make them in a step.")
    if dtype not in (np.float32, np.float64):
        raise ConversionError(f"it gives {dtype}. Use float32 or float64.")
    features = dict.fromkeys(model.feature_names_, graph.full(0, dtype))
    for key, column in zip(X.names or (), X):
        prefix = f"{key}{model.separator}"
        named = [f for f in features if isinstance(f, str) and f.startswith(prefix)]
        if key not in features and not named:
            continue
        if column.kind != "text":
            if key in features:
                features[key] = column.as_float(dtype).value
            continue
        if key in features:
            raise ConversionError(f"it was fitted on both text and numbers or None for {key!r}.")
        code = column.index_of([feature.removeprefix(prefix) for feature in named])
        features |= {feature: graph.indicator(code, i, dtype) for i, feature in enumerate(named)}
    return list(features.values())


def giving_a_table(step: Any) -> Any:
    """The step before a DictVectorizer, with its records put into a DataFrame."""
    if not isinstance(step, FunctionTransformer):

        def table_of_records(X: Any) -> pd.DataFrame:
            return pd.DataFrame(step.transform(X))

        return table_of_records
    function, tabled = step.func, copy.copy(step)
    if function is not None:
        tabled.func = lambda X, **options: pd.DataFrame(function(X, **options))
    return tabled
