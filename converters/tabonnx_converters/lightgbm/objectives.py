"""From raw scores to predictions."""

from __future__ import annotations

from collections.abc import Callable

from tabonnx import Declined, graph
from tabonnx.graph import Value
from tabonnx_converters.lightgbm.saved import Saved
from tabonnx_converters.tensors import identity

LINKS: dict[str, Callable[[Value], Value]] = {
    "regression": identity,
    "regression_l1": identity,
    "huber": identity,
    "fair": identity,
    "quantile": identity,
    "mape": identity,
    "lambdarank": identity,
    "rank_xendcg": identity,
    "custom": identity,
    "poisson": graph.exp,
    "gamma": graph.exp,
    "tweedie": graph.exp,
    "binary": graph.expit,
    "multiclassova": graph.expit,
    "cross_entropy": graph.expit,
    "cross_entropy_lambda": lambda scores: graph.log1p(graph.exp(scores)),
    "multiclass": graph.softmax,
}


def predictions(saved: Saved, scores: Value) -> Value:
    name, options = saved.objective, saved.options
    if name not in LINKS:
        raise Declined(f"its objective {name!r} is not known.")
    if saved.averages:
        scores = scores / saved.n_rounds
    if (slope := float(options.get("sigmoid", 1))) != 1:
        scores = scores * slope
    if "sqrt" in options and LINKS[name] is identity:
        return scores * abs(scores)
    return LINKS[name](scores)
