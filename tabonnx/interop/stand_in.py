"""Our graph in a file of skl2onnx's.

Left to itself, skl2onnx merges columns early, which loses their names and precision. So it is shown
a model of one node, around which it names, casts and maps as asked, and our graph then takes that
node's place.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx

from tabonnx.graph.build import spliced
from tabonnx.interop.bridged import Bridged
from tabonnx.interop.tensor_types import tensor_type
from tabonnx.schema import TEXT
from tabonnx.targets.rewriting import graphs_in, set_nodes

OWN_FUNCTIONS = ("custom_conversion_functions", "custom_shape_calculators", "custom_parsers")
_STAND_IN = "Tabonnx"


def arguments_for(bridged: Bridged) -> dict[str, Any]:
    """What skl2onnx's parser is given in place of the model."""
    functions = ({Bridged: own} for own in (_add_stand_in, lambda operator: None, _declare))
    return {"model": bridged, "options": None, **dict(zip(OWN_FUNCTIONS, functions))}


def _declare(scope: Any, bridged: Bridged, inputs: list[Any], custom_parsers: Any = None) -> Any:
    from skl2onnx.common.data_types import DictionaryType, FloatTensorType, SequenceType

    operator = scope.declare_local_operator(_STAND_IN, bridged)
    operator.inputs = inputs
    for name, value in bridged.values.items():
        kind = tensor_type(value.dtype, list(value.shape))
        operator.outputs.append(scope.declare_local_variable(name, kind))
    if bridged.outputs.zipmap is not True:
        return operator.outputs
    labels = bridged.outputs.labels
    zipmap = scope.declare_local_operator("SklearnZipMap")
    zipmap.inputs = operator.outputs
    spelling = "classlabels_strings" if labels.dtype == TEXT else "classlabels_int64s"
    setattr(zipmap, spelling, labels.tolist())
    label = tensor_type(labels.dtype, [None])
    maps = SequenceType(DictionaryType(label, FloatTensorType()))
    zipmap.outputs.append(scope.declare_local_variable("output_label", label))
    zipmap.outputs.append(scope.declare_local_variable("output_probability", maps))
    return zipmap.outputs


def _add_stand_in(scope: Any, operator: Any, container: Any) -> None:
    for inner in graphs_in(operator.raw_operator.proto.graph):
        for node in inner.node:
            container.check_white_black_list(node.op_type)
    names = operator.input_full_names, operator.output_full_names
    container.nodes.append(onnx.helper.make_node(_STAND_IN, *names, _STAND_IN))


def filled_in(proto: onnx.ModelProto, bridged: Bridged) -> onnx.ModelProto:
    nodes = list(proto.graph.node)
    at = [node.op_type for node in nodes].index(_STAND_IN)
    ports = [port.node.attributes["name"] for port in bridged.inputs.ports]
    inputs = [nodes[at].input[ports.index(port.name)] for port in bridged.proto.graph.input]
    reshapes = []
    unshaped = {p.name for p in proto.graph.input if not p.type.tensor_type.shape.dim}
    for i, port in enumerate(bridged.proto.graph.input):
        if inputs[i] in unshaped:  # it may be fed with one axis or two
            sizes = np.array([dim.dim_value or -1 for dim in port.type.tensor_type.shape.dim])
            shape, shaped = f"tabonnx/shape {i}", f"tabonnx/shaped {i}"
            proto.graph.initializer.append(onnx.numpy_helper.from_array(sizes, shape))
            reshapes.append(onnx.helper.make_node("Reshape", [inputs[i], shape], [shaped]))
            inputs[i] = shaped
    ours = spliced(bridged.proto.graph, "tabonnx/", inputs, nodes[at].output)
    proto.graph.initializer.extend(ours.initializer)
    set_nodes(proto.graph, [*nodes[:at], *reshapes, *ours.node, *nodes[at + 1 :]])
    for node in proto.graph.node:
        node.name = node.name or node.output[0]  # skl2onnx's helpers need a name
    # skl2onnx has written whichever version was asked for, and ZipMap is in the first.
    versions = {node.domain: 1 for node in proto.graph.node}
    versions |= {opset.domain: opset.version for opset in bridged.proto.opset_import}
    del proto.opset_import[:]
    proto.opset_import.extend(
        onnx.helper.make_opsetid(*opset) for opset in sorted(versions.items())
    )
    proto.ir_version = max(proto.ir_version, bridged.proto.ir_version)
    return proto
