"""One use of each supported operation on numbers, against pandas."""

import bisect
import copy
import inspect
import logging
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.special
import scipy.stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import tabonnx
from random_expressions import awkward_table
from support import OLD_PANDAS, assert_equal, assert_same, operators


def table(rows, seed):
    d = awkward_table(rows, seed).drop(columns="long").rename(columns={"count": "n"})
    rng = np.random.default_rng(seed)
    return d.assign(
        p=rng.uniform(0.01, 0.99, rows),
        g=rng.normal(0, 5, rows).round(1),
        h=np.where(rng.random(rows) < 0.3, np.nan, rng.normal(0, 5, rows)),
        single=rng.normal(0, 5, rows).astype("float32"),
        kind=pd.Categorical(rng.choice(["s", "m", "l"], rows), ["s", "m", "l"], ordered=True),
    )


pytestmark = pytest.mark.filterwarnings("ignore")

F = ["p", "g", "h"]
LIMITS = pd.Series({"g": 1.0, "h": -1.0, "p": 0.5})
SIZES = pd.CategoricalDtype(["a", "é", "zz"])
TABLE = pd.DataFrame(
    {"word": ["a", "é", None], "i": [1, 2, 1], "v": [10, 20, 30], "t": list("xyz")}
)
GRADES = {"a": {"low": 1, "high": 2}, "é": {"low": 3, "high": 4}}


def by_number(d):
    X = d[F].to_numpy()
    out = np.zeros((len(X), 2))
    for i in range(X.shape[0]):
        out[i, 0] = X[i][0] * X[i, 1]
        if d["g"].iloc[i] > 0:
            out[i, 1] = d.iloc[i]["p"]
    return out


def by_label(d):
    for i in d.index:
        d.loc[i, "sign"] = "up" if d.at[i, "g"] > 0 else "down"
    return d[["sign"]]


def from_blank_columns(d):
    out = pd.DataFrame(columns=["a", "b"])
    out["b"] = d.g
    out["a"] = [1] * len(d)
    return out


def updated(d):
    d.update(d[["h"]].rename(columns={"h": "g"}))
    return d[F]


def with_progress(d):
    weights, out = d.p.tolist(), []
    for i, value in enumerate(d.g):
        if i % 1000 == 0:
            logging.debug("row %d", i)
        out.append(value * weights[i])
    return np.array(out)


