"""Adds the leaves of small trees without a load for each row, where the processor has AVX-512.

One instruction picks 32 of 64 words that are held in registers. So each leaf's value is cut into
four words, which are picked for 32 rows at a time and woven back together.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from tabonnx.runtime.kernel.jit import instruction
from tabonnx.runtime.kernel.ragged import owners_of

PICKED_ROWS = 32
_MOST_LEAVES, _QUARTERS = 64, 4
TREE_WORDS = _QUARTERS * _MOST_LEAVES

_CAN_PICK = "+avx512bw" in cpu_target.target_context.codegen().magic_tuple()[-1]
_INDEX = ir.IntType(64)
_WORDS = ir.VectorType(ir.IntType(16), PICKED_ROWS)
_SUMS = ir.VectorType(ir.DoubleType(), PICKED_ROWS // _QUARTERS)
# Weaving is quick only within each 16 bytes, which leaves the rows in this order.
_WOVEN_ROWS = np.arange(PICKED_ROWS).reshape(4, 4, 2).swapaxes(0, 1).reshape(_QUARTERS, -1).tolist()


def cut_into_words(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """`[trees, quarters, leaves]` from a `Leaves`' arrays; no trees if picking will not do."""
    fits = _CAN_PICK and values.shape[1] == 1 and np.diff(offsets).max(initial=0) <= _MOST_LEAVES
    words = np.zeros((len(offsets) - 1 if fits else 0, _QUARTERS, _MOST_LEAVES), np.uint16)
    if fits:
        tree = owners_of(offsets)
        words[tree, :, np.arange(len(tree)) - offsets[tree]] = values.view(np.uint16)
    return words


@instruction
def add_picked(
    _: Any, scores: Any, step: Any, words: Any, n_trees: Any, numbers: Any, stride: Any
) -> Any:
    """Add trees to `PICKED_ROWS` rows; leaf numbers are at `numbers[tree * stride + row]`."""
    as_numbers = ir.VectorType(ir.IntType(numbers.dtype.bitwidth), PICKED_ROWS)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if not _CAN_PICK:  # then there are no words, and this is never reached
            return
        scores, step, words, n_trees, numbers, stride = args
        places = [
            [builder.gep(scores, [builder.mul(step, _INDEX(row))]) for row in rows]
            for rows in _WOVEN_ROWS
        ]
        sums = [
            cgutils.alloca_once_value(builder, _vector(builder, map(builder.load, cells)))
            for cells in places
        ]
        with cgutils.for_range(builder, n_trees) as tree:
            first = builder.gep(numbers, [builder.mul(tree.index, stride)])
            leaves = builder.load(builder.bitcast(first, as_numbers.as_pointer()), align=1)
            resize = builder.zext if as_numbers.element.width <= 16 else builder.trunc
            table = builder.gep(words, [builder.mul(tree.index, _INDEX(TREE_WORDS))])
            for total, values in zip(sums, _pick(builder, table, resize(leaves, _WORDS))):
                builder.store(builder.fadd(builder.load(total), values), total)
        for total, cells in zip(sums, places):
            for lane, cell in enumerate(cells):
                builder.store(builder.extract_element(builder.load(total), _INDEX(lane)), cell)

    return types.void(scores, types.intp, words, types.intp, numbers, types.intp), emit


def _vector(builder: Any, scalars: Any) -> Any:
    vector = _SUMS(None)
    for lane, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, _INDEX(lane))
    return vector


def _pick(builder: Any, table: Any, leaves: Any) -> list[Any]:
    """The values of these leaves, for `_WOVEN_ROWS`."""
    permute = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_WORDS, [_WORDS] * 3), "llvm.x86.avx512.vpermi2var.hi.512"
    )
    table = builder.bitcast(table, _WORDS.as_pointer())
    halves = [builder.load(builder.gep(table, [_INDEX(i)]), align=2) for i in range(2 * _QUARTERS)]
    a, b, c, d = (builder.call(permute, [x, leaves, y]) for x, y in zip(halves[::2], halves[1::2]))
    return [
        builder.bitcast(values, _SUMS)
        for low, high in zip(_weave(builder, a, b, 1), _weave(builder, c, d, 1))
        for values in _weave(builder, low, high, 2)
    ]


def _weave(builder: Any, first: Any, second: Any, run: int) -> list[Any]:
    """Runs of words from each in turn: out of the lower half of every 16 bytes, then the upper."""
    words = np.arange(2 * PICKED_ROWS).reshape(2, 4, 2, -1, run)  # vector, 16 bytes, half, run
    orders = words.transpose(2, 1, 3, 0, 4).reshape(2, -1).tolist()
    as_order = ir.VectorType(cgutils.int32_t, PICKED_ROWS)
    return [builder.shuffle_vector(first, second, as_order(order)) for order in orders]
