"""What the readers of all formats have in common."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from tabonnx.batch.notation import Notation
from tabonnx.errors import DataFileError, InputError
from tabonnx.schema import Field

BATCH_BYTES = 16 << 20
_FEWEST_ROWS, _MOST_ROWS = 256, 131_072
_FILE_ERRORS = (OSError, EOFError, UnicodeError, pa.ArrowException)
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Expected:
    """What helps to find a CSV file's header."""

    names: Sequence[str]
    positional: bool  # the model goes by the columns' order, so the file may have no names
    kept: Sequence[str] = ()  # other names that a header would have
    labels: Collection[str] | None = None  # that a positional model knows, if it takes text


@dataclass(frozen=True)
class SourceFile:
    path: Path
    compression: str | None
    notation: Notation
    expected: Expected

    @contextmanager
    def opened(self) -> Iterator[tuple[pa.NativeFile, pa.NativeFile]]:
        """The file itself, whose position tells the progress, and its text in UTF-8."""
        with pa.OSFile(str(self.path)) as raw:
            content = pa.input_stream(raw, compression=self.compression)
            yield raw, pa.transcoding_input_stream(content, self.notation.encoding, "utf-8")


@dataclass(frozen=True)
class Request:
    """What to read from a file."""

    kept: Sequence[str]  # columns that must have the file's own type
    fields: Mapping[str, Field]  # columns for the model, which may come as text
    size: int  # about the most rows in a batch
    threaded: bool = False
    verbatim: bool = False  # the kept columns go to JSON

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.kept, *self.fields]))


@dataclass(frozen=True)
class Batch:
    table: pa.Table
    rows: np.ndarray  # where each is in the file, from 0
    share: float  # of the file that has been read
    broken: list[InputError] = field(default_factory=list)  # lines that are not a row of cells
    empty_rows: int = 0
    ends_in_total: bool = False  # its last row is marked as a spreadsheet marks a row of sums
    verbatim: Mapping[str, pa.Array] = field(default_factory=dict)  # kept columns, as JSON


class Reader(ABC):
    textual = False  # people edit it by hand, so labels may be spelt loosely
    spells_gaps = False  # it has no null, so a gap in a text column is a word such as NA
    separator: str | None = ","  # it hints at the decimal mark; None in a CSV file of one column
    own_numbers: Collection[str] = ()  # columns whose text is of numbers in the format's own syntax
    names: list[str]

    def __init__(self, source: SourceFile) -> None:
        self.source = source
        self.path = source.path
        self.pandas_columns: list[dict[str, Any]] = []

    def batches(self, request: Request) -> Iterator[Batch]:
        """At least one, even of no rows."""
        with file_errors("read", self.path):
            yield from self._batches(request)

    def tables(self, fields: Mapping[str, Field]) -> Iterator[pa.Table]:
        """A pass of its own over some columns."""
        return (
            batch.table for batch in self.batches(Request((), fields, rows_for(8 * len(fields))))
        )

    @abstractmethod
    def _batches(self, request: Request) -> Iterator[Batch]: ...

    def place(self, row: int) -> str:
        return str(self.path)

    def located(self, error: InputError) -> InputError:
        """The error, which now also says where in the file its row is."""
        error.reason += f" See {self.place(error.row or 0)}."
        return error

    def pandas_entries(self, renamed: Mapping[str, str]) -> list[dict[str, Any]]:
        """What pandas needs to give kept columns, such as nullable integers, their dtype back."""
        return [
            entry | dict.fromkeys(["name", "field_name"], renamed[entry["field_name"]])
            for entry in self.pandas_columns
            if entry.get("field_name") in renamed
        ]


def with_wide_codes(schema: pa.Schema) -> pa.Schema:
    """For parts that each have a dictionary, whose labels may be too many together for int8."""
    for j, kind in enumerate(schema.types):
        if pa.types.is_dictionary(kind) and kind.index_type.bit_width < 32:
            wide = pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
            schema = schema.set(j, schema.field(j).with_type(wide))
    return schema


def rows_for(row_bytes: int) -> int:
    return min(max(BATCH_BYTES // max(row_bytes, 1), _FEWEST_ROWS), _MOST_ROWS)


def read_ahead(items: Iterator[_Item], threaded: bool) -> Generator[_Item, None, None]:
    """The same items, of which the next is made on another thread while one is used."""
    if not threaded:
        yield from items
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def regrouped(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, size: int
) -> Iterator[pa.Table]:
    """Small batches joined and large ones cut. There is at least one table."""
    group: list[pa.RecordBatch] = []
    rows = n_bytes = 0
    for part in (b.slice(start, size) for b in batches for start in range(0, len(b), size)):
        if group and (rows + len(part) > size or n_bytes > BATCH_BYTES):
            yield pa.Table.from_batches(group)
            group, rows, n_bytes = [], 0, 0
        group.append(part)
        rows, n_bytes = rows + len(part), n_bytes + part.nbytes
    yield pa.Table.from_batches(group) if group else schema.empty_table()


@contextmanager
def file_errors(verb: str, path: Path, kinds: Any = _FILE_ERRORS) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        number = getattr(error, "errno", None)
        reason = os.strerror(number) if number else str(error).strip().rstrip(".")
        if isinstance(error, UnicodeError) or "invalid UTF8" in reason:
            reason = (
                "it is not text in the expected encoding. Set --encoding, to cp1252 or utf-16 say"
            )
        raise DataFileError(f"Cannot {verb} {path}: {reason}.") from error
