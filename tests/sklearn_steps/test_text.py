import functools
import re

import numpy as np
import onnx
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, Normalizer, StandardScaler

import tabonnx
from support import assert_equal, assert_same, run_bare
from tabonnx import ConversionError, InputError

WORDS = """
    parcel Parcel LATE late the The was of and a I box refund x2 42 snake_case don't e-mail #tag
    mañana MAÑANA Größe GRÖSSE ÉTÉ été e\u0301te\u0301 İstanbul ıI груз ГРУЗ
    ﬁne Ⅻ ½ 東京 한국 \u212am 𝐁old 🙂
"""
GREEK = ["ΟΔΟΣ", "οδος", "οδοσ", "ΣΟΦΟΣ", "Σ", "ΑΣ'", "Α.Σ", "ΑΣ\u0301Α", "ΑΣΣ", "ΑΣ.Σ"]
BETWEEN = [" ", " ", " ", ", ", "  ", "\n", "!", "-", "'", "\u00a0", " \t", "\0", "\u2028", ""]


def texts(rows=120, seed=0, words=None):
    rng, words = np.random.default_rng(seed), words or WORDS.split()
    notes = [
        "".join(words[rng.integers(len(words))] + BETWEEN[rng.integers(14)] for _ in range(size))
        for size in rng.integers(0, 12, rows)
    ]
    return pd.Series(notes, name="note")


TRAIN, TEST = texts(), texts(seed=1)
LABELS = np.arange(len(TRAIN)) % 5
OPTIONS = [
    {},
    {"lowercase": False, "binary": True},
    {"strip_accents": "unicode", "ngram_range": (1, 3)},
    {"strip_accents": "ascii", "lowercase": False},
    {"stop_words": "english", "ngram_range": (2, 3)},
    {"stop_words": ["late"], "vocabulary": ["late", "box", "Box", "box box", "x y", "a", "x2"]},
    {"analyzer": "char", "ngram_range": (1, 3), "min_df": 3},
    {"analyzer": "char_wb", "ngram_range": (1, 2)},
    {"analyzer": "char_wb", "ngram_range": (4, 5), "strip_accents": "unicode", "min_df": 2},
    {"tokenizer": str.split, "token_pattern": None, "preprocessor": str.lower, "dtype": np.float32},
    {"analyzer": str.split, "dtype": np.int8},
    {"token_pattern": r"[^,!]+", "ngram_range": (1, 2)},
    {"token_pattern": r"\b[a-z]{3,}\b", "ngram_range": (1, 2)},
]
PATTERNS = [
    r"\b(\w+)\b",
    r"\b[^\d\W]{2,5}\b",
    r"(?u)\b\w\w+\b|!|'",
    r"(?a)\w+",
    r"(?i)[a-k]+",
    r"\w+(?:'\w+)?",
    r"#\w+|\w+|[^\w\s#]",
    r"\b[\w'-]+\b",
    r"\w{3}",
    r"l|late|\w+?e",
    r"#(\w+)",
    r"\b\w[\w']+\b",
    r"^\w+|(?<=-)\w+",
]


@functools.cache
def converted(number):
    options = [*OPTIONS, *({"token_pattern": pattern} for pattern in PATTERNS)][number]
    original = CountVectorizer(**options).fit(TRAIN)
    return original, assert_same(original, TRAIN, TEST)


@pytest.mark.filterwarnings("ignore:Upper case characters")
@pytest.mark.parametrize("number", range(len(OPTIONS) + len(PATTERNS)))
def test_counts(number):
    assert converted(number)[1].report.uses_tokenizer


def random_pattern(rng):
    atoms = [r"\w", "[a-e]", "a", "-", r"[\w-]", r"\S", "(?:a|-b)", "(?:ab?)", "[^a ]", "é"]
    counts = ["", "", "+", "+", "*", "?", "{2,}", "{1,2}"]

    def option():
        parts = [rng.choice(atoms) + rng.choice(counts) for _ in range(rng.integers(1, 4))]
        return rng.choice(["{}", "{}", r"\b{}\b", r"\b{}\b", r"\b{}"]).format("".join(parts))

    return "|".join(option() for _ in range(rng.choice([1, 1, 2])))


