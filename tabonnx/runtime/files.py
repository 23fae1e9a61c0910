"""Models on disk."""

from __future__ import annotations

import glob
import hashlib
import math
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from tabonnx.errors import ModelFileError

PathLike = str | os.PathLike[str]

_MOST_BYTES_IN_ONE_MESSAGE = 1 << 30
_SMALLEST_TENSOR_HELD_APART = 1 << 16


def held_apart(constants: Sequence[onnx.TensorProto]) -> list[onnx.TensorProto]:
    """The constants that are kept out of a message, if together they would make it too large."""
    sizes = [_size(tensor) for tensor in constants]
    if sum(sizes) <= _MOST_BYTES_IN_ONE_MESSAGE:
        return []
    return [t for t, size in zip(constants, sizes) if size >= _SMALLEST_TENSOR_HELD_APART]


def _size(tensor: onnx.TensorProto) -> int:
    if not tensor.HasField("raw_data"):
        return 0
    return math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize


def split_model(proto: onnx.ModelProto) -> tuple[onnx.ModelProto, list[onnx.TensorProto]]:
    """A model that fits in one message, and the constants whose content it lacks."""
    large = {tensor.name: tensor for tensor in held_apart(proto.graph.initializer)}
    if not large:
        return proto, []
    small = [
        onnx.TensorProto(name=t.name, dims=t.dims, data_type=t.data_type) if t.name in large else t
        for t in proto.graph.initializer
    ]
    graph = onnx.GraphProto(**{**_fields(proto.graph), "initializer": small})
    return onnx.ModelProto(**{**_fields(proto), "graph": graph}), list(large.values())


def joined_model(shell: bytes, constants: Mapping[str, bytes]) -> onnx.ModelProto:
    proto = onnx.ModelProto.FromString(shell)
    for tensor in proto.graph.initializer:
        if tensor.name in constants:
            tensor.raw_data = constants[tensor.name]
    return proto


def _fields(message: Any) -> dict[str, Any]:
    return {field.name: content for field, content in message.ListFields()}


@contextmanager
def replacing(path: PathLike, like: Path | None = None) -> Iterator[Path]:
    """A scratch path that takes the place of `path` if the block succeeds.

    It gets the permissions of the earlier file at `like`, which is `path` unless it is given.
    """
    target = Path(path).resolve()
    earlier = like or target
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        scratch.touch(0o600 if earlier.exists() else 0o666, exist_ok=False)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if earlier.exists():
            _copy_permissions(earlier, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def _copy_permissions(earlier: Path, new: Path) -> None:
    owned = earlier.stat()
    if hasattr(os, "chown"):
        with suppress(OSError):  # only root can give a file away, and only a member to a group
            os.chown(new, -1, owned.st_gid)
            os.chown(new, owned.st_uid, -1)
    with suppress(PermissionError):  # some mounts fix the permissions of all their files
        shutil.copystat(earlier, new)  # this brings an access control list too
        os.utime(new)
        if new.stat().st_gid != owned.st_gid:
            new.chmod(owned.st_mode & 0o707)


def write_model(proto: onnx.ModelProto, path: PathLike) -> None:
    target = Path(path).resolve()
    shell, large = split_model(proto)
    try:
        kept = _write_constants(shell, large, target) if large else None
        with replacing(target) as scratch:
            scratch.write_bytes(shell.SerializeToString(deterministic=True))
        for earlier in target.parent.glob(f"{glob.escape(target.name)}.{'[0-9a-f]' * 16}.data"):
            if earlier != kept:
                earlier.unlink()
    except OSError as error:
        raise ModelFileError(f"Cannot write {os.fspath(path)}: {error.strerror}.") from error


def _write_constants(shell: onnx.ModelProto, large: list[onnx.TensorProto], model: Path) -> Path:
    """Named by content, so that an earlier model keeps its own data until it is replaced."""
    digest = hashlib.sha256()
    for tensor in large:
        digest.update(tensor.raw_data)
    path = model.with_name(f"{model.name}.{digest.hexdigest()[:16]}.data")
    stubs = {tensor.name: tensor for tensor in shell.graph.initializer}
    with replacing(path, like=model) as scratch, scratch.open("wb") as file:
        for tensor in large:
            place = {"location": path.name, "offset": file.tell(), "length": _size(tensor)}
            file.write(tensor.raw_data)
            stubs[tensor.name].data_location = onnx.TensorProto.EXTERNAL
            for key, value in place.items():
                stubs[tensor.name].external_data.add(key=key, value=str(value))
    return path


def read_model(path: PathLike, *, external_data: bool = True) -> onnx.ModelProto:
    try:
        proto = onnx.load_model(
            os.fspath(path), format="protobuf", load_external_data=external_data
        )
    except OSError as error:
        raise ModelFileError(f"Cannot read {os.fspath(path)}: {error.strerror}.") from error
    except (DecodeError, ValueError, TypeError, onnx.checker.ValidationError) as error:
        raise ModelFileError(f"{os.fspath(path)} is not a whole ONNX file: {error}") from error
    if not proto.graph.output or not proto.opset_import:
        raise ModelFileError(f"{os.fspath(path)} is not a whole ONNX file: parts are missing.")
    return proto
