"""Transformers over the options that change their results: each agrees, or is listed as refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import cross_decomposition as cross
from sklearn import decomposition as dec
from sklearn import feature_selection as select
from sklearn import kernel_approximation as approx
from sklearn import manifold, neighbors, random_projection
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.cluster import FeatureAgglomeration
from sklearn.ensemble import RandomTreesEmbedding
from sklearn.impute import KNNImputer
from sklearn.impute._iterative import IterativeImputer
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import ParameterGrid
from sklearn.neural_network import BernoulliRBM
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import tabonnx
from support import assert_same
from tabonnx_converters.sklearn.versions import SKLEARN_VERSION

pytestmark = pytest.mark.filterwarnings("ignore")

FITTED_ROWS = 60
_rng = np.random.default_rng(0)
_signed = pd.DataFrame(_rng.normal(size=(120, 4)) @ _rng.normal(size=(4, 4)), columns=[*"abcd"])
_gaps = _signed.mask(_rng.random(_signed.shape) < 0.15)
_ties = pd.DataFrame(
    {
        "count": _rng.poisson(1.5, 120),
        "mostly_zero": _signed.a.clip(lower=0.5).round(1) - 0.5,
        "flag": _signed.b > 0,
        "constant": 2.5,
    }
)
TABLES = {
    "signed": _signed,
    "positive": np.exp(_signed.to_numpy() / 2),
    "gaps": _gaps,
    "empty column": _gaps.assign(b=np.nan).to_numpy(),
    "markers": _gaps.fillna(-99.0),
    "ties": _ties,
    "whole": (_signed * 2).astype(int),
    "float32": _signed.astype(np.float32),
    "array": _signed.to_numpy(),
    "sparse": sparse.csr_matrix(_signed.clip(lower=0).to_numpy()),
    "one column": _signed[["a"]],
    "one float32": _signed[["a"]].astype(np.float32),
    "kernel": _signed.to_numpy() @ _signed.to_numpy()[:FITTED_ROWS].T,
}
_amount = _signed.a + np.sin(_signed.b) + _rng.normal(size=120)
TARGETS = {
    "amount": _amount,
    "amounts": pd.DataFrame({"first": _amount, "second": _signed.c * _amount}),
    "texts": np.array(["low", "mid", "high"])[pd.qcut(_amount, 3, labels=False)],
    "flags": _amount > 0,
    "constant": _amount * 0,
}
KERNELS = ["linear", "poly", "rbf", "sigmoid", "cosine"]
EXTRAPOLATIONS = ["constant", "linear", "continue", "periodic"]
ATOMS = np.linalg.qr(_rng.normal(size=(6, 6)))[0][:, :4]
ATOMS /= np.linalg.norm(ATOMS, axis=1, keepdims=True)


def grid(estimator, /, tables=("signed",), targets=("amount",), **options):
    """One case for each combination, leaving out those with an option that this version lacks."""
    if not options.keys() <= estimator.get_params().keys():
        return []
    return [
        pytest.param(
            clone(estimator).set_params(**chosen),
            table,
            target,
            id="-".join([type(estimator).__name__, *map(_spelt, chosen.items()), table, target]),
        )
        for chosen in ParameterGrid(options)
        for table in tables
        for target in targets
    ]


def _spelt(option):
    return f"{option[0]}={getattr(option[1], '__name__', option[1])}"


AGREE = [
    *grid(pre.Binarizer(), ["ties", "whole", "float32", "sparse"], threshold=[0.0, 0.3]),
    *grid(
        pre.KBinsDiscretizer(),
        ["signed", "ties"],
        encode=["onehot", "ordinal"],
        strategy=["uniform", "quantile", "kmeans"],
    ),
    *grid(pre.KBinsDiscretizer(20, encode="onehot-dense"), ["whole", "float32", "array"]),
    *grid(pre.KBinsDiscretizer(2), dtype=[np.float32]),
    *grid(
        pre.PolynomialFeatures(),
        degree=[2, (2, 3), 5],
        interaction_only=[False, True],
        include_bias=[False, True],
    ),
    *grid(pre.PolynomialFeatures(), ["ties", "float32", "sparse"], degree=[0, 3]),
    *grid(pre.PowerTransformer(), ["gaps", "ties", "float32"], standardize=[False, True]),
    *grid(pre.PowerTransformer("box-cox"), ["positive"], standardize=[False, True]),
    *grid(
        pre.QuantileTransformer(n_quantiles=25),
        ["gaps", "ties", "float32", "empty column"],
        output_distribution=["uniform", "normal"],
    ),
    *grid(pre.QuantileTransformer(), n_quantiles=[1, 2, 1000]),
    *grid(pre.SplineTransformer(6), extrapolation=EXTRAPOLATIONS, degree=[1, 2, 3]),
    *grid(pre.SplineTransformer(degree=0), extrapolation=["continue", "linear"]),
    *grid(pre.SplineTransformer(knots="quantile"), ["ties"], extrapolation=EXTRAPOLATIONS),
    *grid(pre.SplineTransformer(knots=np.outer([-9, 0, 1, 20], [1] * 4), extrapolation="error")),
    *grid(pre.SplineTransformer(30), ["float32", "whole"], include_bias=[False]),
    *grid(pre.SplineTransformer(), sparse_output=[True], extrapolation=["constant", "periodic"]),
    *grid(
        pre.SplineTransformer(), ["gaps"], handle_missing=["zeros"], extrapolation=EXTRAPOLATIONS
    ),
    *grid(pre.KernelCenterer(), ["kernel"]),
    *grid(
        IsotonicRegression(),
        ["one column", "one float32"],
        out_of_bounds=["nan", "clip"],
        increasing=[True, False],
    ),
    *grid(IsotonicRegression(), ["one column"], ["constant"]),
    *grid(dec.PCA(3), ["signed", "whole", "float32"], whiten=[False, True]),
    *grid(dec.PCA(2), ["sparse"]),
    *grid(dec.IncrementalPCA(2), ["signed", "sparse"], whiten=[False, True]),
    *grid(dec.TruncatedSVD(), ["ties", "sparse"]),
    *grid(dec.FastICA(), whiten=[False, "unit-variance", "arbitrary-variance"]),
    *grid(dec.FactorAnalysis(2), rotation=[None, "varimax"]),
    *grid(dec.SparsePCA(2, max_iter=5), ridge_alpha=[0.01, 3.0]),
    *grid(dec.MiniBatchSparsePCA(2, max_iter=5)),
    *grid(dec.KernelPCA(3), ["signed", "sparse"], kernel=KERNELS),
    *grid(dec.KernelPCA(3, kernel="poly", gamma=0.3, degree=2, coef0=0.5)),
    *grid(dec.KernelPCA(3, kernel="precomputed"), ["kernel"]),
    *grid(dec.SparseCoder(ATOMS), transform_n_nonzero_coefs=[None, 3], split_sign=[False, True]),
    *grid(
        dec.SparseCoder(ATOMS, transform_algorithm="threshold"),
        transform_alpha=[None, 0.3],
        positive_code=[False, True],
    ),
    *grid(
        dec.DictionaryLearning(3, alpha=0.5, max_iter=2), transform_algorithm=["omp", "threshold"]
    ),
    *grid(dec.MiniBatchDictionaryLearning(5, max_iter=2, transform_n_nonzero_coefs=2)),
    *grid(
        dec.LatentDirichletAllocation(3, max_iter=3),
        ["ties", "sparse"],
        max_doc_update_iter=[2, 100],
        doc_topic_prior=[None, 1e-7],
    ),
    *grid(cross.PLSRegression(), targets=["amount", "amounts"], scale=[False, True]),
    *grid(cross.PLSCanonical(), targets=["amounts"]),
    *grid(cross.CCA(), targets=["amounts"]),
    *grid(cross.PLSSVD(), targets=["amounts"], scale=[False, True]),
    *grid(random_projection.GaussianRandomProjection(3), ["signed", "float32"]),
    *grid(random_projection.SparseRandomProjection(3), ["signed", "sparse"]),
    *grid(approx.RBFSampler(n_components=20), ["signed", "sparse"], gamma=[0.5, "scale"]),
    *grid(approx.SkewedChi2Sampler(n_components=20), ["positive"], skewedness=[0.1, 1.0]),
    *grid(approx.AdditiveChi2Sampler(), ["ties", "sparse"], sample_steps=[1, 3]),
    *grid(approx.AdditiveChi2Sampler(sample_steps=4, sample_interval=0.3), ["positive"]),
    *grid(approx.PolynomialCountSketch(gamma=0.5, n_components=6), degree=[1, 3], coef0=[0, 2]),
    *grid(approx.PolynomialCountSketch(n_components=5), ["sparse"]),
    *grid(
        approx.Nystroem(n_components=4),
        ["positive"],
        kernel=[*KERNELS, "laplacian", "chi2", "additive_chi2"],
    ),
    *grid(approx.Nystroem("poly", n_components=6, kernel_params={"degree": 2, "gamma": 0.1})),
    *grid(select.VarianceThreshold(), ["ties", "gaps", "sparse", "whole"]),
    *grid(select.SelectKBest(), ["whole"], ["texts"], k=[0, 2, "all"]),
    *grid(select.SelectPercentile(percentile=50), targets=["flags"]),
    *grid(select.GenericUnivariateSelect(param=0.01), targets=["flags"], mode=["fpr", "fwe"]),
    *grid(select.SelectFromModel(DecisionTreeRegressor(random_state=0)), ["gaps"]),
    *grid(select.SequentialFeatureSelector(Ridge(), cv=2)),
    *grid(select.RFE(LogisticRegression()), targets=["texts", "flags"]),
    *grid(select.RFE(DecisionTreeClassifier(random_state=0)), ["gaps"], ["texts"]),
    *grid(select.RFECV(Ridge(), cv=2), ["signed", "array"]),
    *grid(FeatureAgglomeration(), pooling_func=[np.mean, np.median, np.sum, np.min, np.max]),
    *grid(FeatureAgglomeration(1, pooling_func=np.median), ["whole"]),
    *grid(neighbors.NeighborhoodComponentsAnalysis(2, max_iter=3), targets=["flags"]),
    *grid(BernoulliRBM(5, n_iter=2), ["signed", "sparse", "float32"]),
    *grid(RandomTreesEmbedding(4, max_depth=3), ["ties", "gaps"], sparse_output=[False, True]),
    *grid(KNNImputer(), ["gaps"], weights=["uniform", "distance"], n_neighbors=[1, 4, 100]),
    *grid(KNNImputer(add_indicator=True), ["empty column"], keep_empty_features=[False, True]),
    *grid(KNNImputer(missing_values=-99.0), ["markers"]),
    *grid(
        IterativeImputer(max_iter=2),
        ["gaps"],
        estimator=[None, DecisionTreeRegressor(max_depth=2, random_state=0)],
        initial_strategy=["mean", "constant"],
    ),
    *grid(IterativeImputer(max_iter=2, n_nearest_features=2, min_value=-1, max_value=1), ["gaps"]),
    *grid(
        IterativeImputer(max_iter=1, add_indicator=True),
        ["empty column"],
        keep_empty_features=[False, True],
    ),
    *grid(IterativeImputer(missing_values=-99.0), ["markers"], max_iter=[0, 1]),
    *grid(manifold.Isomap(n_neighbors=7, eigen_solver="dense"), p=[1, 2]),
    *grid(manifold.LocallyLinearEmbedding(n_neighbors=7), method=["standard", "ltsa"]),
    *grid(manifold.LocallyLinearEmbedding(n_neighbors=3, reg=0.1), ["array"]),
    *grid(
        neighbors.KNeighborsTransformer(),
        mode=["distance", "connectivity"],
        metric=["minkowski", "manhattan"],
    ),
    *grid(neighbors.RadiusNeighborsTransformer(radius=2.0), mode=["distance", "connectivity"]),
]

# With the words that the refusal must hold.
REFUSED = {
    "iterative solver": [
        *grid(dec.NMF(2, max_iter=5), ["positive"], solver=["cd", "mu"]),
        *grid(dec.MiniBatchNMF(2, max_iter=5), ["positive"]),
        *grid(dec.SparseCoder(ATOMS), transform_algorithm=["lars", "lasso_lars", "lasso_cd"]),
    ],
    "random": grid(IterativeImputer(max_iter=1), ["gaps"], sample_posterior=[True]),
    "Use n_neighbors": grid(manifold.Isomap(n_neighbors=None, radius=20.0)),
    "pooling_func": grid(FeatureAgglomeration(pooling_func=np.std)),
    "Python": [
        *grid(approx.Nystroem(lambda x, y: x @ y, n_components=2)),
        *grid(KNNImputer(weights=lambda distances: 1 / (1 + distances)), ["gaps"]),
    ],
    "4096 components": grid(approx.PolynomialCountSketch(n_components=5000)),
}


def fitted(estimator, table, target):
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    sample, test = TABLES[table][:FITTED_ROWS], TABLES[table][FITTED_ROWS:]
    return estimator.fit(sample.copy(), TARGETS[target][:FITTED_ROWS]), sample, test


@pytest.mark.parametrize(("estimator", "table", "target"), AGREE)
def test_agrees(estimator, table, target):
    constant_spline = isinstance(estimator, pre.SplineTransformer) and table == "ties"
    if SKLEARN_VERSION < (1, 8) and (constant_spline or getattr(estimator, "k", None) == 0):
        pytest.skip("older scikit-learn gives NaN, or another container, in this degenerate case")
    estimator, sample, test = fitted(estimator, table, target)
    methods = ["transform", "predict", "predict_proba", "decision_function"]
    if isinstance(estimator, dec.PCA | dec.FactorAnalysis) and table != "sparse":
        methods.append("score_samples")
    model = assert_same(
        estimator, sample, test, methods=[m for m in methods if hasattr(estimator, m)]
    )
    assert {step.route for step in model.report.steps} == {"tabonnx"}


@pytest.mark.parametrize(
    ("words", "estimator", "table", "target"),
    [pytest.param(words, *case.values, id=case.id) for words in REFUSED for case in REFUSED[words]],
)
def test_is_refused(words, estimator, table, target):
    estimator, sample, _ = fitted(estimator, table, target)
    with pytest.raises(tabonnx.ConversionError, match=f"{type(estimator).__name__}.*{words}"):
        tabonnx.convert(estimator, sample)
