"""JSON Lines: kept values do not change, and the output is JSON."""

import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import tabonnx
from tabonnx.batch.formats import json_files

KEPT = {
    "long beside a fraction": [2**53 + 1, 1.5, None],
    "beyond uint64": [10**30, -1, 2],
    "whole beside a fraction": [1, 1.5, 2.0],
    "mixed": ["1", 1, True],
    "objects": [{}, {"a": 1}, {"A": "NaN", "b": [1, "x"]}],
    "lists": [[], [2**53 + 1, 0.5], [[1]]],
    "text": ["Infinity", '"NaN"', "2024-01-01T00:00:00Z"],
}


@pytest.fixture(scope="module")
def logged():
    return tabonnx.convert(lambda rows: np.log(rows[["x"]]), pd.DataFrame({"x": [1.0, 2.0]}))


def write(folder, **columns):
    records = (dict(zip(columns, cells)) for cells in zip(*columns.values()))
    (folder / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    return folder / "in.jsonl"


def read(path, key):
    lines = path.read_text().splitlines()
    return [json.loads(line, parse_constant=pytest.fail)[key] for line in lines]


def test_kept_values_come_out_as_they_went_in(logged, tmp_path):
    source, output = write(tmp_path, x=[1, "bad", 2], **KEPT), tmp_path / "out.jsonl"
    tabonnx.score_file(logged, source, output, keep=KEPT, rejects=tmp_path / "bad.jsonl")
    assert repr({key: read(output, key) for key in KEPT}) == repr(
        {k: v[::2] for k, v in KEPT.items()}
    )
    tabonnx.score_file(logged, write(tmp_path, x=[1, 2, 3], **KEPT), output, keep=KEPT)
    assert repr({key: read(output, key) for key in KEPT}) == repr(KEPT)


def test_numbers_that_no_one_type_holds_are_text_in_parquet(logged, tmp_path):
    tabonnx.score_file(logged, write(tmp_path, x=[1, 2, 3], **KEPT), tmp_path / "o.pq", keep=KEPT)
    got = pq.read_table(tmp_path / "o.pq").to_pydict()
    assert got["long beside a fraction"] == ["9007199254740993", "1.5", None]
    assert got["beyond uint64"] == [str(10**30), "-1", "2"]
    assert got["whole beside a fraction"] == [1, 1.5, 2]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_what_is_not_finite_is_still_json(logged, suffix, tmp_path):
    columns = {"x": [0, np.inf, -1], "k": [[np.nan], [-np.inf], [1.0]], "t": ["NaN"] * 3}
    write(tmp_path, **columns)
    pd.DataFrame(columns).to_parquet(tmp_path / "in.parquet")
    output = tmp_path / "out.jsonl"
    tabonnx.score_file(logged, tmp_path / f"in.{suffix}", output, keep=["k", "t"])
    assert read(output, "x") == ["-inf", "inf", None]
    assert (read(output, "k"), read(output, "t")) == ([[None], ["-inf"], [1]], ["NaN"] * 3)


def test_a_key_in_another_case_is_not_a_gap(logged, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"x": 1}\n{"X": 2}\n')
    with pytest.raises(tabonnx.DataFileError, match="the key 'X' for 'x'"):
        tabonnx.score_file(logged, tmp_path / "in.jsonl", tmp_path / "o.csv")
    assert tabonnx.score_file(logged, write(tmp_path, x=[1], X=[2]), tmp_path / "o.csv").rows == 1


def test_the_types_of_a_file_are_those_of_its_blocks_together(logged, tmp_path, monkeypatch):
    columns = {"a": [1, -1, None], "b": [None, 1, 0.5], "c": [{"p": [1]}, {"q": 1}, {"p": []}]}
    source, tables = write(tmp_path, x=[1, 2, 3], d=[1, "x", 2], **columns), []
    for size in (1 << 20, 1):
        monkeypatch.setattr(json_files, "_BLOCK_CHARACTERS", size)
        tabonnx.score_file(logged, source, tmp_path / "o.pq", keep=list("abcd"))
        tables.append(pq.read_table(tmp_path / "o.pq"))
    assert tables[0] == tables[1]
    assert tables[1].select(["a", "b"]).to_pydict() == {k: columns[k] for k in "ab"}


@pytest.mark.parametrize("indent", [None, 2])
def test_records_in_one_array(logged, indent, tmp_path, monkeypatch):
    monkeypatch.setattr(json_files, "_BLOCK_CHARACTERS", 100)
    records = [{"x": 1, "note": f"{i}}}, {{]\n"} for i in range(30)]
    source, output = tmp_path / "in.json", tmp_path / "out.jsonl"
    source.write_text(content := json.dumps(records, indent=indent))
    tabonnx.score_file(logged, source, output, keep="note")
    assert read(output, "note") == [record["note"] for record in records]
    for broken in (content[:-1], content[:-9], content.replace('"x"', "x", 5), f"{content} 1"):
        source.write_text(broken)
        with pytest.raises(tabonnx.DataFileError, match="cut short"):
            tabonnx.score_file(logged, source, output)


def test_a_bare_nan_is_a_gap_in_text_and_a_list_is_no_text(tmp_path):
    filled = tabonnx.convert(lambda rows: rows.fillna("gap"), pd.DataFrame({"k": ["a", None]}))
    output = tmp_path / "out.jsonl"
    tabonnx.score_file(filled, write(tmp_path, k=["NaN", np.nan, 7]), output)
    assert read(output, "k") == ["NaN", "gap", "7"]
    with pytest.raises(tabonnx.DataFileError, match="'k' holds objects or lists"):
        tabonnx.score_file(filled, write(tmp_path, k=[["a", "b"]]), output)


def test_a_code_fence_and_a_comment_are_empty_rows(logged, tmp_path):
    (tmp_path / "in.jsonl").write_text('```jsonl\n// exported today\n{"x": 1}\n```\n')
    summary = tabonnx.score_file(logged, tmp_path / "in.jsonl", tmp_path / "o.csv")
    assert (summary.rows, summary.empty_rows) == (1, 3)
