"""`score_file`: from one file to another, a batch at a time."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.batch.columns import as_names, match_columns
from tabonnx.batch.formats import (
    Batch,
    Reader,
    Request,
    format_of,
    open_reader,
    read_ahead,
    rows_for,
)
from tabonnx.batch.notation import Notation
from tabonnx.batch.outputs import pandas_columns, pandas_metadata
from tabonnx.batch.scorer import Scorer, require_distinct
from tabonnx.batch.screening import Faults, Screening, others
from tabonnx.batch.summary import Summary
from tabonnx.batch.writing import open_outputs, require_writable
from tabonnx.errors import InputError, TabonnxError
from tabonnx.progress import advance, showing_progress
from tabonnx.runtime.files import PathLike
from tabonnx.runtime.labels import USUAL_GAPS
from tabonnx.runtime.model import Model

_REJECT_COLUMNS = ("rejected_row", "rejected_column", "rejected_value", "rejected_reason")


def score_file(
    model: Model | PathLike,
    source: PathLike,
    destination: PathLike,
    *,
    keep: Iterable[Any] | str = (),
    methods: Iterable[str] | str | None = None,
    rejects: PathLike | None = None,
    max_rejects: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    date_format: str | None = None,
    encoding: str = "utf-8",
    gaps: Iterable[str] | str | None = None,
    header: bool | None = None,
    quotes: bool | None = None,
    exact_labels: bool = False,
) -> Summary:
    """Score every row of `source`, in order, in memory that does not grow with the file.

    Formats go by extension: CSV, Parquet, Arrow or JSON Lines. `destination` gets the columns in
    `keep`, then `prediction` and `probability_<class>`, and appears whole or not at all. A row that
    cannot be scored raises an `InputError`, or goes to the file `rejects`.
    The other options say how a text file is written, where the file itself does not show it.
    """
    started = time.perf_counter()
    spellings = USUAL_GAPS if gaps is None else tuple(as_names(gaps))
    notation = Notation(
        separator,
        decimal,
        thousands,
        date_format,
        encoding,
        spellings,
        header,
        quotes,
        exact_labels,
    )
    if max_rejects is not None and rejects is None:
        raise TabonnxError("A limit on rejected rows needs a rejects file to send them to.")
    paths = [Path(destination)] if rejects is None else [Path(destination), Path(rejects)]
    require_writable(Path(source), paths)
    scorer, keep = Scorer(model, methods), as_names(keep)
    reader = open_reader(Path(source), notation, scorer.expected(keep))
    kept = match_columns(keep, reader.names)
    fields = scorer.fields(reader.names, kept)
    size = rows_for(max(8 * (len(fields) + len(kept)), scorer.model.metadata.row_bytes))
    request = Request(kept, fields, size, scorer.model.threads > 1, format_of(paths[0]).is_json)

    wide: set[str] = set()
    while True:
        screening = Screening(scorer, fields, reader, wide)
        try:
            summary = _score_batches(screening, reader, request, keep, paths, max_rejects)
        except _Widened as change:
            wide |= change.names
        else:
            summary.seconds = time.perf_counter() - started
            return summary


class _Widened(Exception):
    """Columns of integers met a fraction. A file has one type for each, so the job starts again."""

    def __init__(self, names: set[str]) -> None:
        self.names = names


def _score_batches(
    screening: Screening,
    reader: Reader,
    request: Request,
    keep: Sequence[str],
    paths: Sequence[Path],
    max_rejects: int | None,
) -> Summary:
    summary, has_rejects = Summary(columns=screening.counts), len(paths) > 1
    percent, types = 0, None
    with open_outputs(paths, request.threaded) as outputs, showing_progress("Scoring", "%", 100):
        for batch in read_ahead(reader.batches(request), request.threaded):
            try:
                scores, faults = screening.score(batch, find_all=has_rejects)
            except InputError as error:
                if error.row is None:
                    raise
                scores, faults = None, {error.row: (error.column, error.reason)}
            errors = _errors(batch, faults, screening)
            if scores is None or (errors and not has_rejects):
                raise reader.located(errors[0])
            summary.rejected += len(errors)
            if errors and max_rejects is not None and summary.rejected > max_rejects:
                last = reader.located(errors[max_rejects - summary.rejected])
                raise InputError(f"More than {max_rejects:,} rows cannot be scored. {last}")

            require_distinct(keep, scores.column_names)
            types = scores.schema if types is None else types
            if changed := {a.name for a, b in zip(scores.schema, types) if a != b} - screening.wide:
                raise _Widened(changed)
            columns = [batch.verbatim.get(name, batch.table[name]) for name in request.kept]
            if faults:
                columns = [column.take(others(faults, len(column))) for column in columns]
            columns += scores.columns
            entries = reader.pandas_entries(dict(zip(request.kept, keep))) + pandas_columns(types)
            names = [*keep, *scores.column_names]
            outputs[0].write(pa.table(columns, names, metadata=pandas_metadata(entries)))
            if has_rejects:
                outputs[1].write(_reject_table(batch, errors))
            summary.rows += len(scores)
            summary.empty_rows += batch.empty_rows
            advance("%", int(100 * batch.share) - percent)
            percent = int(100 * batch.share)
    return summary


def _errors(batch: Batch, faults: Faults, screening: Screening) -> list[InputError]:
    """In order, and in the file's own terms: its column names, its rows and its cells."""
    names = {field.name: name for name, field in screening.fields.items()}
    if len(names) == 1:  # a model of one unnamed input has a name of its own for it
        names[screening.scorer.inputs[0].name] = next(iter(screening.fields))
    errors = list(batch.broken)
    for position, (field_name, reason) in faults.items():
        name = names.get(field_name or "")
        value = None if name is None else batch.table[name][position].as_py()
        errors.append(InputError(reason, column=name, row=int(batch.rows[position]), value=value))
    return sorted(errors, key=lambda error: error.row or 0)


def _reject_table(batch: Batch, errors: Sequence[InputError]) -> pa.Table:
    rows = pa.array([error.row for error in errors], pa.int64())
    notes = [
        [error.column for error in errors],
        [None if error.value is None else str(error.value) for error in errors],
        [error.reason for error in errors],
    ]
    # A line that could not be split into cells has no row in the batch.
    cells = batch.table.take(pc.index_in(rows, pa.array(batch.rows)))
    names = [f"input_{n}" if n in _REJECT_COLUMNS else n for n in cells.column_names]
    columns = [rows, *(pa.array(note, pa.string()) for note in notes), *cells.columns]
    return pa.table(columns, [*_REJECT_COLUMNS, *names])
