"""What the original needs of a table beyond its cells: its index, and columns that it lacks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from tabonnx.metadata import Conditions
from tabonnx.registry.originals import call_original
from tabonnx.registry.walk import Walk
from tabonnx.verification.constants import Constants
from tabonnx.verification.parity import Parity

_MOST_NAMES, _ROWS_FOR_A_NAME = 40, 60
_NEVER_ASKED_FOR = "zqxj"

Outcome = Literal["same", "different", "unusable"]
Answer = Callable[[Any], dict[str, Any]]  # from rows to the results of each method


def find_conditions(
    parity: Parity, rows: Any, walk: Walk, constants: Constants
) -> Conditions | None:
    """`rows` are ones on which the model and the original agree."""
    evidence = walk.evidence
    index, absent = "unique" if evidence.needs_unique_index else None, []
    if isinstance(rows, pd.DataFrame | pd.Series):
        rows = parity.prepare(rows)
        index = _index_needed(parity, rows) or index
        if isinstance(rows, pd.DataFrame):
            absent = _AbsentColumns(parity, rows, walk, constants).patterns()
    found = Conditions(absent, index, evidence.sees_stored_zeros)
    return None if found == Conditions() else found


def _index_needed(parity: Parity, rows: pd.DataFrame | pd.Series) -> str | None:
    answers, labels = parity.answers(rows), np.random.default_rng(0).permutation(len(rows))
    for needed, index in (("default", labels + len(rows) // 2), ("unique", labels // 2)):
        if outcome_of(parity, answers, rows.set_axis(index)) != "same":
            return needed
    return None


def outcome_of(
    parity: Parity, answers: dict[str, Any], rows: Any, original: Answer | None = None
) -> Outcome:
    """How the original's answers for `rows` compare, leaving out columns that it only passes on."""
    try:
        wanted = (original or parity.wanted)(rows)
    except Exception:
        return "unusable"
    for method, got in answers.items():
        want, has_more = wanted[method], False
        if isinstance(got, pd.DataFrame) and isinstance(want, pd.DataFrame):
            if want.columns.is_unique and got.columns.isin(want.columns).all():
                has_more = not want.columns.isin([*got.columns, *pd.DataFrame(rows)]).all()
                want = want[got.columns]
        if getattr(want, "shape", None) != getattr(got, "shape", None):
            return "unusable"
        if parity.differ_clearly(got, want):
            return "different"
        if has_more:
            return "unusable"
    return "same"


def _as_far_as_code(parity: Parity, walk: Walk) -> Answer:
    """A pipeline without its last step, unless that is the user's. LightGBM's prints its errors."""
    pipeline, visits = parity.original, walk.visits
    if visits[-1].step.kind == "Pipeline" and len(pipeline.steps) > 1:
        last = pipeline.steps[-1][0]
        with_code = {v.step.path.partition("/")[0] for v in visits if v.has_users_code}
        if hasattr(pipeline[:-1], "transform") and with_code.isdisjoint(["", last]):
            return lambda rows: {"transform": call_original(pipeline[:-1], "transform", rows)}
    return parity.wanted


class _AbsentColumns:
    """Offers the original columns under the names in its code, to see which of them it reads."""

    def __init__(
        self, parity: Parity, rows: pd.DataFrame, walk: Walk, constants: Constants
    ) -> None:
        self.parity, self.evidence, self.texts = parity, walk.evidence, constants.texts
        self.rows = rows[:_ROWS_FOR_A_NAME]
        self.original = _as_far_as_code(parity, walk)
        self.answers = self.original(self.rows)
        self.present = [str(label) for label in rows.columns]
        numbers = [*constants.numbers[:_ROWS_FOR_A_NAME], 1, 0, -3.25, 77.5, np.nan]
        self.fillers = [
            np.resize(np.array(cells[::-1]), len(self.rows))
            for cells in (numbers, [*constants.texts[:_ROWS_FOR_A_NAME], "7"])
        ]
        self.fillers.append(np.datetime64("2001-02-03", "s") + np.arange(len(self.rows)) * 99_999)
        self.usual = self._outcomes([_NEVER_ASKED_FOR])

    def patterns(self) -> list[str]:
        """Regular expressions that find the names."""
        asked = [name for name in self.evidence.asked if name not in self.present][:_MOST_NAMES]
        found = [self._pattern(name) for name in asked if set(self._outcomes([name])) != {"same"}]
        names = {self._name_for(text): text for text in self.texts if text and text not in asked}
        others = [name for name in names if name not in self.present][:_MOST_NAMES]
        for name in self._read_among(others):
            found.append(self._pattern(name) if names[name] == name else names[name])
        for pattern in self.evidence.patterns:
            name = self._name_for(pattern, is_pattern=True)
            if name == pattern or set(self._outcomes([name])) != {"same"}:
                found.append(pattern)
        return list(dict.fromkeys(found))

    def _name_for(self, text: str, is_pattern: bool = False) -> str:
        """The text, or a new name that it finds if it is a pattern that finds a column."""
        if is_pattern or re.search(r"[\\^$\[|]", text):
            try:
                match = next(filter(None, (re.search(text, name) for name in self.present)), None)
            except re.error:
                return text
            for name in (f"{match.string}7", f"x{match.string}") if match else ():
                if re.search(text, name):
                    return name
        return text

    def _read_among(self, names: Sequence[str]) -> Iterator[str]:
        if len(names) > 1 and set(self.usual) == {"same"} == set(self._outcomes(names)):
            return
        if len(names) > 1:
            yield from self._read_among(names[::2])
            yield from self._read_among(names[1::2])
        elif names and self._is_read(names[0]):
            yield names[0]

    def _is_read(self, name: str) -> bool:
        """Code that computes on every column that it is given does not single this one out."""
        return ("different", True) in zip(
            self._outcomes([name]), (usual != "different" for usual in self.usual)
        )

    def _pattern(self, name: str) -> str:
        start = "" if self._is_read(_NEVER_ASKED_FOR + name) else "^"
        end = "" if self._is_read(name + _NEVER_ASKED_FOR) else "$"
        other_case = name.swapcase() not in (name, *self.present) and self._is_read(name.swapcase())
        return f"{'(?i)' * other_case}{start}{re.escape(name)}{end}"

    def _outcomes(self, names: Sequence[str]) -> list[Outcome]:
        tables = (self.rows.assign(**dict.fromkeys(names, cells)) for cells in self.fillers)
        return [outcome_of(self.parity, self.answers, table, self.original) for table in tables]
