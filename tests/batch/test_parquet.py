"""Parquet as Spark, Hive and Delta leave it."""

import datetime
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tabonnx

FAR = [datetime.datetime(9999, 12, 31), None, datetime.datetime(1, 1, 1)]


@pytest.fixture(scope="module")
def doubled():
    return tabonnx.convert(lambda rows: rows * 2, pd.DataFrame({"x": [1.0, 2.0]}))


def score(model, source, folder, **options):
    tabonnx.score_file(model, source, folder / "out.arrow", **options)
    return pa.ipc.open_file(folder / "out.arrow").read_all()


def write_int96(path, **columns):
    table = pa.table({"x": [1.0, 2.0, 3.0], **columns})
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    return path


def test_int96_times_keep_far_years_or_nanoseconds(doubled, tmp_path):
    fine = pa.array([1, None, -1001], pa.timestamp("ns"))
    path = write_int96(tmp_path / "in.parquet", far=FAR, fine=fine, listed=[FAR] * 3)
    got = score(doubled, path, tmp_path, keep=["far", "listed"])
    assert (got["far"].to_pylist(), got["listed"].to_pylist()) == (FAR, [FAR] * 3)
    assert score(doubled, path, tmp_path, keep="fine")["fine"].combine_chunks() == fine
    with pytest.raises(tabonnx.DataFileError, match="both its nanoseconds and its years"):
        score(doubled, path, tmp_path, keep=["far", "fine"])


def test_a_model_reads_a_far_int96_time(tmp_path):
    sample = pd.DataFrame({"until": pd.to_datetime(["2024-01-01"]).as_unit("us")})
    year = tabonnx.convert(lambda rows: rows.until.dt.year.to_frame(), sample)
    got = score(year, write_int96(tmp_path / "in.parquet", until=FAR), tmp_path)
    assert got["until"].to_pylist() == [9999, None, 1]


@pytest.mark.parametrize("source", ["in", "in.arrows"])
def test_categories_that_fit_int8_only_part_by_part(doubled, source, tmp_path):
    shops = [[f"{i}-{j}" for j in range(100)] for i in range(2)]
    parts = [pa.table(pd.DataFrame({"x": 1.0, "shop": pd.Categorical(s)})) for s in shops]
    (tmp_path / "in").mkdir()
    with pa.ipc.new_stream(tmp_path / "in.arrows", parts[0].schema) as stream:
        for i, part in enumerate(parts):
            pq.write_table(part, tmp_path / "in" / f"{i}.parquet")
            stream.write(part)
    got = score(doubled, tmp_path / source, tmp_path, keep="shop")
    assert got["shop"].to_pylist() == shops[0] + shops[1]


def added(path, **more):
    return {"add": {"path": path, "partitionValues": {"site": path[5]}, **more}}


def commit(table, version, *actions):
    (table / "_delta_log" / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


@pytest.fixture
def table(tmp_path):
    """A Delta table in which the file of 1 has been replaced by that of 3."""
    table = tmp_path / "table"
    for name in ("_delta_log", "site=a", "site=b"):
        (table / name).mkdir(parents=True)
    for x, name in enumerate(["site=a/never", "site=a/old", "site=b/one", "site=a/new one"]):
        pq.write_table(pa.table({"x": [float(x)]}), table / name)
    commit(table, 0, added("site=a/old"), added("site=b/one"))
    commit(table, 1, added("site=a/new%20one"), {"remove": {"path": "site=a/old"}})
    return table


def test_a_delta_table_is_read_as_its_log_says(doubled, table, tmp_path):
    want = {"site": ["a", "b"], "x": [6, 4]}
    assert score(doubled, table, tmp_path, keep="site").to_pydict() == want
    assert score(doubled, table / "site=a", tmp_path)["x"].to_pylist() == [6]

    (table / "_delta_log" / f"{0:020}.json").unlink()
    with pytest.raises(tabonnx.DataFileError, match="Delta table with a log without version 0"):
        score(doubled, table, tmp_path)
    checkpoint = pa.Table.from_pylist([added("site=a/old"), added("site=b/one")])
    pq.write_table(checkpoint, table / "_delta_log" / f"{0:020}.checkpoint.parquet")
    assert score(doubled, table, tmp_path, keep="site").to_pydict() == want


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (added("site=b/one", deletionVector={"cardinality": 1}), "deletion vectors"),
        ({"metaData": {"configuration": {"delta.columnMapping.mode": "id"}}}, "column mapping"),
        ({"protocol": {"readerFeatures": ["v2Checkpoint"]}}, "the feature v2Checkpoint"),
        (added("../elsewhere.parquet"), "files outside its folder"),
        ([], "a damaged log"),
    ],
)
def test_a_delta_table_that_is_more_than_its_files(doubled, table, action, cause, tmp_path):
    commit(table, 2, action)
    with pytest.raises(tabonnx.DataFileError, match=f"Delta table with {cause}"):
        score(doubled, table, tmp_path)


@pytest.mark.parametrize("part", ["", "data"])
@pytest.mark.parametrize(
    ("log", "kind"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/x", "Hudi")]
)
def test_tables_with_other_logs_are_refused(doubled, log, kind, part, tmp_path):
    for path in (tmp_path / "table" / log, tmp_path / "table/data/0.parquet"):
        path.parent.mkdir(parents=True)
        pq.write_table(pa.table({"x": [1.0]}), path)
    with pytest.raises(tabonnx.DataFileError, match=kind):
        score(doubled, tmp_path / "table" / part, tmp_path)
