"""The same rows in each container, beside the original on a DataFrame."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import pandas
import polars
import pyarrow
from sklearn.linear_model import LogisticRegression

from benchmarks import tables
from benchmarks.harness import Result, race, workload
from benchmarks.models import encoded
from benchmarks.peers import converted


@workload
def containers() -> Iterator[Result]:
    table = tables.flights()
    original = encoded(table, LogisticRegression())
    model = converted(original, table.train)
    for size in (100, 100_000):
        rows = table.test[:size].copy()
        forms = {
            f"pandas, {dtype} columns": rows.astype(dict.fromkeys(table.texts, dtype))
            for dtype in ("str", "object", "category")
        } | {
            "pandas, nullable columns": rows.convert_dtypes(),
            "Polars": polars.from_pandas(rows),
            "Arrow": pyarrow.Table.from_pandas(rows),
            "object array": rows.to_numpy(),
            "records": rows.to_dict("records"),
        }
        for form, data in forms.items():
            peers = {"scikit-learn": partial(original.predict_proba, rows)}
            if form == "records":
                peers = {"scikit-learn": lambda d=data: original.predict_proba(pandas.DataFrame(d))}
            ours = partial(model.predict_proba, data)
            yield race(f"{size:,} rows as {form}", 2, ours, peers, original.predict_proba(rows))
