"""Work that is repeated inside the graph, as an ONNX Loop.

A function given here may use its arguments and constants, but no other value, and rejects no rows.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import onnx
from onnx import helper

from tabonnx.graph.build import nodes_between
from tabonnx.graph.elementwise import apply
from tabonnx.graph.functions import concat, maximum, minimum, reshape, unsqueeze
from tabonnx.graph.values import Shape, Value, constant, element_type, inline, op, placeholder
from tabonnx.schema import BOOL, FLOAT64, INT64


def repeat(
    step: Callable[..., tuple[Value, Sequence[Value]]],
    state: Sequence[Value],
    given: Sequence[Value],
    most: int,
) -> list[Value]:
    """The last state of `busy, state = step(*state, *given)`, run until no row is busy.

    The step must leave the state of a row that is not busy as it is.
    """
    states, givens = _stand_ins("state", state), _stand_ins("given", given)
    busy, changed = step(*states.values(), *givens.values())
    go_on = op("ReduceSum", busy.astype(FLOAT64), keepdims=0) > 0
    body = _body({**states, **givens}, states, go_on, changed)
    outside = {"trips": constant(most, INT64), "start": constant(True)}
    outside.update(zip([f"first_{name}" for name in states], state))
    types = [(value.dtype, value.shape) for value in state]
    return _loop(body, outside, dict(zip(givens, given)), types)


def in_blocks(function: Callable[[Value], Sequence[Value]], X: Value, rows: int) -> list[Value]:
    """`function(X)`, from matrix to matrices, on at most `rows` rows at a time.

    What it computes on the way stays in the cache, whatever the size of the batch.
    """
    block = placeholder("block", X.dtype, X.shape)
    results = function(block)
    fetch = [
        helper.make_node("Gather", ["plan", "trip"], ["chosen"]),
        helper.make_node("Gather", ["whole", "chosen"], ["block"]),
    ]
    body = _body({"block": block}, {}, constant(True), results, fetch)
    count = op("Shape", X, end=1)
    trips = _divided_up(count, constant(rows))
    size = _divided_up(count, maximum(trips, 1))
    # Blocks must be equal, so the last one repeats the last row.
    numbers = minimum(arange(trips * size), count - 1)
    plan = op("Reshape", numbers, concat([trips, size], 0), allowzero=1, shape=(None, None))
    outside = {"trips": reshape(trips, ()), "start": constant(True)}
    types = [(value.dtype, (None, *value.shape)) for value in results]
    return [
        op("Slice", reshape(blocks, value.shape), [0], count, [0], shape=value.shape)
        for blocks, value in zip(_loop(body, outside, {"plan": plan, "whole": X}, types), results)
    ]


def redo_rows(
    chosen: Value, results: Sequence[Value], X: Value, function: Callable[[Value], Sequence[Value]]
) -> list[Value]:
    """`results` with `function(X)` in the chosen rows, on which alone it is computed.

    There may be none, which kills onnxruntime 1.24 in some operators; `in_blocks` spares them.
    """
    positions = reshape(op("NonZero", chosen), (None,))
    redone = function(op("Gather", X, positions))
    return [op("ScatterND", old, unsqueeze(positions, 1), new) for old, new in zip(results, redone)]


def arange(stop: Value) -> Value:
    return op("Range", constant(0, INT64), reshape(stop, ()), constant(1, INT64), shape=(None,))


def _divided_up(count: Value, by: Value) -> Value:
    return apply("Ceil", count / by).astype(INT64)


def _stand_ins(prefix: str, values: Sequence[Value]) -> dict[str, Value]:
    named = {f"{prefix}{i}": value for i, value in enumerate(values)}
    return {name: placeholder(name, value.dtype, value.shape) for name, value in named.items()}


def _body(
    read: dict[str, Value],
    carried: dict[str, Value],
    go_on: Value,
    results: Sequence[Value],
    first_nodes: Sequence[onnx.NodeProto] = (),
) -> onnx.GraphProto:
    outputs = {"go_on": go_on, **{f"next{i}": value for i, value in enumerate(results)}}
    written = nodes_between(read, outputs)
    counters = [_port("trip", INT64, ()), _port("going", BOOL, ())]
    return helper.make_graph(
        [*first_nodes, *written.node],
        "body",
        [*counters, *_ports(carried)],
        _ports(outputs),
        written.initializer,
    )


def _loop(
    body: onnx.GraphProto,
    operands: dict[str, Value],
    captured: dict[str, Value],
    types: Sequence[tuple[np.dtype, Shape]],
) -> list[Value]:
    """Inlined, so that the body can read the captured values by name, without a copy."""
    names = [f"last{i}" for i in range(len(types))]
    node = helper.make_node("Loop", list(operands), names, "loop", body=body)
    inputs = {**operands, **captured}
    outputs = [_port(name, *kind) for name, kind in zip(names, types)]
    return inline(
        helper.make_graph([node], "loop", _ports(inputs), outputs), list(inputs.values()), types
    )


def _ports(values: dict[str, Value]) -> list[onnx.ValueInfoProto]:
    return [_port(name, value.dtype, value.shape) for name, value in values.items()]


def _port(name: str, dtype: np.dtype, shape: Shape) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(dtype), shape)
