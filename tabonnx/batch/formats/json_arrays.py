"""JSON whose records are in one array, or spread over several lines, as a line for each."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import TextIO

_START = re.compile(r"\s*(?:(\[)\s*\{|\{[ \t]*\n\s*\")")
_BETWEEN = re.compile(r"[\s,]*")


def is_spread(start: str) -> bool:
    return bool(_START.match(start))


def blocks_of_lines(text: TextIO, size: int) -> Iterator[list[str]]:
    """`size` is the characters in a block, and also the longest record."""
    decoder, rest = json.JSONDecoder(), text.read(size).lstrip()
    closing = "]" * rest.startswith("[")
    rest = rest[len(closing) :]
    while True:
        lines, at = [], 0
        try:
            while True:
                start = _BETWEEN.match(rest, at).end()  # type: ignore[union-attr]
                if not rest.startswith("{", start):
                    break
                at = decoder.raw_decode(rest, start)[1]
                lines.append(rest[start:at].replace("\n", " "))
        except (ValueError, RecursionError):
            pass  # the block ends inside this record, or else the checks below fail
        if lines:
            yield lines
        rest, more = rest[start:], text.read(size)
        if not more and rest.strip() == closing:
            return
        if not more or len(rest) > size:
            raise OSError(f"it is cut short, or has no record of at most 4 MiB at {rest[:80]!r}")
        rest += more
