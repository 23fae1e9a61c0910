"""The reports on the parts of a file, added up in bounded memory."""

from __future__ import annotations

import sys
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from tabonnx.verification.report import Report, verdict

_MOST_ROWS_LISTED = 1_000


@dataclass
class Tally:
    rows: int = 0
    differing: int = 0
    differing_rows: list[int] = field(default_factory=list)  # the first, by place in the file
    worst_error: float = 0.0
    tolerance: float = 0.0
    problem: str | None = None
    step: str | None = None

    @property
    def ok(self) -> bool:
        return self.problem is None

    def add(self, report: Report, places: pd.Index) -> None:
        if self.ok:
            self.tolerance, self.problem, self.step = report.tolerance, report.problem, report.step
        differing = places[report.differing_rows].tolist()
        self.rows += report.rows
        self.differing += len(differing)
        self.differing_rows = (self.differing_rows + differing)[:_MOST_ROWS_LISTED]
        self.worst_error = max(self.worst_error, report.worst_error)

    def to_dict(self) -> dict[str, Any]:
        worst_error = min(self.worst_error, sys.float_info.max)  # JSON has no infinity
        return {"ok": self.ok, **asdict(self), "worst_error": worst_error}

    def __str__(self) -> str:
        compared = f"{self.rows:,} rows"
        return "\n".join(
            verdict(
                compared, self.differing, self.problem, self.step, self.worst_error, self.tolerance
            )
        )
