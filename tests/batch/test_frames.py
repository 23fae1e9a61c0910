"""Each engine is a real one, on loopback."""

import os
import shutil
import sys

import pandas as pd
import polars
import pyarrow as pa
import pytest

import tabonnx
from shipments import SCORES, assert_scores, model, shipments

ROWS = shipments(500).rename(columns={"id": "order.id"})
KEEP = ["order.id", "units"]


def from_pandas():
    return tabonnx.score_frame(model(), ROWS, keep=KEEP)


def test_pandas_keeps_its_index_and_dtypes():
    rows = ROWS.assign(tier=pd.Categorical(ROWS.region)).set_axis([3, 3, 1, 2] * 125)
    rows[7] = pd.array([None] * 500, "Int8")
    got = tabonnx.score_frame(model(), rows, keep=["tier", 7])
    assert list(got) == ["tier", 7, *SCORES]
    pd.testing.assert_frame_equal(got[["tier", 7]], rows[["tier", 7]])
    assert_scores(got, ROWS)
    assert list(tabonnx.score_frame(model(), rows[:0])) == SCORES


@pytest.mark.parametrize(
    ("frame", "keep", "message"),
    [
        (ROWS, "absent", "'absent': the data has no such column"),
        (ROWS.assign(prediction=1), "prediction", "Cannot keep 'prediction'"),
        (ROWS.drop(columns="price"), (), "'price'"),
        (ROWS.assign(units=None), (), "column 'units', row 0"),
        (ROWS.units, (), "not Series"),
        ({}, (), "not dict"),
    ],
)
def test_what_cannot_be_scored(frame, keep, message):
    with pytest.raises(tabonnx.TabonnxError, match=message):
        tabonnx.score_frame(model(), frame, keep=keep)


def test_arrow():
    got = tabonnx.score_frame(model(), pa.table(ROWS), keep=KEEP)
    pd.testing.assert_frame_equal(got.to_pandas(), from_pandas(), check_exact=True)


def test_polars_eager_and_lazy():
    frame = polars.from_pandas(ROWS).with_columns(polars.col("region").cast(polars.Categorical))
    got = tabonnx.score_frame(model(), frame, keep=KEEP)
    pd.testing.assert_frame_equal(got.to_pandas(), from_pandas(), check_exact=True)
    lazy = tabonnx.score_frame(model(), frame.lazy(), keep=KEEP)
    assert isinstance(lazy, polars.LazyFrame)
    assert lazy.collect().equals(got)
    late = polars.col("prediction") == "late"
    assert lazy.filter(late).select("units").collect().equals(got.filter(late).select("units"))


def test_dask_on_two_worker_processes():
    dd = pytest.importorskip("dask.dataframe")
    distributed = pytest.importorskip("distributed")

    def built():
        from tabonnx.batch import workers

        return [(id(scorer), scorer.model.threads) for scorer in workers._built.values()]

    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        lazy = tabonnx.score_frame(model(), dd.from_pandas(ROWS, npartitions=10), keep=KEEP)
        assert (type(lazy), lazy.npartitions) == (dd.DataFrame, 10)
        assert list(client.run(built).values()) == [[], []]
        got = lazy.compute()
        assert list(got.dtypes) == list(lazy.dtypes)
        pd.testing.assert_frame_equal(got, from_pandas(), check_exact=True, check_dtype=False)

        for address in client.run(built):
            lazy.compute(workers=[address])
        first = client.run(built)
        assert [[threads for _, threads in held] for held in first.values()] == [[1], [1]]
        assert (lazy["prediction"] == "late").sum().compute() == (got.prediction == "late").sum()
        assert client.run(built) == first


@pytest.mark.filterwarnings("ignore")
def test_spark_on_two_local_cores(monkeypatch, tmp_path):
    sql = pytest.importorskip("pyspark.sql", reason="pyspark is not installed; it is in [dev]")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java 17 or newer")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "100",
        "spark.sql.warehouse.dir": str(tmp_path),
    }
    with sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark:
        frame = spark.createDataFrame(pa.table(ROWS))
        assert frame.schema["day"].dataType.typeName() == "timestamp"
        lazy = tabonnx.score_frame(model(), frame, keep=KEEP)
        assert isinstance(lazy, sql.DataFrame)
        assert not spark.sparkContext.statusTracker().getJobIdsForGroup()
        got = lazy.toArrow().to_pandas()
    pd.testing.assert_frame_equal(got, from_pandas(), check_exact=True)


def test_a_column_that_the_original_would_read_stops_the_job(tmp_path):
    rows = pd.DataFrame({"price": [1.0, 2.0], "discount": 0.5})
    net = tabonnx.convert(lambda df: df["price"] - df.get("discount", 0), rows[["price"]])
    rows.to_csv(tmp_path / "in.csv")
    for frame in (rows, polars.from_pandas(rows).lazy()):
        with pytest.raises(tabonnx.InputError, match="column 'discount'"):
            tabonnx.score_frame(net, frame)
    with pytest.raises(tabonnx.InputError, match="column 'discount'"):
        tabonnx.score_file(net, tmp_path / "in.csv", tmp_path / "o.csv", rejects=tmp_path / "r.csv")
