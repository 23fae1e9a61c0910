"""Multi-layer perceptrons."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

from tabonnx import Column, Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.classifiers import best_label, both_classes, squeezed
from tabonnx_converters.tensors import identity

_ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "identity": identity,
    "logistic": graph.expit,
    "tanh": graph.tanh,
    "relu": lambda x: graph.op("Relu", x),
    "softmax": graph.softmax,
    "exp": graph.exp,
}


@converter(MLPRegressor)
def perceptron_regressor(model: Any, X: Frame) -> dict[str, Any]:
    return {"predict": _forward(model, X)}


@converter(MLPClassifier)
def perceptron_classifier(model: Any, X: Frame) -> dict[str, Any]:
    chances, classes = _forward(model, X), model.classes_
    if len(chances.shape) == 1:
        label = Column.from_labels(classes[[0, -1]], chances > 0.5)
        return {"predict": label, "predict_proba": both_classes(chances)}
    if model.out_activation_ == "softmax":
        return {"predict": best_label(classes, chances), "predict_proba": chances}
    return {"predict": (chances > 0.5).astype(np.int64), "predict_proba": chances}


def _forward(model: Any, X: Frame) -> Value:
    layer = graph.linear(X.finite().values, model.coefs_[0], model.intercepts_[0])
    for weights, bias in zip(model.coefs_[1:], model.intercepts_[1:]):
        hidden = _ACTIVATIONS[model.activation](layer)
        layer = graph.op("Gemm", hidden, weights.astype(np.float64), bias.astype(np.float64))
    return _ACTIVATIONS[model.out_activation_](squeezed(layer))
