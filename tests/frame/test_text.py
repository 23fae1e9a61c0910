"""Text operations against Python's own, on awkward texts."""

import locale
import random
import re
import shutil
import subprocess

import numpy as np
import onnx
import pandas as pd
import pytest

import tabonnx
from support import operators, run_bare
from tabonnx import Column, Frame, graph
from tabonnx.frame import text
from tabonnx.frame.export import export
from tabonnx.frame.source import Source
from tabonnx.frame.text import Pattern
from tabonnx.graph.checks import collecting

PIECES = [*"aabAB  ,,.-+0127_\n\t", *"ßİıΣσςǅéÉ́'　٣²😀\0", ", ", "ab", "Mr. "]
_random = random.Random(0)
TEXTS = ["", " ", "aaaa", "ΑΣ", "aΣ'a", "ab\n", "-7"] + [
    "".join(_random.choices(PIECES, k=_random.randint(1, 10))) for _ in range(400)
]


def model_of(operation):
    source, checks = Source(pd.DataFrame({"s": ["a"]})), []
    with collecting(checks, "test"):
        value = operation(source.frame.values[0])
    proto = export({"transform": Frame([Column.of(value)], container="vector")}, source, checks)
    onnx.checker.check_model(proto, full_check=True)
    return tabonnx.Model(proto)


def run(model, texts):
    cells = model.transform(pd.DataFrame({"s": pd.Series(texts, dtype=object)}))
    return [None if pd.isna(cell) else cell for cell in cells]


def check(operation, python, texts=TEXTS):
    model = model_of(operation)
    for own, cell in zip(run(model, texts), texts, strict=True):
        assert own == python(cell), repr(cell)
    for alone in ([], texts[:1], [None]):
        bare = run_bare(model.proto, pd.DataFrame({"s": pd.Series(alone, dtype=object)}))
        assert bare["transform"].shape == (len(alone),)
    return model


def item(parts, index):
    return parts[index] if -len(parts) <= index < len(parts) else None


@pytest.mark.parametrize("method", text.CASE_METHODS)
def test_case(method):
    check(lambda s: text.change_case(s, method), lambda s: getattr(s, method)())


@pytest.mark.parametrize("test", text.CLASS_TESTS)
def test_classes(test):
    check(lambda s: text.class_test(s, test), lambda s: getattr(s, test)(), TEXTS + PIECES)


@pytest.mark.parametrize(
    "cut", [(1, 3), (-2, None), (None, -1), (3, 1), (None, None, -1), (-2, 1, -2), (1, None, 3)]
)
def test_slices(cut):
    check(lambda s: text.sliced(s, *cut), lambda s: s[slice(*cut)])


EDITS = {
    "length": (text.length, len),
    "second": (lambda s: text.character_at(s, 1), lambda s: item(s, 1)),
    "last": (lambda s: text.character_at(s, -1), lambda s: item(s, -1)),
    "strip": (text.strip, str.strip),
    "rstrip": (lambda s: text.strip(s, "a, ", left=False), lambda s: s.rstrip("a, ")),
    "suffix": (lambda s: text.remove_suffix(s, "ab"), lambda s: s.removesuffix("ab")),
    "centre": (lambda s: text.pad(s, 7, "both", "*"), lambda s: s.center(7, "*")),
    "zfill": (lambda s: text.zero_fill(s, 6), lambda s: s.zfill(6)),
    "find": (lambda s: text.find(s, "a", 1, -1), lambda s: s.find("a", 1, -1)),
    "rfind": (lambda s: text.find(s, "ab", last=True), lambda s: s.rfind("ab")),
    "count": (lambda s: text.count_literal(s, "aa"), lambda s: s.count("aa")),
    "distinct": (lambda s: text.split(s, None).distinct(), lambda s: len(set(s.split()))),
    "less": (lambda s: text.precedes(s, "aé"), lambda s: s < "aé"),
    "at most": (lambda s: text.precedes(s, "-7", or_equal=True), lambda s: s <= "-7"),
    "after": (lambda s: text.partition(s, ",")[2], lambda s: s.partition(",")[2]),
    "before": (lambda s: text.partition(s, ",", last=True)[0], lambda s: s.rpartition(",")[0]),
}


