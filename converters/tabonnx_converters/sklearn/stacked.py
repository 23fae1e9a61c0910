"""Steps that compute on all their columns at once, as a `[k, N]` value from `graph.stack`."""

from __future__ import annotations

from collections.abc import Sequence

from tabonnx import graph
from tabonnx.graph import Value


def unstack(
    stacked: Value, made_from: Sequence[Value], *, finite: bool = False, exact: bool = False
) -> list[Value]:
    """Its columns. Each names only the inputs of its own entry in `made_from`, for messages."""
    # Most of these steps compute in another order than the originals.
    columns = graph.columns_of(graph.transpose(stacked if exact else graph.reordered(stacked)))
    for column, source in zip(columns, made_from, strict=True):
        column.sources, column.finite = source.sources, finite
    return columns
