import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from support import parcels
from tabonnx import SchemaError, infer_schema

TENSORS = {
    "float32": ["float16", "float32", "Float32", "float[pyarrow]"],
    "float64": ["float64", "Float64", "double[pyarrow]", "Sparse[float64]"],
    "int64": ["int8", "uint8", "int32", "uint64", "Int16", "UInt32", "int64[pyarrow]", "category"],
    "bool": ["bool", "boolean", "bool[pyarrow]"],
    "string": ["str", "string", "string[pyarrow]", pd.ArrowDtype(pa.large_string())],
}


@pytest.mark.parametrize(("tensor", "dtype"), [(t, d) for t, ds in TENSORS.items() for d in ds])
def test_dtypes(tensor, dtype):
    cells = pd.Series(["a", "b"] if tensor == "string" else [0, 1]).astype(dtype)
    assert infer_schema(cells.to_frame("x"))["x"].tensor == tensor


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["a", None], "text"),
        ([None, None], "text"),
        ([1, None], "integer"),
        ([1, 2.5], "float"),
        ([Decimal("1.5"), None], "float"),
        ([True, None], "bool"),
        ([datetime.date(2020, 1, 1), None], "datetime"),
        ([datetime.timedelta(1), None], "timedelta"),
    ],
)
def test_objects_go_by_their_values(cells, kind):
    assert infer_schema(pd.DataFrame({"x": pd.Series(cells, dtype=object)}))["x"].kind == kind


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        ("datetime64[ms]", ("datetime", "ms", None)),
        ("datetime64[ns, Europe/Oslo]", ("datetime", "ns", "Europe/Oslo")),
        (pd.ArrowDtype(pa.timestamp("us", "UTC")), ("datetime", "us", "UTC")),
        ("timedelta64[s]", ("timedelta", "s", None)),
    ],
)
def test_times_keep_unit_and_zone(dtype, expected):
    field = infer_schema(pd.DataFrame({"x": pd.Series([], dtype=dtype)}))["x"]
    assert (field.kind, field.unit, field.zone, field.tensor) == (*expected, "int64")


@pytest.mark.parametrize(
    "cells",
    [
        np.array([1j]),
        pd.period_range("2020", periods=1, freq="M"),
        pd.interval_range(0, 1),
        pd.Series([[1, 2]]),
        pd.Series(["a", 1]),
        pd.array([[1]], pd.ArrowDtype(pa.list_(pa.int8()))),
    ],
)
def test_a_dtype_with_no_mapping_names_its_column(cells):
    frame = pd.DataFrame({"odd one": cells})
    with pytest.raises(SchemaError, match="'odd one'"):
        infer_schema(frame)
    assert list(infer_schema(frame.assign(x=1), drop=["odd one"])) == ["x"]


def test_repeated_and_absent_names():
    with pytest.raises(SchemaError, match="'1' is repeated"):
        infer_schema(pd.DataFrame([[0, 0]], columns=[1, "1"]))
    with pytest.raises(SchemaError, match="nope"):
        infer_schema(pd.DataFrame({"x": [1]}), drop="nope")


def test_initial_types_work_in_plain_skl2onnx():
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    X = parcels()[0][["price", "depot"]]
    steps = make_column_transformer((StandardScaler(), ["price"]), (OneHotEncoder(), ["depot"]))
    proto = skl2onnx.convert_sklearn(steps.fit(X), initial_types=infer_schema(X).initial_types())
    assert [port.name for port in proto.graph.input] == ["price", "depot"]
    assert infer_schema(X).initial_types()[0][1].shape == [None, 1]
    assert infer_schema(X, batch_axis=False).initial_types()[0][1].shape == [1, 1]
