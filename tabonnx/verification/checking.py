"""The two verifications: of a fresh conversion, and of any model on given data."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from tabonnx.errors import ConversionError, InputError, ModelFileError, VerificationError
from tabonnx.frame.source import rows_of
from tabonnx.registry.walk import Walk
from tabonnx.runtime.model import Model
from tabonnx.runtime.tables import table_for
from tabonnx.verification.diagnosis import first_changed_step, first_wrong_step
from tabonnx.verification.landmarks import landmarks
from tabonnx.verification.parity import Parity
from tabonnx.verification.probes import Probe, Prober, without_unused_labels
from tabonnx.verification.report import Report

# Rows in a batch, and cells in its widest step: these bound the cost whatever the sample's size.
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 100, 2_000, 2_000_000
_MIXES_ROWS = (
    "Its answer for a row depends on the other rows of the batch. "
    "Compute what it needs from them in `fit`."
)


def check_conversion(model: Model, original: Any, walk: Walk) -> Report:
    """Raises `VerificationError` unless the model agrees on the sample and on probe rows."""
    frames = [
        f
        for v in walk.visits
        for f in (v.given, *(v.result if isinstance(v.result, list) else [v.result]))
    ]
    budget = int(np.clip(_MOST_CELLS // max(1, *map(len, frames)), _FEWEST_ROWS, _MOST_ROWS))
    whole = walk.source.sample
    chosen = np.sort(np.random.default_rng(0).permutation(whole.shape[0])[:budget])
    sample = rows_of(whole, chosen)
    parity = Parity(model, original, lambda rows: without_unused_labels(rows, sample))
    n_probes = 0
    try:
        _require_answers(model, sample, chosen)
        differing = chosen[parity.differing(sample)].tolist()
        values = [c.tensor for f in frames for c in f if not isinstance(c.tensor, Exception)]
        prober = Prober(walk.source, sample, model.metadata.inputs, budget)
        # The graph works row by row, so an original that does not differs on a row by itself.
        alone = [Probe(rows_of(sample, [row])) for row in {0, len(chosen) - 1}]
        for probe in () if differing else (*prober.probes(*landmarks(values)), *alone):
            n_probes += probe.rows.shape[0]
            if parity.differing(probe.rows, lenient=probe.retyped):
                break
    except (InputError, ModelFileError) as error:
        raise ConversionError(f"The converted graph does not run on the sample. {error}") from error
    report = replace(_report(parity, len(chosen), differing, walk), probes=n_probes)
    if not report.ok:
        reason = f"its conversion does not give the same answers. {report.problem}"
        raise VerificationError(
            reason, step=report.step or str(walk.visits[-1].step), report=report
        )
    return report


def _require_answers(model: Model, sample: Any, positions: np.ndarray) -> None:
    """A file that cannot answer the rows it was made from is of no use."""
    table = table_for(model.metadata, sample)
    tests = model.plan.rejected(table)
    for number, row in zip(*np.unique(tests, return_index=True)):
        if number >= 0 and not (rule := model.plan.test(number)[0]).original_raises:
            error = model.plan.explain(number, table, int(row))
            error.row = int(positions[row])
            raise ConversionError(f"it cannot answer the whole sample. {error}", step=rule.step)


def check_model(
    model: Model, original: Any, data: Any, walk_again: Callable[[Any], Walk]
) -> Report:
    parity = Parity(model, original)
    differing = parity.differing(data)
    walk = None
    if differing:
        with suppress(ConversionError):  # the difference stands, with no step to name
            walk = walk_again(parity.batch)
    return _report(parity, data.shape[0], differing, walk)


def _report(parity: Parity, n_rows: int, differing: list[int], walk: Walk | None) -> Report:
    model, problem, step = parity.model, parity.problem, parity.rejecting_step
    if problem and walk and not step:
        if wrong := first_wrong_step(walk, parity.batch, parity.position, parity.tolerance):
            step = str(wrong[0])
            problem = f"{problem} {_MIXES_ROWS}" if wrong[1] else problem
        elif changed := first_changed_step(walk, model.metadata.steps):
            step = str(changed)
    return Report(
        rows=n_rows,
        tolerance=parity.tolerance,
        differing_rows=differing,
        worst_error=parity.worst_error,
        problem=problem,
        step=step,
        steps=model.metadata.steps,
        uses_tokenizer=any(node.op_type == "Tokenizer" for node in model.proto.graph.node),
    )
