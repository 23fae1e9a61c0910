"""Trees in ai.onnx.ml 2, for a caller of skl2onnx who asks for nothing newer."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import helper

from tabonnx.errors import ConversionError
from tabonnx.graph import float32_threshold
from tabonnx.graph.values import ML
from tabonnx.runtime.graph_index import attributes
from tabonnx.schema import FLOAT32
from tabonnx.targets.rewriting import set_nodes


def to_ml2(proto: onnx.ModelProto, original: onnx.ModelProto) -> None:
    """Its trees have float32 thresholds, which suit the libraries that compare in float32."""
    for node in original.graph.node:
        if node.op_type == "TreeEnsemble":
            saved = attributes(node)
            splits = saved["nodes_splits"][saved["nodes_modes"] == 0]
            with np.errstate(over="ignore"):
                exact = float32_threshold(splits.astype(FLOAT32)) == splits
            if not (exact | np.isinf(splits)).all():
                raise ConversionError(
                    f"Its trees compare in float64. Ask for {{{ML!r}: 3}} in target_opset."
                )
    nodes = []
    for node in proto.graph.node:
        if node.op_type == "TreeEnsembleRegressor":
            saved, rounded = attributes(node), f"{node.output[0]}/features"
            nodes.append(helper.make_node("Cast", node.input, [rounded], to=onnx.TensorProto.FLOAT))
            node.input[0] = rounded
            for attribute in node.attribute:
                if (name := attribute.name.removesuffix("_as_tensor")) != attribute.name:
                    attribute.CopyFrom(helper.make_attribute(name, saved[attribute.name].tolist()))
        nodes.append(node)
    set_nodes(proto.graph, nodes)
    for opset in proto.opset_import:
        opset.version = 2 if opset.domain == ML else opset.version
