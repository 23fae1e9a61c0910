"""A step after a rounded function or sum takes the original's branch, or rejects the row."""

import math

import numpy as np
import onnx
import pandas as pd
import pytest
import sklearn
from scipy import stats
from sklearn import preprocessing as pre
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import tabonnx
from doubt_support import rejected_rows
from support import assert_equal, assert_same, operators, run_bare
from tabonnx import graph
from tabonnx.graph.oracles import Formula, Oracle
from tabonnx.graph.pieces import find_pieces
from tabonnx.graph.steps import Edges
from tabonnx.graph.values import placeholder
from tabonnx.trace.operations.oracles import oracle_of

RNG = np.random.default_rng(0)
WHOLE = pd.DataFrame({"a": np.arange(1, 1001), "b": RNG.integers(1, 30, 1000)})
AMOUNTS = pd.DataFrame(RNG.lognormal(2, 1, (3000, 3)), columns=list("abc"))
WIDTHS = pytest.mark.parametrize("width", ["float32", "float64"])


def before_trees(step, X, fitted=1000):
    """Every value of these few rows is next to a threshold, or is one."""
    step = pre.FunctionTransformer(step) if callable(step) else step
    trees = HistGradientBoostingRegressor(max_iter=8, min_samples_leaf=1, early_stopping=False)
    noise = np.random.default_rng(1).normal(size=len(X))
    return make_pipeline(step, trees).fit(X[:fitted], noise[:fitted])


def cycles(df):
    angle = 2 * np.pi * df["a"] / 24
    return pd.DataFrame({"sin": np.sin(angle), "cos": np.cos(angle)})


def log_ratio(df):
    return (np.log(df["a"]) - np.log(df["b"])).to_frame("ratio")


STEPS = {
    "digits": lambda d: d.a.apply(lambda v: int(math.log(v, 10))),
    "floor": lambda d: np.floor(np.log(d.a) / np.log(10)),
    "ceil": lambda d: np.ceil(np.log(d.a) / np.log(5)),
    "cast": lambda d: (d.a ** (1 / 3)).astype(int),
    "round": lambda d: np.round(np.sin(np.radians(d.a))),
    "round to tenths": lambda d: d.a.apply(lambda v: round(math.exp(math.log(v)) / 20, 1)),
    "sign": lambda d: np.sign(np.log(d.a) - np.log(d.b) - np.log(2)),
    "at least": lambda d: np.sin(np.radians(d.a)) >= 0.5,
    "equal": lambda d: np.exp(np.log(d.a)) == d.a,
    "two columns": lambda d: np.log(d.a) < 2 * np.log(d.b),
    "branch": lambda d: d.a.apply(lambda v: 1.0 if math.cos(math.radians(v)) > 0.5 else 0.0),
    "truth": lambda d: (np.exp(np.log(d.a)) - d.a).astype(bool),
    "among": lambda d: np.exp(np.log(d.a)).isin([3.0, 5.0, 7.0, 8.0, 9.0, 10.0]),
    "cut": lambda d: pd.cut(np.log(d.a) / np.log(10), [-1, 1, 2, 3], right=False, labels=False),
    "digitize": lambda d: d.a * 0 + np.digitize(np.cos(np.radians(d.a)), [-0.5, 0, 0.5]),
    "floor division": lambda d: np.exp(np.log(d.a)) // 5,
    "remainder": lambda d: np.exp(np.log(d.a)) % 5 > 2.5,
    "by a column": lambda d: np.exp(np.log(d.a)) // d.b,
    "largest": lambda d: pd.DataFrame({0: np.log(d.a), 1: 2 * np.log(d.b)}).idxmax(axis=1),
    "domain": lambda d: np.sqrt(np.exp(np.log(d.a)) - d.a).isna(),
    "normal": lambda d: d.a * 0 + (stats.norm.cdf(stats.norm.ppf(d.b / 40)) >= d.b / 40),
}


