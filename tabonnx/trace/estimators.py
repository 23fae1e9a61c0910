"""Fitted estimators that traced code calls: `self.scaler_.transform(X)`, `super().predict(X)`."""

from __future__ import annotations

import copy
import inspect
from dataclasses import replace
from typing import Any

from tabonnx.errors import ConversionError
from tabonnx.registry import METHODS, apply, as_left
from tabonnx.registry.converters import converters_for
from tabonnx.registry.originals import call_original
from tabonnx.registry.overrides import (
    has_replaced_scoring,
    replaced_on_instance,
    require_no_overrides,
)
from tabonnx.registry.user_code import is_library
from tabonnx.trace.refusals import refuse, stop
from tabonnx.trace.values import Data, Deferred, data_like, only_on


def undecorated(function: Any) -> Any:
    """Without the wrappers that scikit-learn and other libraries put around a method."""
    while hasattr(function, "__wrapped__") and _is_librarys(function):
        function = function.__wrapped__
    return function


def _is_librarys(function: Any) -> bool:
    return is_library(getattr(function, "__globals__", {}).get("__name__", "builtins"))


def has_own_code(model: Any) -> bool:
    """Whether a scoring method of `model` is Python code from outside the core libraries."""
    methods = [getattr(model, name, None) for name in METHODS]
    return has_replaced_scoring(model) or any(
        not _is_librarys(undecorated(getattr(m, "__func__", m))) for m in methods if m
    )


def has_converter(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether this is a scoring method on one table that is converted, and not traced into."""
    model, method, given = _parts(function, args)
    if model is None or len(given) != 1 or any(value is not None for value in kwargs.values()):
        return False
    if type(model).__module__.startswith(("pandas", "numpy")):
        return False
    plain = undecorated(getattr(function, "__func__", function))
    return _is_librarys(plain) or bool(converters_for(_definer(model, method, function)))


def convert(function: Any, args: tuple[Any, ...]) -> Any:
    model, method, (given,) = _parts(function, args)
    if isinstance(given, Deferred):
        given.refuse()
    if not isinstance(given, Data):
        refuse(f"{type(model).__name__}.{method} is given one row at a time.", "Give it the table.")
    definer, replaced = _definer(model, method, function), replaced_on_instance(model)
    try:
        if definer is not type(model) or replaced:
            plain = getattr(definer, method)
            require_no_overrides(model, plain, lambda: plain(model, given.example.copy()), None)
            model = copy.copy(model)
            model.__class__ = definer
            for name in replaced:
                del vars(model)[name]
        with only_on(given.kept):
            frame = replace(given.to_frame(), example=given.example.copy())
            result = apply(model, frame, method, name=type(model).__name__.lower())
    except ConversionError as error:
        stop(error)
    if (left := as_left(frame)) is not frame:
        given.become(data_like(given.example, left, given))
    if isinstance(result, list):
        return [data_like(part.example, part, given) for part in result]
    return data_like(result.example, result, given)


def has_set_output(function: Any, args: tuple[Any, ...]) -> bool:
    model, method, _ = _parts(function, args)
    return method == "transform" and bool(getattr(model, "_sklearn_output_config", None))


def as_configured(function: Any, args: tuple[Any, ...], result: Data) -> Data:
    """The result of a traced `transform`, in the container that `set_output` asks for."""
    model, method, given = _parts(function, args)
    return data_like(call_original(model, method, given[0].example), result.columns, result)


def _parts(function: Any, args: tuple[Any, ...]) -> tuple[Any, str, tuple[Any, ...]]:
    """The estimator, the name of the method and the other arguments; no estimator if none."""
    name = getattr(function, "__name__", "")
    if name in METHODS and inspect.ismethod(function):
        return function.__self__, name, args
    if name in METHODS and inspect.isfunction(function) and args and hasattr(type(args[0]), "fit"):
        return args[0], name, args[1:]
    return None, name, args


def _definer(model: Any, method: str, function: Any) -> type:
    """The class of `model`, or the parent, whose `method` is `function`."""
    wanted = inspect.unwrap(getattr(function, "__func__", function))
    owners = [c for c in type(model).__mro__ if inspect.unwrap(getattr(c, method, c)) is wanted]
    converted = [cls for cls in owners if converters_for(cls) or is_library(cls.__module__)]
    return next(iter(converted or owners), type(model))
