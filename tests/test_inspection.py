import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tabonnx
from shipments import model

HEADER = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3, "mine": 1]>'
MIXED = onnx.parser.parse_model(
    HEADER
    + """
    g (float[batch, 2] x, bool c, seq(int64[M]) s, optional(double[1]) o)
        => (float[?, ?] y, seq(map(int64, float)) z)
    <float[2, 3] w = {1, 2, 3, 4, 5, 6}> {
        h = mine.Project(x, w)
        y = If(c) <
            then_branch = a () => (float[batch, 3] r) <float k = {2}> { r = Mul(h, k) },
            else_branch = b () => (float[batch, 3] r) { r = Relu(h) }
        >
        z = ai.onnx.ml.ZipMap<classlabels_int64s = [4, 5, 6]>(h)
    }
    <domain: "mine", opset_import: ["": 21]>
    Project (x, w) => (y) {
        m = MatMul(x, w)
        y = Relu(m)
    }
    """
)


def holding(tensor):
    out = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
    return helper.make_model(helper.make_graph([], "g", [], [out], [tensor]))


def test_a_converted_model():
    found = tabonnx.inspect(model())
    assert [port.name for port in found.inputs] == list(model().schema)
    assert (found.outputs[1].dtype, found.outputs[1].shape) == ("float64", ["N", 2])
    assert (found.opsets["ai.onnx"], found.ir_version, found.valid) == (21, 10, True)
    assert json.loads(found.metadata["tabonnx"])["format"] == 2


def test_containers_functions_subgraphs_and_inferred_shapes():
    found = tabonnx.inspect(MIXED, values=True, intermediates=True)
    assert {port.name: (port.role, port.dtype, port.shape) for port in found.ports} == {
        "x": ("input", "float32", ["batch", 2]),
        "c": ("input", "bool", []),
        "s": ("input", "sequence<int64>", ["M"]),
        "o": ("input", "optional<float64>", [1]),
        "y": ("output", "float32", ["batch", 3]),
        "z": ("output", "sequence<map<int64, float32>>", None),
        "h": ("intermediate", "float32", ["batch", 3]),
    }
    assert (found.operators["Relu"], found.operators["mine.Project"]) == (2, 1)
    assert found.functions == {"mine.Project": 2}
    assert {p.name: (p.bytes, p.values.tolist()) for p in found.parameters} == {
        "w": (24, [[1, 2, 3], [4, 5, 6]]),
        "k": (4, 2),
        "z.classlabels_int64s": (24, [4, 5, 6]),
    }
    assert "x input float32 [batch, 2]" in " ".join(str(found).split())
    assert all(p.values is None for p in tabonnx.inspect(MIXED).parameters)


@pytest.mark.parametrize("name", [n for n in TensorProto.DataType.keys() if n != "UNDEFINED"])  # noqa: SIM118
def test_every_element_type(name):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
    cells = np.array(["a"] * 8, object) if name == "STRING" else np.ones(8).astype(dtype)
    tensor = numpy_helper.from_array(cells, "t")
    found = tabonnx.inspect(holding(tensor), values=True)
    (parameter,) = found.parameters
    want = {"FLOAT": "float32", "DOUBLE": "float64"}.get(name, name.lower())
    assert parameter.dtype == found.outputs[0].dtype == want
    assert parameter.bytes == (len(tensor.raw_data) or 8)
    assert parameter.values.tolist() == cells.tolist()
    assert want in str(found)
    assert len(json.loads(json.dumps(found.to_dict()))["parameters"][0]["values"]) == 8


def test_a_sparse_parameter():
    proto = holding(numpy_helper.from_array(np.ones(1), "t"))
    parts = numpy_helper.from_array(np.array([np.inf]), "s"), numpy_helper.from_array(np.array([3]))
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 5]))
    sparse = tabonnx.inspect(proto, values=True).to_dict()["parameters"][1]
    assert [sparse[key] for key in ("dtype", "shape", "bytes", "values")] == [
        "sparse<float64>",
        [2, 5],
        16,
        ["inf"],
    ]


def test_external_data_is_read_only_for_values(tmp_path):
    path, weights = tmp_path / "model.onnx", np.arange(500.0)
    proto = holding(numpy_helper.from_array(weights, "w"))
    onnx.save(proto, path, save_as_external_data=True, location="weights.bin")
    before = path.read_bytes()
    found = tabonnx.inspect(path, values=True)
    np.testing.assert_array_equal(found.parameters[0].values, weights)
    assert (found.valid, path.read_bytes()) == (True, before)

    (tmp_path / "weights.bin").unlink()
    found = tabonnx.inspect(path)
    assert (found.parameters[0].location, found.parameters[0].bytes) == ("weights.bin", 4000)
    assert "weights.bin" in found.problem
    with pytest.raises(tabonnx.ModelFileError, match="values of 'w'"):
        tabonnx.inspect(path, values=True)


def test_an_invalid_model_is_described_with_the_verdict(tmp_path):
    wrong = onnx.parser.parse_model(
        HEADER + "g (float[2] x, int64[2] n) => (float[2] y) {y = Add(x, n)}"
    )
    onnx.save(wrong, tmp_path / "wrong.onnx")
    for found in map(tabonnx.inspect, (wrong, tmp_path / "wrong.onnx")):
        assert (found.valid, found.operators) == (False, {"Add": 1})
        assert "Checker: not valid" in str(found)


def test_names_from_the_file_stay_text():
    proto = holding(numpy_helper.from_array(np.ones(1), "<b>t</b>\x1b[2J"))
    helper.set_model_props(proto, {"<i>": "<script>"})
    found = tabonnx.inspect(proto)
    page = found._repr_html_()
    assert "<table" in page and "&lt;b&gt;t" in page
    assert not any(tag in page for tag in ("<b>", "<i>", "<script>"))
    assert "\x1b" not in str(found)
