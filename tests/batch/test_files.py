"""Formats, kept columns, the summary and rejected rows."""

import datetime
import decimal
import json

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tabonnx
from shipments import SCORES, assert_scores, model, original, shipments
from tabonnx.batch.formats import base

ROWS = shipments(700)
NUMBERS = ROWS[["price", "units"]].fillna(1)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(base, "_MOST_ROWS", 256)


def write(rows, path):
    suffixes = [suffix.lower() for suffix in path.suffixes]
    if ".parquet" in suffixes:
        rows.to_parquet(path, row_group_size=300)
    elif ".arrow" in suffixes:
        rows.to_feather(path, chunksize=100)
    elif ".arrows" in suffixes:
        polars.from_pandas(rows).write_ipc_stream(path)
    else:
        text = rows.to_csv(index=False, sep="\t" if ".tsv" in suffixes else ",")
        if ".jsonl" in suffixes:
            text = rows.to_json(orient="records", lines=True, date_format="iso")
        with pa.output_stream(path) as file:
            file.write(text.encode())
    return path


def read(path):
    if path.suffix in (".parquet", ".arrow"):
        return (pd.read_parquet if path.suffix == ".parquet" else pd.read_feather)(path)
    if path.suffix == ".arrows":
        return pa.ipc.open_stream(path).read_pandas()
    with pa.input_stream(path) as file:
        if ".jsonl" in path.suffixes:
            return pd.DataFrame(map(json.loads, file.read().splitlines()))
        separator = "\t" if ".tsv" in path.suffixes else ","
        return pd.read_csv(file, sep=separator, dtype={"id": str})


FORMATS = ["csv", "tsv", "csv.gz", "csv.bz2", "csv.zst", "parquet", "arrow", "arrows", "jsonl"]
FORMATS += ["jsonl.gz"]


@pytest.mark.parametrize(("source", "destination"), list(zip(FORMATS, FORMATS[3:] + FORMATS[:3])))
@pytest.mark.parametrize("threads", [1, 2])
def test_every_format_is_read_and_written_in_order(source, destination, threads, tmp_path):
    source, destination = write(ROWS, tmp_path / f"in.{source}"), tmp_path / f"out.{destination}"
    threaded = tabonnx.Model(model().proto, threads=threads)
    summary = tabonnx.score_file(threaded, source, destination, keep="id")
    got = read(destination)
    assert list(got) == ["id", *SCORES]
    assert got["id"].tolist() == ROWS["id"].tolist()
    assert_scores(got, ROWS)
    assert (summary.rows, summary.rejected) == (700, 0)
    assert {name: counts.gaps for name, counts in summary.columns.items()} == dict(
        ROWS.drop(columns="id").isna().sum()
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet", "arrow"])
def test_a_file_of_no_rows_gives_the_columns(suffix, tmp_path):
    tabonnx.score_file(model(), write(ROWS[:0], tmp_path / f"in.{suffix}"), tmp_path / "out.csv")
    assert (list(read(tmp_path / "out.csv")), len(read(tmp_path / "out.csv"))) == (SCORES, 0)


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "_SUCCESS").touch()
    for i in range(14):
        ROWS[i * 50 : i * 50 + 50].to_parquet(tmp_path / "in" / f"part.{i}.parquet")
    tabonnx.score_file(model(), tmp_path / "in", tmp_path / "out.parquet")
    assert_scores(read(tmp_path / "out.parquet"), ROWS)


def test_partition_folders_are_columns_and_stay_text(tmp_path):
    pq.write_to_dataset(pa.table(ROWS), tmp_path / "in", partition_cols=["zip code", "region"])
    tabonnx.score_file(model(), tmp_path / "in", tmp_path / "out.parquet", keep=["id", "zip code"])
    got = read(tmp_path / "out.parquet").sort_values("id")
    assert got["zip code"].tolist() == ROWS["zip code"].tolist()
    assert_scores(got, ROWS)


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_kept_columns_keep_their_types(suffix, tmp_path):
    kept = pd.DataFrame(
        {
            "big": pd.array([2**62 + 1, None] * 350, "Int64"),
            "small": np.arange(700, dtype="float32"),
            "grade": pd.Categorical(["b"] * 600 + ["a"] * 100, ["b", "a"], ordered=True),
            "at": pd.date_range("2024-03-01", periods=700, freq="h", tz="Europe/Paris"),
            "on": datetime.date(2024, 2, 29),
            "cost": decimal.Decimal("1.10"),
            "tags": [["x", "y"]] * 700,
        }
    )
    source, destination = write(ROWS.join(kept), tmp_path / f"in.{suffix}"), f"out.{suffix}"
    names = [*kept, "region", "units"]
    tabonnx.score_file(model(), source, tmp_path / destination, keep=names)
    pd.testing.assert_frame_equal(read(tmp_path / destination)[names], read(source)[names])


