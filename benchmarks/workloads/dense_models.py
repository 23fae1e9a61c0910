"""A neural network, a support vector machine and nearest neighbours, after the usual encoding."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from benchmarks import tables
from benchmarks.harness import Result, race, workload
from benchmarks.models import encoded
from benchmarks.peers import converted


@workload
def perceptron() -> Iterator[Result]:
    network = MLPClassifier((100,), max_iter=10, random_state=0)
    yield from _races("MLP, 100 hidden units", network, "predict_proba", None)


@workload
def support_vectors() -> Iterator[Result]:
    yield from _races("SVC, fitted on 2,000 rows", SVC(), "decision_function", 2_000)


@workload
def neighbours() -> Iterator[Result]:
    name = "5 nearest of 5,000 rows"
    yield from _races(name, KNeighborsClassifier(), "predict_proba", 5_000)


@workload
def neighbours_in_a_kd_tree() -> Iterator[Result]:
    name = "5 nearest of 10,000 rows, numbers only"
    yield from _races(name, KNeighborsClassifier(), "predict_proba", 10_000, texts=False)


def _races(
    name: str, last: Any, method: str, fitted: int | None, *, texts: bool = True
) -> Iterator[Result]:
    """The encoded table is dense, which is the faster way for scikit-learn."""
    for table in (tables.flights(), tables.diamonds()):
        table = table if texts else replace(table, train=table.train[table.numbers])
        original, rows = encoded(table, last, fitted, sparse_threshold=0), table.test
        theirs = partial(getattr(original, method), rows)
        ours = partial(getattr(converted(original, table.train), method), rows)
        yield race(f"{name} ({table.name})", 2, ours, {"scikit-learn": theirs}, theirs())
