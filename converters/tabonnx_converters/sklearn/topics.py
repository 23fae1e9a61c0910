"""LatentDirichletAllocation, whose transform iterates on each row until that row has settled."""

from __future__ import annotations

import numpy as np
from sklearn.decomposition import LatentDirichletAllocation

from tabonnx import Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.validation import reject_negative

_BLOCK_CELLS = 1 << 16
_FEWEST_BLOCK_ROWS = 16


@converter(LatentDirichletAllocation)
def latent_dirichlet_allocation(model: LatentDirichletAllocation, X: Frame) -> Value:
    X = X.finite()
    reject_negative(X.values, "the count")
    words = model.exp_dirichlet_component_.astype(np.float64)
    epsilon = float(np.finfo(X.columns[0].dtype).eps)

    def update(topics: Value, busy: Value, counts: Value) -> tuple[Value, list[Value]]:
        weights = graph.exp(_digamma(topics) - _digamma(graph.reduce_sum(topics, keepdims=True)))
        updated = weights * ((counts / (weights @ words + epsilon)) @ words.T)
        updated = graph.where(busy, updated + model.doc_topic_prior_, topics)
        change = graph.reduce_sum(abs(updated - topics), keepdims=True) / len(words)
        busy = change >= model.mean_change_tol
        return busy, [updated, busy]

    def settle(counts: Value) -> list[Value]:
        zeros = graph.reduce_sum(counts * 0.0, keepdims=True)
        start = [zeros + np.ones(len(words)), zeros == 0]
        return graph.repeat(update, start, [counts], model.max_doc_update_iter)[:1]

    rows = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // len(X))
    (topics,) = graph.in_blocks(settle, X.matrix.astype(np.float64), rows)
    return topics / graph.reduce_sum(topics, keepdims=True)


def _digamma(x: Value) -> Value:
    """The short series that scikit-learn uses, which the exact function would not agree with."""
    shifted, result = x, graph.constant(0.0)
    for _ in range(6):
        low = (shifted < 6).astype(np.float64)
        shifted, result = shifted + low, result - low / shifted
    inverse = 1 / shifted
    series = graph.polynomial(inverse * inverse, [0.0, 1 / 12, -1 / 120, 1 / 252])
    result = result + graph.log(shifted) - 0.5 * inverse - series
    return graph.where(x <= 1e-6, -np.euler_gamma - 1 / x, result)
