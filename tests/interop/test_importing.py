"""skl2onnx and onnxmltools are imported only to delegate, and may fail to import."""

import dataclasses
import subprocess
import sys

import pytest
from sklearn.preprocessing import StandardScaler

import tabonnx
from support import NUMBERS, parcels
from tabonnx.errors import Declined
from tabonnx.registry import converters

X, AMOUNT = parcels(50)


@pytest.fixture
def unimportable(monkeypatch):
    for name in [*sys.modules, "skl2onnx", "onnxmltools"]:
        if name.partition(".")[0] in ("skl2onnx", "onnxmltools"):
            monkeypatch.setitem(sys.modules, name, None)


def test_converting_imports_neither():
    script = """
import sys, pandas as pd, tabonnx
from sklearn.linear_model import Ridge
X = pd.DataFrame({"a": [1.0, 2, 4]})
tabonnx.convert(Ridge().fit(X, X.a), X), tabonnx.convert(lambda df: df * 2, X)
assert not {"skl2onnx", "onnxmltools"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_step_that_would_be_delegated_is_refused_with_the_cause(unimportable, monkeypatch):
    def decline(model, X):
        raise Declined("it has an option that is new.")

    ours = converters.converters_for(StandardScaler)[0]
    declining = [dataclasses.replace(ours, convert=decline)]
    monkeypatch.setattr("tabonnx.registry.walk.converters_for", lambda cls: declining)
    with pytest.raises(tabonnx.ConversionError, match=r"is new\. skl2onnx cannot be imported"):
        tabonnx.convert(StandardScaler().fit(X[NUMBERS]), X)


def test_a_booster_that_would_be_delegated_is_refused_with_the_cause(unimportable, monkeypatch):
    lightgbm = pytest.importorskip("lightgbm")
    monkeypatch.setattr("tabonnx_converters.lightgbm.objectives.LINKS", {})
    original = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1).fit(X[NUMBERS], AMOUNT)
    with pytest.raises(tabonnx.ConversionError, match="onnxmltools cannot be imported"):
        tabonnx.convert(original, X)


def test_what_is_made_for_skl2onnx_is_refused_with_the_cause(unimportable):
    with pytest.raises(tabonnx.ConversionError, match="skl2onnx cannot be imported"):
        tabonnx.infer_schema(X).initial_types()
    with pytest.raises(tabonnx.ConversionError, match="skl2onnx cannot be imported"):
        tabonnx.plug_into_skl2onnx().__enter__()
