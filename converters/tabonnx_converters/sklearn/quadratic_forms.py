"""Squared distances from rows to a few centres, each with its own shape, as `[N, centres]`."""

from __future__ import annotations

import numpy as np

from tabonnx import Frame, graph
from tabonnx.graph import Value
from tabonnx_converters.tensors import total

_LANES, _LONGEST_RUN = 8, 128  # of NumPy's pairwise summation


def whitened_squares(X: Frame, centres: np.ndarray, whiteners: list[np.ndarray]) -> Value:
    """`|(x - centre) @ whitener|²`."""
    width = max(whitener.shape[1] for whitener in whiteners)
    padded = [np.pad(w.astype(np.float64), [(0, 0), (0, width - w.shape[1])]) for w in whiteners]
    shifts = np.concatenate([centre @ whitener for centre, whitener in zip(centres, padded)])
    whitened = graph.linear(X.values, np.hstack(padded), -shifts)
    by_centre = graph.reshape(whitened, (None, len(centres), width))
    return graph.op("ReduceSumSquare", by_centre, [2], keepdims=0)


def scaled_squares(X: Frame, centres: np.ndarray, variances: np.ndarray) -> Value:
    """`((x - centre) ** 2 / variance).sum()`, in float32 if all three are.

    A variance near zero gives terms so large that the order of the sum shows in a probability.
    NumPy adds in pairs along a contiguous row, and otherwise from first to last; so does this.
    """
    by_rows = isinstance(X.example, np.ndarray) and X.example.flags.c_contiguous
    dtype = np.result_type(X.as_float().columns[0].dtype, centres, variances)
    columns = graph.stack(X.as_float(dtype).values)
    sums = []
    for centre, variance in zip(centres, variances):
        steps = columns - centre[:, None]
        terms = steps * steps / variance[:, None]
        sums.append(_in_pairs(terms, 0, len(X)) if by_rows else _in_order(terms))
    return graph.transpose(graph.concat(sums, 0))


def _in_order(terms: Value) -> Value:
    return graph.reduce_sum(terms, 0, keepdims=True)


def _in_pairs(terms: Value, start: int, stop: int) -> Value:
    length = stop - start
    if length > _LONGEST_RUN:
        middle = start + length // 2 // _LANES * _LANES
        return _in_pairs(terms, start, middle) + _in_pairs(terms, middle, stop)
    rest = stop - length % _LANES
    parts = [_rows(terms, i, i + 1) for i in range(rest, stop)]
    if rest == start:
        return total(parts)
    lanes = total(_rows(terms, i, i + _LANES) for i in range(start, rest, _LANES))
    for size in (8, 4, 2):
        lanes = _rows(lanes, 0, size, 2) + _rows(lanes, 1, size, 2)
    return total([lanes, *parts])


def _rows(terms: Value, start: int, stop: int, step: int = 1) -> Value:
    return graph.op("Slice", terms, [start], [stop], [0], [step])
