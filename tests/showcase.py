"""A few models that between them use most of the file format.

`python tests/showcase.py` saves them under released/, as fixtures of the current format version.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tabonnx
from support import LABELS, NUMBERS, classes_of, parcels
from tabonnx.metadata import FORMAT_VERSION
from tabonnx.registry.originals import call_original

RELEASED = Path(__file__).parent / "released"


def table(rows, seed):
    X, amount = parcels(rows, seed, gaps=0.1)
    sent = pd.Timestamp("1969-12-01") + pd.to_timedelta(X.units * 211, unit="h")
    return X.assign(sent=sent.dt.as_unit("us")), amount


def features(df):
    return pd.DataFrame(
        {
            "unit_price": np.log1p(df.price / (df.units + 1)),
            "size": pd.cut(df.weight, [-np.inf, 0, 2, np.inf], labels=["s", "m", "l"]),
            "pairs": df.units // 2,
            "early": df.depot.str.startswith("depot 1", na=False),
            "route": df.channel + "/" + df.depot,
            "weekday": df.sent.dt.dayofweek,
            "due": df.sent + pd.Timedelta(days=2),
        }
    )


def originals():
    X, amount = table(300, 0)

    def encoded(numbers, last):
        one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        return make_pipeline(make_column_transformer((numbers, NUMBERS), (one_hot, LABELS)), last)

    linear = encoded(make_pipeline(SimpleImputer(), StandardScaler()), LogisticRegression())
    forest = encoded("passthrough", RandomForestClassifier(3, max_depth=4, random_state=0))
    boosted = HistGradientBoostingRegressor(max_iter=4, categorical_features=LABELS)
    return X, {
        "linear": linear.fit(X, classes_of(amount, ["low", "mid", "high"])),
        "forest": forest.fit(X, classes_of(amount)),
        "boosted": boosted.fit(X[NUMBERS + LABELS], amount),
        "traced": features,
    }


def as_frame(result):
    return pd.DataFrame(result).rename(columns=str)


if __name__ == "__main__":
    folder = RELEASED / f"format-{FORMAT_VERSION}"
    folder.mkdir()
    if not (RELEASED / "rows.parquet").exists():
        table(40, 1)[0].to_parquet(RELEASED / "rows.parquet")
    rows = pd.read_parquet(RELEASED / "rows.parquet")
    sample, models = originals()
    for name, original in models.items():
        model = tabonnx.convert(original, sample)
        model.save(folder / f"{name}.onnx")
        for method in model.methods:
            answers = call_original(original, method, rows[model.metadata.columns])
            as_frame(answers).to_parquet(folder / f"{name}.{method}.parquet")
