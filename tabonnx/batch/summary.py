"""What a scoring job did."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from tabonnx.display import paragraph, table, text_table


@dataclass
class Counts:
    """Of one column that the model reads."""

    gaps: int = 0
    unseen: int | None = None  # labels that fitting never saw; None where there is no fixed set
    respelt: int = 0  # cells that were read as a fitted label in another spelling


@dataclass
class Summary:
    rows: int = 0  # in the output
    rejected: int = 0
    empty_rows: int = 0  # skipped, since they hold nothing, or the header again
    seconds: float = 0.0
    columns: dict[str, Counts] = field(default_factory=dict)

    @property
    def rows_per_second(self) -> float:
        return self.rows / self.seconds if self.seconds else 0.0

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "rows_per_second": self.rows_per_second}

    def __str__(self) -> str:
        return "\n".join([self._totals(), text_table(*self._counts())])

    def _repr_html_(self) -> str:
        return paragraph(self._totals()) + table("Columns", *self._counts())

    def _totals(self) -> str:
        lines = [
            f"Scored {self.rows:,} rows in {self.seconds:.2f} s "
            f"({self.rows_per_second:,.0f} rows a second)."
        ]
        if self.rejected:
            lines.append(f"Rows sent to the rejects file: {self.rejected:,}.")
        if self.empty_rows:
            lines.append(f"Empty rows skipped: {self.empty_rows:,}.")
        return "\n".join(lines)

    def _counts(self) -> tuple[list[str], list[list[Any]]]:
        header = ["column", "gaps", "unseen labels"]
        header += ["respelt labels"] * any(counts.respelt for counts in self.columns.values())
        rows = [[name, c.gaps, c.unseen, c.respelt] for name, c in self.columns.items()]
        return header, rows
