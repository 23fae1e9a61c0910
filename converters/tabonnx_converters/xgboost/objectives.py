"""From margins to predictions, rounded to float32 wherever XGBoost rounds."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tabonnx import Declined, graph
from tabonnx.graph import Value
from tabonnx_converters.tensors import identity


def _exp(margins: Value) -> Value:
    """onnxruntime's float32 Exp is not rounded as the C library's is."""
    return graph.exp(margins.astype(np.float64)).astype(np.float32)


def _sigmoid(margins: Value) -> Value:
    return 1.0 / (_exp(graph.minimum(-margins, 88.7)) + 1.0)


def softmax(margins: Value) -> Value:
    powers = _exp(margins - graph.reduce_max(margins, keepdims=True))
    return powers / graph.reduce_sum(powers.astype(np.float64), keepdims=True).astype(np.float32)


LINKS: dict[str, Callable[[Value], Value]] = {
    "reg:squarederror": identity,
    "reg:linear": identity,
    "reg:squaredlogerror": identity,
    "reg:pseudohubererror": identity,
    "reg:absoluteerror": identity,
    "reg:quantileerror": identity,
    "rank:pairwise": identity,
    "rank:ndcg": identity,
    "rank:map": identity,
    "binary:logitraw": identity,
    "binary:logistic": _sigmoid,
    "reg:logistic": _sigmoid,
    "binary:hinge": lambda margins: (margins > 0).astype(np.float32),
    "count:poisson": _exp,
    "reg:gamma": _exp,
    "reg:tweedie": _exp,
    "survival:cox": _exp,
    "survival:aft": _exp,
    "multi:softprob": softmax,
    "multi:softmax": lambda margins: graph.argmax(margins).astype(np.float32),
}


def link_of(objective: str) -> Callable[[Value], Value]:
    if objective not in LINKS:
        raise Declined(f"its objective {objective!r} is not known.")
    return LINKS[objective]
