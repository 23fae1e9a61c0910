"""Rows scaled to a norm of one."""

from __future__ import annotations

import numpy as np
from sklearn.preprocessing import Normalizer

from tabonnx import Frame, converter, graph
from tabonnx.graph import Entries, Value


@converter(Normalizer)
def normalizer(scaler: Normalizer, X: Frame) -> Value:
    X = X.finite()
    if X.is_sparse and (entries := graph.entries_of(X.values)):
        return normalized_entries(entries, scaler.norm).matrix()
    return normalized_rows(X.matrix, scaler.norm, sparse=X.is_sparse)


def normalized_rows(rows: Value, norm: str, *, sparse: bool) -> Value:
    """Unless the original's matrix is `sparse`, a row that is nearly zero stays as it is."""
    if norm == "l2":
        norms = graph.sqrt(graph.reduce_sum(rows * rows, keepdims=True))
    else:
        reduce = graph.reduce_sum if norm == "l1" else graph.reduce_max
        norms = reduce(abs(rows), keepdims=True)
    negligible = norms == 0 if sparse else norms < 10 * float(np.finfo(rows.dtype).eps)
    return rows / graph.where(negligible, 1.0, norms)


def normalized_entries(entries: Entries, norm: str) -> Entries:
    amounts = entries.amounts
    sizes = (amounts * amounts if norm == "l2" else abs(amounts)).astype(np.float64)
    norms = entries.reduce_rows(sizes, "max" if norm == "max" else "add")
    norms = graph.sqrt(norms) if norm == "l2" else norms
    divisors = entries.by_row(graph.where(norms == 0, 1.0, norms))
    return entries.holding((amounts / divisors).astype(amounts.dtype))
