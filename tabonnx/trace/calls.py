"""Where each call made by traced code goes: to the table, to a converter, or into a traced copy."""

from __future__ import annotations

import builtins
import inspect
import logging
import operator
import re
import warnings
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import lru_cache, partial, reduce
from types import CodeType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.context import setting
from tabonnx.registry import evidence
from tabonnx.registry.user_code import is_library
from tabonnx.trace import estimators
from tabonnx.trace.branching import either_way, settle
from tabonnx.trace.effects import call_plainly
from tabonnx.trace.isolation import Copies
from tabonnx.trace.refusals import Raised, is_traced, refuse_batch
from tabonnx.trace.rewriting import rewrite
from tabonnx.trace.row_loops import (
    COUNTING,
    counting,
    is_collected,
    require_own_item,
    require_unread,
    watched,
)
from tabonnx.trace.standins import Method, StandIn, holds_stand_in, inward, outward, use
from tabonnx.trace.state import is_carried, open_spans
from tabonnx.trace.table import ACCESSORS, OPERATIONS, name_of
from tabonnx.trace.values import Cell

# These look at their caller's frame, so nothing may come in between.
_FRAME_READERS = (super, locals, globals, vars, dir, eval, exec)
# These reach their arguments only through operators and attributes, which stand-ins see.
_TRANSPARENT = {
    *map(id, (getattr, hasattr, setattr, callable, id, list, tuple, dict, slice, partial)),
    *map(id, (iter, reversed, operator.getitem, operator.setitem)),
}
_GATHERING = (np.array, np.asarray, pd.Series, pd.DataFrame)
_MIXING = (sorted, reversed, min, max, sum, set)
_STORING = ("append", "extend", "insert", "update", "setdefault", "__setitem__", "__setattr__")
_PLACEHOLDER = re.compile(r"%(s|[0-9]*d)")

_copies: ContextVar[Copies] = ContextVar("copies")


def isolated() -> AbstractContextManager[Copies]:
    return setting(_copies, Copies())


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`function(*args, **kwargs)`, as traced code makes the call."""
    kind = type(function)
    if issubclass(kind, StandIn | Method):
        return function(*args, **kwargs)
    if kind is partial:
        return call(function.func, *function.args, *args, **{**function.keywords, **kwargs})
    symbolic = holds_stand_in(args) or holds_stand_in(kwargs)
    if symbolic and estimators.has_converter(function, args, kwargs):
        return outward(estimators.convert(function, inward(args)))
    if body := users_code(function):
        result = enter(body, *args, **kwargs)
        if estimators.has_set_output(function, args):
            return outward(estimators.as_configured(function, inward(args), inward(result)))
        return result
    if function is pd.DataFrame and not symbolic and _gives_no_rows(*args, **kwargs):
        return use("pandas.DataFrame", **kwargs)  # columns will be assigned to it
    if function is builtins.map:
        rows = watched(zip(*args[1:]), args[0])
        return (call(args[0], *items) for items in rows)
    if any(function is own for own in COUNTING):
        if (counted := counting(function, args, kwargs)) is not NotImplemented:
            return counted
    if function is reduce:
        return reduce(partial(call, args[0]), *args[1:])
    if _has_users_constructor(function):
        made: Any = object.__new__(function)
        enter(function.__init__, made, *args, **kwargs)
        return made
    if function is not print and not _is_logging(function, getattr(function, "__self__", None)):
        require_unread(*args)
    if len(args) == 1 and any(function is own for own in _MIXING):
        is_lazy = type(args[0]) is GeneratorType
        if is_collected(items := list(args[0]) if is_lazy else args[0]):
            refuse_batch(f"`{function.__name__}` over the rows")
        args = (iter(items),) if is_lazy else args
    if args and any(function is own for own in _GATHERING):  # on this path it may hold constants
        symbolic |= any(map(is_collected, args[0].values() if type(args[0]) is dict else args[:1]))
    if not symbolic or function is next:
        return call_plainly(function, args, kwargs)
    return _call_library(function, args, kwargs)


def _gives_no_rows(data: Any = None, *args: Any, **kwargs: Any) -> bool:
    blank = data is None or (type(data) is dict and not data)
    return blank and not args and kwargs.keys() <= {"columns"}


def call_back(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a function that was given to an operation, such as `pipe`, from its rule."""
    try:
        return inward(call(function, *outward(args), **outward(kwargs)))
    except Exception as error:
        raise Raised(error) from None


