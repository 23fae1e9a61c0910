"""The saved file gives the same answers away from onnxruntime's Python build."""

import json
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import showcase
from support import assert_equal, assert_same, bare_feed

JAVASCRIPT = Path(__file__).parent / "javascript"
ROWS = showcase.table(60, 2)[0]
ROWS.loc[::9, "depot"] = "annex"
NAMES = ["linear", "forest", "boosted", "traced"]


@cache
def converted(name):
    sample, originals = showcase.originals()
    columns = list(getattr(originals[name], "feature_names_in_", sample))
    return assert_same(originals[name], sample[columns], ROWS[columns])


@pytest.mark.parametrize("name", NAMES)
def test_the_reference_evaluator(name):
    model = converted(name)
    results = ReferenceEvaluator(model.proto).run(None, bare_feed(model.proto, ROWS))
    for got, want in zip(results, model.run(ROWS).values(), strict=True):
        assert_equal(got.astype(want.dtype), want)


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
@pytest.mark.skipif(
    not (JAVASCRIPT / "node_modules").exists(), reason="run `npm install` in tests/javascript"
)
@pytest.mark.parametrize("name", NAMES)
def test_onnxruntime_web(name, tmp_path):
    model = converted(name)
    model.save(tmp_path / "model.onnx")
    rows = ROWS.assign(sent=ROWS.sent.array.asi8).astype(object)
    (tmp_path / "rows.json").write_text(
        json.dumps(rows.where(rows.notna(), None).to_dict("records"))
    )
    command = ["node", JAVASCRIPT / "score.mjs", "model.onnx", "rows.json"]
    results = json.loads(subprocess.check_output(command, cwd=tmp_path))
    for output, want in model.run(ROWS).items():
        got = np.array(results[output], object).astype(
            np.uint8 if want.dtype == bool else want.dtype
        )
        assert_equal(got.astype(want.dtype).reshape(want.shape), want)
