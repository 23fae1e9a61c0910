"""Arrow-backed text gets pandas' answer for its dtype, a rejected row or a refusal."""

import random
import re

import pandas as pd
import pyarrow as pa
import pytest

import tabonnx
from support import OLD_PANDAS
from tabonnx.runtime.tables import table_for

ARROW = pd.ArrowDtype(pa.string())
DTYPES = [ARROW, "string[pyarrow]", *([] if OLD_PANDAS else ["str"])]
PIECES = [*"aabxAkI  ,+07_\n\t\v\x1c\x85\xa0ßİıΣǅé٣²😀ſ", "ab"]
_random = random.Random(0)
TEXTS = ["", "box\n", " a  b ", "a  ", "+5", " 5", "12", *PIECES] + [
    "".join(_random.choices(PIECES, k=_random.randint(2, 6))) for _ in range(100)
]
CALLS = {
    "end": lambda s: s.str.contains("x$"),
    "classes": lambda s: s.str.count(r"\d|\s|\w\w"),
    "boundary": lambda s: s.str.contains(r"a\b"),
    "no boundary": lambda s: s.str.contains(r"a\B"),
    "any case": lambda s: s.str.contains(r"(?si)I|\d"),
    "flags": lambda s: s.str.contains(r"\w$", flags=re.I),
    "lookahead": lambda s: s.str.contains(r"\w(?=a)"),
    "options": lambda s: s.str.fullmatch("^a|b$"),
    "first option": lambda s: s.str.match("a|b"),
    "whole match": lambda s: s.str.replace("a", r"\0", regex=True),
    "spaces": lambda s: s.str.replace(r"\s+", "_", regex=True),
    "named group": lambda s: s.str.extract(r"(?P<first>\w)(?P<second>b)?")["second"],
    "words": lambda s: s.str.split(n=1, expand=True)[1],
    "words from the right": lambda s: s.str.rsplit(n=1, expand=True)[0],
    "split on a pattern": lambda s: s.str.split(r"\W", expand=True)[0],
    "title": lambda s: s.str.title(),
    "category": lambda s: s.astype("category").str.upper(),
    "digits": lambda s: s.str.strip().str.isdigit(),
    "find": lambda s: s.str.find("a", -2),
    "reversed": lambda s: s.str[:-9:-1],
    "centre": lambda s: s.str.center(5, "*"),
}


def cells(series):
    return [None if pd.isna(cell) else cell for cell in series]


def answered(call, dtype, sample=("ab c,a", "b a")):
    """The texts that are not rejected, once their answers are found to be pandas'."""
    model = tabonnx.convert(call, pd.Series(sample, dtype=dtype))
    texts = pd.Series([*TEXTS, None], dtype=dtype)
    texts = texts[model.plan.rejected(table_for(model.metadata, texts)) < 0]
    assert cells(model.transform(texts)) == cells(call(texts))
    return cells(texts)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dtype", DTYPES, ids=repr)
@pytest.mark.parametrize("name", CALLS)
def test_no_row_gets_another_answer(name, dtype):
    try:
        assert "ab" in answered(CALLS[name], dtype)
    except tabonnx.ConversionError as error:
        assert not isinstance(error, tabonnx.VerificationError)
        assert re.search("Arrow-backed|two engines|fails on the sample", str(error))


def test_classes_are_read_as_arrow_reads_them():
    assert {"é", "٣", "\xa0"} <= set(answered(CALLS["classes"], ARROW))
    assert " a  b " in answered(CALLS["words"], ARROW)


def test_a_cast_by_arrow_takes_no_space_or_plus():
    taken = answered(lambda s: s.astype("int64[pyarrow]"), ARROW, ["1", "22"])
    assert "12" in taken and not {"+5", " 5"} & set(taken)
