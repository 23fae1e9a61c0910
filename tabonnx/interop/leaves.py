"""A step as skl2onnx converted it, run on the example rows to find the output that is right."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from tabonnx import graph
from tabonnx.comparison import Comparison, compare, tolerance_for
from tabonnx.errors import Declined, ModelFileError
from tabonnx.frame import Frame
from tabonnx.frame.frame import describe
from tabonnx.graph import Value
from tabonnx.graph.values import inline
from tabonnx.registry.walk import example_tensors
from tabonnx.runtime.devices import providers_for
from tabonnx.runtime.sessions import Session
from tabonnx.schema import FLOAT32, INT64, MISSING, MISSING_TEXT, TEXT

Pick = tuple[int, int | None]  # an output, and one of its columns or all


class Leaf:
    """`inputs` are one matrix, or a matrix for each column."""

    def __init__(self, proto: onnx.ModelProto, inputs: Sequence[Value]) -> None:
        outputs = [port.name for port in proto.graph.output]
        self._session = Session(proto.SerializeToString(), outputs, providers_for("cpu"))
        self._names = [port.name for port in proto.graph.input]
        self._tensors = example_tensors(inputs)
        self._results = self._run(self._tensors)
        types = [(result.dtype, (None, *result.shape[1:])) for result in self._results]
        # The Reshape keeps our Transpose from being fused, wrongly, into a MatMul of theirs.
        apart = [graph.reshape(v, v.shape) if v.node.op_type == "Transpose" else v for v in inputs]
        self._values = inline(proto.graph, apart, types)
        self._picks: list[Pick] = []

    def matching(self, want: Any) -> Frame:
        """The output, or all of them side by side, that equals the original's result."""
        rows, results = len(self._tensors[0]), self._results
        tables = [i for i, r in enumerate(results) if r.ndim in (1, 2) and len(r) == rows]
        choices: list[list[Pick]] = [[(i, None)] for i in tables]
        choices += [[(i, None) for i in tables]] if len(tables) > 1 else []
        # Of two classes, scikit-learn scores the second, and skl2onnx both.
        choices += [[(i, 1)] for i in tables if results[i].shape[1:] == (2,)]
        failed = []
        for picks in choices:
            self._picks = picks
            comparison = self._compare(results, want)
            if not comparison.differs.any():
                return Frame.concat([self._frame(*pick, want) for pick in self._picks])
            failed.append(
                (comparison.worst_error, "has shape" in comparison.first, comparison.first)
            )
        closest = min(failed)[2] if failed else "no output has a row for each row"
        raise Declined(f"it is wrong on the sample, where {closest}")

    def agrees(self, positions: list[int], cell: float, want: Any) -> bool:
        """Whether the matching output is still right with NaN or infinity in these columns."""
        results = self._run_with(positions, cell)
        return results is not None and not self._compare(results, want).differs.any()

    def answers(self, positions: list[int], cell: Any) -> bool:
        return self._run_with(positions, cell) is not None

    def _run_with(self, positions: list[int], cell: Any) -> list[np.ndarray] | None:
        tensors = [tensor.copy() for tensor in self._tensors]
        for j in positions:
            column = tensors[0][:, j] if len(tensors) == 1 else tensors[j][:, 0]
            lacks_gaps = cell != cell and column.dtype not in MISSING
            if column.dtype.kind != "f" and (lacks_gaps or cell == np.inf):
                return None
            column[:] = MISSING[column.dtype] if cell != cell else cell
        try:
            return self._run(tensors)
        except ModelFileError:
            return None

    def _run(self, tensors: list[np.ndarray]) -> list[np.ndarray]:
        return self._session.run(dict(zip(self._names, tensors)))

    def _compare(self, results: list[np.ndarray], want: Any) -> Comparison:
        picked = [results[i] if j is None else results[i][:, j] for i, j in self._picks]
        got = [np.where(r == MISSING_TEXT, np.nan, r) if r.dtype == TEXT else r for r in picked]
        single = any(self._values[i].single for i, _ in self._picks)
        return compare(got, want, tolerance_for(single))

    def _frame(self, output: int, column: int | None, want: Any) -> Frame:
        value = self._values[output]
        in_float32 = all(dtype == FLOAT32 for dtype in describe(want)[2])
        value.rounded |= value.single and value.dtype.kind == "f" and not in_float32
        value = value if column is None else graph.columns_of(value)[column]
        return Frame.of(value.astype(INT64) if value.dtype.kind in "iu" else value)
