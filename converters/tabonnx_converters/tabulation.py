"""Encoders that treat each column alone, converted by asking them.

Such an encoder has one answer for each label that it knows, one for a gap, and one for any other
label. Its own `transform` gives them all, whatever its formula and its options.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import Column, Declined, Frame, example_of, graph
from tabonnx.frame import is_gap
from tabonnx.graph import Value
from tabonnx.registry import quietly
from tabonnx_converters.validation import UNSEEN_LABEL

Transform = Callable[[pd.DataFrame], pd.DataFrame]
Edit = tuple[Any, Any]  # a column's name, and the label put into it


def named(X: Frame, names: Iterable[Any]) -> Frame:
    """`X` as the DataFrame that a library makes of an array or a Series."""
    example = example_of(X)
    if X.container == "frame":
        return Frame(X.columns, X.names, "frame", example)
    table = example.to_pandas() if X.container == "polars" else pd.DataFrame(example)
    return Frame(X.columns, names := list(names), "frame", table.set_axis(names, axis=1))


def tabulated(transform: Transform, X: Frame, labels: Mapping[Any, Iterable[Any]]) -> Frame:
    """The result of `transform`, which knows these labels and passes other columns on."""
    oracle = _Oracle(transform, X.example.iloc[:1])
    known = {name: [x for x in dict.fromkeys(own) if not is_gap(x)] for name, own in labels.items()}
    strangers = {name: _strangers(X.example[name], own) for name, own in known.items()}
    # Apart, since a gap changes a column's dtype and a stranger may raise.
    groups = [known, strangers, {name: [_gap_in(X.example[name])] for name in known}]
    answers = [oracle.ask([(n, x) for n, own in group.items() for x in own]) for group in groups]
    usual = oracle.run([])
    results: dict[int, Column | Value] = {}
    starts = [0] * len(groups)
    for name, own in known.items():
        parts = []
        for i, group in enumerate(groups):
            parts.append(answers[i][starts[i] : starts[i] + len(group[name])])
            starts[i] += len(group[name])
        if len(parts[1]) > 1 and not _same(*parts[1]):
            raise Declined(f"its answer for a new label in {name!r} depends on the label.")
        rows = [*parts[0], *parts[2], *(parts[1] or parts[2])[:1]]
        code = X[name].index_of([*own, None])
        _reject(code, [row is None for row in rows])
        table = np.array([usual.to_numpy(object)[0] if row is None else row for row in rows])
        for j in np.flatnonzero(_varies(table)).tolist():
            results[j] = _looked_up(table[:, j], code)
    for j, name in enumerate(usual.columns):
        if j not in results:
            passed_on = name in X.example and name not in known
            results[j] = (
                X[name] if passed_on else Column.from_labels(usual.iloc[:, j], graph.full(0))
            )
    return Frame(Frame.of([results[j] for j in range(len(results))]).columns, list(usual.columns))


@dataclass(frozen=True, eq=False)
class _Oracle:
    transform: Transform
    row: pd.DataFrame

    def ask(self, edits: Sequence[Edit]) -> list[np.ndarray | None]:
        """The result's row for each edit of the first row, or None where `transform` raises."""
        try:
            return list(self.run(edits).to_numpy(object)) if edits else []
        except Exception:
            half = len(edits) // 2
            return self.ask(edits[:half]) + self.ask(edits[half:]) if half else [None]

    def run(self, edits: Sequence[Edit]) -> pd.DataFrame:
        rows = self.row.iloc[[0] * max(len(edits), 1)].reset_index(drop=True)
        cells = {name: rows[name].tolist() for name in {name for name, _ in edits}}
        for position, (name, label) in enumerate(edits):
            cells[name][position] = label
        for name, own in cells.items():
            rows[name] = _held_like(own, rows[name].dtype)
        with quietly():
            return self.transform(rows)


def _held_like(cells: list[Any], dtype: Any) -> pd.Series:
    column = pd.Series(cells, dtype=object)
    if isinstance(dtype, pd.CategoricalDtype):
        new = [x for x in column.dropna().unique() if x not in dtype.categories]
        return column.astype(pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered))
    whole = isinstance(dtype, np.dtype) and dtype.kind in "iub"
    return column.infer_objects() if whole else column.astype(dtype)


def _gap_in(column: pd.Series) -> Any:
    return next(iter(column[column.isna()]), np.nan)


def _strangers(column: pd.Series, known: list[Any]) -> list[Any]:
    """Two labels of the column's kind that are not known, if there are any."""
    taken = set(known)
    like = next(iter([*column.dropna()[:1], *known]), "")
    candidates: Iterable[Any]
    if isinstance(like, bool | np.bool_):
        candidates = (False, True)
    elif isinstance(like, str):
        candidates = (f"stranger {i}" for i in range(len(taken) + 2))
    elif isinstance(like, pd.Interval):
        candidates = column.cat.categories
    else:
        step = pd.Timedelta(days=1) if isinstance(like, pd.Timestamp | pd.Timedelta) else 1
        candidates = (like + step * i for i in range(len(taken) + 2))
    return [label for label in candidates if label not in taken][:2]


def _same(row: np.ndarray | None, other: np.ndarray | None) -> bool:
    if row is None or other is None:
        return row is other
    return not _varies(np.array([row, other])).any()


def _varies(table: np.ndarray) -> np.ndarray:
    cells = table.copy()
    cells[pd.isna(table)] = None
    return (cells != cells[0]).any(axis=0)


def _reject(code: Value, raises: list[bool]) -> None:
    is_gap_code = np.arange(len(raises)) == len(raises) - 2
    graph.reject(graph.take(raises & is_gap_code, code), "the value is missing")
    graph.reject(graph.take(raises & ~is_gap_code, code), UNSEEN_LABEL)


def _looked_up(cells: np.ndarray, code: Value) -> Column | Value:
    if pd.api.types.infer_dtype(cells) in ("integer", "floating", "mixed-integer-float"):
        numbers = pd.Series(cells).to_numpy(float, na_value=np.nan)
        (ones,) = np.nonzero(numbers)
        if numbers[ones].tolist() == [1]:
            return graph.indicator(code, int(ones[0]))
        return graph.take(numbers, code)
    words = {cell for cell in cells if isinstance(cell, str)}
    if len(words) == 1 and set(cells) != words and not pd.isna(cells).any():
        # Numbers, and a word for the rare ones, which only a later encoder can read.
        others = [np.nan if cell in words else cell for cell in cells]
        return Column.from_labels(others, code).fill(words.pop())
    return Column.from_labels(cells, code)
