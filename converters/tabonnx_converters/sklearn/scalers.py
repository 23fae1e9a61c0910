"""Scalers. Each repeats scikit-learn's own order of operations, so that trees after it agree."""

from __future__ import annotations

import numpy as np
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
)

from tabonnx import Frame, converter, graph
from tabonnx_converters.sklearn.versions import SKLEARN_VERSION


@converter(StandardScaler)
def standard_scaler(scaler: StandardScaler, X: Frame) -> Frame:
    X = X.finite(allow_nan=True)
    dtype = X.columns[0].dtype
    precision = dtype if SKLEARN_VERSION >= (1, 8) else np.float64
    if scaler.with_mean:
        X = (X - scaler.mean_.astype(precision)).as_float(dtype)
    if not scaler.with_std:
        return X
    return _divided(X, scaler.scale_ if X.is_sparse else scaler.scale_.astype(precision))


@converter(RobustScaler)
def robust_scaler(scaler: RobustScaler, X: Frame) -> Frame:
    X = X.finite(allow_nan=True)
    if scaler.with_centering and not X.is_sparse:
        X = (X - scaler.center_).as_float(X.columns[0].dtype)
    return _divided(X, scaler.scale_) if scaler.with_scaling else X


@converter(MinMaxScaler)
def min_max_scaler(scaler: MinMaxScaler, X: Frame) -> Frame:
    X = X.finite(allow_nan=True)
    X = (X * scaler.scale_).as_float(X.columns[0].dtype) + scaler.min_
    return X.map(graph.clip, *scaler.feature_range) if scaler.clip else X


@converter(MaxAbsScaler)
def max_abs_scaler(scaler: MaxAbsScaler, X: Frame) -> Frame:
    X = _divided(X.finite(allow_nan=True), scaler.scale_)
    return X.map(graph.clip, -1.0, 1.0) if getattr(scaler, "clip", False) else X


def _divided(X: Frame, scale: np.ndarray) -> Frame:
    return X * (1 / scale) if X.is_sparse else X / scale
