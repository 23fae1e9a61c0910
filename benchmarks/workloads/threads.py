"""Two threads beside one."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import tabonnx
from benchmarks import tables
from benchmarks.harness import Result, race, workload
from benchmarks.models import encoded
from benchmarks.peers import converted


@workload
def two_threads() -> Iterator[Result]:
    table = tables.flights()
    lasts = {
        "linear pipeline": LogisticRegression(),
        "HistGradientBoosting": HistGradientBoostingClassifier(max_iter=300, early_stopping=False),
        "forest of depth 12": RandomForestClassifier(100, max_depth=12, random_state=0),
    }
    for name, last in lasts.items():
        original = encoded(table, last, 20_000, sparse_threshold=0)
        one = converted(original, table.train)
        yield race(
            f"Two threads, {name}",
            1.7,
            partial(tabonnx.Model(one.proto, threads=2).predict_proba, table.test),
            {"one thread": partial(one.predict_proba, table.test)},
            original.predict_proba(table.test),
        )
