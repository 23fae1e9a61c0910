"""Measurements that need a process of their own: start-up time and peak memory."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

# The kernel's own figure for a child includes its parent's memory at the fork, so ask inside.
_MEMORY = """
def megabytes(field):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1024
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_megabytes: float
    printed: list[str]


def run_python(code: str, folder: str | Path, **environment: str) -> Run:
    """The code may call `megabytes("VmRSS")` for its memory now, and "VmHWM" for its peak."""
    script = f"{_MEMORY}\n{code}\nprint(megabytes('VmHWM'))"
    start = time.perf_counter()
    printed = subprocess.check_output(
        [sys.executable, "-W", "ignore", "-c", script],
        cwd=folder,
        env=os.environ | environment,
        text=True,
    )
    *words, peak = printed.split()
    return Run(time.perf_counter() - start, float(peak), words)
