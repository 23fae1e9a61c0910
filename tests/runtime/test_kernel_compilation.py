"""The tree kernel in a new process: on a plain processor, and with or without a disk cache."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

SCORE = """
from random_forests import probe_rows, random_forest, reference_scores
from tabonnx.runtime.kernel import CompiledForest, sweep, walk

forest = random_forest(0, n_trees=50)
X = probe_rows(forest, 1000)
for rows in X[:, :1], X:
    assert (CompiledForest(forest)(rows) == reference_scores(forest, rows)).all()
print(*(len(kernel.stats.cache_hits) for kernel in (walk._walk, sweep._sweep)))
"""

# Permissions would not stop a root user, so fail the probe with which Numba tries a folder.
NOTHING_IS_WRITABLE = """
import tempfile

def refuse(*args, **kwargs):
    raise PermissionError

tempfile.TemporaryFile = refuse
"""


def cache_hits(script, **environment):
    search_path = [str(Path(__file__).parents[1]), *sys.path]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(search_path), **environment}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_generic_code_is_right_and_is_cached(tmp_path):
    environment = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert cache_hits(SCORE, **environment) == ["0", "0"]
    assert cache_hits(SCORE, **environment) == ["1", "1"]


def test_works_without_a_cache_folder(tmp_path):
    assert cache_hits(NOTHING_IS_WRITABLE + SCORE, NUMBA_CACHE_DIR=str(tmp_path)) == ["0", "0"]
    assert not list(tmp_path.rglob("*.nbi"))
