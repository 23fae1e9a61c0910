"""Python's operators on numbers and bools, and their spellings as methods and ufuncs."""

from __future__ import annotations

from typing import Any

import pandas as pd

from tabonnx.frame import Column, numeric
from tabonnx.frame.choosing import as_column, where
from tabonnx.frame.numeric import is_number
from tabonnx.trace.columnwise import cellwise, columnwise, on_columns
from tabonnx.trace.table import DOWN, Call, operation
from tabonnx.trace.values import Cell, Data

_UFUNCS = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "truediv",
    "floor_divide": "floordiv",
    "mod": "mod",
    "power": "pow",
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
    "bitwise_and": "and_",
    "bitwise_or": "or_",
    "bitwise_xor": "xor",
    "negative": "neg",
    "positive": "pos",
    "abs": "abs",
    "invert": "invert",
}
_METHODS = {
    **{name: name for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")},
    "subtract": "sub",
    "multiply": "mul",
    "div": "truediv",
    "divide": "truediv",
}
_REFLECTED = {f"r{name}": own for name, own in _METHODS.items() if hasattr(pd.Series, f"r{name}")}


def _declare(names: str, function: Any, *, styled: bool) -> None:
    for name in names.split():

        def rule(left: Any, right: Any, *, call: Call, name: str = name) -> Any:
            if not is_number(left) or not is_number(right):
                return NotImplemented
            return function(name, left, right, *([call.style] if styled else []))

        columnwise(f"operator.{name}")(rule)


_declare("add sub mul truediv floordiv mod pow", numeric.arithmetic, styled=True)
_declare("eq ne lt le gt ge", numeric.compare, styled=False)
_declare("and_ or_ xor", numeric.logical, styled=False)


@columnwise("operator.neg")
def negative(column: Column, *, call: Call) -> Any:
    return numeric.negate(column, call.style) if is_number(column) else NotImplemented


@columnwise("operator.pos")
def positive(column: Column) -> Column:
    return column


@columnwise("operator.abs")
def absolute(column: Column) -> Any:
    return numeric.absolute(column) if is_number(column) else NotImplemented


@columnwise("operator.invert")
def invert(column: Column, *, call: Call) -> Any:
    return numeric.invert(column, call.style) if is_number(column) else NotImplemented


def _through(name: str, call: Call) -> Any:
    """The rule of an operator, for another operation to apply to columns and constants."""
    own = Call(f"operator.{name}", call.args, call.kwargs, call.style)
    own.real = None if isinstance(call.traced[0], Cell) else call.real
    return lambda *operands: as_column(on_columns(own.name, own, *operands))


@operation("Series|DataFrame.abs", "builtins.abs", "numpy.fabs")
def absolute_method(x: Any, *, call: Call) -> Any:
    return cellwise(call, _through("abs", call), x)


@operation(*(f"numpy.{name}" for name in _UFUNCS))
def ufunc(*operands: Any, call: Call) -> Any:
    return cellwise(call, _through(_UFUNCS[call.method], call), *operands)


@operation(*(f"Series|DataFrame.{name}" for name in (*_METHODS, *_REFLECTED)))
@operation("Series|DataFrame.eq|ne|lt|le|gt|ge")
def method(data: Data, other: Any, *, axis: Any = None, fill_value: Any = None, call: Call) -> Any:
    name = call.method
    rule = _through({**_METHODS, **_REFLECTED}.get(name, name), call)

    def filled(*operands: Any) -> Column:
        if fill_value is None:
            return rule(*operands)
        one_is_missing = numeric.missing(operands[0]) ^ numeric.missing(operands[1])
        return rule(*(where(numeric.missing(o) & one_is_missing, fill_value, o) for o in operands))

    operands = (other, data) if name in _REFLECTED else (data, other)
    down = isinstance(data.example, pd.DataFrame) and axis in DOWN
    return cellwise(call, filled, *operands, down=down)
