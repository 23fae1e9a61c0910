"""From one record to 10,000 rows, where the cost of a call is what counts."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import tables
from benchmarks.harness import Call, Result, race, workload
from benchmarks.models import encoded
from benchmarks.peers import Skl2onnx, converted, those_that_work

SIZES = (10, 100, 1_000, 10_000)


@workload
def one_row() -> Iterator[Result]:
    for table in (tables.flights(), tables.diamonds()):
        original = encoded(table, LogisticRegression())
        model, peer = (
            converted(original, table.train),
            Skl2onnx(original, table.train, by_column=True),
        )
        row = table.test[:1].copy()
        record, want = row.to_dict("records")[0], original.predict_proba(row)

        def by_hand(peer: Skl2onnx = peer, record: dict[str, Any] = record) -> np.ndarray:
            return peer.run({n: np.array([[record[n]]], dtype) for n, dtype in peer.dtypes.items()})

        ours = model.predict_proba
        name = f"linear pipeline ({table.name})"
        yield race(
            f"One-row DataFrame, {name}",
            4,
            partial(ours, row),
            {"skl2onnx": peer.on_frame(row)},
            want,
        )
        yield race(f"One record, {name}", 1, partial(ours, record), {"skl2onnx": by_hand}, want)


@workload
def thousand_columns() -> Iterator[Result]:
    table = tables.wide(1000)
    train = table.train.rename(columns=lambda name: f"c{table.train.columns.get_loc(name)}")
    columns = make_column_transformer((StandardScaler(), list(train)))
    original = make_pipeline(columns, LogisticRegression()).fit(train, table.classes())
    row = train[:1].copy()
    yield race(
        "1,000 columns, one row",
        5,
        partial(converted(original, train).predict_proba, row),
        {"skl2onnx": Skl2onnx(original, train, by_column=True).on_arrays(row)},
        original.predict_proba(row),
    )


def _sizes(name: str, original: Any, table: tables.Table, by_column: bool) -> Iterator[Result]:
    model = converted(original, table.train)
    model.predict_proba(table.test)  # a service that has run for a while has loaded the kernel
    exported: list[Skl2onnx] = []

    def skl2onnx(rows: Any) -> Call:
        if not exported:
            exported.append(Skl2onnx(original, table.train, by_column=by_column))
        return exported[0].on_frame(rows)

    for size in SIZES:
        rows = table.test[:size].copy()
        peers = {"original": partial(original.predict_proba, rows)}
        yield race(
            f"{size:,} rows, {name}",
            1,
            partial(model.predict_proba, rows),
            peers | those_that_work(skl2onnx=partial(skl2onnx, rows)),
            original.predict_proba(rows),
        )


@workload
def sizes() -> Iterator[Result]:
    flights = tables.flights()
    yield from _sizes("linear pipeline", encoded(flights, LogisticRegression()), flights, True)
    coded = flights.with_codes()
    trees = {
        "HistGradientBoosting": HistGradientBoostingClassifier(max_iter=300, early_stopping=False),
        "forest of depth 12": RandomForestClassifier(100, max_depth=12, random_state=0),
    }
    for name, original in trees.items():
        yield from _sizes(name, original.fit(coded.train, coded.classes()), coded, False)
