"""CSV as people save it: the same scores, or a message that names the cause."""

import csv
import io
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import tabonnx
from shipments import assert_scores, model, shipments
from tabonnx.batch.formats import base, csv_files, csv_quotes
from tabonnx.batch.summary import Counts
from tabonnx.runtime.labels import USUAL_GAPS

ROWS = shipments()
CLEAN = ROWS.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines()


def score(folder, content, using=None, **options):
    (folder / "in.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    summary = tabonnx.score_file(using or model(), folder / "in.csv", folder / "o.arrow", **options)
    return pd.read_feather(folder / "o.arrow"), summary


def saved(rows=ROWS, **options):
    return rows.to_csv(**{"index": False, **options})


def grouped(decimal, thousands):
    marks = str.maketrans(".,", decimal + thousands)
    spelt = {
        n: ROWS[n].map(lambda x: f"{x:,}".translate(marks), "ignore") for n in ("price", "units")
    }
    return saved(ROWS.assign(**spelt), sep=";")


SAME = {
    "semicolons": saved(sep=";"),
    "tabs": saved(sep="\t"),
    "bars": saved(sep="|"),
    "decimal commas": saved(sep=";", decimal=","),
    "quoted decimal commas": saved(decimal=","),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": saved(lineterminator="\r\n"),
    "CR": saved(lineterminator="\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 9).rstrip(),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "title": "\ufeffShipments, by price\n\n" + saved(sep=";"),
    "padded title": f"Report,,,,,,\n,,,,,,\n{CLEAN}",
    "separator line": "sep=;\r\n\r\n" + saved(sep=";", lineterminator="\r\n"),
    "empty rows": "\n".join([HEADER, "", *LINES[:5], ",,,,,,", "  ", *LINES[5:], ",,", "", ""]),
    "index": saved(index=True),
    "upper-case header": saved(ROWS.rename(columns=str.upper)),
    "spaces in the header": saved(ROWS.rename(columns=lambda n: f"{n.replace(' ', '_')} ")),
    "spaces after separators": saved(sep=";").replace(";", "; "),
    "reversed, with a blank column": saved(ROWS.iloc[:, ::-1].assign(**{"": None})),
    "spaces around a label": CLEAN.replace(",EU,", ", EU ,"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "no-break space in a label": CLEAN.replace(", est", ",\xa0est"),
    "gaps as words": saved(na_rep="NULL"),
    "thousands commas": grouped(".", ","),
    "thousands points": grouped(",", "."),
    "thousands spaces": grouped(",", "\u202f"),
    "day first": saved(date_format="%d/%m/%Y"),
    "month by name": saved(date_format="%d %b %Y"),
    "labels in another case": CLEAN.replace(",EU,", ",eu,").replace("Côte, est", "CÔTE, EST"),
    "a separator after each row": "\n".join([HEADER, *(f"{line}," for line in LINES)]),
    "a separator after the header": "\n".join([f"{HEADER},", *LINES]),
    "spaces before quotes": saved(sep=";")
    .replace(",", "~")
    .replace(";", ", ")
    .replace("Côte~ est", '"Côte, est"'),
    "files joined end to end": "\ufeff".join(["", saved(ROWS[:9]), saved(ROWS[9:])]),
    "labels as Excel keeps them": CLEAN.replace(",007,", ',="007",').replace(",1234,", ",'1234,"),
    "characters that do not show": CLEAN.replace(",EU,", ",\u200bEU\0,").replace(", est", ",  est"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "gaps of a database": saved(na_rep=r"\N"),
    "a stray quote in the header": saved(ROWS.assign(note="x")).replace("note", '"note'),
    "numbers and bools respelt": saved(ROWS.astype({"units": float})).replace("True", "TRUE"),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_scores(name, tmp_path):
    got, _ = score(tmp_path, SAME[name], keep="id")
    assert_scores(got, ROWS)
    assert got["id"].tolist() == ROWS["id"].tolist()


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (saved(date_format="%d/%m/%y"), "--date-format", {"date_format": "%d/%m/%y"}),
        (f"{LINES[0]}\n{CLEAN}", "rows above the header on line 2", {"header": True}),
        (CLEAN.encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (saved(na_rep="-"), "value '-'", {"gaps": "-"}),
        (saved(sep="~"), "no such column", {"separator": "~"}),
    ],
    ids=lambda case: str(case) if isinstance(case, dict) else "",
)
def test_a_message_until_an_option_settles_it(content, message, options, tmp_path):
    with pytest.raises(tabonnx.TabonnxError, match=message):
        score(tmp_path, content)
    assert_scores(score(tmp_path, content, **options)[0], ROWS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (saved(ROWS.drop(columns="units")), "'units': the data has no such column"),
        (saved(header=False), "no such column"),
        (saved(ROWS.assign(UNITS=1).rename(columns={"units": "Units"})), "'Units', 'UNITS'"),
        (saved(pd.concat([ROWS, ROWS.units], axis=1)), "'units', 'units'"),
        (f"{CLEAN}a,b\n", "row 60: it has 2 cells, and the header has 7.*line 62"),
        (f"{HEADER}\n{LINES[0]},extra\n", "it has 8 cells"),
        (saved(quoting=csv.QUOTE_ALL).rstrip()[:-3], "line 61.*quote is never closed"),
        (saved(ROWS.assign(price=None, units="1.234"), sep=";"), "decimals or thousands"),
        (saved(ROWS.assign(price=None, units="1,234"), sep=";"), "--decimal , or --thousands ,"),
        (saved(ROWS.assign(day="today")), "ISO 8601"),
        (saved(ROWS.assign(day="2024-01-01T00:00+02:00")), "with no time zone"),
        (saved(ROWS.assign(units="0x10")), "takes a number"),
        (saved(ROWS.assign(urgent="maybe")), "true or false"),
    ],
    ids=lambda case: case[:30] if len(case) < 60 else "",
)
def test_a_message_that_names_the_cause(content, message, tmp_path):
    with pytest.raises(tabonnx.TabonnxError, match=message):
        score(tmp_path, content)


def test_what_was_skipped_or_respelt_is_counted(tmp_path):
    assert score(tmp_path, SAME["empty rows"])[1].empty_rows == 5
    loose = SAME["spaces around a label"]
    assert score(tmp_path, loose)[1].columns["region"].respelt == (ROWS.region == "EU").sum()
    got, summary = score(tmp_path, loose, exact_labels=True)
    assert_scores(got, ROWS.replace({"region": {"EU": " EU "}}))
    assert summary.columns["region"].unseen == (ROWS.region == "EU").sum()


def test_files_that_would_fill_the_memory_stop_early(tmp_path, monkeypatch):
    with pytest.raises(tabonnx.DataFileError, match="longer than 1 MiB"):
        score(tmp_path, f"{CLEAN}{'x' * 3_000_000}\n")
    monkeypatch.setattr(csv_files, "_MOST_RAGGED_LINES_HELD", 10)
    with pytest.raises(tabonnx.DataFileError, match=r"line 2 of .* 8 cells.*Most of the lines"):
        score(tmp_path, "\n".join([HEADER, *(f"{line},x" for line in LINES)]))


def test_a_row_of_gaps_is_not_an_empty_row(tmp_path):
    with pytest.raises(tabonnx.InputError, match="row 60"):
        score(tmp_path, f"{CLEAN}99,,,,,,\n")


def test_the_line_of_a_bad_cell_allows_for_titles_and_line_breaks(tmp_path):
    rows = ROWS[:4].assign(id="two\nlines", units=["1", "2", "3", "x"])
    with pytest.raises(tabonnx.InputError, match=r"row 3, value 'x'.*line 10 of"):
        score(tmp_path, f"Title\n\n{saved(rows)}")


def test_long_integers_zones_and_durations_are_exact(tmp_path):
    rows = pd.DataFrame(
        {
            "n": pd.array([2**62 + 1, None, -3], "Int64"),
            "at": pd.date_range("2024-03-30 12:00:00.000001", periods=3, tz="Europe/Paris"),
            "wait": pd.to_timedelta(["1 day", None, "90s"]),
        }
    )
    identity = tabonnx.convert(FunctionTransformer().fit(rows), rows)
    score(tmp_path, saved(rows), identity)
    assert pa.ipc.open_file(tmp_path / "o.arrow").read_all().equals(pa.table(rows))
    tabonnx.score_file(identity, tmp_path / "o.arrow", tmp_path / "again.csv")
    score(tmp_path, (tmp_path / "again.csv").read_bytes(), identity)
    assert pa.ipc.open_file(tmp_path / "o.arrow").read_all().equals(pa.table(rows))


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["good", "good", "bad", "short", "long", "empty"]), max_size=80))
def test_every_line_is_accounted_for(tmp_path_factory, kinds):
    folder, good = tmp_path_factory.mktemp("lines"), "7,EU,1.5,3,True,2024-01-02"
    forms = {"good": good, "bad": good.replace("1.5", "?"), "short": "7", "long": f"{good},8"}
    lines = [f"{i},{forms[kind]}" if kind in forms else "" for i, kind in enumerate(kinds)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(base, "_MOST_ROWS", 7)
        patch.setattr(csv_quotes, "BLOCK_BYTES", 200)
        content = "\n".join([HEADER, *lines, ""])
        got, summary = score(folder, content, keep="id", rejects=folder / "bad.csv")
    kinds = np.array(kinds, str)
    assert got["id"].astype(int).tolist() == np.flatnonzero(kinds == "good").tolist()
    rejected = pd.read_csv(folder / "bad.csv")["rejected_row"].tolist()
    assert rejected == np.flatnonzero(np.isin(kinds, ["bad", "short", "long"])).tolist()
    assert summary.empty_rows == (kinds == "empty").sum()


@pytest.mark.parametrize("tidy", [lambda text: text.str.lower(), lambda text: text.str.strip()])
def test_a_label_is_not_a_gap_behind_a_text_edit(tidy, tmp_path):
    def tidied(rows):
        return tidy(rows["region"]).fillna("unknown").to_frame()

    rows = pd.DataFrame({"id": [1, 2, 3], "region": ["NA", "EU", None]})
    steps = make_pipeline(FunctionTransformer(tidied), OneHotEncoder(sparse_output=False)).fit(rows)
    got, _ = score(tmp_path, saved(rows, na_rep="NULL"), tabonnx.convert(steps, rows))
    np.testing.assert_array_equal(got, steps.transform(rows))


@pytest.fixture(scope="module")
def gaps_as_zero():
    """A model of an array, which hands its three columns back."""
    array = np.array([[1.5, 2, 3], [4, np.nan, 6]])
    return tabonnx.convert(SimpleImputer(strategy="constant").fit(array), array)


@pytest.mark.parametrize(
    ("line", "rows", "options"),
    [
        ("1.5;2;3", [[1.5, 2, 3]], {}),
        ("1;NA;3", [[1, 0, 3]], {}),
        ("NA;NA;NA", [[0, 0, 0]], {}),
        ("+1;1e3;nan", [[1, 1000, 0]], {}),
        ("1;-;-", [[1, 0, 0]], {"gaps": "-"}),
        ("1,000.5;2;3", [[1000.5, 2, 3]], {"thousands": ","}),
        ("$5;(6);true", [[5, -6, 1]], {}),
        ("sep=;\na;b;c", [], {}),
        ("a;b;c", [], {}),
        ("a;b;2020", [], {}),
    ],
)
def test_a_first_row_of_values_is_not_a_header(line, rows, options, gaps_as_zero, tmp_path):
    got, _ = score(tmp_path, f"{line}\n4;5;6\n7;8;9\n", gaps_as_zero, **options)
    assert got.to_numpy().tolist() == [*rows, [4, 5, 6], [7, 8, 9]]


def test_a_first_row_with_a_bad_cell_is_not_a_header(gaps_as_zero, tmp_path):
    with pytest.raises(tabonnx.InputError, match="row 0, value 'x'"):
        score(tmp_path, "1,x,3\n4,5,6\n7,8,9\n", gaps_as_zero)


def test_a_kept_column_marks_a_header_of_numbers(gaps_as_zero, tmp_path):
    got, _ = score(tmp_path, "id,400,410.5,420\n1,4,5,6\n", gaps_as_zero, keep="id")
    assert got.to_numpy().tolist() == [["1", 4, 5, 6]]


def test_a_row_is_not_the_header_of_numbered_columns(tmp_path):
    rows = pd.DataFrame([[4.0, 5.0], [1.0, 0.0], [6.0, 7.0]])
    identity = tabonnx.convert(FunctionTransformer().fit(rows), rows)
    with pytest.raises(tabonnx.InputError, match="no such column"):
        score(tmp_path, "4,5\n1,0\n6,7\n", identity)
    assert len(score(tmp_path, "a,b\n0,1\n", identity, header=False, gaps=["a", "b"])[0]) == 2
    np.testing.assert_array_equal(score(tmp_path, f"Title\n{saved(rows)}", identity)[0], rows)


def test_a_json_number_has_a_point_in_any_notation(gaps_as_zero, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"a": 1.234, "b": "1.234,5", "c": 3}\n\n')
    tabonnx.score_file(gaps_as_zero, tmp_path / "in.jsonl", tmp_path / "o.arrow", thousands=".")
    assert pd.read_feather(tmp_path / "o.arrow").to_numpy().tolist() == [[1.234, 1234.5, 3]]


def test_all_but_one_of_the_gaps_are_those_of_pandas():
    column = pd.read_csv(io.StringIO("\n".join(f"1,{gap}" for gap in USUAL_GAPS)), header=None)[1]
    assert column.isna().sum() == len(USUAL_GAPS) - 1 == 19


@pytest.mark.parametrize("label", ["Total", "Grand total:", "Summe"])
def test_a_row_of_totals_is_not_scored(label, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "_MOST_ROWS", 25)
    totals = f"{label},,,{ROWS.price.sum():.2f},{ROWS.units.sum()},True,2024-01-01\n\n"
    with pytest.raises(tabonnx.InputError, match=r"row of totals.*line 62"):
        score(tmp_path, CLEAN + totals)
    assert_scores(score(tmp_path, CLEAN + totals, rejects=tmp_path / "bad.csv")[0], ROWS)
    assert_scores(score(tmp_path, saved(ROWS.assign(id=label)))[0], ROWS)


@pytest.mark.parametrize(
    "join",
    [
        lambda rows: rows.country + "_" + rows.plan,
        lambda rows: rows.plan + rows.country,
        lambda rows: rows.country.str.cat(rows.plan, sep="|").str.lower(),
        lambda rows: rows.apply(lambda row: f"{row.plan}-{row.country}", axis=1),
    ],
)
@pytest.mark.parametrize("word", ["NA", "Nancy", "China"])
def test_a_label_is_not_a_gap_once_it_is_joined(join, word, tmp_path):
    def crossed(rows):
        return join(rows.fillna("unknown")).to_frame()

    rows = pd.DataFrame({"country": ["US", word, None, word], "plan": ["a", "a", "a", "none"]})
    steps = make_pipeline(FunctionTransformer(crossed), OneHotEncoder(sparse_output=False))
    converted = tabonnx.convert(steps.fit(rows), rows[:1])
    got, _ = score(tmp_path, saved(rows, na_rep="NULL" if word == "NA" else "NA"), converted)
    np.testing.assert_array_equal(got, steps.transform(rows))


def test_a_label_is_respelt_only_if_it_can_be_one_fitted_label(tmp_path):
    labels = ["007", "EU", "Eu", "Straße", "none"]
    rows = pd.DataFrame({"k": labels})
    encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore").fit(rows)
    using = tabonnx.convert(encoder, rows)
    got, summary = score(tmp_path, "k\nSTRASSE\n Eu\nＮＯＮＥ\nMars\nNone\n", using)
    assert got.to_numpy().nonzero()[1].tolist() == [3, 2, 4]
    assert summary.columns["k"] == Counts(gaps=1, unseen=1, respelt=3)
    for cell, meant in [("eu", "'EU' or 'Eu'"), ("7", "'007'"), ("7.0", "'007'")]:
        with pytest.raises(tabonnx.InputError, match=f"row 1.*label {meant}.*--exact-labels"):
            score(tmp_path, f"k\nEU\n{cell}\n", using)
        assert score(tmp_path, f"k\n{cell}\n", using, exact_labels=True)[1].columns["k"].unseen == 1


@pytest.fixture(scope="module")
def of_words():
    array = np.array([["red", "small"], ["blue", "large"]], object)
    return tabonnx.convert(OneHotEncoder(handle_unknown="ignore").fit(array), array)


@pytest.mark.parametrize(
    ("line", "rows"), [("red,small", 3), ("green,large", 3), ("colour,size", 2), (",0,1", 0)]
)
def test_a_first_line_of_words_is_a_row_if_it_has_a_label(line, rows, of_words, tmp_path):
    below = "red,large\nblue,small\n" if rows else "0,red,large\n"
    assert score(tmp_path, f"{line}\n{below}", of_words)[1].rows == (rows or 1)


@pytest.mark.parametrize(
    "content", ["0,1,2\n4,5,6\n", "2020,2021,2022\n0.5,1.5,2\n", "400.5,410.5,420\n0.1,0.2,0.3\n"]
)
def test_a_first_line_that_may_be_a_header_or_a_row(content, gaps_as_zero, tmp_path):
    with pytest.raises(tabonnx.DataFileError, match=r"header or a row.*--header or --no-header"):
        score(tmp_path, content, gaps_as_zero)
    rows = np.loadtxt(io.StringIO(content), delimiter=",")
    np.testing.assert_array_equal(score(tmp_path, content, gaps_as_zero, header=False)[0], rows)
    np.testing.assert_array_equal(score(tmp_path, content, gaps_as_zero, header=True)[0], rows[1:])


def test_a_first_text_is_not_the_header_of_a_vectorizer(tmp_path):
    texts = pd.Series(["a very good film indeed", "dull", "good"], name="review")
    using = tabonnx.convert(CountVectorizer().fit(texts), texts)
    assert score(tmp_path, saved(texts), using)[1].rows == 3
    assert score(tmp_path, saved(texts, header=False), using)[1].rows == 3
    with pytest.raises(tabonnx.DataFileError, match="header or a row: 'dull'"):
        score(tmp_path, saved(texts[1:], header=False), using)


@pytest.mark.parametrize("use", [lambda rows: rows.k.str[:1] == "N", lambda rows: rows.k == rows.j])
def test_a_word_that_the_sample_holds_is_not_a_gap(use, tmp_path):
    rows = pd.DataFrame({"k": ["NA", "EU", None], "j": ["NA", "NA", None]})
    got, _ = score(tmp_path, saved(rows, na_rep="NULL"), tabonnx.convert(use, rows))
    assert got.iloc[:, 0].tolist() == [True, False, False]
