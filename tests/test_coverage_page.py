import runpy
from pathlib import Path

import pytest

SCRIPT = runpy.run_path(str(Path(__file__).parent.parent / "scripts" / "coverage_table.py"))


@pytest.mark.parametrize("library", SCRIPT["LIBRARIES"])
def test_the_page_is_current(library):
    pytest.importorskip(library)
    page, heading = SCRIPT["PAGE"].read_text("utf-8"), SCRIPT["heading"](library)
    assert heading.rpartition(" ")[0] in page, "Run scripts/coverage_table.py."
    if f"{heading}\n" not in page:
        pytest.skip("the page describes another release")
    assert SCRIPT["section"](library) in page, "Run scripts/coverage_table.py."
