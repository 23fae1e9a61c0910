"""Which Parquet files a Delta table's log has added and not removed."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow.parquet as pq

from tabonnx.errors import DataFileError

_LOG = "_delta_log"
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet")
_COMMIT = re.compile(r"\d{20}\.json")
# These leave the files' rows and names as they are, or are refused below where they are used.
_KNOWN_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "vacuumProtocolCheck",
    "variantType",
}


def is_table(folder: Path) -> bool:
    return (folder / _LOG).is_dir()


def live_files(folder: Path) -> dict[Path, dict[str, str | None]]:
    """The files of the latest version, relative to `folder`, with their partition values."""
    files: dict[str, Any] = {}
    protocol: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    try:
        for actions in _versions(folder):
            for removed in filter(None, (action.get("remove") for action in actions)):
                files.pop(unquote(removed["path"]), None)
            for action in actions:
                if added := action.get("add"):
                    files[unquote(added["path"])] = added
                if described := action.get("metaData"):
                    settings = dict(described.get("configuration") or {})
                protocol = action.get("protocol") or protocol
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise _refusal(folder, f"a damaged log ({error!r})") from error

    if unknown := set(protocol.get("readerFeatures") or ()) - _KNOWN_FEATURES:
        raise _refusal(folder, f"the feature {min(unknown)}")
    if protocol.get("minReaderVersion", 1) > 3:
        raise _refusal(folder, f"reader version {protocol['minReaderVersion']}")
    if settings.get("delta.columnMapping.mode", "none") != "none":
        raise _refusal(folder, "column mapping")
    if any(added.get("deletionVector") for added in files.values()):
        raise _refusal(folder, "deletion vectors")
    if any(urlsplit(name).scheme or name[0] == "/" or ".." in Path(name).parts for name in files):
        raise _refusal(folder, "files outside its folder")
    return {
        Path(name): {k: v or None for k, v in dict(added.get("partitionValues") or {}).items()}
        for name, added in files.items()
    }


def _versions(folder: Path) -> Iterator[list[dict[str, Any]]]:
    """The actions of the last whole checkpoint, then of each later commit."""
    paths = sorted((folder / _LOG).iterdir())
    checkpoints = defaultdict(list)
    for path in paths:
        if match := _CHECKPOINT.fullmatch(path.name):
            checkpoints[int(match[1]), int(match[2] or 1)].append(path)
    whole = [key for key, parts in checkpoints.items() if len(parts) == key[1]]
    start, n_parts = max(whole, default=(-1, 0))
    for path in checkpoints[start, n_parts]:
        yield pq.ParquetFile(path).read(["add", "metaData", "protocol"]).to_pylist()
    commits = [path for path in paths if _COMMIT.fullmatch(path.name) and int(path.stem) > start]
    for version, path in enumerate(commits, start + 1):
        if int(path.stem) != version:
            raise _refusal(folder, f"a log without version {version}")
        yield [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def _refusal(folder: Path, what: str) -> DataFileError:
    return DataFileError(
        f"Cannot read {folder}: it is a Delta table with {what}. Read it with Spark or deltalake, "
        "and pass the frame to score_frame."
    )
