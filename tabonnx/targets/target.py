"""What a restricted runtime can run."""

from __future__ import annotations

from dataclasses import dataclass, replace

import onnx

from tabonnx.errors import ConversionError
from tabonnx.graph import kd_notes
from tabonnx.graph.values import ML, OPSETS
from tabonnx.metadata import Metadata
from tabonnx.schema import Field
from tabonnx.targets.ml3 import to_ml3
from tabonnx.targets.narrowing import to_float32, to_int32
from tabonnx.targets.opsets import OLDEST_OPSET, to_opset

_IR_VERSIONS = {12: 7, 13: 7, 14: 7, 15: 8, 16: 8, 17: 8, 18: 8, 19: 9, 20: 9, 21: 10}


@dataclass(frozen=True)
class Target:
    """Limits of the runtime that a file is for.

    `tolerance` is the share of verified rows, from 0 to 1, that may get another label or a value
    that is off by more than 1e-4.
    """

    opset: int = OPSETS[""]
    ml_opset: int = OPSETS[ML]
    float32: bool = False
    int32: bool = False
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        if self.opset not in _IR_VERSIONS:
            raise ConversionError(f"The opset must be from {OLDEST_OPSET} to {OPSETS['']}.")
        if self.ml_opset not in (3, OPSETS[ML]):
            raise ConversionError(f"The ml_opset must be 3 or {OPSETS[ML]}.")
        if not 0 <= self.tolerance <= 1:
            raise ConversionError("The tolerance is a share of rows, from 0 to 1.")


def lower(original: onnx.ModelProto, target: Target) -> onnx.ModelProto:
    """A copy that keeps to the target. Every tensor keeps its name."""
    proto = onnx.ModelProto()
    proto.CopyFrom(original)
    del proto.graph.value_info[:]
    proto.graph.value_info.extend(v for v in original.graph.value_info if not v.doc_string)
    for node in proto.graph.node:
        if node.doc_string.startswith(kd_notes.FOUND):  # its kernel computes in float64
            node.ClearField("doc_string")
    if target.float32:
        to_float32(proto)
    if target.ml_opset == 3:
        to_ml3(proto)
    if target.opset < OPSETS[""]:
        to_opset(proto, target.opset)
    if target.int32:
        to_int32(proto)
    domains = sorted({"", *(node.domain for node in proto.graph.node)})
    versions = {"": target.opset, ML: target.ml_opset}
    del proto.opset_import[:]
    proto.opset_import.extend(onnx.helper.make_opsetid(d, versions.get(d, 1)) for d in domains)
    if target.ml_opset == 3 or ML not in domains:
        proto.ir_version = max(_IR_VERSIONS[target.opset], 8 if ML in domains else 0)
    try:
        onnx.checker.check_model(proto, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise ConversionError(f"The model cannot be written for {target}: {error}") from error
    if metadata := Metadata.read(proto):
        rounds = target.float32 or any(
            n.op_type == "TreeEnsembleRegressor" for n in proto.graph.node
        )
        inputs = [_narrowed(field, target) for field in metadata.inputs]
        single = metadata.single_precision or rounds
        by_column = {} if rounds else metadata.single_columns
        precision = replace(metadata, single_precision=single, single_columns=by_column)
        replace(precision, inputs=inputs).write(proto)
    return proto


def _narrowed(field: Field, target: Target) -> Field:
    if target.float32 and field.tensor == "float64":
        return replace(field, tensor="float32")
    if target.int32 and field.unit:
        raise ConversionError(f"Column {field.name!r} holds times, which do not fit in int32.")
    return replace(field, tensor="int32") if target.int32 and field.tensor == "int64" else field
