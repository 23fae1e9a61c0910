"""Which of a table's columns are the ones that a model asks for."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from tabonnx.errors import InputError

# As pandas saves an index that has no name, and as it reads that back.
_INDEX = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_MOST_NAMES_SHOWN = 12


def as_names(names: Iterable[Any] | str) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(map(str, names)))


def folded(name: str) -> str:
    """The same for `zip_code` and ` Zip Code`."""
    return "_".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def match_columns(
    wanted: Sequence[str], names: Sequence[str], others: Collection[str] = ()
) -> list[str]:
    """The one of `names` for each of `wanted`. None stands in for a column of `others`."""
    taken = {*wanted, *others}
    exact: dict[str, list[str]] = {}
    alike: dict[str, list[str]] = {}
    for name in names:
        exact.setdefault(name, []).append(name)
        if name not in taken:
            alike.setdefault(folded(name), []).append(name)
    found = []
    for name in wanted:
        candidates = exact.get(name) or alike.pop(folded(name), [])
        if not candidates:
            raise InputError(f"the data has no such column. It has {listed(names)}.", column=name)
        if len(candidates) > 1:
            reason = f"it could be any of the data's columns {listed(candidates)}. Rename one."
            raise InputError(reason, column=name)
        found += candidates
    return found


def by_position(names: Sequence[str], keep: Sequence[str], width: int | None) -> list[str]:
    """The features of a model that knows its columns by their order alone."""
    columns = [name for name in names if not _INDEX.fullmatch(name.strip())]
    for features in ([name for name in columns if name not in keep], columns):
        if width in (len(features), None):
            return match_columns(features, names)
    raise InputError(
        f"The model takes {width} columns by position, and the data has {len(columns)}: "
        f"{listed(columns)}. Keep or remove those that are not features."
    )


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(f"{name!r:.60}" for name in names[:_MOST_NAMES_SHOWN])
    more = len(names) - _MOST_NAMES_SHOWN
    return f"{shown} and {more} more" if more > 0 else shown or "none"
