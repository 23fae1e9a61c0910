"""Random pipelines on random mixed tables: the same answers or a refusal, never anything else.

`python tests/test_random_pipelines.py FIRST LAST` runs a range of seeds and counts the outcomes.
"""

import collections
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import decomposition, ensemble, impute, linear_model, naive_bayes, tree
from sklearn import feature_selection as selection
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

import tabonnx
from support import assert_equal, run_bare

ROWS, FITTED = 160, 110
WORDS = np.array(["a", "b", "", "nan", "None", "Ünï", "a ", "a long label of some words", "7"])


def pick(rng, *options):
    return options[rng.integers(len(options))]


def number_column(rng):
    cells = pick(
        rng,
        rng.normal(size=ROWS),
        rng.lognormal(3, 2, ROWS).round(1),
        rng.normal(1e6, 3, ROWS),
        rng.integers(-3, 4, ROWS),
        rng.integers(0, 120, ROWS),
        np.zeros(ROWS),
    )
    whole = cells.dtype.kind == "i"
    dtypes = ("int64", "int8", "Int32") if whole else ("float64", "float64", "float32", "Float64")
    return with_gaps(rng, pd.Series(cells).astype(pick(rng, *dtypes)))


def label_column(rng):
    codes = np.minimum(rng.geometric(pick(rng, 0.3, 0.7), ROWS), len(WORDS)) - 1
    cells = pd.Series(pick(rng, rng.permutation(WORDS)[codes], WORDS[codes], codes * 3, codes > 0))
    cells = with_gaps(rng, cells) if cells.dtype.kind != "b" else cells
    return cells.astype(pick(rng, cells.dtype, cells.dtype, object, "category"))


def with_gaps(rng, cells):
    """Sometimes only after the rows that are fitted on."""
    gaps = (rng.random(ROWS) < 0.1) & (np.arange(ROWS) >= pick(rng, 0, FITTED, ROWS, ROWS))
    return cells.mask(gaps)


def number_steps(rng):
    imputer = impute.SimpleImputer(
        strategy=pick(rng, "mean", "median", "most_frequent", "constant"),
        add_indicator=pick(rng, False, False, True),
    )
    shaping = pick(
        rng,
        "passthrough",
        pre.StandardScaler(),
        pre.StandardScaler(),
        pre.MinMaxScaler(clip=pick(rng, False, True)),
        pre.RobustScaler(),
        pre.MaxAbsScaler(),
        pre.Normalizer(),
        pre.PolynomialFeatures(),
        pre.Binarizer(),
        pre.KBinsDiscretizer(3, encode=pick(rng, "onehot-dense", "ordinal")),
        pre.QuantileTransformer(n_quantiles=9),
        pre.SplineTransformer(n_knots=3),
        pre.FunctionTransformer(lambda X: np.log1p(abs(X))),
        decomposition.PCA(1),
    )
    return make_pipeline(pick(rng, imputer, imputer, imputer, "passthrough"), shaping)


def label_steps(rng):
    rare = pick(rng, {}, {"min_frequency": 8})
    encoder = pick(
        rng,
        pre.OneHotEncoder(handle_unknown="ignore", drop=pick(rng, None, "first"), **rare),
        pre.OneHotEncoder(handle_unknown=pick(rng, "error", "infrequent_if_exist"), **rare),
        pre.OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2, **rare
        ),
        pre.TargetEncoder(),
    )
    imputer = impute.SimpleImputer(strategy=pick(rng, "most_frequent", "constant"))
    return make_pipeline(pick(rng, "passthrough", "passthrough", imputer), encoder)


def last_steps(rng):
    small = {"n_estimators": 4, "random_state": 0}
    between = [pre.StandardScaler(with_mean=False), selection.VarianceThreshold()]
    return pick(rng, *between, *["passthrough"] * 5), pick(
        rng,
        "passthrough",
        linear_model.Ridge(),
        linear_model.LogisticRegression(max_iter=20),
        tree.DecisionTreeClassifier(random_state=0),
        ensemble.RandomForestClassifier(**small),
        ensemble.ExtraTreesRegressor(**small),
        ensemble.GradientBoostingClassifier(**small),
        ensemble.HistGradientBoostingRegressor(max_iter=4, min_samples_leaf=4),
        naive_bayes.GaussianNB(),
        MLPClassifier((4,), max_iter=3, random_state=0),
    )


def draw(seed):
    rng = np.random.default_rng(seed)
    numbers = {f"n {i}": number_column(rng) for i in range(rng.integers(1, 5))}
    labels = {f"l{i}": label_column(rng) for i in range(rng.integers(0, 4))}
    parts = [("numbers", number_steps(rng), [*numbers]), ("labels", label_steps(rng), [*labels])]
    columns = ColumnTransformer(parts, sparse_threshold=pick(rng, 0, 0, 1))
    X, y = pd.DataFrame(numbers | labels), rng.integers(0, pick(rng, 2, 3), ROWS)
    np.random.seed(seed)
    original = make_pipeline(columns, *last_steps(rng)).fit(X[:FITTED], y[:FITTED])
    sample = X[: pick(rng, 1, 10, FITTED)]
    getattr(original, "predict", getattr(original, "transform", None))(sample)
    return original, sample, X[FITTED:]


def outcome(seed):
    try:
        original, sample, test = draw(seed)
    except (ValueError, TypeError):
        return "does not fit"
    try:
        model = tabonnx.convert(original, sample)
    except tabonnx.ConversionError as error:
        return f"refused: {error}"
    rtol = 1e-5 if model.metadata.single_precision else 1e-9
    for method in model.methods:
        try:
            want = getattr(original, method)(test.copy())
        except ValueError:
            with pytest.raises(tabonnx.InputError):
                model.call(method, test)
            return "both reject"
        for engine in ("onnxruntime", "numba"):
            assert_equal(tabonnx.Model(model.proto, engine=engine).call(method, test), want, rtol)
    adapted = model.run(test)
    for name, tensor in run_bare(model.proto, test).items():
        assert_equal(tensor, adapted[name], rtol)
    return "same"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "seed",
    [40, 1143, 4622, 593, 3202],
    ids=["fused", "crowded", "tied quantile", "widened", "last digits"],
)
def test_draws_that_are_hard(seed):
    assert outcome(seed) == "same"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("seed", "told"), [(2154, "sample shows none")])
def test_draws_that_must_be_refused(seed, told):
    assert told in outcome(seed)


@pytest.mark.filterwarnings("ignore")
def test_random_pipelines():
    outcomes = collections.Counter(outcome(seed).partition(":")[0] for seed in range(60))
    assert outcomes["same"] >= 30
    assert outcomes["refused"] <= 3


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    totals = collections.Counter()
    for seed in range(*map(int, sys.argv[1:])):
        try:
            result = outcome(seed)
        except (Exception, pytest.fail.Exception) as error:
            result = f"FAULT: {error!r}"
        totals[result.partition(":")[0]] += 1
        if ":" in result:
            print(seed, result[:600], flush=True)
    print(dict(totals))
