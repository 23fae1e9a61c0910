"""Input values at which a graph changes its mind: known labels, thresholds and bin edges."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from tabonnx.graph import Value, known
from tabonnx.graph.checks import carried
from tabonnx.graph.stacking import origin
from tabonnx.graph.values import ancestry

COMPARISONS = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
_INVERSES = {"Add": np.subtract, "Sub": np.add, "Mul": np.divide, "Div": np.multiply}
_FAR = 1e30  # beyond this, a threshold is a guard or a marker, not a fitted value


def landmarks(outputs: Iterable[Value]) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """By input column: the labels that are looked up, and the edges that are compared with."""
    found: tuple[dict[str, list[np.ndarray]], ...] = defaultdict(list), defaultdict(list)
    for value in ancestry(outputs):
        for subject, points, is_edge in _points(value):
            if traced := _at_input(subject, points):
                found[is_edge][traced[0]].append(traced[1])
    labels, edges = ({n: np.unique(np.concatenate(p)) for n, p in kind.items()} for kind in found)
    return labels, {name: points[np.abs(points) < _FAR] for name, points in edges.items()}


def _points(value: Value) -> Iterator[tuple[Value, np.ndarray, bool]]:
    node = value.node
    if node.op_type == "LabelEncoder" and "keys_tensor" in node.attributes:
        yield value.operand(0), node.attributes["keys_tensor"], False
    elif node.op_type in COMPARISONS:
        for subject, other in (value.node.inputs, value.node.inputs[::-1]):
            if subject is None or other is None:
                continue
            points = other.choices[1] if other.choices else other.array
            if points is not None:
                yield subject, points.reshape(-1), subject.dtype.kind in "fi"
    elif node.op_type == "TreeEnsemble" and value.features:
        features = node.attributes["nodes_featureids"].array
        order = np.argsort(features, kind="stable")
        ends = np.cumsum(np.bincount(features))[:-1]
        for j, thresholds in enumerate(np.split(node.attributes["nodes_splits"][order], ends)):
            yield value.features[j], thresholds, True


def _at_input(value: Value | None, points: np.ndarray) -> tuple[str, np.ndarray] | None:
    while value is not None:
        place = origin(value)
        if (place[0] if place else value).node.op_type == "Input":
            return (next(iter(value.sources)), points) if value.shape == (None,) else None
        operand = carried(value)
        if operand is not None and value.node.op_type in _INVERSES:
            with np.errstate(all="ignore"):
                points = _INVERSES[value.node.op_type](points, known(value.operand(1)))
        value = operand
    return None
