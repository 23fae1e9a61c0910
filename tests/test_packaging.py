"""The built package works away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
USE = """
import importlib.resources, sys
import pandas, sklearn.linear_model, tabonnx, tabonnx_converters
for package in (tabonnx, tabonnx_converters):
    assert package.__file__.startswith(sys.argv[1])
    assert importlib.resources.files(package).joinpath("py.typed").is_file()
X = pandas.DataFrame({"x": [0.0, 1.0]})
tabonnx.convert(sklearn.linear_model.LinearRegression().fit(X, [1, 3]), X).save("m.onnx")
model = tabonnx.load("m.onnx")
print(model.predict({"x": 2})[0].round(6), model.metadata.steps[0].route)
"""


@pytest.mark.skipif(not shutil.which("uv"), reason="it builds with uv")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_converts_and_scores(source, tmp_path):
    if source == "wheel":
        subprocess.run(["uv", "build", "-q", "--wheel", "-o", tmp_path, ROOT], check=True)
        (requirement,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        requirement = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    site = tmp_path / "site"
    install = ["uv", "pip", "install", "-q", "--no-deps", "--python", sys.executable]
    subprocess.run([*install, "--target", site, requirement], check=True)
    environment = os.environ | {"PYTHONPATH": str(site)}
    printed = subprocess.check_output(
        [sys.executable, "-c", USE, site], cwd=tmp_path, env=environment
    )
    assert printed.split() == [b"5.0", b"tabonnx"]
