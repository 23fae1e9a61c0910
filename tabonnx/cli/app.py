"""The four commands."""

import signal
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

import tabonnx
from tabonnx.batch.notation import Notation
from tabonnx.batch.writing import require_distinct_files
from tabonnx.cli import options as shared
from tabonnx.cli.originals import load_original
from tabonnx.cli.printing import DIFFERENT, reported, show
from tabonnx.cli.rows import read_rows, read_sample
from tabonnx.cli.tally import Tally
from tabonnx.display import text_table

app = typer.Typer(
    help="Turn a fitted pipeline into one verified ONNX file, and score tables with it.",
    epilog="Exit status: 0 on success, 1 when verify finds a difference, 2 on any error.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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
@shared.with_notation
def convert(
    original: shared.OriginalFile,
    sample: Annotated[
        Path, typer.Argument(metavar="SAMPLE", help="Representative rows; the first 10,000 count.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The ONNX file to write.")],
    methods: shared.Methods = None,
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
    *,
    notation: Notation,
    as_json: shared.AsJson = False,
) -> None:
    """Convert a fitted pipeline, and verify the result on the sample.

    Loading a pickle or joblib file runs code from it, so open only files that you trust.
    """
    with reported(as_json):
        for source in (original, sample):
            require_distinct_files(source, output)
        fitted = load_original(original, trust or [], imports or [])
        rows = read_sample(sample, fitted, notation, dtypes or [])
        model = tabonnx.convert(fitted, rows, methods=methods or None)
        model.save(output)
    assert model.report is not None
    inputs = [asdict(field) for field in model.schema.values()]
    verified = {key: getattr(model.report, key) for key in ("rows", "probes", "worst_error")}
    table = text_table(["input", "kind", "tensor"], [list(field.values()) for field in inputs])
    show(
        {"output": str(output), "methods": model.methods, "inputs": inputs, **verified},
        f"Wrote {output}, with {', '.join(model.methods)}.\n{model.report}\n{table}",
        as_json,
    )


@app.command()
@shared.with_notation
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
    methods: shared.Methods = None,
    rejects: Annotated[
        Path | None, typer.Option(help="Send rows that cannot be scored here, and go on.")
    ] = None,
    max_rejects: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Fail after this many rejected rows.")
    ] = None,
    device: Annotated[str, typer.Option(help="cpu, cuda, cuda:1 or a provider's name.")] = "cpu",
    threads: Annotated[
        int | None, typer.Option(min=1, help="By default, the cores that the CPU quota allows.")
    ] = None,
    engine: Annotated[str, typer.Option(help="For trees: auto, onnxruntime or numba.")] = "auto",
    *,
    notation: Notation,
    exact_labels: shared.ExactLabels = False,
    as_json: shared.AsJson = False,
) -> None:
    """Score a file of any size. The output appears whole or not at all.

    Example: tabonnx score model.onnx rows.csv -o scores.parquet --keep id
    """
    with reported(as_json):
        summary = tabonnx.score_file(
            tabonnx.load(model, device=device, threads=threads, engine=engine),
            source,
            output,
            keep=keep or (),
            methods=methods,
            rejects=rejects,
            max_rejects=max_rejects,
            **asdict(replace(notation, exact_labels=exact_labels)),
        )
    show(summary.to_dict(), str(summary), as_json)


@app.command()
@shared.with_notation
def verify(
    model: shared.ModelFile,
    original: shared.OriginalFile,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The rows to compare on.")],
    trust: shared.Trust = None,
    imports: shared.Imports = None,
    *,
    notation: Notation,
    as_json: shared.AsJson = False,
) -> None:
    """Compare a model with its original on every row. Exit status 1 means a difference.

    Loading a pickle or joblib file runs code from it, so open only files that you trust.
    """
    tally = Tally()
    with reported(as_json):
        loaded, fitted = tabonnx.load(model), load_original(original, trust or [], imports or [])
        for rows, places in read_rows(data, loaded, notation):
            tally.add(tabonnx.verify(loaded, fitted, rows), places)
        if not tally.rows:
            raise tabonnx.DataFileError(f"Cannot verify on {data}: it has no rows.")
    show(tally.to_dict(), str(tally), as_json)
    if not tally.ok:
        raise typer.Exit(DIFFERENT)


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
    with reported(as_json):
        inspection = tabonnx.inspect(model, values=values, intermediates=intermediates)
    show(inspection.to_dict() if as_json else {}, str(inspection), as_json)


def main() -> None:
    # A scheduler's polite kill unwinds like Ctrl-C, so that no scratch file is left.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="tabonnx")
