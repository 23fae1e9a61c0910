"""Whatever a caller passes as a sample, in one of the forms that conversion works on."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.errors import ConversionError
from tabonnx.schema import TEXT, example_rows, field_of_dtype

_MOST_RECORDS_TRIED = 200


def as_sample(data: Any, model: Any) -> Any:
    """A DataFrame, a Series or an array; of a frame, the columns that the model was fitted on."""
    try:
        data = _as_table(data, model)
    except (ValueError, TypeError, AttributeError) as error:
        raise ConversionError(f"The data is not a table of rows: {error}") from error
    if data.ndim not in (1, 2) or 0 in data.shape:
        raise ConversionError(f"The data needs rows and columns, and it has shape {data.shape}.")
    if not isinstance(data, pd.DataFrame):
        return data
    fitted = getattr(model, "feature_names_in_", None)
    if fitted is not None and set(fitted) <= set(data.columns):
        data = data[list(fitted)]
    return _with_lightgbm_categories(data, getattr(model, "booster_", model))


def dict_vectorizer_of(model: Any) -> Any:
    """The DictVectorizer that is the model's first step, if there is one."""
    model = getattr(model, "best_estimator_", model)
    if isinstance(steps := getattr(model, "steps", None), list) and steps:
        return dict_vectorizer_of(steps[0][1])
    return model if type(model).__name__ == "DictVectorizer" else None


def _as_table(data: Any, model: Any) -> Any:
    if hasattr(data, "to_pandas"):
        is_polars = type(data).__module__.startswith("polars") and len(data)
        return _from_polars(data, model) if is_polars else data.to_pandas()
    if isinstance(data, Mapping):
        if not all(map(pd.api.types.is_scalar, data.values())):
            return _from_columns(data, model)
        data = [data]
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        return _from_records(data, model) if dict_vectorizer_of(model) else pd.DataFrame(data)
    if hasattr(data, "tocsr"):
        return data.tocsr()
    return data if isinstance(data, pd.DataFrame | pd.Series) else _from_rows(data, model)


def _from_columns(columns: Mapping[Any, Any], model: Any) -> Any:
    """As a session is fed, too: an `[N, 1]` array for each column, or one matrix."""
    first, *others = columns.values()
    if not others and getattr(first, "ndim", 1) == 2 and first.shape[1] > 1:
        return _as_table(first, model)
    return pd.DataFrame(
        {
            name: np.asarray(cells)[:, 0] if getattr(cells, "shape", ())[1:] == (1,) else cells
            for name, cells in columns.items()
        }
    )


def _from_rows(rows: Any, model: Any) -> Any:
    """An array has one type, so rows of text and numbers become a frame."""
    array = np.asarray(rows, object if isinstance(rows, list | tuple) else None)
    if array.dtype != TEXT:
        return pd.DataFrame(array) if array.dtype.names else _as_pandas_holds_it(array)
    has_text = [any(isinstance(cell, str) for cell in column) for column in np.atleast_2d(array.T)]
    if not any(has_text):
        return np.asarray(rows)
    if all(has_text):
        return array
    fitted = getattr(model, "feature_names_in_", ())
    return pd.DataFrame(array, columns=fitted if len(fitted) == len(has_text) else None, dtype=TEXT)


