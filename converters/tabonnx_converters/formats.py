"""Refusing whatever a later release of a library adds to its saved models.

These are refusals and not `Declined`: another converter would skip the new part just as blindly,
and verification cannot be relied on to meet the few rows that it changes.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tabonnx import ConversionError


def not_known(what: str) -> ConversionError:
    return ConversionError(
        f"{what} is not known, and may change its answers. Upgrade tabonnx, or fit the model with "
        "an earlier release of its library."
    )


def require_known(part: Any, name: str, known: Mapping[str, str]) -> None:
    """`known` lists, by name, the keys that a part may have, or the values if it is a plain one.

    A list is taken item by item, and a part that is not listed is not read.
    """
    allowed = set(known[name].split())
    items = part if isinstance(part, list) else [] if part is None else [part]
    if unknown := {str(item) for item in items if not isinstance(item, dict)} - allowed:
        raise not_known(f"the {name} {min(unknown)!r} in its saved form")
    for item in (item for item in items if isinstance(item, dict)):
        if unknown := item.keys() - allowed:
            raise not_known(f"the key {min(unknown)!r} in its saved {name}")
        for key in item.keys() & known.keys():
            require_known(item[key], key, known)
