"""The additions at the heart of scoring, spelled out as LLVM instructions."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types

from tabonnx.runtime.kernel.jit import instruction

# Each row's additions must stay in order, so only other rows can hide their latency.
SUM_ROWS = 16

_sums = types.UniTuple(types.float64, SUM_ROWS)
_INDEX = ir.IntType(64)
_WORD = ir.IntType(32)


def _addresses(builder: Any, first: Any, step: Any) -> list[Any]:
    return [builder.gep(first, [builder.mul(step, _INDEX(row))]) for row in range(SUM_ROWS)]


@instruction
def load_sums(_: Any, scores: Any, step: Any) -> Any:
    """The running sums of `SUM_ROWS` rows, to hold in registers while trees are added."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = [builder.load(score) for score in _addresses(builder, *args)]
        return context.make_tuple(builder, _sums, sums)

    return _sums(scores, types.intp), emit


@instruction
def store_sums(_: Any, scores: Any, step: Any, sums: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for row, score in enumerate(_addresses(builder, args[0], args[1])):
            builder.store(builder.extract_value(args[2], row), score)

    return types.void(scores, types.intp, _sums), emit


@instruction
def add_values(_: Any, sums: Any, values: Any, numbers: Any) -> Any:
    """`sums[row] + values[numbers[row]]` for each row."""
    n_bits = numbers.dtype.bitwidth
    per_word = _WORD.width // n_bits

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Loads are the bottleneck, so numbers are cut out of whole (little-endian) words.
        words = builder.bitcast(args[2], _WORD.as_pointer())
        added = []
        for row in range(SUM_ROWS):
            word = builder.load(builder.gep(words, [_INDEX(row // per_word)]), align=1)
            shifted = builder.lshr(word, _WORD(row % per_word * n_bits))
            number = builder.zext(builder.trunc(shifted, ir.IntType(n_bits)), _INDEX)
            value = builder.load(builder.gep(args[1], [number]))
            added.append(builder.fadd(builder.extract_value(args[0], row), value))
        return context.make_tuple(builder, _sums, added)

    return _sums(_sums, values, numbers), emit


@instruction
def add_pair(_: Any, scores: Any, values: Any) -> Any:
    """`scores[:2] += values[:2]`."""
    pair = ir.VectorType(ir.DoubleType(), 2).as_pointer()

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pairs = [builder.bitcast(memory, pair) for memory in args]
        total = builder.fadd(*(builder.load(memory, align=8) for memory in pairs))
        builder.store(total, pairs[0], align=8)

    return types.void(scores, values), emit
