"""A model and its original, run side by side on the same rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.comparison import compare, tolerance_for
from tabonnx.errors import InputError
from tabonnx.frame.source import rows_of
from tabonnx.progress import advance
from tabonnx.registry.originals import call_original
from tabonnx.runtime.model import Model
from tabonnx.runtime.tables import table_for

_MOST_REJECTIONS_CONFIRMED = 12
_MOST_FAILED_CALLS = 60


class Parity:
    """Collects differences over any number of batches."""

    def __init__(
        self, model: Model, original: Any, prepare: Callable[[Any], Any] = lambda rows: rows
    ) -> None:
        self.model = model
        self.original = original
        self.prepare = prepare
        self.tolerance = tolerance_for(model.metadata.single_precision)
        self.worst_error = 0.0
        self.problem: str | None = None
        self.batch: Any = None  # the rows on which `problem` was seen
        self.position = 0  # of the first row of `batch` that differs
        self.rejecting_step: str | None = None
        self._confirmed: set[int] = set()
        self._failed_calls = 0

    def errors(self, data: Any, *, lenient: bool = False) -> np.ndarray:
        """The relative error of each row. If `lenient`, the original is allowed to fail."""
        tests = self.model.plan.rejected(table_for(self.model.metadata, data))
        errors = np.zeros(len(tests))
        errors[tests < 0] = self._answered(data, np.flatnonzero(tests < 0), lenient)
        errors[np.isin(tests, self._wrong_tests(data, tests))] = np.inf
        self.worst_error = max(self.worst_error, errors.max())
        advance("steps")
        return errors

    def _answered(self, data: Any, positions: np.ndarray, lenient: bool) -> np.ndarray:
        errors = np.zeros(len(positions))
        if not len(positions):
            return errors
        batch = self.prepare(rows_of(data, positions))
        try:
            wanted = {m: call_original(self.original, m, batch) for m in self.model.methods}
        except Exception as error:
            if lenient:
                return errors
            if len(positions) == 1 and self._is_refused(batch):
                return errors
            self._failed_calls += 1
            if len(positions) > 1 and self._failed_calls < _MOST_FAILED_CALLS:
                halves = np.array_split(positions, 2)
                return np.concatenate([self._answered(data, half, False) for half in halves])
            failure = f"{type(error).__name__}: {str(error).splitlines()[0] if str(error) else ''}"
            self._note(batch, 0, f"the original raises {failure}, and the graph gives an answer")
            return errors + np.inf
        for method, want in wanted.items():
            got = self.model.call(method, batch)
            if lenient and getattr(got, "shape", None) != getattr(want, "shape", None):
                continue
            comparison = compare(got, want, self.tolerance)
            errors = np.maximum(errors, comparison.errors)
            if comparison.differs.any():
                self._note(
                    batch, int(comparison.differs.argmax()), f"in {method}, {comparison.first}"
                )
        return errors

    def _is_refused(self, row: Any) -> bool:
        """A cell that its input cannot hold is refused before any test of the graph sees it."""
        try:
            self.model.run(row)
        except InputError:
            return True
        return False

    def _wrong_tests(self, data: Any, tests: np.ndarray) -> list[int]:
        """One row for each of some tests is tried: the original must raise on it too."""
        numbers, firsts = np.unique(tests, return_index=True)
        wrong = []
        for number, row in zip(numbers.tolist(), firsts.tolist()):
            if number < 0 or number in self._confirmed:
                continue
            rule, _ = self.model.plan.test(number)
            if not rule.original_raises or len(self._confirmed) >= _MOST_REJECTIONS_CONFIRMED:
                continue
            self._confirmed.add(number)
            batch = self.prepare(rows_of(data, [row]))
            try:
                for method in self.model.methods:
                    call_original(self.original, method, batch)
            except Exception:
                continue
            if self.problem is None:
                self.rejecting_step = rule.step
            self._note(batch, 0, f"the graph rejects it ({rule.reason}), and the original answers")
            wrong.append(number)
        return wrong

    def _note(self, batch: Any, position: int, what: str) -> None:
        if self.problem is None:
            self.batch, self.position = batch, position
            self.problem = f"For the row {self._spell(batch, position)}: {what}."

    def _spell(self, batch: Any, position: int) -> str:
        table = table_for(self.model.metadata, rows_of(batch, [position]))
        names = [name for name in table.names if name in self.model.schema] or table.names
        cells = {name: table.cell(name, 0) for name in names}
        shown = sorted(cells, key=lambda name: pd.isna(cells[name]) is not True)[:12]
        listed = ", ".join(f"{name}={cells[name]!r:.40}" for name in names if name in shown)
        return f"({listed}{', ...' if len(shown) < len(names) else ''})"