@pytest.mark.parametrize("name", EDITS)
def test_edits(name):
    check(*EDITS[name])


@pytest.mark.parametrize("separator", [None, "aa", ","])
@pytest.mark.parametrize(
    ("most", "index"), [(-1, 1), (-1, -1), (-1, -2), (1, 1), (1, -2), (500, -1)]
)
def test_split(separator, most, index):
    check(
        lambda s: text.split(s, separator, most).item(index),
        lambda s: item(s.split(separator, most), index),
    )
    check(
        lambda s: text.split_from_right(s, separator, most).item(index),
        lambda s: item(s.rsplit(separator, most), index),
    )


@pytest.mark.parametrize(
    "pattern",
    [
        r"(\d+)",
        r"(?i)(a|ab|İ)b?",
        r"\b(\w+?)\b",
        r"^\s*(\S+)",
        r"(\w)$",
        r"(?<![ab])(.{2,3}?)(?=[ ,])",
        r"(?:(a)|b|,\s)+\.?",
        r"(?m)^(.+)$",
        r"\B(a)?[^a-z]",
    ],
)
def test_patterns(pattern):
    ours, theirs = Pattern.of(pattern), re.compile(pattern)
    check(lambda s: text.contains(s, ours), lambda s: bool(theirs.search(s)))
    check(lambda s: text.extract(s, ours)[1], lambda s: (theirs.search(s) or [0, None])[1])
    check(lambda s: text.replace(s, ours, ["<", 1, ">"]), lambda s: theirs.sub(r"<\1>", s))
    check(lambda s: text.find_all(s, ours).item(-1), lambda s: item(theirs.findall(s), -1))


def test_split_on_a_pattern():
    check(
        lambda s: text.split(s, Pattern.of(r"[,.]\s*")).item(1),
        lambda s: item(re.split(r"[,.]\s*", s), 1),
    )


def test_lookup_of_tidied_text_needs_standard_operators_only():
    labels = ["ab", "a b", "", " a", "é", "k", "AB"]
    model = check(
        lambda s: graph.index_of(text.lower(text.strip(s)), labels),
        lambda s: [*labels, s.strip().lower()].index(s.strip().lower()),
        [*TEXTS, " aB\n", "A B", "\u212a ", "É"],
    )
    assert "Tokenizer" not in operators(model)


def test_lookup_of_labels_whose_case_depends_on_context():
    labels = ["ας", "ασ", "i̇"]
    check(
        lambda s: graph.index_of(text.lower(s), labels),
        lambda s: [*labels, s.lower()].index(s.lower()),
        ["ΑΣ", "Ασ", "İ", "x"],
    )


def test_floats_are_written_as_python_writes_them():
    numbers = ["0", "-0.0", "1", "0.1", "-12.05", "0.0001", "123456789.125", "inf", "-inf", "1e3"]
    check(lambda s: text.float_text(text.to_float(s)), lambda s: repr(float(s)), numbers)


@pytest.mark.parametrize(
    ("operation", "cell", "reason"),
    [
        (text.strip, " \u2400", "U\\+2400"),
        (text.to_float, "12abc", "decimal"),
        (lambda s: text.to_float(s, coerce=True), "1e999", "decimal"),
        (lambda s: text.float_text(text.to_float(s) / 3), "1", "15 digits"),
        (lambda s: text.extract(s, Pattern.of("(ab)+"))[0], "ab" * 20, "repeats"),
    ],
)
def test_rows_without_an_exact_answer_are_rejected(operation, cell, reason):
    with pytest.raises(tabonnx.InputError, match=reason):
        run(model_of(operation), [cell])


