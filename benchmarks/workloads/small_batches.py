"""From one record to 10,000 rows, where the cost of a call is what counts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks import tables
from benchmarks.harness import Result, race, workload, worst_size
from benchmarks.models import encoded
from benchmarks.peers import Skl2onnx, converted, those_that_work
from benchmarks.workloads import boosters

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


def _sizes(name: str, original: Any, table: tables.Table, method: str = "predict_proba") -> Result:
    ours = getattr(converted(original, table.train), method)
    ours(table.test[:20_000])  # a service that has run for a while has loaded the kernel

    library = boosters.library_of(original)

    def onnxruntime() -> Callable[[pd.DataFrame], Any]:
        if library:
            run = boosters.onnxmltools_runner(library, original, table.train.shape[1])
            return lambda rows: run(rows.to_numpy(np.float32))
        peer = Skl2onnx(original, table.train, by_column=bool(table.texts))
        return lambda rows: peer.run(peer.feed(rows))

    results = {}
    with TemporaryDirectory() as folder:
        builders = {"onnxmltools" if library else "skl2onnx": onnxruntime}
        if library:
            builders["pylignum"] = partial(
                boosters.pylignum_runner, library, original, Path(folder)
            )
        runners = {"original": getattr(original, method)}
        runners |= those_that_work(table.test[:10], **builders)
        for size in SIZES:
            rows = table.test[:size].copy()
            peers = {peer: partial(run, rows) for peer, run in runners.items()}
            results[size] = race(name, 1, partial(ours, rows), peers, peers["original"]())
    return worst_size(f"Small batches, {name}", results)


@workload
def trees() -> Iterator[Result]:
    table = tables.flights().with_codes()
    for name, original in {
        "HistGradientBoosting": HistGradientBoostingClassifier(max_iter=300, early_stopping=False),
        "forest of depth 12": RandomForestClassifier(100, max_depth=12, random_state=0),
    }.items():
        yield _sizes(name, original.fit(table.train, table.classes()), table)
    for library in ("LightGBM", "XGBoost", "CatBoost"):
        yield _sizes(library, boosters.fitted(library, table), table)


@workload
def other_models() -> Iterator[Result]:
    table = tables.flights()
    yield _sizes("linear pipeline", encoded(table, LogisticRegression()), table)
    for name, last, method in (
        ("MLP", MLPClassifier(max_iter=10, random_state=0), "predict_proba"),
        ("SVC", SVC(), "decision_function"),
        ("nearest neighbours", KNeighborsClassifier(), "predict_proba"),
    ):
        yield _sizes(name, encoded(table, last, 2_000, sparse_threshold=0), table, method)
