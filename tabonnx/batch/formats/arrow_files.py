"""Arrow IPC, as a file (Feather) or as a stream."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.batch.formats import base
from tabonnx.batch.formats.base import Batch, Request, SourceFile, regrouped
from tabonnx.batch.outputs import pandas_columns

_FILE_MAGIC = b"ARROW1"


class Reader(base.Reader):
    def __init__(self, source: SourceFile) -> None:
        super().__init__(source)
        with pa.OSFile(str(self.path)) as raw:
            self._is_file = raw.read_at(len(_FILE_MAGIC), 0) == _FILE_MAGIC
            raw.seek(0)
            schema = (pa.ipc.open_file if self._is_file else pa.ipc.open_stream)(raw).schema
        self.names, self.pandas_columns = schema.names, pandas_columns(schema)

    def _batches(self, request: Request) -> Iterator[Batch]:
        names = request.names
        wanted = sorted(map(self.names.index, names))
        options = pa.ipc.IpcReadOptions(included_fields=wanted, use_threads=request.threaded)
        with pa.OSFile(str(self.path)) as raw:
            share, done = 0.0, 0
            file = (pa.ipc.open_file if self._is_file else pa.ipc.open_stream)(raw, options=options)
            schema = _selectable(file.schema)
            schema = schema if self._is_file else base.with_wide_codes(schema)

            def stored() -> Iterator[pa.RecordBatch]:
                nonlocal share
                count = file.num_record_batches if self._is_file else 0
                for i, batch in enumerate(
                    map(file.get_batch, range(count)) if self._is_file else file
                ):
                    share = (i + 1) / count if count else raw.tell() / raw.size()
                    yield batch.cast(schema)

            for table in regrouped(stored(), schema, request.size):
                done += len(table)
                yield Batch(table.select(names), np.arange(done - len(table), done), share)


def _selectable(schema: pa.Schema) -> pa.Schema:
    """Polars writes text as views, of which Arrow cannot take rows."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(kind):
            return pa.dictionary(kind.index_type, plain(kind.value_type), kind.ordered)
        views = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
        return views.get(kind, kind)

    return pa.schema([field.with_type(plain(field.type)) for field in schema])


class Writer:
    """A file can add to a column's dictionary but not replace it, so each only ever grows."""

    def __init__(self, sink: pa.NativeFile, schema: pa.Schema, suffix: str) -> None:
        new = pa.ipc.new_stream if suffix == ".arrows" else pa.ipc.new_file
        self._writer = new(
            sink, schema, options=pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
        )
        self._labels = {
            j: pa.array([], field.type.value_type)
            for j, field in enumerate(schema)
            if pa.types.is_dictionary(field.type)
        }
        self.close = self._writer.close

    def write(self, table: pa.Table) -> None:
        for j, earlier in self._labels.items():
            column = table.column(j).combine_chunks()
            labels = self._labels[j] = pa.concat_arrays([earlier, column.dictionary]).unique()
            codes = pc.index_in(column.dictionary, labels).take(column.indices)
            codes = codes.cast(column.type.index_type)
            column = pa.DictionaryArray.from_arrays(codes, labels, ordered=column.type.ordered)
            table = table.set_column(j, table.field(j), column)
        self._writer.write_table(table)