def test_a_dictionary_that_changes_between_files_is_written_to_arrow(tmp_path):
    (tmp_path / "in").mkdir()
    for name in "ab":
        ROWS[:5].assign(site=pd.Categorical([name] * 5)).to_parquet(tmp_path / "in" / name)
    tabonnx.score_file(model(), tmp_path / "in", tmp_path / "out.arrow", keep="site")
    assert read(tmp_path / "out.arrow")["site"].tolist() == list("aaaaabbbbb")


def test_kept_text_cells_are_not_reinterpreted(tmp_path):
    cells = ["1.50", "NA", "", None, " 007", 'say "hi"\nthere']
    rows = pa.table(ROWS[:6]).append_column("note", pa.array(cells))
    pyarrow.csv.write_csv(rows, tmp_path / "in.csv")
    tabonnx.score_file(model(), tmp_path / "in.csv", tmp_path / "out.parquet", keep="note")
    assert pq.read_table(tmp_path / "out.parquet")["note"].to_pylist() == cells


def test_kept_json_values_come_out_as_they_went_in(tmp_path):
    records = json.loads(ROWS.to_json(orient="records", date_format="iso"))
    for i, record in enumerate(records):
        record |= {"it's/~": "2024-01-01", "n": 2**63 + i, "o": {"a": [i]}, "x": i + (i == 699) / 2}
    records[-1]["late"] = True
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    keep = ["it's/~", "n", "o", "x", "late"]
    tabonnx.score_file(model(), tmp_path / "in.jsonl", tmp_path / "out.jsonl", keep=keep)
    got = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [[r[k] for k in keep] for r in got] == [[r.get(k) for k in keep] for r in records]


def test_unneeded_parquet_columns_are_not_read(tmp_path):
    source = write(ROWS, tmp_path / "in.parquet")
    content = bytearray(source.read_bytes())
    start = pq.read_metadata(source).row_group(0).column(0).dictionary_page_offset
    content[start : start + 200] = b"\xff" * 200
    source.write_bytes(content)
    assert tabonnx.score_file(model(), source, tmp_path / "out.csv").rows == 700
    with pytest.raises(tabonnx.DataFileError, match=r"Cannot read .*in\.parquet"):
        tabonnx.score_file(model(), source, tmp_path / "out.csv", keep="id")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "arrow", "jsonl"])
def test_the_summary_counts_unseen_labels(suffix, tmp_path):
    rows = ROWS.assign(region=ROWS.region.mask(ROWS.index % 100 == 1, "Mars"))
    summary = tabonnx.score_file(
        model(), write(rows, tmp_path / f"in.{suffix}"), tmp_path / "o.csv"
    )
    unseen = {name: counts.unseen for name, counts in summary.columns.items()}
    assert (unseen["region"], unseen["zip code"], unseen["price"]) == (7, 0, None)
    assert "Scored 700 rows" in str(summary)
    assert summary.to_dict()["rows_per_second"] > 0


def spoilt():
    rows = ROWS.astype({"units": "str", "price": "str"}).mask(ROWS.isna())
    rows.loc[300, "price"], rows.loc[301, "units"], rows.loc[650, "price"] = "abc", None, "inf"
    return rows


@pytest.mark.parametrize(("suffix", "place"), [("csv", "line 302"), ("jsonl", "line 301")])
def test_a_bad_cell_is_reported_with_its_place(suffix, place, tmp_path):
    with pytest.raises(tabonnx.InputError, match=f"takes a number.*{place} of") as caught:
        tabonnx.score_file(model(), write(spoilt(), tmp_path / f"in.{suffix}"), tmp_path / "o.csv")
    assert (caught.value.column, caught.value.row, caught.value.value) == ("price", 300, "abc")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "arrow", "arrows", "jsonl"])
def test_rejected_rows_go_to_their_own_file(suffix, tmp_path):
    source, rejects = write(spoilt(), tmp_path / f"in.{suffix}"), tmp_path / "bad.parquet"
    summary = tabonnx.score_file(model(), source, tmp_path / "o.csv", keep="id", rejects=rejects)
    assert (summary.rows, summary.rejected) == (697, 3)
    got, bad = read(tmp_path / "o.csv"), read(rejects)
    assert_scores(got, ROWS.drop([300, 301, 650]))
    assert sorted([*got["id"], *bad["id"]]) == ROWS["id"].tolist()
    assert bad["rejected_row"].tolist() == [300, 301, 650]
    assert bad["rejected_column"].tolist() == ["price", "units", "price"]
    assert bad["rejected_value"].fillna("gap").tolist() == ["abc", "gap", "inf"]
    assert "infinite" in bad["rejected_reason"][2]


def test_every_cell_that_the_model_cannot_be_fed_is_rejected(tmp_path):
    counts = pd.DataFrame({"n": [1, 2, 3]})
    encoder = tabonnx.convert(
        OneHotEncoder(sparse_output=False).fit(counts), counts, schema={"n": int}
    )
    cells = np.random.default_rng(0).choice([1, 2, 3, 9, 0.5, 1.5, 2.5, 1e30], 600)
    pd.DataFrame({"n": cells}).to_parquet(tmp_path / "in.parquet")
    paths = tmp_path / "in.parquet", tmp_path / "out.csv"
    tabonnx.score_file(encoder, *paths, rejects=tmp_path / "bad.csv")
    good = np.isin(cells, [1, 2, 3])
    assert read(tmp_path / "bad.csv")["rejected_row"].tolist() == np.flatnonzero(~good).tolist()
    np.testing.assert_array_equal(read(paths[1]), cells[good, None] == [1, 2, 3])


