"""Ways round the places where onnxruntime computes something else than a graph says."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tabonnx.graph.elementwise import OPERATORS, unfolded, where
from tabonnx.graph.forest import Forest
from tabonnx.graph.functions import reshape, unsqueeze
from tabonnx.graph.values import Value, ancestry, constant, op, remade
from tabonnx.schema import BOOL, FLOAT64, INT64

# A set whose members all lie in 0..30 becomes a chain of equality tests, and such chains are
# merged wrongly. This extra member keeps every set on the other code path.
NEVER_A_CODE = -99
# The operand in which the sign of a zero decides between the two infinities.
_SHOWS_SIGN_OF_ZERO = {"Div": 1, "Pow": 0}
_PASSES_SIGN_OF_ZERO = {
    *("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Neg", "Max", "Min", "Sqrt", "Sin", "Tanh"),
    *("Floor", "Ceil", "Round", "Cast", "Where"),
    *("Concat", "Gather", "Reshape", "Transpose", "Unsqueeze"),
}


def rewrite(value: Value) -> Value | None:
    """Another way to compute `value`, if its own would come out wrong or slow."""
    op_type = value.node.op_type
    if (flat := _without_unit_axis(value)) is not None:
        return flat
    if op_type == "MatMul" and value.dtype.kind == "f":
        return _as_gemm(value)
    if op_type in _SHOWS_SIGN_OF_ZERO and (signed := _with_signed_zeros(value)) is not value:
        return signed
    if op_type == "Cos" and value.dtype == FLOAT64:  # no float64 kernel up to 1.27 at least
        half = unfolded("Sin", value.operand(0) * 0.5, dtype=FLOAT64)
        return 1.0 - 2.0 * half * half
    if op_type not in ("Add", "Sub", "Mul", "Div") or value.node.attributes:
        return None
    left, right = value.operand(0), value.operand(1)
    if op_type == "Div" and value.dtype == INT64:
        return _safe_integer_division(left, right)
    if op_type == "Div" and _single_number(left) == 1:
        # The optimiser turns (1 / x) * z into z / x, which rounds differently.
        if value.dtype == FLOAT64 and value.shape == right.shape:
            return unfolded("Reciprocal", right, dtype=FLOAT64)
        return -unfolded("Div", -left, right, dtype=value.dtype)
    # The optimiser drops an operand that is neutral once rounded to float32.
    neutral = 0 if op_type in ("Add", "Sub") else 1
    if op_type in ("Add", "Mul") and _only_looks_like(left, neutral):
        left, right = right, left
    if not _only_looks_like(right, neutral):
        return None
    if neutral == 1:
        return -unfolded(op_type, left, -right, dtype=FLOAT64)
    return unfolded("Sum", left, right if op_type == "Add" else -right, dtype=FLOAT64)


def _without_unit_axis(value: Value) -> Value | None:
    """Broadcasting over `[N, 1]` takes fifteen times as long as over `[N]`."""
    if _is_cellwise_column(value) and len(value.node.inputs) > 1:
        return unsqueeze(_flat(value), 1)
    if value.node.op_type == "Reshape" and value.shape == (None,):
        return _flat(value.operand(0)) if _is_cellwise_column(value.operand(0)) else None
    return None


def _is_cellwise_column(value: Value) -> bool:
    shapes = {operand.shape for operand in value.node.inputs if operand is not None}
    is_plain = value.node.op_type in OPERATORS and shapes <= {(None, 1), (1, 1), (1,), ()}
    return is_plain and value.shape == (None, 1) and value.dtype.kind == "f"


def _flat(column: Value) -> Value:
    """The same operator on `[N]` operands, which are rewritten in their turn."""

    def flat(x: Value) -> Value:
        if x.array is not None:
            return constant(x.array.reshape(()))
        if x.node.op_type in ("Unsqueeze", "Reshape") and x.operand(0).shape == (None,):
            return x.operand(0)
        return reshape(x, (None,) if None in x.shape else ())

    operands = tuple(flat(column.operand(i)) for i in range(len(column.node.inputs)))
    return Value(replace(column.node, inputs=operands), column.dtype, (None,))


def _as_gemm(product: Value) -> Value | None:
    """The optimiser fuses a Transpose into a MatMul. With a vector that gives wrong numbers,
    and version 1.24 has no float64 kernel for the fused node."""
    left, right = product.operand(0), product.operand(1)
    if len(right.shape) == 1:
        return op("Squeeze", left @ unsqueeze(right, 1), [-1])
    if len(left.shape) == 1:
        return op("Squeeze", unsqueeze(left, 0) @ right, [-2])
    return op("Gemm", left, right) if len(left.shape) == len(right.shape) == 2 else None


def _with_signed_zeros(value: Value) -> Value:
    """Where turns -0.0 from its true branch into 0.0. Avoiding that takes longer, so it is done
    only on the way to a divisor or to the base of a negative power."""
    op_type = value.node.op_type
    if op_type == "Pow" and (_single_number(value.operand(1)) or -1) > 0:
        return value
    redone: dict[bytes, Value] = {}
    for old in ancestry([value.operand(_SHOWS_SIGN_OF_ZERO[op_type])], _sources_of_sign):
        if _sources_of_sign(old):
            new = remade(old, redone)
            new = _signed_where(new) if new.node.op_type == "Where" else new
            if new.key != old.key:
                redone[old.key] = new
    return remade(value, redone)


def as_divisor(value: Value) -> Value:
    """With the sign of a zero, which some functions drop because it seldom shows."""

    def sources(x: Value) -> list[Value]:
        return _sources_of_sign(x) if x.zero_of is None else [x.zero_of]

    redone: dict[bytes, Value] = {}
    for old in ancestry([value], sources):
        new = remade(old, redone)
        if old.zero_of is not None:
            zero = redone.get(old.zero_of.key, old.zero_of)
            new = where(zero == 0, zero, old)
        if new is not old:
            redone[old.key] = new
    return redone.get(value.key, value)


def _sources_of_sign(value: Value) -> list[Value]:
    """The operands whose -0.0 can come out as a zero of `value`."""
    op_type = value.node.op_type
    if op_type not in _PASSES_SIGN_OF_ZERO or value.dtype.kind != "f":
        return []
    operands = [v for v in value.node.inputs if v is not None and v.dtype.kind == "f"]
    if op_type in ("Add", "Sub") and any(v.array is not None and v.array.all() for v in operands):
        return []
    return operands[:1] if op_type in ("Div", "Mod", "Pow") else operands


def _signed_where(choice: Value) -> Value:
    """With whatever may be -0.0 in a false branch."""
    condition, on, off = map(choice.operand, range(3))
    while condition.node.op_type == "Not":  # the optimiser drops it and swaps the branches
        condition, on, off = condition.operand(0), off, on
    if not _may_be_negative_zero(on):
        return choice
    opposite = unfolded("Xor", condition, constant(True), dtype=BOOL)
    if not _may_be_negative_zero(off):
        return unfolded("Where", opposite, off, on, dtype=choice.dtype)
    one = constant(1, choice.dtype)
    factors = (
        unfolded("Where", elsewhere, one, branch, dtype=choice.dtype)
        for elsewhere, branch in ((opposite, on), (condition, off))
    )
    return unfolded("Mul", *factors, dtype=choice.dtype)


def _may_be_negative_zero(value: Value) -> bool:
    if value.array is not None:
        return bool(np.signbit(value.array[value.array == 0]).any())
    if value.node.op_type in _PASSES_SIGN_OF_ZERO:
        return bool(_sources_of_sign(value))
    return value.node.op_type not in ("Abs", "Exp")


def _safe_integer_division(left: Value, right: Value) -> Value | None:
    """Dividing by zero, or the smallest integer by -1, can kill the process."""
    if right.array is not None and not np.isin(right.array, [0, -1]).any():
        return None
    if right.node.op_type == "Identity":
        return None
    harmful = (right == 0) | (right == -1)
    divisor = unfolded("Where", harmful, constant(1), right, dtype=INT64)
    quotient = unfolded("Div", left, unfolded("Identity", divisor, dtype=INT64), dtype=INT64)
    return unfolded("Where", harmful, left * right, quotient, dtype=INT64)


def _single_number(value: Value) -> float | None:
    return value.array.item() if value.array is not None and value.array.size == 1 else None


def _only_looks_like(value: Value, neutral: int) -> bool:
    number = _single_number(value)
    if value.dtype != FLOAT64 or number is None or number == neutral:
        return False
    return abs(number) < 2 and bool(np.float32(number) == neutral)


def portable_forest(forest: Forest, features: list[Value]) -> tuple[Forest, list[Value]]:
    """The same trees, in a form that every runtime reads alike."""
    forest = _without_lone_leaves(forest)
    if forest.tests_membership.any():
        forest, features = _without_member_zero(_in_preorder(forest), features)
    return _without_clashing_roots(forest), features


def _without_member_zero(forest: Forest, features: list[Value]) -> tuple[Forest, list[Value]]:
    """Where NaN casts to 0, as on WebAssembly, onnxruntime finds it in a set that has 0. For
    onnx's reference evaluator, 0 ends the set."""
    tested = np.unique(forest.feature[forest.tests_membership])
    shifted = [x.astype(FLOAT64) + 1 if j in tested else x for j, x in enumerate(features)]
    moved = np.isin(forest.feature, tested)
    threshold = np.where(moved, np.floor(forest.threshold) + 1, forest.threshold)
    return replace(forest, threshold=threshold, members=forest.members + 1), shifted


