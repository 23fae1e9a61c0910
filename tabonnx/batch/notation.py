"""How a text file spells its cells."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tabonnx.errors import DataFileError
from tabonnx.runtime.labels import USUAL_GAPS


@dataclass(frozen=True)
class Notation:
    """What is None is taken from the file."""

    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    date_format: str | None = None  # of strptime; ISO 8601 is always read
    encoding: str = "utf-8"
    gaps: Sequence[str] = USUAL_GAPS
    header: bool | None = None
    quotes: bool | None = None  # whether they enclose cells, or are plain text
    exact_labels: bool = False

    def __post_init__(self) -> None:
        separator = self.separator
        if separator is not None and not (len(separator) == 1 and separator.isascii()):
            raise DataFileError(f"The separator must be one ASCII character, not {separator!r}.")
        if separator in ('"', "\r", "\n"):
            raise DataFileError(f"The separator cannot be {separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise DataFileError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.thousands not in (None, *({".", ",", " ", "'"} - {self.decimal})):
            raise DataFileError(
                "The thousands mark must be a point, a comma, a space or an apostrophe, and not "
                f"the decimal mark: {self.thousands!r}."
            )
        try:
            "".encode(self.encoding)
        except (LookupError, UnicodeError):
            raise DataFileError(f"Unknown encoding {self.encoding!r}.") from None

    @property
    def stated_decimal(self) -> str | None:
        """The decimal mark, if it is given or follows from the thousands mark."""
        return self.decimal or {".": ",", ",": "."}.get(self.thousands or "")
