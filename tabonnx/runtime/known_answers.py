"""A few synthetic rows and their answers, by which `load` tests the runtime and the file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.errors import ModelFileError
from tabonnx.metadata import Metadata, decode_labels
from tabonnx.runtime.plan import Coded, Plan
from tabonnx.runtime.results import restore
from tabonnx.runtime.tables import Table, table_for
from tabonnx.schema import Field

_COLUMNS_KEPT = 16  # of each output
_DIGITS = 9


def as_data(metadata: Metadata, rows: Mapping[str, Any]) -> Any:
    """What a model takes for `rows`, which has the cells of each input as its tensor holds them."""
    columns = {field.name: _column(rows[field.name], field) for field in metadata.inputs}
    return columns if metadata.columns else columns[metadata.inputs[0].name]


def as_table(metadata: Metadata, rows: Mapping[str, list[Any]]) -> Table:
    return table_for(metadata, as_data(metadata, rows))


def _column(cells: Any, field: Field) -> Any:
    tensor = np.array(cells, field.dtype)
    if field.width is not None:
        tensor = tensor.reshape(len(cells), field.width)  # there may be no rows
    if field.unit:
        tensor = tensor.view(f"{field.kind}64[{field.unit}]")
    return pd.Series(tensor).dt.tz_localize("UTC") if field.zone else tensor


def answers(plan: Plan, rows: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    """The first columns of each output, flat, with None for what JSON cannot hold."""
    layouts = plan.metadata.methods.values()
    if not layouts or not all(layout.all_tensors for layout in layouts):
        raise ModelFileError("its metadata is damaged: a method has no output.")
    names = [name for layout in layouts for name in layout.all_tensors]
    tensors = dict(zip(names, plan.run(names, as_table(plan.metadata, rows))))
    for layout in layouts:
        restore(layout, tensors, None)  # damaged metadata shows here, and not in a later call
    found = {}
    for name, tensor in tensors.items():
        array = tensor.labels.take(tensor.codes) if isinstance(tensor, Coded) else tensor
        cells = (array[:, :_COLUMNS_KEPT] if array.ndim > 1 else array).ravel().tolist()
        found[name] = [_rounded(cell) for cell in cells] if array.dtype.kind == "f" else cells
    return found


def _rounded(number: float) -> float | None:
    return float(f"{number:.{_DIGITS}g}") if np.isfinite(number) else None


def check_known_answers(plan: Plan) -> None:
    metadata = plan.metadata
    if metadata.classes is not None:
        decode_labels(metadata.classes)
    found = answers(plan, metadata.known_rows)
    tolerance = 1e-3 if metadata.single_precision else 1e-6
    for name, cells in found.items():
        stored = metadata.known_answers.get(name, [])
        if len(cells) != len(stored) or not all(
            map(_agree, cells, stored, [tolerance] * len(cells))
        ):
            raise ModelFileError(
                f"on the test rows stored in it, {name} comes out as {cells[:6]} instead of "
                f"{stored[:6]}. Either the file is damaged, or this runtime computes it "
                f"differently from onnxruntime {metadata.versions.get('onnxruntime')}."
            )


def _agree(found: Any, stored: Any, tolerance: float) -> bool:
    if isinstance(found, float) and isinstance(stored, float):
        return abs(found - stored) <= tolerance * max(abs(stored), 0.1)
    return bool(found == stored)
