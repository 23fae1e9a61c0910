import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import tabonnx
from support import LABELS, parcels
from tabonnx.runtime.threads import spread

X, Y = parcels(gaps=0.1)
ORIGINAL = make_pipeline(
    make_column_transformer((OrdinalEncoder(), LABELS), remainder="passthrough"),
    HistGradientBoostingRegressor(max_iter=10),
).fit(X, Y)
PROTO = tabonnx.convert(ORIGINAL, X).proto
MANY = pd.concat([X] * 50)


@pytest.mark.parametrize("engine", ["auto", "onnxruntime", "numba"])
def test_eight_threads_share_a_model_from_its_first_call(engine):
    model = tabonnx.Model(PROTO, engine=engine, threads=2)
    batches = [MANY[i : i + size] for i in range(12) for size in (1, 30, 3000, 19_000)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model.predict, batches))
    for batch, result in zip(batches, results):
        np.testing.assert_allclose(result, ORIGINAL.predict(batch), rtol=1e-12)


def test_the_first_task_to_fail_is_reported_though_a_later_one_fails_sooner():
    later_has_failed = threading.Event()

    def fail(task):
        if task == 0:
            assert later_has_failed.wait(60)
        later_has_failed.set()
        raise ValueError(task)

    with pytest.raises(ValueError, match="0"):
        spread(fail, range(9), threads=2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("engine", ["onnxruntime", "numba"])
def test_a_forked_child_can_score_and_drop_the_model(engine):
    held = [tabonnx.Model(PROTO, engine=engine, threads=4)]
    want = held[0].predict(MANY)

    def child():
        same = (held[0].predict(MANY) == want).all()
        same &= (pickle.loads(pickle.dumps(held.pop())).predict(MANY) == want).all()
        sys.exit(0 if same else 1)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0


STEADY = """
import json, sys, tabonnx
def held():
    return int(open("/proc/self/statm").read().split()[5]) * 4096
model, records = tabonnx.load(sys.argv[1]), json.load(sys.stdin)
for record in records * 5:
    model.predict(record)
before = held()
for call in range(int(sys.argv[2])):
    model.predict(records[call % len(records)])
print(held() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_memory_is_steady_over_many_calls(tmp_path):
    """In a process of its own. TABONNX_CALLS=1000000 makes this the long run."""
    tabonnx.Model(PROTO).save(path := tmp_path / "model.onnx")
    command = [sys.executable, "-c", STEADY, path, os.environ.get("TABONNX_CALLS", "50000")]
    growth = subprocess.check_output(command, input=X.to_json(orient="records"), text=True)
    assert int(growth) < 1_000_000
