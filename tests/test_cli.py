import copy
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from typer.testing import CliRunner

import tabonnx
from shipments import assert_scores, model, original, shipments
from tabonnx.batch.notation import Notation
from tabonnx.cli import app
from tabonnx.cli.rows import read_sample

ROWS = shipments()
DTYPES = ["--dtype", "zip code=str", "--dtype", f"day={ROWS.day.dtype}", "--gap", ""]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    joblib.dump(original(), "pipeline.joblib")
    model().save("model.onnx")
    ROWS.to_csv("rows.csv", index=False)
    ROWS.to_parquet("rows.parquet")


def run(line, *more, status=0):
    result = CliRunner().invoke(app, [*line.split(), *more], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(line, *more, status=0):
    return json.loads(run(line, *more, "--json", status=status).stdout)


@pytest.mark.parametrize("sample", [["rows.parquet"], ["rows.csv"], ["rows.csv", *DTYPES]])
def test_convert_then_score(sample):
    converted = as_json("convert pipeline.joblib -o new.onnx", *sample)
    assert [field["name"] for field in converted["inputs"]] == list(ROWS)[1:]
    assert "Scored 60 rows" in run("score new.onnx rows.csv -o scores.parquet --keep id").stdout
    assert_scores(pd.read_parquet("scores.parquet"), ROWS)


def test_a_pickle_of_a_model_that_was_fitted_on_an_array(tmp_path):
    array = np.random.default_rng(0).normal(size=(30, 3))
    ridge = Ridge().fit(array, array[:, 0])
    (tmp_path / "ridge.pkl").write_bytes(pickle.dumps(ridge))
    np.savetxt("array.csv", array, delimiter=",")
    assert "Same answers on 30 rows" in run("convert ridge.pkl array.csv -o ridge.onnx").stdout
    np.testing.assert_allclose(tabonnx.load("ridge.onnx").predict(array), ridge.predict(array))
    assert as_json("verify ridge.onnx ridge.pkl array.csv")["rows"] == 30


def test_a_skops_file_needs_its_unusual_types_trusted():
    skops.io.dump(original(), "pipeline.skops")
    line = "convert pipeline.skops rows.parquet -o new.onnx -m predict"
    trust = run(line, status=2).stderr.partition("add: ")[2].split()
    assert trust[0] == "--trust"
    assert as_json(line, *trust)["methods"] == ["predict"]


@pytest.mark.parametrize("command", ["convert", "verify"])
def test_the_help_says_that_a_pickle_runs_code(command):
    assert "runs code" in " ".join(run(f"{command} --help").stdout.split())


@pytest.mark.parametrize("data", ["rows.csv", "rows.parquet"])
def test_verify_exits_with_1_on_a_difference(data):
    assert "Same answers on 60 rows" in run(f"verify model.onnx pipeline.joblib {data}").stdout
    other = copy.deepcopy(original())
    other[-1].intercept_ += 0.01
    joblib.dump(other, "other.joblib")
    found = as_json(f"verify model.onnx other.joblib {data}", status=1)
    assert (found["ok"], found["differing_rows"]) == (False, list(range(60)))
    assert "LogisticRegression" in found["step"]


def test_verify_does_not_read_any_number_as_true():
    rows = pd.DataFrame({"flag": [True, False, True]})
    encoder = OneHotEncoder(handle_unknown="ignore").fit(rows)
    joblib.dump(encoder, "flag.joblib")
    tabonnx.convert(encoder, rows).save("flag.onnx")
    pd.DataFrame({"flag": [0, 1, 2]}).to_csv("flags.csv", index=False)
    error = as_json("verify flag.onnx flag.joblib flags.csv", status=2)
    assert (error["column"], error["row"]) == ("flag", 2)


def test_verify_adds_up_the_parts_of_a_file(monkeypatch):
    monkeypatch.setattr("tabonnx.cli.rows._ROWS_VERIFIED_AT_ONCE", 25)
    monkeypatch.setattr("tabonnx.cli.tally._MOST_ROWS_LISTED", 30)
    other = copy.deepcopy(original())
    other[-1].intercept_ += 0.01
    joblib.dump(other, "other.joblib")
    found = as_json("verify model.onnx other.joblib rows.csv", status=1)
    assert (found["rows"], found["differing"]) == (60, 60)
    assert found["differing_rows"] == list(range(30))


def test_score_as_json_with_rejects():
    ROWS.assign(units=ROWS.units.mask(ROWS.index == 3)).to_csv("rows.csv", sep="\t")
    error = as_json("score model.onnx rows.csv -o scores.csv", status=2)
    assert (error["error"], error["column"], error["row"]) == ("InputError", "units", 3)
    summary = as_json("score model.onnx rows.csv -o scores.csv --rejects bad.csv --separator tab")
    assert (summary["rows"], summary["rejected"]) == (59, 1)
    assert summary["columns"]["region"] == {"gaps": 3, "unseen": 0, "respelt": 0}


def test_inspect():
    assert "Checker: valid." in run("inspect model.onnx").stdout
    assert as_json("inspect model.onnx --values") == tabonnx.inspect(model(), values=True).to_dict()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect rows.csv", "not a whole ONNX file"),
        ("score absent.onnx rows.csv -o o.csv", "Cannot read absent.onnx"),
        ("score model.onnx rows.csv -o rows.csv", "it is the input"),
        ("score model.onnx rows.csv -o o.csv --device tpu", "Unknown device"),
        ("score model.onnx rows.csv -o o.csv --decimal x", "decimal mark"),
        ("score model.onnx rows.csv -o o.csv --date-format %Q", "date format"),
        ("score model.onnx rows.csv -o o.csv --max-rejects 1", "needs a rejects file"),
        ("convert rows.csv rows.parquet -o o.onnx", "not a whole joblib"),
        ("convert absent.pkl rows.csv -o o.onnx", "Cannot read absent.pkl"),
        ("convert pipeline.joblib rows.csv -o pipeline.joblib", "it is the input"),
        ("convert pipeline.joblib rows.csv -o o.onnx --dtype zip", "COLUMN=DTYPE"),
        ("convert pipeline.joblib rows.csv -o o.onnx --dtype region=int", "takes a number"),
        ("convert pipeline.joblib rows.csv -o o.onnx --import absent", "Cannot import absent"),
    ],
)
def test_an_error_is_one_message(line, message):
    result = run(line, status=2)
    assert result.stdout == ""
    assert result.stderr.startswith("Error: ") and result.stderr.count("\n") == 1
    assert message in result.stderr


