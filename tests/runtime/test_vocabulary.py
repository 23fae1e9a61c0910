import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from tabonnx.runtime.payback import Payback
from tabonnx.runtime.text import as_text
from tabonnx.runtime.vocabulary import Vocabulary
from tabonnx.schema import MISSING_TEXT

LONG = st.sampled_from([0, 7, 8, 15, 16, 17, 30])
WORDS = st.text("ab\0é", max_size=5) | st.text("ab", min_size=6, max_size=9) | st.just(MISSING_TEXT)
WORDS |= st.builds(lambda n, middle, m: "a" * n + middle + "a" * m, LONG, WORDS, LONG)
HOLDERS = [
    list,
    lambda cells: np.array(cells, object),
    lambda cells: pa.array(["skipped", *cells], pa.string())[1:],
    lambda cells: pa.chunked_array([cells[:7], cells[7:]], pa.large_string()),
    lambda cells: pa.array(cells, pa.string()).dictionary_encode(),
    lambda cells: pd.Series(cells, dtype=object).astype("category").array,
]


@given(
    st.lists(WORDS, unique=True),
    st.lists(WORDS | st.none(), min_size=1),
    st.sampled_from([10, 200, 5000]),
    st.sampled_from(["onnxruntime", "numba"]),
)
def test_every_way_of_looking_up_agrees_with_a_dict(labels, words, rows, engine):
    cells = ((words + labels) * rows)[:rows]
    spelt = [MISSING_TEXT if cell is None else cell for cell in cells]
    positions = {label: i for i, label in enumerate(labels)}
    for hold in HOLDERS[: -1 if "\0" in "".join(spelt) else None]:  # pandas cuts a label at NUL
        text = as_text(hold(cells), "x")
        found = text.positions(Vocabulary(labels, Payback(engine)), slice(1, rows))
        assert found.tolist() == [positions.get(cell, len(labels)) for cell in spelt[1:]]
        assert text.strings(slice(0, rows)).tolist() == spelt
        if distinct := text.distinct():
            assert distinct[0].strings(slice(None))[distinct[1]].tolist() == spelt
