"""A model converted by tabonnx, with the inputs, outputs and opsets that skl2onnx was asked for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx

from tabonnx.comparison import compare
from tabonnx.errors import ConversionError, ModelFileError, VerificationError
from tabonnx.graph import Value
from tabonnx.graph.build import build
from tabonnx.graph.values import ML, OPSETS, dtype_and_shape, inline, placeholder
from tabonnx.interop.declared_inputs import DeclaredInputs
from tabonnx.interop.expected_outputs import Outputs
from tabonnx.interop.ml2 import to_ml2
from tabonnx.runtime.devices import providers_for
from tabonnx.runtime.model import Model
from tabonnx.runtime.sessions import Session
from tabonnx.schema import FLOAT32, FLOAT64
from tabonnx.targets import Target, lower

# Trees add up in float32 under ai.onnx.ml 3.
_TOLERANCE = 1e-4


class Bridged:
    """`proto` has the outputs in order, and those of the inputs' ports that it reads."""

    def __init__(
        self,
        convert: Callable[..., Model],
        model: Any,
        inputs: DeclaredInputs,
        outputs: Outputs,
        opsets: Mapping[str, int],
    ) -> None:
        self.inputs, self.outputs = inputs, outputs
        methods = list(self.outputs.methods.values())
        target = Target(opset=min(opsets[""], OPSETS[""]), ml_opset=3)
        self.converted = convert(model, self.inputs.sample, methods=methods)
        given = [self.inputs.value_for(field) for field in self.converted.schema.values()]
        ports = self.converted.proto.graph.output
        types: Any = [dtype_and_shape(port.type.tensor_type) for port in ports]
        results = inline(self.converted.proto.graph, given, types)
        self.values = self._shaped({port.name: value for port, value in zip(ports, results)})
        self.proto = lower(build(self.values, (), self.inputs.ports).proto, target)
        if opsets.get(ML, 3) < 2 and any(opset.domain == ML for opset in self.proto.opset_import):
            raise ConversionError(f"It needs version 2 or later of {ML}.")
        if opsets.get(ML, 3) < 3:
            to_ml2(self.proto, self.converted.proto)
        self._verify()

    def _shaped(self, tensors: Mapping[str, Value]) -> dict[str, Value]:
        layouts = self.converted.metadata.methods
        results = {m: [tensors[name] for name in layouts[m].all_tensors] for m in layouts}
        has_doubles = any(port.dtype == FLOAT64 for port in self.inputs.ports)
        return self.outputs.shaped(results, FLOAT64 if has_doubles else FLOAT32)

    def _verify(self) -> None:
        """`convert` has compared its file with the original; this compares the result with that."""
        inputs, rows = self.inputs, self.inputs.tensors()
        bare = {port.node.attributes["name"]: cells for port, cells in zip(inputs.ports, rows)}
        tensors = self.converted.run(inputs.sample)
        stand_ins = {
            name: placeholder(f"verified {name}", cells.dtype, (None, *cells.shape[1:]))
            for name, cells in tensors.items()
        }
        reference = build(self._shaped(stand_ins), (), list(stand_ins.values())).proto
        wanted = _run(reference, {f"verified {name}": cells for name, cells in tensors.items()})
        for name, got, want in zip(self.values, _run(self.proto, bare), wanted):
            if (comparison := compare(got, want, _TOLERANCE)).differs.any():
                raise VerificationError(
                    f"In the form that skl2onnx writes, {name} is not the same: {comparison.first}."
                )


def _run(proto: onnx.ModelProto, tensors: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    outputs = [port.name for port in proto.graph.output]
    try:
        return Session(proto.SerializeToString(), outputs, providers_for("cpu")).run(tensors)
    except ModelFileError as error:
        raise ConversionError(f"The model does not run at this target_opset. {error}") from error
