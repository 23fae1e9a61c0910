"""scikit-learn's forests and histogram boosting."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

from benchmarks import tables
from benchmarks.harness import Result, race, workload
from benchmarks.peers import Skl2onnx, converted, those_that_work


def _race(name: str, target: float, original: Any, table: tables.Table, dtype: Any) -> Result:
    original.fit(table.train, table.classes())
    rows = np.ascontiguousarray(table.test.to_numpy(dtype))
    peers = those_that_work(
        skl2onnx=lambda: Skl2onnx(original, table.train, by_column=False).on_arrays(table.test)
    )
    return race(
        f"{name} ({table.name})",
        target,
        partial(converted(original, table.train).predict_proba, table.test),
        {"scikit-learn": partial(original.predict_proba, rows), **peers},
        original.predict_proba(table.test),
    )


def _tables() -> list[tables.Table]:
    return [tables.flights().with_codes(), tables.health(), tables.wide()]


@workload
def histogram_boosting() -> Iterator[Result]:
    for table in _tables():
        model = HistGradientBoostingClassifier(max_iter=300, early_stopping=False)
        yield _race("HistGradientBoosting, 300 trees", 2, model, table, np.float64)


@workload
def forest_of_depth_12() -> Iterator[Result]:
    for table in _tables():
        model = RandomForestClassifier(100, max_depth=12, random_state=0)
        yield _race("Forest of 100, depth 12", 3, model, table, np.float32)


@workload
def forest_unpruned() -> Iterator[Result]:
    for table in _tables():
        model = RandomForestClassifier(100, random_state=0)
        yield _race("Forest of 100, unpruned", 2, model, table, np.float32)
