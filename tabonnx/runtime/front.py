"""Making the feeds of a graph from the columns of a table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tabonnx.runtime.feeds import Feed, Lookup, PerLabel, RowCount, Stack
from tabonnx.runtime.numbers import as_number, as_numbers
from tabonnx.runtime.tables import Table
from tabonnx.runtime.text import Text, as_label, as_text
from tabonnx.runtime.vocabulary import Vocabulary
from tabonnx.schema import INT64, MISSING_TEXT, TEXT, Field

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
    ) -> None:
        self.feeds = feeds
        self.label_work = label_work
        parts = [part for feed in feeds.values() for part in _parts(feed)]
        read = {part.name if isinstance(part, Field) else part.column for part in parts}
        self.fields = [field for field in inputs if field.name in read]
        self.names = [field.name for field in self.fields]
        self.takes_cells = not label_work and not any(f.unit or f.width for f in self.fields)

        lookups = [part for part in parts if isinstance(part, Lookup)]
        labels: dict[str, dict[str, None]] = {}
        for lookup in lookups:
            labels.setdefault(lookup.column, {}).update(dict.fromkeys(lookup.labels))
        self.vocabularies = {name: Vocabulary(list(known)) for name, known in labels.items()}
        self.results: dict[Lookup, np.ndarray] = {}
        for lookup in lookups:
            vocabulary = self.vocabularies[lookup.column]
            results = np.full(vocabulary.unknown + 1, lookup.results[-1], lookup.dtype)
            results[vocabulary.find(lookup.labels)] = lookup.results[:-1]
            self.results[lookup] = results

    def read(self, table: Table, most_labels: int, each: Callable[..., Any] = map) -> Columns:
        """The checked columns. `each` is `map`, or that of a pool of threads."""
        read = each(lambda field: _read(table, field), self.fields)
        columns: Columns = dict(zip(self.names, read))
        for name, work in self.label_work.items():
            if distinct := columns[name].distinct():
                labels, places = distinct
                if (count := int(places.max()) + 1) <= most_labels:
                    columns[name, "distinct"] = _Distinct(work(labels, slice(0, count)), places)
        return columns

    def make(self, columns: Columns, rows: slice, paired: bool) -> Tensors:
        """If `paired`, an odd number of rows has its last row twice."""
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

        tensors = {}
        padded = paired and count % 2 == 1
        for name, feed in self.feeds.items():
            if isinstance(feed, RowCount):
                tensors[name] = np.array([count + padded], INT64)
                continue
            axis = 0
            if isinstance(feed, Stack):
                axis, tensor = 1, _filled(np.array([*map(cells, feed.parts)], feed.dtype), feed)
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

    def make_one(self, row: list[Any], paired: bool) -> Tensors:
        """The same for a single row of `names`, with no array for each column."""
        cells = [
            cell if type(cell) is plain else _as_cell(cell, field)
            for cell, plain, field in zip(row, self._plain_types, self.fields)
        ]
        cells += [known.get(cells[place], other) for place, known, other in self._one_lookups]
        tensors, count = {}, 1 + paired
        for name, feed, places in self._one_feeds:
            if isinstance(feed, Stack):
                column = np.array([cells[place] for place in places], feed.dtype)[:, None]
                _filled(column, feed)
                tensors[name] = column.repeat(2, 1) if paired else column
            else:
                tensors[name] = np.array(
                    [cells[places[0]]] * count if places else [count], feed.dtype
                )
        return tensors

    @cached_property
    def _plain_types(self) -> list[type | None]:
        return [float if field.tensor == "float64" else None for field in self.fields]

    @cached_property
    def _one_lookups(self) -> list[tuple[int, dict[str, Any], Any]]:
        return [
            (
                self.names.index(lookup.column),
                dict(zip(lookup.labels, lookup.results.tolist())),
                lookup.results.item(-1),
            )
            for lookup in self.results
        ]

    @cached_property
    def _one_feeds(self) -> list[tuple[str, Feed, list[int]]]:
        """Where each feed's cells are, in a row that is followed by its lookups."""
        places: dict[Any, int] = {part: i for i, part in enumerate([*self.fields, *self.results])}
        return [
            (n, feed, [places[part] for part in _parts(feed)]) for n, feed in self.feeds.items()
        ]


def _as_cell(cell: Any, field: Field) -> Any:
    if field.tensor != "string":
        return as_number(cell, field, 0)
    label = as_label(cell, field.name, 0)
    return MISSING_TEXT if label is None else label


def _parts(feed: Feed) -> Iterable[Field | Lookup | PerLabel]:
    return feed.parts if isinstance(feed, Stack) else [] if isinstance(feed, RowCount) else [feed]


def _filled(tensor: np.ndarray, stack: Stack) -> np.ndarray:
    if stack.fill is not None:
        np.copyto(tensor, stack.fill, where=np.isnan(tensor))
    return tensor


def _read(table: Table, field: Field) -> Any:
    if field.width is None:
        column = table.column(field.name)
        return (
            as_text(column, field.name) if field.tensor == "string" else as_numbers(column, field)
        )
    if table.array is not None and table.array.dtype == field.dtype != TEXT:
        return table.array
    columns = [_read(table, replace(field, name=name, width=None)) for name in table.names]
    if field.dtype == TEXT:
        columns = [column.strings(slice(None)) for column in columns]
    return np.array(columns, field.dtype).T
