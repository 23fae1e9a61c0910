"""A model and its original, run side by side on the same rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.comparison import MOST_ROUNDING, Comparison, compare, tolerance_for
from tabonnx.errors import InputError
from tabonnx.frame.source import rows_of
from tabonnx.metadata import Metadata
from tabonnx.progress import advance
from tabonnx.registry.originals import call_original
from tabonnx.runtime.model import Model
from tabonnx.runtime.tables import table_for
from tabonnx.verification.rounding import rounding_of

_MOST_REJECTIONS_CONFIRMED = 12
_MOST_FAILED_CALLS = 60
_MOST_ROWS_MEASURED_AT_ONCE = 250

# For each row: its relative error, whether that is more than it is allowed, and whether it is
# beyond the tolerance but within the original's own rounding.
ROW_ERRORS = np.dtype([("error", float), ("differs", bool), ("rounded", bool)])
_WRONG = (np.inf, True, False)


class Parity:
    """Collects differences over any number of batches."""

    def __init__(
        self,
        models: Sequence[Model],
        original: Any,
        prepare: Callable[[Any], Any] = lambda rows: rows,
        tolerance: float | None = None,
    ) -> None:
        """`models` are one file on several engines. `prepare` readies rows for both sides."""
        self.models, self.model = models, models[0]
        self.original = original
        self.prepare = prepare
        metadata = self.model.metadata
        self.tolerances = {m: tolerance or _tolerances(metadata, m) for m in metadata.methods}
        self.may_round = tolerance is None and _may_round(self.model)
        self.worst_error = 0.0
        self.rounded_rows = 0
        self.worst_rounding = 0.0
        self.problem: str | None = None
        self.batch: Any = None  # the rows on which `problem` was seen
        self.position = 0  # of the first row of `batch` that differs
        self.rejecting_step: str | None = None
        self._confirmed: set[int] = set()
        self._failed_calls = 0

    def answers(self, rows: Any) -> dict[str, Any]:
        return {method: self.model.call(method, rows) for method in self.model.methods}

    def wanted(self, rows: Any) -> dict[str, Any]:
        return {m: call_original(self.original, m, rows) for m in self.model.methods}

    def differ_clearly(self, got: Any, want: Any) -> bool:
        """Without measuring what rounding there may be."""
        tolerance = tolerance_for(self.model.metadata.single_precision)
        tolerance = MOST_ROUNDING if self.may_round else tolerance
        return bool(compare(got, want, tolerance).differs.any())

    def rejected(self, data: Any) -> np.ndarray:
        """For each row, the number of the first test that rejects it, or -1."""
        return self.model.plan.rejected(table_for(self.model.metadata, data))

    def errors(self, data: Any, *, lenient: bool = False) -> np.ndarray:
        """`ROW_ERRORS`. If `lenient`, the original is allowed to fail."""
        tests = self.rejected(data)
        errors = np.zeros(len(tests), ROW_ERRORS)
        errors[tests < 0] = self._answered(data, np.flatnonzero(tests < 0), lenient)
        errors[np.isin(tests, self._wrong_tests(data, tests))] = _WRONG
        self.worst_error = max(self.worst_error, errors["error"].max())
        rounded = errors["error"][errors["rounded"] & ~errors["differs"]]
        self.rounded_rows += len(rounded)
        self.worst_rounding = max(self.worst_rounding, rounded.max(initial=0))
        advance("steps")
        return errors

    def _answered(self, data: Any, positions: np.ndarray, lenient: bool) -> np.ndarray:
        errors = np.zeros(len(positions), ROW_ERRORS)
        if not len(positions):
            return errors
        batch = self.prepare(rows_of(data, positions))
        try:
            wanted = self.wanted(batch)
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
            errors[:] = _WRONG
            return errors
        for model in self.models:
            for method, want in wanted.items():
                got = model.call(method, batch)
                if lenient and getattr(got, "shape", None) != getattr(want, "shape", None):
                    continue
                strict = compare(got, want, self.tolerances[method])
                comparison = self._with_rounding(strict, method, got, want, batch)
                errors["rounded"] |= strict.differs & ~comparison.differs
                errors["error"] = np.maximum(errors["error"], comparison.errors)
                errors["differs"] |= comparison.differs
                if comparison.differs.any():
                    engine = f" on the {model.settings['engine']} engine" * (
                        model is not self.model
                    )
                    what = f"in {method}{engine}, {comparison.first}"
                    self._note(batch, int(comparison.differs.argmax()), what)
        return errors

    def _with_rounding(
        self, strict: Comparison, method: str, got: Any, want: Any, batch: Any
    ) -> Comparison:
        close = np.flatnonzero(strict.differs & (strict.errors <= MOST_ROUNDING))
        if not self.may_round or not len(close):
            return strict
        rounding = np.zeros((len(strict.errors), strict.width))
        for part in np.array_split(close, len(close) // _MOST_ROWS_MEASURED_AT_ONCE + 1):
            try:
                rounding[part] = rounding_of(
                    lambda rows: call_original(self.original, method, rows), rows_of(batch, part)
                )
            except Exception:  # the original fails beside these rows, so nothing is allowed
                break
        return compare(got, want, self.tolerances[method], rounding)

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
                self.wanted(batch)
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
        gaps = [name for name in table.names if pd.isna(table.cell(name, 0)) is True]
        read = [name for name in table.names if name in self.model.schema] or table.names
        names = list(dict.fromkeys([*gaps, *read]))
        shown = [name for name in table.names if name in names[:12]]
        listed = ", ".join(f"{name}={table.cell(name, 0)!r:.40}" for name in shown)
        return f"({listed}{', ...' if len(shown) < len(names) else ''})"


def _tolerances(metadata: Metadata, method: str) -> np.ndarray:
    """One for all the columns of a method's result, or one for each."""
    singles = metadata.single_columns.get(method, [metadata.single_precision])
    return np.array([tolerance_for(single) for single in singles])


def _may_round(model: Model) -> bool:
    """Trees are not smooth, so what looks like rounding before them may be a wrong branch."""
    metadata = model.metadata
    in_float32 = metadata.single_precision or any(f.tensor == "float32" for f in metadata.inputs)
    return in_float32 and all(node.op_type != "TreeEnsemble" for node in model.proto.graph.node)
