"""Searches a k-d tree in scikit-learn's order and arithmetic, so that ties fall the same way.

The tree is complete: node `i` has the children `2i + 1` and `2i + 2`, and the leaves come last.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from tabonnx.errors import ModelFileError
from tabonnx.runtime.kernel.jit import Pointer, address, helper, instruction, kernel, repeated

_GROUP = 16  # points that are measured at once
_MOST_DEPTH = 64


class CompiledKdTree:
    def __init__(self, points: np.ndarray, leaves: np.ndarray, k: int) -> None:
        is_complete = leaves.ndim == points.ndim == 2 and len(leaves).bit_count() == 1
        if not is_complete or not 0 < k <= len(points) or leaves.dtype != np.int64:
            raise ModelFileError("The model's k-d tree is damaged.")
        self._k, (count, width) = k, points.shape
        is_point = (leaves >= 0) & (leaves < count)
        filling = (0, 0), (0, -leaves.shape[1] % _GROUP)
        self._owners = np.pad(np.where(is_point, leaves, count), filling, constant_values=count)
        cells = np.vstack([points, np.full(width, np.inf)], dtype=np.float64)[self._owners]
        self._groups = cells.reshape(len(leaves), -1, _GROUP, width).swapaxes(2, 3).copy()
        highest = np.where((self._owners < count)[..., None], cells, -np.inf).max(axis=1)
        levels = [np.stack([cells.min(axis=1), highest], axis=-1)]
        while len(levels[0]) > 1:
            lows, highs = np.moveaxis(levels[0].reshape(-1, 2, width, 2), -1, 0)
            levels.insert(0, np.stack([lows.min(axis=1), highs.max(axis=1)], axis=-1))
        self._boxes = np.concatenate(levels)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """For each row, `k` ascending squared distances and then their points' indices."""
        X = np.ascontiguousarray(X, np.float64).view()
        if X.shape[1:] != self._boxes.shape[1:2]:
            raise ModelFileError("The model's k-d tree does not fit the rows that its graph makes.")
        X.setflags(write=False)  # Numba would compile once for each kind
        found = np.empty((len(X), 2 * self._k))
        scratch = np.empty(_GROUP + _MOST_DEPTH), np.empty(_MOST_DEPTH, np.int64)
        _search(self._boxes, self._groups, self._owners, X, found, *scratch)
        return found


@kernel
def _search(
    boxes: np.ndarray,
    groups: np.ndarray,
    owners: np.ndarray,
    X: np.ndarray,
    found: np.ndarray,
    floats: np.ndarray,
    stack: np.ndarray,
) -> None:
    n_leaves, n_groups, width, _ = groups.shape
    k, first_leaf = found.shape[1] // 2, n_leaves - 1
    squares, bounds, nodes = address(floats, 0), address(floats, _GROUP), address(stack, 0)
    for row in range(len(X)):
        x, heap = address(X, row * width), address(found, row * 2 * k)
        for slot in range(k):
            heap[slot], heap[k + slot] = np.inf, 0.0
        nodes[0], bounds[0], depth = 0, 0.0, 1
        while depth:
            depth -= 1
            node = nodes[depth]
            if bounds[depth] > heap[0]:
                continue
            if node < first_leaf:
                left = 2 * node + 1
                to_left = _to_box(x, address(boxes, left * 2 * width), width)
                to_right = _to_box(x, address(boxes, (left + 1) * 2 * width), width)
                right_first = np.int64(to_left > to_right)
                nodes[depth + 1 - right_first], bounds[depth + 1 - right_first] = left, to_left
                nodes[depth + right_first], bounds[depth + right_first] = left + 1, to_right
                depth += 2
                continue
            for group in range((node - first_leaf) * n_groups, (node + 1 - first_leaf) * n_groups):
                cells, owner = (
                    address(groups, group * width * _GROUP),
                    address(owners, group * _GROUP),
                )
                nearer = _measure(x, cells, width, heap[0], squares)
                while nearer:
                    point = _lowest_bit(nearer)
                    nearer &= nearer - 1
                    if squares[point] < heap[0]:
                        _replace_farthest(heap, k, squares[point], owner[point])
        _sort(heap, k)


@helper
def _to_box(x: Pointer, box: Pointer, width: int) -> float:
    total = 0.0
    for j in range(width):
        low, high = box[2 * j], box[2 * j + 1]
        nearest = x[j] if x[j] > low else low
        gap = x[j] - (nearest if nearest < high else high)
        total += gap * gap
    return total


@instruction
def _measure(_: Any, x: Any, cells: Any, width: Any, limit: Any, squares: Any) -> Any:
    """Store a group's squared distances, and give a bit for each that is below `limit`."""
    vector = ir.VectorType(ir.DoubleType(), _GROUP)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = cgutils.alloca_once_value(builder, vector([0.0] * _GROUP))
        columns = builder.bitcast(args[1], vector.as_pointer())
        with cgutils.for_range(builder, args[2]) as loop:
            own = repeated(builder, builder.load(builder.gep(args[0], [loop.index])), _GROUP)
            step = builder.fsub(own, builder.load(builder.gep(columns, [loop.index]), align=8))
            builder.store(builder.fadd(builder.load(total), builder.fmul(step, step)), total)
        sums = builder.load(total)
        builder.store(sums, builder.bitcast(args[4], vector.as_pointer()), align=8)
        below = builder.fcmp_ordered("<", sums, repeated(builder, args[3], _GROUP))
        return builder.zext(builder.bitcast(below, ir.IntType(_GROUP)), ir.IntType(64))

    return types.int64(x, cells, types.intp, types.float64, squares), emit


@instruction
def _lowest_bit(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@helper
def _replace_farthest(heap: Pointer, k: int, square: float, owner: int) -> None:
    slot, child = 0, 1
    while child < k:
        if child + 1 < k and heap[child] < heap[child + 1]:
            child += 1
        if square >= heap[child]:
            break
        heap[slot], heap[k + slot] = heap[child], heap[k + child]
        slot, child = child, 2 * child + 1
    heap[slot], heap[k + slot] = square, owner


@helper
def _sort(heap: Pointer, k: int) -> None:
    """Equals keep their order."""
    for end in range(1, k):
        square, owner, slot = heap[end], heap[k + end], end
        while slot and heap[slot - 1] > square:
            heap[slot], heap[k + slot] = heap[slot - 1], heap[k + slot - 1]
            slot -= 1
        heap[slot], heap[k + slot] = square, owner
