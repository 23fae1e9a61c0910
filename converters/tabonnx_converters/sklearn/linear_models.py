"""Linear models and GLMs."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn import linear_model, svm

from tabonnx import Column, Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.classifiers import best_label, both_classes, logit_probabilities

_REGRESSORS = """
    ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso LassoCV
    LassoLars LassoLarsCV LassoLarsIC LinearRegression MultiTaskElasticNet MultiTaskElasticNetCV
    MultiTaskLasso MultiTaskLassoCV OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV
    PassiveAggressiveRegressor QuantileRegressor Ridge RidgeCV SGDRegressor TheilSenRegressor
"""
_FLOAT32_UNDERFLOW = -float(np.log(np.finfo(np.float32).max))  # the score at which `expit` gives 0
_MARGIN_CLASSIFIERS = "PassiveAggressiveClassifier Perceptron"


def _classes(names: str) -> list[type]:
    """Some are due to leave scikit-learn."""
    return [getattr(linear_model, name) for name in names.split() if hasattr(linear_model, name)]


def linear_scores(model: Any, X: Frame) -> Value:
    """`X @ coef_.T + intercept_`; `[N]` if there is one output."""
    coef = model.coef_.toarray() if hasattr(model.coef_, "toarray") else np.asarray(model.coef_)
    weights = coef[0] if coef.ndim == 2 and len(coef) == 1 else coef.T
    return graph.linear(X.finite().values, weights, model.intercept_)


@converter(*_classes(_REGRESSORS), svm.LinearSVR)
def linear_regressor(model: Any, X: Frame) -> dict[str, Any]:
    return {"predict": linear_scores(model, X)}


@converter(
    linear_model.PoissonRegressor, linear_model.GammaRegressor, linear_model.TweedieRegressor
)
def generalized_linear_model(model: Any, X: Frame) -> dict[str, Any]:
    return {"predict": inverse_link(model._base_loss.link, linear_scores(model, X))}


def inverse_link(link: Any, scores: Value) -> Value:
    """Of a regression loss."""
    return {"IdentityLink": scores, "LogLink": graph.exp(scores)}[type(link).__name__]


@converter(*_classes(_MARGIN_CLASSIFIERS), svm.LinearSVC)
def linear_classifier(model: Any, X: Frame) -> dict[str, Any]:
    scores = linear_scores(model, X)
    return {"decision_function": scores, "predict": best_label(model.classes_, scores)}


@converter(linear_model.LogisticRegression, linear_model.LogisticRegressionCV)
def logistic_regression(model: Any, X: Frame) -> dict[str, Any]:
    methods = linear_classifier(model, X)
    one_vs_rest = getattr(model, "multi_class", None) == "ovr" or model.solver == "liblinear"
    scores = methods["decision_function"]
    chances = (
        _one_vs_rest_logistic(model, X, scores) if one_vs_rest else logit_probabilities(scores)
    )
    return {**methods, "predict_proba": chances}


@converter(linear_model.SGDClassifier)
def sgd_classifier(model: Any, X: Frame) -> dict[str, Any]:
    methods = linear_classifier(model, X)
    scores = methods["decision_function"]
    if model.loss == "modified_huber":
        return {**methods, "predict_proba": _shares((graph.clip(scores, -1, 1) + 1) / 2)}
    return {**methods, "predict_proba": _one_vs_rest_logistic(model, X, scores)}


@converter(linear_model.RidgeClassifier, linear_model.RidgeClassifierCV)
def ridge_classifier(model: Any, X: Frame) -> dict[str, Any]:
    if not model._label_binarizer.y_type_.startswith("multilabel"):
        return linear_classifier(model, X)
    scores = linear_scores(model, X)
    flags = [Column.from_labels([0, 1], score > 0) for score in graph.columns_of(scores)]
    return {"decision_function": scores, "predict": flags}


def _one_vs_rest_logistic(model: Any, X: Frame, scores: Value) -> Value | list[Value]:
    chances = graph.expit(scores)
    is_single = model.coef_.dtype == np.float32 and X.as_float().columns[0].dtype == np.float32
    if is_single and len(scores.shape) > 1:
        chances = graph.where(scores < _FLOAT32_UNDERFLOW, 0.0, chances)
    if len(scores.shape) > 1 and _gives_nan_where_all_underflow():
        return chances / graph.reduce_sum(chances, keepdims=True)
    return _shares(chances)


def _gives_nan_where_all_underflow() -> bool:
    """Later versions of scikit-learn give equal shares."""
    far_out = SimpleNamespace(decision_function=lambda X: X - 1e4)
    with np.errstate(invalid="ignore"):
        shares = linear_model.SGDClassifier._predict_proba_lr(far_out, np.zeros((1, 3)))
    return bool(np.isnan(shares).any())


def _shares(chances: Value) -> Value | list[Value]:
    return both_classes(chances) if len(chances.shape) == 1 else graph.normalize_rows(chances)
