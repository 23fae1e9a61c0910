"""Finding the first step that diverges."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tabonnx.comparison import compare
from tabonnx.errors import TabonnxError
from tabonnx.frame.export import evaluate
from tabonnx.frame.source import rows_of
from tabonnx.metadata import Step
from tabonnx.registry.originals import call_original
from tabonnx.registry.walk import Visit, Walk


def first_wrong_step(
    walk: Walk, batch: Any, position: int, tolerance: float
) -> tuple[Step, bool] | None:
    """The innermost step whose graph disagrees with it, and whether that is because it mixes rows.

    Each step is given what the graph computes for its input, so earlier steps do not count.
    """
    slightly_off: dict[Step, float] = {}
    for visit in walk.visits:
        try:
            is_first = visit.given is walk.source.frame
            given = batch if is_first else evaluate(visit.given, walk.source, batch)
        except TabonnxError:
            continue
        try:
            want = call_original(visit.model, visit.step.method, given)
            got = evaluate(visit.result, walk.source, batch)
        except Exception:
            return visit.step, False
        comparison = compare(got, want, tolerance)
        if comparison.differs.any():
            # A step that is off by less than the tolerance can still tip a later one over.
            inner = [s for s in slightly_off if s.path.startswith(visit.step.path)]
            if inner and not _mixes_rows(visit, given, want, position, tolerance):
                return max(inner, key=slightly_off.__getitem__), False
            return visit.step, _mixes_rows(visit, given, want, position, tolerance)
        if comparison.errors[position] > 0:
            slightly_off[visit.step] = comparison.errors[position]
    return None


def _mixes_rows(visit: Visit, given: Any, want: Any, position: int, tolerance: float) -> bool:
    try:
        alone = call_original(visit.model, visit.step.method, rows_of(given, [position]))
        return bool(compare(alone, rows_of(want, [position]), tolerance).differs.any())
    except Exception:
        return False


def first_changed_step(walk: Walk, saved: Sequence[Step]) -> Step | None:
    """The first step that converts to something else than the saved model holds."""
    return next((visit.step for visit in walk.visits if visit.step not in saved), None)
