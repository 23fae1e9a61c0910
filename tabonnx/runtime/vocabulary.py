"""Finding labels, without making a Python string for each row."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabonnx.errors import ModelFileError
from tabonnx.runtime.arrow_text import PADDING, bytes_and_offsets
from tabonnx.runtime.payback import Payback
from tabonnx.schema import MISSING_TEXT

_MOST_PACKED_LABELS = 400
_FEWEST_PACKED_ROWS = 2_000
_OTHERS_TRIED = 100
# Well below the truth, since the lookups of a job must not alone bring in Numba at a loss.
_SECONDS_SAVED_ON_A_LABEL = 1e-9


class Vocabulary:
    """Labels by position. Any other label has the position after the last."""

    def __init__(self, labels: Sequence[str], payback: Payback) -> None:
        self.labels = labels
        self._payback = payback
        self.unknown = len(labels)
        self.positions: dict[str | None, int] = {label: i for i, label in enumerate(labels)}
        self.positions[None] = self.positions.get(MISSING_TEXT, self.unknown)
        self._value_sets: dict[pa.DataType, pa.Array] = {}

    def find(self, text: Any) -> np.ndarray:
        """Positions of a list or an Arrow array of strings."""
        if isinstance(text, list):
            return np.fromiter(map(self.positions.get, text, repeat(self.unknown)), np.intp)
        if isinstance(text, pa.ChunkedArray):
            text = text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()
        if self._payback.use_kernel(len(text) * _SECONDS_SAVED_ON_A_LABEL):
            positions = self._compiled.find(text)
        elif len(text) >= _FEWEST_PACKED_ROWS and self._packed:
            positions = self._packed.find(text)
        else:
            if text.type not in self._value_sets:
                self._value_sets[text.type] = pa.array(self.labels, text.type)
            found = pc.index_in(text, value_set=self._value_sets[text.type])
            found = found.fill_null(self.unknown) if found.null_count else found
            positions = found.to_numpy().astype(np.intp)
        if text.null_count:
            positions[text.is_null().to_numpy(zero_copy_only=False)] = self.positions[None]
        return positions

    @cached_property
    def _compiled(self) -> Any:
        from tabonnx.runtime.kernel.labels import CompiledLabels

        compiled = CompiledLabels(self.labels)
        # Converting does not wait for Numba for the sake of lookups, so they are verified here.
        others = [label + "?" for label in self.labels[:_OTHERS_TRIED]]
        trial = [*self.labels, *others, ""]
        if (compiled.find(pa.array(trial, pa.large_string())) != self.find(trial)).any():
            raise ModelFileError('The kernel finds labels wrongly here. Use engine="onnxruntime".')
        return compiled

    @cached_property
    def _packed(self) -> _PackedLabels | None:
        if len(self.labels) > _MOST_PACKED_LABELS:
            return None
        encoded = [label.encode() for label in self.labels]
        return _PackedLabels(encoded) if all(len(label) < 8 for label in encoded) else None


class _PackedLabels:
    """Codes of up to seven bytes, read as integers and found by a hash with no collisions."""

    def __init__(self, labels: list[bytes]) -> None:
        padded = [int.from_bytes(label.ljust(8, b"\xff"), "little") for label in labels]
        self.words = np.array([*padded, 0], np.uint64)
        bits = max(4, 2 * len(labels).bit_length() - 2)
        self.shift = np.uint64(64 - bits)
        random = np.random.default_rng(0)
        while True:
            self.factor = random.integers(2**64, dtype=np.uint64) | np.uint64(1)
            slots = self._slots(self.words[:-1])
            if len(np.unique(slots)) == len(labels):
                break
        self.positions = np.full(2**bits, len(labels), np.int16)
        self.positions[slots] = np.arange(len(labels))

    def find(self, text: pa.Array) -> np.ndarray:
        words = _first_words(text)
        positions = self.positions.take(self._slots(words)).astype(np.intp)
        others = self.words.take(positions) != words
        if others.any():
            positions[others] = len(self.words) - 1
        return positions

    def _slots(self, words: np.ndarray) -> np.ndarray:
        slots = words * self.factor
        slots >>= self.shift
        return slots.view(np.int64)


def _first_words(text: pa.Array) -> np.ndarray:
    """The first eight bytes of each string, padded."""
    content, offsets = bytes_and_offsets(text)
    size = offsets.item(-1) - offsets.item(0)
    lengths = offsets[1:] - offsets[:-1]
    width = int(lengths[0])
    if size == width * len(text) and (lengths == width).all():
        return np.ndarray(len(text), "<u8", content, strides=(width,)) | PADDING[min(width, 8)]
    words = np.ndarray(size + 1, "<u8", content, strides=(1,))[offsets[:-1] - offsets[0]]
    words |= PADDING.take(lengths, mode="clip")
    return words
