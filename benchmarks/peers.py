"""The other ways to score a model, each given the input that it likes best."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType, StringTensorType

import tabonnx
from benchmarks.harness import Call


def converted(model: Any, sample: Any, threads: int = 1) -> tabonnx.Model:
    return tabonnx.Model(tabonnx.convert(model, sample).proto, threads=threads)


def session(proto: Any) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


class Skl2onnx:
    """skl2onnx's file on onnxruntime: an input for each column, or one matrix of numbers."""

    def __init__(self, model: Any, sample: pd.DataFrame, *, by_column: bool) -> None:
        self.dtypes = {
            n: np.float32 if d.kind in "fiub" else object for n, d in sample.dtypes.items()
        }
        self.by_column = by_column
        types = [
            (name, (FloatTensorType if dtype is np.float32 else StringTensorType)([None, 1]))
            for name, dtype in self.dtypes.items()
        ]
        self.proto = convert_sklearn(
            model,
            initial_types=types if by_column else [("X", FloatTensorType([None, len(types)]))],
            options={"zipmap": False} if hasattr(model, "classes_") else None,
            target_opset={"": 21, "ai.onnx.ml": 3},
        )
        self.session = session(self.proto)
        self.inputs = [port.name for port in self.session.get_inputs()]
        self.output = [self.session.get_outputs()[-1].name]

    def feed(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        if not self.by_column:
            return {"X": np.ascontiguousarray(frame.to_numpy(np.float32))}
        columns = (frame[name].to_numpy(dtype)[:, None] for name, dtype in self.dtypes.items())
        return dict(zip(self.inputs, columns))

    def run(self, feed: dict[str, np.ndarray]) -> np.ndarray:
        return self.session.run(self.output, feed)[0]

    def on_frame(self, frame: pd.DataFrame) -> Call:
        return lambda: self.run(self.feed(frame))

    def on_arrays(self, frame: pd.DataFrame) -> Call:
        feed = self.feed(frame)
        return lambda: self.run(feed)


def those_that_work(*trial: Any, **builders: Callable[[], Any]) -> dict[str, Any]:
    """A peer that is not installed, or cannot convert the model, is left out and named."""
    calls = {}
    for name, build in builders.items():
        try:
            calls[name] = build()
            calls[name](*trial)
        except Exception as error:
            calls.pop(name, None)
            print(f"<!-- without {name}: {type(error).__name__}: {str(error)[:80]!r} -->")
    return calls
