"""The outcome of a verification."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import display
from tabonnx.metadata import Step, steps_table


@dataclass(frozen=True, eq=False)
class Report:
    """Whether a model gives the same answers as its original."""

    tolerances: dict[str, float]  # by method; the loosest, where its columns differ in this
    # The relative error of each row of the data, by position; infinite for another label.
    errors: pd.Series
    differences: pd.DataFrame  # the rows of the data that differ, with their error
    differing_rows: list[int]  # their positions in the data
    probes: int = 0  # synthetic rows that were compared as well
    differing_probes: int = 0
    worst_error: float = 0.0  # probes included
    # Rows beyond the tolerance that lie within the original's own float32 rounding, and the worst.
    rounded_rows: int = 0
    worst_rounding: float = 0.0
    decisions: int = 0  # tests that the user's code makes on a row
    decisions_seen_both_ways: int = 0
    engines: tuple[str, ...] = ()
    problem: str | None = None  # the first difference, in words
    step: str | None = None  # the first step that diverges
    steps: list[Step] = field(default_factory=list)
    uses_tokenizer: bool = False  # com.microsoft.Tokenizer, the one operator that is not standard

    @property
    def ok(self) -> bool:
        return self.problem is None

    @property
    def rows(self) -> int:
        return len(self.errors)

    @property
    def tolerance(self) -> float:
        """The loosest of any output."""
        return max(self.tolerances.values())

    def plot(self, ax: Any = None) -> Any:
        """A histogram of the rows' errors, with matplotlib."""
        from matplotlib import pyplot

        ax = ax or pyplot.subplots(figsize=(7, 2.8), layout="constrained")[1]
        digits = np.log10(self.errors.clip(1e-17, 1))
        differs = self.errors.index.isin(self.differing_rows)
        groups = [digits[~differs], digits[differs]]
        ax.hist(
            groups, np.arange(-17.25, 0.5, 0.5), stacked=True, log=True, label=["same", "different"]
        )
        ax.axvline(np.log10(self.tolerance), color="grey", linestyle="--", label="tolerance")
        ax.set_xticks([-17, -12, -9, -6, -3, 0], ["exact", "1e-12", "1e-9", "1e-6", "1e-3", "≥ 1"])
        ax.set(xlabel="relative error", ylabel="rows", ylim=(0.5, None))
        ax.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
        return ax

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        return self.summary_html() + steps_table(self.steps)

    def summary_html(self) -> str:
        headline, *details = self._lines()
        return display.paragraph(headline, bold=True) + display.paragraph("\n".join(details))

    def _lines(self) -> list[str]:
        compared = f"{self.rows:,} rows" + (
            f" and {self.probes:,} probe rows" if self.probes else ""
        )
        differing = len(self.differences) + self.differing_probes
        lines = verdict(
            compared, differing, self.problem, self.step, self.worst_error, self.tolerance
        )
        if len(set(self.tolerances.values())) > 1:
            each = ", ".join(
                f"{value:.0e} in {method}" for method, value in self.tolerances.items()
            )
            lines.append(f"Allowed by output: {each}.")
        if self.rounded_rows:
            lines.append(
                f"On {self.rounded_rows:,} rows more was allowed, up to {self.worst_rounding:.2g}: "
                "the original's own float32 rounding, as measured beside each."
            )
        if self.decisions:
            lines.append(
                f"Decisions in the code that were seen both ways: "
                f"{self.decisions_seen_both_ways:,} of {self.decisions:,}."
            )
        if self.uses_tokenizer:
            lines.append("The file uses com.microsoft.Tokenizer, which only onnxruntime has.")
        return lines


def verdict(
    compared: str,
    differing: int,
    problem: str | None,
    step: str | None,
    worst_error: float,
    tolerance: float,
) -> list[str]:
    """A verification's outcome in lines of text. `compared` says on how many rows."""
    lines = [f"Same answers on {compared}."]
    if problem is not None:
        lines = [f"Different answers on {differing:,} of {compared}.", problem]
    if step:
        lines.append(f"First step that diverges: {step}.")
    return [*lines, f"Worst relative error: {worst_error:.2g} (allowed: {tolerance:.0e})."]
