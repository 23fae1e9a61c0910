"""Numbers and dates: one reading needs no option, and two stop the job."""

import datetime
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabonnx
from tabonnx.batch.cells import numbers, times
from tabonnx.batch.formats import base

DAY = pd.to_datetime(["2021-03-25", None]).as_unit("us")
SAMPLE = pd.DataFrame({"a": [0.5, 1], "b": [0.5, 1], "n": [1, 2], "on": [True, False]})
SAMPLE = SAMPLE.assign(day=DAY, due=DAY, at=DAY.tz_localize("UTC"))
_models = {}


def read(folder, separator=",", suffix="csv", options=None, **columns):
    """The cells as a model that hands them back gets them."""
    if (names := tuple(columns)) not in _models:
        _models[names] = tabonnx.convert(lambda rows: rows, SAMPLE[list(names)])
    rows, source = pd.DataFrame(columns, dtype=object).assign(id=0), folder / f"in.{suffix}"
    if suffix == "csv":
        rows.to_csv(source, sep=separator, index=False)
    elif suffix == "jsonl":
        source.write_text("\n".join(map(json.dumps, rows.to_dict("records"))))
    else:
        rows.to_parquet(source)
    tabonnx.score_file(_models[names], source, folder / "o.arrow", **options or {})
    return pa.ipc.open_file(folder / "o.arrow").read_all().column(0).to_pylist()


@pytest.mark.parametrize(
    ("separator", "columns", "want"),
    [
        (",", {"a": ["1,234.50", "20.25", "1,000", "NA"]}, [1234.5, 20.25, 1000, None]),
        (";", {"a": ["1.234,50", "20,25", "1.000"]}, [1234.5, 20.25, 1000]),
        (";", {"a": ["29.111", "950", "1.200.300"]}, [29111, 950, 1200300]),
        (";", {"a": ["29.111", "950"], "b": ["0,5", "1"]}, [29111, 950]),
        (";", {"a": ["29,111", "9,5"]}, [29.111, 9.5]),
        (";", {"a": ["29.111", "9.5"]}, [29.111, 9.5]),
        (",", {"a": ["29.111", "9.500"]}, [29.111, 9.5]),
        (",", {"n": ["29,111", "950"], "b": ["0.5", "1"]}, [29111, 950]),
        (";", {"a": ["52.5200", "1.250"], "b": ["0,5", "1,5"]}, [52.52, 1.25]),
        (",", {"a": ["1 234", "1'234.5", "12,34,567.5"]}, [1234, 1234.5, 1234567.5]),
        (",", {"a": ["(12.5)", "12.5-", "\u221212.5", "-１２．５"]}, [-12.5] * 4),
        (",", {"a": ["$1,234.50", "-$2", "($3.25)", "4"]}, [1234.5, -2, -3.25, 4]),
        (";", {"a": ["1.234,50 €", "-2,00\xa0€"]}, [1234.5, -2]),
        (",", {"on": ["yes", "N", "t", "FALSE", "1"]}, [True, False, True, False, True]),
    ],
    ids=str,
)
def test_numbers_with_one_reading(separator, columns, want, tmp_path):
    assert read(tmp_path, separator, **columns) == want


@pytest.mark.parametrize(
    ("separator", "columns"),
    [
        (";", {"a": ["29.111", "950", "17.281"]}),
        ("\t", {"a": ["29.111", "17.281"]}),
        (";", {"a": ["29.111", "950"], "b": ["52.5200", "13.4050"]}),
        (",", {"a": ["29.111"] * 40 + ["950"]}),
        (",", {"n": ["29.111", "17.281"], "b": ["0.5", "1.5"]}),
        (",", {"a": ["29,111", "950,00", "17,281"]}),
        (";", {"a": ["29,111"] * 99 + ["950,00"]}),
        (";", {"a": ["29.111", "1.5", "1,5"]}),
    ],
    ids=lambda case: str(case)[:50],
)
def test_a_mark_that_may_stand_for_thousands(separator, columns, tmp_path):
    mark, rejects = next(iter(columns.values()))[0][2], tmp_path / "bad.csv"
    with pytest.raises(tabonnx.InputError, match=f"row 0.*--decimal {mark} or --thousands {mark}"):
        read(tmp_path, separator, options={"rejects": rejects}, **columns)
    cells = next(iter(columns.values()))
    for option, want in {"thousands": 29111, "decimal": 29.111}.items():
        assert read(tmp_path, separator, options={option: mark}, a=cells[:1]) == [want]


