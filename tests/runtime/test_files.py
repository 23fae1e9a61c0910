"""Files that are damaged, foreign, too new or too large."""

import json
import os
import pickle

import numpy as np
import onnx
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.preprocessing import FunctionTransformer

import tabonnx
from fuzz_files import fuzz
from support import NUMBERS, parcels
from tabonnx import ModelFileError, graph, metadata
from tabonnx.runtime import files

X, Y = parcels(gaps=0.1)
X = X[NUMBERS]
MODEL = tabonnx.convert(RandomForestRegressor(3, random_state=0).fit(X, Y), X)
CONTENT = MODEL.proto.SerializeToString()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def with_metadata(**changes):
    proto = onnx.load_from_string(CONTENT)
    entry = proto.metadata_props[0]
    entry.value = json.dumps(json.loads(entry.value) | changes)
    return proto.SerializeToString()


def trees_of(proto):
    (node,) = (node for node in proto.graph.node if node.op_type == "TreeEnsemble")
    return {attribute.name: attribute for attribute in node.attribute}


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (b"", "not a whole"),
        (CONTENT[: len(CONTENT) // 2], "not a whole"),
        (CONTENT[:-9], "not a whole"),
        (pickle.dumps(print), "not a whole"),
        (b"price,weight\n1,2\n", "not a whole"),
        (with_metadata(format=99), "format version 99.*Upgrade"),
        (with_metadata(inputs="price"), "metadata is damaged"),
        (with_metadata(inputs=[]), "damaged"),
        (with_metadata(methods={"predict": {"container": "vector", "tensors": ["x"]}}), "damaged"),
        (CONTENT.replace(b'{"format"', b'["format"'), "metadata is damaged"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_named(content, told, path):
    path.write_bytes(content)
    with pytest.raises(ModelFileError, match=rf"model\.onnx.*{told}"):
        tabonnx.load(path)


def test_an_absent_file_is_named(path):
    with pytest.raises(ModelFileError, match=r"model\.onnx: No such file"):
        tabonnx.load(path)


def test_metadata_past_the_limit(path, monkeypatch):
    MODEL.save(path)
    monkeypatch.setattr(metadata, "MOST_CHARACTERS", 100)
    with pytest.raises(ModelFileError, match="over 100"):
        tabonnx.load(path)
    with pytest.raises(tabonnx.ConversionError, match="over 100"):
        tabonnx.convert(FunctionTransformer(), X)


def test_load_notices_other_answers(path):
    proto = onnx.load_from_string(CONTENT)
    weights = trees_of(proto)["leaf_weights"].t
    weights.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weights) * 1.001))
    onnx.save(proto, path)
    with pytest.raises(ModelFileError, match="test rows stored in it"):
        tabonnx.load(path)


def test_the_stored_rows_are_not_the_users():
    rows = set(zip(*MODEL.metadata.known_rows.values()))
    assert len(rows) == 4
    assert not rows & set(X.itertuples(index=False))


@pytest.mark.parametrize("number", [-1, 0, 10**6, 2**40])
@pytest.mark.parametrize(
    "name",
    ["nodes_truenodeids", "nodes_falsenodeids", "nodes_featureids", "tree_roots", "leaf_targetids"],
)
def test_tree_arrays_are_checked_before_the_kernel_reads_them(name, number):
    proto = onnx.load_from_string(CONTENT)
    trees_of(proto)[name].ints[1] = number
    if number == 0 and name in ("nodes_featureids", "leaf_targetids"):
        assert tabonnx.Model(proto, engine="numba").predict(X).shape == (len(X),)
    else:
        with pytest.raises(ModelFileError, match="trees"):
            tabonnx.Model(proto, engine="numba").predict(X)


def test_a_failed_save_leaves_the_earlier_file(path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ModelFileError, match="No space left"):
        MODEL.save(path)
    assert [(p.name, p.read_bytes()) for p in path.parent.iterdir()] == [(path.name, b"earlier")]


def model_with_table(size, step=1.0):
    """TABONNX_TABLE_ROWS=290000000 makes the next test's model a real 2.3 GB."""

    class Table:
        def transform(self, X):
            return np.nan_to_num(X.to_numpy()).clip(0, size - 1).astype(int) * step

    @tabonnx.converter(Table)
    def convert(_, X):
        position = graph.clip(X.as_float().columns[0].fill(0).value, 0, size - 1).astype("int64")
        return [graph.take(np.arange(size) * step, position)]

    return tabonnx.convert(Table(), X[["price"]])


def test_large_constants_are_saved_beside_the_model(path, monkeypatch):
    size = int(os.environ.get("TABONNX_TABLE_ROWS", 20_000))
    monkeypatch.setattr(files, "_MOST_BYTES_IN_ONE_MESSAGE", size)
    for step in (1.0, 2.0):
        model_with_table(size, step).save(path)
        (data,) = path.parent.glob("*.data")
        assert data.stat().st_size == 8 * size > 20 * path.stat().st_size
    model = pickle.loads(pickle.dumps(tabonnx.load(path)))
    assert model.transform({"price": 1e12}).item() == 2.0 * (size - 1)
    data.unlink()
    with pytest.raises(ModelFileError, match=r"model\.onnx"):
        tabonnx.load(path)


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_external_data_outside_the_folder_is_refused(way, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_MOST_BYTES_IN_ONE_MESSAGE", 1000)
    path = tmp_path / "inner" / "model.onnx"
    path.parent.mkdir()
    model_with_table(20_000).save(path)
    (data,) = path.parent.glob("*.data")
    outside = data.rename(tmp_path / "outside.data")
    (path.parent / "link.data").symlink_to(outside)
    location = {"relative": "../outside.data", "absolute": str(outside), "link": "link.data"}[way]
    proto = onnx.load(path, load_external_data=False)
    next(t for t in proto.graph.initializer if t.external_data).external_data[0].value = location
    path.write_bytes(proto.SerializeToString())
    with pytest.raises(ModelFileError, match=r"model\.onnx"):
        tabonnx.load(path)


def test_mutated_files_give_an_answer_or_our_error(tmp_path):
    outcomes = fuzz(range(150), tmp_path)
    assert set(outcomes) == {"answered", "refused"}
