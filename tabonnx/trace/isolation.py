"""Copies of the user's state, so that whatever traced code stores is thrown away with them."""

from __future__ import annotations

import copy
from contextlib import suppress
from enum import Enum
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

from tabonnx.registry.user_code import is_library, names_in


class Copies:
    """Containers and the user's own objects are copied. A library's objects are shared."""

    def __init__(self) -> None:
        self._made: dict[int, tuple[Any, Any]] = {}  # the original is kept, so its id stays its own

    def of(self, original: Any) -> Any:
        kind = type(original)
        if kind in (str, int, float):
            return original
        if id(original) in self._made:
            return self._made[id(original)][1]
        if kind is MethodType:
            return MethodType(original.__func__, self.of(original.__self__))
        if issubclass(kind, dict | list | set):
            made = self._keep(original, copy.copy(original))
            if not isinstance(made, set):
                for key in list(made) if isinstance(made, dict) else range(len(made)):
                    made[key] = self.of(made[key])
            return made
        if is_library(kind.__module__) or issubclass(kind, type | Enum | tuple):
            return original
        try:
            made, state = object.__new__(kind), vars(original)
        except TypeError:  # it has slots, or state outside Python
            return original
        self._keep(original, made)
        vars(made).update({name: self.of(value) for name, value in state.items()})
        return made

    def function(self, original: FunctionType, code: CodeType) -> FunctionType:
        """`original` with other code, over copies of its globals and its closure."""
        source = original.__globals__
        if id(source) not in self._made:
            self._keep(source, dict(source))
        names = self._made[id(source)][1]
        for name in names_in(code):
            if name in names and name != "__builtins__":
                names[name] = self.of(names[name])
        closure = tuple(self._cell(cell) for cell in original.__closure__ or ())
        defaults = tuple(self.of(default) for default in original.__defaults__ or ())
        made = FunctionType(code, names, original.__name__, defaults, closure)
        made.__kwdefaults__ = self.of(original.__kwdefaults__)
        return made

    def _cell(self, cell: CellType) -> CellType:
        if id(cell) not in self._made:
            made = self._keep(cell, CellType())
            with suppress(ValueError):  # it is empty
                made.cell_contents = self.of(cell.cell_contents)
        return self._made[id(cell)][1]

    def _keep(self, original: Any, made: Any) -> Any:
        self._made[id(original)] = self._made[id(made)] = original, made
        return made
