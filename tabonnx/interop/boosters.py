"""A booster that our own reader has declined, converted by onnxmltools and then checked."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx

from tabonnx import graph
from tabonnx.errors import Declined
from tabonnx.frame import Frame
from tabonnx.interop.foreign_converters import (
    at_our_opsets,
    by_method,
    first_line,
    library_of,
    silenced,
)
from tabonnx.interop.guards import reject_unanswerable
from tabonnx.interop.importing import imported
from tabonnx.interop.leaves import Leaf
from tabonnx.interop.old_trees import OLD_TREES
from tabonnx.registry import example_of
from tabonnx.registry.converters import Convert
from tabonnx.registry.originals import call_original
from tabonnx.schema import FLOAT32, FLOAT64

_PRECISION = {"xgboost": FLOAT32, "lightgbm": FLOAT64}  # of each library's comparisons
_NEWEST_OPSET = 15  # that onnxmltools writes


def find_stock(model: Any) -> Convert | None:
    return by_method(_convert) if library_of(model) in _PRECISION else None


def _convert(model: Any, X: Frame, method: str) -> Frame:
    if X.is_sparse or any(column.dtype == "category" for column in X):
        raise Declined("onnxmltools reads neither categories nor sparse input.")
    imported("onnxmltools")
    try:
        features = graph.matrix(X.as_float(_PRECISION[library_of(model)]).values)
        leaf = Leaf(at_our_opsets(_by_onnxmltools(model, len(X))), [features])
        result = leaf.matching(call_original(model, method, example_of(X)))
    except Exception as error:
        raise Declined(f"onnxmltools cannot convert its {method} ({first_line(error)}).") from error
    reject_unanswerable(model, method, X, leaf.agrees)
    return result


def _by_onnxmltools(model: Any, width: int) -> onnx.ModelProto:
    from onnxmltools import convert_lightgbm, convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType

    options = {
        "name": "leaf",
        "initial_types": [("X", FloatTensorType([None, width]))],
        "target_opset": _NEWEST_OPSET,
    }
    with silenced():
        if library_of(model) == "xgboost":
            return convert_xgboost(model, **options)
        proto = convert_lightgbm(model, zipmap=False, **options)
    _restore_thresholds(proto, getattr(model, "booster_", model))
    return proto


def _restore_thresholds(proto: onnx.ModelProto, booster: Any) -> None:
    """onnxmltools rounds LightGBM's thresholds to float32, which misroutes values near them."""
    nodes = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
    exact: dict[tuple[int, float], float] = {}
    for node in nodes:
        nodes += [node[side] for side in ("left_child", "right_child") if side in node]
        if node.get("decision_type") == "<=":
            with np.errstate(over="ignore"):
                rounded = node["split_feature"], float(np.float32(node["threshold"]))
            if exact.setdefault(rounded, node["threshold"]) != node["threshold"]:
                raise Declined("two of its thresholds are the same in float32")
    proto.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.DOUBLE
    for trees in (node for node in proto.graph.node if node.op_type in OLD_TREES):
        saved = {attribute.name: attribute for attribute in trees.attribute}
        splits = zip(saved["nodes_featureids"].ints, saved["nodes_values"].floats)
        thresholds = onnx.numpy_helper.from_array(np.array([exact.get(s, s[1]) for s in splits]))
        saved["nodes_values"].CopyFrom(
            onnx.helper.make_attribute("nodes_values_as_tensor", thresholds)
        )
