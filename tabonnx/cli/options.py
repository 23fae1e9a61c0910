"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from tabonnx.batch.notation import Notation
from tabonnx.cli.printing import reported
from tabonnx.runtime.labels import USUAL_GAPS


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
Methods = Annotated[
    list[str] | None,
    typer.Option(
        "--method",
        "-m",
        metavar="NAME",
        help="predict, predict_proba, decision_function, score_samples or transform. Repeatable.",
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
    str | None,
    _reading(
        metavar="FORMAT", help="Such as %d/%m/%Y, excel or epoch-ms. ISO 8601 is always read."
    ),
]
Encoding = Annotated[str, _reading(metavar="NAME", help="Such as cp1252 or utf-16.")]
Gaps = Annotated[
    list[str] | None,
    _reading("--gap", metavar="TEXT", help="A spelling of a gap, in place of the usual ones."),
]
Header = Annotated[
    bool | None, _reading("--header/--no-header", help="Whether the first line is column names.")
]
Quotes = Annotated[
    bool | None, _reading("--quotes/--no-quotes", help="Whether quotes enclose cells, or are text.")
]
ExactLabels = Annotated[
    bool, _reading("--exact-labels", help="Do not read ' eu ' as the fitted label 'EU'.")
]


def _notation(
    *,
    separator: Separator = None,
    decimal: Decimal = None,
    thousands: Thousands = None,
    date_format: DateFormat = None,
    encoding: Encoding = "utf-8",
    gaps: Gaps = None,
    header: Header = None,
    quotes: Quotes = None,
) -> Notation:
    separator = "\t" if separator in ("tab", r"\t") else separator
    spellings = tuple(gaps or USUAL_GAPS)
    return Notation(separator, decimal, thousands, date_format, encoding, spellings, header, quotes)


def with_notation(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees the options of `_notation` in place of the command's parameter `notation`."""
    options = inspect.signature(_notation).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        with reported(given["as_json"]):
            notation = _notation(**{name: given.pop(name) for name in options})
        command(**given, notation=notation)

    parameters = list(inspect.signature(command).parameters.values())
    at = [parameter.name for parameter in parameters].index("notation")
    parameters[at : at + 1] = options.values()
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run
