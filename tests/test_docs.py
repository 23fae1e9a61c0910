"""The Python examples and the tabonnx commands of each page run as they stand, in order."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
COMMAND = "import subprocess, sys; subprocess.check_call([sys.executable, '-m', *{}])"


def script_of(page):
    parts = []
    for kind, block in re.findall(r"^```(python|sh)\n(.*?)^```", page, re.M | re.S):
        commands = [shlex.split(line) for line in re.findall(r"^tabonnx .*", block, re.M)]
        parts += [block] if kind == "python" else map(COMMAND.format, commands)
    return "\n".join(parts) if "```python" in page else None


PAGES = {
    page.name: script
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (script := script_of(page.read_text("utf-8")))
}


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path):
    if re.search(r"^(import|from) skl2onnx", PAGES[page], re.M):
        pytest.importorskip("skl2onnx", exc_type=ImportError)
    (tmp_path / "page.py").write_text(PAGES[page], "utf-8")
    run = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
