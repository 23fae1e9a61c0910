"""Rules written for one `Column`, applied to every column of a frame, an array or a cell."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.frame import Column
from tabonnx.frame.choosing import as_column
from tabonnx.frame.integers import exact, is_large
from tabonnx.frame.numeric import is_nullable
from tabonnx.graph import Value
from tabonnx.trace.branching import raising, settle
from tabonnx.trace.refusals import Raised, refuse, refuse_batch, refuse_stored_values
from tabonnx.trace.table import Call, F, Rule, expand, operation
from tabonnx.trace.values import (
    EXTENT,
    Cell,
    Data,
    Deferred,
    Traced,
    data_like,
    examples,
    nested_map,
    objects,
    require_aligned,
    shape_of_row,
    traced_in,
)

_RULES: dict[str, list[tuple[frozenset[str] | None, Rule]]] = {}
_DIVISIONS = ("truediv", "floordiv", "mod", "pow")


def columnwise(
    *names: str, kinds: str | Iterable[str] | None = None, attribute: bool = False
) -> Callable[[F], F]:
    """Declare a rule that gets a `Column` for each Series, array or cell among the arguments.

    It returns a Column or a Value; a list of them where a Series gives a DataFrame; or
    NotImplemented. Labels and dtypes are taken from the real operation, except on cells. With
    `kinds`, it is tried only if a positional argument, traced or constant, is of such a kind.

    Operands of `operator.*` are broadcast. A cell that is missing never reaches a rule, unless it
    is a float. A name with no dot, such as "cast", is a step that several operations share.
    """
    wanted = None if kinds is None else frozenset([kinds] if isinstance(kinds, str) else kinds)

    def declare(function: F) -> F:
        for name in expand(names):
            if name not in _RULES and "." in name:
                operation(name, attribute=attribute)(_on_each_column)
            rules = _RULES.setdefault(name, [])
            rules.insert(0 if wanted else len(rules), (wanted, Rule(function)))
        return function

    return declare


def on_columns(name: str, call: Call, /, *args: Any, **kwargs: Any) -> Any:
    """The first result of the rules of `name`, for arguments that are columns and constants."""
    kinds = [kind_of(operand) for operand in args]
    categories = any(isinstance(getattr(o, "dtype", None), pd.CategoricalDtype) for o in args)
    for wanted, rule in sorted(_RULES.get(name, ()), key=lambda entry: entry[0] != {"category"}):
        if wanted is None or wanted.intersection(kinds) or (categories and "category" in wanted):
            if (result := rule(call, args, kwargs)) is not NotImplemented:
                return result
    held = " and ".join(dict.fromkeys(kind for kind in kinds if kind))
    refuse(f"`{call.name}` is not supported on {held or 'these'} values with these arguments.")


def kind_of(operand: Any) -> str | None:
    if isinstance(operand, Column):
        return operand.kind
    kinds: dict[str, Any] = {
        "text": str,
        "datetime": datetime.date | np.datetime64,
        "timedelta": datetime.timedelta | np.timedelta64 | pd.offsets.BaseOffset,
        "bool": bool | np.bool_,
        "integer": int | np.integer,
        "float": float | np.floating,
    }
    return next((kind for kind, types in kinds.items() if isinstance(operand, types)), None)


def _on_each_column(*args: Any, call: Call, **kwargs: Any) -> Any:
    def rule(*own: Any, **named: Any) -> Any:
        return on_columns(call.name, call, *own, **named)

    if not all(isinstance(t, Data | Cell) for t in call.traced):
        return NotImplemented
    if call.name.startswith("operator."):
        return cellwise(call, rule, *args)
    if isinstance(call.traced[0], Cell):
        return on_cells(call, rule, args, kwargs)
    require_aligned(call.traced)
    first = call.traced[0]
    if any(t.cells.shape != first.cells.shape for t in call.traced if t.cells.size > 1):
        return NotImplemented
    real, columns = call.real, []
    for position in range(first.cells.size):
        own, named = _columns_at(position, (args, kwargs))
        result = rule(*own, **named)
        if isinstance(result, Traced):
            return result
        columns += result if isinstance(result, list) else [result]
    return data_like(real, columns, call.traced, axis=first.axis)


def _columns_at(position: int, content: Any) -> Any:
    return nested_map(lambda t: t.cells.flat[position % t.cells.size], Data, content)


def on_cells(
    call: Call, rule: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """`rule` on the columns behind cells. On the path where all are missing, Python decides."""
    if not all(isinstance(t, Cell) for t in call.traced):
        refuse_batch("combining one row's value with a whole column")
    equality = call.method in ("eq", "ne") and all(t.gap is np.nan for t in call.traced)
    if not equality:
        args, kwargs = nested_map(settle, Cell, (tuple(args), kwargs))
        own, named = nested_map(settle, Cell, (call.args, call.kwargs))
        left = traced_in((own, named))
        if not left:
            return call.run(own, named)
        if len(left) < len(call.traced) and call.name.startswith("operator."):
            if call.run(examples(own), examples(named)) is pd.NA:  # or it raises, as for None + 1
                return pd.NA
    own, named = nested_map(lambda cell: cell.column, Cell, (tuple(args), kwargs))
    error = {"__getitem__": IndexError, **dict.fromkeys(_DIVISIONS, ZeroDivisionError)}
    result = raising(lambda: rule(*own, **named), error.get(call.method, ValueError))
    return as_cells(result, call.style)


def as_cells(result: Any, style: str = "python") -> Any:
    if isinstance(result, list | tuple):
        return type(result)(as_cells(part, style) for part in result)
    if not isinstance(result, Column | Value):
        return result
    column = as_column(result)
    gap = pd.NaT if column.kind in ("datetime", "timedelta") else np.nan
    return Cell(column, pd.NA if is_nullable(column) else gap, style)


def cellwise(call: Call, rule: Callable[..., Any], *operands: Any, down: bool = False) -> Any:
    """`rule` on operands that are broadcast against one another, and aligned by column label.

    With `down`, a Series has a value for each row of a DataFrame, not for each column.
    """
    traced = traced_in(operands)
    if not all(isinstance(t, Data | Cell) for t in traced):
        return Deferred(EXTENT)
    if any(isinstance(t, Cell) for t in traced):
        if any(np.ndim(o) for o in operands if not isinstance(o, Traced)):
            return NotImplemented
        return on_cells(call, rule, operands, {})
    require_aligned(operands)
    real = call.real
    lead = max(traced, key=lambda t: t.cells.ndim)
    axis = real.ndim - lead.cells.ndim + lead.axis
    grids = [spread(operand, real, axis, down) for operand in operands]
    if is_large(real):
        rule = _exactly(rule)
    shape = shape_of_row(real, axis)
    rows = zip(*(np.broadcast_to(grid, shape).flat for grid in grids))
    return data_like(real, [as_column(rule(*row)) for row in rows], operands, axis=axis)


def _exactly(rule: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: rule(*(exact(o) if isinstance(o, Column) else o for o in operands))


def spread(operand: Any, target: Any, axis: int = 0, down: bool = False) -> np.ndarray:
    """The columns or constants of `operand`, to broadcast against the cells of `target`."""
    real = operand.example if isinstance(operand, Data) else operand
    labels = target.columns if isinstance(target, pd.DataFrame) else None
    if isinstance(operand, Data):
        if labels is not None and operand.is_frame:
            return _by_label(operand.columns, real.columns, labels)
        if not down and operand.cells.ndim - operand.axis != target.ndim - axis:
            refuse_batch("pairing rows with columns")
        return operand.cells
    if isinstance(operand, Traced) or traced_in(operand):
        refuse("a list of columns is not supported here.", "Join them with `np.column_stack`.")
    if isinstance(real, pd.Series | dict) and labels is not None and not down:
        real = pd.Series(real)
        return _by_label(list(real.array), real.index, labels)
    if not isinstance(real, list | tuple | np.ndarray | pd.Series | pd.DataFrame | pd.Index):
        weak = isinstance(real, np.number) and isinstance(target, pd.DataFrame | pd.Series)
        return objects([real.item() if weak and real.dtype.kind != "m" else real]).reshape(())
    array = np.asarray(real, object if isinstance(real, list) and _has_text(real) else None)
    along_rows = 0 if down else array.ndim - (target.ndim - axis)
    if isinstance(real, pd.Series | pd.DataFrame) or array.shape[along_rows:][:1] not in ((), (1,)):
        if along_rows >= 0:
            refuse_stored_values()
    return objects(list(array.flat)).reshape(array.shape)


def _has_text(items: list[Any]) -> bool:
    return any(isinstance(item, str) for item in items)


def _by_label(items: Sequence[Any], own: pd.Index, wanted: pd.Index) -> np.ndarray:
    if own.equals(wanted):
        return objects(items)
    if not own.is_unique:
        raise Raised(ValueError("cannot reindex on an axis with duplicate labels"))
    return objects([np.nan if i < 0 else items[i] for i in own.get_indexer(wanted)])
