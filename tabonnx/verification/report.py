"""The outcome of a verification."""

from __future__ import annotations

from dataclasses import dataclass, field

from tabonnx.metadata import Step


@dataclass(frozen=True)
class Report:
    """Whether a model gives the same answers as its original."""

    rows: int  # of the data that was compared
    tolerance: float
    probes: int = 0  # synthetic rows that were compared as well
    differing_rows: list[int] = field(default_factory=list)  # positions in the data
    differing_probes: int = 0
    worst_error: float = 0.0  # relative
    problem: str | None = None  # the first difference, in words
    step: str | None = None  # the first step that diverges
    steps: list[Step] = field(default_factory=list)
    uses_tokenizer: bool = False  # com.microsoft.Tokenizer, the one operator that is not standard

    @property
    def ok(self) -> bool:
        return self.problem is None

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        compared = f"{self.rows:,} rows" + (
            f" and {self.probes:,} probe rows" if self.probes else ""
        )
        differing = len(self.differing_rows) + self.differing_probes
        if self.ok:
            lines = [f"Same answers on {compared}."]
        else:
            lines = [
                f"Different answers on {differing:,} of {compared}.",
                str(self.problem),
            ]
        if self.step:
            lines.append(f"First step that diverges: {self.step}.")
        lines.append(
            f"Worst relative error: {self.worst_error:.1e} (allowed: {self.tolerance:.0e})."
        )
        if self.uses_tokenizer:
            lines.append("The file uses com.microsoft.Tokenizer, which only onnxruntime has.")
        return "\n".join(lines)
