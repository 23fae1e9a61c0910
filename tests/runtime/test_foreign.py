import pickle

import numpy as np
import onnx
import pandas as pd
import polars
import pyarrow as pa
import pytest

pytest.importorskip("skl2onnx", exc_type=ImportError)

from onnx import TensorProto, helper
from skl2onnx import convert_sklearn, to_onnx
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tabonnx
from support import NUMBERS, classes_of, parcels

X, Y = parcels()
X = X.rename(columns={"depot": "home depot"})
CLASSES = classes_of(Y, ["low", "mid", "high"])
COLUMNS = make_column_transformer(
    (StandardScaler(), NUMBERS), (OneHotEncoder(), ["home depot", "channel"])
)
PIPELINE = make_pipeline(COLUMNS, LogisticRegression()).fit(X, CLASSES)


def by_column(rows=None):
    kinds = {name: FloatTensorType if name in NUMBERS else StringTensorType for name in X}
    return convert_sklearn(PIPELINE, initial_types=[(n, t([rows, 1])) for n, t in kinds.items()])


BY_COLUMN = tabonnx.Model(by_column())


def parsed(text):
    header = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 5]>'
    return tabonnx.Model(onnx.parser.parse_model(header + text))


def identity(elem_type):
    x, y = (helper.make_tensor_value_info(name, elem_type, ["N"]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "g", [x], [y])
    opsets = [helper.make_opsetid("", 21)]
    return tabonnx.Model(helper.make_model(graph, ir_version=10, opset_imports=opsets))


def assert_scores(outputs, rows):
    assert outputs["output_label"].tolist() == PIPELINE.predict(rows).tolist()
    want = PIPELINE.predict_proba(rows)
    np.testing.assert_allclose(outputs["output_probability"], want, atol=1e-5)


@pytest.mark.parametrize(
    "container",
    [pd.DataFrame, polars.from_pandas, pa.table, lambda rows: rows.to_dict("records"), dict],
)
def test_columns_go_by_name_and_maps_are_unpacked(container):
    assert_scores(BY_COLUMN.run(container(X[X.columns[::-1]].assign(extra=1))), X)
    assert BY_COLUMN.classes_.tolist() == PIPELINE.classes_.tolist()


def test_a_file_is_loaded_pickled_and_saved_unchanged(tmp_path):
    onnx.save(BY_COLUMN.proto, tmp_path / "theirs.onnx")
    model = pickle.loads(pickle.dumps(tabonnx.load(tmp_path / "theirs.onnx")))
    assert_scores(model.run(X.iloc[0].to_dict()), X[:1])
    assert "ZipMap" in [node.op_type for node in model.proto.graph.node]
    with pytest.raises(tabonnx.MethodError, match="It has: run"):
        model.predict(X)


@pytest.mark.parametrize(("size", "rows"), [(1, 9), (3, 1), (3, 3), (3, 9), (3, 10)])
def test_a_file_for_a_fixed_number_of_rows_runs_on_any(size, rows):
    assert_scores(tabonnx.Model(by_column(rows=size)).run(X[:rows]), X[:rows])


def test_a_short_batch_is_not_filled_where_rows_are_answered_together():
    model = parsed("g (float[3] x) => (float[3] y) {m = ReduceMean(x) y = Sub(x, m)}")
    assert model.run({"x": [1, 2, 3, 4, 5, 6]})["y"].tolist() == [-1, 0, 1] * 2
    for cells in ([1, 2, 3, 4], [1, 2]):
        with pytest.raises(tabonnx.InputError, match="multiple of 3"):
            model.run({"x": cells})


def test_a_frame_is_fed_as_one_matrix():
    original = LinearRegression().fit(X[NUMBERS].to_numpy(), Y)
    model = tabonnx.Model(to_onnx(original, X[NUMBERS].to_numpy("float32")))
    want = original.predict(X[NUMBERS].to_numpy())
    for data in (X[NUMBERS], X[NUMBERS].to_numpy(), {"X": X[NUMBERS]}):
        np.testing.assert_allclose(model.run(data)["variable"].ravel(), want, rtol=1e-5)
    with pytest.raises(tabonnx.InputError, match=r"shape \[\?, 3\].*\[400, 5\]"):
        model.run(X)


def test_a_booster_from_onnxmltools():
    lightgbm = pytest.importorskip("lightgbm")
    pytest.importorskip("onnxmltools", exc_type=ImportError)
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType as Floats

    rows = X[NUMBERS].astype("float32")
    original = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1)
    original.fit(rows, classes_of(Y, [3, 5, 8]))
    model = tabonnx.Model(convert_lightgbm(original, initial_types=[("input", Floats([None, 3]))]))
    outputs = model.run(rows)
    np.testing.assert_array_equal(outputs["label"], original.predict(rows))
    np.testing.assert_allclose(outputs["probabilities"], original.predict_proba(rows), atol=1e-5)