def _in_preorder(forest: Forest) -> Forest:
    """onnxruntime hands out sets by a split's number, and the reference evaluator depth first."""
    levels = [level[level >= 0] for level, _ in forest.levels()]
    left, right = (np.maximum(children, -1) for children in (forest.left, forest.right))
    below = np.zeros(len(left) + 1, np.int32)  # splits in each subtree; the last entry is a leaf's
    for splits in reversed(levels):
        below[splits] = 1 + below[left[splits]] + below[right[splits]]
    place = np.zeros_like(below)
    place[forest.roots] = np.cumsum(below[forest.roots]) - below[forest.roots]
    for splits in levels:
        place[left[splits]] = place[splits] + 1
        place[right[splits]] = place[splits] + 1 + below[left[splits]]
    reached = np.concatenate(levels)
    order = reached[np.argsort(place[reached])]
    counts = np.diff(forest.member_offsets)[order]
    offsets = np.concatenate([[0], np.cumsum(counts)])
    moves = np.repeat(forest.member_offsets[order] - offsets[:-1], counts)
    return replace(
        forest,
        roots=place[forest.roots],
        feature=forest.feature[order],
        threshold=forest.threshold[order],
        missing_left=forest.missing_left[order],
        left=np.where(left < 0, forest.left, place[left])[order],
        right=np.where(right < 0, forest.right, place[right])[order],
        member_offsets=offsets,
        members=forest.members[np.arange(offsets[-1]) + moves],
    )


