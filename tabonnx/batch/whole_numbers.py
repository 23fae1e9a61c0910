"""Which results cannot hold a fraction, for engines that fix types before they see a row."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import onnx

from tabonnx.runtime.graph_index import GraphIndex, attributes

_ROUNDING = {"Ceil", "Floor", "Round", "Sign", "Equal", "Greater", "GreaterOrEqual", "IsInf"}
_ROUNDING |= {"IsNaN", "Less", "LessOrEqual", "Not", "And", "Or", "Shape", "RegexFullMatch"}
# These give whole numbers for whole numbers, column by column.
_ELEMENTWISE = {"Abs", "Add", "Cast", "Identity", "Max", "Min", "Mod", "Mul", "Neg", "Sub"}
_ELEMENTWISE |= {"Transpose", "Where"}
# These move the numbers of their first operand about.
_MOVES = {"Gather", "ReduceSum", "Reshape", "Slice", "Split", "Squeeze", "Unsqueeze"}


def whole_tensors(proto: onnx.ModelProto, whole_inputs: Collection[str]) -> dict[str, np.ndarray]:
    """For each output, whether it is sure to be whole: a flag for each column, or one for all."""
    index = GraphIndex(proto)
    found = {name: np.array([True]) for name in whole_inputs}

    def flags(name: str) -> np.ndarray:
        if name not in found:
            found[name] = _is_whole(index.constant(name))
        return found[name]

    for node in index.nodes:
        if node.op_type == "Concat":
            result = np.array([flags(name).all() for name in node.input])
        elif node.op_type in _ELEMENTWISE:
            parts = [flags(name) for name in node.input[node.op_type == "Where" :]]
            if len({len(part) for part in parts} - {1}) > 1:
                parts = [np.array([part.all()]) for part in parts]
            result = np.logical_and.reduce(np.broadcast_arrays(*parts))
        elif node.op_type == "Expand":  # the gate in front of each output
            result = flags(node.input[0])
        elif node.op_type in _MOVES:
            result = np.array([flags(node.input[0]).all()])
        elif node.op_type == "LabelEncoder":
            saved = attributes(node)
            result = _is_whole(saved.get("values_tensor")) & _is_whole(saved.get("default_tensor"))
        else:
            result = np.array([node.op_type in _ROUNDING])
        found |= dict.fromkeys(node.output, result)
    return {port.name: flags(port.name) for port in proto.graph.output}


def _is_whole(constant: np.ndarray | None) -> np.ndarray:
    if constant is None or constant.dtype.kind != "f":
        return np.array([constant is not None])
    return np.array([np.array_equal(constant, np.trunc(constant), equal_nan=True)])
