"""Fitted pipelines on disk."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tabonnx.errors import ModelFileError, TabonnxError


def load_original(path: Path, trusted: Sequence[str], imports: Sequence[str]) -> Any:
    if imports or path.suffix.lower() != ".skops":
        sys.path.append(os.getcwd())  # the user's own modules, as `python` would find them
    for name in imports:
        try:
            importlib.import_module(name)
        except ImportError as error:
            raise TabonnxError(f"Cannot import {name}: {error}.") from error
    try:
        return _from_skops(path, trusted) if path.suffix.lower() == ".skops" else _from_pickle(path)
    except TabonnxError:
        raise
    except OSError as error:
        raise ModelFileError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ImportError, AttributeError) as error:
        raise ModelFileError(
            f"Cannot load {path}: {error}. Its classes and functions must be importable here, "
            "from a module other than __main__."
        ) from error
    except Exception as error:  # a damaged pickle can raise anything
        raise ModelFileError(
            f"Cannot load {path}: it is not a whole joblib, pickle or skops file ({error!r})."
        ) from error


def _from_pickle(path: Path) -> Any:
    import joblib

    return joblib.load(path)


def _from_skops(path: Path, trusted: Sequence[str]) -> Any:
    try:
        import skops.io
    except ImportError as error:
        raise TabonnxError("Reading a .skops file needs skops: install tabonnx[skops].") from error
    if unknown := [t for t in skops.io.get_untrusted_types(file=path) if t not in trusted]:
        raise ModelFileError(
            f"{path} holds types that skops does not vouch for. If you trust them, add: "
            + " ".join(f"--trust {name}" for name in unknown)
        )
    return skops.io.load(path, trusted=list(trusted))
