"""What the readers of one column have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.batch.notation import Notation
from tabonnx.errors import InputError
from tabonnx.runtime.labels import USUAL_GAPS
from tabonnx.schema import Field

# The column, with gaps in place of its bad cells; which these are; and why.
Parsed = tuple[pa.Array, np.ndarray | None, str]

_NO_TEXT = pa.scalar(None, pa.string())


class ColumnReader(ABC):
    """Some cells can be read in two ways, and are doubtful. Others show which way the file has."""

    def __init__(self, field: Field, notation: Notation) -> None:
        self.field = field
        self.notation = notation
        self.votes: Counter[str] = Counter()  # cells that allow only one of the two ways
        self.way: str | None = None  # once it is chosen

    def plainly(self, text: pa.Array) -> Parsed | None:
        """Most columns are clean, and need only a cast."""
        if self.notation.gaps == USUAL_GAPS:
            with suppress(pa.ArrowInvalid):
                if (column := self._cast(text)) is not None:
                    return column, None, ""
        return None

    def parse(self, text: pa.Array) -> Parsed:
        if parsed := self.plainly(text):
            return parsed
        text = pc.utf8_trim_whitespace(text)
        text = with_gaps(text, pc.is_in(text, pa.array(["", *self.notation.gaps])))
        return self.plainly(text) or self._parse(text)

    @abstractmethod
    def observe(self, text: pa.Array, wholly: bool) -> None:
        """Count the votes and the doubtful cells; unless `wholly`, perhaps of the first alone."""

    @abstractmethod
    def settle(self, elsewhere: Counter[str]) -> bool:
        """Choose a way, given the votes of the file's other columns. False if doubt is left."""

    @abstractmethod
    def doubt(self, text: pa.Array) -> InputError:
        """Names a cell that is not settled, and the option that would settle it."""

    @abstractmethod
    def _cast(self, text: pa.Array) -> pa.Array | None: ...

    @abstractmethod
    def _parse(self, text: pa.Array) -> Parsed: ...

    def _error(self, reason: str, text: pa.Array, cells: pa.Array) -> InputError:
        row = max(pc.index(cells, True).as_py(), 0)
        return InputError(reason, column=self.field.name, row=row, value=text[row].as_py())


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def as_strings(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    text = column.cast(pa.string())
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def with_gaps(text: pa.Array, cells: pa.Array) -> pa.Array:
    return pc.if_else(cells, _NO_TEXT, text) if cells.true_count else text


def matching(text: pa.Array, pattern: str) -> pa.Array:
    """The cells that the pattern matches whole, in any letter case; null for a gap."""
    return pc.match_substring_regex(text, f"(?i)^(?:{pattern})$")
