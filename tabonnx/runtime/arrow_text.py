"""The strings of an Arrow array, as bytes that can be read a word at a time."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

# By length: ones over the bytes that follow a string. No UTF-8 byte is 0xFF, so the padded word
# stands for the string alone.
PADDING = np.array([2**64 - 2 ** (8 * length) for length in range(9)], np.uint64)
_SPARE_BYTES = 16  # so that two words can be read from the start of any string


def bytes_and_offsets(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """A copy of the strings' bytes, and where each starts or ends, counting from `offsets[0]`."""
    _, offset_buffer, data = text.buffers()
    dtype = np.dtype(np.int32 if text.type == pa.string() else np.int64)
    stored: np.ndarray = np.frombuffer(
        offset_buffer, dtype, len(text) + 1, text.offset * dtype.itemsize
    )
    offsets = stored.astype(np.int64, copy=False)
    offsets.setflags(write=False)  # Numba would compile once for each kind
    start = offsets.item(0)
    size = offsets.item(-1) - start
    content = np.empty(size + _SPARE_BYTES, np.uint8)
    content[:size] = np.frombuffer(data or b"", np.uint8, size, start if size else 0)
    return content, offsets
