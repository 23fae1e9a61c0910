"""Impute, scale, one-hot and logistic regression."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from sklearn.linear_model import LogisticRegression

from benchmarks import tables
from benchmarks.harness import Result, race, workload
from benchmarks.models import encoded
from benchmarks.peers import Skl2onnx, converted


@workload
def batch() -> Iterator[Result]:
    for table in (tables.flights(), tables.diamonds()):
        original = encoded(table, LogisticRegression())
        peer = Skl2onnx(original, table.train, by_column=True)
        yield race(
            f"Impute + scale + one-hot + logistic ({table.name})",
            8,
            partial(converted(original, table.train).predict_proba, table.test),
            {
                "scikit-learn": partial(original.predict_proba, table.test),
                "skl2onnx": peer.on_arrays(table.test),
            },
            original.predict_proba(table.test),
        )
