"""The verifications: of a fresh conversion, of one for a target, and of a model on given data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.comparison import compare, tolerance_for
from tabonnx.errors import ConversionError, InputError, ModelFileError, VerificationError
from tabonnx.frame.source import rows_of
from tabonnx.graph.checks import Check
from tabonnx.graph.steps import IN_DOUBT
from tabonnx.metadata import Conditions
from tabonnx.registry.walk import Walk
from tabonnx.runtime.model import Model
from tabonnx.runtime.tables import table_for
from tabonnx.verification.code_probes import CodeProber
from tabonnx.verification.conditions import find_conditions
from tabonnx.verification.diagnosis import first_changed_step, first_wrong_step
from tabonnx.verification.landmarks import landmarks
from tabonnx.verification.parity import Parity
from tabonnx.verification.probes import Probe, Prober, by_itself, without_unused_labels
from tabonnx.verification.report import Report
from tabonnx.verification.retyping import retyping_checks
from tabonnx.verification.sample_dtypes import in_sample_dtypes

# Rows in a batch, and cells in its widest step: these bound the cost whatever the sample's size.
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 100, 2_000, 2_000_000
_TARGET_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Verdict:
    """That a file gives the same answers, and on what terms."""

    report: Report
    conditions: Conditions | None
    checks: list[Check]  # further rows that it must reject


def check_conversion(models: Sequence[Model], original: Any, walk: Walk) -> Verdict:
    """Raises `VerificationError` unless the file, on each engine, agrees on sample and probes."""
    trial = _Trial(models, original, walk, None)
    report = trial.run()
    if not report.ok:
        reason = f"its conversion does not give the same answers. {report.problem}"
        step = report.step or str(walk.visits[-1].step)
        raise VerificationError(reason, step=step, report=report)
    parity, met = trial.parity, trial.code.met
    conditions = find_conditions(parity, met, walk, trial.code.constants)
    checks = [] if met is None else retyping_checks(parity, trial.prober, walk, met)
    return Verdict(report, conditions, checks)


def check_target(
    models: Sequence[Model], original: Any, walk: Walk, allowed_share: float
) -> Report:
    """The same for a model that was narrowed, of whose rows a share may differ."""
    report = _Trial(models, original, walk, _TARGET_TOLERANCE).run()
    differing = len(report.differing_rows) + report.differing_probes
    share = differing / (report.rows + report.probes)
    if share > allowed_share:
        reason = (
            f"For this target, {share:.2%} of the verified rows get another answer. "
            f"{report.problem} Accept that with Target(tolerance=...), or use a wider target."
        )
        raise VerificationError(reason, report=report)
    return report


class _Trial:
    """Without a tolerance of its own, it stops at the first difference and finds its step."""

    def __init__(
        self, models: Sequence[Model], original: Any, walk: Walk, tolerance: float | None
    ) -> None:
        self.model, self.walk, self.is_strict = models[0], walk, tolerance is None
        frames = [frame for visit in walk.visits for frame in visit.frames]
        budget = int(np.clip(_MOST_CELLS // max(1, *map(len, frames)), _FEWEST_ROWS, _MOST_ROWS))
        whole = walk.source.sample
        self.chosen = np.sort(np.random.default_rng(0).permutation(whole.shape[0])[:budget])
        self.sample = rows_of(whole, self.chosen)
        self.parity = Parity(models, original, self._prepared, tolerance)
        # The graph may have lost the very branch in which the user's code reads a column.
        fields = walk.source.fields if walk.evidence.code else {}
        inputs = {**fields, **self.model.schema}
        self.prober = Prober(walk.source, self.sample, list(inputs.values()), budget)
        self.code = CodeProber(self.prober, walk, lambda rows: self.parity.rejected(rows) < 0)

    def _prepared(self, rows: Any) -> Any:
        """Rows that were left out or repeated must not show in the index, which is tried apart."""
        rows = without_unused_labels(rows, self.sample)
        return rows.reset_index(drop=True) if hasattr(rows, "reset_index") else rows

    def run(self) -> Report:
        parity, n_probes, n_differing = self.parity, 0, 0
        try:
            _require_answers(self.model, self.sample, self.chosen)
            errors = parity.errors(self.sample)
            from_graph = self.prober.probes(*landmarks(self.walk.values()))
            # The graph works row by row, so an original that does not differs on a row by itself.
            alone = [Probe(by_itself(self.sample, row)) for row in (0, -1)]
            for probe in self.code.probes([*from_graph, *alone]):
                if parity.problem and self.is_strict:
                    break
                n_probes += probe.rows.shape[0]
                n_differing += int(
                    parity.errors(probe.rows, lenient=probe.lenient)["differs"].sum()
                )
            if not parity.problem:
                _require_same_uncut(self.model, self.sample)
        except (InputError, ModelFileError) as error:
            reason = f"The converted graph does not run on the sample. {error}"
            raise ConversionError(reason) from error
        whole = self.walk.source.sample
        return replace(
            _report(parity, whole, errors, self.chosen, self.walk if self.is_strict else None),
            probes=n_probes,
            differing_probes=n_differing,
            decisions=self.code.decisions.count,
            decisions_seen_both_ways=self.code.decisions.seen_both_ways,
        )


def _require_same_uncut(model: Model, sample: Any) -> None:
    """Our runtime cuts the graph up, onnxruntime optimises the whole in other ways, and a single
    row takes a path of its own."""
    accepted = np.flatnonzero(model.plan.rejected(table_for(model.metadata, sample)) < 0)
    if not len(accepted):
        return
    rows = rows_of(sample, accepted[:_FEWEST_ROWS])
    cut = model.run(rows)
    uncut = model.plan.run_uncut(list(cut), table_for(model.metadata, rows))
    ways = {"In plain onnxruntime": uncut, "For one row": model.run(rows_of(rows, [0])).values()}
    tolerance = tolerance_for(model.metadata.single_precision)
    for way, tensors in ways.items():
        for name, tensor in zip(cut, tensors):
            comparison = compare(tensor, cut[name][: len(tensor)], tolerance)
            if comparison.differs.any():
                raise VerificationError(f"{way}, {name} is wrong: {comparison.first}.")


def _require_answers(model: Model, sample: Any, positions: np.ndarray) -> None:
    """A file that cannot answer the rows it was made from is of no use. Rows in doubt are rare."""
    table = table_for(model.metadata, sample)
    tests = model.plan.rejected(table)
    for number, row in zip(*np.unique(tests, return_index=True)):
        rule = model.plan.test(number)[0] if number >= 0 else None
        if rule and not rule.original_raises and rule.reason != IN_DOUBT:
            error = model.plan.explain(number, table, int(row))
            error.row = int(positions[row])
            raise ConversionError(f"it cannot answer the whole sample. {error}", step=rule.step)


def check_model(
    model: Model, original: Any, data: Any, walk_again: Callable[[Any], Walk]
) -> Report:
    parity = Parity([model], original, lambda rows: in_sample_dtypes(rows, model.metadata))
    errors = parity.errors(data)
    walk = None
    if parity.problem:
        with suppress(ConversionError):  # the difference stands, with no step to name
            walk = walk_again(parity.batch)
    return _report(parity, data, errors, np.arange(len(errors)), walk)


def _report(
    parity: Parity, data: Any, errors: np.ndarray, positions: np.ndarray, walk: Walk | None
) -> Report:
    model, problem, step = parity.model, parity.problem, parity.rejecting_step
    if problem and walk and not step:
        if wrong := first_wrong_step(walk, parity.batch, parity.position):
            step, problem = str(wrong[0]), f"{problem} {wrong[1]}".rstrip()
        elif changed := first_changed_step(walk, model.metadata.steps):
            step = str(changed)
    differing = positions[errors["differs"]]
    rows = rows_of(data, differing)
    rows = rows.toarray() if hasattr(rows, "toarray") else rows
    differences = pd.DataFrame(rows, differing if isinstance(rows, np.ndarray) else None)
    return Report(
        errors=pd.Series(errors["error"], positions),
        differences=differences.assign(relative_error=errors["error"][errors["differs"]]),
        differing_rows=differing.tolist(),
        tolerances={method: float(np.max(own)) for method, own in parity.tolerances.items()},
        rounded_rows=parity.rounded_rows,
        worst_rounding=parity.worst_rounding,
        engines=tuple(own.settings["engine"] for own in parity.models),
        worst_error=parity.worst_error,
        problem=problem,
        step=step,
        steps=model.metadata.steps,
        uses_tokenizer=any(node.op_type == "Tokenizer" for node in model.proto.graph.node),
    )
