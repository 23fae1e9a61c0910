"""Transformers inside pipelines, on rows that they reject, and on awkward fitted states."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, LatentDirichletAllocation, SparsePCA, TruncatedSVD
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestRegressor,
    RandomTreesEmbedding,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import KNNImputer
from sklearn.impute._iterative import IterativeImputer
from sklearn.isotonic import IsotonicRegression
from sklearn.kernel_approximation import AdditiveChi2Sampler, SkewedChi2Sampler
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor, KNeighborsTransformer
from sklearn.pipeline import make_pipeline

import tabonnx
from support import LABELS, NUMBERS, assert_same, operators, parcels, run_bare
from tabonnx_converters.sklearn.versions import SKLEARN_VERSION

pytestmark = pytest.mark.filterwarnings("ignore")

X, Y = parcels(150)
TEST = parcels(100, seed=1)[0]


def smooth(rows, seed, gaps=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=[*"abc"])
    return table.mask(rng.random(table.shape) < gaps)


def forest():
    return RandomForestRegressor(3, max_depth=5, random_state=0)


@pytest.mark.parametrize("model", [Ridge, forest])
@pytest.mark.parametrize(
    "step",
    [
        pre.KBinsDiscretizer(9),
        pre.KBinsDiscretizer(encode="ordinal"),
        pre.Binarizer(threshold=3),
        pre.PolynomialFeatures(),
        pre.PowerTransformer(),
        pre.QuantileTransformer(n_quantiles=40, output_distribution="normal"),
        pre.SplineTransformer(),
        SparsePCA(2, max_iter=3, random_state=0),
        RandomTreesEmbedding(3, max_depth=2, random_state=0),
    ],
    ids=lambda step: type(step).__name__,
)
def test_beside_encoded_text_and_before_a_model(step, model):
    columns = make_column_transformer((step, NUMBERS), (pre.OneHotEncoder(), LABELS))
    assert_same(make_pipeline(columns, model()).fit(X, Y), X, TEST)


def test_two_expansions_side_by_side_before_a_linear_model():
    columns = make_column_transformer(
        (pre.SplineTransformer(), ["price", "weight"]), (pre.PolynomialFeatures(), ["units"])
    )
    assert_same(make_pipeline(columns, Ridge()).fit(X, Y), X, TEST)


@pytest.mark.parametrize(
    "steps",
    [
        [pre.KBinsDiscretizer(40, strategy="uniform")],
        [pre.KBinsDiscretizer(40, strategy="uniform", encode="ordinal"), pre.OneHotEncoder()],
        [RandomTreesEmbedding(5, random_state=0)],
        [pre.OneHotEncoder(handle_unknown="ignore"), SelectKBest(f_regression, k=40)],
    ],
    ids=lambda steps: type(steps[-1]).__name__,
)
def test_indicators_before_a_linear_model_are_never_built(steps):
    pipeline = make_pipeline(*steps, Ridge()).fit(X[NUMBERS], Y)
    model = assert_same(pipeline, X[NUMBERS])
    assert model.metadata.row_bytes <= 8 * 8
    assert not {"MatMul", "Gemm"} & set(operators(model))


@pytest.mark.parametrize(
    "step",
    [
        pre.QuantileTransformer(n_quantiles=20, output_distribution="normal"),
        pre.PowerTransformer(),
        pre.SplineTransformer(),
        pre.PolynomialFeatures(),
    ],
    ids=lambda step: type(step).__name__,
)
def test_more_columns_add_no_nodes(step):
    rows = np.random.default_rng(0).normal(size=(40, 12))
    narrow, wide = (tabonnx.convert(step.fit(table), table) for table in (rows[:, :4], rows))
    assert len(operators(wide)) == len(operators(narrow))


@pytest.mark.parametrize("step", [pre.PowerTransformer(), pre.SplineTransformer()], ids=repr)
@pytest.mark.parametrize(
    "binning",
    [HistGradientBoostingRegressor(max_iter=5, max_bins=15), pre.KBinsDiscretizer(15)],
    ids=["boosting", "discretizer"],
)
def test_fitted_rows_that_lie_on_a_later_steps_bin_edges(step, binning):
    sample = smooth(121, 0)
    assert_same(make_pipeline(step, binning).fit(sample, Y[:121]), sample)


def test_tied_extreme_quantiles_too_large_to_feel_the_bound():
    seconds = 4e9 + X[["units"]]
    step = pre.QuantileTransformer(n_quantiles=50, output_distribution="normal")
    assert_same(step.fit(seconds), seconds)


@pytest.mark.parametrize("ignore_zeros", [False, True])
def test_quantiles_of_sparse_rows_keep_their_zeros(ignore_zeros):
    rows = sparse.csr_matrix(smooth(80, 0).clip(lower=0).to_numpy())
    step = pre.QuantileTransformer(
        n_quantiles=20, output_distribution="normal", ignore_implicit_zeros=ignore_zeros
    )
    assert_same(make_pipeline(step, TruncatedSVD(random_state=0)).fit(rows), rows)


@pytest.mark.parametrize(
    "step",
    [
        SelectKBest(f_regression, k=5),
        TruncatedSVD(random_state=0),
        pre.Binarizer(),
        LatentDirichletAllocation(3, max_iter=2, random_state=0),
    ],
    ids=lambda step: type(step).__name__,
)
def test_after_word_counts(step):
    notes, test = (t.depot.str.replace(" ", "") + " by " + t.channel for t in (X, TEST))
    assert_same(make_pipeline(CountVectorizer(), step, Ridge()).fit(notes, Y), notes, test)


@pytest.mark.parametrize("method", ["yeo-johnson", "box-cox"])
def test_powers_at_which_the_formula_changes(method):
    rows = smooth(50, 0) if method == "yeo-johnson" else np.exp(smooth(50, 0))
    step = pre.PowerTransformer(method, standardize=False).fit(rows)
    step.lambdas_ = np.array([0.0, 2.0, -3.0])
    assert_same(step, rows)


def test_a_power_that_flattens_a_column_far_from_zero():
    rows = 200 + np.exp(smooth(100, 0)) * 20
    step = pre.PowerTransformer().fit(rows)
    assert step.lambdas_.min() < -2
    assert_same(step, rows)


@settings(max_examples=15)
@given(
    st.lists(st.integers(-4, 4), min_size=2, max_size=30),
    st.sampled_from(
        [
            pre.QuantileTransformer(n_quantiles=12),
            pre.KBinsDiscretizer(9, encode="ordinal"),
            pre.SplineTransformer(knots="quantile"),
        ]
    ),
)
def test_any_pattern_of_ties(cells, step):
    sample = np.array(cells, float)[:, None]
    assert_same(step.fit(sample), sample, np.arange(-5, 5, 0.25)[:, None])


@pytest.mark.parametrize(
    ("step", "cell"),
    [
        (pre.PowerTransformer("box-cox"), 0.0),
        (pre.SplineTransformer(extrapolation="error"), 1e6),
        (pre.KBinsDiscretizer(), np.nan),
        (pre.QuantileTransformer(n_quantiles=10), np.inf),
        (IsotonicRegression(out_of_bounds="raise"), 1e6),
        (SkewedChi2Sampler(n_components=3), -1.0),
        (AdditiveChi2Sampler(), -0.1),
        (PCA(), np.nan),
        (SelectKBest(f_regression, k=1), np.nan),
    ],
    ids=lambda part: type(part).__name__,
)
def test_a_row_that_the_original_rejects_is_rejected(step, cell):
    sample = X[["price"]]
    model = assert_same(step.fit(sample, Y), sample, methods="transform")
    bad = pd.DataFrame({"price": [5.0, cell]})
    with pytest.raises(ValueError):
        step.transform(bad)
    with pytest.raises(tabonnx.InputError, match="column 'price', row 1"):
        model.transform(bad)
    with pytest.raises(InvalidArgument, match="a row is rejected"):
        run_bare(model.proto, bad)


def test_a_gap_that_passes_through_is_blamed_on_its_own_column():
    pipeline = make_pipeline(pre.QuantileTransformer(n_quantiles=10), Ridge()).fit(X[NUMBERS], Y)
    with pytest.raises(tabonnx.InputError, match="column 'weight', row 0"):
        tabonnx.convert(pipeline, X[NUMBERS]).predict(X.assign(weight=np.nan))


def test_a_selector_with_pandas_output_reads_only_what_it_keeps():
    step = SelectKBest(f_regression, k=1).set_output(transform="pandas").fit(X[NUMBERS], Y)
    model = assert_same(step, X[NUMBERS], TEST[NUMBERS])
    # From 1.10, it checks the columns that it drops for gaps.
    read = list(step.get_feature_names_out()) if SKLEARN_VERSION < (1, 10) else NUMBERS
    assert [port.name for port in model.proto.graph.input] == read


@pytest.mark.parametrize(
    "imputer",
    [KNNImputer(), KNNImputer(weights="distance"), IterativeImputer(max_iter=3)],
    ids=repr,
)
@pytest.mark.parametrize("gaps", [0.0, 0.4])
def test_imputers_on_batches_with_and_without_gaps(imputer, gaps):
    sample = smooth(150, 0, gaps=0.1)
    pipeline = make_pipeline(pre.StandardScaler(), imputer, forest()).fit(sample, Y)
    model = assert_same(pipeline, sample, smooth(60, 1, gaps))
    assert model.predict(sample[:0]).shape == (0,)


def test_knn_imputer_rejects_a_tie_only_if_it_changes_the_answer():
    sample = pd.DataFrame({"key": [0.0, 2, 10, 12, 30], "value": [1.0, 2, 7, 7, 9]})
    imputer = KNNImputer(n_neighbors=1).fit(sample)
    model = assert_same(imputer, sample, pd.DataFrame({"key": [0.5, 11], "value": np.nan}))
    with pytest.raises(tabonnx.InputError, match="tied"):
        model.transform({"key": 1.0, "value": np.nan})


@pytest.mark.parametrize(
    "model", [Ridge(), KNeighborsRegressor(3, weights="distance", metric="precomputed")], ids=repr
)
def test_a_neighbour_graph_before_a_model(model):
    sample = smooth(150, 0)
    assert_same(make_pipeline(KNeighborsTransformer(), model).fit(sample, Y), sample, smooth(40, 1))


@pytest.mark.parametrize(
    "labels", [X.channel, X.units, X.units > 3, X.channel.replace("shop", "web")]
)
@pytest.mark.parametrize(
    "step", [pre.LabelEncoder(), pre.LabelBinarizer(), pre.LabelBinarizer(neg_label=-1)], ids=repr
)
def test_label_encoders(step, labels):
    assert_same(step.fit(labels), labels)