@pytest.mark.parametrize("seed", range(8))
def test_a_random_pattern_finds_what_python_finds(seed):
    rng = np.random.default_rng(seed)
    while re._parser.parse(pattern := random_pattern(rng)).getwidth()[0] == 0:
        pass
    notes = pd.Series(["".join(rng.choice(list("aaabbéx-- "), 10)) for _ in range(150)])
    original = CountVectorizer(token_pattern=pattern, ngram_range=(1, 1 + seed % 2))
    assert_same(original.fit(notes[:100]), notes[:2], notes)


@functools.cache
def by_engine(number, engine):
    return tabonnx.Model(converted(number)[1].proto, engine=engine)


ANY_CHARACTER = st.characters(codec="utf-8", exclude_characters="\ufdd0\u2400")
ANY_TEXT = st.lists(st.sampled_from([*WORDS.split(), *BETWEEN]) | ANY_CHARACTER).map("".join)


@pytest.mark.parametrize("engine", ["onnxruntime", "numba"])
@given(st.sampled_from([0, 2, 3, 6, 8]), st.lists(ANY_TEXT, min_size=1, max_size=5))
def test_any_text(engine, number, notes):
    notes = pd.Series(notes, name="note")
    want = converted(number)[0].transform(notes)
    assert (by_engine(number, engine).transform(notes) != want).nnz == 0


@pytest.mark.parametrize("options", [{}, {"analyzer": "char", "strip_accents": "unicode"}])
def test_a_final_sigma_is_lowered_as_in_python(options):
    train, test = (texts(200, seed, GREEK) for seed in (0, 1))
    assert_same(CountVectorizer(**options).fit(train), train, test)


@pytest.mark.parametrize(
    "original",
    [
        TfidfVectorizer(),
        TfidfVectorizer(sublinear_tf=True, norm="l1", smooth_idf=False),
        TfidfVectorizer(binary=True, use_idf=False, norm=None),
        TfidfVectorizer(dtype=np.float32, sublinear_tf=True),
        make_pipeline(CountVectorizer(), TfidfTransformer(sublinear_tf=True)),
    ],
    ids=repr,
)
def test_weights(original):
    assert_same(original.fit(TRAIN), TRAIN, TEST)


@pytest.mark.parametrize("norm", ["l1", "l2", None])
def test_weights_of_dense_counts(norm):
    counts = np.random.default_rng(0).poisson(1, (50, 4)).astype(float)
    assert_same(TfidfTransformer(norm=norm).fit(counts), counts)


def widest_tensor(model):
    """The most columns that the file reshapes a tensor to."""
    graph = model.proto.graph
    shapes = {node.input[1] for node in graph.node if node.op_type == "Reshape"}
    return max(onnx.numpy_helper.to_array(t).max() for t in graph.initializer if t.name in shapes)


BOTH = make_union(CountVectorizer(), CountVectorizer(analyzer="char"))


@pytest.mark.parametrize(
    "steps",
    [
        (TfidfVectorizer(), LogisticRegression()),
        (CountVectorizer(), StandardScaler(with_mean=False), MaxAbsScaler(), Ridge()),
        (BOTH, TfidfTransformer(), LogisticRegression()),
        (CountVectorizer(), Normalizer("max"), SelectKBest(chi2, k=30), MultinomialNB()),
        (CountVectorizer(), BernoulliNB()),
        (TfidfVectorizer(), ComplementNB()),
        (TfidfVectorizer(), TruncatedSVD(3), Ridge()),
        (TfidfVectorizer(), MLPClassifier(8, max_iter=5)),
        (TfidfVectorizer(), RandomForestClassifier(2, max_depth=3, random_state=0)),
    ],
    ids=lambda steps: "-".join(type(step).__name__ for step in steps),
)
def test_rows_by_vocabulary_is_never_built(steps):
    model = assert_same(make_pipeline(*steps).fit(TRAIN, LABELS), TRAIN, TEST)
    assert widest_tensor(model) <= 16


