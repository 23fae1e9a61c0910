"""Which converter serves which class."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, NoReturn, TypeVar

from tabonnx.frame import Frame

METHODS = ("predict", "predict_proba", "decision_function", "score_samples", "transform")

Convert = Callable[[Any, Frame], Any]
Reference = Callable[[Any, str, Any], Any]
F = TypeVar("F", bound=Convert)


@dataclass(frozen=True)
class Converter:
    convert: Convert
    reference: Reference | None

    @property
    def built_in(self) -> bool:
        return getattr(self.convert, "__module__", "").startswith("tabonnx_converters.")

    @property
    def only_refuses(self) -> bool:
        """It is there to say why a class cannot be converted."""
        return getattr(self.convert, "__annotations__", {}).get("return") in ("NoReturn", NoReturn)


_built_in: dict[type, Converter] = {}
_custom: dict[type, Converter] = {}


def converter(*classes: type, reference: Reference | None = None) -> Callable[[F], F]:
    """Declare `function(estimator, X)` as the converter of these classes.

    It returns the result of `transform`, or a dict with a result for each method that it covers.
    A result is anything that `Frame.of` takes, a list of frames, or a function that gives one
    when its method is wanted. `reference(model, method, data)` calls the original, for a class
    whose methods do not take a DataFrame.
    """
    if not classes or not all(isinstance(cls, type) for cls in classes):
        raise TypeError("Name the classes to convert, as in @converter(MyScaler).")

    def declare(function: F) -> F:
        entry = Converter(function, reference)
        (_built_in if entry.built_in else _custom).update(dict.fromkeys(classes, entry))
        return function

    return declare


def converters_for(cls: type) -> list[Converter]:
    """The user's converter and ours: the class's own, or a parent's that it behaves as."""
    found: list[Converter] = []
    for base in cls.__mro__:
        load_converters(base.__module__.partition(".")[0])
    for table in (_custom, _built_in):
        owner = next((base for base in cls.__mro__ if base in table), None)
        if owner is not None and behaves_as(cls, owner):
            found.append(table[owner])
    return found


def behaves_as(cls: type, parent: type) -> bool:
    """Whether `cls` leaves every scoring method of `parent` as it is."""
    added = cls.__mro__[: cls.__mro__.index(parent)]
    return not any(method in vars(base) for base in added for method in METHODS)


def custom_base(cls: type) -> type | None:
    """The nearest of `cls` and its parents for which the user has declared a converter."""
    return next((base for base in cls.__mro__ if base in _custom), None)


@functools.cache
def converted_packages() -> tuple[str, ...]:
    return tuple(entry.name for entry in _entry_points())


def built_in_converters() -> dict[type, Converter]:
    """Those of the libraries met so far."""
    return dict(_built_in)


@functools.cache
def load_converters(library: str) -> None:
    for entry in _entry_points():
        if entry.name == library:
            entry.load()


@functools.cache
def _entry_points() -> Any:
    return entry_points(group="tabonnx.converters")
