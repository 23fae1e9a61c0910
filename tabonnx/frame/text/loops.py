"""The two loops in text work. Each halves what is left to do in every round."""

from __future__ import annotations

from functools import cache

import numpy as np
import onnx
import onnx.parser

from tabonnx import graph
from tabonnx.graph import Value
from tabonnx.schema import INT64, TEXT

_JOIN_PAIRS = """
join_pairs (int64 round, bool going, string[1, ?] pieces) => (bool more, string[1, ?] pairs)
<string[1, 1] blank = {""}, int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2},
 int64[1] last = {-1}, int64[1] end = {9223372036854775807}, int64 single = {1}>
{
    padded = Concat <axis = 1> (pieces, blank)
    left = Slice (padded, zero, last, one, two)
    right = Slice (padded, one, end, one, two)
    pairs = StringConcat (left, right)
    size = Size (pairs)
    more = Greater (size, single)
}
"""
_DOUBLE_THE_STRIDE = """
double_the_stride (int64 round, bool going, int64[1, ?] seen, int64[1, ?] jump)
    => (bool more, int64[1, ?] reached, int64[1, ?] leap)
<int64 zero = {0}>
{
    reached = ScatterElements <axis = 1, reduction = "max"> (seen, jump, seen)
    leap = GatherElements <axis = 1> (jump, jump)
    gained = Sub (reached, seen)
    most = ReduceMax <keepdims = 0> (gained)
    more = Greater (most, zero)
}
"""
_MOST_ROUNDS = 64


def joined(pieces: Value) -> Value:
    """One `[1]` text from `[1, T]` pieces."""
    whole = _loop(_JOIN_PAIRS, [pieces], TEXT)
    return graph.op("Reshape", whole, [1], dtype=TEXT, shape=(1,))


def reachable(start: Value, jump: Value) -> Value:
    """The positions that any number of jumps lead to from those in the mask `start`."""
    return _loop(_DOUBLE_THE_STRIDE, [start.astype(INT64), jump], INT64) > 0


def _loop(body: str, state: list[Value], dtype: np.dtype) -> Value:
    first = graph.ops("Loop", _MOST_ROUNDS, True, *state, outputs=len(state), body=_parsed(body))[0]
    return Value(first.node, dtype, (1, None))


@cache
def _parsed(body: str) -> onnx.GraphProto:
    parsed = onnx.parser.parse_graph(body)
    # A name in a loop must not be one that the graph around it uses, such as a column's.
    return onnx.compose.add_prefix_graph(parsed, f"tabonnx.{parsed.name}/")
