"""`apply`, `map` with a function, `pipe`, `np.vectorize` and loops over rows."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.frame import Column
from tabonnx.frame.choosing import Fork, resolve
from tabonnx.frame.numeric import is_number
from tabonnx.trace.branching import branch, explore, in_apply, raising, start_loop
from tabonnx.trace.calls import call_back
from tabonnx.trace.columnwise import as_cells, on_columns
from tabonnx.trace.loops import PASSES, Row, cells_of, column_of, row_of
from tabonnx.trace.refusals import Raised, location_of, refuse, refuse_batch
from tabonnx.trace.table import Call, operation, perform
from tabonnx.trace.values import Cell, Data, Deferred, Traced, data_like, require_aligned, traced_in

_COLUMNS = (1, "columns")
_BEFORE_PANDAS_3 = pd.__version__.startswith("2.")


def each_row(run: Callable[[], Any], labels: Any = None) -> list[Column]:
    """The columns of what `run` gives for one symbolic row, whichever branches it takes."""

    def parts() -> list[Any]:
        try:
            result = run()
        except Raised as raised:
            raise raised.error from None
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
        trees = explore(parts, merge)
    except Exception as error:
        refuse(f"tracing it raises {type(error).__name__}: {error}.", at=location_of(error))
    return [resolve(tree) for tree in trees]


@operation("Series|DataFrame.pipe", deferred=True)
def pipe(data: Data, func: Any, *args: Any, **kwargs: Any) -> Any:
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

    columns = [c for cell in cells_of(data) for c in each_row(lambda cell=cell: on(cell))]  # type: ignore[misc]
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

    return data_like(call.real, each_row(on_cell, getattr(call.real, "columns", None)), data)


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
        named = {"axis": axis, **kwargs} if axis in _COLUMNS else kwargs
        return perform(f"DataFrame.{func}", data, *args, **named)
    if not callable(func):
        return NotImplemented
    if axis in _COLUMNS:
        labels = getattr(call.real, "columns", None)
        row = row_of(data)
        columns = each_row(lambda: call_back(func, copy_of_row(row), *args, **kwargs), labels)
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
    (column,) = each_row(lambda: call_back(function.pyfunc, *cells))
    if function.otypes is None and is_number(column) and column.kind != _kind(call.real):
        refuse_batch("the dtype that `np.vectorize` takes from the first row")
    return data_like(call.real, [on_columns("cast", call, column, call.real.dtype)], given)


def _kind(real: np.ndarray) -> str:
    return {"f": "float", "b": "bool"}.get(real.dtype.kind, "integer")


@operation("numpy.apply_along_axis")
def apply_along_axis(func1d: Any, axis: int, arr: Data, *args: Any, call: Call) -> Any:
    if arr.cells.ndim != 2 or axis % 2 == arr.axis or arr.axis:
        return Deferred("`apply_along_axis` down the columns")
    row = Row(range(arr.cells.size), cells_of(arr, "numpy"))
    return data_like(call.real, each_row(lambda: call_back(func1d, row, *args)), arr)


@operation("Series|ndarray|Categorical.__iter__", "Series|ndarray.tolist", "Series.to_list")
def iterate(data: Data) -> Any:
    if data.axis or data.cells.ndim > 2:
        return NotImplemented
    start_loop(data)
    cells = cells_of(data, "python" if data.is_pandas or data.example.dtype == object else "numpy")
    return [cells[0] if data.cells.ndim == 1 else Row(range(len(cells)), cells)] * PASSES


@operation("DataFrame.iterrows", "Series.items")
def iterate_with_labels(data: Data) -> Any:
    start_loop(data)
    label = Deferred("the index")
    return [(label, row_of(data) if data.is_frame else cells_of(data)[0]) for _ in range(PASSES)]


@operation("DataFrame.itertuples")
def itertuples(data: Data, index: bool = True, name: Any = "Pandas") -> Any:
    start_loop(data)
    items = [Deferred("the index")] * index + cells_of(data)
    fields = ["Index"] * index + [str(label) for label in data.example.columns]
    kind: Any = namedtuple(name or "Pandas", fields, rename=True)  # type: ignore[misc]
    return [kind(*items)] * PASSES


@operation("DataFrame.to_dict")
def records(data: Data, orient: str = "dict") -> Any:
    if orient != "records":
        return Deferred("`to_dict`")
    start_loop(data)
    return [dict(zip(data.example.columns, cells_of(data))) for _ in range(PASSES)]


@operation("pandas.Series")
def new_row(data: Any, index: Any = None, **options: Any) -> Any:
    traced = traced_in(data)
    if not traced or not all(isinstance(t, Cell) for t in traced) or traced_in(index):
        return NotImplemented
    if isinstance(data, dict):
        return Row(data, data.values())
    return Row(range(len(data)) if index is None else index, data) if in_apply() else NotImplemented


@operation("row.__getitem__", "row.loc|iloc|at|iat.__getitem__")
def from_row(row: Row, key: Any, *, call: Call) -> Any:
    positions = call.real
    if np.ndim(positions) == 0:
        return row.items[positions]
    return Row(positions.index, [row.items[i] for i in positions])


@operation("row.get")
def from_row_or_default(row: Row, key: Any, default: Any = None) -> Any:
    return row.items[row.labels.index(key)] if key in row.labels else default


@operation("row.__setitem__|__setattr__")
def into_row(row: Row, label: Any, item: Any) -> None:
    if label not in row.labels:
        row.labels.append(label)
        row.items.append(None)
    row.items[row.labels.index(label)] = item


@operation("row.index", attribute=True)
@operation("row.keys|__contains__")
def row_labels(row: Row, *args: Any, call: Call) -> Any:
    return call.real


@operation("row.name", attribute=True)
def row_name(row: Row) -> Deferred:
    return Deferred("the index")


@operation("row.values", attribute=True)
@operation("row.copy|to_numpy")
def copy_of_row(row: Row) -> Row:
    return Row(row.labels, row.items)


@operation("row.__iter__|tolist|to_list")
def row_items(row: Row) -> list[Any]:
    return list(row.items)


@operation("row.items")
def row_pairs(row: Row) -> list[Any]:
    return list(zip(row.labels, row.items))


@operation("row.to_dict")
def row_as_dict(row: Row) -> dict[Any, Any]:
    return dict(zip(row.labels, row.items))


@operation("builtins.len")
def row_length(row: Any) -> Any:
    return len(row.items) if isinstance(row, Row) else NotImplemented


_REDUCTIONS = "sum|mean|median|min|max|std|var|prod|count|any|all|idxmax|idxmin|nunique|quantile"


@operation(f"row.{_REDUCTIONS}", "row.isna|isnull|notna|notnull|abs|fillna|clip|round|astype|isin")
@operation("operator.add|sub|mul|truediv|pow|eq|ne|lt|le|gt|ge|and_|or_|invert|neg")
@operation("numpy.sum|mean|min|max|amin|amax|std|var|prod|any|all|abs|log|log1p|exp|sqrt|isnan")
def on_row(*args: Any, call: Call, **options: Any) -> Any:
    """A row's own methods are those of a DataFrame, across its columns."""
    rows = [arg for arg in args if isinstance(arg, Row)]
    if not rows:
        return NotImplemented
    if len(rows) < len(call.traced):
        return _row_with_cell(call, *args) if call.name.startswith("operator") else NotImplemented
    if call.method.removeprefix("a") in _REDUCTIONS.split("|") or call.method in ("any", "all"):
        options["axis"] = 1
    given = [arg.as_data() if isinstance(arg, Row) else arg for arg in args]
    name = call.name.replace("row.", "DataFrame.")
    result = raising(lambda: perform(name, *given, **options))
    cells = as_cells(result.columns, "numpy")
    return Row(result.example.columns, cells) if result.is_frame else cells[0]


def _row_with_cell(call: Call, left: Any, right: Any) -> Row:
    row = left if isinstance(left, Row) else right
    pairs = [(item, right) if row is left else (left, item) for item in row.items]
    strict = [[Cell(column_of(x), style="numpy") for x in pair] for pair in pairs]
    return Row(row.labels, [perform(call.name, *pair) for pair in strict])


@operation("Series.combine")
def combine(data: Data, other: Any, func: Any, *, call: Call) -> Any:
    require_aligned([data, other])
    cells = [cells_of(x)[0] if isinstance(x, Data) else x for x in (data, other)]
    return data_like(call.real, each_row(lambda: call_back(func, *cells)), data)