def test_one_long_text_among_short_ones():
    assert run(model_of(text.length), ["é" * 200_000, *"a" * 5000]) == [200_000, *np.ones(5000)]


SPLITS = {
    "count": (lambda s: text.split(s, " ").count, lambda s: len(s.split(" "))),
    "last": (lambda s: text.split(s, " ").item(-1), lambda s: s.split(" ")[-1]),
    "second": (lambda s: text.split(s, " ").item(1), lambda s: item(s.split(" "), 1)),
    "some": (lambda s: text.split(s, " ").sliced(slice(1, 2)).count, lambda s: int(" " in s)),
    "from the right": (lambda s: text.split_from_right(s, " ").item(0), lambda s: s.split(" ")[0]),
    "limited": (lambda s: text.split(s, " ", 10**6).count, lambda s: len(s.split(" "))),
    "occurrences": (lambda s: text.count_literal(s, " "), lambda s: s.count(" ")),
}


@pytest.mark.parametrize("name", SPLITS)
def test_one_long_text_does_not_widen_the_split_of_every_row(name):
    texts = ["word " * 2000, *TEXTS]
    proto = check(*SPLITS[name], texts).proto
    tables = [node.output[0] for node in proto.graph.node if node.op_type == "StringSplit"]
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in tables)
    tensors = run_bare(proto, pd.DataFrame({"s": pd.Series(texts, dtype=object)}))
    assert max((tensors[name].size for name in tables), default=0) < 100 * len(texts)


@pytest.mark.parametrize("separator", [",", "aa"])
@pytest.mark.parametrize("index", [-1, -2, -70, 66])
def test_split_into_many_parts(separator, index):
    rng = random.Random(2)
    texts = [separator.join(rng.choices(["", "a", "é b"], k=k)) for k in range(55, 90)] + TEXTS[:9]
    check(
        lambda s: text.split(s, separator).item(index),
        lambda s: item(s.split(separator), index),
        texts,
    )
    check(lambda s: text.count_literal(s, separator), lambda s: s.count(separator), texts)


def decimals():
    rng = random.Random(1)

    def digits(most):
        return "".join(rng.choices("0123456789", k=rng.randint(1, most)))

    def written():
        forms = [digits(20), f"{digits(3)}.", f".{digits(20)}", f"{digits(9)}.{digits(75)}"]
        exponent = rng.choice(["", "", "e", "E-", "e+"])
        spaces = rng.choices(["", "", " ", "\t", "\r\n", "\f\v "], k=2)
        number = (
            rng.choice(["", "+", "-"]) + rng.choice(forms) + (exponent and exponent + digits(2))
        )
        return number.join(spaces)

    edges = ["12.75", "-0.0", "0." + "0" * 75, "0." + "9" * 75, "-inf", "Infinity"]
    return edges + [written() for _ in range(2000)]


@pytest.fixture(params=["C", "de_DE.UTF-8"])
def numeric_locale(request, tmp_path, monkeypatch):
    if request.param != "C":
        command = ["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / request.param]
        if not shutil.which("localedef") or subprocess.run(command).returncode:
            pytest.skip("a German locale cannot be made here")
        monkeypatch.setenv("LOCPATH", str(tmp_path))
    before = locale.setlocale(locale.LC_NUMERIC)
    locale.setlocale(locale.LC_NUMERIC, request.param)
    yield
    locale.setlocale(locale.LC_NUMERIC, before)


@pytest.fixture
def loaded_before():
    model = model_of(text.to_float)
    run(model, ["1.5"])
    return model


def test_numbers_are_read_to_the_bit_in_any_locale(loaded_before, numeric_locale):
    assert run(loaded_before, ["12.75"]) == [12.75]
    model = check(text.to_float, float, decimals())
    for texts in (decimals(), ["1.5"], ["1.5e1"]):
        bare = run_bare(model.proto, pd.DataFrame({"s": texts}))["transform"]
        assert bare.tobytes() == np.array([*map(float, texts)]).tobytes()
