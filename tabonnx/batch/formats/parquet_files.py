"""Parquet: a file, or a folder of them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tabonnx.batch.cells import is_text
from tabonnx.batch.formats import base
from tabonnx.batch.formats.base import BATCH_BYTES, Batch, Request, SourceFile, file_errors
from tabonnx.errors import DataFileError

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Part:
    """One file. Folders named `key=value` above it add columns of text."""

    def __init__(self, path: Path, root: Path) -> None:
        self.path = path
        with file_errors("read", path), pq.ParquetFile(path) as file:
            self.schema, self.n_rows = file.schema_arrow, file.metadata.num_rows
        pairs = (name.split("=", 1) for name in path.relative_to(root).parts[:-1] if "=" in name)
        self.keys = {unquote(k): None if v == _NULL_PARTITION else unquote(v) for k, v in pairs}
        for name in self.schema.names:
            self.keys.pop(name, None)
        for name in self.keys:
            self.schema = self.schema.append(pa.field(name, pa.string()))

    def tables(self, request: Request) -> Iterator[pa.Table]:
        names, kept = request.names, request.kept
        stored = [name for name in names if name not in self.keys]
        # Labels are looked up once for a whole column chunk, rather than once for each row.
        coded = [n for n in stored if n not in kept and is_text(self.schema.field(n).type)]
        options = {"read_dictionary": coded, "pre_buffer": False, "buffer_size": 1 << 16}
        with file_errors("read", self.path), pq.ParquetFile(self.path, **options) as file:
            size = min(request.size, self._rows_that_fit(file, stored))
            for batch in file.iter_batches(size, columns=stored, use_threads=request.threaded):
                table = pa.Table.from_batches([batch])
                for name in self.keys.keys() & names:
                    cell = pa.scalar(self.keys[name], pa.string())
                    table = table.append_column(name, pa.repeat(cell, len(batch)))
                yield table.select(names)

    def _rows_that_fit(self, file: pq.ParquetFile, names: Sequence[str]) -> int:
        """Fewer where the rows hold long texts."""
        group = file.metadata.row_group(0)
        chunks = (group.column(j) for j in range(group.num_columns))
        n_bytes = sum(c.total_uncompressed_size for c in chunks if c.path_in_schema in names)
        return max(1, 2 * BATCH_BYTES * max(group.num_rows, 1) // max(n_bytes, 1))


class Reader(base.Reader):
    def __init__(self, source: SourceFile) -> None:
        super().__init__(source)
        paths = _files_under(self.path) if self.path.is_dir() else [self.path]
        if not paths:
            raise DataFileError(f"Cannot read {self.path}: the folder has no Parquet files.")
        self.parts = [Part(path, self.path) for path in paths]
        self.names = self.parts[0].schema.names
        self.pandas_columns = base.pandas_columns(self.parts[0].schema)

    def _batches(self, request: Request) -> Iterator[Batch]:
        names, kept = request.names, request.kept
        for part in self.parts:
            if absent := [name for name in names if part.schema.names.count(name) != 1]:
                raise DataFileError(f"Cannot read {part.path}: it has no column {absent[0]!r}.")
        types = pa.unify_schemas(
            [pa.schema([part.schema.field(name) for name in kept]) for part in self.parts],
            promote_options="permissive",
        )
        done, total = 0, sum(part.n_rows for part in self.parts)
        if not total:
            yield Batch(self.parts[0].schema.empty_table().select(names), np.arange(0), 1.0)
        for part in self.parts:
            for table in part.tables(request) if part.n_rows else ():
                for j, field in enumerate(types):
                    table = table.set_column(j, field.name, table.column(j).cast(field.type))
                done += len(table)
                yield Batch(table, np.arange(done - len(table), done), done / total)

    def place(self, row: int) -> str:
        ends = accumulate(part.n_rows for part in self.parts)
        part, end = next((part, end) for part, end in zip(self.parts, ends) if row < end)
        within = f"row {row - end + part.n_rows} of " * self.path.is_dir()
        return f"{within}{part.path}"


def _files_under(folder: Path) -> list[Path]:
    """In the order of their numbers: part.2 before part.10. Markers and checksums are left out."""

    def order(name: str) -> list[Any]:
        return [int(run) if i % 2 else run for i, run in enumerate(re.split("([0-9]+)", name))]

    names = [n for n in os.listdir(folder) if not n.startswith((".", "_")) or re.match("_.*=", n)]
    paths = [folder / name for name in sorted(names, key=order)]
    return [file for path in paths for file in (_files_under(path) if path.is_dir() else [path])]


class Writer:
    """Floats hardly repeat or compress, and trying costs more than scoring them."""

    def __init__(self, sink: pa.NativeFile, schema: pa.Schema, suffix: str) -> None:
        others = [field.name for field in schema if not pa.types.is_floating(field.type)]
        labels = [
            name for name in others if name == "prediction" or is_text(schema.field(name).type)
        ]
        self._writer = pq.ParquetWriter(
            sink,
            schema,
            use_dictionary=labels,
            compression=dict.fromkeys(others, "snappy"),
            write_statistics=others,
        )
        self.write, self.close = self._writer.write_table, self._writer.close
