"""Every file that a release saved opens in every later one. Fixtures are added, never changed."""

import pandas as pd
import pytest

import tabonnx
from showcase import RELEASED, as_frame
from support import assert_equal
from tabonnx.metadata import FORMAT_VERSION


def test_every_format_version_has_fixtures():
    assert {path.parent.name for path in RELEASED.glob("*/*.onnx")} == {
        f"format-{version + 1}" for version in range(FORMAT_VERSION)
    }


@pytest.mark.parametrize("engine", ["onnxruntime", "numba"])
@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/*.parquet")), ids=lambda path: path.stem)
def test_it_gives_the_answers_of_its_original(path, engine):
    name, method = path.stem.split(".")
    model = tabonnx.load(path.with_name(f"{name}.onnx"), engine=engine)
    rows = pd.read_parquet(RELEASED / "rows.parquet")
    assert_equal(as_frame(model.call(method, rows)), pd.read_parquet(path))
