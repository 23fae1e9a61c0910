"""`DataFrame.eval`, whose language is Python's with other meanings for a few signs."""

from __future__ import annotations

import ast
import operator
import re
from functools import reduce
from typing import Any

import numpy as np

from tabonnx.trace.calls import call_back
from tabonnx.trace.refusals import refuse, traced_frame
from tabonnx.trace.standins import inward, outward
from tabonnx.trace.table import operation, perform
from tabonnx.trace.values import Data

_SIGNS = re.compile(r"""("[^"]*"|'[^']*')|`([^`]*)`|@(\w+)|([&|])""")
_OPERATORS = {
    "Add": "add",
    "Sub": "sub",
    "Mult": "mul",
    "Div": "truediv",
    "FloorDiv": "floordiv",
    "Mod": "mod",
    "Pow": "pow",
    "USub": "neg",
    "UAdd": "pos",
    "Not": "invert",
    "Invert": "invert",
    "And": "and_",
    "Or": "or_",
    "Eq": "eq",
    "NotEq": "ne",
    "Lt": "lt",
    "LtE": "le",
    "Gt": "gt",
    "GtE": "ge",
}


@operation("DataFrame.eval")
def evaluate(data: Data, expr: str, *, engine: Any = None, local_dict: Any = None) -> Any:
    result = perform("DataFrame.copy", data)
    for line in filter(str.strip, expr.splitlines()):
        expression = _Expression(result, line, local_dict)
        statement = expression.statement
        value = expression.value(statement.value)
        if not isinstance(statement, ast.Assign):
            return value
        perform("DataFrame.__setitem__", result, expression.label(statement.targets[0]), value)
    return result


@operation("DataFrame.query")
def query(data: Data, expr: str, **options: Any) -> Any:
    return perform("DataFrame.__getitem__", data, evaluate(data, expr, **options))


class _Expression:
    def __init__(self, data: Data, text: str, local_dict: Any) -> None:
        self.data = data
        frame = traced_frame()
        self.variables = {**frame.f_globals, **frame.f_locals} if frame else {}
        self.variables |= local_dict or {}
        self.quoted: dict[str, str] = {}
        self.statement: Any = ast.parse(_SIGNS.sub(self._as_python, text).strip()).body[0]

    def _as_python(self, match: re.Match[str]) -> str:
        text, quoted, variable, sign = match.groups()
        if quoted is not None:
            self.quoted[name := f"_quoted_{len(self.quoted)}"] = quoted
            return name
        return text or (f"_local_{variable}" if variable else " and " if sign == "&" else " or ")

    def label(self, node: Any) -> str:
        return self.quoted.get(node.id, node.id)

    def value(self, node: Any) -> Any:
        match node:
            case ast.Constant():
                return node.value
            case ast.Name() if node.id.startswith("_local_"):
                return inward(self.variables[node.id.removeprefix("_local_")])
            case ast.Name():
                return np.inf if node.id == "inf" else self.data.labelled(self.label(node))
            case ast.List() | ast.Tuple():
                return [self.value(item) for item in node.elts]
            case ast.Attribute():
                return inward(getattr(outward(self.value(node.value)), node.attr))
            case ast.UnaryOp():
                return self._operate(node.op, self.value(node.operand))
            case ast.BinOp():
                return self._operate(node.op, self.value(node.left), self.value(node.right))
            case ast.BoolOp():
                return reduce(
                    lambda a, b: self._operate(node.op, a, b), map(self.value, node.values)
                )
            case ast.Compare():
                sides = [self.value(side) for side in (node.left, *node.comparators)]
                tests = map(self._compare, node.ops, sides, sides[1:])
                return reduce(lambda a, b: self._operate(ast.And(), a, b), tests)
            case ast.Call():
                name = getattr(node.func, "id", "_")
                function = self.value(node.func) if name.startswith("_") else getattr(np, name)
                named = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
                return call_back(function, *map(self.value, node.args), **named)
        refuse(f"`{ast.unparse(node)}` is not supported in `eval`.")

    def _compare(self, sign: ast.cmpop, left: Any, right: Any) -> Any:
        if not isinstance(sign, ast.In | ast.NotIn) and not isinstance(right, list):
            return self._operate(sign, left, right)
        found = perform("Series.isin", left, [right] if isinstance(right, str) else right)
        return found if isinstance(sign, ast.In | ast.Eq) else perform("operator.invert", found)

    def _operate(self, sign: ast.AST, *operands: Any) -> Any:
        return call_back(getattr(operator, _OPERATORS[type(sign).__name__]), *operands)
