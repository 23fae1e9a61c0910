"""The parts of a graph that search a k-d tree, which a kernel can do in their place."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np
import onnx

from tabonnx.errors import ModelFileError
from tabonnx.graph import kd_notes
from tabonnx.runtime.graph_index import GraphIndex, array_of
from tabonnx.schema import FLOAT64


class KdSearch:
    """From `features`, `[N, d]`, to `output`: `k` squared distances, then `k` indices."""

    dtypes = FLOAT64, FLOAT64

    def __init__(self, index: GraphIndex, found: onnx.NodeProto) -> None:
        def holds_rows(tensor: str) -> bool:
            node = index.producer(tensor)
            return node is not None and node.doc_string == kd_notes.ROWS

        self.output = found.output[0]
        self._k = int(found.doc_string.removeprefix(kd_notes.FOUND))
        nodes, (rows,) = index.needed([self.output], holds_rows)
        self.features = index.nodes[index.position[rows]].input[0]
        tables = dict(_noted_tables(nodes))
        self._points, self._leaves = tables[kd_notes.POINTS], tables[kd_notes.LEAVES]
        self.n_points = self._points.dims[0]

    def prepare(self) -> None:
        _ = self._kernel

    def run(self, features: np.ndarray) -> np.ndarray:
        return self._kernel(features)

    @cached_property
    def _kernel(self) -> Callable[[np.ndarray], np.ndarray]:
        from tabonnx.runtime.kernel.neighbours import CompiledKdTree

        return CompiledKdTree(array_of(self._points), array_of(self._leaves), self._k)


def find_kd_searches(index: GraphIndex) -> dict[str, KdSearch]:
    """By output."""
    noted = [node for node in index.nodes if node.doc_string.startswith(kd_notes.FOUND)]
    try:
        return {node.output[0]: KdSearch(index, node) for node in noted}
    except (ValueError, IndexError, KeyError) as error:
        raise ModelFileError("The model's graph is damaged where it finds neighbours.") from error


def _noted_tables(nodes: Iterable[onnx.NodeProto]) -> Iterator[tuple[str, onnx.TensorProto]]:
    """They are constants of the loops' bodies."""
    for body in (attribute.g for node in nodes for attribute in node.attribute):
        constants = {tensor.name: tensor for tensor in body.initializer}
        yield from ((n.doc_string, constants[n.input[0]]) for n in body.node if n.doc_string)
