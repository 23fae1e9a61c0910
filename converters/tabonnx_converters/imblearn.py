"""imbalanced-learn: samplers act only in fitting, so scoring passes them by."""

from __future__ import annotations

from typing import Any

from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.pipeline import Pipeline

from tabonnx import Frame, converter
from tabonnx_converters.sklearn.composition import chain
from tabonnx_converters.sklearn.trees import forest

converter(BalancedRandomForestClassifier)(forest)


@converter(Pipeline)
def pipeline(model: Pipeline, X: Frame) -> dict[str, Any]:
    steps = [(name, None if hasattr(step, "fit_resample") else step) for name, step in model.steps]
    return chain(steps, X)