@pytest.mark.filterwarnings("ignore:invalid value")
@WIDTHS
@pytest.mark.parametrize("name", STEPS)
def test_steps_on_values_that_the_sample_lacks(name, width):
    X = WHOLE.astype(width)
    assert_same(lambda df: STEPS[name](df).to_frame("result"), X[10:20], X)


def test_powers_of_ten_far_from_the_sample():
    X = pd.DataFrame({"a": np.concatenate([10 ** np.arange(1, 16) + j for j in (-1, 0, 1)])})
    assert_same(lambda df: STEPS["digits"](df).to_frame(), X[:1], X)


@WIDTHS
@pytest.mark.parametrize("features", [cycles, log_ratio])
def test_trees_that_split_between_equal_values(features, width):
    X = (WHOLE % 48 + 1).astype(width)
    assert_same(before_trees(features, X), X[:2], X)


@pytest.mark.parametrize("features", [cycles, log_ratio])
def test_branches_do_not_lean_on_the_runtimes_functions(features):
    X = WHOLE % 48 + 1
    original = before_trees(features, X)
    proto = onnx.ModelProto.FromString(tabonnx.convert(original, X[:50]).proto.SerializeToString())
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.array(-1 - 2e-14), "drift"))
    nodes = []
    for node in proto.graph.node:
        nodes.append(node)
        if node.op_type in ("Log", "Sin"):
            name, node.output[0] = node.output[0], f"{node.output[0]} as computed"
            nodes.append(onnx.helper.make_node("Mul", [node.output[0], "drift"], [f"-{name}"]))
            nodes.append(onnx.helper.make_node("Neg", [f"-{name}"], [name]))
    assert len(nodes) > len(proto.graph.node)
    drifting = onnx.ModelProto.FromString(proto.SerializeToString())
    del drifting.graph.node[:]
    drifting.graph.node.extend(nodes)
    assert_equal(run_bare(drifting, X)["predict"], original.predict(X))