def test_a_map_input_takes_each_row():
    records = X[NUMBERS][:20].to_dict("records")
    original = make_pipeline(DictVectorizer(sparse=False), LinearRegression()).fit(records, Y[:20])
    kind = DictionaryType(StringTensorType([1]), FloatTensorType([1]))
    model = tabonnx.Model(convert_sklearn(original, initial_types=[("row", kind)]))
    got = model.run(X[NUMBERS][:20])["variable"].ravel()
    np.testing.assert_allclose(got, original.predict(records), rtol=1e-5)
    ragged = [{"price": 2.5}, {"units": 1, "weight": 3.0}]
    got = model.run(ragged)["variable"].ravel()
    np.testing.assert_allclose(got, original.predict(ragged), rtol=1e-5)
    with pytest.raises(tabonnx.InputError, match="'units', row 1"):
        model.run([{"price": 2.5}, {"price": 1, "units": "some"}])


@pytest.mark.parametrize("name", ["FLOAT16", "DOUBLE", "INT8", "UINT16", "UINT64", "BOOL"])
def test_columns_are_cast_to_the_declared_type(name):
    elem_type = getattr(TensorProto, name)
    got = identity(elem_type).run(pd.DataFrame({"x": [0.0, 1.0]}))["y"]
    assert (got.dtype, got.tolist()) == (helper.tensor_dtype_to_np_dtype(elem_type), [0, 1])


def test_integers_are_spelt_out_for_a_text_input():
    assert identity(TensorProto.STRING).run(pd.DataFrame({"x": [3]}))["y"].tolist() == ["3"]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("INT8", [1, 300], "does not fit in int8"),
        ("UINT64", [1, -1], "does not fit in uint64"),
        ("INT64", [1, 1.5], "whole numbers"),
        ("INT64", [1, None], "a gap"),
        ("STRING", ["a", None], "a gap"),
        ("FLOAT", ["1", "b"], "a number"),
    ],
)
def test_a_cast_that_would_change_a_cell_is_refused(name, cells, reason):
    for data in (pd.DataFrame({"x": cells}), {"x": cells}):
        with pytest.raises(tabonnx.InputError, match=f"column 'x', row 1.*{reason}"):
            identity(getattr(TensorProto, name)).run(data)


def test_a_missing_column_is_named():
    with pytest.raises(tabonnx.InputError, match="'price'"):
        BY_COLUMN.run(X.drop(columns="price"))


def test_outputs_of_dynamic_shape_and_tensors_of_any_rank():
    model = parsed("""
    g (float[N, M, 2] x, float k) => (int64[3, ?] at, float total, seq(float[]) s) {
        big = Greater(x, k)
        at = NonZero(big)
        total = ReduceSum<keepdims = 0>(x)
        s = SplitToSequence(x)
    }""")
    x = np.arange(12).reshape(2, 3, 2)
    outputs = model.run({"x": x, "k": 8})
    np.testing.assert_array_equal(outputs["at"], np.nonzero(x > 8))
    assert outputs["total"] == 66
    np.testing.assert_array_equal(np.concatenate(outputs["s"]), x)


def test_constants_too_large_for_one_message(monkeypatch):
    weights = np.arange(20_000.0)
    proto = parsed("g (int64[N] x) => (double[N] y) <double[1] w = {0}> {y = Gather(w, x)}").proto
    proto.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(weights, "w"))
    monkeypatch.setattr(tabonnx.runtime.files, "_MOST_BYTES_IN_ONE_MESSAGE", 1_000)
    model = tabonnx.Model(proto)
    assert "w" in model.foreign.session.inputs
    assert model.run({"x": [19_999, 4]})["y"].tolist() == [19_999, 4]
