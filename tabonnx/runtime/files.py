"""Models on disk."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from tabonnx.errors import ModelFileError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path that takes the place of `path` if the block succeeds."""
    target = Path(path).resolve()
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_model(proto: onnx.ModelProto, path: PathLike) -> None:
    try:
        with replacing(path) as scratch:
            scratch.write_bytes(proto.SerializeToString(deterministic=True))
    except OSError as error:
        raise ModelFileError(f"Cannot write {os.fspath(path)}: {error.strerror}.") from error


def read_model(path: PathLike) -> onnx.ModelProto:
    try:
        proto = onnx.load_model(os.fspath(path), format="protobuf")
    except OSError as error:
        raise ModelFileError(f"Cannot read {os.fspath(path)}: {error.strerror}.") from error
    except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
        raise ModelFileError(f"{os.fspath(path)} is not a whole ONNX file: {error}") from error
    if not proto.graph.output:
        raise ModelFileError(f"{os.fspath(path)} is not a whole ONNX file: it has no outputs.")
    return proto
