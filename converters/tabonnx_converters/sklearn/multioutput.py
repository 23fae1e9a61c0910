"""One estimator for each target, side by side or in a chain."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from sklearn import multioutput

from tabonnx import Frame, apply, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn import members


@converter(multioutput.MultiOutputRegressor, multioutput.MultiOutputClassifier)
def side_by_side(model: Any, X: Frame) -> dict[str, Any]:
    def each(method: str) -> list[Frame]:
        return [apply(m, X, method, name=f"target {i}") for i, m in enumerate(model.estimators_)]

    return {
        "predict": lambda: Frame.concat(each("predict")),
        "predict_proba": partial(each, "predict_proba"),
    }


@converter(multioutput.RegressorChain, multioutput.ClassifierChain)
def chain(model: Any, X: Frame) -> dict[str, Any]:
    X.finite()
    names = [f"target {target}" for target in model.order_]
    inputs = [members.as_array(X, np.float64)]
    for member, name in zip(model.estimators_[:-1], names):
        passed = _passed_on(member, inputs[-1], getattr(model, "chain_method_", "predict"), name)
        inputs.append(members.joined([inputs[-1], Frame.of(passed.astype(np.float64))], X))

    def each(method: str) -> list[Value]:
        links = zip(model.estimators_, inputs, names)
        answers = [members.positive_score(m, given, method, name) for m, given, name in links]
        return [answers[i] for i in np.argsort(model.order_)]

    return {m: partial(each, m) for m in ("predict", "predict_proba", "decision_function")}


def _passed_on(member: Any, X: Frame, method: str, name: str) -> Value:
    if method == "predict_log_proba":
        return graph.log(members.positive_score(member, X, "predict_proba", name))
    return members.positive_score(member, X, method, name)
