"""JSON Lines: one object on each line. A key that a record lacks is a gap."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.batch.formats import base, database
from tabonnx.batch.formats.base import Batch, Request, SourceFile
from tabonnx.errors import DataFileError, InputError
from tabonnx.schema import Field

_BLOCK_CHARACTERS = 4 << 20
_IS_RECORD = "json_valid(line) AND starts_with(ltrim(line, ' \t'), '{')"
_SURVEY = f"""
    SELECT json_group_structure(line::JSON), bool_or(regexp_matches(line, '[0-9]{{19}}'))
    FROM lines WHERE {_IS_RECORD}
"""
_NOT_A_RECORD = "the line is not a JSON object; JSON Lines has one on each line"


class Reader(base.Reader):
    """The file is read twice, since the last record may bring a new key or a wider type."""

    textual = True

    def __init__(self, source: SourceFile) -> None:
        super().__init__(source)
        self._database = database.connect()
        failures: list[Exception] = []

        def surveyed() -> Iterator[pa.RecordBatch]:
            try:
                yield from (pa.record_batch({"line": lines}) for lines, _ in self._blocks(1 << 30))
            except Exception as error:  # DuckDB would bury it in an error of its own
                failures.append(error)

        stream = pa.RecordBatchReader.from_batches(pa.schema({"line": pa.string()}), surveyed())
        with database.as_os_errors():
            ((types, long_integers),) = (
                self._database.register("lines", stream).sql(_SURVEY).fetchall()
            )
        if failures:
            raise failures[0]
        if not isinstance(types := json.loads(types or "null"), dict):
            raise DataFileError(
                f"Cannot read {self.path}: no line is a JSON object with keys. JSON Lines has one "
                "record on each line, with no array around them."
            )
        self._types = _widened(types, long_integers)
        self.names = list(types)

    def _batches(self, request: Request) -> Iterator[Batch]:
        names = request.names
        pointers = ["/" + name.replace("~", "~0").replace("/", "~1") for name in names]
        parameters: dict[str, Any] = {"pointers": pointers}
        selected = []
        for j, name in enumerate(names, 1):
            kind = self._types[name] if name in request.kept else "VARCHAR"
            if kind == "VARCHAR" and self._takes_decimal_commas(request.fields.get(name)):
                # A JSON number has a point, however the numbers that are in quotes are written.
                is_number = f"json_type(line, $pointers)[{j}] = 'DOUBLE'"
                selected.append(
                    f"CASE WHEN {is_number} THEN replace(cells[{j}], '.', ',') ELSE cells[{j}] END"
                )
            elif kind == "VARCHAR":
                selected.append(f"cells[{j}]")
            else:
                selected.append(f"json_transform(cells[{j}], $type_{j})")
                parameters[f"type_{j}"] = json.dumps(kind)
        query = f"""
            SELECT {", ".join(selected)}, cells IS NOT NULL FROM (
                SELECT line, json_extract_string(line, $pointers) AS cells
                FROM (SELECT CASE WHEN {_IS_RECORD} THEN line END AS line FROM lines)
            )
        """
        done = 0
        for lines, share in self._blocks(request.size):
            with database.as_os_errors():
                self._database.register("lines", pa.table({"line": lines}))
                table = pa.table(self._database.sql(query, params=parameters))
            is_record = table.column(-1).to_numpy()
            others = {int(i): lines[i].as_py().strip() for i in np.flatnonzero(~is_record)}
            broken = [
                InputError(f"{_NOT_A_RECORD}: {text[:80]!r}.", row=done + i, value=text)
                for i, text in others.items()
                if text
            ]
            table = pa.table(table.columns[:-1], names).filter(is_record)
            rows = done + np.flatnonzero(is_record)
            done += len(lines)
            yield Batch(table, rows, share, broken, len(others) - len(broken))

    def place(self, row: int) -> str:
        return f"line {row + 1} of {self.path}"

    def _takes_decimal_commas(self, field: Field | None) -> bool:
        is_number = field is not None and field.kind in ("float", "integer")
        return is_number and self.source.notation.stated_decimal == ","

    def _blocks(self, size: int) -> Iterator[tuple[pa.Array, float]]:
        with self.source.opened() as (raw, content):
            text = self.source.decoded(content)
            while lines := text.readlines(_BLOCK_CHARACTERS):
                for start in range(0, len(lines), size):
                    yield (
                        pa.array(lines[start : start + size], pa.string()),
                        raw.tell() / raw.size(),
                    )


def _widened(kind: Any, long_integers: bool) -> Any:
    """Integers are int64 unless some may not fit, and a key of mixed types is text."""
    if isinstance(kind, dict):
        return {key: _widened(inner, long_integers) for key, inner in kind.items()}
    if isinstance(kind, list):
        return [_widened(inner, long_integers) for inner in kind]
    if kind in ("UBIGINT", "HUGEINT") and not long_integers:
        return "BIGINT"
    return "VARCHAR" if kind in ("JSON", "NULL", "HUGEINT") else kind


class Writer:
    def __init__(self, sink: pa.NativeFile, schema: pa.Schema, suffix: str) -> None:
        self._sink = sink
        self._database = database.connect()
        self.close = self._database.close

    def write(self, table: pa.Table) -> None:
        # Columns go by position, since DuckDB's names ignore case.
        columns = {f"c{j}": _without_nan(column) for j, column in enumerate(table.columns)}
        pairs = ", ".join(f"?, {name}" for name in columns)
        query = f"SELECT json_object({pairs})::VARCHAR || chr(10) FROM scores"
        with database.as_os_errors():
            self._database.register("scores", pa.table(columns))
            lines = pa.table(self._database.sql(query, params=table.column_names)).column(0)
        for chunk in lines.chunks:
            whole = pa.ListArray.from_arrays([0, len(chunk)], chunk.cast(pa.string()))
            self._sink.write(pc.binary_join(whole, "")[0].as_buffer())


def _without_nan(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_floating(column.type):
        return column
    return pc.if_else(pc.is_nan(column), None, column)
