"""Records for a DictVectorizer, which need not have every key."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tabonnx.metadata import Metadata
from tabonnx.schema import TEXT


def with_every_key(metadata: Metadata, data: Any) -> Any:
    """A key that a record lacks is a zero or a missing label. Other data stays as it is."""
    if isinstance(data, Mapping) and all(_is_cell(cell) for cell in data.values()):
        data = [data]
    if not isinstance(data, list | tuple) or not all(isinstance(row, Mapping) for row in data):
        return data
    lacking = {field.name: None if field.dtype == TEXT else 0 for field in metadata.inputs}
    return [lacking | {str(key): cell for key, cell in row.items()} for row in data]


def _is_cell(cell: Any) -> bool:
    return isinstance(cell, str) or not hasattr(cell, "__len__")
