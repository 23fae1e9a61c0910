"""Making the feeds of a graph from the columns of a table."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from tabonnx.runtime.blocks import FloatReader
from tabonnx.runtime.feeds import Feed, Lookup, PerLabel, RowCount, Stack, Total, parts_of
from tabonnx.runtime.numbers import as_numbers
from tabonnx.runtime.payback import Payback
from tabonnx.runtime.tables import Table
from tabonnx.runtime.text import Text, as_text
from tabonnx.runtime.vocabulary import Vocabulary
from tabonnx.schema import FLOAT64, INT64, TEXT, Field

Columns = dict[Any, Any]
Tensors = dict[str, np.ndarray]
# Makes the named tensors from some rows of one text column.
LabelWork = Callable[[Text, slice], Tensors]


@dataclass(frozen=True)
class _Distinct:
    """What was computed for each distinct label of a column, and each row's place among them."""

    tensors: Tensors
    places: np.ndarray


class Front:
    """Each text column is looked up once, whatever reads it."""

    def __init__(
        self,
        feeds: Mapping[str, Feed],
        inputs: Sequence[Field],
        label_work: Mapping[str, LabelWork],
        payback: Payback,
        paired: bool,
    ) -> None:
        """If `paired`, an odd number of rows has its last row twice."""
        self.paired = paired
        self.feeds = feeds
        self.label_work = label_work
        parts = [part for feed in feeds.values() for part in parts_of(feed)]
        read = {part.name if isinstance(part, Field) else part.column for part in parts}
        self.fields = [field for field in inputs if field.name in read]
        self.names = [field.name for field in self.fields]

        lookups = [part for part in parts if isinstance(part, Lookup)]
        labels: dict[str, dict[str, None]] = {}
        for lookup in lookups:
            labels.setdefault(lookup.column, {}).update(dict.fromkeys(lookup.labels))
        self.vocabularies = {name: Vocabulary([*known], payback) for name, known in labels.items()}
        self.results: dict[Lookup, np.ndarray] = {}
        for lookup in lookups:
            vocabulary = self.vocabularies[lookup.column]
            results = np.full(vocabulary.unknown + 1, lookup.results[-1], lookup.dtype)
            results[vocabulary.find(lookup.labels)] = lookup.results[:-1]
            self.results[lookup] = results

        self._readers = {
            feed: FloatReader(fields)
            for feed in feeds.values()
            if isinstance(feed, Stack) and feed.dtype == FLOAT64
            if (fields := [part for part in feed.parts if isinstance(part, Field)]) == feed.parts
        }
        apart = {p for feed in feeds.values() if feed not in self._readers for p in parts_of(feed)}
        stacked = {part for stack in self._readers for part in stack.parts} - apart
        self._unstacked = [field for field in self.fields if field not in stacked]

    def read(self, table: Table, most_labels: int, each: Callable[..., Any] = map) -> Columns:
        """The checked columns. `each` is `map`, or its like on several threads."""
        fields, columns = self.fields, Columns()
        if table.frame is not None:
            runs = {s: r.read(table.frame, table.labels) for s, r in self._readers.items()}
            if all(runs.values()):
                fields, columns = self._unstacked, runs
        if fields:
            columns.update(each(lambda field: (field.name, read_field(table, field)), fields))
        for name, work in self.label_work.items():
            if distinct := columns[name].distinct():
                labels, places = distinct
                if 0 < (count := int(places.max(initial=-1)) + 1) <= most_labels:
                    columns[name, "distinct"] = _Distinct(work(labels, slice(0, count)), places)
        return columns

    def make(self, columns: Columns, rows: slice) -> Tensors:
        count = rows.stop - rows.start
        positions = {
            name: columns[name].positions(vocabulary, rows)
            for name, vocabulary in self.vocabularies.items()
        }
        computed = {}
        for name, work in self.label_work.items():
            if (name, "distinct") not in columns:
                computed.update(work(columns[name], rows))

        def cells(part: Field | Lookup) -> np.ndarray:
            if isinstance(part, Lookup):
                return self.results[part].take(positions[part.column])
            column = columns[part.name]
            return column[rows] if isinstance(column, np.ndarray) else column.strings(rows)

        tensors: Tensors = {}
        padded = self.paired and count % 2 == 1
        for name, feed in self.feeds.items():
            if isinstance(feed, RowCount):
                tensors[name] = np.array([count + padded], INT64)
                continue
            axis = 0
            if isinstance(feed, Stack):
                if runs := columns.get(feed):
                    runs = runs if count == runs[0].shape[1] else [run[:, rows] for run in runs]
                    tensor = np.concatenate(runs, dtype=FLOAT64)
                else:
                    tensor = np.array([*map(cells, feed.parts)], feed.dtype)
                axis, tensor = 1, _filled(tensor, feed)
            elif isinstance(feed, Total):
                tensor = reduce(operator.iadd, map(cells, feed.parts))
            elif not isinstance(feed, PerLabel):
                tensor = np.asarray(cells(feed), feed.dtype)
            elif distinct := columns.get((feed.column, "distinct")):
                axis = feed.row_axis
                tensor = distinct.tensors[name].take(distinct.places[rows], axis)
            else:
                axis = feed.row_axis
                tensor = computed[name].take(np.arange(count), axis)
            tensors[name] = (
                np.concatenate([tensor, tensor.take([-1], axis)], axis) if padded else tensor
            )
        return tensors


def _filled(tensor: np.ndarray, stack: Stack) -> np.ndarray:
    if stack.fill is not None and np.count_nonzero(gaps := np.isnan(tensor)):
        np.copyto(tensor, stack.fill, where=gaps)
    return tensor


def read_field(table: Table, field: Field) -> Any:
    """An array that may share the table's memory; one column of text is not yet an array."""
    if field.width is None:
        column = table.column(field.name)
        return (
            as_text(column, field.name) if field.tensor == "string" else as_numbers(column, field)
        )
    if table.array is not None and table.array.dtype == field.dtype != TEXT:
        return table.array
    columns = [read_field(table, replace(field, name=name, width=None)) for name in table.names]
    if field.dtype == TEXT:
        columns = [column.strings(slice(None)) for column in columns]
    return np.array(columns, field.dtype).T
