"""Tensor types as skl2onnx spells them."""

from __future__ import annotations

from typing import Any

import numpy as np
from skl2onnx.common import data_types

from tabonnx.schema import BOOL, FLOAT32, FLOAT64, INT64, TEXT

ROWS = "tabonnx_rows"  # the attribute in which a type carries some of its rows

_CLASSES = {
    FLOAT32: data_types.FloatTensorType,
    FLOAT64: data_types.DoubleTensorType,
    INT64: data_types.Int64TensorType,
    BOOL: data_types.BooleanTensorType,
    TEXT: data_types.StringTensorType,
}


def tensor_type(dtype: np.dtype, shape: list[int | None], rows: Any = None) -> Any:
    kind = _CLASSES[dtype](shape)
    setattr(kind, ROWS, rows)
    return kind