CASES = [
    from_blank_columns,
    updated,
    lambda d: pd.concat([pd.DataFrame(), d[F]], axis=1),
    lambda d: pd.concat([1 / (d.i * d.j), 1 / (d.j % 2), 1 / d.g.astype(int)], axis=1),
    lambda d: pd.concat(
        [1 / (d.g % -1), 1 / (d.g % 1), 1 / (d.g // -9), 1 / np.trunc(d.g)], axis=1
    ),
    lambda d: pd.concat([d.n % d.i, d.i % d.n, 7 // d.n, d.n // d.i], axis=1),
    lambda d: np.choose((d.g > 0).astype(int), [d.p, d.h]),
    lambda d: np.piecewise(d.g.values, [d.g.values > 1], [np.log, 5]),
    lambda d: d[["word", "i"]].merge(TABLE, how="left", sort=False).set_index(d.index),
    by_number,
    by_label,
    lambda d: d.loc[:, "x":"i"],
    lambda d: d.iloc[:, [0, -3]],
    lambda d: d.loc[:, d.columns.str.len() == 1],
    lambda d: d[d.columns.difference(["word", "kind"])],
    lambda d: d.get("absent", d.x),
    lambda d: d[F].set_axis(list("abc"), axis=1).sort_index(axis=1, ascending=False),
    lambda d: d[F].reindex(["h", "new"], axis=1),
    lambda d: d[["g"]].squeeze(axis=1).rename("other"),
    lambda d: copy.deepcopy(d[F]).reset_index(drop=True),
    lambda d: d.select_dtypes(include=["category", "bool"]),
    lambda d: d.assign(late=d.g[d.g > 0] * 2)[["late"]],
    lambda d: d[F][d[F] > 0],
    lambda d: d[F].where(d[F] > 0, LIMITS, axis=1),
    lambda d: d[F].mask(lambda e: e < 0, d.p, axis=0),
    lambda d: d[F].clip(lower=[0, 0, 1]),
    lambda d: d[F].clip(upper=d.p, axis=0),
    lambda d: d[F].sub(LIMITS).rdiv(2).mul([1, 2, 3]),
    lambda d: LIMITS - d[F],
    lambda d: d[F] + d[["h", "x"]],
    lambda d: d[F].gt(d.p, axis=0).sum(axis=1),
    lambda d: d.h.combine_first(d.g),
    lambda d: d.h.fillna(d.g[d.g > 0]),
    lambda d: d.g.case_when([(d.g > 3, 3), (lambda s: s < 0, d.p)]),
    lambda d: d[F].round({"p": 1, "h": 0}),
    lambda d: round(abs(d.h), 1),
    lambda d: pd.concat(divmod(d.j, 7), axis=1, keys=["q", "r"]),
    lambda d: d[F].agg(["min", "max", "mean"], axis=1),
    lambda d: d[F].var(axis=1, ddof=0) + d[F].prod(axis=1) + d[F].quantile(0.3, axis=1),
    lambda d: d[["h", "x"]].sum(axis=1, min_count=2),
    lambda d: d[F].mean(axis=1, skipna=False),
    lambda d: d[["i", "j", "g", "h"]].nunique(axis=1),
    lambda d: d[["h", "g", "p"]].cumsum(axis=1),
    lambda d: d[["g", "h", "p"]].cummax(axis=1),
    lambda d: d[F].diff(axis=1),
    lambda d: d[["h", "x", "g"]].bfill(axis=1),
    lambda d: d[F].apply(np.sum, axis=1),
    lambda d: d[F].apply(np.sqrt),
    lambda d: d[F].apply(lambda r: r.max() - r[["p", "h"]].mean(), axis=1),
    lambda d: d[F].apply(lambda r: r / r.sum(), axis=1),
    lambda d: d[F].apply(lambda r: (r > 0).sum(), axis=1),
    lambda d: d[F].apply(lambda r: [r.p / r.g, max(r.g, r.h)], axis=1, result_type="expand"),
    lambda d: d[F].transform(lambda s: s.clip(0) + 1),
    lambda d: d[F].dot(LIMITS),
    lambda d: d[F].isin({"g": [0.5, 1.0]}),
    lambda d: d[["i", "word"]].replace({"a": "b", 1: 100}),
    lambda d: d.word.replace(["a", "é"], ["é", "a"]).replace("", np.nan),
    lambda d: d.i.replace(dict(zip(range(7), range(7, 0, -1)))),
    lambda d: d.flag.map({True: "yes", False: "no"}),
    lambda d: d.word.map({"a": True, "é": False}),
    lambda d: d.word.astype(SIZES).cat.rename_categories(["p", "q", "r"]),
    lambda d: d.word.astype("category"),
    lambda d: d.kind >= "m",
    lambda d: d.kind.map({"s": 1, "m": 2, "l": 3}).astype(float),
    lambda d: d.kind.apply(lambda k: k == "s").astype(bool),
    lambda d: pd.get_dummies(d.word.astype(SIZES), prefix="w", dummy_na=True, dtype=float),
    lambda d: pd.get_dummies(pd.cut(d.h, [-5, 0, 5], labels=["-", "+"])),
    lambda d: pd.cut(d.g, [-5, 0, 5], include_lowest=True),
    lambda d: pd.cut(d.g, [-50, 0, 50]).astype(str),
    lambda d: pd.cut(d.h, [-5, 0.5, np.inf]).astype(str),
    lambda d: pd.cut(d.g, [-50, -1, 1, 50], labels=[1, 0, 1], ordered=False).astype(int),
    lambda d: d[["word", "i"]].merge(TABLE, how="left"),
    lambda d: pd.merge(d[["word", "i"]], TABLE, "left", "word", suffixes=("", "_")),
    lambda d: d[["j"]].merge(TABLE.set_index("v"), how="left", left_on="j", right_index=True),
    lambda d: d[["flag", "i", "n"]].astype({"flag": "int8", "i": "float32", "n": float}),
    lambda d: d.j.fillna(0).astype("int8") // 3 + d.j.fillna(0).astype("uint8"),
    lambda d: d.single * 0.1 + np.float64(2) > 2.1,
    lambda d: np.exp(d.single) + d.single // 2,
    lambda d: d.flag + d.flag * d.i - d.flag / 2,
    lambda d: (d.j.fillna(0).astype(int) & 6) | ~d.i.fillna(0).astype(int),
    lambda d: pd.to_numeric(d.g.astype(object)),
    lambda d: np.vstack([d.g, d.h]).T,
    lambda d: np.array([d.g, d.p]).max(axis=0),
    lambda d: np.maximum.reduce([d.g, d.h, d.p]),
    lambda d: np.stack([d.g, d.p], axis=-1).reshape(len(d), -1),
    lambda d: np.append(d[F].values, d.g.values.reshape(-1, 1), axis=1),
    lambda d: np.delete(d[F].values, 1, axis=1),
    lambda d: d[F].values / d[F].values.sum(axis=1, keepdims=True),
    lambda d: np.nanmean(d[F], axis=1) + np.nanstd(d[F].values, 1) + np.nanmedian(d[F], axis=1),
    lambda d: np.percentile(d[F], 25, axis=1) + np.ptp(d[F].values, axis=1),
    lambda d: np.average(d[F], axis=1, weights=[1, 2, 3]) + np.count_nonzero(d[F] > 0, axis=1),
    lambda d: np.sort(d[F].values, axis=1)[:, 1:],
    lambda d: np.diff(np.cumsum(d[F].values, axis=1)),
    lambda d: np.argmax(d[F].values, axis=1),
    lambda d: (d[F].values[:, :, None] * d[F].values[:, None, :]).reshape(d.shape[0], -1),
    lambda d: np.eye(3)[np.digitize(d.g, [-1, 1])],
    lambda d: np.apply_along_axis(lambda r: r[0] * r[1], 1, d[F].values),
    lambda d: np.vectorize(lambda a, b: a if a > b else b * 2)(d.g, d.p),
    lambda d: np.where(d[F] > 0, d[F], 0),
    lambda d: np.where(d.g > 0, d.word, None),
    lambda d: np.select([d.g > 1, d.h > 1], [d.g, d.i], np.nan),
    lambda d: np.divide(d.p, d.g, out=np.zeros(len(d)), where=d.g != 0),
    lambda d: np.logical_and(d.g, np.logical_not(np.isnan(d.h))),
    lambda d: np.isclose(d.g, 1, atol=0.5) | np.isin(d.i, [1, 2]),
    lambda d: np.polyval([1, 2, 3], d.g) + np.searchsorted([0, 1], d.g) + np.hypot(d.g, 1),
    lambda d: np.full_like(d.g, 2) * np.ones_like(d.g) + np.heaviside(d.g, 0.5),
    lambda d: np.logaddexp(d.g, d.h) + np.copysign(d.p, d.g) + np.cbrt(d.g) + np.fmod(d.g, 2),
    lambda d: scipy.special.softmax(d[["p", "g"]].values, axis=1),
    lambda d: scipy.special.logit(d.p) + scipy.special.boxcox1p(d.p, 0.15),
    lambda d: d.h.apply(lambda v: "gap" if np.isnan(v) else "up" if v > 0 else None),
    lambda d: d.h.map(lambda v: int(v) // 2, na_action="ignore"),
    lambda d: d.g.apply(lambda v: ["low", "mid", "high"][bisect.bisect([-1, 1], v)]),
    lambda d: d.g.apply(lambda v, k: divmod(v, k)[1] + pow(v, 2), args=(3,)),
    lambda d: d.g.apply(lambda v: np.log1p(abs(v)) + np.clip(v, 0, 1) + float(v > 0)),
    lambda d: d.g.apply(lambda v: math.exp(-v * v) + math.ceil(v) + math.atan2(v, 1)),
    lambda d: d.g.apply(round),
    lambda d: d.g.combine(d.h, max),
    lambda d: np.insert(d[F].values, 0, 1, axis=1),
    lambda d: scipy.stats.norm.cdf(d.g, 1, 2) + scipy.stats.norm.ppf(d.p),
    lambda d: pd.cut(d.g, [-50, 0, 50]).apply(lambda bin: bin.mid).astype(float),
    lambda d: d.word.apply(lambda w: w is np.nan or w in ("a", "")),
    lambda d: d.word.apply(lambda w: GRADES.get(w, {}).get("high", 0)),
    lambda d: d.word.apply(lambda w: w if w in GRADES else "other"),
    lambda d: d.n.apply(lambda v: -1 if pd.isna(v) else v * 2),
    lambda d: d.apply(lambda r: any(r[c] > 0 for c in F) and r["flag"] is True, axis=1),
    lambda d: d.apply(lambda r: np.mean([r.p, r.g]) + sum([r.i, r.j]), axis=1),
    lambda d: d.assign(v=[t.p + t.i for t in d.itertuples()])[["v"]],
    lambda d: pd.DataFrame([{"v": r["p"] * 2, "w": r["g"] > 0} for r in d.to_dict("records")]),
    lambda d: np.array([[v, v * v] for v in d.g.values]),
    lambda d: d.word.apply(lambda w: len(w) if type(w) is str else -1),
    lambda d: d[F].apply(lambda r: np.exp(r).sum() + r.values.std(), axis=1),
    lambda d: d[F].apply(lambda r: r[0] * r[-2] + r[1:].sum(), axis=1, raw=True),
    lambda d: d[F].apply(lambda r: r / r.max(), axis=1, raw=True),
    lambda d: np.apply_along_axis(lambda r: np.abs(r) - r.std(), 1, d[F].values),
    lambda d: np.array([r.max() for r in d[F].values]),
    lambda d: np.array([sum(v for i, v in enumerate([t.p, t.g]) if i > 0) for t in d.itertuples()]),
    with_progress,
    lambda d: d.eval("a = sin(g) + `p` ** 2\nb = a > 0 and not flag")[["a", "b"]],
]


@pytest.mark.parametrize("function", CASES, ids=lambda f: f"line{f.__code__.co_firstlineno}")
def test_it_agrees_with_pandas(function):
    if OLD_PANDAS and "is np.nan" in inspect.getsource(function):
        pytest.skip("in pandas 2 this gap is None, so the function is refused")
    test = table(200, 1)
    want = function(test.copy())
    got = tabonnx.convert(function, table(25, 0)).transform(test)
    assert_equal(got, want, 1e-5 if "single" in function.__code__.co_names else 1e-9)


def test_a_numbered_loop_passes_over_a_column_that_has_no_tensor_type():
    def doubled(d):
        return np.array([row.p * 2 for _, row in enumerate(d.itertuples())])

    assert_same(doubled, table(10, 0).assign(tags=[[1]] * 10))


def test_long_integers_are_exact():
    def hashed(d):
        return pd.DataFrame({"bucket": d.id * 2654435761 % 1021, "next": d.long + 1})

    d = awkward_table(50, 0).assign(id=np.arange(50) * 10**9)
    assert_same(hashed, d[:10], d)


@pytest.mark.parametrize(
    "function",
    [
        lambda d: d.single.replace([0.1, 11, 12, 13, 14], np.nan),
        lambda d: d.x.replace([0.5, 0.5, 11, 12, 13], [1, 2, 3, 4, 5]),
        lambda d: d.word.replace(["c", "c"], ["first", "last"]),
        lambda d: d.x.isin([Decimal("0.5"), Decimal("0.1")]),
        lambda d: d.x.map({Fraction(1, 2): 1.0}),
    ],
)
def test_a_label_that_the_sample_lacks_is_found_as_in_pandas(function):
    d = pd.DataFrame({"x": [1, 2, 0.5, 0.1], "word": list("abcd")})
    d["single"] = d.x.astype("float32")
    assert_same(function, d[:2], d)


def test_the_largest_of_long_integers_is_found():
    d = pd.DataFrame({"a": 2**60 + np.arange(4), "b": 2**60 + np.arange(4)[::-1]})
    assert_same(lambda d: d.idxmax(axis=1), d)


@pytest.mark.parametrize(
    "function",
    [
        lambda d: 1 / np.where(d.c, d.a, d.b),
        lambda d: 2 / d.a.where(d.c),
        lambda d: 2 / d.a.where(d.c, 3),
        lambda d: 2 / -(d.a.fillna(d.b) * 3),
        lambda d: 2 / np.where(d.c, -0.0, 0.0),
        lambda d: d.a.mask(~d.c, d.b) ** -1,
        lambda d: np.arctan2(d.a.where(d.c, d.b), -1),
        lambda d: 2 / d[["a", "b"]].assign(e=d.a * 2).where(lambda x: x < 1, 7).to_numpy(),
    ],
)
def test_a_chosen_zero_keeps_its_sign_as_a_divisor(function):
    cells = [-0.0, 0.0, 2.0, -3.0, np.nan]
    d = pd.MultiIndex.from_product([range(5), range(5), [True, False]]).to_frame(False, list("abc"))
    d[["a", "b"]] = np.take(cells, d[["a", "b"]])
    assert_same(function, d[(d.a.abs() > 1) & (d.b.abs() > 1)], d)


def test_a_choice_that_nothing_is_divided_by_stays_one_node():
    model = tabonnx.convert(lambda d: d.g.where(d.p > 0.5, d.h) / d.h.fillna(1), table(25, 0))
    assert operators(model).count("Where") == 2
    assert "Xor" not in operators(model)


def test_integers_far_longer_than_the_samples_are_rejected():
    model = tabonnx.convert(lambda d: d[["i"]] % 10, table(10, 0))
    with pytest.raises(tabonnx.InputError, match="longer than any in the sample"):
        model.transform({"i": [2**53 + 1]})


def test_integer_arithmetic_takes_gaps_and_fractions():
    def function(d):
        return (d[["i"]] * 2 + 1) // 3

    model = assert_same(function, table(10, 0), pd.DataFrame({"i": [2.5, np.nan, -4.0]}))
    assert model.schema["i"].tensor == "float64"


def test_columns_that_einsum_only_moves_stay_exact_for_trees():
    rows = table(200, 0)[["p", "g"]]
    moved = FunctionTransformer(lambda d: np.einsum("ij->ji", d.values).T)
    assert_same(
        make_pipeline(moved, HistGradientBoostingRegressor(max_iter=20)).fit(rows, rows.p), rows
    )
