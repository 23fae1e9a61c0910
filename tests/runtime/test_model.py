import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tabonnx
from support import LABELS, NUMBERS, classes_of, parcels

X, Y = parcels(gaps=0.1)


def fitted(last):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), LABELS),
    )
    return make_pipeline(columns, last).fit(X, classes_of(Y, ["a", "b", "c"]))


FOREST = fitted(RandomForestClassifier(10, min_samples_leaf=2, random_state=0))
MODEL = tabonnx.convert(FOREST, X)


def python(code, *arguments, **environment):
    inherited = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, env=inherited | environment, text=True).strip()


@pytest.mark.parametrize(
    "original",
    [FOREST, fitted(HistGradientBoostingClassifier(max_iter=9)), fitted(LogisticRegression())],
)
def test_an_answer_does_not_depend_on_engine_threads_or_batch(original):
    proto = tabonnx.convert(original, X).proto
    many = pd.concat([X] * 240)
    want = tabonnx.Model(proto, engine="onnxruntime", threads=1).predict_proba(X)
    for engine in ("auto", "onnxruntime", "numba"):
        model = tabonnx.Model(proto, engine=engine, threads=3)
        np.testing.assert_array_equal(model.predict_proba(many), np.tile(want, (240, 1)))
        for rows in (1, 2, 7, 65):
            np.testing.assert_array_equal(model.predict_proba(X.tail(rows)), want[-rows:])


def test_the_same_model_gives_the_same_bytes(tmp_path):
    MODEL.save(tmp_path / "first.onnx")
    (tmp_path / "job.pkl").write_bytes(pickle.dumps((FOREST, X.tail(50))))
    code = "import pickle, sys, tabonnx; job = pickle.load(open(sys.argv[1], 'rb'));"
    python(code + "tabonnx.convert(*job).save(sys.argv[2])", tmp_path / "job.pkl", tmp_path / "b")
    assert (tmp_path / "b").read_bytes() == (tmp_path / "first.onnx").read_bytes()


def test_the_file_contract():
    proto = MODEL.proto
    assert proto.ir_version == 10
    assert {o.domain: o.version for o in proto.opset_import} == {"": 21, "ai.onnx.ml": 5}
    assert [port.name for port in proto.graph.input] == list(X)
    assert list(MODEL.run(X)) == ["predict", "predict_proba"]
    (entry,) = proto.metadata_props
    assert json.loads(entry.value)["format"] == 2


def test_only_converted_methods_exist():
    assert not hasattr(MODEL, "transform")
    with pytest.raises(tabonnx.TabonnxError, match="It has: predict, predict_proba"):
        MODEL.transform(X)


def test_pickling():
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(MODEL)).predict(X), FOREST.predict(X))


@pytest.mark.parametrize("setting", [{"engine": "fast"}, {"threads": 0}, {"device": "abacus"}])
def test_bad_settings_are_named(setting, tmp_path):
    MODEL.save(tmp_path / "model.onnx")
    with pytest.raises(tabonnx.TabonnxError, match=next(iter(setting))):
        tabonnx.load(tmp_path / "model.onnx", **setting)


def test_scoring_a_few_rows_imports_no_training_library_and_no_compiler(tmp_path):
    MODEL.save(tmp_path / "model.onnx")
    code = f"""
import sys, tabonnx
label = tabonnx.load(sys.argv[1]).predict({X.dropna().iloc[0].to_dict()})[0]
print(label, *sorted({{"sklearn", "skl2onnx", "onnxmltools", "numba"}} & set(sys.modules)))"""
    assert python(code, tmp_path / "model.onnx") == FOREST.predict(X.dropna())[0]


def test_telemetry_is_off_unless_the_user_chose():
    # The child stops before onnxruntime starts, so no test run ever has telemetry on.
    code = """
import os, sys
class Spy:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
            os._exit(0)
sys.meta_path.insert(0, Spy())
import tabonnx"""
    assert python(code) == "1"
    assert python(code, ORT_DISABLE_TELEMETRY="0") == "0"