def enter(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Run a traced copy of a Python function or method."""
    if isinstance(function, MethodType):
        function, args = function.__func__, (function.__self__, *args)
    function = estimators.undecorated(function)
    if not is_traced(function.__code__) and (copies := _copies.get(None)):
        code = function.__code__
        function = copies.function(function, _traced_code(code, code.co_filename))
        for span in open_spans():
            span.watch_function(function)
    return function(*args, **kwargs)


def users_code(function: Any) -> Any:
    """The function or method that runs when `function` is called, unless it is a library's."""
    if not isinstance(function, FunctionType | MethodType | type):
        function = getattr(function, "__wrapped__", None) or function.__call__
    plain = estimators.undecorated(getattr(function, "__func__", function))
    own = isinstance(plain, FunctionType) and not is_library(plain.__globals__.get("__name__"))
    return function if own else None


def _call_library(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    owner, method = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if function in (print, warnings.warn) or _is_logging(function, owner):
        return None
    if name := name_of(function):
        return use(name, *args, **kwargs)
    if isinstance(function, np.vectorize):
        return use("numpy.vectorize.__call__", function, *args, **kwargs)
    if isinstance(function, type) and not is_library(function.__module__):
        return function(*args, **kwargs)
    stores = isinstance(owner, list | dict) and method in _STORING
    is_error = isinstance(function, type) and issubclass(function, BaseException)
    if id(function) in _TRANSPARENT or stores or is_error:
        return function(*args, **kwargs)
    if owner is not None and not isinstance(owner, ModuleType | type):
        if f"{name_of(owner)}.{method}" in OPERATIONS:  # such as np.maximum.reduce
            return use(f"{name_of(owner)}.{method}", *args, **kwargs)
        return use(f"constant.{method}", owner, *args, **kwargs)
    first: Any = inward(args[0]) if args else None
    unbound = getattr(function, "__qualname__", "").count(".") == 1  # such as str.lower
    if unbound and getattr(first, "prefix", None) in ACCESSORS and hasattr(first.example, method):
        return getattr(args[0], method)(*args[1:], **kwargs)
    module = (getattr(function, "__module__", None) or "").lstrip("_")
    return use(f"{module}.{method or type(function).__name__}".lstrip("."), *args, **kwargs)


def _is_logging(function: Any, owner: Any) -> bool:
    from_module = getattr(function, "__module__", None) == "logging"
    return from_module or isinstance(owner, logging.Logger | logging.LoggerAdapter)


def _has_users_constructor(cls: Any) -> bool:
    """Whether all that a call of `cls` runs is an `__init__` of the user's."""
    if not issubclass(type(cls), type) or type(cls).__call__ is not type.__call__:
        return False
    return cls.__new__ is object.__new__ and users_code(cls.__init__) is not None


def _callee(function: Any) -> Any:
    if not callable(function) or any(function is reader for reader in _FRAME_READERS):
        return function
    return partial(call, function)


def _attribute(owner: Any, name: str) -> Any:
    """A property of the user's is traced like any method."""
    declared = inspect.getattr_static(type(owner), name, None)
    if type(declared) is property and declared.fget and (getter := users_code(declared.fget)):
        return enter(getter, owner)
    return getattr(owner, name)


def _contains(item: Any, container: Any) -> bool:
    require_unread(container)
    if is_carried(container):
        return either_way(container._traced)
    if holds_stand_in(item) and not issubclass(type(container), StandIn):
        return bool(use("constant.__contains__", container, item))
    if not (found := item in container):
        evidence().note_absent(item)
    return found


def _subscript(container: Any, key: Any) -> Any:
    require_unread(container)
    require_own_item(container, key)
    if holds_stand_in(key) and not issubclass(type(container), StandIn):
        return use("constant.__getitem__", container, key)
    return container[key]


def _settled(value: Any) -> Any:
    if is_carried(value):
        return None if either_way(value._traced) else value
    return outward(settle(value._traced)) if _is_cell(value) else value


def _identical(left: Any, right: Any) -> bool:
    if unknown := [value for value in (left, right) if is_carried(value)]:
        return either_way(unknown[0]._traced)
    left, right = _settled(left), _settled(right)
    for value, other in ((left, right), (right, left)):
        if type(value) is StandIn and type(other) is bool:  # as in `flag is True`
            return value.__class__ is bool and bool(value == other)
    return left is right


def _is_cell(value: Any) -> bool:
    return type(value) is StandIn and isinstance(value._traced, Cell)


def _format(convert: Any, value: Any, spec: str = "") -> Any:
    if not issubclass(type(value), StandIn):
        return format(convert(value) if convert else value, spec)
    if not _is_cell(value):  # a message: it cannot become a label without being noticed
        return repr(value)
    value = call(convert, value) if convert else value
    return call(format, value, spec) if spec else call(str, value)


def _remainder(left: Any, right: Any) -> Any:
    """`"%s-%03d" % (a, b)` is spelt out as an f-string would be."""
    if type(left) is not str or not holds_stand_in(right):
        return left % right
    parts, values = _PLACEHOLDER.split(left), list(right) if type(right) is tuple else [right]
    if not any(map(_is_cell, values)):  # a message, as in `_format`
        return repr(right)
    if len(values) != len(parts) // 2 or "%" in "".join(parts[::2]):
        return left % right
    for i, value in zip(range(1, len(parts), 2), values):
        is_text = parts[i] == "s"
        parts[i] = _format(str if is_text else int, value, "" if is_text else parts[i])
    return _join(*parts)


def _join(*parts: Any) -> Any:
    return reduce(operator.add, parts) if holds_stand_in(parts) else "".join(parts)


_HOOKS: dict[str, Any] = {
    "callee": _callee,
    "attribute": _attribute,
    "contains": _contains,
    "identical": _identical,
    "maybe_none": _settled,
    "subscript": _subscript,
    "format": _format,
    "join": _join,
    "remainder": _remainder,
    "iterate": watched,
    "convert": lambda convert, value: call(convert, value) if _is_cell(value) else convert(value),
}


@lru_cache(maxsize=512)
def _traced_code(code: CodeType, filename: str) -> CodeType:
    """Equal code from two files needs two copies, since refusals name the file."""
    return rewrite(code, _HOOKS)
