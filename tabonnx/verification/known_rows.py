"""Making the test rows that a file stores. They come from the graph, never from the sample."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from tabonnx.metadata import Metadata
from tabonnx.registry.walk import Walk
from tabonnx.runtime.known_answers import answers, as_table
from tabonnx.runtime.plan import Plan
from tabonnx.schema import MISSING, Field
from tabonnx.verification.landmarks import landmarks

_CANDIDATES, _KEPT = 24, 4
_PLAIN_TEXT = ["one", "two words", "2001-02-03", "7"]
_SECONDS_TO_2001 = 978_307_200


def with_known_answers(plan: Plan, walk: Walk) -> Metadata:
    """Some candidates break a rule of the model, so the first that do not are kept."""
    labels, edges = landmarks(walk.values())
    random = np.random.default_rng(0)

    def candidates(field: Field) -> np.ndarray:
        columns = [
            random.choice(_choices(field, labels.get(n), edges.get(n)), _CANDIDATES)
            for n in field.column_names
        ]
        return columns[0] if field.width is None else np.column_stack(columns)

    tensors = {field.name: candidates(field) for field in plan.metadata.inputs}
    table = as_table(plan.metadata, {name: tensor.tolist() for name, tensor in tensors.items()})
    kept = np.flatnonzero(plan.rejected(table) < 0)[:_KEPT]
    rows = {name: tensor[kept].tolist() for name, tensor in tensors.items()}
    return replace(plan.metadata, known_rows=rows, known_answers=answers(plan, rows))


def _choices(field: Field, labels: np.ndarray | None, edges: np.ndarray | None) -> np.ndarray:
    """Known labels, or points between edges: at an edge, the last bit would decide."""
    options: Any = _PLAIN_TEXT if field.kind == "text" else np.arange(1, 8)
    if field.kind == "bool":
        options = [0, 1]
    elif labels is not None and (usable := _usable(labels, field)).size:
        options = usable
    elif field.unit:
        seconds = options * 4_000_000 + _SECONDS_TO_2001
        options = seconds.astype("m8[s]").astype(f"m8[{field.unit}]").view("int64")
    elif edges is not None and len(edges := edges[np.abs(edges) < 2**24].astype(float)) > 1:
        between = 0.4 * edges[1:] + 0.6 * edges[:-1]
        options = between.round() if field.kind == "integer" else between
    return np.array(options, field.dtype)


def _usable(labels: np.ndarray, field: Field) -> np.ndarray:
    usable = labels != MISSING[field.dtype]
    if field.kind != "text":
        usable &= np.abs(labels.astype(float)) < (2**63 if field.unit else 2**31)
    return labels[usable]
