"""The table of supported operations. Whatever is not in it is refused.

A name is `Series.fillna`, `Series.str.lower`, `DataFrame.loc.__setitem__`,
`ndarray.sum`, `cell.lower` (on one value, inside `apply`), `constant.get` (a method of a real
object, such as a dict, that is given traced arguments), `operator.add`, or the import path of a
function, such as `pandas.cut`, `math.log` or `builtins.len`. An accessor exists once it has a name.
"""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, TypeVar

from tabonnx.errors import ConversionError
from tabonnx.registry import evidence
from tabonnx.trace.aftermath import after_operation
from tabonnx.trace.lineage import lineage_of, note_lineage
from tabonnx.trace.refusals import REWRITE, Raised, refuse, stop
from tabonnx.trace.values import Cell, Data, Deferred, columns_in, examples, only_on, traced_in
from tabonnx.trace.views import writing_to

F = TypeVar("F", bound=Callable[..., Any])

# How pandas spells its two axes.
DOWN = (0, "index", "rows")
ACROSS = (1, "columns")
# Each comparison, and the one that says the same with its operands swapped.
MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}

_MODULES = (
    *("numpy", "pandas", "scipy", "sklearn", "operator", "builtins", "math", "re", "datetime"),
    *("bisect", "copy", "functools", "statistics", "unicodedata"),
)
_WRITING = ("__setitem__", "__setattr__", "insert", "assign")
# These come from labels and types, so the original raises them on every batch.
_ERRORS_OF_SHAPE = (KeyError, AttributeError, TypeError, IndexError)


@dataclass(eq=False)
class Call:
    """One use of an operation. A rule that has a `call` parameter is given it."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    own_style: str | None = None  # where it is a step of another call

    @cached_property
    def traced(self) -> list[Any]:
        return traced_in([*self.args, *self.kwargs.values()])

    @property
    def method(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def style(self) -> str:
        """Whose rules apply: those of "pandas", "numpy" or "python"."""
        if self.own_style:
            return self.own_style
        if any(isinstance(t, Data) and t.is_pandas for t in self.traced):
            return "pandas"
        plain = all(isinstance(t, Cell) and t.style == "python" for t in self.traced)
        return "python" if plain and not self.name.startswith(("numpy", "scipy")) else "numpy"

    @cached_property
    def real(self) -> Any:
        """What the real operation gives on the examples. Not for cells, which have none."""
        return self.run(examples(self.args), examples(self.kwargs))

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The real operation on other arguments."""
        owner, _, path = self.name.partition(".")
        try:
            if owner in _MODULES:
                return pkgutil.resolve_name(self.name)(*args, **kwargs)
            if path == "__getitem__":
                return args[0][args[1]]
            member = attrgetter(path)(args[0])
            return member if self.name in ATTRIBUTES else member(*args[1:], **kwargs)
        except Exception as error:
            if isinstance(error, KeyError):
                evidence().note_absent(args[1:])
            on_cells = any(isinstance(t, Cell) for t in self.traced)
            if on_cells or isinstance(error, _ERRORS_OF_SHAPE):
                raise Raised(error) from None
            refuse(f"`{self.name}` fails on the sample, with {type(error).__name__}: {error}.")


@dataclass(frozen=True)
class Rule:
    function: Callable[..., Any]
    sees_deferred: bool = False

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def __call__(self, call: Call, args: Iterable[Any], kwargs: dict[str, Any]) -> Any:
        """NotImplemented for arguments that the function does not take."""
        if "call" in self.signature.parameters:
            kwargs = {**kwargs, "call": call}
        try:
            self.signature.bind(*args, **kwargs)
        except TypeError:
            return NotImplemented
        return self.function(*args, **kwargs)


OPERATIONS: dict[str, list[Rule]] = {}
ATTRIBUTES: set[str] = set()
ACCESSORS: set[str] = set()


