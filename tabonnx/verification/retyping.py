"""Integer columns in which one gap or fraction would change the answers for the whole batch.

pandas then holds them all as floats, so that 7 is spelt "7.0" and long ones lose digits. No graph
can follow that, and so the odd row is rejected.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tabonnx import graph
from tabonnx.graph.checks import Check, collecting
from tabonnx.registry.walk import Walk
from tabonnx.schema import FLOAT64
from tabonnx.verification.conditions import outcome_of
from tabonnx.verification.parity import Parity
from tabonnx.verification.probes import Edits, Prober, as_frame

_REASON = "a gap or a fraction would turn all the batch's integers into floats, and change answers"
_MOST_TRIALS = 40
_FEWEST_ODD_ROWS = 8


def retyping_checks(parity: Parity, prober: Prober, walk: Walk, rows: Any) -> list[Check]:
    """`rows` are ones on which the model and the original agree."""
    checks: list[Check] = []
    own = (v.step for v in walk.visits if v.has_users_code)
    with collecting(checks, str(next(own, walk.visits[-1].step))):
        for j in sorted(set(_Trials(parity, prober, rows).sensitive_columns())):
            x = walk.source.frame.columns[j].as_float().value
            graph.reject(~(x == graph.apply("Floor", x)), _REASON, original_raises=False)
    return checks


class _Trials:
    """Tries many columns at once, and halves a group that shows a difference."""

    def __init__(self, parity: Parity, prober: Prober, rows: Any) -> None:
        self.parity, self.prober, self.table = parity, prober, as_frame(rows)
        self.count = 0

    def sensitive_columns(self) -> Iterator[int]:
        for cell in (np.nan, 2.5):
            if columns := self.prober.plain_integers(fractions=cell == cell):
                rows = self._odd_rows(columns, cell, np.zeros(len(columns), int), 0)
                accepted = self.parity.rejected(rows) < 0
                yield from self._among(np.array(columns)[accepted].tolist(), cell)

    def _among(self, columns: list[int], cell: float) -> Iterator[int]:
        if not columns:
            return
        self.count += 1
        outcome = self._outcome(columns, cell)
        if len(columns) == 1 or self.count >= _MOST_TRIALS:
            yield from columns if outcome == "different" else ()
        elif outcome != "same":
            yield from self._among(columns[::2], cell)
            yield from self._among(columns[1::2], cell)

    def _outcome(self, columns: list[int], cell: float) -> str:
        count = len(self.table)
        copied = np.arange(max(_FEWEST_ODD_ROWS, len(columns))) * 7 % count
        rows = self._odd_rows(columns, cell, copied, count)
        rows = self.parity.prepare(rows[self.parity.rejected(rows) < 0])
        return outcome_of(self.parity, self.parity.answers(rows), rows)

    def _odd_rows(self, columns: list[int], cell: float, copied: np.ndarray, kept: int) -> Any:
        """Some rows as they are, then copies in which the columns take turns to hold the cell."""
        table, edits = self.table.iloc[np.append(np.arange(kept), copied)].copy(), Edits()
        for i, j in enumerate(columns):
            table.isetitem(j, table.iloc[:, j].astype(FLOAT64))
            own = np.arange(kept + i, len(table), len(columns))
            edits[j] = own, [cell] * len(own)
        return self.prober.edited(table, edits)
