"""The two loops in text work. Each halves what is left to do in every round."""

from __future__ import annotations

import numpy as np

from tabonnx import graph
from tabonnx.frame.text.basics import glue
from tabonnx.graph import Value
from tabonnx.graph.loops import repeat
from tabonnx.schema import INT64, TEXT

_MOST_ROUNDS = 64


def joined(pieces: Value) -> Value:
    """One `[1]` text from `[1, T]` pieces."""
    (whole,) = repeat(_join_pairs, [pieces], [], _MOST_ROUNDS)
    return graph.op("Reshape", whole, [1], dtype=TEXT, shape=(1,))


def reachable(start: Value, jump: Value) -> Value:
    """The positions that any number of jumps lead to from those in the mask `start`."""
    return repeat(_double_the_stride, [start.astype(INT64), jump], [], _MOST_ROUNDS)[0] > 0


def _join_pairs(pieces: Value) -> tuple[Value, list[Value]]:
    padded = graph.concat([pieces, graph.constant([[""]], TEXT)])
    left, right = (
        graph.op("Slice", padded, [start], [stop], [1], [2], shape=pieces.shape)
        for start, stop in ((0, -1), (1, np.iinfo(INT64).max))
    )
    pairs = glue(left, right)
    return graph.op("Shape", pairs) > 1, [pairs]


def _double_the_stride(seen: Value, jump: Value) -> tuple[Value, list[Value]]:
    reached = graph.op("ScatterElements", seen, jump, seen, axis=1, reduction="max")
    return reached > seen, [reached, graph.op("GatherElements", jump, jump, axis=1)]
