"""The types that the columns of a CSV sample had in fitting, which only the original can tell.

The cell 007 may be a number or a label. Each column that has a second reading is put to the
original both ways, and the reading that it treats like a value it has never seen is the wrong one.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import tabonnx
from tabonnx.errors import SchemaError
from tabonnx.registry.originals import call_original, default_methods

Answer = list[np.ndarray] | None  # None where the original raises

_FIRST_ROWS, _MOST_ROWS, _MOST_LABELS = 200, 2_000, 500
_UNSEEN_TEXT, _UNSEEN_DATE = "987654321", pd.Timestamp("1701-02-03")


def as_fitted(
    sample: pd.DataFrame,
    second: Mapping[str, pd.Series],
    original: Any,
    contain: Callable[[pd.DataFrame], Any],
) -> pd.DataFrame:
    """The sample, with those of the `second` readings that the original knows."""
    rows = _telling_rows(sample, second)

    def table(chosen: Collection[str], unseen: str | None = None) -> Any:
        frame = sample.loc[rows].copy()
        for name in chosen:
            frame[name] = second[name][rows]
        if unseen is not None:
            frame[unseen] = _unseen(sample[unseen], second[unseen])[rows]
        return contain(frame)

    padded = {name for name, cells in second.items() if _has_leading_zeros(sample[name], cells)}
    chosen, answer = _first_that_works(sample, second, padded, lambda c: _ask(original, table(c)))
    if not chosen and answer and _same(answer, _ask(original, table(second))):
        return sample
    for name in second:
        flipped = _ask(original, table(chosen ^ {name}))
        first, other = (flipped, answer) if name in chosen else (answer, flipped)
        if other is None or _same(first, other):
            takes_second = False
        elif first is None:
            takes_second = True
        elif _same(other, unseen := _ask(original, table(chosen, unseen=name))):
            takes_second = False
        elif _same(first, unseen) or sample[name].dtype == second[name].dtype:
            takes_second = True
        elif name in padded or _both_convert(original, table(chosen | {name}), first, other):
            raise SchemaError(
                f"Column {name!r} may have been fitted as {sample[name].dtype} or as "
                f"{second[name].dtype}, and the answers differ. Set --dtype {name}=DTYPE."
            )
        else:
            takes_second = False
        chosen, answer = (chosen | {name}, other) if takes_second else (chosen - {name}, first)
    return pd.DataFrame({name: second[name] if name in chosen else sample[name] for name in sample})


def _telling_rows(sample: pd.DataFrame, second: Mapping[str, pd.Series]) -> pd.Index:
    """The first rows, and one for each label."""
    rows = sample.index[:_FIRST_ROWS]
    for cells in second.values():
        if len(firsts := cells.drop_duplicates().index) <= _MOST_LABELS:
            rows = rows.union(firsts)
    return rows[:_MOST_ROWS]


def _first_that_works(
    sample: pd.DataFrame,
    second: Mapping[str, pd.Series],
    padded: set[str],
    ask: Callable[[set[str]], Answer],
) -> tuple[set[str], Answer]:
    """An original that raises on a wrong type needs all of its columns right at once."""
    numbers = {name for name in second if sample[name].dtype.kind in "fiub"}
    codes = {name for name in numbers if not second[name].str.contains(".", regex=False).any()}
    for texts, others in product([set(), padded, codes, numbers], [set(), {*second} - numbers]):
        if answer := ask(texts | others):
            return texts | others, answer
    return set(), None


def _has_leading_zeros(first: pd.Series, second: pd.Series) -> bool:
    return first.dtype.kind in "fiu" and bool(second.dropna().str.match(r"0\d").any())


def _unseen(first: pd.Series, second: pd.Series) -> pd.Series:
    """The second reading, with a value that fitting never saw wherever the two differ."""
    if second.dtype.kind == "M":
        return second.mask(second.notna(), _UNSEEN_DATE.tz_localize(second.dt.tz))
    differs = first.isna() if first.dtype == second.dtype else True
    return second.mask(second.notna() & differs, _UNSEEN_TEXT)


def _ask(original: Any, data: Any) -> Answer:
    try:
        results = [call_original(original, method, data) for method in default_methods(original)]
    except Exception:  # the user's own code, which can raise anything
        return None
    return [array for result in results for array in _arrays(result)]


def _arrays(result: Any) -> list[np.ndarray]:
    if isinstance(result, list):
        return [array for part in result for array in _arrays(part)]
    if hasattr(result, "tocoo"):
        return [result.tocoo().col, result.tocoo().data]
    array = np.asarray(result)
    if array.dtype.kind in "OU" and not any(isinstance(cell, str) for cell in array.flat):
        with suppress(TypeError, ValueError):
            return [array.astype(float)]
    return [array if array.dtype.kind in "fiub" else array.astype(str)]


def _same(one: Answer, other: Answer) -> bool:
    if one is None or other is None or [a.shape for a in one] != [b.shape for b in other]:
        return False
    return all(
        np.array_equal(a.astype(str), b.astype(str))
        if "U" in (a.dtype.kind, b.dtype.kind)
        else np.allclose(a, b, rtol=1e-6, atol=0, equal_nan=True)
        for a, b in zip(one, other)
    )


def _both_convert(
    original: Any, data: Any, first: list[np.ndarray], other: list[np.ndarray]
) -> bool:
    """Python gives `text * 2` a meaning too, but not one that leads to numbers in a graph."""
    if [a.dtype.kind == "U" for a in first] != [b.dtype.kind == "U" for b in other]:
        return False
    return not tabonnx.supported(original, data).refused
