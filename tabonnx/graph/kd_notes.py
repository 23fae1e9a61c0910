"""What a graph that searches a k-d tree tells the runtime, which can search it faster.

The notes are the doc strings of nodes. The graph itself measures the way to every point.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tabonnx.graph.functions import concat
from tabonnx.graph.values import Value, op
from tabonnx.schema import FLOAT64, INT64

ROWS, POINTS, LEAVES = "k-d tree: rows", "k-d tree: points", "k-d tree: leaves"
FOUND = "k-d tree: nearest "  # then how many


def kd_search(search: Callable[[Value], Sequence[Value]], rows: Value, k: int) -> list[Value]:
    """`search(rows)`: the squared distances and indices that scikit-learn's `KDTree` finds.

    It must read the tree through `kd_points` and `kd_leaves`, and depend on `rows` alone.
    """
    squares, indices = search(op("Identity", rows, doc_string=ROWS))
    both = op("Identity", concat([squares, indices.astype(FLOAT64)]), doc_string=f"{FOUND}{k}")
    squares, indices = (op("Slice", both, [at], [at + k], [1], shape=(None, k)) for at in (0, k))
    return [squares, indices.astype(INT64)]


def kd_points(points: np.ndarray, positions: Value) -> Value:
    """`points[positions]`."""
    return op("Gather", points, positions, doc_string=POINTS)


def kd_leaves(leaves: np.ndarray, positions: Value) -> Value:
    """`leaves[positions]`; a leaf lists its points, filled up with the number of all points."""
    return op("Gather", leaves, positions, doc_string=LEAVES)
