"""Tensor types as skl2onnx spells them."""

from __future__ import annotations

from typing import Any

import numpy as np

from tabonnx.interop.importing import imported
from tabonnx.schema import BOOL, FLOAT32, FLOAT64, INT64, TEXT

ROWS = "tabonnx_rows"  # the attribute in which a type carries some of its rows

_CLASSES = {
    FLOAT32: "FloatTensorType",
    FLOAT64: "DoubleTensorType",
    INT64: "Int64TensorType",
    BOOL: "BooleanTensorType",
    TEXT: "StringTensorType",
}


def tensor_type(dtype: np.dtype, shape: list[int | None], rows: Any = None) -> Any:
    kind = getattr(imported("skl2onnx.common.data_types"), _CLASSES[dtype])(shape)
    setattr(kind, ROWS, rows)
    return kind
