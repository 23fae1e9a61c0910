"""Estimators that give every row the same answer."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.multiclass import _ConstantPredictor
from sklearn.utils import _safe_indexing

from tabonnx import Column, ConversionError, Frame, converter, example_of, graph

_RANDOM_METHODS = {"stratified": ("predict", "predict_proba"), "uniform": ("predict",)}


@converter(DummyClassifier, DummyRegressor, _ConstantPredictor)
def constant_answer(model: Any, X: Frame) -> dict[str, Any]:
    def answer(method: str) -> Any:
        strategy = getattr(model, "strategy", "")
        if method in _RANDOM_METHODS.get(strategy, ()):
            raise ConversionError(f"with strategy={strategy!r}, its {method} answers at random.")
        row = getattr(model, method)(_safe_indexing(example_of(X), [0]))
        return [_repeated(part) for part in row] if isinstance(row, list) else _repeated(row)

    methods = ("predict", "predict_proba", "decision_function")
    return {method: lambda method=method: answer(method) for method in methods}


def _repeated(row: Any) -> list[Column]:
    cells = np.ravel(row.toarray() if hasattr(row, "toarray") else row)
    return [Column.from_labels(cells, graph.full(i)) for i in range(len(cells))]