@pytest.mark.parametrize("cell", ["5²", "12%", "1,23,4", "€5", "(-5)", "3 kg", "1 2"])
def test_what_is_no_number(cell, tmp_path):
    with pytest.raises(tabonnx.InputError, match=r"row 1.*takes a number"):
        read(tmp_path, a=["$2.5", cell])


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_the_cell_that_settles_or_raises_a_doubt_may_come_late(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "_MOST_ROWS", 7)
    plain, grouped = ["950"] * 20, ["29.111"] * 20
    assert read(tmp_path, ";", suffix, n=[*plain, *grouped, "5,0"])[20:] == [29111] * 20 + [5]
    with pytest.raises(tabonnx.InputError, match=r"row 20.*decimals or thousands"):
        read(tmp_path, ";", suffix, n=plain + grouped)
    for last, month in {"25/03/2021": 4, "03/25/2021": 3}.items():
        assert read(tmp_path, ";", suffix, day=["03/04/2021"] * 20 + [last])[0].month == month
    with pytest.raises(tabonnx.InputError, match=r"row 20.*day first, and others the month"):
        read(tmp_path, ";", suffix, day=["25/03/2021"] * 20 + ["03/25/2021"])


def test_a_json_number_has_a_point_whatever_the_texts_have(tmp_path):
    cells = [1.234, "1.234,5", "29.111", -1.5e-7, 1e300, 3]
    assert read(tmp_path, suffix="jsonl", a=cells) == [1.234, 1234.5, 29111, *cells[3:]]
    assert read(tmp_path, suffix="jsonl", a=[1.234, 5], b=["0,5", "1"]) == [1.234, 5]


@settings(max_examples=20)
@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    st.sampled_from([".,", ",.", ", ", ".'"]),
    st.sampled_from([0, 1, 2, 3]),
)
def test_grouped_numbers_are_read_rightly_or_not_at_all(tmp_path_factory, counts, marks, places):
    want = [count / 10**places for count in counts]
    cells = [f"{number:,.{places}f}".translate(str.maketrans(".,", marks)) for number in want]
    try:
        assert read(tmp_path_factory.mktemp("n"), ";", a=cells) == want
    except tabonnx.InputError as error:
        assert places in (0, 3) and "decimals or thousands" in error.reason


@pytest.mark.parametrize(
    "form",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%Y/%m/%d", "%Y%m%d", "%Y年%m月%d日"),
        *("%d %b %Y", "%d-%b-%Y", "%B %d, %Y", "%A, %d %B %Y", "%d%b%Y", "%d. %m. %Y"),
        *("%d/%m/%Y %H:%M", "%m/%d/%Y, %I:%M:%S %p", "%d.%m.%Y %H:%M:%S,%f", "%d%b%Y:%H:%M:%S"),
    ],
)
def test_dates_with_one_reading(form, tmp_path):
    days = [(2021, 4, 3, 0, 5), (2021, 3, 25, 12, 30), (2020, 2, 29, 23, 59)]
    cells = [datetime.datetime(*day).strftime(form) for day in days]
    want = [datetime.datetime.strptime(cell, form) for cell in cells]
    assert read(tmp_path, day=[*cells, "NA", "2021-01-02"]) == [
        *want,
        None,
        pd.Timestamp(2021, 1, 2),
    ]


def test_dates_with_zones_ordinals_and_another_column_s_order(tmp_path):
    cells = ["Thu, 25 Mar 2021 10:00:00 GMT", "25/3/2021 11:00 +01:00", "2021-03-25 10:00:00 UTC"]
    assert read(tmp_path, at=cells) == [pd.Timestamp("2021-03-25 10:00Z")] * 3
    assert read(tmp_path, day=["Sept 1st, 2021", "1 August 2021", "9/9/2021"]) == [
        datetime.datetime(2021, *day) for day in [(9, 1), (8, 1), (9, 9)]
    ]
    assert read(tmp_path, day=["3/4/2021"], due=["3/25/2021"])[0].month == 3


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
@pytest.mark.parametrize(
    ("cell", "form"),
    [
        ("03/04/2021", "%d/%m/%Y"),
        ("03/04/21", "%d/%m/%y"),
        ("03-Apr-21", "%d-%b-%y"),
        (44289, "excel"),
        (1617408000000, "epoch-ms"),
    ],
)
def test_dates_with_two_readings(cell, form, suffix, tmp_path):
    with pytest.raises(tabonnx.InputError, match=r"row 1.*--date-format"):
        read(tmp_path, suffix=suffix, day=[None, cell])
    got = read(tmp_path, suffix=suffix, options={"date_format": form}, day=[None, cell])
    assert got == [None, datetime.datetime(2021, 4, 3)]


@pytest.mark.parametrize(
    "cell", ["31/02/2021", "25/03/2021 25:00", "25 Foo 2021", "25/03/2021 10:00 EST"]
)
def test_what_is_no_date(cell, tmp_path):
    with pytest.raises(tabonnx.InputError, match=r"row 1.*takes a date"):
        read(tmp_path, day=["25/03/2021", cell])


def test_clean_columns_are_only_cast(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "_MOST_ROWS", 256)
    monkeypatch.setattr(base.Reader, "tables", None)
    monkeypatch.setattr(numbers.NumberColumn, "_parse", None)
    monkeypatch.setattr(times.TimeColumn, "observe", None)
    want = np.linspace(0, 9, 600).round(3).tolist()
    assert read(tmp_path, a=want, n=range(600), on=[True] * 600, day=["2021-03-25"] * 600) == want