@pytest.mark.skipif(os.name != "posix", reason="it needs a pseudo-terminal")
def test_parquet_is_scored_with_a_progress_bar_and_few_imports():
    import termios

    code = """
import atexit, sys, tabonnx.cli, tabonnx.progress
tabonnx.progress.SECONDS_BEFORE_SHOWN = 0
slow = {"sklearn", "scipy", "numba", "duckdb", "rich", "joblib", "polars", "dask"}
atexit.register(lambda: print("imported:", *sorted(slow & set(sys.modules))))
tabonnx.cli.main()"""
    command = [sys.executable, "-c", code, "score", "model.onnx", "rows.parquet", "-o", "o.parquet"]
    terminal, screen = os.openpty()
    termios.tcsetwinsize(screen, (24, 80))
    printed = subprocess.check_output(command, stderr=screen, text=True)
    shown = os.read(terminal, 4096).decode()
    os.close(terminal), os.close(screen)
    assert "Scoring: 100%" in shown
    assert printed.endswith("imported:\n")


def by_code(rows):
    return pd.DataFrame({"x": rows.x * 2, "b": (rows.branch == "007") | (rows.branch == "100")})


def target_encoded(rows):
    from category_encoders import TargetEncoder

    return make_pipeline(TargetEncoder(cols=["branch", "desk"]), Ridge()).fit(rows, rows.x)


def one_hot(rows):
    columns = make_column_transformer(
        (OneHotEncoder(), ["branch", "desk"]), remainder="passthrough"
    )
    return make_pipeline(columns, Ridge()).fit(rows, rows.x)


LABELS = [
    ["007", "012", "100"],
    ["1", "2"],
    [1, 2],
    ["1.10", "1.1"],
    ["True", "False"],
    ["NA", "EU"],
]


@pytest.mark.parametrize(
    ("fit", "labels"),
    [
        *((fit, labels) for fit in (target_encoded, one_hot) for labels in LABELS),
        (one_hot, list(pd.to_datetime(["2024-01-01", "2024-02-01"]))),
    ],
)
def test_a_sample_is_read_with_the_types_of_fitting(fit, labels):
    rows = pd.DataFrame({"branch": labels * 12, "desk": np.repeat(["4", "5"], 6 * len(labels))})
    fitted = fit(rows := rows.assign(x=np.arange(len(rows)) % 7))
    joblib.dump(fitted, "p.joblib")
    rows.to_csv("rows.csv", index=False)
    run("convert p.joblib rows.csv -o m.onnx")
    np.testing.assert_allclose(tabonnx.load("m.onnx").predict(rows), fitted.predict(rows))


@pytest.mark.parametrize("labels", [["007", "012"], ["100", "200"]])
def test_a_label_that_only_code_knows_is_read_as_text(labels):
    rows = pd.DataFrame({"branch": labels, "x": [1, 2]})
    rows.to_csv("rows.csv", index=False)
    steps = make_pipeline(FunctionTransformer(by_code), Ridge()).fit(rows, rows.x)
    sample = read_sample(Path("rows.csv"), steps, Notation(), [])
    assert sample.to_dict("list") == rows.to_dict("list")


def test_digits_that_the_original_takes_both_ways_need_a_dtype():
    rows = pd.DataFrame({"branch": ["007", "012"]})
    rows.to_csv("rows.csv", index=False)
    joblib.dump(FunctionTransformer().fit(rows), "p.joblib")
    assert "--dtype branch=" in run("convert p.joblib rows.csv -o m.onnx", status=2).stderr
    run("convert p.joblib rows.csv -o m.onnx --dtype branch=str")


def test_the_options_for_a_header_and_for_quotes():
    array = np.eye(2)
    tabonnx.convert(Ridge().fit(array, [1, 2]), array).save("m.onnx")
    Path("rows.csv").write_text("0,1\n1,1\n")
    assert "--no-header" in run("score m.onnx rows.csv -o o.csv", status=2).stderr
    assert as_json("score m.onnx rows.csv -o o.csv --no-header --no-quotes")["rows"] == 2
    assert as_json("score m.onnx rows.csv -o o.csv --header")["rows"] == 1
