"""The fitted models that several workloads share."""

from __future__ import annotations

from typing import Any

from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.tables import Table


def encoded(table: Table, last: Any, rows: int | None = None, **options: Any) -> Any:
    """Impute, scale and one-hot, then a classifier."""
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), table.numbers),
        (OneHotEncoder(handle_unknown="ignore"), table.texts),
        **options,
    )
    return make_pipeline(columns, last).fit(table.train[:rows], table.classes()[:rows])
