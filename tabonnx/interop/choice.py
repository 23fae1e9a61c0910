"""The choice between our file and the one that skl2onnx writes for the same call.

Programs read skl2onnx's outputs by name and shape, so its file settles those. Both are run on the
same rows. Ours is taken wherever it can be given those outputs, and theirs never if it is wrong.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tabonnx.comparison import compare
from tabonnx.errors import ConversionError, TabonnxError
from tabonnx.frame.source import rows_of
from tabonnx.interop.declared_inputs import DeclaredInputs, column_dtypes
from tabonnx.registry.originals import available_methods, call_original, is_list_of_arrays
from tabonnx.runtime.devices import providers_for
from tabonnx.runtime.foreign import Foreign
from tabonnx.schema import INT64, TEXT

# skl2onnx computes in float32 throughout.
_TOLERANCE = 1e-3
# Outputs are told apart by their sizes, and with few rows a list of classes could pass for scores.
_FEWEST_ROWS = 53

Results = Mapping[str, Any]


class Trial:
    """Runs files on the rows that skl2onnx's can take, which have no gap but NaN."""

    def __init__(self, model: Any, inputs: DeclaredInputs) -> None:
        self._model = model
        self._inputs = inputs
        marked = inputs.table.loc[:, [dtype.kind != "f" for dtype in column_dtypes(inputs.ports)]]
        rows = np.flatnonzero(marked.notna().all(axis=1))
        self._rows = np.resize(rows, max(len(rows), _FEWEST_ROWS)) if len(rows) else rows

    def run(self, proto: onnx.ModelProto) -> Results | None:
        """None if the file does not run here."""
        tensors = [tensor[self._rows] for tensor in self._inputs.tensors()]
        names = [port.name for port in proto.graph.input]
        with suppress(TabonnxError):
            if len(self._rows):
                return Foreign(proto, providers_for("cpu"), 1).run(dict(zip(names, tensors)))
        return None

    def fault(self, results: Results) -> str | None:
        """How an output differs from each answer of the original that has its size, if one does."""
        answers = [*self._answers()]
        for name, output in results.items():
            for got in output if isinstance(output, list) else [output]:
                alike = [want for want in answers if want.size == np.size(got)]
                found = [_compared(got, want) for want in alike]
                if found and all(comparison.differs.any() for comparison in found):
                    return f"in {name}, {min(found, key=lambda c: c.worst_error).first}"
        return None

    def _answers(self) -> Iterator[np.ndarray]:
        """In each form that skl2onnx gives them."""
        sample = rows_of(self._inputs.sample, self._rows)
        classes = getattr(self._model, "classes_", None)
        for method in available_methods(self._model):
            try:
                answer = call_original(self._model, method, sample)
            except Exception:
                continue
            for part in answer if is_list_of_arrays(answer) else [answer]:
                yield (array := part.toarray() if hasattr(part, "toarray") else np.asarray(part))
                if method == "predict_proba":
                    yield from array.T
                elif method == "decision_function" and array.ndim == 1:
                    yield np.column_stack([-array, array])
                elif method == "predict" and getattr(classes, "ndim", 0) == 1:
                    yield (array[..., None] == classes).argmax(axis=-1)


def in_place_of_ours(
    theirs: onnx.ModelProto, refusal: Exception, trial: Trial | None
) -> tuple[onnx.ModelProto, str | None]:
    """Their file and a warning, for a model that we refuse."""
    results = trial.run(theirs) if trial else None
    if trial and results and (fault := trial.fault(results)):
        raise ConversionError(f"{refusal}\nskl2onnx's own file is wrong: {fault}.") from refusal
    check = "is right on the rows tried" if results else "could not be checked"
    return theirs, f"skl2onnx converts without tabonnx, and its file {check}. {refusal}"


