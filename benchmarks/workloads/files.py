"""`tabonnx score` on large files, start-up included, beside a script. Linux only.

Both run on one thread, read only the columns that they need, and write the same columns.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from sklearn.linear_model import LogisticRegression

import tabonnx
from benchmarks import tables
from benchmarks.harness import Result, workload
from benchmarks.models import encoded
from benchmarks.processes import run_python

ROWS = int(os.environ.get("TABONNX_BENCHMARK_ROWS", 10_000_000))
_ROWS_IN_A_GROUP = 1_000_000

_OURS = """
import sys, tabonnx.cli
sys.argv[1:] = "score model.onnx {source} -o ours.{suffix} --keep id --threads {threads}".split()
try:
    tabonnx.cli.main()
except SystemExit as stop:
    assert not stop.code
"""
# The script takes the label from the probabilities, so that it runs the pipeline only once.
_SCRIPT = """
import joblib, pandas, pyarrow
pyarrow.set_cpu_count(1)
model = joblib.load("model.joblib")
rows = pandas.read_{suffix}("{source}", {choice}=["id", *model.feature_names_in_])
probabilities = model.predict_proba(rows)
scores = rows[["id"]].assign(prediction=model.classes_[probabilities.argmax(axis=1)])
scores[["probability_0", "probability_1"]] = probabilities
scores.to_{suffix}("theirs.{suffix}", index=False)
"""


def _write(rows: pd.DataFrame, count: int, path: Path) -> None:
    table, random = pa.table(rows).replace_schema_metadata(), np.random.default_rng(0)
    schema = table.schema.insert(0, pa.field("id", pa.int64()))
    new_writer = pq.ParquetWriter if path.suffix == ".parquet" else pyarrow.csv.CSVWriter
    with new_writer(path, schema) as writer:
        for start in range(0, count, _ROWS_IN_A_GROUP):
            ids = np.arange(start, min(start + _ROWS_IN_A_GROUP, count))
            drawn = table.take(random.integers(0, len(table), len(ids)))
            writer.write_table(drawn.add_column(0, "id", pa.array(ids)))


def _compared(suffix: str, name: str, target: float) -> Iterator[Result]:
    table = tables.flights()
    original = encoded(table, LogisticRegression())
    with TemporaryDirectory() as folder:
        joblib.dump(original, Path(folder, "model.joblib"))
        tabonnx.convert(original, table.train).save(Path(folder, "model.onnx"))
        small, large = f"small.{suffix}", f"large.{suffix}"
        _write(table.test, ROWS // 10, Path(folder, small))
        _write(table.test, ROWS, Path(folder, large))

        def ours(source: str, threads: int) -> str:
            return _OURS.format(source=source, suffix=suffix, threads=threads)

        cores = len(os.sched_getaffinity(0))
        tenth, whole = (run_python(ours(source, cores), folder) for source in (small, large))
        seconds = min(run_python(ours(large, 1), folder).seconds for _ in range(2))
        choice = "columns" if suffix == "parquet" else "usecols"
        peer = run_python(_SCRIPT.format(source=large, suffix=suffix, choice=choice), folder)
        read = getattr(pd, f"read_{suffix}")
        got, want = (read(Path(folder, f"{who}.{suffix}")) for who in ("ours", "theirs"))
        for column in want:
            np.testing.assert_allclose(got[column], want[column], rtol=1e-9, atol=1e-12)

    job, script = f"{name} to {name}, {ROWS:,} rows", "pandas + scikit-learn"
    note = f"on all cores ({cores}), {whole.seconds:.3g} s"
    yield Result(job, target, seconds, {script: peer.seconds}, notes=[note])
    allowed = {"allowed": 700, script: peer.peak_megabytes}
    yield Result(f"{job}: peak memory", 1, whole.peak_megabytes, allowed, "MB")
    allowed = {f"1.3 times the peak for {ROWS // 10:,} rows": 1.3 * tenth.peak_megabytes}
    note = f"that peak {tenth.peak_megabytes:,.0f} MB"
    yield Result(f"{job}: growth in memory", 1, whole.peak_megabytes, allowed, "MB", [note])


@workload
def parquet() -> Iterator[Result]:
    return _compared("parquet", "Parquet", 3)


@workload
def csv() -> Iterator[Result]:
    return _compared("csv", "CSV", 1)
