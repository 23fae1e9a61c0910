"""The bin that a number falls in: `cut`, `digitize` and `searchsorted`."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.frame import Column, mapping
from tabonnx.frame.choosing import where
from tabonnx.frame.numeric import floats, is_number
from tabonnx.trace.columnwise import columnwise
from tabonnx.trace.table import Call, operation
from tabonnx.trace.values import Data, Deferred, data_like


@operation("pandas.cut")
def cut(
    x: Data,
    bins: Any,
    right: bool = True,
    labels: Any = None,
    *,
    include_lowest: bool = False,
    call: Call,
    precision: int = 3,
    duplicates: str = "raise",
    ordered: bool = True,
) -> Any:
    if np.ndim(bins) == 0:
        return Deferred("`cut` into a number of bins")
    if not is_number(x.column) or len(call.traced) > 1:
        return NotImplemented
    real = call.real
    if isinstance(bins, pd.IntervalIndex):
        if bins.closed not in ("left", "right") or (bins.left[1:] != bins.right[:-1]).any():
            return NotImplemented
        bins, right, labels = [bins.left[0], *bins.right], bins.closed == "right", None
    code = mapping.bin_codes(x.column, np.unique(np.asarray(bins, float)), right, include_lowest)
    if labels is False:
        return data_like(real, [where(code < 0, np.nan, Column.of(code))], x)
    if labels is not None:
        positions = np.append(real.dtype.categories.get_indexer(list(labels)), -1)
        code = graph.take(positions, graph.where(code < 0, len(labels), code))
    return data_like(real, [mapping.from_codes(code, real.dtype)], x)


@columnwise("numpy.digitize")
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    edges, side = np.asarray(bins, float), "left" if right else "right"
    if len(edges) < 2 or edges[0] <= edges[-1]:
        return graph.searchsorted(edges, floats(x), side)  # type: ignore[arg-type]
    return len(edges) - graph.searchsorted(edges[::-1], floats(x), side)  # type: ignore[arg-type]


@columnwise("numpy.searchsorted", "constant.searchsorted", "bisect.bisect_left|bisect_right")
def searchsorted(a: Any, v: Any, side: Any = "left", *, call: Call) -> Any:
    if isinstance(a, Column) or not is_number(v):
        return NotImplemented
    side = "right" if call.method == "bisect_right" else side
    position = graph.searchsorted(np.asarray(a, float), floats(v), side)
    return graph.where(v.is_missing(), 0, position) if call.method == "bisect_left" else position