@WIDTHS
@pytest.mark.parametrize(
    "step",
    [
        np.log,
        lambda df: np.exp(-df / 10),
        lambda df: np.log(df - 5),
        lambda df: np.log(df - 5).fillna(0),
        lambda df: np.sin(df / 9),
        np.tanh,
        pre.PowerTransformer(),
        pre.PowerTransformer("box-cox"),
        pre.QuantileTransformer(n_quantiles=50, output_distribution="normal"),
        make_pipeline(pre.FunctionTransformer(np.log), pre.QuantileTransformer(n_quantiles=50)),
    ],
    ids=[
        "log",
        "falling",
        "gaps",
        "filled",
        "sine",
        "tanh",
        "yeo-johnson",
        "box-cox",
        "normal",
        "ranks",
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_function_of_one_continuous_column(step, width):
    X = AMOUNTS[["a"]].clip(upper=40 if step is not np.tanh else None).astype(width)
    X = X / 30 if step is np.tanh else X
    assert_same(before_trees(step, X), X[:20], X)


def test_a_monotone_function_leaves_the_file():
    X = AMOUNTS.astype("float32")
    model = assert_same(before_trees(np.log1p, X), X[:5], X)
    assert "Log" not in operators(model)
    assert model.metadata.rejection is None


def test_no_step_costs_nothing():
    labels = AMOUNTS["a"] > AMOUNTS["b"]
    original = make_pipeline(pre.FunctionTransformer(np.log), LogisticRegression())
    model = assert_same(original.fit(AMOUNTS, labels), AMOUNTS[:50])
    assert operators(model).count("Log") == 1
    assert "LabelEncoder" not in operators(model)
    assert all(rule.original_raises for rule in model.metadata.rejection.rules)


@pytest.mark.skipif(sklearn.__version__.startswith("1.6"), reason="no row is a threshold there")
def test_a_row_in_doubt_is_rejected_unless_the_sample_has_it():
    original = before_trees(log_ratio, AMOUNTS)
    model = assert_same(original, AMOUNTS[1000:1100], AMOUNTS[1000:])
    in_doubt = AMOUNTS[rejected_rows(model, AMOUNTS)]
    with pytest.raises(tabonnx.InputError, match="too close to a threshold"):
        model.predict(in_doubt[:1])
    assert_same(original, AMOUNTS[:1000], AMOUNTS)


def test_many_rows_in_doubt_are_refused():
    X = (1000 + AMOUNTS / 100).astype("float32")
    with pytest.raises(tabonnx.ConversionError, match=r"% of rows.*last digits"):
        tabonnx.convert(before_trees(log_ratio, X), X[2000:2020])


def test_a_feature_that_is_all_rounding_is_refused_on_one_row():
    def noise(df):
        return (np.exp(np.log(df["a"] * df["b"])) / df["a"] / df["b"]).to_frame("one")

    with pytest.raises(tabonnx.ConversionError, match="last digits"):
        tabonnx.convert(before_trees(noise, AMOUNTS), AMOUNTS[:1])


def test_the_law_of_cosines_is_refused_and_the_haversine_is_not():
    def cosines(df):
        a, b = np.radians(df["a"]), np.radians(df["b"])
        cosine = np.sin(a) * np.sin(b) + np.cos(a) * np.cos(b) * np.cos(np.radians(df.c - df.d))
        return np.arccos(cosine.clip(-1, 1)).to_frame("angle")

    def haversine(df):
        a, b, apart = np.radians(df["a"]), np.radians(df["b"]), np.radians(df.c - df.d)
        square = np.sin((a - b) / 2) ** 2 + np.cos(a) * np.cos(b) * np.sin(apart / 2) ** 2
        return (2 * np.arcsin(np.sqrt(square))).to_frame("angle")

    trips = pd.DataFrame(RNG.uniform(40, 41, (200, 4)) - [0, 0, 114, 114], columns=list("abcd"))
    with pytest.raises(tabonnx.ConversionError, match="columns are equal"):
        tabonnx.convert(cosines, trips)
    assert_same(haversine, trips, trips.assign(b=trips["a"], d=trips["c"]))


@pytest.mark.parametrize(
    "function",
    [
        lambda d: 1 / np.log1p(d),
        lambda d: 1 / (np.expm1(np.arctan(d)) * 2),
        lambda d: 1 / (d // 2),
        lambda d: np.sin(d) ** -1,
        lambda d: np.arctan2(np.arcsinh(d), -1.0),
        lambda d: np.copysign(1.0, np.cbrt(d)),
        lambda d: 1 / np.log1p(d) > 0,
    ],
)
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_a_zero_keeps_its_sign_through_a_function_where_that_shows(function):
    X = pd.DataFrame(dict.fromkeys("abc", (3.0, 2.5, 0.0, -0.0)))
    assert_same(function, X[:2], X)


SUMS = {
    "sum": lambda df: df.sum(axis=1),
    "mean": lambda df: df.mean(axis=1),
    "in blocks": lambda df: (df / 3).assign(x1=df["x1"] * 3).sum(axis=1),
    "std": lambda df: df.std(axis=1),
    "NumPy": lambda df: pd.Series(df.to_numpy().var(axis=1), df.index),
    "side by side": lambda df: pd.Series(
        np.column_stack([df[c] for c in df]).sum(axis=1), df.index
    ),
    "norm": lambda df: pd.Series(np.linalg.norm(df, axis=1), df.index),
    "average": lambda df: pd.Series(
        np.average(df, axis=1, weights=np.arange(df.shape[1])), df.index
    ),
}


@pytest.mark.parametrize(("count", "width"), [(3, "float32"), (19, "float32"), (19, "float64")])
@pytest.mark.parametrize("name", SUMS)
def test_sums_follow_the_originals_order_and_width(name, count, width):
    cells = np.random.default_rng(0).integers(0, 9, (count, 600)) / 10
    X = pd.DataFrame({f"x{j}": own for j, own in enumerate(cells.astype(width))})
    assert_same(before_trees(lambda df: SUMS[name](df).to_frame("sum"), X), X[:3], X)


@WIDTHS
@pytest.mark.parametrize("count", [2, 11])
@pytest.mark.parametrize("norm", ["l1", "l2"])
def test_a_normalizer_is_in_no_doubt(norm, count, width):
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 99, (1500, count)).astype(width) / 10)
    assert_same(before_trees(pre.Normalizer(norm), X), X[:9], X)


def test_a_product_of_whole_numbers_is_in_no_doubt():
    assert_same(lambda df: (df @ np.array([0.5, 3.0]) >= 60).to_frame(), WHOLE[:9], WHOLE)


@pytest.mark.parametrize(
    "step",
    [
        PCA(2),
        pre.Normalizer(),
        make_pipeline(pre.FunctionTransformer(np.log), pre.PolynomialFeatures()),
    ],
    ids=["PCA", "Normalizer", "products of logarithms"],
)
def test_float32_matrices_before_a_forest(step):
    X = pd.DataFrame(np.random.default_rng(0).lognormal(2, 1, (30_000, 3)).astype("float32"))
    original = make_pipeline(step, RandomForestRegressor(2, random_state=0))
    original.fit(X[:200], np.arange(200))
    model = tabonnx.convert(original, X[:200])
    answered = X[~rejected_rows(model, X)]
    assert len(answered) > 0.99 * len(X)
    assert_equal(model.predict(answered), original.predict(answered))


def test_pieces_follow_a_function_that_is_not_monotone_in_its_last_digit():
    def jittery(x):
        if x.dtype == np.float64:
            return np.log(x)
        bits = np.log(x.astype(np.float64)).astype(np.float32).view(np.int32)
        return np.where(x > 2, (bits + x.view(np.int32) % 5 - 2).view(np.float32), np.log(x))

    root = placeholder("x", np.float32, (None,))
    x = graph.rounded(Oracle("jittery", jittery, graph.log), root)
    step = Edges([2.5, 3.0])
    pieces = find_pieces(x, root, step.side, len(step))
    floats = np.arange(*np.array([11, 21], np.float32).view(np.int32), dtype=np.int32).view(
        np.float32
    )
    found = pieces.results[np.searchsorted(pieces.ends, floats)]
    assert len(pieces.ends) > 6
    assert not pieces.is_open.any()
    np.testing.assert_array_equal(step.side(found), step.side(Formula([x], [root])(floats)[0]))


@pytest.mark.parametrize(
    "name",
    [
        f"numpy.{n}"
        for n in [
            "exp",
            "expm1",
            "log",
            "log1p",
            "log2",
            "log10",
            "cbrt",
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
        ]
    ]
    + [f"numpy.arc{n}" for n in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]]
    + [f"scipy.special.{n}" for n in ["erf", "erfc", "expit", "ndtr", "ndtri"]],
)
def test_float32_oracles_keep_within_their_error(name):
    oracle = oracle_of(name, getattr(graph, name.rpartition(".")[2]))
    rng = np.random.default_rng(1)
    x = (rng.lognormal(0, 2, 200_000) * rng.choice([-1, 1], 200_000)).astype(np.float32)
    true = oracle(x.astype(np.float64))
    kept = (np.abs(true) > 1e-30) & (np.abs(true) < 1e30)
    result = placeholder("result", np.float64, (None,))
    (allowed,) = Formula([oracle.error(result)], [result])(true[kept])
    assert (np.abs(oracle(x)[kept] - true[kept]) <= allowed * oracle.epsilon(x.dtype, 1)).all()


def test_tables_of_results_are_written_for_the_older_ml_opset():
    def clock(df):
        return np.sin(2 * np.pi * (df["a"] + df["b"] / 60) / 24).to_frame("sin")

    X = WHOLE % 24
    original = before_trees(clock, X)
    model = tabonnx.convert(original, X[:50], target=tabonnx.Target(opset=17, ml_opset=3))
    assert_equal(model.predict(X), original.predict(X), 1e-5)
