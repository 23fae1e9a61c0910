"""The files that make up the table in a folder."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tabonnx.batch.formats import delta
from tabonnx.errors import DataFileError

# Each file, with the values of the partition columns that it does not hold itself.
Listing = dict[Path, dict[str, str | None]]

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_OTHER_LOGS = {
    "metadata/*.metadata.json": "an Iceberg table",
    ".hoodie": "a Hudi table",
    "_spark_metadata": "the output of a Spark stream",
}


def files_under(folder: Path) -> Listing:
    """In the order of their numbers: part.2 before part.10."""

    def order(path: Path) -> list[Any]:
        names = (re.split("([0-9]+)", name) for name in path.parts)
        return [[int(run) if i % 2 else run for i, run in enumerate(runs)] for runs in names]

    root = folder.resolve()
    while not delta.is_table(root) and ("=" in root.name or root.name == "data"):
        root = root.parent  # the log of one partition's files is that of the whole table
        _require_no_other_log(root)
    found = _listing(folder, root)
    return {path: found[path] for path in sorted(found, key=order)}


def _listing(folder: Path, root: Path) -> Listing:
    _require_no_other_log(folder)
    if delta.is_table(root):
        inner = folder.resolve().relative_to(root.resolve())
        return {
            folder / path.relative_to(inner): keys
            for path, keys in delta.live_files(root).items()
            if path.is_relative_to(inner)
        }
    found: Listing = {}
    for name in os.listdir(folder):
        if name.startswith((".", "_")) and not re.match("_.*=", name):
            continue  # a marker or a checksum
        if not (path := folder / name).is_dir():
            found[path] = {}
            continue
        key, is_pair, value = map(unquote, name.partition("="))
        outer = {key: None if value == _NULL_PARTITION else value} if is_pair else {}
        found |= {file: outer | keys for file, keys in _listing(path, path).items()}
    return found


def _require_no_other_log(folder: Path) -> None:
    for pattern, kind in _OTHER_LOGS.items():
        if any(folder.glob(pattern)):
            raise DataFileError(
                f"Cannot read {folder}: it is {kind}, whose log says which of its files count. "
                "Read it with Spark or its own library, and pass the frame to score_frame."
            )
