"""The default number of threads, with cgroups laid out in a folder as Linux shows them."""

import os

import pytest

from tabonnx.runtime import threads

V1 = "3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n0::/\n"


def v1(quota, folder="cpu"):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/\n", {"cpu.max": "200000 100000"}, 2),
        ("0::/\n", {"cpu.max": "250000 100000"}, 3),
        ("0::/\n", {"cpu.max": "1000 100000"}, 1),
        ("0::/\n", {"cpu.max": "max 100000"}, 64),
        ("0::/\n", {"cpu.max": "9900000 100000"}, 64),
        ("0::/pod/job\n", {"pod/cpu.max": "200000 50000", "pod/job/cpu.max": "max 100000"}, 4),
        ("0::/pod/job\n", {"pod/cpu.max": "200000 50000", "pod/job/cpu.max": "50000 50000"}, 1),
        (V1, v1(300_000), 3),  # a container has its own cgroup mounted as the root
        (V1, v1(-1) | v1(500_000, "cpu/docker/abc"), 5),
        (V1, v1(-1), 64),
        (None, {}, 64),
    ],
)
def test_the_default_respects_a_cpu_quota(own, files, cores, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    if own:
        (tmp_path / "own").write_text(own)
    monkeypatch.setattr(threads, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(threads, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    assert threads.available_cores() == cores
