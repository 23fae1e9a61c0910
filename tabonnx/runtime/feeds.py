"""The front of a graph, done on the columns themselves instead of in a session.

Three kinds of tensor are cut off: an input; a lookup of a text input, with any table lookups
after it; and a stack of such tensors, which is then filled in one pass.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabonnx.runtime.graph_index import GraphIndex, attributes
from tabonnx.runtime.numbers import as_numbers
from tabonnx.runtime.tables import Table
from tabonnx.runtime.text import Vocabulary, as_text
from tabonnx.schema import BOOL, TEXT, Field


@dataclass(frozen=True, eq=False)
class Lookup:
    column: str
    labels: list[str]
    results: np.ndarray  # one for each label, then one for all others

    @property
    def dtype(self) -> np.dtype:
        return self.results.dtype


@dataclass(frozen=True, eq=False)
class Stack:
    parts: list[Field | Lookup]

    @property
    def dtype(self) -> np.dtype:
        return self.parts[0].dtype


Feed = Field | Lookup | Stack


def find_feeds(index: GraphIndex, inputs: Sequence[Field]) -> dict[str, Feed]:
    """Every tensor that can be made without a session."""
    simple: dict[str, Field | Lookup] = {field.name: field for field in inputs}
    texts = {field.name for field in inputs if field.dtype == TEXT and field.width is None}
    rows: dict[str, Field | Lookup] = {}
    stacks: dict[str, Feed] = {}
    for node in index.nodes:
        kind, operands, made = node.op_type, list(node.input), node.output[0]
        if kind == "LabelEncoder" and operands[0] in texts:
            table = attributes(node)
            if "keys_tensor" in table:
                results = np.append(table["values_tensor"], table["default_tensor"])
                simple[made] = Lookup(operands[0], table["keys_tensor"].tolist(), results)
        elif kind == "Equal" and operands[0] in texts:
            label = index.constant(operands[1])
            if label is not None and label.ndim == 0:
                simple[made] = Lookup(operands[0], [label.item()], np.array([True, False], BOOL))
        elif kind == "Equal" and isinstance(code := simple.get(operands[0]), Lookup):
            level = index.constant(operands[1])
            if level is not None and level.ndim == 0:
                simple[made] = replace(code, results=code.results == level)
        elif kind == "GatherElements" and isinstance(code := simple.get(operands[1]), Lookup):
            entries = index.constant(operands[0])
            if entries is not None and entries.dtype != TEXT:
                simple[made] = replace(code, results=entries[code.results])
        elif kind == "Unsqueeze" and (part := simple.get(operands[0])) is not None:
            is_column = isinstance(part, Lookup) or part.width is None
            axes = index.constant(operands[1])
            if is_column and part.dtype != TEXT and axes is not None and axes.tolist() == [0]:
                rows[made] = part
                stacks[made] = Stack([part])
        elif kind == "Concat" and all(name in rows for name in operands):
            if attributes(node)["axis"] == 0:
                stacks[made] = Stack([rows[name] for name in operands])
    return {**simple, **stacks}


class Front:
    """Makes some of a graph's feeds. Each text column is looked up once, whatever reads it."""

    def __init__(self, feeds: Mapping[str, Feed], inputs: Sequence[Field]) -> None:
        self.feeds = feeds
        parts = [part for feed in feeds.values() for part in _parts(feed)]
        lookups = [part for part in parts if isinstance(part, Lookup)]
        read = {part.column if isinstance(part, Lookup) else part.name for part in parts}
        self.fields = [field for field in inputs if field.name in read]

        labels: dict[str, dict[str, None]] = {}
        for lookup in lookups:
            labels.setdefault(lookup.column, {}).update(dict.fromkeys(lookup.labels))
        self.vocabularies = {name: Vocabulary(list(known)) for name, known in labels.items()}
        self.results: dict[Lookup, np.ndarray] = {}
        for lookup in lookups:
            vocabulary = self.vocabularies[lookup.column]
            results = np.full(vocabulary.unknown + 1, lookup.results[-1])
            results[vocabulary.find(lookup.labels)] = lookup.results[:-1]
            self.results[lookup] = results

    def read(self, table: Table) -> dict[str, Any]:
        """The checked columns."""
        return {field.name: _read(table, field) for field in self.fields}

    def make(self, columns: Mapping[str, Any], rows: slice) -> dict[str, np.ndarray]:
        positions = {
            name: columns[name].positions(vocabulary, rows)
            for name, vocabulary in self.vocabularies.items()
        }

        def cells(part: Field | Lookup) -> np.ndarray:
            if isinstance(part, Lookup):
                return self.results[part].take(positions[part.column])
            column = columns[part.name]
            return column[rows] if isinstance(column, np.ndarray) else column.strings(rows)

        tensors = {}
        for name, feed in self.feeds.items():
            if isinstance(feed, Stack):
                tensors[name] = np.array([cells(part) for part in feed.parts], feed.dtype)
            else:
                tensors[name] = np.asarray(cells(feed), feed.dtype)
        return tensors

    def with_last_row_twice(self, tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        padded = {}
        for name, tensor in tensors.items():
            axis = int(isinstance(self.feeds[name], Stack))
            padded[name] = np.concatenate([tensor, tensor[:, -1:] if axis else tensor[-1:]], axis)
        return padded


def _parts(feed: Feed) -> Iterable[Field | Lookup]:
    return feed.parts if isinstance(feed, Stack) else [feed]


def _read(table: Table, field: Field) -> Any:
    if field.width is None:
        column = table.column(field.name)
        return as_text(column, field.name) if field.dtype == TEXT else as_numbers(column, field)
    if table.array is not None and table.array.dtype == field.dtype != TEXT:
        return table.array
    columns = [_read(table, replace(field, name=name, width=None)) for name in table.names]
    if field.dtype == TEXT:
        columns = [column.strings(slice(None)) for column in columns]
    return np.array(columns, field.dtype).T
