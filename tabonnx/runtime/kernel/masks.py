"""Masks of one bit for each row of a block, as portable LLVM vectors.

Row `r` is bit `r // MASK_BYTES` of byte `r % MASK_BYTES`. In that order, turning masks into a
number for each row moves bits only within a byte, which every instruction set does quickly.
Masks in memory are given by a byte `Pointer` and a count of bytes from it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from tabonnx.runtime.kernel.jit import CACHE_LINE, instruction, repeated

MASK_BYTES = 64
BLOCK_ROWS = 8 * MASK_BYTES

_INDEX = ir.IntType(64)
_MASK = ir.VectorType(ir.IntType(64), MASK_BYTES // 8)
# Eight of these fit in AVX2's registers, where eight whole masks would not.
_SLICE_BYTES = 32
_SLICE = ir.VectorType(ir.IntType(64), _SLICE_BYTES // 8)


class _MaskType(types.Type):
    def __init__(self) -> None:
        super().__init__("RowMask")


@register_model(_MaskType)
class _MaskModel(models.PrimitiveModel):
    def __init__(self, manager: Any, mask_type: _MaskType) -> None:
        super().__init__(manager, mask_type, _MASK)


_mask = _MaskType()


def empty_masks(count: int) -> np.ndarray:
    """Enough bytes for `count` masks from `first_mask` on."""
    return np.empty(count * MASK_BYTES + CACHE_LINE, np.uint8)


@instruction
def first_mask(_: Any, memory: Any) -> Any:
    """The first `Pointer` from this one on at which a cache line starts."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = builder.ptrtoint(args[0], _INDEX)
        return builder.gep(args[0], [builder.and_(builder.neg(place), _INDEX(CACHE_LINE - 1))])

    return memory(memory), emit


def _vector_at(builder: Any, memory: Any, index: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(memory, [index]), vector.as_pointer())


def _filled(vector: Any, value: int) -> Any:
    return vector([value] * vector.count)


@instruction
def no_rows(_: Any) -> Any:
    return _mask(), lambda *_: _filled(_MASK, 0)


@instruction
def all_rows(_: Any) -> Any:
    return _mask(), lambda *_: _filled(_MASK, -1)


@instruction
def load(_: Any, memory: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_vector_at(builder, args[0], args[1], _MASK), align=CACHE_LINE)

    return _mask(memory, types.intp), emit


@instruction
def store(_: Any, memory: Any, offset: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _vector_at(builder, args[0], args[1], _MASK), align=CACHE_LINE)

    return types.void(memory, types.intp, _mask), emit


@instruction
def xor(_: Any, first: Any, second: Any) -> Any:
    return _mask(_mask, _mask), lambda context, builder, signature, args: builder.xor(*args)


@instruction
def choose(_: Any, condition: Any, where_set: Any, elsewhere: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.xor(args[2], builder.and_(args[0], builder.xor(args[1], args[2])))

    return _mask(_mask, _mask, _mask), emit


@instruction
def store_numbers(_: Any, numbers: Any, memory: Any, places: Any) -> Any:
    """Write a number for each row: bit `b` is clear if in the mask at `places[b]`."""
    n_bits = numbers.dtype.bitwidth
    as_bytes = ir.VectorType(ir.IntType(8), _SLICE_BYTES)
    as_numbers = ir.VectorType(ir.IntType(n_bits), _SLICE_BYTES)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        offsets = [builder.load(builder.gep(args[2], [_INDEX(bit)])) for bit in range(n_bits)]
        planes = [builder.gep(args[1], [builder.zext(offset, _INDEX)]) for offset in offsets]

        def read(plane: int, start: int) -> Any:
            address = _vector_at(builder, planes[plane], _INDEX(start), _SLICE)
            return builder.not_(builder.load(address, align=_SLICE_BYTES))

        for start in range(0, MASK_BYTES, _SLICE_BYTES):
            results = [_filled(as_numbers, 0)] * 8
            for low_bit in range(0, n_bits, 8):
                eight_planes = [read(low_bit + bit, start) for bit in range(8)]
                for part, digits in enumerate(_transpose_bits(builder, eight_planes)):
                    widened = builder.zext(builder.bitcast(digits, as_bytes), as_numbers)
                    shifted = builder.shl(widened, _filled(as_numbers, low_bit))
                    results[part] = builder.or_(results[part], shifted)
            for part, result in enumerate(results):
                first_row = _INDEX(part * MASK_BYTES + start)
                builder.store(result, _vector_at(builder, args[0], first_row, as_numbers), align=1)

    return types.void(numbers, memory, places), emit


@instruction
def store_planes(_: Any, planes: Any, numbers: Any, low_bit: Any) -> Any:
    """The inverse: eight masks, of the rows whose number has `low_bit` clear, the next bit, ..."""
    as_bytes = ir.VectorType(ir.IntType(8), _SLICE_BYTES)
    as_numbers = ir.VectorType(ir.IntType(numbers.dtype.bitwidth), _SLICE_BYTES)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        shifts = repeated(builder, builder.trunc(args[2], as_numbers.element), _SLICE_BYTES)

        def digits(first_row: int) -> Any:
            address = _vector_at(builder, args[1], _INDEX(first_row), as_numbers)
            whole = builder.load(address, align=1)
            return builder.bitcast(builder.trunc(builder.lshr(whole, shifts), as_bytes), _SLICE)

        for start in range(0, MASK_BYTES, _SLICE_BYTES):
            places = range(start, 8 * MASK_BYTES, MASK_BYTES)
            for place, plane in zip(places, _transpose_bits(builder, [*map(digits, places)])):
                address = _vector_at(builder, args[0], _INDEX(place), _SLICE)
                builder.store(builder.not_(plane), address, align=_SLICE_BYTES)

    return types.void(planes, numbers, types.intp), emit


def _transpose_bits(builder: Any, vectors: list[Any]) -> list[Any]:
    """In every byte, bit `j` of vector `i` becomes bit `i` of vector `j`."""
    vectors = list(vectors)
    for distance, pattern in (4, 0x0F), (2, 0x33), (1, 0x55):
        shift = _filled(_SLICE, distance)
        low_bits = _filled(_SLICE, pattern * 0x0101010101010101)
        for low in (index for index in range(8) if not index & distance):
            high = low + distance
            differences = builder.xor(builder.lshr(vectors[low], shift), vectors[high])
            swapped = builder.and_(differences, low_bits)
            vectors[high] = builder.xor(vectors[high], swapped)
            vectors[low] = builder.xor(vectors[low], builder.shl(swapped, shift))
    return vectors
