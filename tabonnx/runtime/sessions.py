"""onnxruntime sessions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime as ort

from tabonnx.errors import ModelFileError, TabonnxError


def providers_for(device: str) -> list[Any]:
    if device != "cpu":
        raise TabonnxError(f"Unknown device {device!r}. Use 'cpu'.")
    return ["CPUExecutionProvider"]


class Session:
    """One thread each: chunks are spread over the cores instead, which also survives a fork."""

    def __init__(self, model: bytes, outputs: Sequence[str], providers: Sequence[Any]) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            session = ort.InferenceSession(model, options, providers, enable_fallback=0)
        except Exception as error:  # onnxruntime's errors share no base class
            raise ModelFileError(f"onnxruntime cannot load the model: {error}") from error
        self.inputs = [port.name for port in session.get_inputs()]
        self.outputs = list(outputs)
        # The wrapper checks names on every call, in time quadratic in their number.
        self._session = session._sess

    def run(self, tensors: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        try:
            return self._session.run(
                self.outputs, {name: tensors[name] for name in self.inputs}, None
            )
        except Exception as error:
            raise ModelFileError(f"onnxruntime failed to run the model: {error}") from error
