"""Columns that stand for the result of a refused step, so that the walk can try the next ones."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame import Column, Frame, Result
from tabonnx.frame.frame import describe
from tabonnx.registry.originals import is_list_of_arrays
from tabonnx.schema import FLOAT64, INT64

# A wider result gets one column over and over; after a far wider one, going on takes too long.
_MOST_OWN_COLUMNS, _MOST_COLUMNS = 2_000, 100_000


def stand_in(real: Any) -> Result:
    """On the example rows it gives `real`. A `ConversionError` if no tensors can hold that."""
    if is_list_of_arrays(real):
        return [_frame(part) for part in real]
    return _frame(real)


def _frame(real: Any) -> Frame:
    width = len(describe(real)[2])
    if width > _MOST_COLUMNS:
        raise ConversionError("its result is too wide.")
    row = graph.op("CumSum", graph.full(1, INT64), 0, exclusive=1)
    if width > _MOST_OWN_COLUMNS:
        return Frame([Column.of(row.astype(FLOAT64))] * width).like(real)
    cells = real.to_pandas() if hasattr(real, "to_pandas") else real
    table = pd.DataFrame(cells.toarray() if hasattr(cells, "toarray") else cells)
    row = graph.minimum(row, len(table) - 1)
    if all(isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in table.dtypes):
        return Frame.of(graph.take(table.to_numpy(FLOAT64), row)).like(real)
    return Frame([Column.from_labels(column, row) for _, column in table.items()]).like(real)
