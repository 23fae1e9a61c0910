"""One mixed table and one model of it, for the tests of batch jobs."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import tabonnx

SCORES = ["prediction", "probability_late", "probability_on time"]


def shipments(rows=60, seed=0):
    """`zip code` looks like a number, and "NA" is a region. `units` takes no gaps."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": [f"{i:05}" for i in range(rows)],
            "zip code": rng.choice(["007", "7", "1234"], rows),
            "region": rng.choice(["NA", "EU", "Côte, est"], rows),
            "price": rng.lognormal(6, 1, rows).round(2),
            "units": rng.integers(0, 3000, rows),
            "urgent": rng.random(rows) < 0.5,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, rows), "D"),
        }
    )
    return table.assign(
        price=table.price.mask(table.index % 9 == 4),
        region=table.region.mask(table.index % 20 == 7),
    )


@cache
def original():
    table = shipments(200, seed=1).drop(columns="id")
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["price"]),
        (StandardScaler(), ["units", "urgent"]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["zip code", "region"]),
        (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), ["day"]),
    )
    late = np.where(table.units * np.random.default_rng(0).random(200) > 600, "late", "on time")
    return make_pipeline(columns, LogisticRegression()).fit(table, late)


@cache
def model():
    return tabonnx.convert(original(), shipments(200, seed=1))


def assert_scores(got, rows):
    """`got` has what the original gives for `rows`."""
    assert got["prediction"].tolist() == original().predict(rows).tolist()
    np.testing.assert_allclose(got[SCORES[1:]], original().predict_proba(rows), rtol=1e-9)
