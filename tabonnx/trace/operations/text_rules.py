"""What the rules for text share: gaps, looked-up texts, and values that no tensor holds."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.comparison import compare
from tabonnx.errors import ConversionError, SchemaError
from tabonnx.frame import Column, is_gap, text
from tabonnx.graph import Value
from tabonnx.schema import BOOL, FLOAT64, INT64, MISSING_INTEGER, MISSING_TEXT, TEXT
from tabonnx.trace.columnwise import columnwise
from tabonnx.trace.table import Call, F


@dataclass(frozen=True, eq=False)
class Unheld(Column):
    """Lists, sets or bytes made from `source`. Only what is taken from them can be read."""

    source: Any = None
    held: str = "list"
    parts: Any = None  # of a list or a set

    @classmethod
    def made(cls, source: Value, held: str, **details: Any) -> Unheld:
        error = SchemaError(f"a {held} value has no tensor type. Take a text or a number from it.")
        return cls(error, TEXT, source=source, held=held, **details)

    @property
    def kind(self) -> str:
        return self.held

    @property
    def size(self) -> Value:
        return self.parts.distinct() if self.held == "set" else self.parts.count

    def is_missing(self) -> Value:
        return self.source == MISSING_TEXT


def on_text(series: str = "", cell: str = "") -> Callable[[F], F]:
    """Declare a rule for these methods of `Series.str` and of one text.

    It is given the tensor for the column. With a parameter `dtype`, it follows that dtype's rules;
    without one, Python's. A test or a count that it returns gets pandas' own result at the gaps.
    """

    def declare(function: F) -> F:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def rule(column: Any, *args: Any, call: Call, **kwargs: Any) -> Any:
            if not isinstance(column, Column) or column.kind != "text":
                return NotImplemented
            on_cell = call.name.startswith("cell.")
            if not on_cell and (looked_up := _on_table(column, call)) is not None:
                return looked_up
            in_arrow = not on_cell and text.uses_arrow(column.dtype)
            extras = {"call": call, "dtype": column.dtype if in_arrow else TEXT}
            kwargs |= {name: extras[name] for name in extras if name in signature.parameters}
            try:
                signature.bind(column, *args, **kwargs)
            except TypeError:
                return NotImplemented
            if len(call.traced) > 1:
                return NotImplemented
            result = function(column.value, *args, **kwargs)
            if in_arrow and "dtype" not in kwargs and isinstance(result, Value):
                _require_pythons_rules(column, call)
            return result if on_cell else _with_gaps(result, column, call)

        del rule.__wrapped__
        names = [f"Series.str.{series}"] * bool(series) + [f"cell.{cell}"] * bool(cell)
        columnwise(*names)(rule)
        return function

    return declare


def counted(value: Value, column: Column) -> Column:
    gaps = column.is_missing()
    floats = graph.where(gaps, np.nan, value.astype(FLOAT64))
    return Column(graph.where(gaps, MISSING_INTEGER, value), INT64, floats)


def _with_gaps(result: Any, column: Column, call: Call) -> Any:
    if not isinstance(result, Value) or result.dtype == TEXT:
        return result
    if result.dtype != BOOL:
        return counted(result, column)
    at_gap, gaps = _run_on(["a", MISSING_TEXT], column, call).iloc[1], column.is_missing()
    if is_gap(at_gap):
        return Column(graph.where(gaps, np.nan, result.astype(FLOAT64)), BOOL)
    return result | gaps if at_gap else result & ~gaps


def _require_pythons_rules(column: Column, call: Call) -> None:
    """Some releases of pandas slice, centre and search Arrow-backed text unlike Python."""
    given = "".join(a for a in (*call.args[1:], *call.kwargs.values()) if isinstance(a, str))

    def agrees(filler: str) -> bool:
        starts = [filler[:size] + given for size in range(len(filler))]
        cells = [start + end for start in starts for end in ("", given + filler[0], filler)]
        own, pythons = (_run_on(cells, c, call) for c in (column, Column.of(column.value)))
        return not compare(own, pythons, 0).differs.any()

    if call.method.endswith("index"):  # Python does it, and may raise on these texts
        return
    if not agrees("abcdefg"):
        raise ConversionError(
            f"pandas' `{call.method}` is not Python's on Arrow-backed text. Use `astype(object)`."
        )
    if not agrees("äßçđ€ƒ😀"):
        reason = f"pandas' `{call.method}` counts its bytes, and not its characters"
        beyond_ascii = ~text.class_test(column.value, "isascii") & ~column.is_missing()
        graph.reject(beyond_ascii, reason, original_raises=False)


def _on_table(column: Column, call: Call) -> Column | None:
    """For a column with few possible texts, the real method on each of them."""
    if not column.value.choices or len(call.traced) > 1:
        return None
    if any(map(callable, (*call.args[1:], *call.kwargs.values()))):
        return None
    selector, table = column.value.choices
    results = _run_on([*table, "a"], column, call).iloc[:-1]
    kinds = ("string", "boolean", "integer", "floating")
    if results.ndim > 1 or pd.api.types.infer_dtype(results) not in kinds:
        return None
    return Column.from_labels(results, graph.full(0) if selector is None else selector)


def _run_on(cells: list[str], column: Column, call: Call) -> Any:
    dtype = column.dtype if isinstance(column.dtype, pd.api.extensions.ExtensionDtype) else TEXT
    series = pd.Series([np.nan if cell == MISSING_TEXT else cell for cell in cells], dtype=object)
    if isinstance(dtype, pd.CategoricalDtype):
        series, dtype = series.astype(dtype.categories.dtype), "category"
    return call.run((series.astype(dtype), *call.args[1:]), call.kwargs)
