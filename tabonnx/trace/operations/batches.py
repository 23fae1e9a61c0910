"""What depends on the other rows of a batch. It may be logged, or guard a `raise`; no more."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

from tabonnx import graph
from tabonnx.frame.numeric import floats, is_number, missing, truth
from tabonnx.graph import Value
from tabonnx.trace.branching import either_way
from tabonnx.trace.guards import any_row
from tabonnx.trace.refusals import Raised, refuse_batch
from tabonnx.trace.standins import ARITHMETIC, COMPARISONS
from tabonnx.trace.state import Carried
from tabonnx.trace.table import ACROSS, MIRRORED, Call, operation
from tabonnx.trace.values import EXTENT, Data, Deferred, Extent, Filter


class Summary(Deferred):
    """The any, all, sum, min or max of columns over the batch."""

    def __init__(self, how: str, parts: list[Value], kept: Filter | None = None) -> None:
        super().__init__(f"`{how}` down a column")
        self.how, self.parts, self.kept = how, parts, kept

    def for_some_row(self, tests: list[Value]) -> bool:
        rows = reduce(operator.or_, tests, graph.full(False))
        return any_row(rows if self.kept is None else rows & self.kept.rows)


def summary(how: str, data: Data) -> Deferred:
    if how in ("any", "all") or (how == "sum" and all(c.kind == "bool" for c in data.columns)):
        return Summary(
            how, [truth(c, gap=how == "all" or not data.is_pandas) for c in data.columns], data.kept
        )
    if how in ("min", "max") and all(map(is_number, data.columns)):
        return Summary(how, [floats(column) for column in data.columns], data.kept)
    return Deferred(f"`{how}` down a column")


@operation("Series.hasnans", attribute=True)
def has_gaps(data: Data) -> Summary:
    return Summary("any", [missing(data.column)], data.kept)


@operation("deferred.__bool__", "builtins.bool", deferred=True)
def decide(value: Any) -> Any:
    if not isinstance(value, Deferred):
        return NotImplemented
    if isinstance(value, Carried):
        return either_way(value)
    if not isinstance(value, Summary) or value.how in ("min", "max"):
        value.refuse()
    if value.how == "all":
        return not value.for_some_row([~part for part in value.parts])
    return value.for_some_row(value.parts)


@operation("deferred.__getattr__", "builtins.int|float|any|all|sum", deferred=True)
def summarise_again(value: Any, name: str = "", *, call: Call) -> Any:
    """As in `df.isna().any().any()`."""
    how = name or call.method
    same = isinstance(value, Summary) and how in (value.how, "values", "item", "int", "float")
    return value if same else NotImplemented


def _has_rows(kept: Filter | None) -> bool:
    return True if kept is None else any_row(kept.rows)


@operation("Series|DataFrame|Index.empty", attribute=True)
def is_empty(data: Any) -> bool:
    return not (isinstance(data, Extent) or data.cells.size) or not _has_rows(data.kept)


@operation("count.__bool__")
def count_is_true(count: Extent) -> bool:
    return _has_rows(count.kept)


@operation("Series|DataFrame|ndarray.__bool__")
def ambiguous(data: Data) -> Any:
    raise Raised(ValueError("The truth value of a column is ambiguous."))


@operation(*(f"operator.{name}" for name in (*ARITHMETIC, *COMPARISONS)), deferred=True)
def compare_to_batch(left: Any, right: Any, *, call: Call) -> Any:
    name = call.method
    if not isinstance(left, Extent | Summary):
        left, right, name = right, left, MIRRORED.get(name, name)
    if not isinstance(left, Extent | Summary):
        return NotImplemented
    if name in ("eq", "ne") and isinstance(left, Extent) and isinstance(right, Extent):
        if left.prefix == right.prefix == "count" and left.kept is right.kept:
            return name == "eq"
    if name in COMPARISONS and isinstance(right, int | float):
        test = getattr(operator, name)
        counts = left.prefix == "count" or getattr(left, "how", "") == "sum"
        if counts and (right == 0 or (right == 1 and name in ("lt", "ge"))):
            # One count for each column: `any` or `all` may follow.
            if isinstance(left, Summary) and len(left.parts) > 1:
                if test(1, right) > test(0, right):
                    return Summary("any", left.parts, left.kept)
                if test(1, right) < test(0, right):
                    return Summary("all", [~part for part in left.parts], left.kept)
            return test(
                int(decide(left) if isinstance(left, Summary) else _has_rows(left.kept)), right
            )
        if isinstance(left, Summary) and left.how in ("min", "max") and name not in ("eq", "ne"):
            if name.startswith("l" if left.how == "min" else "g"):
                return Summary("any", [test(part, right) for part in left.parts], left.kept)
            opposite = getattr(operator, {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}[name])
            return Summary("all", [~opposite(part, right) for part in left.parts], left.kept)
    return Deferred(EXTENT) if isinstance(left, Extent) else NotImplemented


_MIXING_ROWS = (
    "groupby|rolling|expanding|ewm|resample|shift|rank|pct_change|interpolate|value_counts|unique|"
    "mode|describe|head|tail|sample|nlargest|nsmallest|sort_values|duplicated|drop_duplicates|"
    "dropna|corr|cov|skew|kurt|factorize|pivot|pivot_table|melt|stack|unstack|explode|argsort|"
    "memory_usage|to_string|first_valid_index|last_valid_index|set_index"
)


@operation(f"Series|DataFrame.{_MIXING_ROWS}", "Series.to_dict|item|sort_index|reindex")
@operation("Series|DataFrame|ndarray.size", "DataFrame.T", attribute=True)
@operation("numpy.unique|argsort|histogram|bincount|cov|corrcoef|gradient|convolve|arange|linspace")
@operation("pandas.qcut|factorize|unique|crosstab", "builtins.set|sorted|range")
@operation("scipy.stats.zscore|rankdata", "sklearn.preprocessing.scale|minmax_scale|robust_scale")
def mixes_rows(*args: Any, call: Call, **options: Any) -> Any:
    if not any(isinstance(t, Data | Extent) for t in call.traced):
        return NotImplemented
    if call.method in ("range", "sorted", "set"):
        refuse_batch(f"`{call.method}` over the rows")
    if call.method in ("rank", "shift") and options.get("axis") in ACROSS:
        return NotImplemented
    return Deferred(f"`{call.method}`")


@operation("constant.fit|fit_transform|fit_predict|partial_fit")
def fitting(*args: Any, **options: Any) -> Any:
    refuse_batch("fitting while transforming")


@operation("builtins.str|repr|format", "constant.format", "DataFrame.info")
def message(*args: Any, call: Call, **options: Any) -> Any:
    whole = all(isinstance(t, Data | Extent) for t in call.traced)
    return Deferred("the text of a whole column") if whole else NotImplemented
