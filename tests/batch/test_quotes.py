"""No quote makes a row vanish."""

import csv
import io

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabonnx
from tabonnx.batch.formats import csv_quotes


@pytest.fixture(scope="module")
def doubled():
    return tabonnx.convert(lambda rows: rows * 2, pd.DataFrame({"x": [1.0, 2.0]}))


def notes_read(model, folder, content, **options):
    (folder / "in.csv").write_bytes(content.encode())
    tabonnx.score_file(model, folder / "in.csv", folder / "o.arrow", keep="note", **options)
    got = pa.ipc.open_file(folder / "o.arrow").read_all().to_pydict()
    assert got["x"] == list(range(0, 2 * len(got["x"]), 2))
    return got["note"]


def unquoted(odd, separator="\t", end="\n"):
    notes = [odd.get(i, "ok") for i in range(400)]
    lines = (f"{i}{separator}{note}{separator}z{end}" for i, note in enumerate(notes))
    return notes, separator.join(["x", "note", f"more{end}"]) + "".join(lines)


@pytest.mark.parametrize("block", [300, 1 << 20])
@pytest.mark.parametrize(("separator", "end"), [("\t", "\n"), (",", "\r\n"), (";", "\r")])
@pytest.mark.parametrize(
    "odd",
    [
        {10: '"Great product', 300: 'he said "hi" to me'},
        {10: '"Great product'},
        {10: '"one', 11: '"two', 399: '"three'},
        {10: '"Great" product', 12: 'a 5" nail'},
    ],
    ids=str,
)
def test_a_stray_quote_is_plain_text(doubled, odd, separator, end, block, tmp_path, monkeypatch):
    monkeypatch.setattr(csv_quotes, "BLOCK_BYTES", block)
    notes, content = unquoted(odd, separator, end)
    assert notes_read(doubled, tmp_path, content) == notes


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("odd", [{10: '"Great', 300: '15"'}, {10: '"', 11: '"'}], ids=str)
def test_stray_quotes_that_pair_up_need_an_option(doubled, odd, separator, tmp_path):
    notes, content = unquoted(odd, separator)
    with pytest.raises(tabonnx.DataFileError, match=r"line 12 of.*further rows.*--no-quotes"):
        notes_read(doubled, tmp_path, content, rejects=tmp_path / "bad.csv")
    assert notes_read(doubled, tmp_path, content, quotes=False) == notes
    summary = tabonnx.score_file(doubled, tmp_path / "in.csv", tmp_path / "o.csv", quotes=True)
    assert summary.rows == 400 - (max(odd) - 10)


def test_quotes_after_a_backslash_as_spark_writes_them(doubled, tmp_path):
    content = 'x,note\n0,"say \\"hi\\", then"\n1,"15\\""\n2,"C:\\"\n'
    assert notes_read(doubled, tmp_path, content) == ['say "hi", then', '15"', "C:\\"]


@settings(max_examples=40)
@given(
    st.lists(st.text('ab ,"\\\n\r', min_size=1, max_size=12), min_size=1, max_size=30),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(40, 400),
)
def test_well_quoted_cells_are_not_mended(doubled, tmp_path_factory, notes, quoting, block):
    content = io.StringIO()
    csv.writer(content, quoting=quoting).writerows([("x", "note"), *enumerate(notes)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_quotes, "BLOCK_BYTES", block)
        patch.setattr(csv_quotes, "_mended", None)
        assert notes_read(doubled, tmp_path_factory.mktemp("q"), content.getvalue()) == notes
