"""A linear map of columns, in which encoded columns become lookups of their weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tabonnx.graph.elementwise import full, unscaled
from tabonnx.graph.functions import reshape, unsqueeze
from tabonnx.graph.lookups import take
from tabonnx.graph.oracles import Product
from tabonnx.graph.sparse import split_sparse
from tabonnx.graph.stacking import matrix
from tabonnx.graph.values import Value, op, standing_for
from tabonnx.schema import BOOL, FLOAT64

_WIDE = 16  # outputs
_MOST_JOINED_CELLS = 50_000


def linear(columns: Sequence[Value], weights: Any, bias: Any = 0.0) -> Value:
    """`X @ weights + bias` in float64: `[N]` for `[k]` weights, `[N, m]` for `[k, m]`."""
    weights = np.asarray(weights, FLOAT64)
    outputs = weights.shape[1:]
    offset = np.zeros(outputs) + np.asarray(bias, FLOAT64).reshape(-1 if outputs else ())
    product = Product("product", tuple(columns), weights=weights, bias=offset)
    dense: list[int] = []
    tables: dict[bytes, tuple[Value, np.ndarray]] = {}

    def table_of(key: Value, size: int | None) -> np.ndarray:
        if key.key not in tables:
            tables[key.key] = key, np.zeros((size or 0, *outputs))
        return tables[key.key][1]

    for i, column in enumerate(columns):
        selector, entries = column.choices or (None, None)
        if entries is None or not (column.finite or np.isfinite(entries.astype(FLOAT64)).all()):
            dense.append(i)
        elif selector is None:
            offset = offset + entries[0] * weights[i]
        elif selector.indicates:
            code, level = selector.indicates
            off, on = map(float, entries.tolist())
            if off:
                offset = offset + off * weights[i]
            table_of(code, code.levels)[level] += (on - off) * weights[i]
        elif selector.dtype != BOOL and len(table_of(selector, len(entries))) == len(entries):
            table_of(selector, len(entries))[:] += np.multiply.outer(entries, weights[i])
        else:
            dense.append(i)

    columns, weights = list(columns), weights.copy()
    single = any(column.single for column in columns)
    for i in dense:
        columns[i], factor, shift = unscaled(columns[i])
        offset = offset + shift * weights[i]
        weights[i] *= factor

    groups, others = split_sparse([columns[i] for i in dense])
    weights = weights[dense]
    terms = [_product([columns[dense[i]] for i in others], weights[others])] if others else []
    terms += [sparse.dot(weights[positions]) for positions, sparse in groups]
    lookups = list(tables.values())
    if lookups:
        # Each term is a pass over the result, so the offset goes into a table, and where the
        # result is wide, small tables share one.
        (key, table), *rest = _joined(lookups) if offset.size >= _WIDE else lookups
        found = [take(table + offset, key), *(take(table, key) for key, table in rest)]
        terms.append(sum(found[1:], found[0]))
    if not terms:
        terms = [unsqueeze(full(0.0), 1) if outputs else full(0.0)]
    result = sum(terms[1:], terms[0])
    result = result if lookups else result + offset
    result.single |= single
    return standing_for(result, product)


def _joined(lookups: list[tuple[Value, np.ndarray]]) -> list[tuple[Value, np.ndarray]]:
    """Fewer lookups with the same sum: a table for each combination of a few codes."""
    joined: list[tuple[Value, np.ndarray]] = []
    for key, table in sorted(lookups, key=lambda lookup: len(lookup[1])):
        if joined and joined[-1][1].size * len(table) <= _MOST_JOINED_CELLS:
            first, sums = joined.pop()
            key, table = first * len(table) + key, np.concatenate(sums[:, None] + table)
        joined.append((key, table))
    return joined


def _product(columns: list[Value], weights: np.ndarray) -> Value:
    X = matrix([column.astype(FLOAT64) for column in columns])
    if X.node.op_type != "Transpose":
        return X @ weights
    if weights.ndim == 1:
        return reshape(op("MatMul", weights[None, :], X.operand(0)), (None,))
    return op("Gemm", X.operand(0), weights, transA=1)
