"""Gaussian processes."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor, _gpc

from tabonnx import Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.classifiers import best_label, both_classes
from tabonnx_converters.sklearn import noisy_answers
from tabonnx_converters.sklearn.kernels import covariance, variance
from tabonnx_converters.sklearn.members import as_array, delegated


@converter(GaussianProcessRegressor)
def process_regressor(model: Any, X: Frame) -> dict[str, Any]:
    means = covariance(model.kernel_, X.finite(), model.X_train_) @ model.alpha_
    means = noisy_answers.kernel_sums(means, model.kernel_, model.X_train_, model.alpha_)
    return {"predict": means * model._y_train_std + model._y_train_mean}


@converter(GaussianProcessClassifier)
def process_classifier(model: Any, X: Frame) -> dict[str, Any]:
    return delegated(model.base_estimator_, as_array(X))


@converter(_gpc._BinaryGaussianProcessClassifierLaplace)
def binary_process_classifier(model: Any, X: Frame) -> dict[str, Any]:
    X = X.finite()
    similarities = covariance(model.kernel_, X, model.X_train_)
    mean = similarities @ (model.y_train_ - model.pi_)
    return {
        "predict": best_label(model.classes_, mean),
        "predict_proba": partial(_probabilities, model, X, similarities, mean),
    }


def _probabilities(model: Any, X: Frame, similarities: Value, mean: Value) -> list[Value]:
    """The mean of the logistic function, which scikit-learn writes as five error functions."""
    explained = similarities @ solve_triangular(model.L_, np.diag(model.W_sr_), lower=True).T
    spread = variance(model.kernel_, X) - graph.reduce_sum(explained * explained)
    rates, weights = _gpc.LAMBDAS.ravel(), _gpc.COEFS.ravel()
    widths = graph.sqrt(1.0 + graph.unsqueeze(spread, 1) * (2 * rates**2))
    errors = graph.erf(graph.unsqueeze(mean, 1) * rates / widths)
    return both_classes(errors @ (weights / 2) + 0.5 * weights.sum())
