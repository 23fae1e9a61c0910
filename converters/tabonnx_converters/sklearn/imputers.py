"""SimpleImputer and MissingIndicator, on numbers and on text."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import MissingIndicator, SimpleImputer

from tabonnx import Column, ConversionError, Frame, converter, example_of, graph
from tabonnx.frame import is_gap


@converter(SimpleImputer)
def simple_imputer(imputer: SimpleImputer, X: Frame) -> Frame:
    as_objects = imputer._fit_dtype.kind == "O"
    as_given = as_objects or (
        imputer.strategy in ("most_frequent", "constant") and _all_integers(X)
    )
    masks = absent_cells(imputer.missing_values, X, as_objects)
    columns = X if as_given else X.as_float()
    fill_dtype = getattr(imputer, "_fill_dtype", imputer.statistics_.dtype)
    filled = []
    for column, mask, statistic in zip(columns, masks, imputer.statistics_):
        if statistic != statistic and not imputer.keep_empty_features:
            continue
        if not as_objects:
            statistic = np.asarray(statistic).astype(fill_dtype)[()]
        in_gaps = is_gap(imputer.missing_values) and graph.known(mask) is None
        filled.append(column.fill(statistic, None if in_gaps else mask))
    return Frame.of([*filled, *indicator_columns(imputer, masks)])


@converter(MissingIndicator)
def missing_indicator(indicator: MissingIndicator, X: Frame) -> list[graph.Value]:
    as_objects = any(column.kind == "text" or column.boxed for column in X)
    return _indicated(indicator, absent_cells(indicator.missing_values, X, as_objects))


def indicator_columns(imputer: Any, masks: list[graph.Value]) -> list[graph.Value]:
    """What `add_indicator` appends."""
    return _indicated(imputer.indicator_, masks) if imputer.add_indicator else []


def _indicated(indicator: MissingIndicator, masks: list[graph.Value]) -> list[graph.Value]:
    kept = set(indicator.features_.tolist())
    if indicator.error_on_new:
        others = [mask for j, mask in enumerate(masks) if j not in kept]
        graph.reject(others, "the value is missing, and none was in fitting")
    return [masks[j] for j in indicator.features_]


def absent_cells(missing_values: Any, X: Frame, as_objects: bool) -> list[graph.Value]:
    """For each column, the cells that count as missing. Others are checked as scikit-learn does."""
    looks_for_gaps = is_gap(missing_values)
    if not as_objects:
        X = X.finite(allow_nan=looks_for_gaps)
        if looks_for_gaps:
            return [column.is_missing() for column in X]
        return [value == missing_values for value in X.values]
    if not looks_for_gaps:
        graph.reject(
            [column.is_missing() for column in X], "the value is missing", original_raises=False
        )
        return [column.index_of([missing_values]) == 0 for column in X]
    cells = np.asarray(example_of(X), object)
    return [_gaps_found(column, cells[:, j], missing_values) for j, column in enumerate(X)]


def _gaps_found(column: Column, cells: np.ndarray, missing_values: Any) -> graph.Value:
    """Among objects, NaN does not find None, nor None NaN. A file has one kind of gap."""
    spellings = {cell is None for cell in cells[pd.isna(cells)]}
    if missing_values is pd.NA or not spellings:
        return column.is_missing()
    if len(spellings) > 1:
        raise ConversionError(
            f"{column.describe()} holds both None and NaN, and the step treats only one of them "
            "as missing. Use missing_values=pd.NA, or spell all gaps the same way."
        )
    return column.is_missing() if spellings.pop() == (missing_values is None) else graph.full(False)


def _all_integers(X: Frame) -> bool:
    return all(isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu" for column in X)
