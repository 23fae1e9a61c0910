"""Output files that appear whole or not at all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from tabonnx.batch.formats import file_errors, format_of
from tabonnx.errors import DataFileError
from tabonnx.runtime.files import replacing


def require_distinct_files(source: Path, output: Path) -> None:
    if source.exists() and output.exists() and output.samefile(source):
        raise DataFileError(f"Cannot write {output}: it is the input. Choose another file.")
    if source.resolve() in output.resolve().parents:
        raise DataFileError(f"Cannot write {output}: it is inside the input folder.")


def require_writable(source: Path, outputs: Sequence[Path]) -> None:
    """As far as that can be known before any work is done."""
    for output in outputs:
        require_distinct_files(source, output)
        if output.exists() and not output.is_file():
            raise DataFileError(f"Cannot write {output}: it exists, and is not a plain file.")
        if not output.resolve().parent.is_dir():
            raise DataFileError(f"Cannot write {output}: its folder does not exist.")
        format_of(output)
    if len({output.resolve() for output in outputs}) < len(outputs):
        raise DataFileError("The scores and the rejects need a file each.")


class Output:
    """Writes one table while the next is made. The first table fixes the columns' types."""

    def __init__(self, path: Path, scratch: Path, pool: ThreadPoolExecutor | None) -> None:
        self._path = path
        self._scratch = scratch
        self._pool = pool
        self._pending: Future[None] | None = None
        self._open = ExitStack()
        self._writer: Any = None

    def write(self, table: pa.Table) -> None:
        self._wait()
        if self._pool:
            self._pending = self._pool.submit(self._write, table)
        else:
            self._write(table)

    def close(self) -> None:
        with file_errors("write", self._path), self._open:
            self._wait()

    def _wait(self) -> None:
        pending, self._pending = self._pending, None
        if pending:
            pending.result()

    def _write(self, table: pa.Table) -> None:
        with file_errors("write", self._path):
            if self._writer is None:
                kind, self._schema = format_of(self._path), table.schema
                sink = self._open.enter_context(pa.OSFile(str(self._scratch), "wb"))
                if kind.compression:
                    sink = self._open.enter_context(
                        pa.CompressedOutputStream(sink, kind.compression)
                    )
                self._writer = kind.module.Writer(sink, table.schema, kind.suffix)
                self._open.callback(self._writer.close)
            if len(table):
                self._writer.write(
                    table if table.schema == self._schema else table.cast(self._schema)
                )


@contextmanager
def open_outputs(paths: Sequence[Path], threaded: bool) -> Iterator[list[Output]]:
    """All are written out before any takes its place, and the first takes its place last."""
    with ExitStack() as files, ThreadPoolExecutor(1) as pool:
        outputs = []
        for path in paths:
            files.enter_context(file_errors("write", path, OSError))
            scratch = files.enter_context(replacing(path))
            outputs.append(Output(path, scratch, pool if threaded else None))
        try:
            yield outputs
            for output in outputs:
                output.close()
        finally:
            for output in outputs:
                with suppress(DataFileError):  # the first error is the one to report
                    output.close()
