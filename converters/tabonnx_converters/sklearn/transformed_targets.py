"""TransformedTargetRegressor, and the inverses of the transformers that it may hold."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline

from tabonnx import ConversionError, Frame, apply, converter, example_of, graph
from tabonnx.graph import Value

_NEGLIGIBLE = float(np.spacing(1.0))
_NORMAL_TAIL = 1e-7


@converter(TransformedTargetRegressor)
def transformed_target(model: Any, X: Frame) -> dict[str, Any]:
    answer = apply(model.regressor_, X, "predict", name="regressor")
    real = np.asarray(example_of(answer))
    return {"predict": _inverse(model.transformer_, answer.like(real.reshape(len(real), -1)))}


def _inverse(transformer: Any, Y: Frame) -> Frame:
    if transformer is None or transformer == "passthrough":
        return Y
    if type(transformer) in _INVERSES:
        return _INVERSES[type(transformer)](transformer, Y)
    if type(transformer).__module__.startswith("sklearn."):
        raise ConversionError(f"the inverse of its {type(transformer).__name__} has no converter.")
    return apply(transformer.inverse_transform, Y, name="transformer")


def _pipeline(pipeline: Any, Y: Frame) -> Frame:
    for _, step in reversed(pipeline.steps):
        Y = _inverse(step, Y)
    return Y


def _function(transformer: Any, Y: Frame) -> Frame:
    reverse = copy.copy(transformer)
    reverse.func, reverse.kw_args = transformer.inverse_func, transformer.inv_kw_args
    reverse.feature_names_out = None
    for fitted in ("n_features_in_", "feature_names_in_"):  # these describe the other direction
        vars(reverse).pop(fitted, None)
    return apply(reverse, Y, name="inverse_func")


def _standard(scaler: Any, Y: Frame) -> Frame:
    Y = Y.finite(allow_nan=True)
    Y = Y * scaler.scale_ if scaler.with_std else Y
    return Y + scaler.mean_ if scaler.with_mean else Y


def _robust(scaler: Any, Y: Frame) -> Frame:
    Y = Y.finite(allow_nan=True)
    Y = Y * scaler.scale_ if scaler.with_scaling else Y
    return Y + scaler.center_ if scaler.with_centering else Y


def _principal_components(pca: Any, Y: Frame) -> Frame:
    sizes = np.sqrt(pca.explained_variance_)[:, None] if pca.whiten else 1.0
    return Y.finite() @ (sizes * pca.components_) + pca.mean_


def _power(transformer: Any, Y: Frame) -> Frame:
    Y = _standard(transformer._scaler, Y) if transformer.standardize else Y.finite(allow_nan=True)
    return Y.map(
        _box_cox if transformer.method == "box-cox" else _yeo_johnson, transformer.lambdas_
    )


def _box_cox(y: Value, exponent: float) -> Value:
    return graph.exp(graph.log1p(y * exponent) / exponent if exponent else y)


def _yeo_johnson(y: Value, exponent: float) -> Value:
    def side(size: Value, power: float) -> Value:
        return graph.exp(size) if abs(power) < _NEGLIGIBLE else (size * power + 1) ** (1 / power)

    return graph.where(y >= 0, side(y, exponent) - 1, 1 - side(-y, 2 - exponent))


def _quantiles(transformer: Any, Y: Frame) -> Frame:
    def column(y: Value, quantiles: np.ndarray) -> Value:
        if transformer.output_distribution == "normal":
            y = graph.ndtr(y)
            y = graph.where(y < _NORMAL_TAIL, 0.0, graph.where(y + _NORMAL_TAIL > 1, 1.0, y))
        return graph.interp(y, transformer.references_, quantiles)

    return Y.finite(allow_nan=True).map(column, transformer.quantiles_.T)


_INVERSES: dict[type, Callable[[Any, Frame], Frame]] = {
    Pipeline: _pipeline,
    PCA: _principal_components,
    preprocessing.FunctionTransformer: _function,
    preprocessing.StandardScaler: _standard,
    preprocessing.RobustScaler: _robust,
    preprocessing.MinMaxScaler: lambda s, Y: (Y.finite(allow_nan=True) - s.min_) / s.scale_,
    preprocessing.MaxAbsScaler: lambda s, Y: Y.finite(allow_nan=True) * s.scale_,
    preprocessing.PowerTransformer: _power,
    preprocessing.QuantileTransformer: _quantiles,
}
