"""FunctionTransformer."""

from __future__ import annotations

from sklearn.preprocessing import FunctionTransformer

from tabonnx import Declined, Frame, converter


@converter(FunctionTransformer)
def function_transformer(model: FunctionTransformer, X: Frame) -> Frame:
    if model.func is not None:
        raise Declined("it runs a Python function.")
    if model.validate:
        X.finite()
    return X
