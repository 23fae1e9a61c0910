"""All of this runs on the CPU. CUDA is only asked for where it is known to be absent."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from sklearn.linear_model import LogisticRegression

import tabonnx
from support import NUMBERS, classes_of, parcels
from tabonnx.runtime import devices
from tabonnx.runtime.sessions import Session

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
X, Y = parcels()
ORIGINAL = LogisticRegression().fit(X[NUMBERS], classes_of(Y))
PROTO = tabonnx.convert(ORIGINAL, X[NUMBERS]).proto

without_cuda = pytest.mark.skipif(
    CUDA in onnxruntime.get_available_providers(), reason="this onnxruntime has CUDA"
)


@pytest.mark.parametrize(
    ("device", "back"), [("cpu", "cpu"), ("cuda", "cuda:0"), ("cuda:3", "cuda:3")]
)
def test_a_device_maps_to_providers_and_back(device, back):
    assert tabonnx.device_of(tabonnx.providers_for(device)) == back


def test_cuda_keeps_full_float32_precision():
    assert tabonnx.providers_for("cuda:1") == [(CUDA, {"device_id": 1, "use_tf32": 0}), CPU]


def test_the_device_of_a_session_and_of_a_model():
    session = onnxruntime.InferenceSession(PROTO.SerializeToString(), providers=[CPU])
    assert tabonnx.device_of(session) == tabonnx.device_of(tabonnx.Model(PROTO)) == "cpu"


@pytest.mark.parametrize("device", [CPU, [CPU], [(CPU, {})]])
def test_explicit_providers(device):
    model = tabonnx.Model(PROTO, device=device)
    np.testing.assert_array_equal(model.predict(X), ORIGINAL.predict(X[NUMBERS]))


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "cpu:0", [], [3], None, 0])
def test_an_unknown_device_is_named(device):
    with pytest.raises(tabonnx.DeviceError, match="Unknown device"):
        tabonnx.Model(PROTO, device=device)


@without_cuda
@pytest.mark.parametrize("device", ["cuda", "cuda:1", [CUDA, CPU], ["CudaExecutionProvider"]])
def test_a_missing_provider_fails_the_load(device):
    with pytest.raises(tabonnx.DeviceError, match="not available"):
        tabonnx.Model(PROTO, device=device)


@without_cuda
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_session_that_fell_back_to_the_cpu_is_an_error():
    with pytest.raises(tabonnx.DeviceError, match=f"could not start {CUDA}"):
        Session(PROTO.SerializeToString(), ["predict"], [CUDA, CPU])


@pytest.mark.parametrize(
    "array", [np.arange(6.0).reshape(2, 3).T, np.arange(3, dtype=">i8"), np.array(True)]
)
def test_an_array_is_put_on_a_device(array):
    value = tabonnx.to_device(array, "cpu")
    assert (value.device_name(), value.shape()) == ("cpu", list(array.shape))
    np.testing.assert_array_equal(value.numpy(), array)


@without_cuda
def test_what_cannot_be_put_on_a_device():
    with pytest.raises(tabonnx.DeviceError, match="not available"):
        tabonnx.to_device(np.zeros(2), "cuda")
    with pytest.raises(tabonnx.DeviceError, match="Only numbers"):
        tabonnx.to_device(np.array(["a"]))


def test_the_libraries_of_cuda_are_loaded_once_and_only_for_it(monkeypatch):
    calls = []
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: calls.append(1))
    devices._load_cuda_libraries.cache_clear()
    for providers, count in (([CPU], 0), ([CUDA, CPU], 1), ([CUDA], 1)):
        devices.require_available(providers)
        assert len(calls) == count
    devices._load_cuda_libraries.cache_clear()


def test_the_empty_folder_that_an_uninstalled_build_leaves_is_explained():
    code = "import sys, types; sys.modules['onnxruntime'] = types.ModuleType(''); import tabonnx"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip uninstall onnxruntime onnxruntime-gpu" in run.stderr.splitlines()[-1]


def test_io_binding_gives_the_same_answers_from_several_threads():
    session = Session(PROTO.SerializeToString(), ["predict_proba", "predict"], [CPU])
    assert not session.binds
    session.binds = True
    batches = [X[NUMBERS][:n] for n in (1, 7, 400, 33)]
    feeds = [{name: rows[name].to_numpy(float) for name in NUMBERS} for rows in batches]
    with ThreadPoolExecutor(4) as pool:
        for rows, (probabilities, labels) in zip(batches, pool.map(session.run, feeds)):
            np.testing.assert_allclose(probabilities, ORIGINAL.predict_proba(rows), rtol=1e-9)
            np.testing.assert_array_equal(labels, ORIGINAL.predict(rows))
