"""What ONNX's own string operators do: test a whole text, and join two."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tabonnx import graph
from tabonnx.frame.text.charsets import ANY, escape
from tabonnx.graph import Value
from tabonnx.schema import BOOL, MISSING_TEXT, TEXT

ANYTHING = f"{ANY}*"


def fits(text: Value, pattern: str) -> Value:
    """Whether all of each text matches an RE2 pattern."""
    return graph.op("RegexFullMatch", text, pattern=pattern, dtype=BOOL, shape=text.shape)


def is_gap(text: Value) -> Value:
    return text == MISSING_TEXT


def is_one_of(text: Value, labels: Sequence[str]) -> Value:
    return graph.index_of(text, labels, codes=[1] * len(labels), default=0) == 1


def keeping_gaps(text: Value, result: Value) -> Value:
    return graph.where(is_gap(text), MISSING_TEXT, result)


def glue(*parts: Value | str) -> Value:
    """The parts one after another, with no regard for gaps."""
    kept = [part for part in parts if isinstance(part, Value) or part] or [""]
    joined, *rest = (p if isinstance(p, Value) else graph.constant(p, TEXT) for p in kept)
    for part in rest:
        shape = max(joined.shape, part.shape, key=len)
        joined = graph.op("StringConcat", joined, part, dtype=TEXT, shape=shape)
    return joined


def concatenate(parts: Sequence[Value | str]) -> Value:
    """A gap in any part gives a gap."""
    gaps = graph.full(False)
    for part in parts:
        gaps = gaps | is_gap(part) if isinstance(part, Value) else gaps
    return graph.where(gaps, MISSING_TEXT, glue(*parts))


def any_of(patterns: Sequence[str]) -> str:
    return f"(?:{'|'.join(patterns)})" if patterns else str(~ANY)


def starts_with(text: Value, prefixes: Sequence[str]) -> Value:
    return fits(text, any_of([escape(prefix) for prefix in prefixes]) + ANYTHING)


def ends_with(text: Value, suffixes: Sequence[str]) -> Value:
    return fits(text, ANYTHING + any_of([escape(suffix) for suffix in suffixes]))


def holds(text: Value, part: str) -> Value:
    return fits(text, ANYTHING + escape(part) + ANYTHING)


def split_at(text: Value, separator: str, most: int = -1) -> list[Value]:
    """`[N, W]` parts, padded to the widest row, and their number. An empty text has none."""
    limit: dict[str, Any] = {} if most < 0 else {"maxsplit": most}
    return graph.ops("StringSplit", text, outputs=2, delimiter=separator, **limit)


def split_at_first(text: Value, separator: str) -> tuple[Value, Value]:
    """What stands before the separator and after it; without one, the text and nothing."""
    blank = graph.op("Expand", "", graph.op("Shape", text), dtype=TEXT, shape=(None,))
    table = graph.concat([split_at(text, separator, 1)[0], *[graph.unsqueeze(blank, 1)] * 2])
    head, tail = (
        graph.op("Gather", table, j, axis=1, dtype=TEXT, shape=(None,)) for j in ([0], [1])
    )
    return graph.reshape(head, (None,)), graph.reshape(tail, (None,))
