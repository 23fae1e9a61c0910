"""Every error that tabonnx raises on purpose."""

from __future__ import annotations

from typing import Any


class TabonnxError(Exception):
    """The root of the family."""


class ConversionError(TabonnxError):
    """A model cannot become a file that gives the same answers.

    `step` is the first step that is refused. `others` has the reason for each further one.
    """

    def __init__(self, reason: str, *, step: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.step = step
        self.others: dict[str, str] = {}

    def __str__(self) -> str:
        first = f"Cannot convert step {self.step}: {self.reason}" if self.step else self.reason
        return "\n".join([first, *(f"Nor step {step}: {why}" for step, why in self.others.items())])


class Declined(ConversionError):
    """Raised by a converter to let the next way of converting the step have a try."""


class SchemaError(ConversionError, TypeError):
    """A column has no tensor type."""


class VerificationError(ConversionError):
    """The converted graph disagrees with the original; `report` has the details."""

    def __init__(self, reason: str, *, step: str | None = None, report: Any = None) -> None:
        super().__init__(reason, step=step)
        self.report = report


class InputError(TabonnxError, ValueError):
    """Data cannot be scored. `row` is a position, counted from zero."""

    def __init__(
        self, reason: str, *, column: str | None = None, row: int | None = None, value: Any = None
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.column = column
        self.row = row
        self.value = value

    def __str__(self) -> str:
        place = [] if self.column is None else [f"column {self.column!r}"]
        if self.row is not None:
            place.append(f"row {self.row}")
        if len(place) == 2:
            place.append(f"value {self.value!r:.80}")
        return f"In {', '.join(place)}: {self.reason}" if place else self.reason


class ModelFileError(TabonnxError):
    """A model file cannot be read, written or run."""


class DeviceError(TabonnxError):
    """A device or a provider is unknown, or is not available here."""


class DataFileError(TabonnxError):
    """A file of rows cannot be read or written."""


class MethodError(TabonnxError, AttributeError):
    """The model was not converted with the method that was called."""
