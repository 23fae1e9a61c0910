"""Methods that the user has replaced, on an instance, in a subclass or in a library's own class.

A converter knows only what its library's methods do, so scoring must go through none of these.
"""

from __future__ import annotations

import dis
import inspect
import sys
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from itertools import pairwise
from types import CodeType, FrameType, FunctionType
from typing import Any

import numpy as np

from tabonnx.errors import ConversionError
from tabonnx.registry.converters import METHODS, converted_packages, custom_base
from tabonnx.registry.user_code import SCALARS, is_library, nested_code, package_of

# Scoring calls these, and they do not change its numbers.
_HARMLESS = {"get_params", "get_feature_names_out", "_more_tags", "_get_tags", "_validate_params"}
_SCORING_SPECIALS = ("__call__", "__getattribute__", "__getitem__")


@dataclass(frozen=True)
class _Override:
    owner: Any
    name: str
    code: CodeType | None
    takes_self: bool


def replaced_on_instance(model: Any) -> list[str]:
    """The methods that attributes of `model` hide."""
    own = getattr(model, "__dict__", {})
    return [n for n, value in own.items() if callable(value) and _is_method(type(model), n)]


def has_replaced_scoring(model: Any) -> bool:
    return any(name in METHODS for name in replaced_on_instance(model))


def require_no_overrides(
    model: Any,
    method: Callable[..., Any],
    run: Callable[[], Any],
    converted: Container[int] | None,
) -> None:
    """`run` calls the library's `method` of `model`.

    Its members are looked at too, except those whose ids are `converted`, or all if that is None.
    """
    by_class: dict[type, dict[str, Any]] = {}
    members = [] if converted is None else _members(model, converted)
    found = [override for own in (model, *members) for override in _overrides(own, by_class)]
    if not found:
        return
    called, reachable = _codes_called(run), _names_reached(model, method)
    for override in found:
        is_own = override.owner is model
        owner = id(override.owner) if override.takes_self else None
        ran = (override.code, owner) in called or (override.code is None and not is_own)
        if ran or (is_own and override.name in reachable):
            whose = "its" if is_own else f"its {type(override.owner).__name__}'s"
            raise ConversionError(
                f"scoring goes through {whose} method `{override.name}`, which was replaced with "
                "other code. Do that work in a step of its own, or declare a @tabonnx.converter."
            )


def _overrides(model: Any, by_class: dict[type, dict[str, Any]]) -> Iterator[_Override]:
    cls = type(model)
    if cls not in by_class:
        by_class[cls] = _replaced_in_class(cls)
    for name, function in by_class[cls].items():
        yield _Override(model, name, function.__code__, function.__code__.co_argcount > 0)
    for name in replaced_on_instance(model):
        code = getattr(inspect.unwrap(vars(model)[name]), "__code__", None)
        yield _Override(model, name, code, False)


def _replaced_in_class(cls: type) -> dict[str, Any]:
    """The user's functions that stand where a converted class has, or had, a method."""
    trusted = custom_base(cls) or object
    known = [c for c in cls.__mro__ if issubclass(trusted, c) or _is_converted(c.__module__)]
    found = {}
    for base in reversed(cls.__mro__):
        for name, member in vars(base).items():
            function = getattr(member, "__func__", getattr(member, "fn", member))
            if type(function) is not FunctionType or _is_harmless(name):
                continue
            function = inspect.unwrap(function, stop=lambda f: not _is_converted(_module_of(f)))
            if type(function) is not FunctionType or _is_converted(_module_of(function)):
                continue
            if base in known:  # a package that patches a library, as for logging, is trusted
                is_patch = _is_converted(base.__module__) and not issubclass(trusted, base)
                replaces = is_patch and "-packages" not in function.__code__.co_filename
            else:
                replaces = any(_is_method(parent, name) for parent in known)
            if replaces:
                found[name] = function
    return found


def _is_harmless(name: str) -> bool:
    return name in _HARMLESS or (name.startswith("__") and name not in _SCORING_SPECIALS)


def _module_of(function: Any) -> str:
    return getattr(function, "__globals__", {}).get("__name__", "builtins")


def _is_converted(module: str) -> bool:
    return is_library(module) or package_of(module) in (*converted_packages(), "skl2onnx")


def _is_method(cls: type, name: str) -> bool:
    member = inspect.getattr_static(cls, name, None)
    return isinstance(member, FunctionType | staticmethod | classmethod) or hasattr(member, "fn")


def _members(model: Any, converted: Container[int]) -> Iterator[Any]:
    """The objects that `model` holds, at any depth."""
    pending, seen = [*getattr(model, "__dict__", {}).values()], {id(model)}
    while pending:
        value = pending.pop()
        if type(value) in SCALARS or id(value) in seen or id(value) in converted:
            continue
        seen.add(id(value))
        if isinstance(value, dict | list | tuple | np.ndarray):
            items = value.values() if isinstance(value, dict) else getattr(value, "flat", value)
            is_plain = isinstance(value, np.ndarray) and value.dtype != object
            pending += [] if is_plain else [item for item in items if type(item) not in SCALARS]
        elif not isinstance(value, type | FunctionType) and not inspect.ismodule(value):
            if hasattr(value, "__dict__") and package_of(type(value).__module__) != "pandas":
                yield value
                pending += vars(value).values()


def _codes_called(run: Callable[[], Any]) -> set[tuple[CodeType | None, int | None]]:
    """Each function that runs, alone and with the id of its first argument."""
    from joblib import parallel_config

    called: set[tuple[CodeType | None, int | None]] = set()

    def note(frame: FrameType, event: str, argument: Any) -> None:
        if event == "call":
            code = frame.f_code
            first = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
            called.update([(code, None), (code, id(first))])

    previous = sys.getprofile()
    with parallel_config(backend="sequential"):
        sys.setprofile(note)
        try:
            run()
        finally:
            sys.setprofile(previous)
    return called


def _names_reached(model: Any, method: Callable[..., Any]) -> set[str]:
    """What the library's code calls on `self` from `method` on, even in a branch not yet taken."""
    names: set[str] = set()
    pending = [method]
    while pending:
        code = getattr(inspect.unwrap(pending.pop()), "__code__", None)
        for own in nested_code(code) if code else ():
            for load, use in pairwise(dis.get_instructions(own)):
                is_self = load.argval == "self" or (
                    type(load.argval) is tuple and load.argval[-1:] == ("self",)
                )
                if is_self and use.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                    if use.argval not in names and _is_method(type(model), use.argval):
                        names.add(use.argval)
                        pending.append(getattr(type(model), use.argval))
    return names
