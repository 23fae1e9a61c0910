"""A text column of a file that people edit, read as the labels that the model knows."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.batch.cells import is_text, with_gaps
from tabonnx.batch.notation import Notation
from tabonnx.runtime.labels import Labels

# Curly apostrophes, dashes, and characters that do not show.
_PLAIN = {0x2018: "'", 0x2019: "'", 0x2013: "-", 0x2014: "-", 0: "", 0x200B: "", 0xFEFF: ""}
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}


class LabelReader:
    """Tells a text column's labels from its gaps, and finds those that fitting never saw."""

    def __init__(self, labels: Labels, notation: Notation, spells_gaps: bool) -> None:
        self.closed = labels.closed
        self._known = pa.array(labels.known, pa.string())
        self._empty_is_label = spells_gaps and "" in labels.known
        self._gap_words = [g for g in {"", *notation.gaps} if spells_gaps and not labels.has(g)]
        self._gaps = pa.array(self._gap_words, pa.string())
        self._labels = sorted(labels.known) if not notation.exact_labels else []

    def read(self, text: pa.Array) -> tuple[pa.Array, int, dict[int, str]]:
        """The column as the model takes it, the number of respelt cells, and the doubts by row."""
        text = text.fill_null("") if self._empty_is_label else text
        if not self.closed:
            return with_gaps(text, pc.is_in(text, self._gaps)), 0, {}
        coded = text.dictionary_encode()
        labels, codes = coded.dictionary, coded.indices
        strangers = pc.invert(pc.is_in(labels, self._known))
        if not strangers.true_count:
            return coded, 0, {}
        places = np.flatnonzero(strangers).tolist()
        meant, reasons = zip(*map(self._meant, labels.filter(strangers).tolist()))
        respelt = pc.replace_with_mask(labels, strangers, pa.array(meant, pa.string()))
        count = pc.not_equal(respelt, labels).take(codes).true_count
        doubts = {}
        if by_code := {code: reason for code, reason in zip(places, reasons) if reason}:
            every = codes.fill_null(-1).to_numpy()
            rows = np.flatnonzero(np.isin(every, list(by_code))).tolist()
            doubts = {row: by_code[every[row]] for row in rows}
        is_gap = respelt.is_null()
        if is_gap.true_count:
            codes = pc.if_else(is_gap.take(codes), pa.scalar(None, codes.type), codes)
        return (
            pa.DictionaryArray.from_arrays(codes, respelt.fill_null(""), safe=False),
            count,
            doubts,
        )

    def _meant(self, cell: str) -> tuple[str | None, str | None]:
        """The label for a cell that fitting never saw, or None for a gap; and any doubt."""
        for spell, spellings in self._spellings:
            if found := spellings.get(spell(cell)):
                if len(found) == 1 and spell is not _as_number:
                    return found[0], None
                reason = f"it may stand for the fitted label {' or '.join(map(repr, found))}."
                return cell, f"{reason} To score it as it is, set --exact-labels."
            if cell.strip() in self._gap_words:
                break
        return None if cell.strip() in self._gap_words else cell, None

    @cached_property
    def _spellings(self) -> list[tuple[Callable[[str], str], dict[str, list[str]]]]:
        """The fitted labels by ever looser spellings."""
        levels: list[tuple[Callable[[str], str], dict[str, list[str]]]] = []
        for spell in (_as_edited, _in_any_case, _as_number) if self._labels else ():
            spellings = defaultdict(list)
            for label in self._labels:
                spellings[spell(label)].append(label)
            if spell is not _as_edited or "" not in self._labels:
                spellings.pop("", None)  # signs alone, such as a ditto mark, are not a blank
            levels.append((spell, dict(spellings)))
        return levels

    def count_unseen(self, column: pa.ChunkedArray) -> int:
        count = 0
        for chunk in column.chunks if is_text(column.type) else ():
            coded = chunk if pa.types.is_dictionary(chunk.type) else chunk.dictionary_encode()
            strangers = pc.invert(pc.is_in(coded.dictionary.cast(pa.string()), self._known))
            count += strangers.take(coded.indices).true_count if strangers.true_count else 0
        return count


def _as_edited(label: str) -> str:
    """The same whatever spaces, quotes or form of accents an editor has left."""
    label = " ".join(unicodedata.normalize("NFC", label).translate(_PLAIN).split())
    return label.removeprefix('="').strip("\"'")  # Excel keeps ="007" and '007 as text


def _in_any_case(label: str) -> str:
    """Also in full-width letters, or with a full stop."""
    return _as_edited(label.translate(_NARROW)).casefold().removesuffix(".")


def _as_number(label: str) -> str:
    """A spreadsheet saves the code 007 as 7, and pandas as 7.0 in a column with gaps."""
    return re.sub(r"^0*(\d+)(?:\.0)?$", r"\1", _in_any_case(label))
