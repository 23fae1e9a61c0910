"""Numbers and bools. In 1.234 and 1,234 the mark may stand for decimals or for thousands."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.batch.cells.base import ColumnReader, Parsed, matching, with_gaps
from tabonnx.batch.notation import Notation
from tabonnx.errors import InputError
from tabonnx.schema import Field

_OTHER = {".": ",", ",": "."}
_AROUND = r"[^\d.,]*"  # signs, brackets, spaces and currency
_DOUBTFUL = _AROUND + r"[1-9]\d{0,2}[%s]\d{3}" + _AROUND
_FIRST_CELLS = 500
# A tenth of numbers that are rounded to three decimals end in a zero, which writers drop.
_MOST_DOUBTS_TO_A_VOTE = 50
_DOUBTS_THAT_ARE_NO_ACCIDENT = 30
_USUAL_FLAGS = ["False", "True", "false", "true", "FALSE", "TRUE", "0", "1"]
_FLAGS = ["false", "true", "f", "t", "no", "yes", "n", "y"]


class NumberColumn(ColumnReader):
    def __init__(self, field: Field, notation: Notation, separator: str | None) -> None:
        """`separator` is None in a file of one column, and a comma in files that are not CSV."""
        super().__init__(field, notation)
        self.way = notation.stated_decimal
        self._separator = separator
        self._doubtful: Counter[str] = Counter()
        self._has_whole = False
        self._currency: str | None = None

    def observe(self, text: pa.Array, wholly: bool) -> None:
        if self.way:
            return
        for part in [text] if wholly else [text[:_FIRST_CELLS], text[_FIRST_CELLS:]]:
            for mark in _OTHER if _has_marks(part) else ():
                doubtful = matching(part, _DOUBTFUL % mark).true_count
                doubtful *= not self.notation.thousands
                grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER[mark]}]\d{{2,3}})+[{_OTHER[mark]}]\d{{3}}"
                marked = rf"{self._whole(mark)}[{mark}]\d*(?:e[-+]?\d+)?|[{mark}]\d+|{grouped}"
                votes = matching(part, f"{_AROUND}(?:{marked}){_AROUND}").true_count - doubtful
                self.votes += Counter({mark: votes})
                self._doubtful += Counter({mark: doubtful})
            if self._doubtful and not self.votes:
                self._has_whole |= bool(matching(part, r"\s*-?[1-9]\d*\s*").true_count)
            if self.votes or self._doubtful:
                return

    def settle(self, elsewhere: Counter[str]) -> bool:
        self.way = self.way or (self._own(elsewhere) if self.votes else self._lent(elsewhere))
        return bool(self.way) or not self._doubtful

    def _own(self, elsewhere: Counter[str]) -> str | None:
        """The mark that the column's own cells show, unless those may be slips of the pen."""
        mark, votes = self.votes.most_common(1)[0]
        if self._doubtful and 10 * self.votes[_OTHER[mark]] >= votes:
            return None
        doubts, votes = self._doubtful[mark], votes + elsewhere[mark]
        is_unusual = mark == "," and self._separator != ";"
        is_enough = votes * _MOST_DOUBTS_TO_A_VOTE >= doubts and votes >= min(
            doubts, 1 + is_unusual
        )
        return mark if is_enough else None

    def _lent(self, elsewhere: Counter[str]) -> str | None:
        """The mark of the other columns, or else the point of a standard file."""
        marks = elsewhere.keys() & _OTHER
        if not self._doubtful or len(marks) > 1:
            return None
        if marks == {","} or (marks and "." not in self._doubtful):
            return marks.pop()
        # Among whole numbers, as 29.111 is beside 950, a point hardly marks decimals.
        usual = _DOUBTS_THAT_ARE_NO_ACCIDENT if self._separator == "," else 0
        if self.field.kind == "integer" or (self._has_whole and self._doubtful["."] > usual):
            return None
        return (
            "." if marks or (self._separator in (",", None) and "," not in self._doubtful) else None
        )

    def doubt(self, text: pa.Array) -> InputError:
        cells = matching(text, _DOUBTFUL % ".,")
        mark = "," if "," in "".join(text.filter(cells)[:1].tolist()) else "."
        reason = (
            f"the {'point' if mark == '.' else 'comma'} may mark decimals or thousands, and the "
            f"file does not settle which. Set --decimal {mark} or --thousands {mark}"
        )
        return self._error(f"{reason} to say so.", text, cells)

    def _cast(self, text: pa.Array) -> pa.Array | None:
        if self.field.kind == "bool":
            places = pc.index_in(text, pa.array(_USUAL_FLAGS))
            flags = pc.bit_wise_and(places, 1).cast(pa.float64())
            return flags if places.null_count == text.null_count else None
        if self.way != "." and _has_marks(text):
            return None
        return self._exact(text)

    def _exact(self, text: pa.Array) -> pa.Array:
        """Integers that a float would round are read again, or left as text for the model."""
        parsed = text.cast(pa.float64())
        if self.field.dtype.kind != "i" or (pc.max(pc.abs(parsed)).as_py() or 0) < 2**53:
            return parsed
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.int64())
        return text

    def _groups(self, decimal: str) -> str:
        stated = self.notation.thousands
        marks = stated or f"{_OTHER[decimal]} '"
        return f"[{marks}]".replace(" ", r" \x{A0}\x{2009}\x{202F}").replace("'", r"'\x{2019}")

    def _whole(self, decimal: str) -> str:
        """Digits in groups of three, or of two before the last as in India."""
        group = self._groups(decimal)
        indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" * ("," in group)
        return rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+{indian})"

    def _parse(self, text: pa.Array) -> Parsed:
        decimal = self.way or "."
        digits = rf"(?:{self._whole(decimal)}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?"
        number = f"[-+]?(?:{digits}|inf|infinity|nan)"
        if self.field.kind == "bool":
            text = _flags_as_digits(text, _FLAGS)
        bad = pc.invert(matching(text, number)).fill_null(False)
        if bad.true_count:
            text = pc.replace_with_mask(text, bad, self._tidied(text.filter(bad)))
            bad = pc.invert(matching(text, number)).fill_null(False)
        reason = self._reason(text.filter(bad))
        text = with_gaps(text, bad)
        if pc.match_substring_regex(text, self._groups(decimal)).true_count:
            text = pc.replace_substring_regex(text, self._groups(decimal), "")
        if decimal == ",":
            text = pc.replace_substring(text, ",", ".")
        return self._exact(text), np.asarray(bad), reason

    def _tidied(self, text: pa.Array) -> pa.Array:
        """Without wide digits, the column's currency sign, or an accountant's way with a minus."""
        # Normalising would make 52 of 5 squared.
        text = pc.if_else(matching(text, r".*\p{No}.*"), text, pc.utf8_normalize(text, "NFKC"))
        text = pc.replace_substring_regex(text, r"^[\x{2212}\x{2013}]", "-")
        if self._currency is None:
            signs = pc.extract_regex(text, r"(?P<sign>\p{Sc})").drop_null()
            self._currency = signs[0]["sign"].as_py() if len(signs) else None
        if sign := self._currency:
            text = pc.replace_substring_regex(
                text, rf"^([-+(]?) *[{sign}] *| *[{sign}](\)?)$", r"\1\2"
            )
        text = pc.replace_substring_regex(text, r"^\((.*)\)$|^(.+)-$", r"-\1\2")
        return _flags_as_digits(text, _FLAGS[:2])

    def _reason(self, bad: pa.Array) -> str:
        if self.field.kind == "bool":
            return "the model takes true or false here."
        if self._currency and matching(bad, r".*\p{Sc}.*").true_count:
            return (
                f"the model takes a number here, and the column's amounts are in {self._currency}."
            )
        if matching(bad, r"[-+]?\d[\d.,'\pZ]*\d").true_count:
            return (
                f"the model takes a number like 1234{self.way or '.'}5 here. "
                "For another notation, set --decimal and --thousands."
            )
        return "the model takes a number here. If this stands for a gap, set --gap."


def _has_marks(text: pa.Array) -> bool:
    """Whether any cell holds a point or a comma, whose codes differ in one bit."""
    _, offsets, content = text.buffers()
    if not len(text) or content is None:
        return False
    start, stop = np.frombuffer(offsets, np.int32)[[text.offset, text.offset + len(text)]]
    return bool(((np.frombuffer(content, np.uint8)[start:stop] | 2) == ord(".")).any())


def _flags_as_digits(text: pa.Array, words: list[str]) -> pa.Array:
    places = pc.index_in(pc.ascii_lower(text), pa.array(words))
    return pc.coalesce(pa.array(["0", "1"] * (len(words) // 2)).take(places), text)
