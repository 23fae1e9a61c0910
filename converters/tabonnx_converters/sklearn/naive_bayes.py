"""Naive Bayes."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import naive_bayes

from tabonnx import Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.classifiers import best_label
from tabonnx_converters.sklearn.quadratic_forms import scaled_squares
from tabonnx_converters.tensors import total


@converter(naive_bayes.GaussianNB)
def gaussian(model: Any, X: Frame) -> dict[str, Any]:
    X.finite()
    norms = np.array([-0.5 * np.sum(np.log(2.0 * np.pi * var)) for var in model.var_])
    likelihoods = norms - 0.5 * scaled_squares(X, model.theta_, model.var_)
    with np.errstate(divide="ignore"):
        return _posterior(model, likelihoods + np.log(model.class_prior_))


@converter(naive_bayes.MultinomialNB, naive_bayes.ComplementNB)
def multinomial(model: Any, X: Frame) -> dict[str, Any]:
    has_prior = not isinstance(model, naive_bayes.ComplementNB) or len(model.classes_) == 1
    prior = model.class_log_prior_ if has_prior else 0.0
    return _posterior(model, graph.linear(X.finite().values, model.feature_log_prob_.T, prior))


@converter(naive_bayes.BernoulliNB)
def bernoulli(model: Any, X: Frame) -> dict[str, Any]:
    X = X.finite()
    if model.binarize is not None:
        X = X.map(lambda x: (x > model.binarize).astype(np.float64))
    absent = np.log(1 - np.exp(model.feature_log_prob_))
    weights, bias = model.feature_log_prob_ - absent, model.class_log_prior_ + absent.sum(axis=1)
    return _posterior(model, graph.linear(X.values, weights.T, bias))


@converter(naive_bayes.CategoricalNB)
def categorical(model: Any, X: Frame) -> dict[str, Any]:
    terms = []
    for x, table in zip(X.finite().values, model.feature_log_prob_):
        count = table.shape[1]
        graph.reject((x <= -1) | (x >= count), "the category was not seen in fitting")
        # A rejected row is still computed, so its code must be in range too.
        terms.append(graph.take(table.T, graph.clip(x.astype(np.int64), 0, count - 1)))
    return _posterior(model, total(terms) + model.class_log_prior_)


def _posterior(model: Any, joint: Value) -> dict[str, Any]:
    return {
        "predict": best_label(model.classes_, joint),
        "predict_proba": graph.exp(joint - graph.logsumexp(joint, keepdims=True)),
    }
