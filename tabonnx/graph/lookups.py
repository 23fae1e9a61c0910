"""Labels to codes, codes to table rows, and one-hot columns that are never built."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import groupby
from typing import Any

import numpy as np

from tabonnx.graph.elementwise import choose, unfolded, where
from tabonnx.graph.values import ML, Node, Value, as_value, constant, op
from tabonnx.schema import BOOL, FLOAT32, FLOAT64, INT64

_NAN = object()


def index_of(
    x: Value,
    keys: Sequence[Any] | np.ndarray,
    *,
    codes: Sequence[int] | np.ndarray | None = None,
    default: int | None = None,
) -> Value:
    """`graph.index_of`, of `x` as the graph has it, whatever the original's last digits are."""
    positions = range(len(keys)) if codes is None else codes
    default = len(keys) if default is None else default
    table: dict[Any, int] = {}
    for key, position in zip(np.asarray(keys, x.dtype).tolist(), positions):
        table.setdefault(_hashable(key), int(position))
    levels = max([default, *table.values()]) + 1

    while x.replaces:
        x, old, new = x.replaces
        table[_hashable(old)] = table.get(_hashable(new), default)
    if x.choices or x.dtype == BOOL:
        selector, entries = x.choices or (x, np.array([False, True]))
        found = [table.get(_hashable(entry), default) for entry in entries.tolist()]
        code = choose(selector, np.array(found, INT64))
    elif (spelt := _by_spelling(x, table, default)) is not None:
        code = spelt
    else:
        x = x.astype(FLOAT64) if x.dtype == FLOAT32 else x
        # Lists and tensors must not be mixed: fusing two such nodes loses the default.
        code = op(
            "LabelEncoder",
            x,
            domain=ML,
            dtype=INT64,
            shape=x.shape,
            keys_tensor=np.array([np.nan if key is _NAN else key for key in table], x.dtype),
            values_tensor=np.array(list(table.values()), INT64),
            default_tensor=np.array([default], INT64),
        )
    code.levels = levels
    return code


def _by_spelling(x: Value, table: dict[Any, int], default: int) -> Value | None:
    """One test for each bit in which a label's code can differ from the default."""
    if x.spelling is None:
        return None
    code = None
    for bit in (1 << k for k in range(max([default, *table.values()]).bit_length())):
        if labels := [label for label, number in table.items() if (number ^ default) & bit]:
            if (found := x.spelling(labels)) is None:
                return None
            step = found.astype(INT64) * (-bit if default & bit else bit)
            code = step + (default if code is None else code)
    return code


def take(table: Any, index: Value) -> Value:
    """`table[index]`, for a constant table or a value."""
    source = as_value(table)
    if index.dtype == BOOL and (source.array is None or len(source.shape) > 1):
        index = index.astype(INT64)
    if source.array is None or len(source.shape) > 1 or index.shape != (None,):
        return op("Gather", source, index.astype(INT64))
    if index.choices:
        selector, inner = index.choices
        return choose(selector, source.array[inner.astype(INT64)])
    return choose(index, source.array)


def indicator(code: Value, level: int, dtype: Any = FLOAT64) -> Value:
    """One column of the one-hot of a code from `index_of`."""
    dtype = np.dtype(dtype)
    return _Hit(code, level, BOOL) if dtype == BOOL else _Indicator(code, level, dtype)


class _Unbuilt(Value):
    """There can be a million of these, and few are ever written, so a node is made on demand."""

    shape, index, inexact, finite = (None,), 0, False, True

    def __init__(self, code: Value, level: int, dtype: np.dtype) -> None:
        self.code, self.level, self.dtype = code, level, dtype
        self.sources, self.rounded, self.approximate = code.sources, code.rounded, code.approximate
        self.single = code.single or dtype == FLOAT32

    @property
    def key(self) -> bytes:  # type: ignore[override]
        return b"%s%d%s\0\0" % (self.code.key, self.level, self.dtype.char.encode())

    @cached_property
    def node(self) -> Node:  # type: ignore[override]
        node = self._built().node
        vars(node)["key"] = self.key[:-2]
        return node

    @property
    def array(self) -> None:
        return None

    def _built(self) -> Value:
        raise NotImplementedError


class _Hit(_Unbuilt):
    @property
    def indicates(self) -> tuple[Value, int]:  # type: ignore[override]
        return self.code, self.level

    def _built(self) -> Value:
        return unfolded("Equal", self.code, constant(self.level, INT64), dtype=BOOL)


class _Indicator(_Unbuilt):
    @property
    def choices(self) -> tuple[Value, np.ndarray]:  # type: ignore[override]
        return _Hit(self.code, self.level, BOOL), _off_and_on(self.dtype)

    def _built(self) -> Value:
        return choose(*self.choices)


@cache
def _off_and_on(dtype: np.dtype) -> np.ndarray:
    return np.array([0, 1], dtype)


def behind_one_hots(values: Iterable[Value]) -> list[Value]:
    """These values, with one code in place of all the columns of its one-hot."""
    behind = (x.code if isinstance(x, _Unbuilt) else x for x in values)
    return [next(run) for _, run in groupby(behind, id)]


def substitute(x: Value, old: Any, new: Any) -> Value:
    """`x` with `new` in place of `old`. A lookup of the result reads `x` directly."""
    result = where(x == old, new, x)
    if result is not x and not result.choices and result.dtype == x.dtype:
        result.replaces = x, old, new
    return result


def _hashable(key: Any) -> Any:
    return _NAN if key != key else key
