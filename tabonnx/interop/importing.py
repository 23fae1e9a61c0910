"""Importing skl2onnx and onnxmltools, which can lag behind the scikit-learn that is installed."""

from __future__ import annotations

import importlib
from types import ModuleType

from tabonnx.errors import Declined


def imported(name: str) -> ModuleType:
    """The module, or a refusal that says why it cannot be had."""
    try:
        return importlib.import_module(name)
    except Exception as error:
        library = name.partition(".")[0]
        raise Declined(
            f"{library} cannot be imported here ({type(error).__name__}: {error}). "
            "Install a release of it that supports your scikit-learn."
        ) from error
