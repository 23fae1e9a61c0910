"""`get_dummies`, on fixed categories or followed by a `reindex` to the fitted columns."""

from __future__ import annotations

import operator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

import pandas as pd

from tabonnx import graph
from tabonnx.frame import Column, mapping
from tabonnx.trace.columnwise import on_columns
from tabonnx.trace.operations.categories import FIX_CATEGORIES
from tabonnx.trace.standins import Method
from tabonnx.trace.table import ACROSS, Call, operation
from tabonnx.trace.values import Data, Deferred, data_like, require_aligned, traced_in


@dataclass(frozen=True)
class _Encoded:
    prefix: str | None
    column: Column

    def indicator(self, label: Any) -> graph.Value | None:
        if self.prefix is not None:
            if not isinstance(label, str) or not label.startswith(self.prefix):
                return None
            label = label.removeprefix(self.prefix)
            with suppress(ValueError):
                readers: Any = {
                    "integer": int,
                    "float": float,
                    "bool": {"True": True, "False": False}.get,
                }
                label = readers.get(self.column.kind, str)(label)
        return mapping.is_in(self.column, [label]) & ~self.column.is_missing()


class OpenDummies(Deferred):
    """Dummies of whichever labels the batch holds. `reindex` to fitted columns settles them."""

    def __init__(
        self, example: Any, plain: dict[Any, Column], encoded: list[_Encoded], source: Any
    ) -> None:
        super().__init__("which columns `get_dummies` makes")
        self.real, self.plain, self.encoded, self.source = example, plain, encoded, source
        self.remedy = f"Reindex the result to the columns seen in `fit`. {FIX_CATEGORIES}"


@operation("pandas.get_dummies")
def get_dummies(
    data: Data,
    prefix: Any = None,
    prefix_sep: str = "_",
    dummy_na: bool = False,
    columns: Any = None,
    sparse: bool = False,
    drop_first: bool = False,
    dtype: Any = None,
    *,
    call: Call,
) -> Any:
    real, plain, chosen = call.real, {}, data.columns
    prefixes = [prefix]
    if data.is_frame:
        labels = columns
        if columns is None:
            labels = data.example.select_dtypes(["object", "string", "category"]).columns
        plain = {n: c for n, c in zip(data.example.columns, data.columns) if n not in list(labels)}
        chosen = [data.labelled(label).column for label in labels]
        prefixes = list(labels) if prefix is None else prefix
        if isinstance(prefix, str | dict):
            prefixes = [prefix if isinstance(prefix, str) else prefix[n] for n in labels]
    if not all(column.own_categories for column in chosen):
        if drop_first or dummy_na:
            return Deferred("which columns `get_dummies` makes")
        starts = [None if own is None else f"{own}{prefix_sep}" for own in prefixes]
        encoded = [_Encoded(start, column) for start, column in zip(starts, chosen)]
        return OpenDummies(real, plain, encoded, data)
    dummies: list[Any] = list(plain.values())
    for column in chosen:
        code = column.index_of(column.dtype.categories)
        levels = range(drop_first, len(column.dtype.categories) + dummy_na)
        dummies += [graph.indicator(code, level, bool) for level in levels]
    return data_like(real, dummies, data)


@operation("deferred.__getattr__", deferred=True)
def dummies_method(dummies: Any, name: str) -> Any:
    usable = isinstance(dummies, OpenDummies) and name in ("reindex", "astype")
    return Method(f"dummies.{name}", dummies) if usable else NotImplemented


@operation("dummies.astype", deferred=True)
def dummies_astype(dummies: OpenDummies, dtype: Any, *, call: Call) -> Any:
    real = dummies.real.astype(dtype)
    wanted = pd.api.types.pandas_dtype(dtype)
    plain = {n: on_columns("cast", call, c, wanted) for n, c in dummies.plain.items()}
    return _at_line_of(dummies, OpenDummies(real, plain, dummies.encoded, dummies.source))


def _at_line_of(first: OpenDummies, made: OpenDummies) -> OpenDummies:
    made.at = first.at
    return made


@operation("pandas.concat", deferred=True)
def concat_dummies(objs: Any, *, axis: Any = 0) -> Any:
    opened = [part for part in traced_in(objs) if isinstance(part, OpenDummies)]
    if not opened or axis not in ACROSS or not all(isinstance(p, Data | OpenDummies) for p in objs):
        return NotImplemented
    require_aligned([part.source if isinstance(part, OpenDummies) else part for part in objs])
    plain: dict[Any, Column] = {}
    for part in objs:
        own = (
            zip(pd.DataFrame(part.example).columns, part.columns)
            if isinstance(part, Data)
            else part.plain
        )
        plain.update(own)
    real = pd.concat([p.example if isinstance(p, Data) else p.real for p in objs], axis=1)
    encoded = [one for part in opened for one in part.encoded]
    return _at_line_of(opened[0], OpenDummies(real, plain, encoded, opened[0].source))


@operation("dummies.reindex", deferred=True)
def settle_dummies(
    dummies: OpenDummies,
    labels: Any = None,
    *,
    columns: Any = None,
    axis: Any = 0,
    fill_value: Any = None,
) -> Any:
    if columns is None and axis not in ACROSS:
        return NotImplemented
    wanted = labels if columns is None else columns
    if fill_value is None or fill_value != 0 or traced_in(wanted):
        return NotImplemented
    real, result = dummies.real.reindex(columns=wanted, fill_value=fill_value), []
    for label in real.columns:
        tests = [t for one in dummies.encoded if (t := one.indicator(label)) is not None]
        hit = reduce(operator.or_, tests, graph.full(False))
        result.append(dummies.plain.get(label) or hit)
    return data_like(real, result, dummies.source)
