"""`out=`, `where=` and `dtype=`, which every ufunc takes."""

from __future__ import annotations

from typing import Any

import numpy as np

from tabonnx.trace.table import OPERATIONS, Call, operation, perform
from tabonnx.trace.values import Data

_UFUNCS = [f"numpy.{name}" for name, own in vars(np).items() if isinstance(own, np.ufunc)]


@operation(*(name for name in _UFUNCS if name in OPERATIONS))
def with_options(
    *operands: Any, call: Call, out: Any = None, where: Any = True, dtype: Any = None
) -> Any:
    if not call.kwargs:
        return NotImplemented
    if dtype is not None:
        operands = tuple(
            perform(f"{x.prefix}.astype", x, dtype) if isinstance(x, Data) else x for x in operands
        )
    result = perform(call.name, *operands)
    if out is None:
        return result if where is True else NotImplemented
    out = out[0] if isinstance(out, tuple) else out
    if not isinstance(out, Data) or out.is_pandas:
        return NotImplemented
    kept = perform("numpy.where", where, result, out)
    perform("ndarray.__setitem__", out, ..., kept)
    if isinstance(result, Data) and result.is_pandas:
        return perform(f"pandas.{result.prefix}", out, perform("Series.index", result))
    return out
