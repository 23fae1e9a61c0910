"""CountVectorizer, TfidfVectorizer and TfidfTransformer."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from sklearn.feature_extraction import FeatureHasher, text
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer

from tabonnx import Column, ConversionError, Frame, converter, graph
from tabonnx.frame import Analyzer, count_terms
from tabonnx.graph import Entries, Value
from tabonnx_converters.sklearn.normalizers import normalized_entries, normalized_rows

_ACCENTS = {"ascii": text.strip_accents_ascii, "unicode": text.strip_accents_unicode}
_HOOKS = """
    build_analyzer build_preprocessor build_tokenizer decode
    _char_ngrams _char_wb_ngrams _count_vocab _word_ngrams
"""


@converter(CountVectorizer)
def count_vectorizer(vectorizer: CountVectorizer, X: Frame) -> list[Column]:
    dtype = np.dtype(vectorizer.dtype)
    counts = _counts(vectorizer, X)
    if dtype.kind in "iu" and dtype.itemsize < 4 and not vectorizer.binary:
        largest = counts.reduce_rows(counts.amounts, "max")
        reason = f"a word occurs more often than {dtype} can count"
        graph.reject(largest > np.iinfo(dtype).max, reason, original_raises=False)
    if dtype.kind == "b":
        counts = counts.holding(graph.minimum(counts.amounts, 1.0))
    return [Column(value, dtype) for value in _columns(counts, dtype)]


@converter(TfidfVectorizer)
def tfidf_vectorizer(vectorizer: TfidfVectorizer, X: Frame) -> list[Value]:
    dtype = np.float32 if vectorizer.dtype == np.float32 else np.float64
    counts = _counts(vectorizer, X)
    return _columns(_tfidf(vectorizer._tfidf, counts.holding(counts.amounts.astype(dtype))), dtype)


@converter(TfidfTransformer)
def tfidf_transformer(transformer: TfidfTransformer, X: Frame) -> Value:
    X = X.finite()
    if (counts := graph.entries_of(X.values)) is not None:
        return _tfidf(transformer, counts).matrix()
    rows = X.matrix
    if transformer.sublinear_tf:
        rows = graph.where(rows == 0, 0.0, graph.log(rows) + 1.0)
    if hasattr(transformer, "idf_"):
        rows = (rows * transformer.idf_).astype(rows.dtype)
    if transformer.norm is None:
        return rows
    graph.require_finite(graph.columns_of(rows))
    return normalized_rows(rows, transformer.norm, sparse=True)


@converter(text.HashingVectorizer, FeatureHasher)
def hasher(step: Any, X: Frame) -> NoReturn:
    raise ConversionError("it hashes text, and ONNX has no operator for that. Use a vocabulary.")


def _tfidf(transformer: TfidfTransformer, counts: Entries) -> Entries:
    amounts = counts.amounts
    if transformer.sublinear_tf:
        amounts = graph.log(amounts) + 1.0
    if hasattr(transformer, "idf_"):
        amounts = (amounts * counts.by_column(transformer.idf_)).astype(amounts.dtype)
    weights = counts.holding(amounts)
    return weights if transformer.norm is None else normalized_entries(weights, transformer.norm)


def _columns(entries: Entries, dtype: Any) -> list[Value]:
    """Whole numbers stay in float64, which is how the next step reads them."""
    amounts = entries.amounts.astype(np.float32 if dtype == np.float32 else np.float64)
    amounts.finite = True
    return graph.columns_of(entries.holding(amounts).matrix())


def _counts(vectorizer: CountVectorizer, X: Frame) -> Entries:
    if not X.is_1d or X.columns[0].kind != "text":
        raise ConversionError(
            "it needs one column of text, in one dimension. "
            "In a ColumnTransformer, give it the column's name and not a list."
        )
    (column,) = X
    graph.reject(column.is_missing(), "the text is missing")
    vocabulary = vectorizer.vocabulary_
    if _is_traceable(vectorizer):
        vocabulary = {" ".join(words): number for words, number in vocabulary.items()}
    counts = count_terms(column.value, _analyzer(vectorizer), vocabulary)
    return counts.holding(graph.minimum(counts.amounts, 1.0)) if vectorizer.binary else counts


def _is_traceable(vectorizer: CountVectorizer) -> bool:
    """skl2onnx's subclasses keep n-grams as tuples, which is the same if no word holds a space."""
    is_theirs = getattr(vectorizer._word_ngrams, "__module__", "").startswith("skl2onnx.sklapi.")
    if not is_theirs or vectorizer.analyzer != "word" or vectorizer.tokenizer:
        return False
    return not re.search(r"[ .]|\[\^|\\[^bwdS]", vectorizer.token_pattern)


def _analyzer(vectorizer: CountVectorizer) -> Analyzer:
    for hook in _HOOKS.split():
        own = getattr(getattr(vectorizer, hook), "__func__", None)
        is_known = hook == "_word_ngrams" and _is_traceable(vectorizer)
        if own is not getattr(CountVectorizer, hook) and not is_known:
            raise ConversionError(f"it has its own {hook}, which is Python code.")
    if vectorizer.input != "content":
        raise ConversionError("it reads its texts from files.")
    if vectorizer.analyzer is str.split:
        return Analyzer("word")
    _require_known(vectorizer, "analyzer", "word", "char", "char_wb")
    _require_known(vectorizer, "preprocessor", None, str.lower)
    shortest, longest = vectorizer.ngram_range
    if shortest < 1:
        raise ConversionError("its ngram_range starts below 1.")
    analyzer = Analyzer(vectorizer.analyzer, (shortest, longest), lowercase=True)
    if vectorizer.preprocessor is None:
        _require_known(vectorizer, "strip_accents", None, *_ACCENTS, *_ACCENTS.values())
        strip = _ACCENTS.get(vectorizer.strip_accents, vectorizer.strip_accents)
        analyzer = replace(analyzer, lowercase=vectorizer.lowercase, strip_accents=strip)
    if analyzer.unit != "word":
        return analyzer
    _require_known(vectorizer, "tokenizer", None, str.split)
    pattern = r"\S+" if vectorizer.tokenizer else vectorizer.token_pattern
    return replace(analyzer, token_pattern=pattern, stop_words=vectorizer.get_stop_words() or ())


def _require_known(vectorizer: CountVectorizer, option: str, *known: Any) -> None:
    if getattr(vectorizer, option) not in known:
        raise ConversionError(
            f"its {option} is a Python function. Say the same with token_pattern, lowercase, "
            "strip_accents and stop_words, or prepare the text in an earlier step."
        )
