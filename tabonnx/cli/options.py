"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from tabonnx.batch.notation import PANDAS_GAPS, Notation


def _reading(*names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Reading text files")


ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX file.")]
OriginalFile = Annotated[
    Path,
    typer.Argument(
        metavar="ORIGINAL",
        help="The fitted pipeline: a joblib, pickle or .skops file. A pickle runs code.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result, or the error, as JSON.")]
Trust = Annotated[
    list[str] | None,
    typer.Option(metavar="TYPE", help="A type that a .skops file may hold. Repeat for more."),
]
Imports = Annotated[
    list[str] | None,
    typer.Option("--import", metavar="MODULE", help="Import this first, for its converters."),
]

Separator = Annotated[
    str | None, _reading(metavar="CHAR", help="Between cells; 'tab' for a tab. Found if not given.")
]
Decimal = Annotated[
    str | None, _reading(metavar="CHAR", help="The decimal mark, '.' or ','. Found if not given.")
]
Thousands = Annotated[str | None, _reading(metavar="CHAR", help="The mark between thousands.")]
DateFormat = Annotated[
    str | None, _reading(metavar="FORMAT", help="Such as %d/%m/%Y. ISO 8601 is always read.")
]
Encoding = Annotated[str, _reading(metavar="NAME", help="Such as cp1252 or utf-16.")]
Gaps = Annotated[
    list[str] | None,
    _reading("--gap", metavar="TEXT", help="A spelling of a gap, in place of pandas' own list."),
]
ExactLabels = Annotated[
    bool, _reading("--exact-labels", help="Do not read ' EU ' as the fitted label 'EU'.")
]


def notation(
    separator: str | None,
    decimal: str | None,
    thousands: str | None,
    date_format: str | None,
    encoding: str,
    gaps: list[str] | None,
    exact_labels: bool = False,
) -> Notation:
    separator = "\t" if separator in ("tab", r"\t") else separator
    spellings = tuple(gaps or PANDAS_GAPS)
    return Notation(separator, decimal, thousands, date_format, encoding, spellings, exact_labels)
