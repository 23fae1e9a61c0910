"""FunctionTransformer."""

from __future__ import annotations

from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import check_array

from tabonnx import Frame, converter, example_of
from tabonnx.registry import converted_by
from tabonnx.trace import trace


@converter(FunctionTransformer)
def function_transformer(model: FunctionTransformer, X: Frame) -> Frame:
    if model.validate:
        X.finite()
        X = X.like(check_array(example_of(X), accept_sparse=model.accept_sparse))
    if model.func is None:
        return X
    converted_by("traced")
    return trace(model.func, X, **(model.kw_args or {}))
