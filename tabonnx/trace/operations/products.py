"""Products of each row with stored arrays, or with itself."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.frame.numeric import floats
from tabonnx.trace.refusals import refuse_batch, refuse_stored_values
from tabonnx.trace.table import Call, operation, perform
from tabonnx.trace.values import Data, data_like, objects


@operation("operator.matmul", "numpy.matmul|dot", "DataFrame|Series|ndarray.dot", "constant.dot")
def product(left: Any, right: Any, *, call: Call) -> Any:
    if not isinstance(left, Data) and isinstance(right, Data) and right.axis == 1:
        transposed = perform("numpy.dot", perform("ndarray.T", right), np.transpose(left))
        return perform("ndarray.T", transposed)
    if not isinstance(left, Data) or len(call.traced) > 1 or left.axis or left.cells.ndim != 2:
        refuse_batch("a product that adds up rows")
    if left.is_frame and isinstance(right, pd.Series | pd.DataFrame) and call.name != "numpy.dot":
        right = right.loc[left.example.columns]
    result = graph.linear([floats(column) for column in left.columns], np.asarray(right, float))
    return data_like(call.real, graph.columns_of(result) if np.ndim(right) == 2 else [result], left)


@operation("numpy.outer", "numpy.add|subtract|multiply.outer")
def outer(left: Any, right: Any, *, call: Call) -> Any:
    if not isinstance(left, Data) or len(call.traced) > 1:
        refuse_batch("a product of rows with other rows")
    if left.cells.ndim != 1 or np.ndim(right) != 1:
        return NotImplemented
    upright = perform("numpy.expand_dims", perform("numpy.asarray", left), 1)
    ufunc = "numpy.multiply" if call.name == "numpy.outer" else call.name.removesuffix(".outer")
    return perform(ufunc, upright, np.asarray(right))


@operation("numpy.einsum")
def einsum(subscripts: Any, *operands: Any, call: Call, optimize: Any = False) -> Any:
    """NumPy works it out on the symbolic cells of one row."""
    if not isinstance(subscripts, str) or "->" not in subscripts or "." in subscripts:
        return NotImplemented
    *terms, result = subscripts.replace(" ", "").replace("->", ",").split(",")
    traced = [(term, x) for term, x in zip(terms, operands) if isinstance(x, Data)]
    if len(traced) != len(call.traced) or call.real.dtype.kind != "f":
        return NotImplemented
    row, *others = {term[x.axis] for term, x in traced}
    if others or result.count(row) != 1:
        refuse_batch("a product that adds up rows")
    if "".join(terms).count(row) != len(traced):
        refuse_stored_values()
    cells = [
        objects([*map(floats, x.columns)]).reshape(x.cells.shape)
        if isinstance(x, Data)
        else np.asarray(x, float).astype(object)
        for x in operands
    ]
    sums = list(np.einsum(subscripts, *cells).flat)
    given = {id(cell) for own in cells for cell in own.flat}  # which may only have been moved
    sums = [x if id(x) in given else graph.reordered(x) for x in sums]
    return data_like(call.real, sums, operands, axis=result.index(row))