@functools.cache
def beside_a_number():
    X = pd.DataFrame({"note": TRAIN, "year": np.arange(len(TRAIN)), "title": TEST})
    columns = make_column_transformer(
        (TfidfVectorizer(), "note"), (StandardScaler(), ["year"]), (CountVectorizer(), "title")
    )
    columns.set_params(transformer_weights={"countvectorizer": 0.5})
    original = make_pipeline(columns, LogisticRegression()).fit(X, LABELS)
    return original, X, assert_same(original, X)


def test_text_that_an_earlier_step_makes():
    X = pd.DataFrame({"note": TRAIN.mask(LABELS == 0), "title": TEST})
    join = FunctionTransformer(lambda df: df["note"].fillna("") + " " + df["title"])
    words = make_union(TfidfVectorizer(), CountVectorizer(token_pattern=r"#\w+"))
    assert_same(make_pipeline(join, words, LogisticRegression()).fit(X, LABELS), X)


def test_a_file_in_float32():
    original = make_pipeline(TfidfVectorizer(), Ridge()).fit(TRAIN, LABELS)
    proto = tabonnx.convert(original, TRAIN, target=tabonnx.Target(float32=True)).proto
    got = tabonnx.Model(proto, engine="numba").predict(TEST)
    np.testing.assert_allclose(got, original.predict(TEST), atol=1e-4)


def test_rows_without_any_known_word():
    original, X, model = beside_a_number()
    rows = X[:3].assign(note=["", "?", "unheard"], title="")
    assert_equal(run_bare(model.proto, rows)["predict_proba"], original.predict_proba(rows))
    assert_equal(model.predict_proba(rows), original.predict_proba(rows))
    assert run_bare(model.proto, rows[:0])["predict_proba"].shape == (0, 5)


@pytest.mark.parametrize(("note", "reason"), [(None, "missing"), ("a\ufdd0b", "U\\+FDD0")])
def test_a_text_that_cannot_be_scored_is_named(note, reason):
    _, X, model = beside_a_number()
    rows = X[:3].assign(note=["box", note, "late"])
    with pytest.raises(InputError, match=f"'note', row 1.*{reason}"):
        model.predict(rows)
    with pytest.raises(Exception, match="a row is rejected"):
        run_bare(model.proto, rows)


def test_one_long_text_does_not_pad_the_others():
    """Padded, these rows would be 10^9 strings."""
    original = make_pipeline(TfidfVectorizer(), Ridge()).fit(TRAIN, LABELS)
    notes = pd.Series(["Late parcel " * 50_000, *(f"box {i}" for i in range(10_000))], name="note")
    assert_same(original, TRAIN, notes)


def test_the_marker_of_a_gap_inside_a_text_is_an_ordinary_character():
    assert_same(converted(0)[0], TRAIN, pd.Series(["late\u2400box", "\u2400 late"], name="note"))


def test_a_large_vocabulary():
    words = np.char.add("w", np.arange(50_000).astype(str)).reshape(500, -1)
    notes = pd.Series([" ".join(row) for row in words], name="note")
    original = make_pipeline(TfidfVectorizer(), Ridge()).fit(notes, np.arange(500))
    model = tabonnx.convert(original, notes)
    assert len(model.proto.graph.node) < 100 and widest_tensor(model) <= 16
    assert_equal(model.predict(notes), original.predict(notes))


class Stemming(CountVectorizer):
    def build_analyzer(self):
        return lambda note: [word[:4] for word in note.split()]


@pytest.mark.filterwarnings("ignore:The parameter")
@pytest.mark.parametrize(
    ("original", "reason"),
    [
        (Stemming(), "its own build_analyzer"),
        (CountVectorizer(tokenizer=list), "its tokenizer is a Python function"),
        (CountVectorizer(preprocessor=str.title), "its preprocessor is a Python function"),
        (CountVectorizer(token_pattern=r"(\w)\1"), "refers back"),
        (CountVectorizer(token_pattern=r"#(\w*)"), "can be empty"),
        (CountVectorizer(token_pattern=r"\w*"), "empty"),
    ],
)
def test_refusals(original, reason):
    with pytest.raises(ConversionError, match=re.escape(reason)):
        tabonnx.convert(original.fit(TRAIN), TRAIN)
