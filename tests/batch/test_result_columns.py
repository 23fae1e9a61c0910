"""A result has the names and the types that the original gives it."""

import dask.dataframe
import numpy as np
import pandas as pd
import polars
import pytest

import tabonnx
from tabonnx.batch.formats import base

ROWS = pd.DataFrame({"debt": np.linspace(-2, 2, 600), "visits": np.arange(600)})


class Scorecard:
    def predict(self, rows):
        return pd.DataFrame(
            {
                "risk": rows.debt / 10,
                "points": (rows.debt * 100).round().astype(int),
                "twice": rows.visits * 2,
                "flag": (rows.debt > 0).astype("int8"),
                "stars": rows.debt.where(rows.debt > -1).round().astype("Int64"),
                "band": pd.cut(rows.debt, [-9, 0, 9], labels=["low", "high"]),
                "decision": np.where(rows.debt > 0, "yes", "no"),
            }
        )


@pytest.fixture(scope="module")
def card():
    return tabonnx.convert(Scorecard(), ROWS)


@pytest.mark.parametrize("fraction", [0, 0.25], ids=["whole", "a late fraction"])
def test_named_columns_in_files_and_frames(card, fraction, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "_MOST_ROWS", 256)
    rows = ROWS.assign(visits=ROWS.visits + (ROWS.index == 599) * fraction) if fraction else ROWS
    want = Scorecard().predict(rows)
    pd.testing.assert_frame_equal(tabonnx.score_frame(card, rows), want)
    rows.to_csv(tmp_path / "in.csv")
    for name, read in {"o.parquet": pd.read_parquet, "o.arrow": pd.read_feather}.items():
        assert tabonnx.score_file(card, tmp_path / "in.csv", tmp_path / name).rows == 600
        pd.testing.assert_frame_equal(read(tmp_path / name), want)
    for name in ("o.csv", "o.jsonl"):
        tabonnx.score_file(card, tmp_path / "in.csv", tmp_path / name)
    assert pd.read_csv(tmp_path / "o.csv")["band"].tolist() == want["band"].tolist()
    assert '"points":-200,' in (tmp_path / "o.jsonl").read_text()

    parts = tabonnx.score_frame(card, dask.dataframe.from_pandas(rows, npartitions=3))
    lazy = tabonnx.score_frame(card, polars.from_pandas(rows).lazy())
    for got in (parts.compute(scheduler="sync"), lazy.collect().to_pandas()):
        assert list(got) == list(want)
        pd.testing.assert_frame_equal(got[["points", "twice"]], want[["points", "twice"]])


def test_a_lazy_frame_has_floats_where_a_fraction_may_come():
    def capped(rows):
        return rows.assign(debt=rows.debt.round().astype(int), visits=rows.visits.clip(0, 599.5))

    rows = ROWS.assign(visits=ROWS.visits + 1)
    got = tabonnx.score_frame(tabonnx.convert(capped, ROWS), polars.from_pandas(rows).lazy())
    pd.testing.assert_frame_equal(got.collect().to_pandas(), capped(rows))


def test_names_that_two_methods_share_get_their_prefixes():
    class Twice:
        def predict(self, rows):
            return rows[["debt"]] * 2

        def decision_function(self, rows):
            return rows[["debt", "visits"]]

        def score_samples(self, rows):
            return rows.debt

    model = tabonnx.convert(Twice(), ROWS)
    got = tabonnx.score_frame(model, ROWS, methods=model.methods)
    assert list(got) == ["prediction_debt", "decision_debt", "visits", "score"]


def test_bools_that_dask_has_turned_into_text():
    rows = pd.DataFrame({"member": [True, None, False, True], "mixed": [True, 0.5, None, 2]})
    model = tabonnx.convert(lambda df: df.astype(float), rows.astype({"mixed": float}))
    got = tabonnx.score_frame(model, dask.dataframe.from_pandas(rows, npartitions=2))
    pd.testing.assert_frame_equal(got.compute(scheduler="sync"), rows.astype(float))
