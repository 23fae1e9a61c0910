"""Monotone maps of each column: power and quantile transforms, and isotonic regression."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import special, stats
from sklearn.isotonic import IsotonicRegression
from sklearn.preprocessing import PowerTransformer, QuantileTransformer
from sklearn.preprocessing._data import BOUNDS_THRESHOLD

from tabonnx import Frame, converter, graph
from tabonnx.graph import Oracle, Value
from tabonnx_converters.sklearn.scalers import standard_scaler
from tabonnx_converters.sklearn.stacked import unstack

_TAIL = BOUNDS_THRESHOLD - np.spacing(1)
_NORMAL_LIMITS = special.ndtri(_TAIL).item(), special.ndtri(1 - _TAIL).item()
_LARGEST_EXPONENT = float(np.log(np.finfo(np.float64).max))


@converter(PowerTransformer)
def power_transformer(model: PowerTransformer, X: Frame) -> Frame:
    X = X.finite(allow_nan=True)
    if model.method == "box-cox":
        X = X.map(lambda x: graph.within(x, (0.0, np.inf)))
        graph.reject([x <= 0 for x in X.values], "Box-Cox needs a value above zero")
    X = X.map(partial(_power_transformed, model), model.lambdas_)
    return standard_scaler(model._scaler, X) if model.standardize else X


def _power_transformed(model: PowerTransformer, x: Value, power: np.floating) -> Value:
    # Older versions have a Yeo-Johnson of their own, which subtracts 1 from a power.
    own = getattr(model, "_yeo_johnson_transform", None)
    is_box_cox = model.method == "box-cox"
    function = special.boxcox if is_box_cox else own or stats.yeojohnson
    approximation = box_cox if is_box_cox else yeo_johnson
    least = min(abs(float(power)), abs(2 - float(power))) or 1.0
    cancelled = 4 / least if own and not is_box_cox else 0.0
    oracle = Oracle(
        model.method,
        lambda x: function(x, power),
        lambda x: approximation(x, float(power)).astype(x.dtype),
        error=lambda result: graph.error_of_power(result) + cancelled,
    )
    return graph.rounded(oracle, x)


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
    return (
        graph.expm1(logarithm * own) / own * graph.where(x < 0, x.dtype.type(-1), x.dtype.type(1))
    )


def _raised(logarithm: Value, power: float) -> Value:
    return graph.expm1(logarithm * power) / power if power else logarithm


@converter(QuantileTransformer)
def quantile_transformer(model: QuantileTransformer, X: Frame) -> list[Value]:
    columns = X.finite(allow_nan=True).values
    if X.is_sparse and not model.ignore_implicit_zeros:
        graph.reject([column < 0 for column in columns], "a sparse value is negative")
    columns = [graph.beside(x, _ties(row)) for x, row in zip(columns, model.quantiles_.T)]
    ranks = _quantile_transformed(model, model.quantiles_.T, X.is_sparse, graph.stack(columns))
    results = unstack(ranks, columns, exact=True)
    return [
        graph.by_oracle(result, _quantile_oracle(model, j, X.is_sparse), x)
        if x.inexact or model.output_distribution == "normal"
        else result
        for j, (x, result) in enumerate(zip(columns, results))
    ]


def _ties(quantiles: np.ndarray) -> graph.Edges:
    """At these the rank jumps."""
    return graph.Edges.around(quantiles[1:][np.diff(quantiles) == 0])


def _quantile_oracle(model: QuantileTransformer, j: int, sparse: bool) -> Oracle:
    def function(x: np.ndarray) -> np.ndarray:
        ranks = model._transform_col(x.copy(), model.quantiles_[:, j], False)
        return np.where(x == 0, 0.0, ranks) if sparse else ranks

    def approximation(x: Value) -> Value:
        ranks = _quantile_transformed(model, model.quantiles_.T[[j]], sparse, graph.stack([x]))
        return graph.reshape(ranks, (None,))

    def error(result: Value) -> Value:
        """Far out, the normal distribution magnifies the rounding of a rank."""
        if model.output_distribution == "uniform":
            return abs(result) * 4.0
        return graph.exp(graph.maximum(result, 0.0) ** 2 / 2) * 2.0 + abs(result) * 4.0

    bend = graph.turn_at_zero if sparse else None
    image = (0.0, 1.0) if model.output_distribution == "uniform" else _NORMAL_LIMITS
    return Oracle("quantile", function, approximation, error, bend, image=image)


def _quantile_transformed(
    model: QuantileTransformer, quantiles: np.ndarray, sparse: bool, x: Value
) -> Value:
    """Of `[k, N]`, with a row of quantiles for each of its rows."""
    result = _ranks(model, quantiles.astype(np.float64), x.astype(np.float64)).astype(x.dtype)
    if model.output_distribution == "normal":
        result = graph.where(x + BOUNDS_THRESHOLD > quantiles[:, -1:], 1.0, result)
        result = graph.where(x - BOUNDS_THRESHOLD < quantiles[:, :1], 0.0, result)
        result = graph.clip(graph.ndtri(result), *_NORMAL_LIMITS)
    return graph.where(x == 0, 0.0, result) if sparse else result


def _ranks(model: QuantileTransformer, quantiles: np.ndarray, x: Value) -> Value:
    """The mean of interpolating upwards and downwards, to the last bit, for trees that follow."""
    references = model.references_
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
