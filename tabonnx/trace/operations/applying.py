"""`apply`, `map` with a function, `pipe`, `combine` and `np.vectorize`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.frame import Column
from tabonnx.frame.choosing import Fork, resolve
from tabonnx.frame.numeric import is_number
from tabonnx.trace.branching import branch, explore
from tabonnx.trace.calls import call_back
from tabonnx.trace.columnwise import kind_of, on_columns
from tabonnx.trace.loops import ArrayRow, Row, cells_of, identity_of, row_of
from tabonnx.trace.refusals import Raised, refuse, refuse_batch, refuse_raising
from tabonnx.trace.state import one_row
from tabonnx.trace.table import ACROSS, Call, operation, perform
from tabonnx.trace.values import Cell, Data, Deferred, Traced, data_like, require_aligned, traced_in
from tabonnx.trace.views import pandas_makes_views

_BEFORE_PANDAS_3 = pd.__version__.startswith("2.")


def _each_row(run: Callable[[], Any], call: Call, labels: Any = None) -> list[Column]:
    """The columns of what `run` gives for one symbolic row, whichever branches it takes."""

    def parts() -> list[Any]:
        try:
            with one_row([call.args, call.kwargs]):
                result = run()
        except Raised as raised:
            raise raised.error from None
        if isinstance(result, ArrayRow):
            result = result.items
        if isinstance(result, Row | dict | pd.Series) and labels is not None:
            named = dict(zip(result.labels, result.items)) if isinstance(result, Row) else result
            if set(named.keys()) != set(labels):
                refuse_batch("which columns the function's results have")
            result = [named[label] for label in labels]
        items = list(result) if isinstance(result, list | tuple | np.ndarray) else [result]
        for traced in traced_in(items):
            if isinstance(traced, Deferred):
                traced.refuse()
            if not isinstance(traced, Cell):
                refuse("the function must give one value for each cell.")
        return [item.column if isinstance(item, Cell) else item for item in items]

    def merge(rows: Any, if_true: list[Any], if_false: list[Any]) -> list[Any]:
        return [Fork(rows, *pair) for pair in zip(if_true, if_false, strict=True)]

    try:
        trees = explore(parts, merge, identity_of)
    except Exception as error:
        refuse_raising(error)
    return [resolve(tree) for tree in trees]


@operation("Series|DataFrame.pipe", deferred=True)
def pipe(data: Data, func: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(data, Data) and not pandas_makes_views():  # it hands on a lazy copy
        data = perform(f"{data.prefix}.copy", data, deep=False)
    if isinstance(func, tuple):
        return call_back(func[0], *args, **{func[1]: data}, **kwargs)
    return call_back(func, data, *args, **kwargs)


@operation("Series|DataFrame.map", "DataFrame.applymap")
def map_function(data: Data, func: Any, na_action: Any = None, *, call: Call, **kwargs: Any) -> Any:
    if not callable(func):
        return NotImplemented

    def on(cell: Cell) -> Any:
        if na_action == "ignore" and branch(cell.column.is_missing()):
            return np.nan
        return call_back(func, cell, **kwargs)

    columns = [c for cell in cells_of(data) for c in _each_row(partial(on, cell), call)]
    return data_like(call.real, columns, data)


@operation("Series.apply|transform")
def apply_to_series(data: Data, func: Any, args: Any = (), *, call: Call, **kwargs: Any) -> Any:
    if isinstance(func, str):
        return perform(f"Series.{func}", data, *args, **kwargs)
    if isinstance(func, np.ufunc):
        return call_back(func, data, *args, **kwargs)
    if call.method == "transform" and _takes_whole_column(func, data, kwargs):
        return call_back(func, data, **kwargs)
    (cell,) = cells_of(data)
    skips_gaps = isinstance(data.example.dtype, pd.CategoricalDtype) and _BEFORE_PANDAS_3

    def on_cell() -> Any:
        if skips_gaps and branch(cell.column.is_missing()):
            return np.nan
        return call_back(func, cell, *args, **kwargs)

    return data_like(call.real, _each_row(on_cell, call, getattr(call.real, "columns", None)), data)


def _takes_whole_column(func: Any, data: Data, kwargs: dict[str, Any]) -> bool:
    """`transform` tries cell by cell first."""
    try:
        data.example.apply(func, **kwargs)
    except Exception:
        return True
    return False


@operation("DataFrame.apply|transform")
def apply_to_frame(
    data: Data,
    func: Any,
    axis: Any = 0,
    raw: bool = False,
    result_type: Any = None,
    args: Any = (),
    *,
    call: Call,
    **kwargs: Any,
) -> Any:
    if isinstance(func, str):
        named = {"axis": axis, **kwargs} if axis in ACROSS else kwargs
        return perform(f"DataFrame.{func}", data, *args, **named)
    if not callable(func):
        return NotImplemented
    if axis in ACROSS:
        labels = getattr(call.real, "columns", None)
        row = ArrayRow.of(row_of(data).items) if raw else row_of(data)
        columns = _each_row(
            lambda: call_back(func, row.copy().viewing(data), *args, **kwargs), call, labels
        )
        return data_like(call.real, columns, data)
    given = [series for _, series in perform("DataFrame.items", data)]
    given = [perform("Series.to_numpy", series) for series in given] if raw else given
    results = [call_back(func, series, *args, **kwargs) for series in given]
    if not traced_in(results) and all(map(pd.api.types.is_scalar, results)):  # about dtypes
        return pd.Series(results, data.example.columns)
    if not all(isinstance(result, Data) for result in results):
        return Deferred("`apply` down the columns")
    require_aligned([data, results])
    return data_like(call.real, [result.column for result in results], data)


@operation("numpy.vectorize.__call__")
def vectorize(function: np.vectorize, *args: Any, call: Call) -> Any:
    given = [arg for arg in args if isinstance(arg, Traced)]
    if not all(isinstance(arg, Data) and arg.cells.ndim == 1 for arg in given):
        return NotImplemented
    cells = [cells_of(arg)[0] if isinstance(arg, Data) else arg for arg in args]
    kinds = set()

    def on_cells() -> Any:
        result = call_back(function.pyfunc, *cells)
        kinds.add(kind_of(result.column if isinstance(result, Cell) else result))
        return result

    (column,) = _each_row(on_cells, call)
    differs = len(kinds) > 1 or (is_number(column) and column.kind != _kind(call.real))
    if function.otypes is None and differs:
        refuse(
            "`np.vectorize` takes the dtype of all its results from the first row.",
            "Pass `otypes=`.",
        )
    return data_like(call.real, [on_columns("cast", call, column, call.real.dtype)], given)


def _kind(real: np.ndarray) -> str:
    return {"f": "float", "b": "bool"}.get(real.dtype.kind, "integer")


@operation("numpy.apply_along_axis")
def apply_along_axis(func1d: Any, axis: int, arr: Data, *args: Any, call: Call) -> Any:
    if arr.cells.ndim != 2 or axis % 2 == arr.axis or arr.axis:
        return Deferred("`apply_along_axis` down the columns")
    row = ArrayRow.of(cells_of(arr, "numpy"))
    return data_like(
        call.real, _each_row(lambda: call_back(func1d, row.copy().viewing(arr), *args), call), arr
    )


@operation("Series.combine")
def combine(data: Data, other: Any, func: Any, *, call: Call) -> Any:
    require_aligned([data, other])
    cells = [cells_of(x)[0] if isinstance(x, Data) else x for x in (data, other)]
    return data_like(call.real, _each_row(lambda: call_back(func, *cells), call), data)
