"""Results and errors, as text or as JSON."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from tabonnx.display import printable
from tabonnx.errors import TabonnxError

DIFFERENT, FAILED = 1, 2  # exit statuses


def show(content: dict[str, Any], text: str, as_json: bool) -> None:
    print(json.dumps(content, indent=2) if as_json else _safe(text))


def _safe(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


@contextmanager
def reported(as_json: bool) -> Iterator[None]:
    """Any failure becomes one message. It may come from the user's own pipeline."""
    try:
        yield
    except Exception as error:
        ours = isinstance(error, TabonnxError)
        message = str(error) if ours else f"{type(error).__name__}: {error}"
        print(f"Error: {_safe(message)}", file=sys.stderr)
        if as_json:
            facts = {key: getattr(error, key, None) for key in ("column", "row", "value", "step")}
            content = {"error": type(error).__name__, "message": message}
            content |= {k: v if k == "row" else str(v) for k, v in facts.items() if v is not None}
            print(json.dumps(content, indent=2))
        raise typer.Exit(FAILED) from error
