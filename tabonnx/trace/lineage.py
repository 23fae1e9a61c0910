"""How each table comes about once a loop over the rows has begun.

The code is run for each path that a row can take through the loop. What the loop collects or writes
for that row may differ between them. If anything else does, one row has decided it for the batch.
"""

from __future__ import annotations

from typing import Any

from tabonnx.trace.branching import looped_over
from tabonnx.trace.loops import identity_of, is_one_per_pass
from tabonnx.trace.values import Data, Position, alive, traced_in

_WRITING = ("__setitem__", "__setattr__", "insert", "update")


def lineage_of(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> int | None:
    """That of an operation's result, or of the table that it writes to."""
    if not looped_over():
        return None
    if isinstance(args[0] if args else None, Data) and name.endswith("__setitem__"):
        if any(isinstance(traced, Position) for traced in traced_in(args[1])):
            return args[0].lineage
    return hash((name, _outline(args), _outline(kwargs)))


def note_lineage(lineage: int | None, method: str, args: tuple[Any, ...], result: Any) -> None:
    if lineage is None:
        for data in alive() if looped_over() else ():  # this operation has begun the loop
            data.lineage = data.lineage or hash(repr(identity_of(data.columns)))
        return
    changed = args[0] if method in _WRITING else result
    for i, data in enumerate(t for t in traced_in(changed) if isinstance(t, Data)):
        if method in _WRITING or not any(data is arg for arg in args):
            data.lineage = lineage + i


def _outline(content: Any) -> Any:
    if isinstance(content, Data):
        return content.lineage
    if is_one_per_pass(content):
        return "what the loop has collected"
    if isinstance(content, dict):
        return _outline(tuple(content.items()))
    if isinstance(content, list | tuple):
        return tuple(map(_outline, content))
    is_plain = isinstance(content, str | int | float) or hasattr(content, "tobytes")
    return repr(content) if is_plain else type(content)
