"""The verifications: of a fresh conversion, of one for a target, and of a model on given data."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.comparison import compare
from tabonnx.errors import ConversionError, InputError, ModelFileError, VerificationError
from tabonnx.frame.source import rows_of
from tabonnx.graph.values import Value, ancestry
from tabonnx.registry.walk import Walk
from tabonnx.runtime.model import Model
from tabonnx.runtime.tables import table_for
from tabonnx.schema import FLOAT32
from tabonnx.verification.diagnosis import first_changed_step, first_wrong_step
from tabonnx.verification.landmarks import landmarks
from tabonnx.verification.parity import Parity
from tabonnx.verification.probes import Probe, Prober, without_unused_labels
from tabonnx.verification.report import Report

# Rows in a batch, and cells in its widest step: these bound the cost whatever the sample's size.
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 100, 2_000, 2_000_000
_TARGET_TOLERANCE = 1e-4


def check_conversion(model: Model, original: Any, walk: Walk) -> Report:
    """Raises `VerificationError` unless the model agrees on the sample and on probe rows."""
    report = _compare(model, original, walk, None)
    if not report.ok:
        reason = f"its conversion does not give the same answers. {report.problem}"
        step = report.step or str(walk.visits[-1].step)
        raise VerificationError(reason, step=step, report=report)
    return report


def check_target(model: Model, original: Any, walk: Walk, allowed_share: float) -> Report:
    """The same for a model that was narrowed, of whose rows a share may differ."""
    report = _compare(model, original, walk, _TARGET_TOLERANCE)
    differing = len(report.differing_rows) + report.differing_probes
    share = differing / (report.rows + report.probes)
    if share > allowed_share:
        reason = (
            f"For this target, {share:.2%} of the verified rows get another answer. "
            f"{report.problem} Accept that with Target(tolerance=...), or use a wider target."
        )
        raise VerificationError(reason, report=report)
    return report


def _compare(model: Model, original: Any, walk: Walk, tolerance: float | None) -> Report:
    """Without a tolerance of its own, it stops at the first difference and finds its step."""
    frames = [frame for visit in walk.visits for frame in visit.frames]
    budget = int(np.clip(_MOST_CELLS // max(1, *map(len, frames)), _FEWEST_ROWS, _MOST_ROWS))
    whole = walk.source.sample
    chosen = np.sort(np.random.default_rng(0).permutation(whole.shape[0])[:budget])
    sample = rows_of(whole, chosen)
    parity = Parity(model, original, lambda rows: without_unused_labels(rows, sample))
    parity.tolerance = tolerance or parity.tolerance
    n_probes = n_differing = 0
    try:
        _require_answers(model, sample, chosen)
        errors = pd.Series(parity.errors(sample), chosen)
        prober = Prober(walk.source, sample, model.metadata.inputs, budget)
        # The graph works row by row, so an original that does not differs on a row by itself.
        alone = [Probe(_by_itself(sample, row)) for row in {0, len(chosen) - 1}]
        nudged = [prober.nudged()] if _passes_on_float32_noise(walk) else []
        for probe in (*prober.probes(*landmarks(walk.values())), *nudged, *alone):
            if parity.problem and not tolerance:
                break
            n_probes += probe.rows.shape[0]
            probe_errors = parity.errors(probe.rows, lenient=probe.retyped)
            n_differing += int((probe_errors > parity.tolerance).sum())
        if not parity.problem:
            _require_same_uncut(model, sample, parity.tolerance)
    except (InputError, ModelFileError) as error:
        raise ConversionError(f"The converted graph does not run on the sample. {error}") from error
    report = _report(parity, whole, errors, None if tolerance else walk)
    return replace(report, probes=n_probes, differing_probes=n_differing)


def _passes_on_float32_noise(walk: Walk) -> bool:
    """Not to trees, whose thresholds are tested for that when they are converted."""
    given = (column.tensor for visit in walk.visits for column in visit.given)
    is_noisy = any(isinstance(x, Value) and x.inexact and x.dtype == FLOAT32 for x in given)
    return is_noisy and not any(value.features for value in ancestry(walk.values()))


def _by_itself(sample: Any, row: int) -> Any:
    """Twice over, since some originals, such as SparsePCA, drop an axis from a batch of one."""
    rows = rows_of(sample, [row, row])
    return rows.reset_index(drop=True) if hasattr(rows, "reset_index") else rows


def _require_same_uncut(model: Model, sample: Any, tolerance: float) -> None:
    """Our runtime cuts the graph up, and onnxruntime optimises the whole in other ways."""
    accepted = np.flatnonzero(model.plan.rejected(table_for(model.metadata, sample)) < 0)
    if not len(accepted):
        return
    rows = rows_of(sample, accepted[:_FEWEST_ROWS])
    cut = model.run(rows)
    uncut = model.plan.run_uncut(list(cut), table_for(model.metadata, rows))
    for name, tensor in zip(cut, uncut):
        if (comparison := compare(tensor, cut[name], tolerance)).differs.any():
            raise VerificationError(f"In plain onnxruntime, {name} is wrong: {comparison.first}.")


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
    errors = pd.Series(parity.errors(data))
    walk = None
    if parity.problem:
        with suppress(ConversionError):  # the difference stands, with no step to name
            walk = walk_again(parity.batch)
    return _report(parity, data, errors, walk)


def _report(parity: Parity, data: Any, errors: pd.Series, walk: Walk | None) -> Report:
    model, problem, step = parity.model, parity.problem, parity.rejecting_step
    if problem and walk and not step:
        if wrong := first_wrong_step(walk, parity.batch, parity.position, parity.tolerance):
            step, problem = str(wrong[0]), f"{problem} {wrong[1]}".rstrip()
        elif changed := first_changed_step(walk, model.metadata.steps):
            step = str(changed)
    large = errors[errors > parity.tolerance]
    rows = rows_of(data, large.index.to_numpy())
    rows = rows.toarray() if hasattr(rows, "toarray") else rows
    differences = pd.DataFrame(rows, large.index if isinstance(rows, np.ndarray) else None)
    return Report(
        errors=errors,
        differences=differences.assign(relative_error=large.to_numpy()),
        tolerance=parity.tolerance,
        worst_error=parity.worst_error,
        problem=problem,
        step=step,
        steps=model.metadata.steps,
        uses_tokenizer=any(node.op_type == "Tokenizer" for node in model.proto.graph.node),
    )
