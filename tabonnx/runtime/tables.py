"""Whatever a caller passes as rows, seen as named columns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tabonnx.errors import InputError
from tabonnx.metadata import Metadata
from tabonnx.runtime import blocks
from tabonnx.runtime.records import with_every_key

_SCALARS = {float, int, str, bool, type(None)}


class Table:
    """Columns are handed out as they are held: a list, or a NumPy, pandas or Arrow array."""

    frame: pd.DataFrame | None = None  # where the columns can be read from the blocks of one frame
    array: np.ndarray | None = None  # or are those of one 2-D array
    index: pd.Index | None = None

    def __init__(self, labels: Sequence[Any], fetch: Callable[[int], Any], n_rows: int) -> None:
        self.labels = labels
        self.fetch = fetch
        self.n_rows = n_rows

    @cached_property
    def names(self) -> list[str]:
        return [str(label) for label in self.labels]

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return dict(zip(self.labels, range(len(self.labels))))

    def column(self, name: str) -> Any:
        if name not in self._positions:
            self._positions = dict(zip(self.names, range(len(self.names))))
        position = self._positions.get(name)
        if position is None:
            raise InputError(f"the data has no such column.{self._near(name)}", column=name)
        if len(self._positions) < len(self.labels) and self.names.count(name) > 1:
            raise InputError("the data has more than one column of this name.", column=name)
        return self.fetch(position)

    def cell(self, name: str, row: int) -> Any:
        return plain_cell(self.column(name)[row])

    def first_cells(self, names: Sequence[str]) -> list[Any]:
        if self.frame is not None and 2 * len(names) > len(self.labels):
            row = dict(zip(self.labels, blocks.first_row(self.frame)))
            if len(row) == len(self.labels):
                with suppress(KeyError):
                    return [row[name] for name in names]
        return [_first_cell(self.column(name)) for name in names]

    def by_position(self, names: Sequence[str]) -> Table:
        if len(names) != len(self.names):
            raise InputError(
                f"The data has {len(self.names)} columns, and the model takes {len(names)}."
            )
        renamed = Table(names, self.fetch, self.n_rows)
        renamed.index, renamed.array = self.index, self.array
        return renamed

    def _near(self, name: str) -> str:
        near = [other for other in self.names if other.strip().lower() == name.strip().lower()]
        return f" It has {near[0]!r}." if near else ""


class _Record(Table):
    """One row, as a mapping. It is seldom seen by column, so that is put off."""

    n_rows = 1

    def __init__(self, cells: Mapping[Any, Any]) -> None:
        self._cells = cells

    @cached_property
    def labels(self) -> list[Any]:  # type: ignore[override]
        return list(self._cells)

    def fetch(self, position: int) -> list[Any]:
        return [self._cells[self.labels[position]]]

    def first_cells(self, names: Sequence[str]) -> list[Any]:
        try:
            return [*map(self._cells.__getitem__, names)]
        except KeyError:
            return super().first_cells(names)


def _first_cell(column: Any) -> Any:
    if type(column) is np.ndarray and column.ndim == 1 and column.dtype.kind in "fiubO":
        return column.item(0)
    if isinstance(column, pd.arrays.ArrowExtensionArray):
        column = column.__arrow_array__()
    return plain_cell(column[0])


def plain_cell(cell: Any) -> Any:
    if isinstance(cell, pa.Scalar):
        return cell.as_py()
    return cell.item() if isinstance(cell, np.generic) and cell.dtype.kind not in "mM" else cell


def table_for(metadata: Metadata, data: Any) -> Table:
    """`data` with its columns named as the model knows them."""
    if metadata.steps and metadata.steps[0].kind == "DictVectorizer":
        data = with_every_key(metadata, data)
    if type(data) is dict and metadata.columns and _SCALARS.issuperset(map(type, data.values())):
        return _Record(data)  # the commonest call of a service
    inputs = metadata.input_names
    if metadata.columns is None and isinstance(data, Mapping) and len(data) == 1:
        (cells,) = data.values()
        data = cells if getattr(cells, "ndim", 1) == 2 else data  # one matrix, as a session is fed
    table, named = as_table(data, inputs)
    if metadata.columns is None:
        first = metadata.inputs[0]
        return table.by_position(inputs if first.width is None else first.column_names)
    if named:
        return table
    return table.by_position(inputs if len(table.names) == len(inputs) else metadata.columns)


def as_table(data: Any, wanted: Sequence[str]) -> tuple[Table, bool]:
    """The table, and whether its columns have names of their own."""
    if isinstance(data, pd.DataFrame):
        return _from_frame(data), True
    if isinstance(data, Mapping):
        return _from_mapping(dict(data), wanted), True
    if isinstance(data, pd.Series):
        if data.index.inferred_type == "string" and set(wanted) <= set(data.index):
            return _from_mapping(data.to_dict(), wanted), True
        table = Table([0], lambda _: data.array, len(data))
        table.index = data.index
        return table, False
    if isinstance(data, list | tuple) and (not data or isinstance(data[0], Mapping)):
        return _from_records(data, wanted), True
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        arrow = data.to_arrow() if hasattr(data, "to_arrow") else pa.table(data)
        return Table(arrow.column_names, arrow.column, arrow.num_rows), True
    return _from_array(data, wanted)


def _from_frame(frame: pd.DataFrame) -> Table:
    if blocks.are_readable():
        table = Table(blocks.column_labels(frame), blocks.column_reader(frame), len(frame.index))
        table.frame = frame
    else:
        table = Table(frame.columns.tolist(), partial(_column_of, frame), len(frame.index))
    table.index = frame.index
    return table


def _column_of(frame: pd.DataFrame, position: int) -> Any:
    cells = frame.iloc[:, position].array
    return np.asarray(cells) if type(cells) is pd.arrays.NumpyExtensionArray else cells


def _from_mapping(data: dict[Any, Any], wanted: Sequence[str]) -> Table:
    names, cells = list(data), list(data.values())
    needed = [cell for name, cell in data.items() if str(name) in wanted] or cells
    if not any(map(_is_column, needed)):
        return _Record(data)
    n_rows = next(len(cell) for cell in needed if _is_column(cell))

    def fetch(position: int) -> Any:
        column = cells[position]
        if not _is_column(column) or len(column) != n_rows:
            count = f"{len(column)} rows" if _is_column(column) else "a single value"
            raise InputError(
                f"it has {count}, and other columns have {n_rows} rows.",
                column=str(names[position]),
            )
        if isinstance(column, pd.Series | pd.Index):
            return column.array
        if isinstance(column, np.ndarray | pd.DataFrame) and column.shape[1:] == (1,):
            return column.iloc[:, 0].array if isinstance(column, pd.DataFrame) else column[:, 0]
        if isinstance(column, tuple | range):
            return list(column)
        return column.to_arrow() if hasattr(column, "to_arrow") else column

    return Table(names, fetch, n_rows)


def _is_column(cell: Any) -> bool:
    if not hasattr(cell, "__len__") or isinstance(cell, str | bytes | Mapping | set):
        return False
    return getattr(cell, "ndim", 1) > 0


def _from_records(records: Sequence[Any], wanted: Sequence[str]) -> Table:
    if not all(issubclass(kind, Mapping) for kind in set(map(type, records))):
        row = [isinstance(record, Mapping) for record in records].index(False)
        raise InputError(f"a record must be a dict, not {type(records[row]).__name__}.", row=row)
    keys = list(records[0] if records else wanted)

    together: dict[Any, np.ndarray] = {}
    if len(needed := [*set(wanted).intersection(keys)]) > 1:
        # One visit to each record, as they do not stay in the cache. A lacking key is named below.
        with suppress(KeyError):
            cells = chain.from_iterable(map(itemgetter(*needed), records))
            rows = np.fromiter(cells, object, len(records) * len(needed)).reshape(-1, len(needed))
            together = dict(zip(needed, rows.T))

    def fetch(position: int) -> np.ndarray:
        if (key := keys[position]) in together:
            return together[key]
        try:
            return np.fromiter(map(itemgetter(key), records), object, len(records))
        except KeyError:
            row = [key in record for record in records].index(False)
            reason = "the record has no such key; a gap is written as None."
            raise InputError(reason, column=str(key), row=row) from None

    return Table(keys, fetch, len(records))


def _from_array(data: Any, wanted: Sequence[str]) -> tuple[Table, bool]:
    if hasattr(data, "toarray"):
        data = data.toarray()
    if isinstance(data, np.ma.MaskedArray):
        data = np.where(np.ma.getmaskarray(data), np.array(None), data.data)
    array = np.asarray(data, object if isinstance(data, list | tuple) else None)
    if fields := array.dtype.names:
        return Table(fields, lambda position: array[fields[position]], len(array)), True
    if array.ndim == 1 and len(wanted) == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise InputError(
            "Pass a DataFrame, an Arrow table, a 2-D array, a dict of columns, a record or a list "
            f"of records; this {type(data).__name__} has {array.ndim} dimensions."
        )
    table = Table(range(array.shape[1]), lambda j: array[:, j], len(array))
    table.array = array
    return table, False
