"""Voting and stacking."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier

from tabonnx import Frame, apply, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.classifiers import best_label
from tabonnx_converters.sklearn import members
from tabonnx_converters.tensors import total


@converter(ensemble.VotingRegressor)
def voting_regressor(model: Any, X: Frame) -> dict[str, Any]:
    answers = _answers(model, X, "predict")
    return {"predict": _average(model, answers), "transform": Frame.concat(answers)}


@converter(ensemble.VotingClassifier)
def voting_classifier(model: Any, X: Frame) -> dict[str, Any]:
    classes = model.le_.classes_
    if model.voting == "soft":
        answers = _answers(model, X, "predict_proba")
        tally = _average(model, answers)
    else:
        answers, count = _answers(model, X, "predict"), len(classes)
        tally = total(
            members.votes(answer.columns[0].index_of(range(count)), count, weight)
            for answer, weight in zip(answers, _weights(model))
        )
    return {
        "predict": best_label(classes, tally),
        "predict_proba": tally,
        "transform": Frame.concat(answers),
    }


@converter(ensemble.StackingRegressor, ensemble.StackingClassifier)
def stacking(model: Any, X: Frame) -> dict[str, Any]:
    stacked = _stacked(model, X)
    final = members.delegated(model.final_estimator_, stacked, "final_estimator")
    methods = {**final, "transform": stacked}
    if not is_classifier(model):
        return methods
    multilabel = isinstance(model._label_encoder, list)
    encoders = model._label_encoder if multilabel else [model._label_encoder]
    methods["predict"] = lambda: [
        members.relabelled(codes, encoder.classes_)
        for codes, encoder in zip(final["predict"](), encoders)
    ]
    if multilabel:
        methods["predict_proba"] = lambda: [p.columns[0] for p in final["predict_proba"]()]
    return methods


def _stacked(model: Any, X: Frame) -> Frame:
    parts = []
    methods = [method for method in model.stack_method_ if method != "drop"]
    for name, member, method in zip(_names(model), model.estimators_, methods):
        answer = apply(member, X, method, name=name)
        if isinstance(answer, list):
            parts += [part.take(slice(1, None)) for part in answer]
        elif method == "predict_proba" and len(model.classes_) == 2:
            parts.append(answer.take(slice(1, None)))
        else:
            parts.append(answer)
    return members.joined([*parts, X], X) if model.passthrough else members.joined(parts)


def _names(model: Any) -> list[str]:
    return [name for name, member in model.estimators if member != "drop"]


def _answers(model: Any, X: Frame, method: str) -> list[Frame]:
    named = zip(_names(model), model.estimators_)
    return [apply(member, X, method, name=name) for name, member in named]


def _weights(model: Any) -> list[float]:
    return [float(w) for w in model._weights_not_none or [1] * len(model.estimators_)]


def _average(model: Any, answers: list[Frame]) -> Value:
    values = graph.promote(*(answer.as_float().value for answer in answers))
    if model.weights is None:
        return total(values) / len(values)
    weights = np.array(_weights(model))
    return total(v * w for v, w in zip(values, weights)) / weights.sum()
