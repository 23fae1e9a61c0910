"""Monotone maps of each column: power and quantile transforms, and isotonic regression."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri
from sklearn.isotonic import IsotonicRegression
from sklearn.preprocessing import PowerTransformer, QuantileTransformer
from sklearn.preprocessing._data import BOUNDS_THRESHOLD

from tabonnx import Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn.scalers import standard_scaler
from tabonnx_converters.sklearn.stacked import unstack

_LARGEST_EXPONENT = float(np.log(np.finfo(np.float64).max))


@converter(PowerTransformer)
def power_transformer(model: PowerTransformer, X: Frame) -> Frame:
    X = X.finite(allow_nan=True)
    if model.method == "box-cox":
        graph.reject([x <= 0 for x in X.values], "Box-Cox needs a value above zero")
    function = box_cox if model.method == "box-cox" else yeo_johnson
    X = X.map(lambda x, power: function(x, power).astype(x.dtype), model.lambdas_.tolist())
    return standard_scaler(model._scaler, X) if model.standardize else X


def box_cox(x: Value, power: float) -> Value:
    logarithm = graph.log(x.astype(np.float64))
    result = _raised(logarithm, power)
    if abs(power) <= 1:
        return result
    # SciPy divides first where only the numerator would overflow.
    huge = graph.exp(logarithm * power - np.log(abs(power))) * np.sign(power)
    return graph.where(logarithm * power > _LARGEST_EXPONENT, huge, result)


def yeo_johnson(x: Value, power: float) -> Value:
    logarithm = graph.log1p(abs(x))
    if power in (0, 2):
        return graph.where(x >= 0, _raised(logarithm, power), -_raised(logarithm, 2 - power))
    own = graph.where(x >= 0, x.dtype.type(power), x.dtype.type(2 - power))
    return graph.expm1(logarithm * own) / own * graph.apply("Sign", x)


def _raised(logarithm: Value, power: float) -> Value:
    return graph.expm1(logarithm * power) / power if power else logarithm


@converter(QuantileTransformer)
def quantile_transformer(model: QuantileTransformer, X: Frame) -> list[Value]:
    columns = X.finite(allow_nan=True).values
    if X.is_sparse and not model.ignore_implicit_zeros:
        graph.reject([column < 0 for column in columns], "a sparse value is negative")
    x, quantiles = graph.stack(columns), model.quantiles_.T
    result = _ranks(model, x.astype(np.float64)).astype(x.dtype)
    if model.output_distribution == "normal":
        result = graph.where(x + BOUNDS_THRESHOLD > quantiles[:, -1:], 1.0, result)
        result = graph.where(x - BOUNDS_THRESHOLD < quantiles[:, :1], 0.0, result)
        tail = BOUNDS_THRESHOLD - np.spacing(1)
        result = graph.clip(graph.ndtri(result), ndtri(tail).item(), ndtri(1 - tail).item())
    return unstack(graph.where(x == 0, 0.0, result) if X.is_sparse else result, columns, exact=True)


def _ranks(model: QuantileTransformer, x: Value) -> Value:
    """The mean of interpolating upwards and downwards, to the last bit, for trees that follow."""
    quantiles, references = model.quantiles_.T.astype(np.float64), model.references_
    starts = np.column_stack([quantiles[:, 0], quantiles])
    heights = np.broadcast_to(np.append(references[0], references), starts.shape)
    slopes = np.zeros(starts.shape)
    with np.errstate(all="ignore"):
        slopes[:, 1:-1] = np.nan_to_num(np.diff(references) / np.diff(quantiles))
    first_of_tie = np.array([np.searchsorted(row, own) for row, own in zip(quantiles, starts)])
    on_quantile = (heights + references[first_of_tie]) / 2
    if model.output_distribution == "uniform":
        on_quantile[starts == starts[:, -1:]] = 1.0
        on_quantile[starts == starts[:, :1]] = 0.0

    piece = graph.searchsorted(quantiles, x, side="right")
    run = x - graph.take_along(starts, piece)
    slope = graph.take_along(slopes, piece)
    ends, tops = (np.column_stack([table[:, 1:], table[:, -1]]) for table in (starts, heights))
    upwards = slope * run + graph.take_along(heights, piece)
    downwards = slope * (x - graph.take_along(ends, piece)) + graph.take_along(tops, piece)
    between = 0.5 * (upwards + downwards)
    return graph.where(run == 0, graph.take_along(on_quantile, piece), between)


@converter(IsotonicRegression)
def isotonic_regression(model: IsotonicRegression, X: Frame) -> dict[str, Value]:
    knots, heights = model.X_thresholds_, model.y_thresholds_
    (x,) = X.finite(knots.dtype).values
    bounded = len(knots) > 1
    if bounded and model.out_of_bounds == "raise":
        graph.reject((x < knots[0]) | (x > knots[-1]), "the value is outside the fitted range")
    outside = np.nan if bounded and model.out_of_bounds == "nan" else None
    result = graph.interp(x, knots, heights, outside, outside).astype(x.dtype)
    return {"predict": result, "transform": result}
