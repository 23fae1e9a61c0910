"""`for i in range(len(df))` and `for i in df.index`, where `i` serves to read and write a row."""

from __future__ import annotations

from typing import Any

from tabonnx.trace.branching import start_loop
from tabonnx.trace.loops import PASSES, Row, cells_of, column_of, evaluated, row_of
from tabonnx.trace.refusals import refuse_batch
from tabonnx.trace.table import Call, operation, perform
from tabonnx.trace.values import Cell, Data, Deferred, Extent, data_like, require_aligned, traced_in


class Position(Deferred):
    """The number or the label of the row that a loop is at."""

    def __init__(self, extent: Extent, written: set[bytes], repeats: bool) -> None:
        super().__init__("the position of a row")
        self.extent, self.written, self.repeats = extent, written, repeats


@operation("builtins.range", "Index.__iter__")
def positions(extent: Any) -> Any:
    if not isinstance(extent, Extent):
        return NotImplemented
    start_loop(extent.data)
    written: set[bytes] = set()
    return [Position(extent, written, repeats=bool(number)) for number in range(PASSES)]


def _for_every_row(data: Data, key: Any, call: Call) -> tuple[Position, str, Any] | None:
    """The position in `key`, and the operation and key that do the same to every row."""
    position, *rest = key if isinstance(key, tuple) and key else (key,)
    if not isinstance(position, Position) or traced_in(rest) or data.axis or data.cells.ndim > 2:
        return None
    by_label = data.is_pandas and ".i" not in call.name
    if by_label != (position.extent.prefix == "Index") or data.kept:
        refuse_batch("which row a number or a label picks")
    require_aligned([data, position.extent])
    indexer = ".loc" if by_label else ".iloc" if data.is_pandas else ""
    whole = (slice(None), *rest) if rest else slice(None)
    return position, f"{data.prefix}{indexer}.{call.method}", whole


@operation("Series|ndarray.__getitem__", deferred=True)
@operation("Series|DataFrame.loc|iloc|at|iat.__getitem__", deferred=True)
def read(data: Data, key: Any, *, call: Call) -> Any:
    if not (found := _for_every_row(data, key, call)):
        return NotImplemented
    picked = perform(found[1], data, found[2])
    if picked.is_frame:
        return row_of(picked)
    cells = cells_of(picked, "python" if picked.example.dtype == object else "numpy")
    return cells[0] if picked.cells.ndim == 1 else Row(range(len(cells)), cells)


@operation("Series|ndarray.__setitem__", deferred=True)
@operation("Series|DataFrame.loc|iloc|at|iat.__setitem__", deferred=True)
def write(data: Data, key: Any, value: Any, *, call: Call) -> Any:
    found = _for_every_row(data, key, call)
    if not found or not all(isinstance(t, Cell) for t in traced_in(value)):
        return NotImplemented
    position, name, whole = found
    column = column_of(value)
    if position.repeats:  # the first pass has written every row
        if column.value.key not in position.written:
            refuse_batch("what the loop writes")
        return None
    position.written.add(column.value.key)
    example = evaluated([column], len(data.example))[0].to_numpy()
    return perform(name, data, whole, data_like(example, [column]))
