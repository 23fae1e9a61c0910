"""State that traced code carries from row to row, or from call to call.

A graph has no memory. So whatever one row or call leaves behind is replaced by a `Carried`, which
may be counted up and logged, and is refused once a result depends on it. What one path through the
code changes, another may read, so the trace is run again until no further such place turns up.
"""

from __future__ import annotations

import ctypes
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from operator import is_
from types import FrameType, FunctionType
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from tabonnx.context import setting
from tabonnx.registry.user_code import COLLECTIONS, SCALARS, parts_of
from tabonnx.trace.loops import PASSES, is_one_per_pass
from tabonnx.trace.refusals import IN_FIT, is_traced, location, refuse, traced_frames
from tabonnx.trace.standins import StandIn, holds_stand_in, inward, outward
from tabonnx.trace.values import Deferred

_MOST_ITEMS = 200  # a longer container is compared whole, and not looked into
_MOST_CELLS, _MOST_OBJECTS = 10_000, 5_000

Path = tuple[Any, ...]


class Carried(Deferred):
    """A value that no row determines. A test of it converts if both ways give the same result."""

    def refuse(self) -> NoReturn:
        refuse(self.what, self.remedy, at=self.at or None)

    def _alike(self) -> Carried:
        return Carried(self.what)


@dataclass
class Memory:
    """What the runs of one trace have learnt, and what must be undone after each."""

    carried: dict[str, set[Path]] = field(default_factory=lambda: defaultdict(set))
    has_news: bool = False
    spans: list[Span] = field(default_factory=list)  # those that are open, the innermost last
    per_row: dict[int, Any] = field(default_factory=dict)  # lists with a place for each row
    begun: Counter[str] = field(default_factory=Counter)  # how often each span has, in this run
    at_start: dict[Any, Any] = field(default_factory=dict)  # variables as the first path had them
    undo: list[Callable[[], None]] = field(default_factory=list)


_memory: ContextVar[Memory] = ContextVar("memory")


def remembering() -> AbstractContextManager[Memory]:
    return setting(_memory, Memory())


@contextmanager
def one_call(roots: Iterable[Any]) -> Iterator[None]:
    """The user's classes and modules are not copied, so what is written to them is put back."""
    memory = _memory.get()
    span = Span("call", "from one call to the next", roots, ())
    try:
        yield
        span.end()
    finally:
        span.put_back()
        memory.spans.clear()
        memory.begun.clear()


@contextmanager
def one_row(roots: Iterable[Any]) -> Iterator[None]:
    """Around a call of the function that is given to `apply` or its like."""
    span = row_span(roots)
    try:
        yield
    finally:
        span.end()


def row_span(roots: Iterable[Any] = (), *, collects: bool = False) -> Span:
    return Span(location(), "from row to row", roots, list(traced_frames()), collects)


def for_each_row(items: list[Any]) -> list[Any]:
    """`items` times the number of rows."""
    made = items * PASSES
    return _memory.get().per_row.setdefault(id(made), made)


def open_spans() -> list[Span]:
    memory = _memory.get(None)
    return memory.spans if memory else []


@dataclass(eq=False)
class _Slot:
    """A variable, attribute or item, and the things that can change without a write to it."""

    path: Path
    holder: Any
    key: Any
    value: Any
    contents: list[tuple[Any, Any]] = field(default_factory=list)

    def get(self) -> Any:
        if self.holder is None:
            return _ABSENT
        if isinstance(self.holder, FrameType):
            return self.holder.f_locals.get(self.key, _ABSENT)
        if isinstance(self.holder, dict):
            return self.holder.get(self.key, _ABSENT)
        try:
            if isinstance(self.holder, type):
                return vars(self.holder)[self.key]
            return getattr(self.holder, self.key)
        except (AttributeError, KeyError, ValueError):
            return _ABSENT

    def set(self, value: Any) -> None:
        if isinstance(self.holder, FrameType):
            self.holder.f_locals[self.key] = value
            if sys.version_info < (3, 13):
                ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(self.holder), 0)
        elif isinstance(self.holder, dict):
            self.holder[self.key] = value
        else:
            setattr(self.holder, self.key, value)


_ABSENT: Any = object()