def better_of(
    ours: onnx.ModelProto, theirs: onnx.ModelProto, trial: Trial, *, is_whole: bool
) -> tuple[onnx.ModelProto, str | None]:
    """The file to give, and a warning. Unless `is_whole`, theirs only shows its outputs' form."""
    if not (wanted := trial.run(theirs)) or not (own := trial.run(ours)):
        return ours, None
    adapted = _with_their_outputs(ours, own, theirs, wanted)
    if adapted and _agree(own, wanted):
        return adapted, None
    fault = trial.fault(wanted) if is_whole else "it would take too long to write"
    if not fault:
        return theirs, "skl2onnx converts without tabonnx, whose outputs would not be the same."
    pairs = zip(own.values(), wanted.values())
    if adapted and all(np.can_cast(got.dtype, want.dtype, "same_kind") for got, want in pairs):
        return adapted, None
    return ours, f"The outputs are not those of skl2onnx's own file, which is of no use: {fault}."


def _agree(ours: Results, theirs: Results) -> bool:
    """For files with the same outputs."""
    pairs = zip(ours.values(), theirs.values())
    return not any(_compared(*pair, 2 * _TOLERANCE).differs.any() for pair in pairs)


def _compared(got: Any, want: np.ndarray, tolerance: float = _TOLERANCE) -> Any:
    want = want.reshape(len(want), -1)
    return compare(np.reshape(got, want.shape), want, tolerance)


def _with_their_outputs(
    ours: onnx.ModelProto, own: Results, theirs: onnx.ModelProto, wanted: Results
) -> onnx.ModelProto | None:
    """A copy with their names, shapes and types, if the outputs differ in nothing else."""
    if len(own) != len(wanted) or any(port.name in wanted for port in ours.graph.input):
        return None
    proto = onnx.ModelProto()
    proto.CopyFrom(ours)
    graph = proto.graph
    inner = {port.name: f"tabonnx/output/{port.name}" for port in graph.output}
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [inner.get(name, name) for name in names]
    for port, their_port in zip(graph.output, theirs.graph.output):
        got, want, name = own[port.name], wanted[their_port.name], their_port.name
        if port.type.WhichOneof("value") != their_port.type.WhichOneof("value"):
            return None
        if not isinstance(want, np.ndarray) or not _same_cells(got, want):
            return None
        if port.type.HasField("tensor_type"):
            _add_output(graph, inner[port.name], name, got, want)
            declared = [dim.dim_value or None for dim in their_port.type.tensor_type.shape.dim]
            rows = declared[0] if declared else None
            element = helper.np_dtype_to_tensor_dtype(want.dtype)
            port.type.CopyFrom(helper.make_tensor_type_proto(element, [rows, *want.shape[1:]]))
        else:  # Identity takes no maps
            next(node for node in graph.node if inner[port.name] in node.output).output[0] = name
        port.name = name
    return proto


def _same_cells(got: np.ndarray, want: np.ndarray) -> bool:
    """In the same order, so that only axes of length one differ."""
    shapes = [(a.shape[:1], [size for size in a.shape[1:] if size != 1]) for a in (got, want)]
    return shapes[0] == shapes[1] and (got.dtype == TEXT) == (want.dtype == TEXT)


def _add_output(
    graph: onnx.GraphProto, source: str, name: str, got: np.ndarray, want: np.ndarray
) -> None:
    if got.shape != want.shape:
        shape = numpy_helper.from_array(np.array([-1, *want.shape[1:]], INT64), f"{source}/shape")
        graph.initializer.append(shape)
        shaped = f"{source}/shaped"
        graph.node.append(helper.make_node("Reshape", [source, shape.name], [shaped], shaped))
        source = shaped
    if got.dtype == want.dtype:
        graph.node.append(helper.make_node("Identity", [source], [name], f"{source}/named"))
    else:
        element = helper.np_dtype_to_tensor_dtype(want.dtype)
        graph.node.append(helper.make_node("Cast", [source], [name], f"{source}/cast", to=element))
