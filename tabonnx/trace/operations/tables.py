"""Lookups in fitted tables: map, replace, merge and join."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError, SchemaError
from tabonnx.frame import Column, is_gap, mapping
from tabonnx.frame.choosing import with_gaps
from tabonnx.frame.numeric import NUMERIC
from tabonnx.trace.columnwise import kind_of
from tabonnx.trace.refusals import refuse, refuse_batch
from tabonnx.trace.table import Call, operation
from tabonnx.trace.values import Data, data_like, require_aligned, traced_in

_UNSET: Any = object()


@operation("Series.map")
def map_table(data: Data, table: Any, na_action: Any = None, *, call: Call) -> Any:
    if isinstance(table, Data):
        refuse_batch("mapping through another column")
    if not isinstance(table, Mapping | pd.Series) or traced_in(table):
        return NotImplemented
    result = mapping.look_up(data.column, table)
    if na_action == "ignore":
        result = with_gaps(result, data.column.is_missing())
    return data_like(call.real, [result], data)


@operation("constant.reindex|__getitem__")
def rows_of_table(table: Any, keys: Any, *, call: Call, fill_value: Any = np.nan) -> Any:
    """`table.reindex(column)` and `table.loc[column]`, whose rows are labelled by the keys."""
    own = table.obj if type(table).__name__ == "_LocIndexer" else table
    if not isinstance(own, pd.Series | pd.DataFrame) or not isinstance(keys, Data):
        return NotImplemented
    if not own.index.is_unique or keys.column.kind == "bool":
        refuse_batch("the number of rows in the result")
    code = keys.column.index_of(own.index)
    if call.method != "reindex":
        graph.reject(code == len(own), "the label is not in the table")
    extra = [] if is_gap(fill_value) else [fill_value]
    columns = [
        mapping.take([*c, *extra] if extra else c, code) for _, c in pd.DataFrame(own).items()
    ]
    return data_like(call.real, columns, keys)


@operation("Series|DataFrame.replace")
def replace(
    data: Data, to_replace: Any, value: Any = _UNSET, *, regex: bool = False, call: Call
) -> Any:
    if regex or len(call.traced) > 1:
        return NotImplemented
    example = pd.DataFrame(data.example)
    columns = [
        _replaced(column, _pairs(to_replace, value, label, data.is_frame), example.iloc[:, j])
        for j, (label, column) in enumerate(zip(example.columns, data.columns))
    ]
    return data_like(call.real, columns, data)


def _pairs(old: Any, new: Any, label: Any, in_frame: bool) -> list[tuple[Any, Any]]:
    """What is replaced with what in one column."""
    old, new = (x.to_dict() if isinstance(x, pd.Series) else x for x in (old, new))
    if isinstance(old, Mapping) and new is _UNSET:
        nested = in_frame and any(isinstance(x, Mapping | pd.Series) for x in old.values())
        return list((old.get(label, {}) if nested else old).items())
    if any(isinstance(x, Mapping) and label not in x for x in (old, new)):
        return []
    old, new = (x[label] if isinstance(x, Mapping) else x for x in (old, new))
    olds = list(old) if pd.api.types.is_list_like(old) else [old]
    return list(zip(olds, new if pd.api.types.is_list_like(new) else [new] * len(olds)))


def _family(operand: Any) -> str | None:
    return "number" if (kind := kind_of(operand)) in NUMERIC else kind


def _replaced(column: Column, pairs: list[tuple[Any, Any]], example: pd.Series) -> Column:
    def may_occur(old: Any) -> bool:
        if is_gap(old):
            return True
        flags = (kind_of(old) == "bool") == (column.kind == "bool") or column.boxed
        return _family(old) == _family(column) and flags

    pairs = [(mapping.read_for(column, old), mapping.read_for(column, new)) for old, new in pairs]
    pairs = [(old, new) for old, new in pairs if may_occur(old)]
    if not pairs:
        return column
    olds, news = (list(side) for side in zip(*pairs))
    foreign = [old for old, new in pairs if not is_gap(new) and _family(new) != _family(column)]
    if not foreign:
        return mapping.substitute(column, olds, news)
    # A tensor holds one kind, so either all the values are replaced, or none may need to be.
    reason = "replacing it would mix text and numbers in one column"
    if not example.isin(foreign).any():
        graph.reject(mapping.is_in(column, foreign), reason, original_raises=False)
        return _replaced(column, [pair for pair in pairs if pair[0] not in foreign], example)
    code = column.index_of(olds)
    graph.reject((code == len(olds)) & ~column.is_missing(), reason, original_raises=False)
    return mapping.take(news, code)


@operation("DataFrame.merge", "pandas.merge")
def merge(
    left: Any,
    right: Any,
    how: str = "inner",
    on: Any = None,
    left_on: Any = None,
    right_on: Any = None,
    left_index: bool = False,
    right_index: bool = False,
    *,
    call: Call,
    suffixes: Any = None,
    validate: Any = None,
    sort: bool = False,
    copy: Any = None,
) -> Any:
    if sort:
        refuse_batch("the order of the merged rows")
    if isinstance(right, Data) and left_index and right_index:
        return join(left, right, call=call)
    if not isinstance(left, Data) or isinstance(right, Data) or left_index:
        refuse_batch("merging with rows of the batch")
    right = pd.DataFrame(right)
    if left_on is None:
        left_on = right_on = [c for c in left.example.columns if c in right] if on is None else on
    keys, own = _listed(left_on), [] if right_index else _listed(right_on)
    if right_index:
        return _looked_up(left, keys, right.index.to_frame(), right, how, call)
    labels = right.reset_index(level=[name for name in own if name not in right])[own]
    shared = [theirs for ours, theirs in zip(keys, own) if ours == theirs and theirs in right]
    return _looked_up(left, keys, labels, right.drop(columns=shared), how, call)


@operation("DataFrame.join")
def join(
    left: Data, other: Any, on: Any = None, how: str = "left", *, call: Call, **options: Any
) -> Any:
    parts = other if isinstance(other, list) else [other]
    if on is None and all(isinstance(part, Data) for part in parts) and not options.get("sort"):
        require_aligned([left, parts])
        return data_like(call.real, [c for part in (left, *parts) for c in part.columns], left)
    if on is None or traced_in(other) or options.get("sort"):
        refuse_batch("joining on the index")
    return _looked_up(left, _listed(on), other.index.to_frame(), pd.DataFrame(other), how, call)


def _listed(labels: Any) -> list[Any]:
    return list(labels) if isinstance(labels, list | tuple | pd.Index) else [labels]


def _looked_up(
    left: Data, keys: list[Any], labels: pd.DataFrame, table: pd.DataFrame, how: str, call: Call
) -> Data:
    if how != "left":
        refuse(f"a join with how={how!r} drops or adds rows.", 'Pass how="left".')
    if labels.duplicated().any():
        refuse("the table repeats a key, so the join adds rows.", "Make its keys unique in `fit`.")
    columns = [left.labelled(key).column for key in keys]
    code = mapping.position(columns, [list(own) for _, own in labels.items()])
    added = [_taken(own, code) for _, own in table.items()]
    return data_like(call.real, [*left.columns, *added], left)


def _taken(cells: pd.Series, code: graph.Value) -> Column:
    try:
        return mapping.take(cells, code)
    except ConversionError as error:  # it is fine as long as nothing reads it
        return Column(SchemaError(error.reason), cells.dtype)
