"""The format that a file's name stands for."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabonnx.batch.formats.base import Expected, Reader, SourceFile, file_errors
from tabonnx.batch.notation import Notation
from tabonnx.errors import DataFileError

_TEXT_FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], "csv_files"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json_files"),
}
_BINARY_FORMATS = {
    **dict.fromkeys([".parquet", ".pq"], "parquet_files"),
    **dict.fromkeys([".arrow", ".feather", ".ipc", ".arrows"], "arrow_files"),
}
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}


@dataclass(frozen=True)
class Format:
    suffix: str
    compression: str | None = None

    @property
    def is_json(self) -> bool:
        return _TEXT_FORMATS.get(self.suffix) == "json_files"

    @property
    def module(self) -> Any:
        name = (_TEXT_FORMATS | _BINARY_FORMATS)[self.suffix]
        return importlib.import_module(f"{__package__}.{name}")


def format_of(path: Path) -> Format:
    suffix, inner = path.suffix.lower(), Path(path.stem).suffix.lower()
    if suffix in _TEXT_FORMATS or suffix in _BINARY_FORMATS:
        return Format(suffix)
    if suffix in _COMPRESSIONS and inner in _TEXT_FORMATS:
        return Format(inner, _COMPRESSIONS[suffix])
    raise DataFileError(
        f"Cannot tell the format of {path} from its name. Use .csv, .tsv or .jsonl (with or "
        "without .gz, .bz2, .zst or .lz4 after it), .parquet or .arrow."
    )


def open_reader(path: Path, notation: Notation, expected: Expected) -> Reader:
    with file_errors("read", path):
        kind = Format(".parquet") if path.is_dir() else format_of(path)
        if path.exists() and not (path.is_dir() or path.is_file()):
            raise DataFileError(f"Cannot read {path}: it is not a plain file or a folder.")
        if not path.stat().st_size and path.is_file():
            raise DataFileError(f"Cannot read {path}: the file is empty.")
        return kind.module.Reader(SourceFile(path, kind.compression, notation, expected))
