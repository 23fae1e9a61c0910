"""Synthetic rows that show what a sample may not: gaps, other labels, thresholds, extremes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.frame.source import Source, rows_of
from tabonnx.schema import (
    FLOAT64,
    INT64,
    MISSING_INTEGER,
    MISSING_TEXT,
    TEXT,
    Field,
    holds_decimals,
)

UNSEEN_LABEL = "never seen in fitting"
_DATES = [
    "1969-12-31 23:59:59",
    "2000-02-29 12:00:00",
    "2021-01-03 00:00:00",
    "2024-12-30 10:30:30",
    "2037-10-31 01:30:00",
    "2050-07-01 22:30:00",
]
_DURATIONS = ["0s", "-1s", "86399s", "-400D"]
_MOST_INTEGER_GAPS = 12
_COMPANIONS = 100
_NUDGED_ROWS, _NUDGE = 200, 1e-5  # relative: about a hundred steps of a float32

Edits = dict[int, tuple[np.ndarray, list[Any]]]  # by column position: rows, and their new cells


@dataclass(frozen=True)
class Probe:
    rows: Any  # in the sample's own container
    # Code that goes by dtype may fail on such rows: on gaps alone, or on integers made floats.
    lenient: bool = False


class Prober:
    """Makes about `budget` rows of each kind, the same ones every time."""

    def __init__(self, source: Source, sample: Any, inputs: Sequence[Field], budget: int) -> None:
        self.sample = sample
        self.budget = budget
        self.random = np.random.default_rng(0)
        self.table = as_frame(sample)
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
            yield Probe(self.edited(self.some_rows(length), edits))
        gaps = [(j, None) for j in self.columns if self.holds_gaps(j)]
        for cells in (gaps * 2, [(j, c) for j in self.columns for c in self._strange(j)]):
            if cells:
                yield Probe(self.one_cell_each(self.some(cells)))
        if any(field.tensor == "float32" for _, field in self.columns.values()):
            yield self._nudged()

    def _nudged(self) -> Probe:
        """Rows just beside the sample's, where a narrow fit magnifies a last digit the most."""
        rows, edits = np.arange(min(_NUDGED_ROWS, self.budget)), Edits()
        base = self.some_rows(len(rows))
        for j, (_, field) in self.columns.items():
            if field.kind == "float":
                cells = base.iloc[rows, j].astype(object).to_numpy(FLOAT64, na_value=np.nan)
                cells = cells * self.random.uniform(1 - _NUDGE, 1 + _NUDGE, len(rows))
                if len(held := self.cells(j, cells)) == (cells == cells).sum():
                    edits[j] = rows[cells == cells], held
        return Probe(self.edited(base, edits))

    def _familiar(self, j: int, labels: np.ndarray | None, edges: np.ndarray | None) -> list[Any]:
        cells = [] if labels is None else self.some(self.cells(j, labels))
        if edges is not None and len(edges):
            at = np.array(self.some(list(edges), self.budget // 3))
            cells += self.cells(j, with_neighbours(at, self.columns[j][1]))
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
        return self.cells(j, np.array([0, -1, 0.5, np.floor(far), -np.floor(far), np.inf, -np.inf]))

    def cells(self, j: int, tensor: np.ndarray) -> list[Any]:
        """Those entries of a tensor that column `j` can hold, as it holds them."""
        field, dtype = self.columns[j][1], self.table.dtypes.iloc[j]
        if field.kind == "text":
            return [label for label in tensor.tolist() if label != MISSING_TEXT]
        tensor = tensor[(tensor == tensor) & (tensor != MISSING_INTEGER)]
        if field.unit:
            times = pd.Series(tensor.astype(INT64).view(f"{field.kind}64[{field.unit}]"))
            return list(times.dt.tz_localize("UTC") if field.zone else times)
        if field.kind == "float":
            numbers = tensor.astype(field.dtype).tolist()
            return (
                _as_decimals(numbers, dtype) if holds_decimals(self.table.iloc[:, j]) else numbers
            )
        dtype = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
        dtype = getattr(dtype, "numpy_dtype", dtype)
        limits = np.iinfo(dtype if isinstance(dtype, np.dtype) and dtype.kind in "iu" else INT64)
        limits = np.iinfo(np.int32) if field.tensor == "int32" and limits.bits > 32 else limits
        low, high = (0, 1) if field.kind == "bool" else (limits.min, min(limits.max, 2**62))
        whole = tensor[(tensor == np.floor(tensor)) & (tensor >= low) & (tensor <= high)]
        return whole.astype(bool if field.kind == "bool" else INT64).tolist()

    def holds_gaps(self, j: int) -> bool:
        dtype = self.table.dtypes.iloc[j]
        dtype = dtype.subtype if isinstance(dtype, pd.SparseDtype) else dtype
        unicode_array = getattr(self.sample, "dtype", FLOAT64).kind == "U"
        plain = isinstance(dtype, np.dtype) and dtype.kind in "iub"
        return not plain and not unicode_array and self.columns[j][1].tensor != "bool"

    def plain_integers(self, *, fractions: bool = False) -> list[int]:
        """The columns that a gap or a fraction turns into floats, if their input takes it."""
        return [
            j
            for j, (_, field) in self.columns.items()
            if field.kind == "integer" and not self.holds_gaps(j)
            if field.dtype == FLOAT64 or not fractions
        ]

    def integer_gaps(self) -> Iterator[Probe]:
        for j in self.some(self.plain_integers(), _MOST_INTEGER_GAPS):
            base = self.table.iloc[self.random.integers(len(self.table), size=2)].copy()
            base.isetitem(j, base.iloc[:, j].astype(FLOAT64))
            yield Probe(self.edited(base, {j: (np.arange(2), [None] * 2)}), lenient=True)

    def some(self, items: list[Any], most: int | None = None) -> list[Any]:
        chosen = self.random.permutation(len(items))[: most or self.budget]
        return [items[i] for i in sorted(chosen)]

    def one_cell_each(self, cells: list[tuple[int, Any]], base: pd.DataFrame | None = None) -> Any:
        positions = np.array([j for j, _ in cells])
        rows = {j: np.flatnonzero(positions == j) for j in set(positions.tolist())}
        edits = {j: (at, [cells[i][1] for i in at]) for j, at in rows.items()}
        return self.edited(self.some_rows(len(cells)) if base is None else base, edits)

    def some_rows(self, length: int) -> pd.DataFrame:
        """Of the sample, to be edited. Some more may follow them."""
        return self.with_companions(
            self.table.iloc[self.random.integers(len(self.table), size=length)]
        )

    def with_companions(self, rows: pd.DataFrame) -> pd.DataFrame:
        """pandas cannot tell that a column of gaps alone is text, nor how many parts it has."""
        if {"text", "datetime"} & {field.kind for _, field in self.columns.values()}:
            return stacked([rows, self.table[:_COMPANIONS]])
        return rows

    def edited(self, base: pd.DataFrame, edits: Edits) -> Any:
        """In the sample's own container."""
        columns = [column.reset_index(drop=True) for _, column in base.items()]
        for j, (rows, cells) in edits.items():
            columns[j] = _with_cells(columns[j], rows, cells, _gap_of(self.table.iloc[:, j]))
        table = pd.concat(columns, axis=1).set_axis(self.table.columns, axis=1)
        if isinstance(self.sample, pd.DataFrame):
            return table
        if isinstance(self.sample, pd.Series):
            return columns[0].rename(self.sample.name)
        if hasattr(self.sample, "toarray"):
            return type(self.sample)(table.to_numpy())
        array = table.to_numpy(str if self.sample.dtype.kind == "U" else None)
        return array.reshape(len(base), *self.sample.shape[1:])


def by_itself(data: Any, row: int) -> Any:
    """Twice over, since some originals, such as SparsePCA, drop an axis from a batch of one."""
    return rows_of(data, [row, row])


def as_frame(data: Any) -> pd.DataFrame:
    dense = data.toarray() if hasattr(data, "toarray") else data
    return pd.DataFrame(dense, dtype=TEXT if getattr(dense, "dtype", FLOAT64) == TEXT else None)


def stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The rows of all, in the dtypes of the first. A category has the labels of each."""
    dtypes = dict(tables[0].dtypes)
    for label, dtype in dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            labels = dtype.categories.append([table[label].cat.categories for table in tables[1:]])
            dtypes[label] = pd.CategoricalDtype(labels.unique(), dtype.ordered)
    categories = {n: d for n, d in dtypes.items() if isinstance(d, pd.CategoricalDtype)}
    return pd.concat([t.astype(categories) if categories else t for t in tables], ignore_index=True)


def with_neighbours(points: np.ndarray, field: Field) -> np.ndarray:
    """And the nearest values on either side that the field can hold."""
    if field.kind == "float":
        at = points.astype(field.dtype)
        return np.concatenate([np.nextafter(at, -np.inf), at, np.nextafter(at, np.inf)])
    at = np.floor(points[np.abs(points.astype(FLOAT64)) < 2.0**62]).astype(INT64)
    return np.concatenate([at - 1, at, at + 1])


def _as_decimals(numbers: list[float], dtype: Any) -> list[Decimal]:
    """Arrow's have a fixed number of digits."""
    if not isinstance(dtype, pd.ArrowDtype):
        return [Decimal(repr(number)) for number in numbers if np.isfinite(number)]
    scale, precision = dtype.pyarrow_dtype.scale, dtype.pyarrow_dtype.precision
    limit = 10.0 ** (precision - scale) - 1
    return [Decimal(f"{number:.{scale}f}") for number in numbers if abs(number) < limit]


def _gap_of(column: pd.Series) -> Any:
    """scikit-learn tells None from NaN, so an object column's gap is spelt as in the sample."""
    gaps = column[column.isna()] if column.dtype == object else []
    return next(iter(gaps), np.nan)


def _with_cells(column: pd.Series, rows: np.ndarray, cells: list[Any], gap: Any) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        known = set(column.cat.categories)
        new = [c for c in dict.fromkeys(cells) if c is not None and c not in known]
        # XGBoost takes integer labels only in the width that they had in fitting.
        column = column.cat.add_categories(pd.Index(new, dtype=column.cat.categories.dtype))
    objects = column.to_numpy(object, copy=True)
    for row, cell in zip(rows, cells):
        objects[row] = (gap if column.dtype == object else None) if cell is None else cell
    try:
        return pd.Series(objects, dtype=object).astype(column.dtype)
    except (TypeError, NotImplementedError):  # such as Arrow's null type, which holds no value
        return column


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