class Span:
    """A stretch of traced code that the original runs again and again: for each row, or each call.

    If it `collects`, it is a loop, which may append to lists but not read them.
    """

    def __init__(
        self,
        name: str,
        between: str,
        roots: Iterable[Any],
        frames: Iterable[FrameType],
        collects: bool = False,
    ) -> None:
        self._memory, self._name, self._between = _memory.get(), name, between
        self.collects, self._at = collects, location()
        self.rows_done = 0
        self._slots: list[_Slot] = []
        self._frames = [(frame, set(frame.f_locals)) for frame in frames]
        self.met: dict[int, Any] = {}  # all that was there before it began
        self.growing: set[int] = set()
        self.seeded: dict[int, Any] = {}  # random generators whose numbers start within it
        self._memory.spans.append(self)
        variables = [
            ((depth,), frame, name, value)
            for depth, (frame, _) in enumerate(self._frames)
            for name, value in frame.f_locals.items()
        ]
        if len(self._memory.spans) == 2:  # directly inside the call
            self._note_batch_facts(variables)
        scopes = [
            ((depth, "global"), frame.f_globals, name, frame.f_globals[name])
            for depth, (frame, _) in enumerate(self._frames)
            for name in frame.f_code.co_names
            if name in frame.f_globals
        ]
        self._watch([*variables, *scopes, *(((), None, i, own) for i, own in enumerate(roots))])

    def _note_batch_facts(self, variables: list[tuple[Path, Any, Any, Any]]) -> None:
        """A variable that differs with the path through an earlier loop speaks of all its rows."""
        memory = self._memory
        memory.begun[self._name] += 1
        for path, _, name, value in variables:
            if type(value) in SCALARS or (type(value) is list and len(value) in (0, PASSES)):
                outline = len(value) if type(value) is list else repr(value)
                key = self._name, memory.begun[self._name], path, name
                if memory.at_start.setdefault(key, outline) != outline:
                    memory.has_news |= (*path, name) not in memory.carried[self._name]
                    memory.carried[self._name].add((*path, name))

    def watch_function(self, function: FunctionType) -> None:
        """Its globals and closure are copied only once it is called, and watched from then on."""
        code = function.__code__
        self._watch(_parts_at((code.co_filename, code.co_firstlineno), function))

    def _watch(self, parts: list[tuple[Path, Any, Any, Any]]) -> None:
        start = len(self._slots)
        known = {(id(slot.holder), slot.key) for slot in self._slots}
        pending: deque[tuple[Any, ...]] = deque((*part, None) for part in parts)
        while pending and len(self.met) < _MOST_OBJECTS:
            path, holder, key, value, slot = pending.popleft()
            path = (*path, key if type(key) in SCALARS else type(key))
            if holder is not None:
                if (id(holder), key) in known:
                    continue
                known.add((id(holder), key))
                self._slots.append(slot := _Slot(path, holder, key, value))
            kind = type(value)
            if kind in SCALARS or issubclass(kind, StandIn):
                continue
            if self._is_per_row(value):
                self.met[id(value)] = value
                continue
            if (content := _content(value)) is not None:
                if slot is None:  # such as a default argument, which nothing can take the place of
                    self._slots.append(slot := _Slot(path, None, None, _ABSENT))
                slot.contents.append((value, content))
            is_new = id(value) not in self.met
            self.met[id(value)] = value
            is_long = issubclass(kind, dict | COLLECTIONS) and len(value) > _MOST_ITEMS
            is_uncopied = kind is FunctionType and not is_traced(value.__code__)
            if is_new and not is_long and not is_uncopied:
                # Code may hold a function by other ways, so spoiling this slot would not hide it.
                slot = None if callable(value) else slot
                pending.extend((*part, slot) for part in _parts_at(path, value))
        for slot in self._slots[start:]:
            if slot.path in self._memory.carried[self._name]:
                self._spoil(slot)

    def _is_per_row(self, value: Any) -> bool:
        """Each row has its own item in such a list, and may change that."""
        if not self.collects or type(value) is not list or len(value) != PASSES:
            return False
        is_collected = holds_stand_in(value) and is_one_per_pass(inward(value))
        return is_collected or id(value) in self._memory.per_row

    def after_row(self) -> None:
        """Spoils what has changed. A variable that is new holds the last row's value."""
        carried = self._memory.carried[self._name]
        self.rows_done += 1
        for slot in self._slots:
            if self._has_changed(slot):
                self._memory.has_news |= slot.path not in carried
                carried.add(slot.path)
                self._spoil(slot)
        for frame, old in self._frames:
            for name in set(frame.f_locals) - old:
                self._spoil(_Slot((), frame, name, None))

    def end(self) -> None:
        self.after_row()
        self.close()

    def close(self) -> None:
        if self in self._memory.spans:
            self._memory.spans.remove(self)

    def put_back(self) -> None:
        for undo in reversed(self._memory.undo):
            undo()
        self._memory.undo.clear()
        for slot in self._slots:
            if slot.value is not slot.get() and not is_carried(slot.value):
                slot.set(slot.value)

    def _has_changed(self, slot: _Slot) -> bool:
        now = slot.get()
        if now is not slot.value:
            if self.collects and _has_grown(_content(slot.value), now):
                self.growing.add(id(now))
                return False
            return not _is_equal(slot.value, now)
        return any(self._differs(*pair) for pair in slot.contents)

    def _differs(self, value: Any, before: Any) -> bool:
        now = _content(value)
        if type(before) is bytes or type(now) is not list:
            return before != now
        if len(now) == len(before) and all(map(is_, before, now)):
            return False
        if self.collects and _has_grown(before, value):
            self.growing.add(id(value))
            return False
        if self.collects and isinstance(value, dict):  # as a defaultdict of lists fills
            added = [value[key] for key in now[len(before) :]]
            self.growing.update(map(id, added))
            return not added or not all(type(item) is list for item in added)
        return True

    def _spoil(self, slot: _Slot) -> None:
        name = f"`{slot.key}`" if type(slot.key) is str and slot.key.isidentifier() else "a value"
        name = "a variable" if slot.key == "cell_contents" else name
        carried = Carried(
            f"{name} is carried {self._between}, so a result depends on other rows than its own."
        )
        carried.at, carried.remedy = self._at or carried.at, IN_FIT
        if slot.holder is None:
            carried.refuse()
        if not isinstance(slot.holder, FrameType) and slot.value is not _ABSENT:
            self._memory.undo.append(partial(slot.set, slot.value))
        slot.value, slot.contents = outward(carried), []
        slot.set(slot.value)


