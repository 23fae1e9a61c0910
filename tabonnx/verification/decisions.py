"""The tests that traced code makes on a row, and the search for rows on both sides of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tabonnx import graph
from tabonnx.errors import TabonnxError
from tabonnx.frame import Column, Frame
from tabonnx.frame.export import export
from tabonnx.frame.source import Source
from tabonnx.graph import Value
from tabonnx.runtime.front import read_field
from tabonnx.runtime.known_answers import as_data
from tabonnx.runtime.model import Model
from tabonnx.runtime.tables import Table, table_for
from tabonnx.schema import BOOL, FLOAT64, INT64, MISSING, TEXT, Field
from tabonnx.verification.landmarks import COMPARISONS

_OUTPUT = "what the code decides"  # no column has this name
_MOST_DECISIONS = 300
_MOST_SEARCHES, _MOST_COLUMNS_TRIED = 120, 3
_MOST_CELLS = 2_000_000
_SECTIONS, _MOST_ROUNDS = 16, 20  # a search cuts its interval into sections in each round
_FAR = np.concatenate([[0], 10.0 ** np.arange(-3, 14, 2), -(10.0 ** np.arange(-3, 14, 2))])
_YEARS = np.array([-60, -10, -1, 1, 10, 60]) * 365 * 86_400

# A row of some data, the column that changes in it, and the cells to try there as a tensor.
Turn = tuple[int, str, np.ndarray]


class Decisions:
    def __init__(self, tests: Sequence[Value], source: Source) -> None:
        self.count = len(tests)
        self._source = source
        self._tests = list(tests[:_MOST_DECISIONS])
        self._seen = np.zeros((2, len(self._tests)), bool)
        self._model = _model_of(self._tests, source) if tests else None

    @property
    def seen_both_ways(self) -> int:
        return int(self._seen.all(axis=0).sum())

    def outcomes(self, data: Any) -> np.ndarray:
        """`[N, decisions]`. They count as seen."""
        if self._model:
            with suppress(TabonnxError):  # a row that the model rejects can make a node fail
                found = self._model.run(data)[_OUTPUT]
                self._seen |= [found.any(axis=0), ~found.all(axis=0)]
                return found
        return np.zeros((data.shape[0], 0), bool)

    def turns(self, data: Any) -> list[Turn]:
        """Changes to rows of `data` that put a comparison at its edge, and just on either side."""
        comparisons = {value.key: value for test in self._tests for value in _comparisons(test)}
        texts = [turn for v in comparisons.values() for turn in self._equal_texts(v, data)]
        numeric = [v for v in comparisons.values() if v.operand(0).dtype.kind in "fi"]
        with suppress(TabonnxError):
            return texts + (_Search(numeric, self._source, data).run() if numeric else [])
        return texts

    def _equal_texts(self, comparison: Value, data: Any) -> Iterator[Turn]:
        """Where two columns of text are compared, one is set from the other."""
        names = sorted(comparison.sources)
        fields = [self._source.fields.get(name) for name in names]
        if len(names) == 2 and all(field and field.dtype == TEXT for field in fields):
            labels = data.set_axis(self._source.columns, axis=1)
            for name, other in (names, names[::-1]):
                for row in np.flatnonzero(labels[other].notna())[:2]:
                    yield int(row), name, np.array([labels[other].iloc[row]], TEXT)


def _model_of(values: Sequence[Value], source: Source) -> Model:
    frame = Frame([Column.of(value) for value in values])
    return Model(export({_OUTPUT: frame}, source), threads=1, engine="onnxruntime")


def _comparisons(test: Value) -> Iterator[Value]:
    """Those that logic alone leads from to `test`."""
    pending, seen = [test], set()
    while pending:
        value = pending.pop()
        operands = [v for v in value.node.inputs if v is not None]
        if value.key in seen or value.shape != (None,):
            continue
        seen.add(value.key)
        if value.node.op_type in COMPARISONS and operands[0].dtype != BOOL:
            yield value
        elif value.dtype == BOOL:
            pending += operands


class _Search:
    """Looks along one column of one row for the place where a comparison's sides change order.

    All searches share each run of the graph. Cells are handled as integers in the order of floats.
    """

    def __init__(self, comparisons: list[Value], source: Source, data: Any) -> None:
        sides = [(value.operand(0), value.operand(1)) for value in comparisons]
        orders = [(a > b).astype(FLOAT64) - (a < b) + _nan_where_missing(a, b) for a, b in sides]
        self.model = _model_of(orders, source)
        self.inputs = self.model.metadata.inputs
        self.fields = {name: field for field in self.inputs for name in field.column_names}
        table = table_for(self.model.metadata, data)
        self.cells = {field.name: _tensor(table, field) for field in self.inputs}
        pairs = [
            (j, name)
            for j, value in enumerate(comparisons)
            for name in [n for n in sorted(value.sources) if self._is_searchable(n)][
                :_MOST_COLUMNS_TRIED
            ]
        ]
        width = len(self.fields) + len(comparisons)
        most = min(_MOST_SEARCHES, _MOST_CELLS // (width * 4 * _SECTIONS) + 1)
        random = np.random.default_rng(0)
        # Each is tried from several rows, as a test may count only where others hold.
        pairs = (pairs * 4)[:most]
        self.searches = [(j, n, int(random.integers(data.shape[0]))) for j, n in pairs]

    def _is_searchable(self, name: str) -> bool:
        return name in self.fields and self.fields[name].kind not in ("text", "bool")

    def run(self) -> list[Turn]:
        points = [self._first_points(name) for _, name, _ in self.searches]
        turns: list[Turn] = []
        # An interval that holds only gaps does not shrink, so the rounds are counted.
        for _ in range(_MOST_ROUNDS):
            if not self.searches:
                break
            going = []
            for search, own, orders in zip(self.searches, points, self._orders(points)):
                own, orders = own[orders == orders], orders[orders == orders]
                if not len(changes := np.flatnonzero(np.diff(orders))):
                    continue
                at = changes[search[2] % len(changes)]
                low, high = int(own[at]), int(own[at + 1])
                if high - low > 1:
                    steps = {low + (high - low) * i // _SECTIONS for i in range(_SECTIONS + 1)}
                    going.append((search, np.array(sorted(steps), INT64)))
                else:
                    around = np.array([low - 1, low, high, high + 1])
                    turns.append((search[2], search[1], _cells(around, self.fields[search[1]])))
            self.searches, points = [s for s, _ in going], [own for _, own in going]
        return turns

    def _first_points(self, name: str) -> np.ndarray:
        field, cells = self.fields[name], self._column(self.cells, name)
        cells = np.unique(cells[(cells == cells) & (cells != MISSING[field.dtype])])
        usual = cells[:: len(cells) // 24 + 1]
        if field.unit:
            years = _YEARS.astype("m8[s]").astype(f"m8[{field.unit}]").view(INT64)
            far = years + (usual[0] if len(usual) else 0)
        else:
            far = _FAR.astype(usual.dtype)
        return np.unique(_ranks(np.concatenate([usual, far]), field))

    def _column(self, tensors: dict[str, np.ndarray], name: str) -> np.ndarray:
        field = self.fields[name]
        return tensors[name] if field.width is None else tensors[field.name][:, int(name)]

    def _orders(self, points: list[np.ndarray]) -> list[np.ndarray]:
        """For each search, -1, 0 or 1 at each of its points, or NaN."""
        ends = np.cumsum([len(own) for own in points])
        rows = np.repeat([row for *_, row in self.searches], np.diff(ends, prepend=0))
        tensors = {name: tensor[rows] for name, tensor in self.cells.items()}
        spans = [slice(end - len(own), end) for end, own in zip(ends, points)]
        for (_, name, _), own, span in zip(self.searches, points, spans):
            self._column(tensors, name)[span] = _cells(own, self.fields[name])
        orders = self.model.run(as_data(self.model.metadata, tensors))[_OUTPUT]
        return [orders[span, j] for (j, *_), span in zip(self.searches, spans)]


def _tensor(table: Table, field: Field) -> np.ndarray:
    cells = read_field(table, field)
    if field.width is None and field.dtype == TEXT:
        return cells.strings(slice(None))
    return cells.astype(field.dtype, order="C")


def _nan_where_missing(a: Value, b: Value) -> Value:
    return graph.where(graph.isnan(a) | graph.isnan(b), np.nan, 0.0)


def _ranks(cells: np.ndarray, field: Field) -> np.ndarray:
    """Integers in the order of the cells, in which neighbouring cells are one apart."""
    if field.kind != "float":
        return np.clip(cells, -(2**62), 2**62).astype(INT64)
    sizes = np.abs(cells).astype(field.dtype).view(f"i{field.dtype.itemsize}").astype(INT64)
    return np.where(cells < 0, -sizes, sizes)


def _cells(ranks: np.ndarray, field: Field) -> np.ndarray:
    if field.kind != "float":
        return ranks
    sizes = np.abs(ranks).astype(f"i{field.dtype.itemsize}").view(field.dtype)
    return np.where(ranks < 0, -sizes, sizes)
