"""Ten times the rows, columns or trees: time and memory should grow no faster. Linux only."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression

import tabonnx
from benchmarks import tables
from benchmarks.harness import Result, best_times, workload
from benchmarks.models import encoded
from benchmarks.processes import run_python

Job = tuple[Any, pd.DataFrame]

# A first, small job loads the libraries, so that only what grows is measured.
_MEMORY = """
import joblib, tabonnx
(small, sample), (original, rows) = joblib.load("jobs.pkl")
tabonnx.Model(tabonnx.convert(small, sample).proto, engine="numba").predict_proba(sample)
open("/proc/self/clear_refs", "w").write("5")
before = megabytes("VmRSS")
tabonnx.Model(tabonnx.convert(original, rows[:1000]).proto, threads=1).predict_proba(rows)
print(megabytes("VmHWM") - before)
"""


def _boosted(table: tables.Table, trees: int) -> Job:
    original = LGBMClassifier(n_estimators=trees, learning_rate=0.02, n_jobs=1, verbose=-1)
    return original.fit(table.train, table.classes()), table.test


def _linear(table: tables.Table) -> Job:
    return encoded(table, LogisticRegression()), table.test


def _growth(name: str, jobs: list[Job], *, converting: bool = True) -> Iterator[Result]:
    """The larger job, against ten times the figure of the smaller."""
    converts = [partial(tabonnx.convert, original, rows[:1000]) for original, rows in jobs]
    models = [tabonnx.Model(convert().proto, threads=1) for convert in converts]
    scores = [partial(model.predict_proba, rows) for model, (_, rows) in zip(models, jobs)]
    allowed = "ten times the smaller"
    for what, calls in [("scoring", scores), ("converting", converts)][: 1 + converting]:
        small, large = best_times(dict(zip("ab", calls))).values()
        yield Result(f"{name}: {what}", 1, large, {allowed: 10 * small})
    tiny, rows = _boosted(tables.diamonds().with_codes(), 3)
    peaks = []
    for job in jobs:
        with TemporaryDirectory() as folder:
            joblib.dump([(tiny, rows[:1000]), job], Path(folder, "jobs.pkl"))
            peaks.append(float(run_python(_MEMORY, folder).printed[0]))
    yield Result(f"{name}: memory for both", 1, peaks[1], {allowed: 10 * peaks[0]}, "MB")


@workload
def rows() -> Iterator[Result]:
    flights = tables.flights()
    for kind, (original, rows) in {
        "linear pipeline": _linear(flights),
        "LightGBM": _boosted(flights.with_codes(), 300),
    }.items():
        jobs = [(original, pd.concat([rows] * times, ignore_index=True)) for times in (5, 50)]
        yield from _growth(f"From 0.5 to 5 million rows, {kind}", jobs, converting=False)


@workload
def columns() -> Iterator[Result]:
    both = [tables.wide(100), tables.wide(1000)]
    yield from _growth("From 100 to 1,000 columns, linear pipeline", [*map(_linear, both)])
    yield from _growth("From 100 to 1,000 columns, LightGBM", [_boosted(t, 300) for t in both])


@workload
def trees() -> Iterator[Result]:
    table = tables.flights().with_codes()
    yield from _growth("From 300 to 3,000 trees", [_boosted(table, n) for n in (300, 3000)])
