"""The four commands."""

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import tabonnx
from tabonnx.batch.writing import require_distinct_files
from tabonnx.cli import options as shared
from tabonnx.cli.originals import load_original, read_rows, read_sample
from tabonnx.display import printable, text_table

DIFFERENT, FAILED = 1, 2
_MOST_ROWS_LISTED = 1_000

app = typer.Typer(
    help="Turn a fitted pipeline into one verified ONNX file, and score tables with it.",
    epilog="Exit status: 0 on success, 1 when verify finds a difference, 2 on any error.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
Methods = Annotated[
    list[str] | None,
    typer.Option(
        "--method",
        "-m",
        metavar="NAME",
        help="predict, predict_proba, decision_function, score_samples or transform. Repeatable.",
    ),
]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tabonnx {version('tabonnx')}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def convert(
    original: shared.OriginalFile,
    sample: Annotated[
        Path, typer.Argument(metavar="SAMPLE", help="Representative rows; the first 10,000 count.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The ONNX file to write.")],
    methods: Methods = None,
    dtypes: Annotated[
        list[str] | None,
        typer.Option(
            "--dtype",
            metavar="COLUMN=DTYPE",
            help="A sample column's type in fitting, such as zip=str or day=datetime64[us].",
        ),
    ] = None,
    trust: shared.Trust = None,
    imports: shared.Imports = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    thousands: shared.Thousands = None,
    date_format: shared.DateFormat = None,
    encoding: shared.Encoding = "utf-8",
    gaps: shared.Gaps = None,
    as_json: shared.AsJson = False,
) -> None:
    """Convert a fitted pipeline, and verify the result on the sample.

    Loading a pickle or joblib file runs code from it, so open only files that you trust.
    """
    with _reported(as_json):
        for source in (original, sample):
            require_distinct_files(source, output)
        notation = shared.notation(separator, decimal, thousands, date_format, encoding, gaps)
        fitted = load_original(original, trust or [], imports or [])
        rows = read_sample(sample, fitted, notation, dtypes or [])
        model = tabonnx.convert(fitted, rows, methods=methods or None)
        model.save(output)
    assert model.report is not None
    inputs = [asdict(field) for field in model.schema.values()]
    verified = {key: getattr(model.report, key) for key in ("rows", "probes", "worst_error")}
    table = text_table(["input", "kind", "tensor"], [list(field.values()) for field in inputs])
    _show(
        {"output": str(output), "methods": model.methods, "inputs": inputs, **verified},
        f"Wrote {output}, with {', '.join(model.methods)}.\n{model.report}\n{table}",
        as_json,
    )


@app.command()
def score(
    model: shared.ModelFile,
    source: Annotated[
        Path,
        typer.Argument(
            metavar="SOURCE", help="CSV, Parquet (a file or a folder), Arrow or JSON Lines."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Where the scores go, in any of those formats.")
    ],
    keep: Annotated[
        list[str] | None,
        typer.Option("--keep", "-k", metavar="COLUMN", help="Copy this column. Repeat for more."),
    ] = None,
    methods: Methods = None,
    rejects: Annotated[
        Path | None, typer.Option(help="Send rows that cannot be scored here, and go on.")
    ] = None,
    max_rejects: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Fail after this many rejected rows.")
    ] = None,
    device: Annotated[str, typer.Option(help="cpu, cuda, cuda:1 or a provider's name.")] = "cpu",
    threads: Annotated[int | None, typer.Option(min=1, help="All cores if not given.")] = None,
    engine: Annotated[str, typer.Option(help="For trees: auto, onnxruntime or numba.")] = "auto",
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    thousands: shared.Thousands = None,
    date_format: shared.DateFormat = None,
    encoding: shared.Encoding = "utf-8",
    gaps: shared.Gaps = None,
    exact_labels: shared.ExactLabels = False,
    as_json: shared.AsJson = False,
) -> None:
    """Score a file of any size. The output appears whole or not at all.

    Example: tabonnx score model.onnx rows.csv -o scores.parquet --keep id
    """
    with _reported(as_json):
        notation = shared.notation(
            separator, decimal, thousands, date_format, encoding, gaps, exact_labels
        )
        summary = tabonnx.score_file(
            tabonnx.load(model, device=device, threads=threads, engine=engine),
            source,
            output,
            keep=keep or (),
            methods=methods,
            rejects=rejects,
            max_rejects=max_rejects,
            **asdict(notation),
        )
    _show(summary.to_dict(), str(summary), as_json)


@app.command()
def verify(
    model: shared.ModelFile,
    original: shared.OriginalFile,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The rows to compare on.")],
    trust: shared.Trust = None,
    imports: shared.Imports = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    thousands: shared.Thousands = None,
    date_format: shared.DateFormat = None,
    encoding: shared.Encoding = "utf-8",
    gaps: shared.Gaps = None,
    as_json: shared.AsJson = False,
) -> None:
    """Compare a model with its original on every row. Exit status 1 means a difference.

    Loading a pickle or joblib file runs code from it, so open only files that you trust.
    """
    found: dict[str, Any] = {"ok": True, "rows": 0, "differing": 0, "differing_rows": []}
    found |= {"worst_error": 0.0, "tolerance": None, "problem": None, "step": None}
    with _reported(as_json):
        notation = shared.notation(separator, decimal, thousands, date_format, encoding, gaps)
        loaded, fitted = tabonnx.load(model), load_original(original, trust or [], imports or [])
        for rows, places in read_rows(data, loaded, notation):
            report = tabonnx.verify(loaded, fitted, rows)
            if found["ok"]:
                found |= {
                    key: getattr(report, key) for key in ("ok", "tolerance", "problem", "step")
                }
            found["rows"] += report.rows
            found["differing"] += len(report.differing_rows)
            found["differing_rows"] += places[report.differing_rows].tolist()
            del found["differing_rows"][_MOST_ROWS_LISTED:]
            found["worst_error"] = max(found["worst_error"], report.worst_error)
        if not found["rows"]:
            raise tabonnx.DataFileError(f"Cannot verify on {data}: it has no rows.")
    text = _verdict(**found)
    found["worst_error"] = min(found["worst_error"], sys.float_info.max)  # JSON has no infinity
    _show(found, text, as_json)
    if not found["ok"]:
        raise typer.Exit(DIFFERENT)


def _verdict(ok: bool, rows: int, differing: int, step: str | None, **rest: Any) -> str:
    lines = [f"Same answers on {rows:,} rows."]
    if not ok:
        lines = [f"Different answers on {differing:,} of {rows:,} rows.", rest["problem"]]
    if step:
        lines.append(f"First step that diverges: {step}.")
    lines.append(
        "Worst relative error: {worst_error:.1e} (allowed: {tolerance:.0e}).".format(**rest)
    )
    return "\n".join(lines)


@app.command()
def inspect(
    model: shared.ModelFile,
    values: Annotated[bool, typer.Option("--values", help="Show the parameters' values.")] = False,
    intermediates: Annotated[
        bool, typer.Option("--intermediates", help="List the tensors inside the graph too.")
    ] = False,
    as_json: shared.AsJson = False,
) -> None:
    """Describe any ONNX file: inputs, outputs, operators, parameters, opsets and metadata."""
    with _reported(as_json):
        inspection = tabonnx.inspect(model, values=values, intermediates=intermediates)
    _show(inspection.to_dict() if as_json else {}, str(inspection), as_json)


def _show(content: dict[str, Any], text: str, as_json: bool) -> None:
    print(json.dumps(content, indent=2) if as_json else _safe(text))


def _safe(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


@contextmanager
def _reported(as_json: bool) -> Iterator[None]:
    """Any failure becomes one message. It may come from the user's own pipeline."""
    try:
        yield
    except Exception as error:
        ours = isinstance(error, tabonnx.TabonnxError)
        message = str(error) if ours else f"{type(error).__name__}: {error}"
        print(f"Error: {_safe(message)}", file=sys.stderr)
        if as_json:
            facts = {key: getattr(error, key, None) for key in ("column", "row", "value", "step")}
            content = {"error": type(error).__name__, "message": message}
            content |= {k: v if k == "row" else str(v) for k, v in facts.items() if v is not None}
            print(json.dumps(content, indent=2))
        raise typer.Exit(FAILED) from error


def main() -> None:
    # A scheduler's polite kill unwinds like Ctrl-C, so that no scratch file is left.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="tabonnx")