def _as_pandas_holds_it(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "T":
        return array.astype(TEXT)
    if array.dtype.kind in "mM":
        field = field_of_dtype("", array.dtype)
        return array.astype(f"{field.kind}64[{field.unit}]")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _from_records(records: Sequence[Mapping[Any, Any]], model: Any) -> pd.DataFrame:
    """For a DictVectorizer, a key that a record lacks is a zero or a missing label."""
    vectorizer = dict_vectorizer_of(model)
    texts = {key for record in records for key, cell in record.items() if isinstance(cell, str)}
    keys = dict.fromkeys(key for record in records for key in record)
    prefixes = tuple(f"{key}{vectorizer.separator}" for key in texts)
    for feature in getattr(vectorizer, "feature_names_", ()):
        if feature not in keys and not str(feature).startswith(prefixes):
            if vectorizer.separator in str(feature):
                raise ConversionError(f"The sample needs a record that gives {feature!r}.")
            keys[feature] = None

    def table(rows: Sequence[Mapping[Any, Any]]) -> pd.DataFrame:
        cells = {key: [row.get(key, None if key in texts else 0.0) for row in rows] for key in keys}
        return pd.DataFrame({key: _as_feature(column) for key, column in cells.items()})

    tried = list(records[:_MOST_RECORDS_TRIED])
    tried += [{key: row[key] for key in row if key != lacking} for row, lacking in zip(tried, keys)]
    tried += [{key: row[key] for key in row if key in texts} for row in tried]
    want = _answer(model, tried)
    if want is not None and not _same(_answer(model, table(tried).to_dict("records")), want):
        raise ConversionError(
            "The model tells a key that a record lacks from a zero, as XGBoost does in a sparse "
            "matrix, and a file cannot. Fit it with DictVectorizer(sparse=False)."
        )
    return table(records)


def _as_feature(cells: list[Any]) -> pd.Series:
    is_number = all(cell is None or isinstance(cell, int | float | np.number) for cell in cells)
    return pd.Series(cells, dtype=float if is_number else None)


def _from_polars(data: Any, model: Any) -> Any:
    """As the pandas data on which the model gives the same answers."""
    plain = data.to_pandas()
    rows = example_rows(plain)
    if (want := _answer(model, data[rows])) is None:
        return plain
    for table in _spellings_of_gaps(plain):
        if _same(_answer(model, table.iloc[rows]), want):
            return table
    raise ConversionError(
        "The model does not give the same answers on this data in pandas as in Polars. "
        "Only pandas and NumPy code is traced: write its own steps in those."
    )


def _spellings_of_gaps(table: Any) -> Iterable[Any]:
    """scikit-learn sees a missing text as None in Polars, and often as NaN in pandas."""

    def with_none(cells: pd.Series) -> pd.Series:
        is_text = cells.dtype.kind == "O" and cells.hasnans
        return cells.astype(TEXT).where(cells.notna(), None) if is_text else cells

    yield table
    if isinstance(table, pd.DataFrame):
        yield pd.concat([with_none(cells) for _, cells in table.items()], axis=1)


def _answer(model: Any, data: Any) -> pd.DataFrame | None:
    """The model's finest answer, or None if it fails."""
    methods = ("predict_proba", "decision_function", "predict", "transform", "__call__")
    method = next((name for name in methods if hasattr(model, name)), "__call__")
    try:
        result = getattr(model, method)(data.copy() if hasattr(data, "copy") else data.clone())
        parts = result if isinstance(result, list) else [result]
        arrays = [part.toarray() if hasattr(part, "toarray") else part for part in parts]
        return pd.DataFrame(np.column_stack(arrays)).convert_dtypes()
    except Exception:
        return None


def _same(got: pd.DataFrame | None, want: pd.DataFrame) -> bool:
    try:
        pd.testing.assert_frame_equal(got, want, check_dtype=False, check_exact=False, rtol=1e-6)
    except AssertionError:
        return False
    return True


def _with_lightgbm_categories(data: pd.DataFrame, booster: Any) -> pd.DataFrame:
    """LightGBM takes labels only as categories, and it keeps those that it was fitted on."""
    fitted = getattr(booster, "pandas_categorical", None)
    held = data.select_dtypes("category").shape[1] if fitted else 0
    if not fitted or held == len(fitted):
        return data
    names = booster.feature_name()
    # The `params` of a loaded booster lack this in LightGBM 4.6.
    listed = re.search(r"\[categorical_feature: ([0-9,]*)", booster.model_to_string(1))
    positions = [int(j) for j in re.findall(r"[0-9]+", listed[1] if listed else "")]
    if len(positions) != len(fitted):
        return data
    labels = {str(label).replace(" ", "_"): label for label in data.columns}
    by_name = set(names) <= set(labels)
    if not by_name and len(names) != data.shape[1]:
        return data
    chosen = [labels[names[j]] if by_name else data.columns[j] for j in positions]
    return data.astype(dict.fromkeys(chosen, "category"))
