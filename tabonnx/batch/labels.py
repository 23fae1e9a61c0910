"""A text column of a file that people edit, read as the labels that the model knows."""

from __future__ import annotations

import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.batch.cells import is_text, with_gaps
from tabonnx.batch.notation import Notation
from tabonnx.runtime.labels import Labels

# Curly apostrophes, dashes and no-break spaces.
_PLAIN = {0x2018: "'", 0x2019: "'", 0x2013: "-", 0x2014: "-", 0xA0: " ", 0x202F: " "}


class LabelReader:
    """Tells a text column's labels from its gaps, and finds those that fitting never saw."""

    def __init__(self, labels: Labels, notation: Notation, spells_gaps: bool) -> None:
        self.closed = labels.closed
        self._known = pa.array(labels.known, pa.string())
        self._empty_is_label = spells_gaps and "" in labels.known
        gaps = [gap for gap in {"", *notation.gaps} if spells_gaps and not labels.has(gap)]
        self._gaps = pa.array(gaps, pa.string())
        self._spellings: dict[str, str | None] = {}
        if labels.closed and not notation.exact_labels:
            for label in labels.known:
                key = _spelling(label)
                self._spellings[key] = None if key in self._spellings else label

    def read(self, text: pa.Array) -> tuple[pa.Array, int]:
        """The column as the model takes it, and the number of cells that were respelt."""
        text = text.fill_null("") if self._empty_is_label else text
        if not self.closed:
            return with_gaps(text, pc.is_in(text, self._gaps)), 0
        coded = text.dictionary_encode()
        labels, codes = coded.dictionary, coded.indices
        strangers = pc.invert(pc.is_in(labels, self._known))
        if not strangers.true_count:
            return coded, 0
        meant = [self._spellings.get(_spelling(s)) or s for s in labels.filter(strangers).tolist()]
        respelt = pc.replace_with_mask(labels, strangers, pa.array(meant, pa.string()))
        count = pc.not_equal(respelt, labels).take(codes).true_count
        is_gap = pc.and_(
            pc.is_in(pc.utf8_trim_whitespace(respelt), self._gaps),
            pc.invert(pc.is_in(respelt, self._known)),
        )
        codes = pc.if_else(is_gap.take(codes), pa.scalar(None, codes.type), codes)
        return pa.DictionaryArray.from_arrays(codes, respelt, safe=False), count

    def count_unseen(self, column: pa.ChunkedArray) -> int:
        count = 0
        for chunk in column.chunks if is_text(column.type) else ():
            coded = chunk if pa.types.is_dictionary(chunk.type) else chunk.dictionary_encode()
            strangers = pc.invert(pc.is_in(coded.dictionary.cast(pa.string()), self._known))
            count += strangers.take(coded.indices).true_count if strangers.true_count else 0
        return count


def _spelling(label: str) -> str:
    """The same whatever spaces, quotes or form of accents an editor has left."""
    label = unicodedata.normalize("NFC", label).strip().strip('"')
    return label.translate(_PLAIN)
