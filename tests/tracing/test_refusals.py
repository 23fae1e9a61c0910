"""Code that mixes rows, or that cannot be traced, is refused at its own line."""

import contextlib
import hashlib

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import tabonnx
from support import assert_same, parcels
from tabonnx.trace.branching import MOST_PATHS

X, AMOUNT = parcels(40)
STORED = np.arange(40.0)

MIXING = [
    lambda d: d.price - d.price.mean(),
    lambda d: d.price.fillna(d.price.median()),
    lambda d: d.price / np.max(d.price.values),
    lambda d: d.groupby("depot").price.transform("sum"),
    lambda d: d.depot.map(d.depot.value_counts()),
    lambda d: d.price.shift(),
    lambda d: d.price.rank(),
    lambda d: d.price.cumsum(),
    lambda d: d.price.ffill(),
    lambda d: d.price.rolling(2).mean(),
    lambda d: d.price / len(d),
    lambda d: d.price * d.shape[0],
    lambda d: d.price * d.index,
    lambda d: d.price - d.price.iloc[0],
    lambda d: d.price - d.price.values[0],
    lambda d: d.price * STORED,
    lambda d: d.assign(n=np.arange(len(d))),
    lambda d: d.assign(n=STORED),
    lambda d: d[d.price > 0],
    lambda d: d.query("price > 0"),
    lambda d: d.dropna(),
    lambda d: d[:5000],
    lambda d: d.price.values[:5000],
    lambda d: d.price.values[::-1],
    lambda d: d.head(5000),
    lambda d: d.sort_values("price"),
    lambda d: d.drop_duplicates(),
    lambda d: d.reset_index(),
    lambda d: pd.concat([d, d]),
    lambda d: np.concatenate([d.price, d.weight]),
    lambda d: pd.get_dummies(d),
    lambda d: d.depot.astype("category").cat.codes,
    lambda d: pd.cut(d.price, 3, labels=False),
    lambda d: pd.qcut(d.price, 2, labels=False),
    lambda d: pd.factorize(d.depot)[0],
    lambda d: d.price.apply(lambda x: x - d.price.min()),
    lambda d: d[["price"]].apply(lambda column: column / column.std()),
    lambda d: d.price * (2 if (d.weight > 99).any() else 1),
    lambda d: d.price * (2 if len(d) > 99 else 1),
    lambda d: d.price / max(d.price),
    lambda d: d.assign(n=[d.price.iloc[i - 1] for i in range(len(d))]),
    lambda d: d.assign(n=[d.price[i] for i in range(len(d))]),
    lambda d: d.assign(n=range(len(d))),
    lambda d: d.price / sum(x for x in d.price),
    lambda d: d.assign(n=[i * x for i, x in enumerate(d.price)]),
    lambda d: d.assign(n=[x / max(d.price.tolist()) for x in d.price]),
    lambda d: d.assign(n=[x if i < 10**6 else 0 for i, x in enumerate(d.price)]),
    lambda d: d.assign(n=[r.price for i, (_, r) in enumerate(d.iterrows()) if i != 10**6]),
    lambda d: StandardScaler().fit_transform(d[["price"]]),
    lambda d: np.outer(d.price, d.price),
    lambda d: np.einsum("ij->j", d[["price"]].values),
    lambda d: np.einsum("i,j->ij", d.price.values, d.price.values),
    lambda d: d.assign(gaps=d[["price", "weight"]].isna().sum().sum() > 0),
]
UNSUPPORTED = [
    lambda d: d.depot.apply(lambda x: hashlib.md5(repr(x).encode()).digest()[0]),
    lambda d: np.sinc(d.price.to_numpy(complex)).real,
    lambda d: d.merge(pd.DataFrame({"channel": ["web", "web"], "n": [1, 2]}), how="left"),
    lambda d: d.merge(pd.DataFrame({"channel": ["web"], "n": [1]})),
    lambda d: d.assign(n=pd.Series(d.price.values)),
    lambda d: d.price.where(d.price > 5, "low"),
]


def refusal(function):
    with pytest.raises(tabonnx.ConversionError) as caught:
        tabonnx.convert(function, X)
    assert not isinstance(caught.value, tabonnx.VerificationError)
    return str(caught.value)


@pytest.mark.parametrize("function", MIXING + UNSUPPORTED)
def test_the_line_is_named(function):
    message = refusal(function)
    assert f"{__file__}, line {function.__code__.co_firstlineno} " in message
    assert function in UNSUPPORTED or "rows" in message


def test_the_step_and_the_remedy_are_named():
    centre = FunctionTransformer(lambda d: d[["price"]] - d.price.mean())
    message = refusal(Pipeline([("centre", centre), ("model", Ridge())]).fit(X, AMOUNT))
    assert "'centre'" in message
    assert "`mean`" in message
    assert "in `fit`" in message


def test_a_refusal_cannot_be_swallowed():
    def careless(d):
        with contextlib.suppress(BaseException):
            d["price"] = d.price - d.price.mean()
        return d

    assert "`mean`" in refusal(careless)


def test_the_limit_on_branches():
    def counting(conditions):
        def score(x):
            return sum(1 if x > limit else 0 for limit in range(conditions))

        return lambda d: d.price.apply(score)

    assert MOST_PATHS == 2**8
    assert_same(counting(8), X)
    assert f"more than {MOST_PATHS} paths" in refusal(counting(9))


def test_a_loop_on_a_value_is_refused():
    def halvings(x):
        count = 0
        while x > 1:
            x, count = x / 2, count + 1
        return count

    assert "paths" in refusal(lambda d: d.price.apply(halvings))


def test_rows_on_which_the_code_raises_are_rejected():
    def checked(d):
        if d.price.min() < 0:
            raise ValueError(f"{(d.price < 0).sum()} prices are negative")
        return d.units.apply(lambda units: 1 / (units + 1)).to_frame()

    model = assert_same(checked, X)
    for name in ("price", "units"):
        with pytest.raises(tabonnx.InputError, match=f"'{name}', row 0"):
            model.transform(X.assign(**{name: -1}))
