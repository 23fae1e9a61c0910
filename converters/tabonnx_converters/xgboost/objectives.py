"""From margins to predictions, rounded to float32 wherever XGBoost rounds."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate
from math import prod

import numpy as np
import xgboost

from tabonnx import Declined, Frame, example_of, graph
from tabonnx.comparison import SINGLE_TOLERANCE
from tabonnx.graph import Value
from tabonnx_converters.formats import not_known
from tabonnx_converters.tensors import for_each_row, identity, smallest
from tabonnx_converters.xgboost.saved import Saved

Link = Callable[[Value], Value]

_TRIED_ROWS = 16
_SMALLEST_STEP = 1e-6  # from one expectile to the next


def _exp(margins: Value) -> Value:
    """onnxruntime's float32 Exp is not rounded as the C library's is."""
    return graph.exp(margins.astype(np.float64)).astype(np.float32)


def sigmoid(margins: Value) -> Value:
    return 1.0 / (_exp(graph.minimum(-margins, 88.7)) + 1.0)


def softmax(margins: Value) -> Value:
    powers = _exp(margins - graph.reduce_max(margins, keepdims=True))
    return powers / graph.reduce_sum(powers.astype(np.float64), keepdims=True).astype(np.float32)


def _expm1(margins: Value) -> Value:
    """Kept above -1, and finite."""
    amounts = graph.expm1(margins.astype(np.float64)).astype(np.float32)
    return graph.clip(amounts, np.nextafter(np.float32(-1), 0), np.finfo(np.float32).max)


def _sorted(margins: Value) -> Value:
    """From XGBoost 3.4, a row's quantiles never cross."""
    return smallest(margins, margins.shape[1] or 1)[0]


def _expectiles(margins: Value) -> Value:
    """Each margin after the first stands for the step up from the expectile before it."""
    first, *others = graph.columns_of(margins)
    return graph.matrix(list(accumulate([first, *(_softplus(x) + _SMALLEST_STEP for x in others)])))


def _softplus(x: Value) -> Value:
    return graph.maximum(x, 0.0) + graph.log1p(_exp(-abs(x)).astype(np.float64)).astype(np.float32)


LINKS: dict[str, Link] = {
    "reg:squarederror": identity,
    "reg:linear": identity,
    "reg:squaredlogerror": identity,
    "reg:squaredlog1perror": _expm1,
    "reg:pseudohubererror": identity,
    "reg:absoluteerror": identity,
    "reg:quantileerror": identity,
    "reg:expectileerror": _expectiles,
    "reg:normal": identity,
    "rank:pairwise": identity,
    "rank:ndcg": identity,
    "rank:map": identity,
    "binary:logitraw": identity,
    "binary:logistic": sigmoid,
    "reg:logistic": sigmoid,
    "binary:hinge": lambda margins: (margins > 0).astype(np.float32),
    "count:poisson": _exp,
    "reg:gamma": _exp,
    "reg:tweedie": _exp,
    "survival:cox": _exp,
    "survival:aft": _exp,
    "multi:softprob": softmax,
    "multi:softmax": lambda margins: graph.argmax(margins).astype(np.float32),
}


def link_of(saved: Saved) -> Link:
    """Checked against XGBoost, since a release can change a link and save the same model."""
    name = saved.objective
    if name in LINKS:
        candidates = [LINKS[name], _sorted] if name == "reg:quantileerror" else [LINKS[name]]
    else:
        candidates = [identity, sigmoid, _exp, softmax]  # all that onnxmltools can write
    sizes = np.geomspace(0.01, 20, _TRIED_ROWS)[:, None]
    offsets = sizes * np.random.default_rng(0).normal(size=(_TRIED_ROWS, len(saved.intercept())))
    margins, want = saved.link_near(offsets)
    link = next((link for link in candidates if _agrees(link, margins, want)), None)
    if link is None:
        raise not_known(f"the link of its objective {name!r} in XGBoost {xgboost.__version__}")
    if name not in LINKS:
        raise Declined(f"its objective {name!r} is not known.")
    return link


def _agrees(link: Link, margins: np.ndarray, want: np.ndarray) -> bool:
    """A graph runs on the sample's rows, so each of those carries all the margins."""
    width = margins.size // len(margins)
    predictions = link(graph.reshape(for_each_row(margins.ravel()), (None, width)))
    if prod(size or 1 for size in predictions.shape) * len(margins) != want.size:
        return False
    got = example_of(Frame.of(graph.reshape(predictions, (None, want.size))))
    return np.allclose(got[0], want.ravel(), SINGLE_TOLERANCE, _SMALLEST_STEP)