def test_a_limit_on_rejects(tmp_path):
    paths = write(spoilt(), tmp_path / "in.csv"), tmp_path / "out.csv"
    with pytest.raises(tabonnx.InputError, match=r"More than 2 rows.*row 650"):
        tabonnx.score_file(model(), *paths, rejects=tmp_path / "bad.csv", max_rejects=2)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_a_line_that_is_not_json_is_rejected_and_a_missing_key_is_a_gap(tmp_path):
    lines = (
        write(ROWS[:6], tmp_path / "in.jsonl").read_text().replace('"price":null,', "").split("\n")
    )
    (tmp_path / "in.jsonl").write_text("\n".join([*lines[:2], "{oops", " ", "[1]", *lines[2:]]))
    paths = tmp_path / "in.jsonl", tmp_path / "out.csv"
    summary = tabonnx.score_file(model(), *paths, rejects=tmp_path / "bad.csv")
    assert_scores(read(paths[1]), ROWS[:6])
    assert read(tmp_path / "bad.csv")["rejected_value"].tolist() == ["{oops", "[1]"]
    assert summary.empty_rows == 1


def test_other_methods_on_request(tmp_path):
    paths = write(ROWS, tmp_path / "in.parquet"), tmp_path / "out.parquet"
    tabonnx.score_file(model(), *paths, methods="decision_function")
    np.testing.assert_allclose(read(paths[1])["decision"], original().decision_function(ROWS))
    with pytest.raises(tabonnx.MethodError, match="no transform"):
        tabonnx.score_file(model(), *paths, methods="transform")


def test_a_transformer_names_its_own_columns(tmp_path):
    steps = (StandardScaler(), ["price"]), ("passthrough", ["region", "day"])
    columns = make_column_transformer(*steps, verbose_feature_names_out=False)
    columns.set_output(transform="pandas").fit(ROWS)
    paths = write(ROWS, tmp_path / "in.parquet"), tmp_path / "out.parquet"
    tabonnx.score_file(converted := tabonnx.convert(columns, ROWS), *paths)
    pd.testing.assert_frame_equal(read(paths[1]), columns.transform(ROWS), rtol=1e-9)
    with pytest.raises(tabonnx.TabonnxError, match="Cannot keep 'day'"):
        tabonnx.score_file(converted, *paths, keep="day")


def test_several_targets(tmp_path):
    targets = np.column_stack([ROWS.units % 2, ROWS.units % 3])
    forest = RandomForestClassifier(3, max_depth=3, random_state=0).fit(NUMBERS, targets)
    paths = write(NUMBERS, tmp_path / "in.csv"), tmp_path / "out.csv"
    tabonnx.score_file(tabonnx.convert(forest, NUMBERS), *paths)
    got = read(paths[1])
    np.testing.assert_array_equal(got[["prediction_0", "prediction_1"]], forest.predict(NUMBERS))
    np.testing.assert_allclose(got["probability_1_2"], forest.predict_proba(NUMBERS)[1][:, 2])


@pytest.mark.parametrize(
    "options",
    [
        {"header": False, "index": False},
        {"header": False, "sep": ";", "decimal": ",", "index": False},
        {},
        {"header": ["0", "1"]},
        {"index_label": "k"},
    ],
)
def test_a_model_of_an_array_takes_columns_by_position(options, tmp_path):
    array = NUMBERS.to_numpy()
    fitted = LinearRegression().fit(array, ROWS.index)
    NUMBERS.to_csv(tmp_path / "in.csv", **options)
    paths, keep = (tmp_path / "in.csv", tmp_path / "out.csv"), options.get("index_label", ())
    tabonnx.score_file(
        tabonnx.convert(fitted, array), *paths, keep=keep, separator=options.get("sep")
    )
    np.testing.assert_allclose(read(paths[1])["prediction"], fitted.predict(array), rtol=1e-9)


def test_a_foreign_file(tmp_path):
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    fitted = make_pipeline(StandardScaler(), LogisticRegression())
    fitted.fit(NUMBERS.to_numpy(), ROWS["zip code"])
    foreign = tabonnx.Model(skl2onnx.to_onnx(fitted, NUMBERS.to_numpy("float32")))
    paths = write(NUMBERS.assign(id=ROWS["id"]), tmp_path / "in.csv"), tmp_path / "out.csv"
    tabonnx.score_file(foreign, *paths, keep="id")
    want = fitted.predict_proba(NUMBERS.to_numpy())[:, 0]
    np.testing.assert_allclose(read(paths[1])["output_probability_007"], want, atol=1e-6)
    with pytest.raises(tabonnx.InputError, match="takes 2 columns by position"):
        tabonnx.score_file(foreign, *paths)
