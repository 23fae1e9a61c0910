"""Whatever goes wrong, an earlier output stays as it was."""

import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

import tabonnx
from shipments import model, shipments
from tabonnx.runtime import files

EARLIER = b"yesterday's scores"
posix_only = pytest.mark.skipif(os.name != "posix", reason="it uses signals and resource limits")


@pytest.fixture
def job(tmp_path):
    model().save(tmp_path / "model.onnx")
    shipments(5_000).to_parquet(tmp_path / "in.parquet")
    (tmp_path / "out.csv").write_bytes(EARLIER)
    return tmp_path


def command(job, prelude, output="out.csv", **options):
    """`tabonnx score` in a new process, after `prelude`."""
    code = f"import tabonnx.cli\n{prelude}\ntabonnx.cli.main()"
    arguments = [sys.executable, "-c", code, "score", "model.onnx", "in.parquet", "-o", output]
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(arguments, cwd=job, text=True, **pipes, **options)


def others(job):
    return {path.name for path in job.iterdir()} - {"model.onnx", "in.parquet", "out.csv"}


STOP_MIDWAY = """
import time, tabonnx.batch.formats.base, tabonnx.batch.job
tabonnx.batch.formats.base._MOST_ROWS = 1_000
calls = []
def advance(*_):
    calls.append(1)
    if len(calls) == 3:
        print("midway", flush=True)
        while True:
            time.sleep(0.05)
tabonnx.batch.job.advance = advance
"""


@posix_only
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
def test_a_kill_midway(job, name):
    with command(job, STOP_MIDWAY) as process:
        assert process.stdout.readline() == "midway\n"
        (scratch,) = others(job)
        assert (job / scratch).stat().st_size > 0
        process.send_signal(getattr(signal, name))
        assert process.wait(60) != 0
    assert (job / "out.csv").read_bytes() == EARLIER
    assert others(job) == ({scratch} if name == "SIGKILL" else set())


@posix_only
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_write_that_fails(job, output):
    (job / output).write_bytes(EARLIER)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    with command(job, limit, output) as process:
        assert process.communicate() == ("", f"Error: Cannot write {output}: File too large.\n")
    assert process.returncode == 2
    assert (job / output).read_bytes() == EARLIER
    assert others(job) <= {output}


def test_a_bad_row_near_the_end(job, monkeypatch):
    monkeypatch.setattr(tabonnx.batch.formats.base, "_MOST_ROWS", 1_000)
    rows = shipments(5_000)
    rows.assign(units=rows.units.mask(rows.index == 4_990)).to_parquet(job / "in.parquet")
    with pytest.raises(tabonnx.InputError, match="column 'units', row 4990"):
        tabonnx.score_file(model(), job / "in.parquet", job / "out.csv")
    assert ((job / "out.csv").read_bytes(), others(job)) == (EARLIER, set())


@pytest.mark.parametrize("name", ["cut.parquet", "cut.csv.gz", "cut.arrow", "cut.jsonl.gz"])
def test_an_input_that_was_cut_short(job, name):
    rows, path = shipments(5_000).drop(columns="day").assign(day="2024-01-01"), job / name
    writers = {"parquet": rows.to_parquet, "csv": rows.to_csv, "arrow": rows.to_feather}
    writers["jsonl"] = lambda path: rows.to_json(path, orient="records", lines=True)
    writers[name.split(".")[1]](path)
    path.write_bytes(path.read_bytes()[:-2_000])
    with pytest.raises(tabonnx.DataFileError, match=f"Cannot read .*{name}"):
        tabonnx.score_file(model(), path, job / "out.csv")
    assert (job / "out.csv").read_bytes() == EARLIER


@posix_only
def test_the_input_is_never_written_over(job):
    source = job / "in.parquet"
    (job / "link.parquet").symlink_to(source)
    os.link(source, job / "twin.parquet")
    for name in ("in.parquet", "link.parquet", "twin.parquet"):
        with pytest.raises(tabonnx.DataFileError, match="it is the input"):
            tabonnx.score_file(model(), source, job / name)
        with pytest.raises(tabonnx.DataFileError, match="it is the input"):
            tabonnx.score_file(model(), source, job / "out.csv", rejects=job / name)
    assert len(pd.read_parquet(source).columns) == 7


@pytest.mark.parametrize(
    ("source", "destination", "rejects", "message"),
    [
        (".", "new.parquet", None, "inside the input folder"),
        ("in.parquet", "out.csv", "out.csv", "a file each"),
        ("in.parquet", "absent/out.csv", None, "folder does not exist"),
        ("in.parquet", "out.xlsx", None, "Cannot tell the format"),
        ("absent.csv", "out.csv", None, "No such file"),
    ],
)
def test_paths_that_cannot_work(job, source, destination, rejects, message):
    with pytest.raises(tabonnx.DataFileError, match=message):
        tabonnx.score_file(
            model(), job / source, job / destination, rejects=rejects and job / rejects
        )
    assert ((job / "out.csv").read_bytes(), others(job)) == (EARLIER, set())


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444, 0o666])
def test_a_file_that_is_replaced_keeps_its_permissions(job, mode):
    paths = [job / name for name in ("out.csv", "bad.csv", "model.onnx")]
    for path in paths:
        path.touch()
        os.utime(path, (0, 0))
        path.chmod(mode)
    tabonnx.score_file(model(), job / "in.parquet", paths[0], rejects=paths[1])
    model().save(paths[2])
    assert [path.stat().st_mode & 0o777 for path in paths] == [mode] * 3
    assert all(path.stat().st_mtime > 0 for path in paths)


@posix_only
def test_a_new_file_is_as_open_as_any_other_and_a_scratch_file_is_private(job):
    model().save(job / "new.onnx")
    assert (job / "new.onnx").stat().st_mode == (job / "out.csv").stat().st_mode
    with files.replacing(job / "out.csv") as scratch:
        assert scratch.stat().st_mode & 0o077 == 0


@posix_only
def test_the_constants_beside_a_private_model_are_private(job, monkeypatch):
    monkeypatch.setattr(files, "_MOST_BYTES_IN_ONE_MESSAGE", 0)
    monkeypatch.setattr(files, "_SMALLEST_TENSOR_HELD_APART", 8)
    (job / "model.onnx").chmod(0o600)
    model().save(job / "model.onnx")
    assert [path.stat().st_mode & 0o777 for path in job.glob("model.onnx*")] == [0o600] * 2
