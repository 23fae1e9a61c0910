"""Discriminant analysis and nearest centroids."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.neighbors import NearestCentroid

from tabonnx import Column, Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.classifiers import best_label, logit_probabilities
from tabonnx_converters.sklearn import pairwise
from tabonnx_converters.sklearn.linear_models import linear_classifier
from tabonnx_converters.sklearn.quadratic_forms import whitened_squares


@converter(LinearDiscriminantAnalysis)
def linear_discriminant(model: Any, X: Frame) -> dict[str, Any]:
    def transform() -> Frame:
        centred = X.finite() - model.xbar_ if model.solver == "svd" else X.finite()
        return centred @ model.scalings_[:, : model._max_components]

    methods = linear_classifier(model, X)
    chances = logit_probabilities(methods["decision_function"])
    return {**methods, "predict_proba": chances, "transform": transform}


@converter(QuadraticDiscriminantAnalysis)
def quadratic_discriminant(model: Any, X: Frame) -> dict[str, Any]:
    whiteners = [turn * scale**-0.5 for turn, scale in zip(model.rotations_, model.scalings_)]
    volumes = np.array([np.log(scale).sum() for scale in model.scalings_])
    squares = whitened_squares(X.finite(), model.means_, whiteners)
    return _from_scores(model, -0.5 * (squares + volumes) + np.log(model.priors_))


@converter(NearestCentroid)
def nearest_centroid(model: Any, X: Frame) -> dict[str, Any]:
    X, metric = X.finite(), pairwise.metric_name(model.metric)
    spread = np.where(model.within_class_std_dev_ == 0, 1, model.within_class_std_dev_)
    scaled = X.as_float(np.float64) / spread
    distances = pairwise.distances(scaled, model.centroids_ / spread, metric)
    methods = _from_scores(model, 2.0 * np.log(model.class_prior_) - distances * distances)
    if np.isclose(model.class_prior_, 1 / len(model.classes_)).all():
        nearest = pairwise.nearest(X, model.centroids_, metric)
        methods["predict"] = Column.from_labels(model.classes_, nearest)
    return methods


def _from_scores(model: Any, scores: Value) -> dict[str, Any]:
    columns = graph.columns_of(scores)
    return {
        "decision_function": columns[1] - columns[0] if len(columns) == 2 else scores,
        "predict": best_label(model.classes_, scores),
        "predict_proba": graph.softmax(scores),
    }
