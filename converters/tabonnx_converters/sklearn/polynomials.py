"""PolynomialFeatures and SplineTransformer."""

from __future__ import annotations

import copy
import math
from itertools import combinations, combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from tabonnx import Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn.stacked import unstack

_LARGEST = np.finfo(np.float64).max


@converter(PolynomialFeatures)
def polynomial_features(model: PolynomialFeatures, X: Frame) -> list[Value]:
    columns = X.finite().values
    x = graph.stack(columns)
    blocks = []
    if model.include_bias:
        blocks.append(graph.unsqueeze(graph.full(1.0, x.dtype), 0))
    choose = combinations if model.interaction_only else combinations_with_replacement
    block = x
    positions: dict[tuple[int, ...], int] = {(j,): j for j in range(len(columns))}
    for degree in range(1, model._max_degree + 1):
        if degree > 1:
            terms = list(choose(range(len(columns)), degree))
            if not terms:
                break
            # A term is its first factor times a term of the degree before, as in the original.
            rests = _rows(block, [positions[term[1:]] for term in terms])
            block = rests * _rows(x, [term[0] for term in terms])
            positions = {term: i for i, term in enumerate(terms)}
        if degree >= model._min_degree:
            blocks.append(block)
    return graph.columns_of(graph.transpose(graph.concat(blocks, 0))) if blocks else []


class Pieces(NamedTuple):
    """The splines of one feature, as polynomials before, between and after some breaks."""

    breaks: np.ndarray
    origins: np.ndarray  # for each piece, the point that its polynomials measure from
    coefficients: np.ndarray  # [power, piece, spline]


@converter(SplineTransformer)
def spline_transformer(model: SplineTransformer, X: Frame) -> list[Value]:
    allows_gaps = getattr(model, "handle_missing", "error") == "zeros"
    given = (X.as_float() if allows_gaps else X.finite()).values
    if allows_gaps and model.extrapolation != "constant":
        infinite = [graph.isinf(x) for x in given]
        graph.reject(infinite, "the value is infinite", original_raises=False)
    # From scikit-learn 1.10, a feature that was constant in fitting is skipped and gives zeros.
    skipped = getattr(model, "_unique_knot_mask", np.zeros(len(given), bool))
    columns, pieces = [], []
    for j, (x, spline) in enumerate(zip(given, model.bsplines_)):
        columns.append(graph.full(0.0) if skipped[j] else _in_range(model, x, spline))
        own = _pieces(model, spline, j - int(skipped[:j].sum()))
        pieces.append(
            own._replace(coefficients=np.zeros_like(own.coefficients)) if skipped[j] else own
        )
    # A gap sorts after the infinite breaks, into a piece that is all zeros.
    size = max(len(own.origins) for own in pieces) + allows_gaps
    breaks = np.array([_padded(own.breaks, size - 1, np.inf) for own in pieces])
    origins = np.array([_padded(own.origins, size) for own in pieces])
    width = model.n_features_out_ // len(columns)
    tables = np.hstack(
        [_padded(own.coefficients.swapaxes(1, 2)[:, :width], size) for own in pieces]
    )

    x = graph.stack(columns)
    if allows_gaps:
        x = graph.clip(x, -_LARGEST, _LARGEST)
    piece = graph.searchsorted(breaks, x, side="right")
    run = x - graph.take_along(origins, piece)
    if allows_gaps:
        run = graph.where(graph.isnan(run), 0.0, run)
    owners = np.repeat(np.arange(len(columns)), width)
    piece = _rows(piece, owners)
    terms = [graph.take_along(table, piece) for table in tables]
    result = graph.polynomial(_rows(run, owners), terms) if len(terms) > 1 else terms[0]
    bounded = model.extrapolation not in ("linear", "continue")
    splines = unstack(result.astype(given[0].dtype), [given[j] for j in owners], finite=bounded)
    return [
        graph.by_oracle(spline, _spline_oracle(model, j, k), given[j])
        for k, (j, spline) in enumerate(zip(owners.tolist(), splines))
    ]


def _spline_oracle(model: SplineTransformer, feature: int, output: int) -> graph.Oracle:
    def function(x: np.ndarray) -> np.ndarray:
        knots = np.array([own.t[[own.k, -own.k - 1]] for own in model.bsplines_])
        low, high = knots[feature] if model.extrapolation == "error" else (-_LARGEST, _LARGEST)
        taken = (x >= low) & (x <= high)
        rows = np.tile(knots.mean(axis=1).astype(x.dtype), (len(x), 1))
        rows[taken, feature] = x[taken]
        nameless = copy.copy(model)
        vars(nameless).pop("feature_names_in_", None)
        vars(nameless).update(sparse_output=False, _sklearn_output_config={"transform": "default"})
        return np.where(taken, nameless.transform(rows)[:, output], np.nan)

    return graph.Oracle(f"spline {output}", function)


def _in_range(model: SplineTransformer, x: Value, spline: Any) -> Value:
    x = x.astype(np.float64)
    low, high = spline.t[spline.k], spline.t[-spline.k - 1]
    if model.extrapolation == "error":
        graph.reject((x < low) | (x > high), "the value is beyond the knots")
    if model.extrapolation != "periodic":
        return x
    if low == high:
        return x * 0.0
    rest = graph.apply("Mod", *graph.promote(x - low, high - low), fmod=1)
    return graph.where(rest < 0, rest + (high - low), rest) + low


def _pieces(model: SplineTransformer, spline: Any, n_before: int) -> Pieces:
    edge = model.degree
    reach = edge  # how many splines carry on beyond each end
    if model.extrapolation == "linear" and edge <= 1:
        # scikit-learn raises a low degree after each feature, which moves the next one's ends.
        edge = min(edge + n_before, 2)
        reach = min(edge + 1, 2)
    low, high = spline.t[edge], spline.t[-edge - 1]
    inner = np.unique(spline.t[(spline.t >= low) & (spline.t <= high)])
    breaks = np.append(inner, np.nextafter(high, np.inf))
    origins = np.append(np.nextafter(low, -np.inf), breaks)
    continues = model.extrapolation in ("continue", "periodic")
    if not continues:
        origins[[0, -1]] = low, high
    powers = range(spline.k + 1)
    coefficients = np.array([spline(origins, nu=n) / math.factorial(n) for n in powers])
    if not continues:
        coefficients[2 if model.extrapolation == "linear" else 1 :, [0, -1]] = 0
        coefficients[:, 0, reach:] = 0
        coefficients[:, -1, : max(spline.c.shape[1] - reach, 0)] = 0
    return Pieces(breaks, origins, coefficients)


def _padded(array: np.ndarray, size: int, fill: float = 0.0) -> np.ndarray:
    widths = [(0, 0)] * (array.ndim - 1) + [(0, size - array.shape[-1])]
    return np.pad(array, widths, constant_values=fill)


def _rows(stacked: Value, positions: Any) -> Value:
    return graph.take(stacked, graph.constant(positions, np.int64))