def operation(*names: str, attribute: bool = False, deferred: bool = False) -> Callable[[F], F]:
    """Declare a rule that takes the operation's own arguments, with `Traced` objects among them.

    It may return NotImplemented, and the rule declared before it is tried. An `attribute` is read,
    not called. `inplace=True` is dealt with before the rule is reached. A name may list several
    owners or members, as in "Series|DataFrame.isna|isnull". Only with `deferred` does the rule see
    `Deferred` arguments; otherwise the result is deferred as well.
    """

    def declare(function: F) -> F:
        for name in expand(names):
            OPERATIONS.setdefault(name, []).insert(0, Rule(function, deferred))
            ACCESSORS.add(name.rpartition(".")[0])
            if attribute:
                ATTRIBUTES.add(name)
        _names_by_identity.cache_clear()
        return function

    return declare


def expand(names: Iterable[str]) -> list[str]:
    expanded = []
    for name in names:
        paths = [""]
        for part in name.split("."):
            paths = [f"{path}.{choice}" for path in paths for choice in part.split("|")]
        expanded += [path[1:] for path in paths]
    return expanded


def name_of(function: Any) -> str | None:
    """The name under which a library's function is in the table."""
    return _names_by_identity().get(_identity(function), (None,))[0]


def _identity(function: Any) -> Any:
    owner = getattr(function, "__self__", None)  # a class method is a new object each time
    return (id(owner), function.__name__) if isinstance(owner, type) else id(function)


@cache
def _names_by_identity() -> dict[Any, tuple[str, Any]]:
    found: dict[Any, tuple[str, Any]] = {}
    for name in OPERATIONS:
        if name.partition(".")[0] in _MODULES:
            with suppress(AttributeError, ImportError):  # not in this version of the library
                function = pkgutil.resolve_name(name)
                found.setdefault(_identity(function), (name, function))
    return found


def perform(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Run an operation of the table on `Traced` objects and constants."""
    if "inplace" in kwargs and isinstance(args[0], Data) and kwargs.pop("inplace"):
        result = perform(name, *args, **kwargs)
        if isinstance(result, Deferred):
            result.refuse()
        with writing_to(args[0]):
            return args[0].become(result)
    call = Call(name, args, kwargs)
    kept = next((t.kept for t in call.traced if isinstance(t, Data)), None)
    try:
        with only_on(kept):
            given, lineage = columns_in(call.traced), lineage_of(name, args, kwargs)
            with writing_to(call.traced[0]) if _writes_in_place(call) else nullcontext():
                result = _first_result(call)
            after_operation(call.method, given, result)
            note_lineage(lineage, call.method, args, result)
            return result
    except ConversionError as error:
        if error.step:
            stop(error)
        refuse(f"in `{name}`, {error.reason}", "" if ". " in error.reason else REWRITE)
    except Exception as error:
        refuse(f"`{name}` is not supported like this ({type(error).__name__}: {error}).")


def _writes_in_place(call: Call) -> bool:
    """A column that is assigned whole takes the place of the old one, which stays as it was."""
    if call.method != "__setitem__" or not isinstance(call.args[0], Data):
        return False
    return call.name != "DataFrame.__setitem__" or bool(traced_in(call.args[1]))


def _first_result(call: Call) -> Any:
    deferred = next((t for t in call.traced if isinstance(t, Deferred)), None)
    for rule in OPERATIONS.get(call.name, ()):
        if deferred and not rule.sees_deferred:
            continue
        if (result := rule(call, call.args, call.kwargs)) is not NotImplemented:
            return result
    if deferred and (call.method in _WRITING or "out" in call.kwargs):
        deferred.refuse()
    if deferred:
        return deferred.derived()
    name = call.name.removeprefix("builtins.").replace("cell.", "value.").replace("constant.", ".")
    if call.name in OPERATIONS:
        refuse(f"`{name}` is not supported with these arguments or column types.")
    refuse(f"`{name}` is not a supported operation.")
