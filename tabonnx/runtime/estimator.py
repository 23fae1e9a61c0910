"""What scikit-learn expects of a fitted estimator, without importing it."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np

from tabonnx.errors import MethodError
from tabonnx.metadata import Metadata, decode_labels


class FrozenEstimator:
    """Fitting and cloning change nothing, so it can stand in a pipeline or before a scorer."""

    metadata: Metadata

    @cached_property
    def classes_(self) -> Any:
        if self.metadata.classes is None:
            raise MethodError("This model is not a classifier, so it has no classes_.")
        return decode_labels(self.metadata.classes)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if self.metadata.columns is None:
            raise MethodError(
                "This model was converted from an array, whose columns have no names."
            )
        return np.array(self.metadata.columns, object)

    @property
    def n_features_in_(self) -> int:
        columns = self.metadata.columns
        return len(columns) if columns else sum(f.width or 1 for f in self.metadata.inputs)

    @property
    def get_feature_names_out(self) -> Any:
        """Called as a method, it gives the names of the columns of `transform`."""
        layout = self.metadata.methods.get("transform")
        names = layout and (layout.columns or self.metadata.feature_names_out)
        if not names:
            raise MethodError("This model has no transform with named columns.")
        return lambda input_features=None: np.array([str(name) for name in names], object)

    def fit(self, X: Any = None, y: Any = None, **_: Any) -> Self:
        """Does nothing: the model is already fitted."""
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {}

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        kind = self.metadata.estimator_type
        return utils.Tags(
            estimator_type=kind,
            target_tags=utils.TargetTags(required=False),
            transformer_tags=utils.TransformerTags()
            if "transform" in self.metadata.methods
            else None,
            classifier_tags=utils.ClassifierTags() if kind == "classifier" else None,
            regressor_tags=utils.RegressorTags() if kind == "regressor" else None,
            input_tags=utils.InputTags(allow_nan=True, string=True, categorical=True),
        )
