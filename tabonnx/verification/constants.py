"""The numbers, texts and times that the user's code holds. Its special cases hang on them."""

from __future__ import annotations

import datetime
import dis
import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from itertools import islice
from re import _parser  # type: ignore[attr-defined]
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.registry import quietly
from tabonnx.registry.user_code import is_users_function, nested_code, parts_of

_MOST_OF_A_KIND, _MOST_OF_A_CONTAINER, _MOST_OBJECTS = 150, 60, 5_000
_LONGEST_TEXT, _LARGEST = 80, 1e18
_OF_A_CATEGORY = {"CATEGORY_DIGIT": "7", "CATEGORY_WORD": "w", "CATEGORY_SPACE": " "}


@dataclass(frozen=True)
class Constants:
    """Those nearest to the code come first."""

    numbers: list[float]
    texts: list[str]
    times: list[pd.Timestamp | pd.Timedelta]


def constants_in(roots: Iterable[Any]) -> Constants:
    """From code, closures, defaults, globals and attributes, breadth first and within bounds."""
    numbers: dict[float, None] = {}
    texts: dict[str, None] = {}
    times: dict[Any, None] = {}
    seen: dict[int, Any] = {}
    pending = deque(roots)
    while pending and len(seen) < _MOST_OBJECTS:
        value = pending.popleft()
        if id(value) in seen or isinstance(value, bool) or value is pd.NaT:
            continue
        seen[id(value)] = value
        if isinstance(value, str):
            if len(value) <= _LONGEST_TEXT and value.isprintable():
                texts[str.__str__(value)] = None
        elif isinstance(value, datetime.date | np.datetime64):
            times[_as_time(pd.Timestamp, value)] = None
        elif isinstance(value, datetime.timedelta | np.timedelta64):
            times[_as_time(pd.Timedelta, value)] = None
        elif isinstance(value, int | float | np.integer | np.floating | Decimal):
            if value == value and -_LARGEST < value < _LARGEST:
                numbers[float(value)] = None
        else:
            pending.extend(_inside(value))
    for text in list(texts)[:_MOST_OF_A_KIND]:
        if text[:4].isdigit() and len(text) > 6:
            times[_as_time(pd.Timestamp, text)] = None
    usable = [time for time in times if time is not pd.NaT]
    most = slice(_MOST_OF_A_KIND)
    return Constants([*numbers][most], [*texts][most], usable[most])


def _as_time(kind: Any, value: Any) -> Any:
    """NaT for what is no time, or one that a column in nanoseconds cannot hold."""
    try:
        return kind(value).as_unit("ns")
    except (ValueError, OverflowError, AttributeError):
        return pd.NaT


def _inside(value: Any) -> list[Any]:
    if isinstance(value, Enum):
        return [value.value]
    if isinstance(value, re.Pattern):
        return [value.pattern]
    if isinstance(value, pd.Series | pd.DataFrame):
        return [value.index, value.head(_MOST_OF_A_CONTAINER).to_numpy()]
    if isinstance(value, np.ndarray | pd.Index):
        return list(np.asarray(value[:_MOST_OF_A_CONTAINER] if value.ndim else value).flat[:200])
    own: list[Any] = []
    if is_users_function(value):
        # From Python 3.14, a small integer is a part of its instruction.
        steps = (
            step for code in nested_code(value.__code__) for step in dis.get_instructions(code)
        )
        own = [s.argval for s in steps if s.opcode in dis.hasconst or s.opname == "LOAD_SMALL_INT"]
    elif isinstance(value, dict):
        own = list(islice(value, _MOST_OF_A_CONTAINER))
    return own + [part for _, _, part in islice(parts_of(value), _MOST_OF_A_CONTAINER)]


def matching_texts(pattern: str) -> list[str]:
    """A few texts that a regular expression is likely to find; none for a text that is not one."""
    try:
        with quietly():
            parts = _parser.parse(pattern)
    except (re.error, OverflowError):
        return []
    return sorted({_spelt(parts, choice) for choice in (0, -1)} - {pattern, ""})


def _spelt(parts: Any, choice: int) -> str:
    """With the first or the last of each set of alternatives, and few repeats."""
    text = ""
    for operator, operand in parts:
        name = str(operator)
        if name == "LITERAL":
            text += chr(operand)
        elif name == "RANGE":
            text += chr(operand[choice])
        elif name == "CATEGORY":
            text += _OF_A_CATEGORY.get(str(operand), "-")
        elif name == "IN":
            text += "~" if str(operand[0][0]) == "NEGATE" else _spelt([operand[choice]], choice)
        elif name == "BRANCH":
            text += _spelt(operand[1][choice], choice)
        elif name == "SUBPATTERN":
            text += _spelt(operand[-1], choice)
        elif name.endswith("REPEAT"):
            text += _spelt(operand[2], choice) * min(operand[0] - choice, operand[1], _LONGEST_TEXT)
        elif name in ("ANY", "NOT_LITERAL"):
            text += "~"
    return text[:_LONGEST_TEXT]
