"""scikit-learn's checks of its input: `check_array`, `validate_data` and the like."""

from __future__ import annotations

from typing import Any

import numpy as np

from tabonnx import graph
from tabonnx.frame import Column
from tabonnx.frame.numeric import is_number
from tabonnx.trace.columnwise import on_columns
from tabonnx.trace.table import Call, operation
from tabonnx.trace.values import (
    Data,
    Extent,
    data_like,
)


@operation("sklearn.utils.check_array|column_or_1d|as_float_array|assert_all_finite")
def check_array(data: Data, *args: Any, call: Call, **options: Any) -> Any:
    finite = options.get("ensure_all_finite", options.get("force_all_finite", True))
    if call.method == "assert_all_finite":
        return _require_finite(data.columns, options.get("allow_nan", False))
    if not isinstance(call.real, np.ndarray):
        return data
    numeric = call.real.dtype.kind in "fiu" and call.method != "column_or_1d"
    columns = [
        on_columns("cast", call, column, call.real.dtype) if call.real.dtype.kind == "f" else column
        for column in data.columns
    ]
    if finite and numeric:
        _require_finite(columns, finite == "allow-nan")
    elif finite is True and call.method != "column_or_1d":
        graph.reject([column.is_missing() for column in columns], "the value is missing")
    return data if call.real is data.example else data_like(call.real, columns, data)


def _require_finite(columns: list[Column], allow_nan: bool) -> None:
    values = [c.value if c.kind == "float" else c.as_float().value for c in columns if is_number(c)]
    graph.require_finite(values, allow_nan=allow_nan)


@operation("sklearn.utils.validation.validate_data")
def validate_data(estimator: Any, X: Any, *, call: Call, **options: Any) -> Any:
    return check_array(X, call=call, **options) if isinstance(X, Data) else NotImplemented


@operation("sklearn.utils.validation._check_feature_names|_check_n_features|_num_features")
def check_labels(*args: Any, call: Call, **options: Any) -> Any:
    return call.real


@operation("sklearn.utils.validation._num_samples")
def number_of_rows(data: Data) -> Extent:
    return Extent(data, "count")
