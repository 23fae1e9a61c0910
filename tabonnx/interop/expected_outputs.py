"""The outputs that users of skl2onnx expect of each kind of model: names, shapes and types."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame import Column
from tabonnx.graph import Value
from tabonnx.registry.originals import available_methods, kind_of
from tabonnx.schema import BOOL, FLOAT32, INT64, TEXT


@dataclass(frozen=True)
class Outputs:
    methods: dict[str, str]  # by the name of the output
    classes: np.ndarray | None = None  # of a classifier with one target
    zipmap: bool | str = False
    with_class_labels: bool = False
    labels_are_positions: bool = False
    label_is_vector: bool = False
    scores_both_classes: bool = True  # where decision_function gives one column for two

    @classmethod
    def of(cls, model: Any, options: Mapping[str, Any]) -> Outputs:
        has = available_methods(model)
        if not has:
            raise ConversionError(f"{kind_of(model)} has no method that tabonnx converts.")
        if "predict" not in has or hasattr(last_step(model), "get_support"):
            return cls({"variable": "transform" if "transform" in has else has[-1]})
        if (classes := getattr(model, "classes_", None)) is not None:
            wanted = ["decision_function"] + ["predict_proba"] * (not options.get("raw_scores"))
            scores = [method for method in ("predict_proba", *wanted) if method in has][-1:]
            methods = dict(zip(["label", "probabilities"], ["predict", *scores]))
            if not isinstance(classes, np.ndarray) or classes.ndim != 1:
                return cls(methods)
            kind = type(last_step(model)).__name__
            by_default = "predict_proba" in has or "SVC" not in kind
            zipmap = bool(scores) and options.get("zipmap", by_default)
            return cls(
                methods,
                classes,
                zipmap,
                with_class_labels=bool(options.get("output_class_labels")),
                labels_are_positions=bool(options.get("nocl")),
                label_is_vector=True,
                scores_both_classes=bool(zipmap) or kind != "LinearSVC",
            )
        extra = {"score_samples": "score_samples"} if options.get("score_samples") else {}
        if "predict_proba" in has:
            return cls({"label": "predict", "probabilities": "predict_proba", **extra})
        if "decision_function" in has:
            return cls({"label": "predict", "scores": "decision_function", **extra})
        if "transform" in has and hasattr(last_step(model), "labels_"):
            return cls({"label": "predict", "scores": "transform"}, label_is_vector=True)
        return cls({"variable": "predict"})

    @property
    def first_method(self) -> str:
        return next(iter(self.methods.values()))

    @property
    def labels(self) -> np.ndarray:
        """As a tensor holds them."""
        assert self.classes is not None
        if self.labels_are_positions:
            return np.arange(len(self.classes))
        return self.classes.astype(TEXT if isinstance(self.classes[0], str) else INT64)

    def shaped(self, results: Mapping[str, Sequence[Value]], floats: np.dtype) -> dict[str, Value]:
        """From the tensors of each method. A result of several parts has them numbered."""
        outputs = {}
        for name, method in self.methods.items():
            for i, value in enumerate(results[method]):
                shape = self._label(value) if name == "label" else self._scores(value, floats)
                outputs[f"{name}{i or ''}"] = shape
        if self.zipmap == "columns":
            prefix = "s" if self.labels.dtype == TEXT else "i"
            columns = graph.columns_of(outputs["probabilities"])
            named = {f"{prefix}{label}": column for label, column in zip(self.labels, columns)}
            return {"output_label": outputs["label"], **named}
        if self.with_class_labels:
            outputs["class_labels"] = graph.constant(self.labels)
        return outputs

    def _label(self, label: Value) -> Value:
        if self.labels_are_positions:
            label = Column.of(label).index_of(self.classes)  # type: ignore[arg-type]
        label = label if label.dtype == TEXT else label.astype(INT64)
        return label if self.label_is_vector else _as_matrix(label)

    def _scores(self, scores: Value, floats: np.dtype) -> Value:
        if self.classes is not None and len(scores.shape) == 1:
            scores = graph.matrix([-scores, scores] if self.scores_both_classes else [scores])
        if self.zipmap and scores.shape[1] != len(self.labels):
            raise ConversionError("Its scores are not one for each class. Pass zipmap=False.")
        if scores.dtype.kind == "f" or scores.dtype == BOOL:
            scores = scores.astype(FLOAT32 if self.zipmap is True else floats)
        return _as_matrix(scores)


def last_step(model: Any) -> Any:
    model = getattr(model, "best_estimator_", model)
    return last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def _as_matrix(value: Value) -> Value:
    return graph.unsqueeze(value, 1) if len(value.shape) == 1 else value
