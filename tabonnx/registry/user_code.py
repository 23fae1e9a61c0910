"""Telling the user's code from a library's, and finding the objects that it can reach."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

_LIBRARIES = {"numpy", "pandas", "scipy", "sklearn", "pyarrow", "tabonnx", *sys.stdlib_module_names}
_LIBRARIES |= {"xgboost", "lightgbm", "catboost"}
SCALARS = frozenset([str, int, float, bool, bytes, type(None)])
COLLECTIONS = list | tuple | set | frozenset | deque


def is_library(module: str | None) -> bool:
    """Whether a module's code is known from the tracer's table, and so is never traced into."""
    return package_of(module) in _LIBRARIES


def package_of(module: str | None) -> str:
    return (module or "").partition(".")[0]


def is_users_function(function: Any) -> bool:
    return type(function) is FunctionType and not is_library(function.__globals__.get("__name__"))


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """`code`, and that of the functions and comprehensions inside it."""
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from nested_code(inner)


def names_in(code: CodeType) -> list[str]:
    """The globals and attributes that it mentions."""
    return list(dict.fromkeys(name for own in nested_code(code) for name in own.co_names))


def parts_of(value: Any) -> Iterator[tuple[Any, Any, Any]]:
    """What an object holds, as (holder, key, part). The holder is None if the part is fixed.

    A holder is a dict, or an object of which the key is an attribute. Libraries' objects are shut.
    """
    kind = type(value)
    if issubclass(kind, dict):
        yield from ((value, key, part) for key, part in value.items())
    elif issubclass(kind, COLLECTIONS):
        yield from ((None, i, part) for i, part in enumerate(value))
    elif is_users_function(value):
        yield from _parts_of_function(value)
    elif kind in _WRAPPED:
        yield from ((None, name, getattr(value, name)) for name in _WRAPPED[kind])
    elif issubclass(kind, type):
        for base in value.__mro__:
            own = {} if is_library(base.__module__) else vars(base)
            yield from (
                (base, name, part) for name, part in own.items() if name not in _ABOUT_A_CLASS
            )
    elif kind is SimpleNamespace or not is_library(kind.__module__):
        own = getattr(value, "__dict__", {})
        yield from ((own, name, part) for name, part in own.items())
        for name in getattr(kind, "__slots__", ()):
            with suppress(AttributeError):
                yield value, name, getattr(value, name)
        yield None, "__class__", kind
    elif callable(value) and hasattr(value, "cache_info"):
        yield None, "__wrapped__", value.__wrapped__


_WRAPPED: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"),
    partial: ("func", "args", "keywords"),
    property: ("fget",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    np.vectorize: ("pyfunc",),
}
_ABOUT_A_CLASS = {"__doc__", "__module__", "__firstlineno__", "__static_attributes__"}


def _parts_of_function(function: FunctionType) -> Iterator[tuple[Any, Any, Any]]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it is empty
            yield cell, "cell_contents", cell.cell_contents
    for name in ("__defaults__", "__kwdefaults__", "__dict__"):
        yield None, name, getattr(function, name)
    names = names_in(function.__code__)
    pending, seen = [function.__globals__], set()
    while pending:
        scope = pending.pop()
        for name in filter(scope.__contains__, names):
            part = scope[name]
            if type(part) is not ModuleType:
                yield scope, name, part
            elif not is_library(part.__name__) and part not in seen:
                seen.add(part)
                pending.append(vars(part))
