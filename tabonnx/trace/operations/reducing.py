"""Reductions across the columns. Down the columns, they depend on other rows."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.frame import Column, mapping, reductions
from tabonnx.frame.choosing import as_column, fill_gaps
from tabonnx.frame.numeric import arithmetic, common_floats, floats, is_number, truth
from tabonnx.frame.summation import Summation
from tabonnx.schema import INT64
from tabonnx.trace.columnwise import on_columns
from tabonnx.trace.operations.batches import summary
from tabonnx.trace.refusals import refuse
from tabonnx.trace.table import ACROSS, Call, operation, perform
from tabonnx.trace.values import Cell, Data, Deferred, data_like

Columns = list[Column]


def _position(columns: Columns, largest: bool, skipna: bool) -> graph.Value:
    if skipna:
        graph.reject(
            reductions.count(columns) == 0, "the whole row is missing", original_raises=False
        )
        if _a_gap_ties_with_infinity():
            columns = [
                fill_gaps(c, -np.inf if largest else np.inf) if c.kind == "float" else c
                for c in columns
            ]
    return reductions.position_of_extreme(columns, largest, skipna)


def _a_gap_ties_with_infinity() -> bool:
    """Older pandas fills gaps with it before it looks for the extreme."""
    return pd.DataFrame([[np.nan, -np.inf]]).idxmax(axis=1)[0] == 0


def _norm(columns: Columns, skipna: bool, how: Summation, ord: Any = None) -> Any:
    sizes = [abs(value) for value in common_floats(*columns)]
    if ord == np.inf:
        return reductions.extreme([Column.of(size) for size in sizes], True, False)
    power = 2 if ord is None else ord
    powers = [size if power == 1 else size * size if power == 2 else size**power for size in sizes]
    total = reductions.total(list(map(Column.of, powers)), False, how=how).value
    return total if power == 1 else graph.sqrt(total) if power == 2 else total ** (1 / power)


def _average(columns: Columns, skipna: bool, how: Summation, weights: Any = None) -> Any:
    if weights is None:
        return reductions.mean(columns, False, how)
    own = np.asarray(weights)
    own = own.astype(np.result_type(own, common_floats(*columns)[0].dtype))
    terms = [Column.of(floats(column, own.dtype) * weight) for column, weight in zip(columns, own)]
    return reductions.total(terms, False, how=how).value / own.sum()


def _summation(how: str, rows: Any, axis: int = -1) -> dict[str, Summation]:
    """An option for the reducers that add."""
    return {"how": Summation(rows, axis, how in ("var", "std"))} if how in _SUMS else {}


def _spread(columns: Columns, skipna: bool) -> Column:
    high, low = (reductions.extreme(columns, top, skipna) for top in (True, False))
    return arithmetic("sub", high, low)


_REDUCERS: dict[str, Callable[..., Any]] = {
    "sum": lambda c, skipna, how, min_count=0: reductions.total(c, skipna, min_count, how=how),
    "prod": lambda c, skipna, min_count=0: reductions.total(c, skipna, min_count, "mul"),
    "mean": reductions.mean,
    "average": _average,
    "var": reductions.variance,
    "std": lambda c, skipna, **options: graph.sqrt(reductions.variance(c, skipna, **options)),
    "max": lambda c, skipna: reductions.extreme(c, True, skipna),
    "min": lambda c, skipna: reductions.extreme(c, False, skipna),
    "ptp": _spread,
    "argmax": lambda c, skipna: _position(c, True, skipna),
    "argmin": lambda c, skipna: _position(c, False, skipna),
    "median": lambda c, skipna: reductions.quantile(c, None, skipna),
    "quantile": lambda c, skipna, q=0.5: reductions.quantile(c, float(q), skipna),
    "percentile": lambda c, skipna, q: reductions.quantile(c, q / 100, skipna),
    "norm": _norm,
    "logsumexp": lambda c, skipna: graph.logsumexp(graph.matrix([floats(x) for x in c])),
    "any": lambda c, skipna: reductions.any_or_all(c, False, skipna),
    "all": lambda c, skipna: reductions.any_or_all(c, True, skipna),
    "count": lambda c, skipna: Column(reductions.count(c), INT64),
    "count_nonzero": lambda c, skipna: reductions.total([Column.of(truth(x)) for x in c]),
}
_ALIASES = {"amax": "max", "amin": "min", "product": "prod", "idxmax": "argmax", "idxmin": "argmin"}
_UFUNCS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_UFUNCS |= {"logical_or": "any", "logical_and": "all"}
_SUMS = ("sum", "mean", "average", "var", "std", "norm")
_ON_ANY_KIND = ("any", "all", "count")
_METHODS = "sum|prod|mean|var|std|max|min|any|all"


def _reduce(how: str, columns: Columns, skipna: bool, options: dict[str, Any]) -> Any:
    if how not in _ON_ANY_KIND and not all(map(is_number, columns)):
        refuse(f"`{how}` across columns needs numbers.", "Select the numeric columns first.")
    if not columns:
        return as_column({"sum": 0.0, "count": 0, "any": False, "all": True}.get(how, np.nan))
    return _REDUCERS[how](columns, skipna, **options)


@operation(f"Series|DataFrame.{_METHODS}|product|median|count|idxmax|idxmin|argmax|argmin|nunique")
def reduce_frame(
    data: Data,
    axis: Any = 0,
    *,
    skipna: bool = True,
    numeric_only: bool = False,
    call: Call,
    **options: Any,
) -> Any:
    how = _ALIASES.get(call.method, call.method)
    if axis not in ACROSS:
        return summary(how, data)
    if numeric_only:
        data = perform("DataFrame.select_dtypes", data, ["number", "bool"])
    if how == "nunique" and not options:

        def equal(a: Column, b: Column) -> graph.Value:
            return truth(
                as_column(on_columns("operator.eq", Call("operator.eq", (data,)), a, b)), False
            )

        return data_like(call.real, [reductions.distinct(data.columns, equal)], data)
    result = _reduce(how, data.columns, skipna, options | _summation(how, data.example))
    if call.method.startswith("idx"):
        result = mapping.take(list(data.example.columns), result)
    return data_like(call.real, [result], data)


@operation("Series|DataFrame.quantile")
def quantile(data: Data, q: Any = 0.5, axis: Any = 0, *, call: Call) -> Any:
    return reduce_frame(data, axis, call=call, q=q) if np.ndim(q) == 0 else Deferred("`quantile`")


@operation("Series|DataFrame.agg|aggregate")
def aggregate(data: Data, func: Any = None, axis: Any = 0, **options: Any) -> Any:
    if axis not in ACROSS:
        return Deferred("`agg` down the columns")
    if not isinstance(func, list):
        return perform("DataFrame.apply", data, func, axis=1, **options)
    parts = [perform("DataFrame.apply", data, own, axis=1) for own in func]
    return perform("pandas.concat", parts, axis=1, keys=[getattr(f, "__name__", f) for f in func])


def _as_array(content: Any) -> Any:
    return content if isinstance(content, Data) else perform("numpy.array", content)


def _lanes(data: Data, axis: int) -> np.ndarray:
    """One row for each run of columns along an axis."""
    return np.moveaxis(data.cells, axis, -1).reshape(-1, data.cells.shape[axis])


@operation(f"ndarray.{_METHODS}|argmax|argmin", *(f"numpy.{name}.reduce" for name in _UFUNCS))
@operation(f"numpy.{_METHODS}|amax|amin|ptp|argmax|argmin|median|average|count_nonzero")
@operation("numpy.nansum|nanprod|nanmean|nanvar|nanstd|nanmax|nanmin|nanmedian|nanargmax|nanargmin")
@operation("numpy.quantile|percentile|nanquantile|nanpercentile", "numpy.linalg.norm")
@operation("scipy.special.logsumexp")
def reduce_array(
    content: Any, *args: Any, call: Call, keepdims: bool = False, **options: Any
) -> Any:
    name = _UFUNCS[call.name.split(".")[1]] if call.method == "reduce" else call.method
    how = _ALIASES.get(name, name).removeprefix("nan")
    leading = {"quantile": ["q"], "percentile": ["q"], "norm": ["ord"]}.get(how, [])
    options |= dict(zip([*leading, "axis"], args, strict=len(args) > len(leading)))
    axis = options.pop("axis", 0 if call.method == "reduce" else None)
    if how in ("var", "std"):
        options.setdefault("ddof", 0)
    if isinstance(content, list | tuple) and all(isinstance(t, Cell) for t in call.traced):
        columns = [x.column if isinstance(x, Cell) else as_column(x) for x in content]
        options |= _summation(how, np.zeros(len(columns)))
        return Cell(
            as_column(_reduce(how, columns, name.startswith("nan"), options)), style="numpy"
        )
    if not all(isinstance(t, Data) for t in call.traced):
        return NotImplemented
    data = _as_array(content)
    if axis is None or axis % data.cells.ndim == data.axis:
        return summary(how, data)
    axis %= data.cells.ndim
    # NumPy hands these to a DataFrame's own methods, which skip gaps.
    by_pandas = data.is_frame and _ALIASES.get(name, name) in _METHODS.split("|")
    skipna = name.startswith("nan") or by_pandas
    options |= _summation(how, data.example if by_pandas else np.asarray(data.example), axis)
    columns = [_reduce(how, list(lane), skipna, options) for lane in _lanes(data, axis)]
    return data_like(call.real, columns, data, axis=data.axis - (axis < data.axis and not keepdims))


_RUNNING: dict[str, Callable[[Column, Column], Column]] = {
    "cumsum": lambda a, b: reductions.total([a, b], False),
    "cumprod": lambda a, b: reductions.total([a, b], False, name="mul"),
    "cummax": lambda a, b: reductions.extreme([a, b], True, False),
    "cummin": lambda a, b: reductions.extreme([a, b], False, False),
}


def _along(how: str, lane: Columns, in_pandas: bool) -> list[Any]:
    if how in _RUNNING:
        return reductions.running(lane, _RUNNING[how], in_pandas)
    if how == "diff":
        steps = [arithmetic("sub", b, a) for a, b in pairwise(lane)]
        return [as_column(np.nan), *steps] if in_pandas else steps
    if how == "sort":
        return reductions.in_order(lane)
    if how == "softmax":
        return graph.columns_of(graph.softmax(graph.matrix([floats(column) for column in lane])))
    filled = lane if how == "ffill" else lane[::-1]
    for i in range(1, len(filled)):
        filled[i] = fill_gaps(filled[i], filled[i - 1])
    return filled if how == "ffill" else filled[::-1]


@operation(
    "Series|DataFrame.cumsum|cumprod|cummax|cummin|ffill|bfill|diff", "ndarray.cumsum|cumprod"
)
@operation("numpy.cumsum|cumprod|diff|sort", "scipy.special.softmax")
def along_columns(content: Any, *args: Any, call: Call, **options: Any) -> Any:
    data, how = _as_array(content), call.method
    default = -1 if call.name in ("numpy.diff", "numpy.sort") else None
    axis = options.pop("axis", args[0] if args and how != "diff" else default)
    axis = {"columns": 1, "index": 0}.get(axis, axis)
    if axis is None or axis % data.cells.ndim == data.axis:
        return Deferred(f"`{how}` down a column")
    if options or len(args) > (how != "diff"):
        return NotImplemented
    in_pandas = isinstance(call.real, pd.DataFrame)
    lanes = [
        [as_column(c) for c in _along(how, list(lane), in_pandas)] for lane in _lanes(data, axis)
    ]
    cells = np.empty((len(lanes), len(lanes[0])), object)
    cells[:] = lanes
    cells = cells.reshape(*np.moveaxis(data.cells, axis, -1).shape[:-1], -1)
    return data_like(call.real, np.moveaxis(cells, -1, axis).flat, data, axis=data.axis)
