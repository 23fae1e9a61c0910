"""What a conversion learns about the user's code, for verification to put to the test."""

from __future__ import annotations

from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from tabonnx.context import setting
from tabonnx.graph import Value, known


@dataclass
class Evidence:
    code: list[Any] = field(default_factory=list)  # the user's functions, objects and arguments
    decisions: dict[bytes, Value] = field(default_factory=dict)  # tests that the code makes on rows
    asked: dict[str, None] = field(default_factory=dict)  # names that it looked for in vain
    patterns: dict[str, None] = field(default_factory=dict)  # by which it picks columns
    decimal_inputs: frozenset[str] = frozenset()
    needs_unique_index: bool = False
    sees_stored_zeros: bool = False  # a step tells them from the absent entries of a sparse matrix

    def note_decision(self, test: Value) -> None:
        while test.node.op_type == "Not":
            test = test.operand(0)
        if known(test) is None and test.node.op_type != "Input":
            self.decisions.setdefault(test.key, test)

    def note_absent(self, name: Any) -> None:
        """A name, or some among which it is."""
        if type(name) is str:
            self.asked[name] = None
        elif type(name) in (list, tuple):
            for part in name:
                self.note_absent(part)


_evidence: ContextVar[Evidence] = ContextVar("evidence")


def evidence() -> Evidence:
    """That of the conversion under way."""
    return _evidence.get()


def gathering(found: Evidence) -> AbstractContextManager[object]:
    return setting(_evidence, found)
