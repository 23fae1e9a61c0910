"""`Series.str`, and the methods of one text inside `apply`."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame import Column, text
from tabonnx.graph import Value
from tabonnx.schema import MISSING_TEXT, TEXT
from tabonnx.trace.columnwise import columnwise
from tabonnx.trace.operations.text_patterns import (
    pattern_for,
    refuse_loose_anchors,
    refuse_octal_escapes,
    refuse_restarts,
)
from tabonnx.trace.operations.text_rules import Unheld, on_text
from tabonnx.trace.table import Call, operation
from tabonnx.trace.values import Deferred


def _both(names: str) -> Any:
    return on_text(names, names)


@_both("|".join(text.CASE_METHODS))
def change_case(cells: Value, *, call: Call, dtype: Any) -> Value:
    return text.change_case(cells, call.method, dtype=dtype)


@_both("|".join(text.CLASS_TESTS))
def class_test(cells: Value, *, call: Call, dtype: Any) -> Value:
    return text.class_test(cells, call.method, dtype=dtype)


@on_text("len")
def length(cells: Value) -> Value:
    return text.length(cells)


@_both("strip|lstrip|rstrip")
def strip(cells: Value, to_strip: str | None = None, *, call: Call, dtype: Any) -> Value:
    left, right = call.method != "rstrip", call.method != "lstrip"
    return text.strip(cells, to_strip, left=left, right=right, dtype=dtype)


@on_text("__getitem__|get", "__getitem__")
def subscript(cells: Value, i: Any, *, call: Call) -> Value:
    if isinstance(i, slice):
        return text.sliced(cells, i.start, i.stop, i.step)
    character = text.character_at(cells, i.__index__())
    if call.name.startswith("cell."):
        graph.reject(character == MISSING_TEXT, "the text is too short")
    return character


@on_text("slice")
def sliced(cells: Value, start: Any = None, stop: Any = None, step: Any = None) -> Value:
    return text.sliced(cells, start, stop, step)


@on_text("slice_replace")
def slice_replace(cells: Value, start: Any = None, stop: Any = None, repl: Any = None) -> Value:
    return text.replace_slice(cells, start, stop, repl or "")


@_both("startswith|endswith")
def affix_test(cells: Value, pat: Any, na: Any = None, *, call: Call) -> Value:
    test = text.starts_with if call.method == "startswith" else text.ends_with
    return test(cells, [pat] if isinstance(pat, str) else pat)


@_both("removeprefix")
def remove_prefix(cells: Value, prefix: str) -> Value:
    return text.remove_prefix(cells, prefix)


@_both("removesuffix")
def remove_suffix(cells: Value, suffix: str) -> Value:
    return text.remove_suffix(cells, suffix)


@on_text("pad")
def pad(cells: Value, width: int, side: str = "left", fillchar: str = " ") -> Value:
    return text.pad(cells, width, side, fillchar)


@_both("center|ljust|rjust")
def justify(cells: Value, width: int, fillchar: str = " ", *, call: Call) -> Value:
    side = {"center": "both", "ljust": "right", "rjust": "left"}[call.method]
    return text.pad(cells, width, side, fillchar)


@_both("zfill")
def zero_fill(cells: Value, width: int) -> Value:
    return text.zero_fill(cells, width)


@on_text("repeat")
def repeat(cells: Value, repeats: Any) -> Value:
    return text.repeat(cells, repeats.__index__())


@_both("translate")
def translate(cells: Value, table: dict[int, Any]) -> Value:
    return text.translate(cells, {chr(point): chr(point).translate(table) for point in table})


@on_text("normalize")
def normalize(cells: Value, form: str, *, dtype: Any) -> Value:
    return text.decompose(cells, form, dtype=dtype)


@_both("find|rfind|index|rindex")
def find(cells: Value, sub: str, start: Any = None, end: Any = None, *, call: Call) -> Value:
    position = text.find(cells, sub, start, end, last=call.method.startswith("r"))
    if call.method.endswith("index"):
        graph.reject((position < 0) & (cells != MISSING_TEXT), f"the text does not hold {sub!r}")
    return position


@on_text("contains")
def contains(
    cells: Value,
    pat: Any,
    case: bool = True,
    flags: int = 0,
    na: Any = None,
    regex: bool = True,
    *,
    dtype: Any,
) -> Value:
    if not regex and case:
        return text.holds(cells, pat)
    if not regex and (flags or not text.uses_arrow(dtype)):
        return text.holds(text.change_case(cells, "upper"), pat.upper())
    pattern = pattern_for(cells, pat, dtype, case=case, flags=flags, regex=regex)
    return text.contains(cells, pattern)


@on_text("match|fullmatch")
def match(
    cells: Value,
    pat: Any,
    case: Any = True,
    flags: Any = 0,
    na: Any = None,
    *,
    call: Call,
    dtype: Any,
) -> Value:
    refuse_loose_anchors(pat, call.method, dtype)
    pattern = pattern_for(cells, pat, dtype, case=case, flags=flags)
    return text.contains(cells, text.anchored(pattern, call.method))


@on_text("count")
def count(cells: Value, pat: Any, flags: int = 0, *, dtype: Any) -> Value:
    if text.uses_arrow(dtype) and not flags & ~re.IGNORECASE:
        refuse_restarts(pat)
    return text.count(cells, pattern_for(cells, pat, dtype, flags=flags))


@on_text(cell="count")
def count_literal(cells: Value, part: str) -> Value:
    return text.count_literal(cells, part)


@on_text("replace")
def replace(
    cells: Value,
    pat: Any,
    repl: Any = None,
    n: int = -1,
    case: bool | None = None,
    flags: int = 0,
    regex: bool = False,
    *,
    dtype: Any,
) -> Value:
    for old, new in pat.items() if isinstance(pat, dict) else [(pat, repl)]:
        if not isinstance(new, str):
            raise ConversionError("the replacement is a function, and not a text.")
        if not regex and case is not False and not flags:
            cells = replace_literal(cells, old, new, n)
            continue
        if n == 0 or (text.uses_arrow(dtype) and n > 0):
            refuse_restarts(old, n)
        by_re2 = text.uses_arrow(dtype) and isinstance(old, str) and case is not False and not flags
        if by_re2 := by_re2 and r"\g<" not in new:
            refuse_octal_escapes(new)
        pattern = pattern_for(
            cells, old, dtype if by_re2 else TEXT, case=case, flags=flags, regex=regex
        )
        cells = text.replace(cells, pattern, text.template_of(new, pattern), n)
    return cells


@on_text(cell="replace")
def replace_literal(cells: Value, old: str, new: str, count: int = -1) -> Value:
    return text.replace(cells, text.Pattern.literal(old), [new], count)


@on_text("extract")
def extract(
    cells: Value, pat: Any, flags: int = 0, expand: bool = True, *, dtype: Any
) -> list[Value]:
    compiled = re.compile(pat, flags)
    by_re2 = isinstance(dtype, pd.ArrowDtype) and isinstance(pat, str) and not flags
    if not by_re2 or len(compiled.groupindex) < compiled.groups:
        return text.extract(cells, text.Pattern.of(compiled))[1:]
    # Arrow gives an empty text for a group that took no part in the match.
    match, *groups = text.extract(cells, pattern_for(cells, pat, dtype))
    return [graph.where((g == MISSING_TEXT) & (match != MISSING_TEXT), "", g) for g in groups]


@_both("partition|rpartition")
def partition(cells: Value, sep: str = " ", expand: bool = True, *, call: Call) -> Any:
    parts = text.partition(cells, sep, last=call.method == "rpartition")
    return parts if expand else NotImplemented


@operation("Series.str.get_dummies|extractall")
def by_batch(*args: Any, call: Call, **kwargs: Any) -> Deferred:
    return Deferred(f"`str.{call.method}`")


@columnwise("Series.str.cat")
def cat(
    column: Column, others: Any = None, sep: Any = None, na_rep: Any = None, join: Any = 0
) -> Any:
    parts = [column, *(others if isinstance(others, list | tuple) else [others])]
    if not all(isinstance(part, Column) for part in parts):
        return NotImplemented
    values = [(part if na_rep is None else part.fill(na_rep)).value for part in parts]
    return text.concatenate([piece for value in values for piece in (sep or "", value)][1:])


@operation("Series.str.cat")
def cat_of_rows(data: Any, others: Any = None, *args: Any, **kwargs: Any) -> Any:
    return Deferred("`str.cat` without others") if others is None else NotImplemented


@_both("encode")
def encode(cells: Value, encoding: str = "utf-8", errors: str = "strict") -> Any:
    """Only as the first half of dropping what is not ASCII."""
    if (encoding.lower(), errors) != ("ascii", "ignore"):
        return NotImplemented
    return Unheld.made(text.replace(cells, text.Pattern.of(r"[^\0-\x7f]+"), [""]), "bytes")


@columnwise("Series.str.decode", "cell.decode", kinds="bytes")
def decode(column: Unheld, encoding: str = "utf-8", errors: str = "strict") -> Any:
    return column.source if encoding.lower() in ("ascii", "utf-8", "utf8") else NotImplemented
