"""Several classes from classifiers of two."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.multiclass import (
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
    _threshold_for_binary_predict,
)

from tabonnx import Column, Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.classifiers import best_label, both_classes, ranked_pair_votes
from tabonnx_converters.sklearn import members, pairwise


@converter(OneVsRestClassifier)
def one_vs_rest(model: Any, X: Frame) -> dict[str, Any]:
    def each(method: str) -> list[Value]:
        numbered = enumerate(model.estimators_)
        return [members.positive_score(m, X, method, f"member {i}") for i, m in numbered]

    def predict() -> Column | list[Value]:
        scores = _confidences(model, [X] * len(model.estimators_))
        if model.label_binarizer_.y_type_ == "multiclass":
            ranks = graph.matrix(scores)
            winner = graph.op("ArgMax", ranks, axis=1, keepdims=0, select_last_index=_last_wins())
            return Column.from_labels(model.classes_, winner)
        flags = [score > _threshold_for_binary_predict(model.estimators_[0]) for score in scores]
        if model.multilabel_:
            return [flag.astype(np.int64) for flag in flags]
        return Column.from_labels(model.classes_[[0, -1]], flags[0])

    def predict_proba() -> Value:
        chances = each("predict_proba")
        table = graph.matrix(both_classes(chances[0]) if len(chances) == 1 else chances)
        total = graph.reduce_sum(table, keepdims=True)
        return table if model.multilabel_ else table / graph.where(total == 0, 1.0, total)

    return {
        "predict": predict,
        "predict_proba": predict_proba,
        "decision_function": lambda: each("decision_function"),
    }


@converter(OneVsOneClassifier)
def one_vs_one(model: Any, X: Frame) -> dict[str, Any]:
    X, subsets = members.as_array(X), model.pairwise_indices_
    parts = [X] * len(model.estimators_) if subsets is None else [X.take(s) for s in subsets]
    second_wins = [
        members.positive_score(member, part, "predict", f"member {i}") == 1
        for i, (member, part) in enumerate(zip(model.estimators_, parts))
    ]
    confidences = graph.matrix(_confidences(model, parts))
    scores = ranked_pair_votes(graph.matrix(second_wins), confidences, model.n_classes_)
    if model.n_classes_ > 2:
        return {"decision_function": scores, "predict": best_label(model.classes_, scores)}
    score = graph.columns_of(scores)[1]
    second = score > _threshold_for_binary_predict(model.estimators_[0])
    return {"decision_function": score, "predict": Column.from_labels(model.classes_, second)}


@converter(OutputCodeClassifier)
def output_code(model: Any, X: Frame) -> dict[str, Any]:
    code = Frame.of(_confidences(model, [X] * len(model.estimators_))).as_float(np.float64)
    # Classes often share a code word, and then the first is named.
    words, first = np.unique(model.code_book_, axis=0, return_index=True)
    order = np.argsort(first)
    nearest = pairwise.nearest(code, words[order])
    return {"predict": Column.from_labels(model.classes_[first[order]], nearest)}


def _confidences(model: Any, parts: Sequence[Frame]) -> list[Value]:
    scores = []
    for i, (member, part) in enumerate(zip(model.estimators_, parts)):
        preferred = ["predict"] if is_regressor(member) else ["decision_function", "predict_proba"]
        method = members.first_method(member, preferred)
        scores.append(members.positive_score(member, part, method, f"member {i}"))
    return scores


@cache
def _last_wins() -> int:
    """Whether a tie between classes goes to the last, which differs between versions."""
    even = OneVsRestClassifier(DummyClassifier()).fit(np.zeros((3, 1)), [0, 1, 2])
    return int(even.predict([[0.0]])[0] == 2)
