"""From scores to labels and probabilities, the same way in every library."""

from __future__ import annotations

from typing import Any

import numpy as np

from tabonnx import Column, graph
from tabonnx.graph import Value


def best_label(classes: Any, scores: Value) -> Column:
    """The class with the highest of `[N, k]` scores; of `[N]` scores, the second if positive."""
    return Column.from_labels(
        classes, scores > 0 if len(scores.shape) == 1 else graph.argmax(scores)
    )


def both_classes(positive: Value) -> list[Value]:
    return [1.0 - positive, positive]


def logit_probabilities(scores: Value) -> Value:
    if len(scores.shape) == 2:
        return graph.softmax(scores)
    return graph.matrix(both_classes(graph.expit(scores)))


def squeezed(scores: Value) -> Value:
    """`[N]` in place of `[N, 1]`."""
    return graph.reshape(scores, (None,)) if scores.shape[1:] == (1,) else scores


def inlier_label(is_inlier: Value) -> Column:
    return Column.from_labels([-1, 1], is_inlier)


def outlier_methods(scores: Value, offset: float) -> dict[str, Any]:
    """Of a detector for which a score below the offset marks an outlier."""
    margin = scores - float(offset)
    label = inlier_label(margin >= 0)
    return {"score_samples": scores, "decision_function": margin, "predict": label}


def pair_signs(count: int) -> np.ndarray:
    """`[pairs, count]`: -1 at the first class of each pair, and 1 at the second."""
    first, second = np.triu_indices(count, 1)
    return np.eye(count)[second] - np.eye(count)[first]


def pair_votes(second_wins: Value, count: int) -> Value:
    """How many of its one-against-one contests each class wins."""
    signs = pair_signs(count)
    return second_wins.astype(np.float64) @ signs + (signs < 0).sum(axis=0)


def ranked_pair_votes(second_wins: Value, confidences: Value, count: int) -> Value:
    """`pair_votes`, plus a fraction that breaks ties."""
    sums = confidences.astype(np.float64) @ pair_signs(count)
    return pair_votes(second_wins, count) + sums / (3 * (abs(sums) + 1))
