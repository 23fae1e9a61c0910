"""The feeds of a single row, made in plain Python: there, each call into NumPy is the cost."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tabonnx.runtime.feeds import Feed, Lookup, RowCount, Stack, Total, parts_of
from tabonnx.runtime.numbers import as_number
from tabonnx.runtime.text import as_label
from tabonnx.schema import MISSING_TEXT, Field


class OneRow:
    def __init__(self, feeds: Mapping[str, Feed], fields: Sequence[Field], paired: bool) -> None:
        self._count = 1 + paired
        self._fields = [(field, field.tensor) for field in fields]
        parts = (part for feed in feeds.values() for part in parts_of(feed))
        lookups = list(dict.fromkeys(part for part in parts if isinstance(part, Lookup)))
        # A row's cells are followed by the results of its lookups.
        places: dict[Any, int] = {part: i for i, part in enumerate([*fields, *lookups])}
        by_name = {field.name: i for i, field in enumerate(fields)}
        self._lookups = [
            (by_name[x.column], dict(zip(x.labels, x.results.tolist())), x.results.item(-1))
            for x in lookups
        ]
        self._feeds = [
            (name, type(feed), feed.dtype, [places[part] for part in parts_of(feed)], _fills(feed))
            for name, feed in feeds.items()
        ]

    def make(self, cells: list[Any]) -> dict[str, np.ndarray]:
        """From one cell for each field; the list is used up."""
        for i, (field, tensor) in enumerate(self._fields):
            cell = cells[i]
            if tensor == "string":
                if type(cell) is not str or not cell.isascii():
                    label = as_label(cell, field.name, 0)
                    cells[i] = MISSING_TEXT if label is None else label
            elif tensor != "float64" or type(cell) is not float:
                cells[i] = as_number(cell, field, 0)
        for place, known, other in self._lookups:
            cells.append(known.get(cells[place], other))

        tensors, count = {}, self._count
        for name, kind, dtype, places, fills in self._feeds:
            row = [cells[place] for place in places]
            if kind is Stack:
                if fills:
                    row = [cell if cell == cell else fill for cell, fill in zip(row, fills)]
                tensors[name] = np.array(row, dtype).repeat(count).reshape(-1, count)
            elif kind is Total:
                total = row[0]
                for term in row[1:]:  # `sum` rounds otherwise, from Python 3.12 on
                    total += term
                tensors[name] = np.array([total] * count, dtype)
            else:
                tensors[name] = np.array([count] if kind is RowCount else row * count, dtype)
        return tensors


def _fills(feed: Feed) -> list[float] | None:
    if not isinstance(feed, Stack) or feed.fill is None:
        return None
    return np.broadcast_to(feed.fill, (len(feed.parts), 1)).ravel().tolist()
