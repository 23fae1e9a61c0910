"""The tree ensembles of a graph, and the ways to run one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import onnx

from tabonnx.errors import ModelFileError
from tabonnx.graph.forest import Forest
from tabonnx.runtime.graph_index import GraphIndex, Part, attributes
from tabonnx.runtime.saved_forest import read_children, read_forest
from tabonnx.runtime.tabulated import Sources
from tabonnx.schema import FLOAT64

_MOST_SPLITS_TO_LOAD = 400_000  # onnxruntime takes some 600 bytes for each
_MOST_LANES = 1 << 16  # rows times trees
_LACKS_FEATURES = "The model's trees read features that its graph does not make."


class Ensemble:
    """From `features`, `[k, N]` if `feature_major` and otherwise `[N, k]`, to `output`.

    It runs in a session of its own.
    """

    dtypes = FLOAT64, FLOAT64

    def __init__(
        self,
        index: GraphIndex,
        node: onnx.NodeProto,
        output: str,
        leaf_table: str | None,
        providers: Sequence[Any],
    ) -> None:
        self.index = index
        self.node = node
        self.output = output
        self.leaf_table = leaf_table
        self.providers = providers
        transposed = index.producer(node.input[0], "Transpose")
        self.feature_major = transposed is not None
        self.features: str = (transposed or node).input[0]
        sizes = {attribute.name: len(attribute.ints) for attribute in node.attribute}
        self.n_trees, self.n_splits = sizes["tree_roots"], sizes["nodes_featureids"]
        # Sets are where onnxruntime has quirks, so verification must see it run them.
        self.is_huge = self.n_splits > _MOST_SPLITS_TO_LOAD and "membership_values" not in sizes
        if not self.is_huge:  # a reference that leads nowhere can kill older onnxruntime
            with _blaming_the_file():
                read_children(attributes(node))

    def prepare(self) -> None:
        _ = self._session

    def run(self, features: np.ndarray) -> np.ndarray:
        return self._session.run({self.features: features})[0]

    def forest(self) -> Forest:
        table = None if self.leaf_table is None else self.index.constant(self.leaf_table)
        with _blaming_the_file():
            return read_forest(self.node, table)

    @cached_property
    def _session(self) -> Part:
        nodes, _ = self.index.needed([self.output], self.features.__eq__)
        return Part(self.index, nodes, {self.features: FLOAT64}, [self.output], self.providers)


class WalkedEnsemble:
    """The same in NumPy, for a huge one: slower for each row, but with next to nothing to load."""

    dtypes = FLOAT64, FLOAT64

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble
        self.features, self.output = ensemble.features, ensemble.output

    def prepare(self) -> None:
        _ = self._forest

    def run(self, features: np.ndarray) -> np.ndarray:
        forest, X = self._forest, features if self._ensemble.feature_major else features.T
        sums = np.zeros((X.shape[1], forest.n_outputs))
        width, at_once = forest.leaf_values.shape[1], max(_MOST_LANES // X.shape[1], 1)
        for first in range(0, len(forest.roots), at_once):
            trees = slice(first, first + at_once)
            for target, leaves in zip(forest.targets[trees], self._leaves(forest.roots[trees], X)):
                sums[:, target : target + width] += forest.leaf_values[leaves]
        return sums

    def _leaves(self, roots: np.ndarray, X: np.ndarray) -> np.ndarray:
        """`[trees, N]`."""
        forest, n_rows = self._forest, X.shape[1]
        reached = roots.repeat(n_rows)
        lanes = np.arange(len(reached))
        while len(lanes):
            splits = reached[lanes]
            try:
                x = X[forest.feature[splits], lanes % n_rows]
            except IndexError as error:
                raise ModelFileError(_LACKS_FEATURES) from error
            left = np.where(x == x, x <= forest.threshold[splits], forest.missing_left[splits])
            reached[lanes] = children = np.where(left, forest.left[splits], forest.right[splits])
            lanes = lanes[children >= 0]
        return ~reached.reshape(-1, n_rows)

    @cached_property
    def _forest(self) -> Forest:
        return self._ensemble.forest()


class CompiledEnsemble:
    """The same in the kernel, which reads the `sources` of the features if they are given."""

    dtypes = FLOAT64, FLOAT64

    def __init__(self, ensemble: Ensemble, sources: Sources | None) -> None:
        self._ensemble = ensemble
        self._sources = sources
        self.features = sources.matrix if sources else ensemble.features
        self.output = ensemble.output

    def prepare(self) -> None:
        _ = self._kernel

    def run(self, features: np.ndarray) -> np.ndarray:
        try:
            return self._kernel(features if self._ensemble.feature_major else features.T)
        except ValueError as error:
            raise ModelFileError(_LACKS_FEATURES) from error

    @cached_property
    def _kernel(self) -> Callable[[np.ndarray], np.ndarray]:
        from tabonnx.runtime.kernel import CompiledForest

        forest = self._ensemble.forest()
        features = self._sources.features if self._sources else None
        if features and forest.feature.max() >= len(features):
            raise ModelFileError(_LACKS_FEATURES)
        return CompiledForest(forest, features)


def find_ensembles(index: GraphIndex, providers: Sequence[Any]) -> dict[str, Ensemble]:
    """By output. Trees that pick rows of a table, which are then summed, count as one."""
    found = {}
    for node in index.nodes:
        if node.op_type == "TreeEnsemble" and _is_float64(node):
            found[node.output[0]] = Ensemble(index, node, node.output[0], None, providers)
        elif node.op_type == "ReduceSum" and _sums_first_axis(index, node):
            gather = index.producer(node.input[0], "Gather")
            by_tree = gather and index.producer(gather.input[1], "Transpose")
            cast = by_tree and index.producer(by_tree.input[0], "Cast")
            trees = cast and index.producer(cast.input[0], "TreeEnsemble")
            if gather and trees and _is_leaf_table(index, gather):
                found[node.output[0]] = Ensemble(
                    index, trees, node.output[0], gather.input[0], providers
                )
    return found


@contextmanager
def _blaming_the_file() -> Iterator[None]:
    try:
        yield
    except (ValueError, IndexError, KeyError, TypeError) as error:
        raise ModelFileError(f"The model's trees are damaged: {error}") from error


def _is_float64(node: onnx.NodeProto) -> bool:
    splits = (attribute.t for attribute in node.attribute if attribute.name == "nodes_splits")
    return any(tensor.data_type == onnx.TensorProto.DOUBLE for tensor in splits)


def _sums_first_axis(index: GraphIndex, node: onnx.NodeProto) -> bool:
    axes = index.constant(node.input[1]) if len(node.input) == 2 else None
    return axes is not None and axes.tolist() == [0] and attributes(node) == {"keepdims": 0}


def _is_leaf_table(index: GraphIndex, gather: onnx.NodeProto) -> bool:
    table = index.initializers.get(gather.input[0])
    is_matrix = table is not None and len(table.dims) == 2
    return is_matrix and table.data_type == onnx.TensorProto.DOUBLE and not gather.attribute  # type: ignore[union-attr]
