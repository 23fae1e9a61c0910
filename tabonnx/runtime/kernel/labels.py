"""Finds the strings of an Arrow array in a hash table, without a branch on their length."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types

from tabonnx.runtime.arrow_text import PADDING, bytes_and_offsets
from tabonnx.runtime.kernel.jit import address, instruction, kernel, smaller

_HEAD = 16  # the bytes of a string that are read as two words
_SLOTS_PER_LABEL = 16
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)

# The fields of an entry. The last entry stands for any other string, and has no length.
_N_FIELDS = 4
_FIRST_WORD, _SECOND_WORD, _LENGTH, _START = range(_N_FIELDS)


class CompiledLabels:
    def __init__(self, labels: Sequence[str]) -> None:
        self._content, offsets = bytes_and_offsets(pa.array(labels, pa.large_string()))
        n_slots = 1 << (max(len(labels), 64) * _SLOTS_PER_LABEL - 1).bit_length()
        self._slots = np.full(n_slots, len(labels), np.uint32)
        self._entries = np.full((len(labels) + 1, _N_FIELDS), 2**64 - 1, np.uint64)
        self._run(self._content, offsets, adding=True)

    def find(self, text: pa.Array) -> np.ndarray:
        """The position of each string among the labels, or the one after the last."""
        return self._run(*bytes_and_offsets(text), adding=False)

    def _run(self, content: np.ndarray, offsets: np.ndarray, *, adding: bool) -> np.ndarray:
        positions = np.empty(len(offsets) - 1, np.intp)
        _find(self._slots, self._entries, self._content, content, offsets, positions, adding)
        return positions


@instruction
def _word(_: Any, memory: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = builder.gep(args[0], [args[1]])
        return builder.load(builder.bitcast(start, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(memory, types.intp), emit


@kernel
def _find(
    slot_table: np.ndarray,
    entry_table: np.ndarray,
    label_bytes: np.ndarray,
    content: np.ndarray,
    offset_list: np.ndarray,
    position_list: np.ndarray,
    adding: bool,
) -> None:
    slots, entries, padding = address(slot_table, 0), address(entry_table, 0), address(PADDING, 0)
    offsets, positions = address(offset_list, 0), address(position_list, 0)
    origin = address(content, -offsets[0])
    other, last_slot = len(entry_table) - 1, len(slot_table) - 1
    for row in range(len(position_list)):
        text, length = address(origin, offsets[row]), offsets[row + 1] - offsets[row]
        in_first = smaller(length, 8)
        first = _word(text, 0) | padding[in_first]
        second = _word(text, 8) | padding[smaller(length - in_first, 8)]
        mixed = first * _MIXERS[0] ^ second * _MIXERS[1]
        for start in range(_HEAD, length, 8):
            mixed = (mixed ^ mixed >> np.uint64(32)) + _word(text, smaller(start, length - 8))
            mixed *= _MIXERS[0]
        slot = np.int64((mixed ^ mixed >> np.uint64(32)) * _MIXERS[1] >> np.uint64(32)) & last_slot
        position = np.int64(slots[slot])
        while position != other:
            entry = address(entries, position * _N_FIELDS)
            differs = (first ^ entry[_FIRST_WORD]) | (second ^ entry[_SECOND_WORD])
            differs |= np.uint64(length) ^ entry[_LENGTH]
            if length > _HEAD and not differs:
                label = address(label_bytes, np.int64(entry[_START]))
                for start in range(_HEAD, length, 8):
                    place = smaller(start, length - 8)
                    differs |= _word(text, place) ^ _word(label, place)
            if not differs:
                break
            slot = (slot + 1) & last_slot
            position = np.int64(slots[slot])
        positions[row] = position
        if adding:
            slots[slot], entry = row, address(entries, row * _N_FIELDS)
            entry[_FIRST_WORD], entry[_SECOND_WORD] = first, second
            entry[_LENGTH], entry[_START] = length, offsets[row]
