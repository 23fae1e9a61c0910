"""Operators on text, and the built-in functions and `re` on one text inside `apply`."""

from __future__ import annotations

import re
import string
from typing import Any

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame import Column, is_gap, text
from tabonnx.frame.numeric import bools, is_nullable
from tabonnx.graph import Value
from tabonnx.schema import MISSING_TEXT, TEXT
from tabonnx.trace.branching import branch, settle
from tabonnx.trace.columnwise import as_cells, columnwise, kind_of, on_cells
from tabonnx.trace.operations.python import total
from tabonnx.trace.operations.text_lists import listed
from tabonnx.trace.refusals import Raised
from tabonnx.trace.table import MIRRORED, Call, operation, perform
from tabonnx.trace.values import Cell, Data, Traced, data_like

_LONGEST_CONTAINER = 60


def _tensor(operand: Any) -> Any:
    if kind_of(operand) != "text":
        raise ConversionError("it combines text with something else. Use `astype(str)`.")
    return operand.value if isinstance(operand, Column) else str(operand)


@columnwise("operator.add", kinds="text")
def add(left: Any, right: Any) -> Value:
    return text.concatenate([_tensor(left), _tensor(right)])


@columnwise("operator.mul", kinds="text")
def multiply(left: Any, right: Any) -> Any:
    cells, times = (left, right) if isinstance(left, Column) else (right, left)
    return text.repeat(_tensor(cells), times) if isinstance(times, int) else NotImplemented


@columnwise("operator.lt|le|gt|ge", kinds="text")
def order(left: Any, right: Any, *, call: Call) -> Any:
    columns = [operand for operand in (left, right) if isinstance(operand, Column)]
    if any(column.kind != "text" for column in columns):
        return NotImplemented
    if len(columns) > 1:
        raise ConversionError("it orders two columns of text, and one of them must be a constant.")
    name, other = (call.method, right) if left is columns[0] else (MIRRORED[call.method], left)
    before = text.precedes(columns[0].value, _tensor(other), or_equal=name in ("le", "gt"))
    gaps = columns[0].is_missing()
    result = (before if name in ("lt", "le") else ~before) & ~gaps
    return bools(result, gaps) if is_nullable(columns[0]) else result


@operation("Series|DataFrame.replace")
def replace_by_pattern(
    data: Data, to_replace: Any = None, value: Any = None, *, regex: Any = False, call: Call
) -> Any:
    """A replacement that is not text takes the place of the whole cell."""
    if regex is False:
        return NotImplemented
    patterns = to_replace if regex is True else regex
    patterns = [patterns] if isinstance(patterns, str | re.Pattern) else patterns
    values = value if isinstance(value, list) else [value] * len(patterns)
    pairs = list(patterns.items() if isinstance(patterns, dict) else zip(patterns, values))
    by_column = data.is_frame and isinstance(patterns, dict) and value is not None
    if by_column or not all(isinstance(new, str) or is_gap(new) for _, new in pairs):
        return NotImplemented

    def replaced(column: Column) -> Any:
        if column.kind != "text":
            return column
        cells = column.value
        for old, new in pairs:
            pattern = text.Pattern.of(old)
            changed: Any = MISSING_TEXT
            if isinstance(new, str):
                changed = text.replace(cells, pattern, text.template_of(new, pattern))
            # Which cells a pattern applies to is settled before any is changed.
            applies = text.contains(column.value, pattern) & text.contains(cells, pattern)
            cells = graph.where(applies, changed, cells)
        return cells

    return data_like(call.real, map(replaced, data.columns), data)


def _text_cell(value: Any) -> bool:
    return isinstance(value, Cell) and value.column.kind == "text"


def _present(cell: Cell) -> Value:
    if settle(cell) is not cell:
        raise Raised(TypeError("a gap is not a text"))
    return cell.column.value


@operation("builtins.len")
def length(value: Any, *, call: Call) -> Any:
    if not isinstance(value, Cell) or value.column.kind not in ("text", "list", "set"):
        return NotImplemented

    def rule(column: Any) -> Value:
        return text.length(column.value) if column.kind == "text" else column.size

    return on_cells(call, rule, [value], {})


@operation("cell.__contains__")
def holds(cell: Cell, part: Any) -> Any:
    if not _text_cell(cell) or not isinstance(part, str):
        return NotImplemented
    return as_cells(text.holds(_present(cell), part))


@operation("constant.__contains__")
def is_held(container: Any, cell: Any, *, call: Call) -> Any:
    """`x in "AB"`."""
    if (
        not isinstance(container, str)
        or not _text_cell(cell)
        or len(container) > _LONGEST_CONTAINER
    ):
        return NotImplemented
    cuts = range(len(container) + 1)
    parts = sorted({container[i:j] for i in cuts for j in cuts})
    return on_cells(call, lambda _, c: c.index_of(parts) < len(parts), [container, cell], {})


