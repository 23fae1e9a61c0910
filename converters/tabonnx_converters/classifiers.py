"""From scores to labels and probabilities, the same way in every library."""

from __future__ import annotations

from typing import Any

from tabonnx import Column, graph
from tabonnx.graph import Value


def best_label(classes: Any, scores: Value) -> Column:
    """The class with the highest of `[N, k]` scores; of `[N]` scores, the second if positive."""
    return Column.from_labels(
        classes, scores > 0 if len(scores.shape) == 1 else graph.argmax(scores)
    )


def both_classes(positive: Value) -> list[Value]:
    return [1.0 - positive, positive]


def logit_probabilities(scores: Value) -> Value | list[Value]:
    return both_classes(graph.expit(scores)) if len(scores.shape) == 1 else graph.softmax(scores)


def squeezed(scores: Value) -> Value:
    """`[N]` in place of `[N, 1]`."""
    return graph.reshape(scores, (None,)) if scores.shape[1:] == (1,) else scores
