"""Memory, the time to convert, and the time to start. Linux only."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import tabonnx
from benchmarks import tables
from benchmarks.harness import Result, workload
from benchmarks.processes import run_python

_EXTRA_MEMORY = """
import pandas, tabonnx
rows = pandas.read_pickle("rows.pkl")
before = megabytes("VmRSS")
total = tabonnx.load("model.onnx").predict(rows).sum()
print(megabytes("VmHWM") - before, total)
"""
_CONVERT = """
import joblib, time, {library}
model, rows = joblib.load("job.pkl")
start = time.perf_counter()
{call}.SerializeToString()
print(time.perf_counter() - start)
"""
_START = """
import pandas, {library}
print({library}.load("{path}").predict_proba(pandas.read_pickle("rows.pkl"))[:, 1].sum())
"""


@workload
def many_labels() -> Iterator[Result]:
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"shop": [f"shop {i}" for i in random.permutation(50_000) % 10_000]})
    original = make_pipeline(OneHotEncoder(), Ridge()).fit(rows, random.normal(5, 1, len(rows)))
    with TemporaryDirectory() as folder:
        tabonnx.convert(original, rows).save(Path(folder, "model.onnx"))
        rows.to_pickle(Path(folder, "rows.pkl"))
        extra, total = map(float, run_python(_EXTRA_MEMORY, folder).printed)
    np.testing.assert_allclose(total, original.predict(rows).sum())
    name = "One-hot of 10,000 labels + ridge, 50,000 rows: memory to load and score"
    yield Result(name, 1, extra, {"allowed": 50}, "MB")


@workload
def large_forest() -> Iterator[Result]:
    table = tables.diamonds().with_codes()
    forest = RandomForestRegressor(100, max_features=3, random_state=0)
    forest.fit(table.train[:17_500], table.amount[:17_500])
    name = (
        f"Converting a forest of {sum(t.tree_.node_count for t in forest) / 1e6:.1f} million nodes"
    )
    calls = {
        "tabonnx": "tabonnx.convert(model, rows).proto",
        "skl2onnx": "skl2onnx.to_onnx(model, rows.to_numpy('float32'))",
    }
    with TemporaryDirectory() as folder:
        joblib.dump((forest, table.train[:1000]), Path(folder, "job.pkl"))
        ours, peer = (
            run_python(_CONVERT.format(library=n, call=c), folder) for n, c in calls.items()
        )
    yield Result(name, 3, float(ours.printed[0]), {"skl2onnx": float(peer.printed[0])})
    yield Result(
        f"{name}: peak memory", 2, ours.peak_megabytes, {"skl2onnx": peer.peak_megabytes}, "MB"
    )


@workload
def new_process() -> Iterator[Result]:
    table = tables.flights().with_codes()
    models = {
        "HistGradientBoosting": HistGradientBoostingClassifier(max_iter=300, early_stopping=False),
        "forest of depth 12": RandomForestClassifier(100, max_depth=12, random_state=0),
    }
    for name, original in models.items():
        original.fit(table.train, table.classes())
        with TemporaryDirectory() as folder:
            tabonnx.convert(original, table.train).save(Path(folder, "model.onnx"))
            joblib.dump(original, Path(folder, "model.pkl"))
            table.test[:1000].to_pickle(Path(folder, "rows.pkl"))
            scripts = [
                _START.format(library="tabonnx", path="model.onnx"),
                _START.format(library="joblib", path="model.pkl"),
            ]
            turns = [
                [run_python(s, folder, NUMBA_CACHE_DIR=f"cold{i}") for s in scripts]
                for i in range(3)
            ]
        np.testing.assert_allclose(*(float(run.printed[0]) for run in turns[0]))
        ours, peer = (min(run.seconds for run in runs) for runs in zip(*turns))
        yield Result(
            f"New process, cold cache, 1,000 rows: {name}", 1, ours, {"joblib + predict": peer}
        )
