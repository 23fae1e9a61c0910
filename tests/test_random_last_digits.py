"""Random chains of rounded functions before random trees: the original's branch on every row.

`python tests/test_random_last_digits.py FIRST LAST` runs a range of seeds and counts the outcomes.
"""

import collections
import math
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import ensemble, preprocessing
from sklearn.pipeline import make_pipeline

import tabonnx
from doubt_support import rejected_rows

FITTED, SCORED = 600, 20_000
ROWS = FITTED + SCORED

COLUMNS = {
    "hours": lambda rng: rng.integers(0, 24, ROWS),
    "counts": lambda rng: rng.poisson(rng.lognormal(1.5, 1, ROWS)),
    "miles": lambda rng: rng.integers(30, 900, ROWS),
    "cents": lambda rng: rng.lognormal(2.5, 0.8, ROWS).round(2),
    "tenths": lambda rng: rng.normal(12, 9, ROWS).round(1),
    "normal": lambda rng: rng.normal(0, 2, ROWS),
    "skewed": lambda rng: rng.lognormal(1, 1, ROWS),
}
FUNCTIONS = {
    "log": lambda x: np.log(abs(x) + 1),
    "log1p": lambda x: np.log1p(abs(x)),
    "log10": lambda x: np.log10(abs(x) + 0.5),
    "log2": lambda x: np.log2(x * x + 1),
    "decay": lambda x: np.exp(-abs(x) / 50),
    "expm1": lambda x: np.expm1(x / 300),
    "power": lambda x: abs(x) ** 0.3,
    "root": lambda x: np.sqrt(abs(x) + 1),
    "cbrt": np.cbrt,
    "tanh": lambda x: np.tanh(x / 400),
    "arctan": lambda x: np.arctan(x / 10),
    "arcsinh": np.arcsinh,
    "expit": lambda x: special.expit(x / 200),
    "sin": lambda x: np.sin(2 * np.pi * x / 24),
    "cos": lambda x: np.cos(2 * np.pi * x / 24),
    "degrees": lambda x: np.sin(np.radians(x)),
    "math.log": lambda x: x.map(lambda v: math.log(abs(v) + 2, 10)),
    "scaled": lambda x: (x - 3.3) / 1.7,
}
PAIRS = {
    "difference": lambda a, b: a - b,
    "product": lambda a, b: a * b,
    "mean": lambda a, b: pd.concat([a, b], axis=1).mean(axis=1),
    "hypot": np.hypot,
}
STEPS = {
    "floor": lambda x: np.floor(x * 2),
    "round": lambda x: x.round(1),
    "above": lambda x: (x >= 0.5).astype(x.dtype),
}


def pick(rng, options):
    return list(options)[rng.integers(len(list(options)))]


def trees(rng):
    kind = pick(rng, ["lightgbm", "xgboost", "histograms", "forest", "catboost"])
    if kind == "lightgbm":
        return pytest.importorskip(kind).LGBMRegressor(
            n_estimators=15, min_child_samples=3, n_jobs=1, verbose=-1
        )
    if kind == "xgboost":
        return pytest.importorskip(kind).XGBRegressor(n_estimators=15, max_depth=5, n_jobs=1)
    if kind == "catboost":
        return pytest.importorskip(kind).CatBoostRegressor(
            iterations=20, thread_count=1, verbose=False, allow_writing_files=False
        )
    if kind == "forest":
        return ensemble.RandomForestRegressor(3, random_state=0)
    return ensemble.HistGradientBoostingRegressor(max_iter=10, min_samples_leaf=3)


def chain(rng, columns):
    return [pick(rng, columns), *(pick(rng, FUNCTIONS) for _ in range(pick(rng, [1, 1, 2, 3])))]


def features(df, recipes):
    def follow(column, *names):
        x = df[column]
        for name in names:
            x = FUNCTIONS[name](x)
        return x

    made = {}
    for j, (first, pair, second, step) in enumerate(recipes):
        x = PAIRS[pair](follow(*first), follow(*second)) if pair else follow(*first)
        made[f"feature {j}"] = STEPS[step](x) if step else x
    return pd.DataFrame(made).assign(plain=df.iloc[:, 0])


def draw(seed):
    rng = np.random.default_rng(seed)
    width = pick(rng, ["float32", "float64"])
    X = pd.DataFrame({f"{j} {(kind := pick(rng, COLUMNS))}": COLUMNS[kind](rng) for j in range(3)})
    X = X.astype({name: width for name in X if X[name].dtype.kind == "f" or rng.random() < 0.5})
    recipes = [
        (
            chain(rng, X),
            pick(rng, [*PAIRS, *[None] * 12]),
            chain(rng, X),
            pick(rng, [*STEPS, *[None] * 15]),
        )
        for _ in range(rng.integers(1, 4))
    ]
    shaping = pick(
        rng, [preprocessing.StandardScaler(), preprocessing.PowerTransformer(), *[None] * 6]
    )
    made = preprocessing.FunctionTransformer(features, kw_args={"recipes": recipes})
    y = np.sin(X.rank(pct=True) * 9).sum(axis=1) + rng.normal(0, 0.3, ROWS)
    original = make_pipeline(made, shaping, trees(rng)).fit(X[:FITTED], y[:FITTED])
    return original, X[: pick(rng, [1, 2, 5, 20, 60, 200])], X[FITTED:]


def outcome(seed):
    """What became of the model, and how many rows it rejected."""
    original, sample, test = draw(seed)
    try:
        model = tabonnx.convert(original, sample)
    except tabonnx.ConversionError as error:
        return f"refused: {error}", 0
    answered = test[~rejected_rows(model, test)]
    if answered.empty:
        return "useless: it rejects every row", len(test)
    wrong = np.abs(model.predict(answered) - original.predict(answered)) > 1e-5
    return f"wrong: {wrong.sum()} rows" if wrong.any() else "same", len(test) - len(answered)


@pytest.mark.filterwarnings("ignore")
def test_random_chains_before_trees():
    results, rejected = zip(*map(outcome, range(25)))
    assert set(results) == {"same"}
    assert sum(rejected) < len(results) * SCORED / 10_000


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    totals = collections.Counter()
    for seed in range(*map(int, sys.argv[1:])):
        result, rejected = outcome(seed)
        totals.update({result.partition(":")[0]: 1, "rows": SCORED, "rejected rows": rejected})
        if ":" in result or rejected > SCORED / 2000:
            print(seed, rejected, result[:400], flush=True)
    print(dict(totals))
