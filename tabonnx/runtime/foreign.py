"""ONNX files that tabonnx did not write, fed by what their inputs declare."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
import pandas as pd
import pyarrow as pa

from tabonnx.errors import InputError
from tabonnx.metadata import Metadata, encode_labels
from tabonnx.runtime.devices import Provider
from tabonnx.runtime.files import split_model
from tabonnx.runtime.foreign_graphs import map_keys, with_inputs, without_zipmaps
from tabonnx.runtime.graph_index import array_of
from tabonnx.runtime.labels import labels_by_input
from tabonnx.runtime.numbers import as_numbers
from tabonnx.runtime.sessions import Session
from tabonnx.runtime.tables import Table, as_table
from tabonnx.runtime.text import as_text
from tabonnx.schema import BOOL, INT64, MISSING_INTEGER, MISSING_TEXT, TEXT, Field

_NO_GAPS = "it is a gap, and the file does not say how it takes one. Fill it first."


@dataclass(frozen=True)
class Port:
    """An input. Of a map, `dtype` is that of its values."""

    name: str
    holds: str  # tensor, map, sequence or optional
    dtype: np.dtype = TEXT
    shape: tuple[int | None, ...] | None = None  # None where even the rank is open
    integer_keys: bool = False

    @property
    def width(self) -> int | None:
        return self.shape[1] if self.shape and len(self.shape) == 2 else None

    @property
    def is_column(self) -> bool:
        return self.holds == "tensor" and all(size in (1, None) for size in (self.shape or ())[1:])

    @property
    def batch_size(self) -> int | None:
        """The number of rows that it takes at a time, if that is fixed."""
        return 1 if self.holds == "map" else next(iter(self.shape or ()), None)

    def field(self, name: str) -> Field:
        """What a column that feeds this input is read as."""
        if self.dtype == TEXT:
            return Field(name, "text", "string")
        if self.dtype == BOOL:
            return Field(name, "bool", "bool")
        if self.dtype.kind in "iu":
            return Field(name, "integer", "int64")
        return Field(name, "float", "float32" if self.dtype.itemsize <= 4 else "float64")


class Foreign:
    """The whole graph runs in one session, since nothing says that its rows are independent."""

    def __init__(self, proto: onnx.ModelProto, providers: Sequence[Provider], threads: int) -> None:
        stored = {tensor.name for tensor in proto.graph.initializer}
        self.ports = [_port(entry) for entry in proto.graph.input if entry.name not in stored]
        self.outputs = [entry.name for entry in proto.graph.output]
        self.labels = labels_by_input(proto)
        self.keys = map_keys(proto)
        # A session is made from one message, which cannot reach 2 GiB, so these go in as inputs.
        shell, large = split_model(proto)
        self._large = {tensor.name: array_of(tensor) for tensor in large}
        runnable = with_inputs(shell, large) if large else shell
        runnable = without_zipmaps(runnable) if self.keys else runnable
        self.session = Session(runnable.SerializeToString(), self.outputs, providers, threads)

    @property
    def metadata(self) -> Metadata:
        fields = [
            replace(port.field(port.name), width=None if port.is_column else port.width)
            for port in self.ports
        ]
        classes = next(iter(self.keys.values()), None)
        return Metadata(fields, {}, classes=None if classes is None else encode_labels(classes))

    def run(self, data: Any) -> dict[str, Any]:
        feed = self._from_tensors(data) or self._from_table(data)
        sizes = {port.batch_size for port in self.ports}
        size = sizes.pop() if len(sizes) == 1 else None
        if not size or all(p.holds != "map" and len(feed[p.name]) == size for p in self.ports):
            return dict(zip(self.outputs, map(_unpacked, self.session.run(feed | self._large))))
        n_rows, *other_counts = {len(tensor) for tensor in feed.values()}
        if other_counts:
            raise InputError("The inputs differ in their number of rows.")
        if not n_rows:
            raise InputError(
                f"The data has no rows, and this model takes exactly {size} at a time."
            )
        batches = (np.arange(start, min(start + size, n_rows)) for start in range(0, n_rows, size))
        answers = [self._run_batch(feed, rows, size) for rows in batches]
        return {name: np.concatenate(parts) for name, parts in zip(self.outputs, zip(*answers))}

    def cells(self, column: Any, name: str, port: Port) -> np.ndarray:
        """A column in the element type that `port` declares."""
        if port.dtype == TEXT:
            text = as_text(_integers_as_text(column), name).strings(slice(None))
            if port.name not in self.labels or MISSING_TEXT not in self.labels[port.name].known:
                _refuse(text == MISSING_TEXT, None, name, _NO_GAPS)
            return text
        if isinstance(column, np.ndarray) and column.dtype == port.dtype:
            return column
        if port.dtype.kind not in "iub":
            with np.errstate(over="ignore"):
                return as_numbers(column, Field(name, "integer", "float64")).astype(port.dtype)
        numbers = as_numbers(column, port.field(name))
        if port.dtype != BOOL:
            numbers, limits = numbers.astype(INT64), np.iinfo(port.dtype)
            _refuse(numbers == MISSING_INTEGER, None, name, _NO_GAPS)
            outside = (numbers < limits.min) | (numbers > limits.max)
            _refuse(outside, numbers, name, f"it does not fit in {port.dtype}.")
        return numbers.astype(port.dtype)

    def _run_batch(self, feed: Mapping[str, Any], rows: np.ndarray, size: int) -> list[np.ndarray]:
        """A short batch is filled with copies of a row, if that changes no answer."""

        def run(chosen: np.ndarray) -> list[np.ndarray]:
            batch = {
                p.name: feed[p.name][chosen[0] if p.holds == "map" else chosen] for p in self.ports
            }
            return [np.atleast_1d(_unpacked(o)) for o in self.session.run(batch | self._large)]

        if len(rows) == size:
            return run(rows)
        fillers = 0, rows[-1]
        first, second = (run(np.r_[rows, np.full(size - len(rows), row)]) for row in fillers)
        for one, other in zip(first, second):
            if len(one) != size or ((one != other) & (one == one))[: len(rows)].any():
                raise InputError(
                    f"This model takes {size} rows at a time, and answers them together. "
                    f"Pass a multiple of {size}."
                )
        return [output[: len(rows)] for output in first]

    def _from_tensors(self, data: Any) -> dict[str, Any] | None:
        """The feed, where the caller has already given each input its own shape."""
        if isinstance(data, np.ndarray) and len(self.ports) == 1:
            data = {self.ports[0].name: data}
        if not isinstance(data, Mapping) or any(p.name not in data for p in self.ports):
            return None
        feed = {}
        for port in self.ports:
            given = data[port.name]
            if port.holds != "tensor":
                is_one_map = port.holds == "map" and isinstance(given, Mapping)
                feed[port.name] = [given] if is_one_map else given
                continue
            if isinstance(given, pd.DataFrame):
                feed[port.name] = self._matrix(as_table(given, [])[0], port)
                continue
            array = np.asarray(given, object if isinstance(given, list | tuple) else None)
            if np.ma.isMaskedArray(given) or array.dtype.names:
                return None
            try:
                flat = self.cells(array.ravel(), port.name, port)
            except InputError as error:
                error.row = error.row and error.row // (array.size // len(array))
                raise
            feed[port.name] = _shaped(flat.reshape(array.shape), port)
        return feed

    def _from_table(self, data: Any) -> dict[str, Any]:
        if not self.ports:
            return {}
        first, *others = self.ports
        if not others and first.holds == "map":
            return {first.name: self._maps(data, first)}
        table, named = as_table(data, [port.name for port in self.ports])
        if not others and not (first.is_column and column_for(first.name, table.names)):
            return {first.name: self._matrix(table, first)}
        if not named:
            table = table.by_position([port.name for port in self.ports])
        feed = {}
        for port in self.ports:
            if not port.is_column:
                raise InputError(
                    f"Input {port.name!r} is not one column. Pass a dict with an array or a "
                    f"frame for each of {[p.name for p in self.ports]}."
                )
            name = column_for(port.name, table.names) or port.name
            feed[port.name] = _shaped(self.cells(table.column(name), name, port), port)
        return feed

    def _matrix(self, table: Table, port: Port) -> np.ndarray:
        _require_shape((table.n_rows, len(table.names)), port)
        columns = [self.cells(table.fetch(j), name, port) for j, name in enumerate(table.names)]
        return _shaped(np.stack(columns, axis=1), port)

    def _maps(self, data: Any, port: Port) -> list[dict[Any, Any]]:
        """One map for each row, from column name to cell. Records need not share their keys."""
        if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
            return [self._map_of_record(record, row, port) for row, record in enumerate(data)]
        table = as_table(data, [port.name])[0]
        columns = [self.cells(table.column(name), name, port).tolist() for name in table.names]
        keys = _keys(table.names, port)
        return [dict(zip(keys, row)) for row in zip(*columns)]

    def _map_of_record(self, record: Mapping[Any, Any], row: int, port: Port) -> dict[Any, Any]:
        names = [*map(str, record)]
        try:
            cells = self.cells([*record.values()], port.name, port)
        except InputError as error:
            error.column, error.row = names[error.row or 0], row
            raise
        return dict(zip(_keys(names, port), cells.tolist()))


def _keys(names: Sequence[str], port: Port) -> Sequence[Any]:
    if port.integer_keys and not all(re.fullmatch("-?[0-9]+", name) for name in names):
        raise InputError(f"Input {port.name!r} takes columns whose names are integers.")
    return [*map(int, names)] if port.integer_keys else names


def column_for(input_name: str, names: Sequence[str]) -> str | None:
    """skl2onnx writes `zip code` as `zip_code`, and `1st` as `_1st`."""
    if input_name in names:
        return input_name
    found = [name for name in names if re.sub(r"^(?=\d)|[^\w+]", "_", name) == input_name]
    return found[0] if len(found) == 1 else None


def _port(entry: onnx.ValueInfoProto) -> Port:
    holds = (entry.type.WhichOneof("value") or "optional").removesuffix("_type")
    if holds not in ("tensor", "map"):
        return Port(entry.name, holds)
    tensor = (entry.type.map_type.value_type if holds == "map" else entry.type).tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type) if tensor.elem_type else TEXT
    if holds == "map":
        is_text = entry.type.map_type.key_type == onnx.TensorProto.STRING
        return Port(entry.name, holds, dtype, integer_keys=not is_text)
    sizes = tuple(dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim)
    return Port(entry.name, holds, dtype, sizes if tensor.HasField("shape") else None)


def _shaped(array: np.ndarray, port: Port) -> np.ndarray:
    """Axes of length one are added or dropped, so that a column fits `[N]` and `[N, 1]` alike."""
    rank = array.ndim if port.shape is None else len(port.shape)
    if rank and port.is_column and array.size == len(np.atleast_1d(array)):
        array = array.reshape([array.size] + [1] * (rank - 1)) if array.ndim != rank else array
    _require_shape(array.shape, port)
    return array


def _require_shape(shape: tuple[int, ...], port: Port) -> None:
    if port.shape is None or (port.shape and port.is_column and shape[1:] == (1,)):
        return
    sizes = zip(shape[1:], port.shape[1:])
    if len(shape) != len(port.shape) or any(want not in (None, size) for size, want in sizes):
        declared = ", ".join("?" if size is None else str(size) for size in port.shape)
        raise InputError(
            f"Input {port.name!r} has shape [{declared}], and the data has shape {list(shape)}. "
            "Pass just the columns that the model was fitted on, in their order."
        )


def _refuse(bad: np.ndarray, cells: np.ndarray | None, name: str, reason: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        value = None if cells is None else cells[row].item()
        raise InputError(reason, column=name, row=row, value=value)


def _integers_as_text(column: Any) -> Any:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column.cast(pa.string()) if pa.types.is_integer(column.type) else column
    if getattr(getattr(column, "dtype", None), "kind", "O") in "iu":
        return pa.array(column).cast(pa.string())
    return column


def _unpacked(output: Any) -> Any:
    """Any other map, or sequence of maps, as a matrix with a column for each key, ascending."""
    maps = [output] if isinstance(output, dict) else output
    if isinstance(maps, list) and maps and isinstance(maps[0], dict):
        return pd.DataFrame(maps).sort_index(axis=1).to_numpy()
    return output
