"""Rows scaled to a norm of one."""

from __future__ import annotations

from functools import partial

import numpy as np
from sklearn.preprocessing import Normalizer

from tabonnx import Frame, converter, example_of, graph
from tabonnx.frame import Summation
from tabonnx.graph import Entries, Value


@converter(Normalizer)
def normalizer(scaler: Normalizer, X: Frame) -> Value:
    example = example_of(X)
    X = X.finite()
    if X.is_sparse and (entries := graph.entries_of(X.values)):
        return normalized_entries(entries, scaler.norm).matrix()
    if X.is_sparse or scaler.norm == "max":
        return normalized_rows(X.matrix, scaler.norm, sparse=X.is_sparse)
    how = Summation(np.asarray(example, X.values[0].dtype), by_einsum=scaler.norm == "l2")
    return normalized_rows(X.matrix, scaler.norm, sparse=False, how=how)


def normalized_rows(rows: Value, norm: str, *, sparse: bool, how: Summation | None = None) -> Value:
    """Unless the original's matrix is `sparse`, a row that is nearly zero stays as it is."""
    if norm == "l2":
        norms = graph.sqrt(_sums(rows * rows, how))
    else:
        norms = (
            _sums(abs(rows), how) if norm == "l1" else graph.reduce_max(abs(rows), keepdims=True)
        )
    negligible = norms == 0 if sparse else norms < 10 * float(np.finfo(rows.dtype).eps)
    return rows / graph.where(negligible, 1.0, norms)


def _sums(terms: Value, how: Summation | None) -> Value:
    """In any order, unless a step follows and `how` tells the original's."""

    def as_original(how: Summation) -> Value:
        exact = graph.exactly(terms)
        ordered = how.add(graph.columns_of(exact))
        return (
            graph.reduce_sum(exact, keepdims=True)
            if ordered is None
            else graph.unsqueeze(ordered, 1)
        )

    sums = graph.reduce_sum(terms, keepdims=True)
    sums.exact = None if how is None else partial(as_original, how)
    return sums


def normalized_entries(entries: Entries, norm: str) -> Entries:
    amounts = entries.amounts
    sizes = (amounts * amounts if norm == "l2" else abs(amounts)).astype(np.float64)
    norms = entries.reduce_rows(sizes, "max" if norm == "max" else "add")
    norms = graph.sqrt(norms) if norm == "l2" else norms
    divisors = entries.by_row(graph.where(norms == 0, 1.0, norms))
    return entries.holding((amounts / divisors).astype(amounts.dtype))
