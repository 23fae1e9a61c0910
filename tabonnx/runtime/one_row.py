"""The feeds of a single row, made in plain Python: there, each call into NumPy is the cost."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tabonnx.runtime.feeds import Feed, Lookup, RowCount, Stack, Total, parts_of
from tabonnx.runtime.numbers import as_number
from tabonnx.runtime.text import as_label
from tabonnx.schema import FLOAT64, MISSING_TEXT, TEXT, Field


class OneRow:
    def __init__(self, feeds: Mapping[str, Feed], fields: Sequence[Field], paired: bool) -> None:
        self._count = 1 + paired
        self._texts = [(i, field.name) for i, field in enumerate(fields) if field.dtype == TEXT]
        self._numbers = [
            (i, field, float if field.dtype == FLOAT64 else None)
            for i, field in enumerate(fields)
            if field.dtype != TEXT
        ]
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
            (
                name,
                type(feed),
                feed.dtype,
                [*zip(map(places.__getitem__, parts_of(feed)), _fills(feed))],
            )
            for name, feed in feeds.items()
        ]

    def make(self, cells: list[Any]) -> dict[str, np.ndarray]:
        """From one cell for each field; the list is used up."""
        for i, field, needs_no_check in self._numbers:
            if type(cells[i]) is not needs_no_check:
                cells[i] = as_number(cells[i], field, 0)
        for i, column in self._texts:
            if type(cells[i]) is not str or not cells[i].isascii():
                label = as_label(cells[i], column, 0)
                cells[i] = MISSING_TEXT if label is None else label
        for place, known, other in self._lookups:
            cells.append(known.get(cells[place], other))

        tensors, count = {}, self._count
        for name, kind, dtype, parts in self._feeds:
            row = []
            if kind is Total:
                total = -0.0  # `sum` rounds otherwise, from Python 3.12 on
                for place, _ in parts:
                    total += cells[place]
                row = [total] * count
            elif kind is RowCount:
                row = [count]
            else:
                for place, fill in parts:
                    cell = cells[place]
                    row += [cell if cell == cell else fill] * count
            tensor = np.array(row, dtype)
            tensors[name] = tensor.reshape(-1, count) if kind is Stack else tensor
        return tensors


def _fills(feed: Feed) -> list[float]:
    """For each part, what takes the place of NaN."""
    fill = feed.fill if isinstance(feed, Stack) and feed.fill is not None else np.nan
    return np.broadcast_to(fill, (len(parts_of(feed)), 1)).ravel().tolist()
