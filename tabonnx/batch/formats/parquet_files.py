"""Parquet: a file, or a folder of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tabonnx.batch.cells import is_text
from tabonnx.batch.formats import base
from tabonnx.batch.formats.base import BATCH_BYTES, Batch, Request, SourceFile, file_errors
from tabonnx.batch.formats.folders import files_under
from tabonnx.batch.outputs import pandas_columns
from tabonnx.errors import DataFileError

_SPARK_KEY = b"org.apache.spark.version"


class Part:
    """One file. The `keys` of its partition add columns of text."""

    def __init__(self, path: Path, keys: Mapping[str, str | None]) -> None:
        self.path, self._unit = path, "us"
        with file_errors("read", path), _opened(path, "us") as file:
            self.schema, self.n_rows = file.schema_arrow, file.metadata.num_rows
            self.n_groups = file.num_row_groups
        self.keys = {name: value for name, value in keys.items() if name not in self.schema.names}
        for name in self.keys:
            self.schema = self.schema.append(pa.field(name, pa.string()))

    def settle_int96(self, names: Sequence[str]) -> None:
        """INT96 times are read in microseconds, as nanoseconds wrap outside 1677 to 2262.

        Hive and Impala may have written nanoseconds, which show as a difference of the readings.
        """
        times = [f.name for f in self.schema if f.name in names and f.type == pa.timestamp("us")]
        if not times or _SPARK_KEY in (self.schema.metadata or {}):
            return
        is_fine = is_far = False
        with (
            file_errors("read", self.path),
            _opened(self.path, "us") as coarse,
            _opened(self.path, "ns") as fine,
        ):
            for name in (n for n in times if fine.schema_arrow.field(n).type.unit == "ns"):
                for pair in zip(*(file.iter_batches(columns=[name]) for file in (coarse, fine))):
                    us, ns = (np.asarray(batch[0].drop_null().cast(pa.int64())) for batch in pair)
                    differs = us * 1000 != ns
                    is_fine |= bool(differs.any())
                    # Times before 1970 that an older Arrow wrote are right in nanoseconds alone.
                    us = us[~differs] if "parquet-cpp" in (fine.metadata.created_by or "") else us
                    is_far |= bool((np.abs(us) >= 2**63 // 1000).any())
            if is_fine and is_far:
                raise OSError("no type holds both its nanoseconds and its years beyond 1677-2262")
            if is_fine:
                self._unit = "ns"
                self.schema = pa.schema([*fine.schema_arrow, *map(self.schema.field, self.keys)])

    def tables(self, request: Request) -> Iterator[pa.Table]:
        names, kept = request.names, request.kept
        stored = [name for name in names if name not in self.keys]
        # Labels are looked up once for a whole column chunk, rather than once for each row.
        coded = [n for n in stored if n not in kept and is_text(self.schema.field(n).type)]
        with file_errors("read", self.path), _opened(self.path, self._unit, coded) as file:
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


def _opened(path: Path, int96_unit: str, coded: Sequence[str] = ()) -> pq.ParquetFile:
    return pq.ParquetFile(
        path,
        read_dictionary=coded,
        coerce_int96_timestamp_unit=int96_unit,
        pre_buffer=False,
        buffer_size=1 << 16,
    )


class Reader(base.Reader):
    def __init__(self, source: SourceFile) -> None:
        super().__init__(source)
        paths = files_under(self.path) if self.path.is_dir() else {self.path: {}}
        if not paths:
            raise DataFileError(f"Cannot read {self.path}: the folder has no Parquet files.")
        self.parts = [Part(path, keys) for path, keys in paths.items()]
        self.names = self.parts[0].schema.names
        self.pandas_columns = pandas_columns(self.parts[0].schema)

    def _batches(self, request: Request) -> Iterator[Batch]:
        names, kept = request.names, request.kept
        for part in self.parts:
            if absent := [name for name in names if part.schema.names.count(name) != 1]:
                raise DataFileError(f"Cannot read {part.path}: it has no column {absent[0]!r}.")
            part.settle_int96(names)
        schemas = [pa.schema(map(part.schema.field, kept)) for part in self.parts]
        if sum(part.n_groups for part in self.parts) > 1:
            schemas = [base.with_wide_codes(schema) for schema in schemas]
        types = pa.unify_schemas(schemas, promote_options="permissive")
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
