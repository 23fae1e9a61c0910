"""The objects that traced code holds. They have no values: every use goes to the table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from tabonnx.registry import evidence
from tabonnx.trace.branching import settle
from tabonnx.trace.refusals import Raised, refuse, refuse_batch
from tabonnx.trace.table import ACCESSORS, ATTRIBUTES, OPERATIONS, name_of, perform
from tabonnx.trace.values import (
    EXTENT,
    Accessor,
    Cell,
    Data,
    Deferred,
    Extent,
    Traced,
    holds,
    nested_map,
)
from tabonnx.trace.views import writing_to

ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and_ or_ xor lshift rshift".split()  # noqa: SIM905
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def outward(content: Any) -> Any:
    """With a stand-in for each `Traced`."""
    return nested_map(_stand_in, Traced, content)


def inward(content: Any) -> Any:
    """With the `Traced` behind each stand-in."""
    return nested_map(lambda stand_in: stand_in._traced, StandIn, content)


def holds_stand_in(content: Any) -> bool:
    return holds(StandIn, content)


def use(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """An operation of the table, as traced code calls it."""
    try:
        return outward(perform(name, *inward(args), **inward(kwargs)))
    except Raised as raised:
        raise raised.error from None


def _stand_in(traced: Traced) -> StandIn:
    if traced.stand_in is None:
        traced.stand_in = (Unusable if isinstance(traced, Deferred) else StandIn)(traced)
    return traced.stand_in


class Method:
    """A bound method of a stand-in."""

    def __init__(self, name: str, owner: Traced) -> None:
        self.name, self.owner = name, owner

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return use(self.name, self.owner, *args, **kwargs)


class StandIn:
    __slots__ = ("_traced",)
    __pandas_priority__ = 10_000  # so that `series - stand_in` comes here

    _traced: Traced

    def __init__(self, traced: Traced) -> None:
        object.__setattr__(self, "_traced", traced)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._traced.example)

    def __getattr__(self, name: str) -> Any:
        traced = self._traced
        if name.startswith("__array") or name == "_typ":  # a library is about to read the values
            self._unreadable()
        if (settled := settle(traced)) is not traced:
            return getattr(settled, name)
        path, owner = f"{traced.prefix}.{name}", _owner(traced)
        if (own := traced.attribute(name)) is not NotImplemented:
            return outward(own)
        if traced.example is not None and not hasattr(traced.example, name):
            evidence().note_absent(name)
            raise AttributeError(f"{self.__class__.__name__!r} object has no attribute {name!r}")
        if path in ACCESSORS:
            return outward(Accessor(traced, name))
        if path in OPERATIONS and path not in ATTRIBUTES:
            return Method(path, owner)
        is_method = path not in ATTRIBUTES and callable(getattr(traced.example, name, None))
        return Method(path, owner) if is_method else use(path, owner)

    def __setattr__(self, name: str, value: Any) -> None:
        self._special("__setattr__", name, value)

    def _special(self, name: str, *args: Any) -> Any:
        return use(f"{self._traced.prefix}.{name}", _owner(self._traced), *args)

    def __getitem__(self, key: Any) -> Any:
        return self._special("__getitem__", key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._special("__setitem__", key, value)

    def __delitem__(self, key: Any) -> None:
        self._special("__delitem__", key)

    def __iter__(self) -> Any:
        return iter(self._concrete(self._special("__iter__")))

    def __contains__(self, item: Any) -> bool:
        return bool(self._special("__contains__", item))

    def __bool__(self) -> bool:
        return bool(self._concrete(self._special("__bool__")))

    def __len__(self) -> int:
        return self._concrete(use("builtins.len", self))

    def __copy__(self) -> Any:
        return use("copy.copy", self)

    def __deepcopy__(self, memo: Any) -> Any:
        return use("copy.deepcopy", self)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        name = name_of(ufunc) or f"numpy.{ufunc.__name__}"
        return use(name if method == "__call__" else f"{name}.{method}", *inputs, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return use(name_of(function) or f"numpy.{function.__name__}", *args, **kwargs)

    def __repr__(self) -> str:
        if isinstance(self._traced, Cell):
            self._unreadable()
        return "<traced>"

    def _concrete(self, result: Any) -> Any:
        return result._unreadable() if issubclass(type(result), StandIn) else result

    def _unreadable(self, *args: Any, **kwargs: Any) -> NoReturn:
        traced = self._traced
        if isinstance(traced, Deferred):
            traced.refuse()
        if isinstance(traced, Extent):
            refuse_batch(EXTENT)
        refuse("it hands a column's values to code that cannot be traced.")

    __array__ = __float__ = __int__ = __index__ = __hash__ = __reduce_ex__ = _unreadable


class Unusable(StandIn):
    """Whatever is made from a `Deferred` is deferred too."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        return self._unreadable() if name.startswith("_") else self._special("__getattr__", name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._unreadable() if kwargs.get("inplace") else self


def _owner(traced: Traced) -> Traced:
    return traced.owner if isinstance(traced, Accessor) else traced


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    if reflected:
        return lambda self, other: use(name, other, self)
    return lambda self, *others: use(name, self, *others)


def _in_place(name: str) -> Callable[..., Any]:
    def method(self: StandIn, other: Any) -> Any:
        result = use(name, self, other)
        if self._traced.prefix == "row":
            self[:] = result
            return self
        if not isinstance(self._traced, Data):
            return result
        if isinstance(result._traced, Deferred):
            result._traced.refuse()
        if self._traced.is_pandas:
            with writing_to(self._traced):
                self._traced.become(result._traced)
        else:
            self[...] = result
        return self

    return method


for _name in ARITHMETIC:
    _word = _name.rstrip("_")
    setattr(StandIn, f"__{_word}__", _operator(f"operator.{_name}"))
    setattr(StandIn, f"__r{_word}__", _operator(f"operator.{_name}", reflected=True))
    setattr(StandIn, f"__i{_word}__", _in_place(f"operator.{_name}"))
for _name in (*COMPARISONS, "neg", "pos", "abs", "invert"):
    setattr(StandIn, f"__{_name}__", _operator(f"operator.{_name}"))
for _name in ("round", "divmod"):
    setattr(StandIn, f"__{_name}__", _operator(f"builtins.{_name}"))
