"""Rows that the input checks of several originals refuse."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from tabonnx import graph
from tabonnx.graph import Value

# The largest float64 that is finite as a float32.
FLOAT32_LIMIT = float(graph.float32_threshold(np.inf, strict=True))
UNSEEN_LABEL = "the label was not seen in fitting"


def reject_negative(columns: Iterable[Value], what: str = "the value") -> None:
    graph.reject([x < 0 for x in columns], f"{what} is negative")
