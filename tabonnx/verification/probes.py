"""Synthetic rows that show what a sample may not: gaps, other labels, thresholds, extremes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.frame.source import Source
from tabonnx.schema import FLOAT64, INT64, MISSING_INTEGER, MISSING_TEXT, TEXT, Field

UNSEEN_LABEL = "never seen in fitting"
_DATES = [
    "1969-12-31 23:59:59",
    "2000-02-29 12:00:00",
    "2021-01-03 00:00:00",
    "2037-10-31 01:30:00",
]
_DURATIONS = ["0s", "-1s", "86399s", "-400D"]
_MOST_INTEGER_GAPS = 12
_COMPANIONS = 100
_NUDGED_ROWS, _NUDGE = 200, 1e-5  # relative: about a hundred steps of a float32

Edits = dict[int, tuple[np.ndarray, list[Any]]]  # by column position: rows, and their new cells


@dataclass(frozen=True)
class Probe:
    rows: Any  # in the sample's own container
    # The gap turned an integer column into floats, which code that goes by dtype may not survive.
    retyped: bool = False


class Prober:
    """Makes about `budget` rows of each kind, the same ones every time."""

    def __init__(self, source: Source, sample: Any, inputs: Sequence[Field], budget: int) -> None:
        self.sample = sample
        self.budget = budget
        self.random = np.random.default_rng(0)
        dense = sample.toarray() if hasattr(sample, "toarray") else sample
        self.table = pd.DataFrame(
            dense, dtype=TEXT if getattr(dense, "dtype", FLOAT64) == TEXT else None
        )
        by_name = {field.name: field for field in inputs}
        if source.columns is not None:
            self.columns = {
                j: (n, by_name[n]) for j, n in enumerate(source.columns) if n in by_name
            }
        else:
            self.columns = {j: (name, inputs[0]) for j, name in enumerate(inputs[0].column_names)}

    def probes(
        self, labels: Mapping[str, np.ndarray], edges: Mapping[str, np.ndarray]
    ) -> Iterator[Probe]:
        familiar = {
            j: self._familiar(j, labels.get(n), edges.get(n)) for j, (n, _) in self.columns.items()
        }
        if length := max(map(len, familiar.values())):
            # Ordinary values cannot hide one another, so every column changes in every row.
            rows = np.arange(length)
            edits = {j: (rows, [c[i % len(c)] for i in rows]) for j, c in familiar.items() if c}
            yield Probe(self._edited(length, edits))
        gaps = [(j, None) for j in self.columns if self._holds_gaps(j)]
        for cells in (gaps * 2, [(j, c) for j in self.columns for c in self._strange(j)]):
            if cells:
                yield Probe(self._one_cell_each(self._some(cells)))
        yield from self._integer_gaps()

    def nudged(self) -> Probe:
        """Rows just beside the sample's, where a narrow fit magnifies a last digit the most."""
        rows, edits = np.arange(min(_NUDGED_ROWS, self.budget)), Edits()
        chosen = self.random.integers(len(self.table), size=len(rows))
        for j, (_, field) in self.columns.items():
            if field.kind == "float":
                cells = pd.to_numeric(self.table.iloc[chosen, j]).to_numpy(FLOAT64, na_value=np.nan)
                cells = cells * self.random.uniform(1 - _NUDGE, 1 + _NUDGE, len(rows))
                edits[j] = rows[cells == cells], self._cells(j, cells)
        return Probe(self._edited(len(rows), edits))

    def _familiar(self, j: int, labels: np.ndarray | None, edges: np.ndarray | None) -> list[Any]:
        field = self.columns[j][1]
        cells = [] if labels is None else self._some(self._cells(j, labels))
        if edges is not None and len(edges):
            at = np.array(self._some(list(edges), self.budget // 3))
            if field.kind == "float":
                at = at.astype(field.dtype)
                near = [np.nextafter(at, -np.inf), at, np.nextafter(at, np.inf)]
            else:
                at = np.floor(at[np.abs(at.astype(FLOAT64)) < 2.0**62]).astype(INT64)
                near = [at - 1, at, at + 1]
            cells += self._cells(j, np.concatenate(near))
        return [cells[i] for i in self.random.permutation(len(cells))]

    def _strange(self, j: int) -> list[Any]:
        field, column = self.columns[j][1], self.table.iloc[:, j].dropna()
        if field.kind == "text":
            seen = [f" {label.swapcase()} " for label in column[:1]]
            return [UNSEEN_LABEL, "", "nan", "Größe, É 7", *seen]
        if field.kind == "datetime":
            return [pd.Timestamp(date, tz="UTC" if field.zone else None) for date in _DATES]
        if field.kind == "timedelta":
            return [pd.Timedelta(duration) for duration in _DURATIONS]
        if field.kind == "bool":
            return [False, True]
        sizes = np.abs(column.astype(object).to_numpy(FLOAT64))
        far = min(100 * max(sizes[np.isfinite(sizes)].max(initial=0), 1.0), 1e18)
        return self._cells(
            j, np.array([0, -1, 0.5, np.floor(far), -np.floor(far), np.inf, -np.inf])
        )

    def _cells(self, j: int, tensor: np.ndarray) -> list[Any]:
        """Those entries of a tensor that column `j` can hold, as it holds them."""
        field, dtype = self.columns[j][1], self.table.dtypes.iloc[j]
        if field.kind == "text":
            return [label for label in tensor.tolist() if label != MISSING_TEXT]
        tensor = tensor[(tensor == tensor) & (tensor != MISSING_INTEGER)]
        if field.unit:
            times = pd.Series(tensor.astype(INT64).view(f"{field.kind}64[{field.unit}]"))
            return list(times.dt.tz_localize("UTC") if field.zone else times)
        if field.kind == "float":
            return tensor.astype(field.dtype).tolist()
        dtype = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
        dtype = getattr(dtype, "numpy_dtype", dtype)
        limits = np.iinfo(dtype if isinstance(dtype, np.dtype) and dtype.kind in "iu" else INT64)
        limits = np.iinfo(np.int32) if field.tensor == "int32" and limits.bits > 32 else limits
        low, high = (0, 1) if field.kind == "bool" else (limits.min, min(limits.max, 2**62))
        whole = tensor[(tensor == np.floor(tensor)) & (tensor >= low) & (tensor <= high)]
        return whole.astype(bool if field.kind == "bool" else INT64).tolist()

    def _holds_gaps(self, j: int) -> bool:
        dtype = self.table.dtypes.iloc[j]
        unicode_array = getattr(self.sample, "dtype", FLOAT64).kind == "U"
        plain = isinstance(dtype, np.dtype) and dtype.kind in "iub"
        return not plain and not unicode_array and self.columns[j][1].tensor != "bool"

    def _integer_gaps(self) -> Iterator[Probe]:
        integers = [
            j
            for j, (_, f) in self.columns.items()
            if f.kind == "integer" and not self._holds_gaps(j)
        ]
        for j in self._some(integers, _MOST_INTEGER_GAPS):
            yield Probe(self._one_cell_each([(j, None)] * 2, retyped=j), retyped=True)

    def _some(self, items: list[Any], most: int | None = None) -> list[Any]:
        chosen = self.random.permutation(len(items))[: most or self.budget]
        return [items[i] for i in sorted(chosen)]

    def _one_cell_each(self, cells: list[tuple[int, Any]], retyped: int | None = None) -> Any:
        positions = np.array([j for j, _ in cells])
        rows = {j: np.flatnonzero(positions == j) for j in set(positions.tolist())}
        edits = {j: (at, [cells[i][1] for i in at]) for j, at in rows.items()}
        return self._edited(len(cells), edits, retyped)

    def _edited(self, length: int, edits: Edits, retyped: int | None = None) -> Any:
        chosen = self.random.integers(len(self.table), size=length)
        if retyped is None and {"text", "datetime"} & {f.kind for _, f in self.columns.values()}:
            # pandas cannot tell that a column of gaps alone is text, nor how many parts it has.
            chosen = np.append(chosen, np.arange(min(len(self.table), _COMPANIONS)))
        base = self.table.iloc[chosen]
        columns = [column.reset_index(drop=True) for _, column in base.items()]
        for j, (rows, cells) in edits.items():
            column = columns[j].astype(FLOAT64) if j == retyped else columns[j]
            columns[j] = _with_cells(column, rows, cells, _gap_of(self.table.iloc[:, j]))
        table = pd.concat(columns, axis=1).set_axis(self.table.columns, axis=1)
        if isinstance(self.sample, pd.DataFrame):
            return table
        if isinstance(self.sample, pd.Series):
            return columns[0].rename(self.sample.name)
        if hasattr(self.sample, "toarray"):
            return type(self.sample)(table.to_numpy())
        array = table.to_numpy(str if self.sample.dtype.kind == "U" else None)
        return array.reshape(len(chosen), *self.sample.shape[1:])


def _gap_of(column: pd.Series) -> Any:
    """scikit-learn tells None from NaN, so an object column's gap is spelt as in the sample."""
    gaps = column[column.isna()] if column.dtype == object else []
    return next(iter(gaps), np.nan)


def _with_cells(column: pd.Series, rows: np.ndarray, cells: list[Any], gap: Any) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        known = set(column.cat.categories)
        column = column.cat.add_categories(
            [c for c in dict.fromkeys(cells) if c is not None and c not in known]
        )
    objects = column.to_numpy(object, copy=True)
    for row, cell in zip(rows, cells):
        objects[row] = (gap if column.dtype == object else None) if cell is None else cell
    return pd.Series(objects, dtype=object).astype(column.dtype)


def without_unused_labels(rows: Any, sample: Any) -> Any:
    """Some libraries reject a category that they do not know, even if no row has it."""
    if not isinstance(rows, pd.DataFrame):
        return rows
    rows = rows.copy(deep=False)
    for label, dtype in sample.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            unused = set(rows[label].cat.categories) - set(dtype.categories) - set(rows[label])
            rows[label] = rows[label].cat.remove_categories(list(unused))
    return rows
