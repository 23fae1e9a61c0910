"""Calling the model that is being converted."""

from __future__ import annotations

from typing import Any

import pandas as pd

from tabonnx.frame.samples import dict_vectorizer_of
from tabonnx.frame.source import rows_of
from tabonnx.registry.converters import METHODS, converters_for
from tabonnx.registry.process_state import quietly


def is_function(model: Any) -> bool:
    return callable(model) and not any(hasattr(model, method) for method in METHODS)


def kind_of(model: Any) -> str:
    return getattr(model, "__name__", None) or type(model).__name__


def available_methods(model: Any) -> list[str]:
    return ["transform"] if is_function(model) else [m for m in METHODS if hasattr(model, m)]


def default_methods(model: Any) -> list[str]:
    available = available_methods(model)
    if "predict" in available:
        return [method for method in available if method != "transform"]
    return ["transform"] if "transform" in available else available[-1:]


def refuses_method(model: Any, method: str, sample: Any) -> bool:
    """A wrapper may have a method that only says that the model inside it lacks one."""
    try:
        call_original(model, method, rows_of(sample, slice(2)))
    except Exception as error:
        return isinstance(error, AttributeError | NotImplementedError) and method in str(error)
    return False


def is_list_of_arrays(result: Any) -> bool:
    """As a model of several targets gives; a list of labels is one column."""
    return isinstance(result, list) and all(getattr(part, "ndim", 0) for part in result)


def call_original(model: Any, method: str, data: Any) -> Any:
    """On a copy, since a step may write to its input, and without its warnings about probes."""
    if isinstance(data, pd.DataFrame) and dict_vectorizer_of(model):
        data = data.to_dict("records")
    data = data.copy() if hasattr(data, "copy") else data
    references = [entry.reference for entry in converters_for(type(model)) if entry.reference]
    with quietly():
        if references:
            return references[0](model, method, data)
        return model(data) if is_function(model) else getattr(model, method)(data)
