from pathlib import Path

from tabonnx.trace import catalogue


def test_the_table_in_the_docs_is_current():
    page = (Path(__file__).parents[2] / "docs" / "pandas.md").read_text(encoding="utf-8")
    assert catalogue.table() in page, "Run: python -m tabonnx.trace.catalogue docs/pandas.md"