def _parts_at(path: Path, value: Any) -> list[tuple[Path, Any, Any, Any]]:
    """A function's cells all have one key, so its parts are numbered."""
    is_function = type(value) is FunctionType
    return [((*path, i * is_function), *part) for i, part in enumerate(parts_of(value))]


def is_carried(value: Any) -> bool:
    return issubclass(type(value), StandIn) and isinstance(value._traced, Carried)


def _content(value: Any) -> Any:
    """What shows a change in place. The items of a short dict are slots of their own."""
    kind = type(value)
    if issubclass(kind, dict):
        return list(value) if len(value) <= _MOST_ITEMS else [*value, *value.values()]
    if issubclass(kind, list | set | deque):
        return list(value)
    if kind is pd.Series and isinstance(value.dtype, np.dtype) and value.dtype.kind in "fiub":
        return _content(value.to_numpy())
    if kind is np.ndarray and value.size <= _MOST_CELLS:
        return value.tobytes()
    return None


def _has_grown(before: Any, now: Any) -> bool:
    are_lists = type(before) is list and type(now) is list
    return are_lists and len(now) > len(before) and all(map(is_, before, now))


def _is_equal(old: Any, new: Any) -> bool:
    """Whether a plain value was replaced by its like, as when the columns' names are noted anew."""
    kind = type(old)
    if kind is not type(new) or issubclass(kind, StandIn):
        return False
    if kind in SCALARS or issubclass(kind, np.generic):
        return bool(old == new)
    if issubclass(kind, dict):
        return _is_equal(list(old.items()), list(new.items()))
    if issubclass(kind, list | tuple):
        return len(old) == len(new) and all(a is b or _is_equal(a, b) for a, b in zip(old, new))
    return kind is np.ndarray and np.array_equal(old, new)
