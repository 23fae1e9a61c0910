"""Finding the first step that diverges."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from tabonnx.comparison import MOST_ROUNDING, compare, tolerance_for
from tabonnx.errors import TabonnxError
from tabonnx.frame import Column
from tabonnx.frame.export import evaluate
from tabonnx.frame.source import rows_of
from tabonnx.metadata import Step
from tabonnx.registry.originals import call_original
from tabonnx.registry.walk import Visit, Walk
from tabonnx.schema import FLOAT32

_MIXES_ROWS = (
    "Its answer for a row depends on the other rows of the batch, or on earlier calls. "
    "Compute what it needs from them in `fit`."
)
_LAST_DIGITS = "This step differs only in its last digits, and a later one magnifies that."
_IN_FLOAT32 = " It computes in float32: cast its input to float64, and fit again."


def first_wrong_step(walk: Walk, batch: Any, position: int) -> tuple[Step, str] | None:
    """The innermost step whose graph disagrees with it, and the cause if one is known.

    Each step is given what the graph computes for its input, so earlier steps do not count.
    """
    slightly_off: list[tuple[float, Visit]] = []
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
            return visit.step, ""
        # A step may be given float32 columns, and compute in that, whatever it returns.
        single = any(_is_single(column) for frame in visit.frames for column in frame)
        comparison = compare(got, want, tolerance_for(single))
        if comparison.differs.any():
            if _mixes_rows(visit, given, want, position, MOST_ROUNDING if single else 1e-6):
                return visit.step, _MIXES_ROWS
            # A step that is off by less than the tolerance can still tip a later one over.
            inner = [off for off in slightly_off if off[1].step.path.startswith(visit.step.path)]
            if not inner:
                return visit.step, ""
            _, worst = max(inner, key=itemgetter(0))
            single = any(column.dtype == FLOAT32 for frame in worst.frames[1:] for column in frame)
            return worst.step, _LAST_DIGITS + _IN_FLOAT32 * single
        if comparison.errors[position] > 0:
            slightly_off.append((comparison.errors[position], visit))
    return None


def _is_single(column: Column) -> bool:
    return column.dtype == FLOAT32 or getattr(column.tensor, "single", False)


def _mixes_rows(visit: Visit, given: Any, want: Any, position: int, tolerance: float) -> bool:
    """By more than rounding, which does change with the size of a batch."""
    try:
        alone = call_original(visit.model, visit.step.method, rows_of(given, [position]))
        return bool(compare(alone, rows_of(want, [position]), tolerance).differs.any())
    except Exception:
        return False


def first_changed_step(walk: Walk, saved: Sequence[Step]) -> Step | None:
    """The first step that converts to something else than the saved model holds."""
    return next((visit.step for visit in walk.visits if visit.step not in saved), None)
