"""Copies of code objects whose calls, attributes, `in`, `is`, loops and f-strings are seen.

Python lets a stand-in overload arithmetic, but not `pd.cut(x, ...)`, `table.get(x)` or
`x is None`. The copy hands those to hooks. It is made from bytecode, so it needs no source file.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from types import CodeType
from typing import Any

from bytecode import BinaryOp, Bytecode, Instr

from tabonnx.trace.refusals import TRACED_CODE

# A call has two slots under its arguments. From 3.13 the callable is the lower one.
_CALLABLE_IS_LOWER = sys.version_info >= (3, 13)
_CALLS = ("PRECALL",) if sys.version_info < (3, 12) else ("CALL", "CALL_KW")
_CONVERSIONS = (None, str, repr, ascii)

Step = tuple[Any, ...]


class Hook:
    """`hook + x` is `function(x)`: an operator, since those compile alike in every version."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def __add__(self, operand: Any) -> Any:
        return self.function(operand)


def rewrite(code: CodeType, hooks: Mapping[str, Callable[..., Any]]) -> CodeType:
    """`hooks` has a function for each name that `_replacement` asks for, and a callee."""
    program = Bytecode.from_code(code)
    items = list(program)
    program.clear()
    for position, item in enumerate(items):
        if not isinstance(item, Instr):
            program.append(item)
            continue
        if isinstance(item.arg, CodeType):
            item.arg = rewrite(item.arg, hooks)
        depth = _depth_of_callee(items, position)
        before = [("SWAP", depth), *_through(hooks["callee"]), ("SWAP", depth)] if depth else []
        instead = list(_replacement(item, hooks))
        for step in [*before, *instead]:
            if step != ("SWAP", 1):
                program.append(Instr(*step, location=item.location))
        if not instead:
            program.append(item)
    copy = program.to_code()
    return copy.replace(co_consts=(*copy.co_consts, TRACED_CODE))


def _depth_of_callee(items: list[Any], position: int) -> int | None:
    """How far down the stack the callable is, if a call starts at this position."""
    item, previous = items[position], getattr(items[position - 1], "name", "")
    if item.name == "KW_NAMES":  # it must stay next to its call
        item = next(later for later in items[position + 1 :] if isinstance(later, Instr))
    elif previous == "KW_NAMES":
        return None
    if item.name == "CALL_FUNCTION_EX":
        above = 2 if sys.version_info >= (3, 14) else 1 + (item.arg & 1)
    elif item.name in _CALLS and (item.arg or previous != "MAKE_FUNCTION"):  # not a decorator
        above = item.arg + (item.name == "CALL_KW")
    else:
        return None
    return above + 1 + _CALLABLE_IS_LOWER


def _replacement(item: Instr, hooks: Mapping[str, Callable[..., Any]]) -> Iterator[Step]:
    name: str = item.name
    arg: Any = item.arg
    if name == "LOAD_METHOD" or (name in ("LOAD_ATTR", "LOAD_SUPER_ATTR") and _is_method(arg)):
        # As a bound method, so that the callable is in the same slot in every call.
        yield ("LOAD_ATTR", arg) if name == "LOAD_METHOD" else (name, (False, *arg[1:]))
        yield from [("PUSH_NULL",), ("SWAP", 1 if _CALLABLE_IS_LOWER else 2)]
    elif name == "LOAD_ATTR":
        attribute = arg[1] if isinstance(arg, tuple) else arg
        yield from _through(lambda owner: hooks["attribute"](owner, attribute))
    elif name in ("CONTAINS_OP", "IS_OP"):
        test = hooks["contains" if name == "CONTAINS_OP" else "identical"]
        yield from _taking(2, lambda left, right: test(left, right) != bool(arg))
    elif name.startswith("POP_JUMP") and name.endswith("_NONE"):
        yield from [*_through(hooks["maybe_none"]), (name, arg)]
    elif name == "BINARY_SUBSCR" or (name == "BINARY_OP" and BinaryOp(arg).name == "SUBSCR"):
        yield from _taking(2, hooks["subscript"])
    elif name == "BINARY_SLICE":
        yield from _taking(3, lambda items, *ends: hooks["subscript"](items, slice(*ends)))
    elif name == "BINARY_OP" and arg == BinaryOp.REMAINDER:
        yield from _taking(2, hooks["remainder"])
    elif name == "FORMAT_VALUE":
        convert = _CONVERSIONS[arg & 3]
        yield from _taking(2 if arg & 4 else 1, lambda *parts: hooks["format"](convert, *parts))
    elif name in ("FORMAT_SIMPLE", "FORMAT_WITH_SPEC"):
        count = 1 if name == "FORMAT_SIMPLE" else 2
        yield from _taking(count, lambda *parts: hooks["format"](None, *parts))
    elif name == "CONVERT_VALUE":
        yield from _through(lambda value: hooks["convert"](_CONVERSIONS[arg], value))
    elif name == "GET_ITER":
        yield from [*_through(hooks["iterate"]), (name,)]
    elif name == "BUILD_STRING":
        yield from _taking(arg, hooks["join"])


def _is_method(arg: Any) -> bool:
    return isinstance(arg, tuple) and arg[0]


def _through(function: Callable[[Any], Any]) -> list[Step]:
    """Replaces the top of the stack with `function` of it."""
    return [("LOAD_CONST", Hook(function)), ("SWAP", 2), ("BINARY_OP", BinaryOp.ADD)]


def _taking(count: int, function: Callable[..., Any]) -> list[Step]:
    return [("BUILD_TUPLE", count), *_through(lambda operands: function(*operands))]