def _without_clashing_roots(forest: Forest) -> Forest:
    """Before 1.24, a root is misread if its leaf has the same number as its other child."""
    left, right, values = forest.left.copy(), forest.right.copy(), forest.leaf_values
    clashing = forest.roots[left[forest.roots] == ~right[forest.roots]]
    for children in (left, right):
        moved = clashing[children[clashing] < 0]
        copies = values[~children[moved]]
        children[moved] = ~(len(values) + np.arange(len(moved)))
        values = np.concatenate([values, copies])
    return replace(forest, left=left, right=right, leaf_values=values)


def _without_lone_leaves(forest: Forest) -> Forest:
    """A root must be a split, so a lone leaf becomes a stump over two separate, equal leaves."""
    values, n_splits = forest.leaf_values, len(forest.feature)
    lone = forest.roots < 0
    leaves, count = forest.roots[lone], int(lone.sum())
    roots = forest.roots.copy()
    roots[lone] = n_splits + np.arange(count)
    left = np.append(forest.left, leaves)
    right = np.append(forest.right, ~(len(values) + np.arange(count, dtype=np.int32)))
    values = np.concatenate([values, values[~leaves]])
    return replace(
        forest,
        roots=roots,
        feature=np.pad(forest.feature, (0, count), "edge" if n_splits else "constant"),
        threshold=np.pad(forest.threshold, (0, count)),
        missing_left=np.pad(forest.missing_left, (0, count)),
        left=left,
        right=right,
        member_offsets=np.pad(forest.member_offsets, (0, count), "edge"),
        leaf_values=values,
    )
