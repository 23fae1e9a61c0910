"""The gaps, infinities and labels that a delegated step cannot answer, found by giving it some."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import Declined
from tabonnx.frame import Frame
from tabonnx.frame.numeric import NUMERIC
from tabonnx.registry import example_of
from tabonnx.registry.originals import call_original
from tabonnx.schema import TEXT

_MOST_COLUMNS_TRIED_ALONE = 32
_UNKNOWN_LABELS = {"text": "unknown label", "integer": 999_983}


def reject_unanswerable(
    model: Any, method: str, X: Frame, agrees: Callable[[list[int], float, Any], bool]
) -> None:
    """`agrees(positions, cell, want)` tries the converted step with that cell in those columns."""
    example = example_of(X)
    numbers = [j for j, c in enumerate(X) if c.kind in NUMERIC]
    others = sorted(set(range(len(X))) - set(numbers))

    def faults(positions: list[int], cell: float) -> tuple[set[int], set[int]]:
        """The columns in which the original raises on the cell, and in which the two differ."""
        raising: set[int] = set()
        differing: set[int] = set()
        alone = len(positions) <= _MOST_COLUMNS_TRIED_ALONE
        for group in [[j] for j in positions] if alone else [positions]:
            try:
                want = call_original(model, method, _with_cells(example, group, cell))
            except Exception:
                raising.update(group)
            else:
                differing.update(() if agrees(group, cell, want) else group)
        return raising, differing

    no_gaps, wrong_gaps = map(set.union, faults(numbers, np.nan), faults(others, np.nan))
    no_infinities, wrong_infinities = faults(numbers, np.inf)
    floats = {j: X.columns[j].as_float().value for j in numbers}
    graph.require_finite([floats[j] for j in sorted(no_infinities & no_gaps)])
    graph.require_finite([floats[j] for j in sorted(no_infinities - no_gaps)], allow_nan=True)
    gaps = [X.columns[j].is_missing() for j in sorted(no_gaps - no_infinities)]
    graph.reject(gaps, "the value is missing")
    beyond = [X.columns[j].is_missing() for j in sorted(wrong_gaps)]
    beyond += [graph.isinf(floats[j]) for j in sorted(wrong_infinities)]
    reason = "its skl2onnx converter would get a missing or infinite value wrong"
    graph.reject(beyond, reason, original_raises=False)


def decline_unchecked_labels(
    model: Any, method: str, X: Frame, answers: Callable[[list[int], Any], bool]
) -> None:
    """Converters of encoders often answer a label that the original does not know."""
    example = example_of(X)
    for kind, cell in _UNKNOWN_LABELS.items():
        positions = [j for j, column in enumerate(X) if column.kind == kind]
        try:
            if positions:
                call_original(model, method, _with_cells(example, positions, cell))
        except Exception as error:
            if answers(positions, cell):
                reason = f"Its skl2onnx converter answers an unknown label, such as {cell!r}."
                raise Declined(reason) from error


def _with_cells(rows: Any, positions: list[int], cell: Any) -> Any:
    if hasattr(rows, "to_pandas"):
        return type(rows)(_with_cells(rows.to_pandas(), positions, cell))
    if hasattr(rows, "toarray"):
        return type(rows)(_with_cells(rows.toarray(), positions, cell))
    if isinstance(rows, pd.Series):
        if cell != cell and rows.dtype.kind not in "iub":
            return rows.mask(np.ones(len(rows), bool))
        return pd.Series(cell, rows.index, name=rows.name)
    if isinstance(rows, pd.DataFrame):
        edited = rows.copy()
        for j in positions:
            edited.isetitem(j, _with_cells(rows.iloc[:, j], [0], cell))
        return edited
    cells = np.asarray(rows)
    kind = cells.dtype.kind
    cells = cells.astype(TEXT if kind in "OU" else cells.dtype if kind == "f" else type(cell))
    (cells if cells.ndim == 2 else cells[:, None])[:, positions] = cell
    return cells
