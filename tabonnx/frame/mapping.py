"""Columns looked up in fitted tables: map, replace, isin, joins, categories and bins."""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError, SchemaError
from tabonnx.frame.choosing import where, with_gaps
from tabonnx.frame.column import Column, as_time, is_gap, reads_clock
from tabonnx.frame.numeric import compare, floats, is_number, truth
from tabonnx.graph import Value
from tabonnx.schema import FLOAT32, INT64, MISSING_INTEGER, MISSING_TEXT

_FEW = 4  # up to this many numbers are found faster by comparing than by a lookup


def take(labels: Any, code: Value) -> Column:
    """`labels[code]`, with a gap for the code after the last."""
    labels = pd.Series(labels if len(labels) else [np.nan]).reset_index(drop=True)
    if isinstance(labels.dtype, pd.CategoricalDtype):
        return from_codes(graph.take(np.append(labels.cat.codes, -1), code), labels.dtype)
    try:
        column = Column.from_labels(labels.iloc[[*range(len(labels)), 0]], code)
    except SchemaError:
        raise ConversionError(
            "the table holds values of several kinds, or ones with no tensor type."
        ) from None
    return replace(with_gaps(column, code == len(labels)), boxed=False)


def position(keys: Sequence[Column], labels: Sequence[Sequence[Any]]) -> Value:
    """The first row of a table whose `labels` equal all the `keys`, or the one after the last."""
    if len(keys) == 1:
        return keys[0].index_of(labels[0])
    code, rows = graph.full(0), np.zeros(len(labels[0]), INT64)
    for key, own in zip(keys, labels):
        numbers, distinct = pd.factorize(pd.Series(own, dtype=object), use_na_sentinel=False)
        width = len(distinct) + 1
        rows, pairs = pd.factorize(rows * width + numbers)
        code = graph.index_of(code * width + key.index_of(distinct), pairs)
    firsts = np.unique(rows, return_index=True)[1]
    return graph.take(np.append(firsts, len(rows)), code)


def default_of(table: Any, otherwise: Any = np.nan) -> Any:
    """What a mapping gives for a key that it lacks."""
    if isinstance(table, defaultdict) and table.default_factory:
        return table.default_factory()
    if isinstance(table, Counter):
        return 0
    if hasattr(table, "__missing__") and not isinstance(table, defaultdict):
        raise ConversionError("the mapping computes its missing keys. Use a plain dict.")
    return otherwise


def look_up(column: Column, table: Any) -> Column:
    """`Series.map` of a dict or a Series."""
    labels = table if isinstance(table, pd.Series) else list(table.values())
    default = default_of(table)
    return take(labels if is_gap(default) else [*labels, default], column.index_of(table.keys()))


def is_in(column: Column, labels: Sequence[Any]) -> Value:
    """A gap among the labels finds the gaps."""
    if is_number(column) and 0 < len(labels) <= _FEW and all(map(is_number, labels)):
        tests = [
            column.is_missing()
            if is_gap(label)
            else truth(compare("eq", column, _strong(label)), False)
            for label in labels
        ]
        return reduce(operator.or_, tests)
    return column.index_of(labels, codes=[1] * len(labels), default=0) == 1


def _strong(number: Any) -> Any:
    return np.float64(number) if isinstance(number, float) else number


def read_for(column: Column, label: Any) -> Any:
    """In a column of times, `replace` takes a text for the time that it spells, if any."""
    if not isinstance(label, str) or not column.field.unit or reads_clock(label):
        return label
    try:
        time = as_time(label, column.field)
    except ValueError:
        return label
    return label if time is pd.NaT else time


def substitute(column: Column, olds: Sequence[Any], news: Sequence[Any]) -> Column:
    """All at once, so that a new value is not replaced in its turn. Of repeats, the last counts."""
    if column.kind == "text" and len(olds) <= 2 * _FEW:
        cells = [[MISSING_TEXT if is_gap(x) else x for x in side] for side in (olds, news)]
        if not set(cells[0]) & set(cells[1]) and all(isinstance(x, str) for x in cells[1]):
            pairs = dict(zip(*cells)).items()
            value = reduce(lambda x, pair: graph.substitute(x, *pair), pairs, column.value)
            return replace(column, tensor=value)
    if len(olds) > _FEW:
        if column.value.dtype == FLOAT32 and _replace_rounds_to_float32():
            olds = [np.float32(old) if type(old) is float else old for old in olds]
        code = column.index_of(olds[::-1])
        return where(code < len(olds), take(news[::-1], code), column)
    result = column
    for old, new in zip(olds, news):
        same_width = column.kind == "float" and not is_gap(old)
        rows = truth(compare("eq", column, old), False) if same_width else is_in(column, [old])
        result = where(rows, new, result)
    return result


def _replace_rounds_to_float32() -> bool:
    """Versions of pandas differ on whether 0.1 in a list finds a float32 of 0.1."""
    return pd.Series([0.1], dtype=FLOAT32).replace([0.1], [1.0])[0] == 1


def from_codes(codes: Value, dtype: pd.CategoricalDtype) -> Column:
    """A category from its codes, which come from a table and are -1 at a gap."""
    if isinstance(dtype.categories, pd.IntervalIndex):
        return Column(graph.where(codes < 0, MISSING_INTEGER, codes), dtype, own_categories=True)
    labels = take(dtype.categories, graph.where(codes < 0, len(dtype.categories), codes))
    return Column(labels.value, dtype, own_categories=True)


def codes_of(column: Column, categories: Sequence[Any]) -> Value:
    """-1 for a gap, and for a label that is not among the categories."""
    return graph.take(np.append(np.arange(len(categories)), -1), column.index_of(categories))


def bin_codes(column: Column, edges: Any, right: bool, include_lowest: bool) -> Value:
    """The bin of `pandas.cut`, or -1."""
    edges = np.array(edges, float)
    x = floats(column)
    ends = graph.searchsorted(edges, x, "left" if right else "right")
    if include_lowest and right:
        ends = graph.where(graph.decide(operator.eq, x, edges[0]), 1, ends)
    return graph.take(np.array([-1, *range(len(edges) - 1), -1]), ends)
