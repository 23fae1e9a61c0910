"""Products and distances between rows `X` and fitted points `Y`, as `[N, m]` float64.

`X` holds floats and is already validated. `neighbour_search` has the search of a fitted
neighbours model.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from tabonnx import ConversionError, Frame, graph
from tabonnx.graph import Value
from tabonnx_converters.tensors import power, total
from tabonnx_converters.validation import reject_negative

# Up to this width, one product with built one-hots costs less than a pass for each lookup.
_WIDEST_DENSE = 100
_MOST_CELLS = 100_000_000
_ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
    "matching": "hamming",
}
# From the counts of features that are set in both, in only one, and in all.
_BOOLEAN: dict[str, Callable[[Value, Value, int], Value]] = {
    "jaccard": lambda both, one, n: one / graph.maximum(both + one, 1.0),
    "dice": lambda both, one, n: one / (2 * both + one),
    "rogerstanimoto": lambda both, one, n: 2 * one / (n + one),
    "sokalmichener": lambda both, one, n: 2 * one / (n + one),
    "russellrao": lambda both, one, n: (n - both) / n,
    "sokalsneath": lambda both, one, n: one / (0.5 * both + one),
}


def dense(Y: Any) -> np.ndarray:
    if hasattr(Y, "toarray") and Y.shape[0] * Y.shape[1] > _MOST_CELLS:
        raise ConversionError(
            f"it keeps {Y.shape[0]:,} sparse rows of {Y.shape[1]:,} columns, and a file holds them "
            f"dense, up to {_MOST_CELLS:,} cells. Fit it on fewer rows or columns."
        )
    return np.asarray(Y.toarray() if hasattr(Y, "toarray") else Y, np.float64)


def products(X: Frame, Y: Any, bias: Any = None) -> Value:
    """`X @ Y.T + bias`, in one pass over the result where `X` is narrow."""
    columns, weights = floats(X), dense(Y).T
    if len(columns) > _WIDEST_DENSE:
        return graph.linear(columns, weights, 0.0 if bias is None else bias)
    if bias is not None:
        columns = [*columns, graph.full(1.0)]
        weights = np.vstack([weights, np.broadcast_to(bias, weights.shape[1])])
    return graph.matrix(columns) @ weights


def squared_norms(X: Frame) -> Value:
    """`[N]`."""
    columns = floats(X)
    if len(columns) > _WIDEST_DENSE and (X.is_sparse or any(column.choices for column in columns)):
        return graph.linear([column * column for column in columns], np.ones(len(columns)))
    return graph.op("ReduceSumSquare", graph.matrix(columns), [1], keepdims=0)


def centred(X: Frame, Y: Any) -> tuple[Frame, np.ndarray]:
    """Both moved so that `Y` lies around zero. Whole numbers stay whole."""
    Y = dense(Y)
    if X.is_sparse:
        return X, Y
    middle = np.partition(Y, len(Y) // 2, axis=0)[len(Y) // 2]
    return Frame.of([x - c for x, c in zip(floats(X), middle)]), Y - middle


def squared_euclidean(X: Frame, Y: Any, scale: float = 1.0) -> Value:
    """Times `scale`, by one matrix product. Rounding may leave it just on the far side of zero."""
    X, Y = centred(X, Y)
    weights = np.column_stack([-2 * Y, np.ones(len(Y))])
    extended = Frame.of([*X.values, squared_norms(X)])
    return products(extended, scale * weights, scale * (Y * Y).sum(axis=1))


def distances(X: Frame, Y: Any, metric: Any = "euclidean", **params: Any) -> Value:
    """`pairwise_distances(X, Y, metric, **params)`."""
    metric = metric_name(metric)
    if metric == "euclidean":
        return graph.sqrt(graph.maximum(squared_euclidean(X, Y), 0.0))
    reduced = reduced_distances(X, Y, metric, signed=True, **params)
    return from_reduced(reduced, metric, **params)


def reduced_distances(X: Frame, Y: Any, metric: Any, **params: Any) -> Value:
    """What scikit-learn ranks by: the distance before its last root, summed in the same order."""
    metric = metric_name(metric)
    if metric == "precomputed":
        reject_negative(X.values, "a distance")
        return graph.matrix(floats(X))
    Y = dense(Y)
    if metric == "cosine":
        return graph.clip(1.0 - cosines(X, Y), 0.0, 2.0)
    if metric == "correlation":
        mean = graph.linear(floats(X), np.ones(len(X))) / len(X)
        rows = Frame.of([x - mean for x in floats(X)])
        lengths = graph.unsqueeze(graph.sqrt(squared_norms(rows)), 1)
        alike = products(rows, _unit_rows(Y - Y.mean(axis=1, keepdims=True))) / lengths
        return graph.clip(1.0 - alike, 0.0, 2.0)
    if metric == "nan_euclidean":
        return _nan_euclidean_squared(X, Y)
    if metric in _BOOLEAN:
        flags = Frame.of([(x != 0).astype(np.float64) for x in X.values])
        one = products(flags, np.where(Y != 0, -1, 1), (Y != 0).sum(axis=1))
        return _BOOLEAN[metric](products(flags, Y != 0), one, len(X))
    return by_feature([graph.unsqueeze(x, 1) for x in floats(X)], Y.T, metric, **params)


def by_feature(xs: Sequence[Value], ys: Any, metric: str, **params: Any) -> Value:
    """Reduced distances from coordinates, those in `ys` constant, that broadcast together."""
    steps = [x - y for x, y in zip(xs, ys, strict=True)]
    match metric:
        case "euclidean" | "sqeuclidean":
            return total(step * step for step in steps)
        case "seuclidean":
            return total(step * step / v for step, v in zip(steps, _given(params, "V")))
        case "manhattan":
            return total(map(abs, steps))
        case "chebyshev":
            return reduce(graph.maximum, map(abs, steps))
        case "minkowski":
            p, w = float(params.get("p", 2)), params.get("w")
            terms = [power(abs(step), p) if p in (1, 2) else abs(step) ** p for step in steps]
            return total(terms if w is None else map(operator.mul, terms, np.asarray(w, float)))
        case "mahalanobis":
            inverse = np.linalg.inv(params["V"]) if "V" in params else _given(params, "VI")
            rows = (total(map(operator.mul, steps, row)) for row in inverse)
            return total(map(operator.mul, rows, steps))
        case "hamming":
            return total((step != 0).astype(np.float64) for step in steps) / len(steps)
        case "canberra" | "braycurtis":
            sizes = [abs(x) + abs(y) for x, y in zip(xs, ys)]
            if metric == "canberra":
                return total(map(share, map(abs, steps), sizes))
            if params.get("signed"):  # SciPy's form; scikit-learn's own adds the magnitudes
                sizes = [abs(x + y) for x, y in zip(xs, ys)]
            return share(total(map(abs, steps)), total(sizes))
        case "haversine":
            north, east = (graph.sin(0.5 * step) for step in steps)
            return north * north + graph.cos(xs[0]) * np.cos(ys[0]) * east * east
    raise no_onnx_form("metric", metric)


def from_reduced(reduced: Value, metric: str, **params: Any) -> Value:
    if metric in ("euclidean", "seuclidean", "mahalanobis", "nan_euclidean"):
        return graph.sqrt(reduced)
    if metric == "minkowski":
        return reduced ** (1 / params.get("p", 2))
    if metric == "haversine":
        return 2 * graph.arcsin(graph.sqrt(reduced))
    return reduced


def nearest(X: Frame, Y: Any, metric: str = "euclidean") -> Value:
    """`[N]`: the position of the nearest point; of equals, the first."""
    if metric == "euclidean":
        X, Y = centred(X, Y)
        ranks = products(X, -2 * Y, (Y * Y).sum(axis=1))
    else:
        ranks = reduced_distances(X, Y, metric)
    return graph.op("ArgMin", ranks, axis=1, keepdims=0)


def metric_name(metric: Any) -> str:
    if not isinstance(metric, str):
        raise no_onnx_form("metric", metric)
    return _ALIASES.get(metric, metric)


def floats(X: Frame) -> list[Value]:
    return X.as_float(np.float64).values


def _unit_rows(Y: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(Y, axis=1, keepdims=True)
    return Y / np.where(lengths == 0, 1, lengths)


def cosines(X: Frame, Y: np.ndarray) -> Value:
    lengths = graph.sqrt(squared_norms(X))
    return products(X, _unit_rows(Y)) / graph.unsqueeze(graph.where(lengths == 0, 1.0, lengths), 1)


def share(part: Value, whole: Value) -> Value:
    """Zero where both are."""
    return part / graph.maximum(whole, np.finfo(np.float64).tiny)


def _nan_euclidean_squared(X: Frame, Y: np.ndarray) -> Value:
    """NaN where two rows have no feature in common."""
    gaps = [graph.isnan(x) for x in floats(X)]
    filled = [graph.where(gap, 0.0, x) for gap, x in zip(gaps, floats(X))]
    present = [(~gap).astype(np.float64) for gap in gaps]
    known, Y = ~np.isnan(Y), np.nan_to_num(Y)
    terms = Frame.of([*filled, *(x * x for x in filled), *present])
    squares = graph.maximum(products(terms, np.hstack([-2 * Y, known, Y * Y])), 0.0)
    return squares / products(Frame.of(present), known) * len(X)


def _given(params: dict[str, Any], name: str) -> np.ndarray:
    if params.get(name) is None:
        raise ConversionError(f"its metric would take {name} from each batch. Give it a {name}.")
    return np.asarray(params[name], np.float64)


def no_onnx_form(kind: str, metric: Any) -> ConversionError:
    name = repr(metric) if isinstance(metric, str) else "written in Python"
    return ConversionError(f"its {kind}, {name}, has no ONNX form. Use a built-in {kind}.")