@operation("builtins.str")
def written(value: Any, *, call: Call) -> Any:
    if not isinstance(value, Cell) or value.column.kind in ("datetime", "timedelta"):
        return NotImplemented

    def rule(column: Column) -> Value:
        cells = text.as_text(column)
        return cells if column.kind == "text" else graph.substitute(cells, MISSING_TEXT, "nan")

    return on_cells(call, rule, [value], {})


@operation("builtins.format")
def formatted(value: Any, spec: str = "") -> Any:
    if not isinstance(value, Cell):
        return NotImplemented
    if value.column.kind == "datetime" and spec:
        return perform("cell.strftime", value, spec)
    found = re.fullmatch(r"(0?)([1-9]\d*)?(d?)", spec)
    if not found or (spec and value.column.kind != "integer"):
        return NotImplemented
    cells = perform("builtins.str", value)
    if not found[2] or not isinstance(cells, Cell):
        return cells
    return perform("cell.zfill" if found[1] else "cell.rjust", cells, int(found[2]))


@operation("constant.format")
def template(owner: Any, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(owner, str):
        return NotImplemented
    pieces, following = [], iter(args)
    for literal, name, spec, conversion in string.Formatter().parse(owner):
        pieces.append(literal)
        if conversion:
            return NotImplemented
        if name is not None:
            value = (
                next(following) if not name else args[int(name)] if name.isdigit() else kwargs[name]
            )
            is_traced = isinstance(value, Traced)
            pieces.append(
                perform("builtins.format", value, spec) if is_traced else format(value, spec or "")
            )
    return total(pieces, "")


@operation("constant.join")
def join(separator: Any, parts: Any) -> Any:
    if not isinstance(separator, str):
        return NotImplemented
    if isinstance(parts, Cell) and parts.column.kind == "list":
        return as_cells(parts.column.parts.joined(separator))  # type: ignore[attr-defined]
    if not isinstance(parts, list | tuple):
        return NotImplemented
    return total([piece for part in parts for piece in (separator, part)][1:], "")


@columnwise("unicodedata.normalize", kinds="text")
def normalize(form: str, column: Column) -> Value:
    return text.decompose(column.value, form)


class Match(Traced):
    prefix = "Match"
    example = re.match("", "")

    def __init__(self, groups: list[Value], names: dict[str, int]) -> None:
        self.groups, self.names = groups, names

    def group(self, key: Any) -> Cell:
        return Cell(Column(self.groups[self.names.get(key, key)], TEXT), None)


@operation("re.search|match|fullmatch|findall|split|sub")
def re_function(pattern: Any, *args: Any, flags: int = 0, call: Call, **kwargs: Any) -> Any:
    if call.method not in ("split", "sub") and len(args) == 2:
        return re_function(pattern, args[0], flags=args[1], call=call)
    return perform(f"constant.{call.method}", re.compile(pattern, flags), *args, **kwargs)


def _subject(pattern: Any, cell: Any) -> Value | None:
    if not isinstance(pattern, re.Pattern) or not _text_cell(cell):
        return None
    return _present(cell)


@operation("constant.search|match|fullmatch")
def search(pattern: Any, string: Any, *, call: Call) -> Any:
    if (cells := _subject(pattern, string)) is None:
        return NotImplemented
    anchored = text.anchored(text.Pattern.of(pattern), call.method)
    if not branch(text.contains(cells, anchored)):
        return None
    return Match(text.extract(cells, anchored), dict(pattern.groupindex))


@operation("constant.findall")
def find_all(pattern: Any, string: Any) -> Any:
    if (cells := _subject(pattern, string)) is None:
        return NotImplemented
    return as_cells(listed(text.find_all(cells, text.Pattern.of(pattern))))


@operation("constant.split")
def split(pattern: Any, string: Any, maxsplit: int = 0) -> Any:
    if (cells := _subject(pattern, string)) is None:
        return NotImplemented
    return as_cells(listed(text.split(cells, text.Pattern.of(pattern), maxsplit or -1)))


@operation("constant.sub")
def substitute(pattern: Any, repl: Any, string: Any, count: int = 0) -> Any:
    if not isinstance(repl, str) or (cells := _subject(pattern, string)) is None:
        return NotImplemented
    read = text.Pattern.of(pattern)
    return as_cells(text.replace(cells, read, text.template_of(repl, read), count or -1))


@operation("Match.group|__getitem__")
def group(match: Match, key: Any = 0, *others: Any) -> Any:
    return tuple(map(match.group, (key, *others))) if others else match.group(key)


@operation("Match.groups")
def groups(match: Match) -> tuple[Cell, ...]:
    return tuple(map(match.group, range(1, len(match.groups))))


@operation("Match.__bool__")
def matched(match: Match) -> bool:
    return True
