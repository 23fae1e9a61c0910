"""Bounds on the original's results that the file computes for each row.

A function's result is looked up where its operands are likely values, and there the bounds are
the original's own bits. Elsewhere they are the graph's result, widened by the errors of both.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from tabonnx.graph.bounds import Bounds, around_function, bounds_of
from tabonnx.graph.elementwise import apply, unscaled, where
from tabonnx.graph.functions import isinf, isnan, maximum
from tabonnx.graph.linear import linear
from tabonnx.graph.lookups import index_of, take
from tabonnx.graph.oracles import Call, Formula, Oracle, Product, originals_of, terms_of, wave
from tabonnx.graph.samples import decimals_of, likely_values, on_sample, variables_of
from tabonnx.graph.values import Value, ancestry
from tabonnx.schema import FLOAT32, FLOAT64

# The epsilon that the graph's functions are held to in any runtime: a thousand of float64's.
_RUNTIME_EPSILON = 2.0**-42
# Far out, a runtime's sine is only right to this much, however small it is.
_WAVE_ERROR = 2.0**-48
# Of a value that the original reaches by unknown operations, relative to its usual size.
_OTHER_ERROR = {FLOAT32: 2.0**-20, FLOAT64: 2.0**-40}
_EPSILON = float(np.finfo(FLOAT64).eps)
_FINEST_WEIGHT = 2.0**-8


class Enclosures:
    """For some columns. The sample is read once for all of them."""

    def __init__(self, columns: Sequence[Value], most_keys: int) -> None:
        self.columns, self.most_keys = columns, most_keys
        parts = list(ancestry(columns, terms_of))
        self._leaves = [x for x in parts if x.inexact and not originals_of(x)]
        operands = [
            own for x in parts if isinstance(x.node.original, Call) for own in originals_of(x)
        ]
        wanted = {x.key: x for x in (*self._leaves, *operands, *variables_of(operands))}
        wanted = {key: x for key, x in wanted.items() if x.shape == (None,)}
        self.cells = dict(zip(wanted, on_sample(list(wanted.values()))))

    def is_on_grid(self, column: Value) -> bool:
        variables = variables_of([column])
        return all(
            decimals_of(self.cells[x.key]) is not None for x in variables if x.key in self.cells
        )

    def twins(self, column: Value) -> dict[bytes, Value]:
        """For each of its variables that could well equal an earlier one, that one."""
        found: dict[bytes, Value] = {}
        ranges: list[tuple[Value, np.ndarray]] = []
        for x in variables_of([column]):
            cells = self.cells.get(x.key, np.empty(0))
            if x.dtype.kind != "f" or not len(cells := cells[np.isfinite(cells)]):
                continue
            middle = np.median(cells)
            twin = next(
                (y for y, (low, high) in ranges if low <= middle <= high and y.dtype == x.dtype),
                None,
            )
            if twin is None:
                ranges.append((x, np.quantile(cells, [0.25, 0.75])))
            else:
                found[x.key] = twin
        return found

    def bounds(self, rows: np.ndarray) -> list[Bounds]:
        """With the original's bits for these rows of the sample as well."""
        given: dict[bytes, Bounds] = {}
        done: dict[bytes, Bounds] = {}

        def of_call(x: Value, oracle: Oracle, operands: Sequence[Bounds]) -> Bounds:
            if x.key not in done:
                bounds = self._around_call(x, oracle, operands)
                done[x.key] = _looked_up(oracle, operands, self._keys(x, rows), bounds)
            return done[x.key]

        for leaf in self._leaves:
            if isinstance(product := leaf.node.original, Product):
                terms = [bounds_of(x, given, of_call) for x in product.operands]
                given[leaf.key] = _around_product(leaf, product, terms)
            else:
                given[leaf.key] = self._around(leaf)
        return [bounds_of(x, given, of_call) for x in self.columns]

    def _around(self, x: Value) -> Bounds:
        """A zero is taken to be the original's too, as it is where a sum has no terms."""
        sizes = np.abs(self.cells.get(x.key, np.empty(0)))
        sizes = sizes[(sizes > 0) & (sizes < np.inf)]
        usual = float(np.median(sizes)) if len(sizes) else 1.0
        error = _OTHER_ERROR[FLOAT32 if x.single else FLOAT64]
        slack = where((x == 0) | isinf(x), 0.0, (abs(x) + usual) * error)
        return Bounds(x - slack, x + slack)

    def _around_call(self, x: Value, oracle: Oracle, operands: Sequence[Bounds]) -> Bounds:
        approximation = oracle.approximation
        if approximation is None:
            return self._around(x).doubting(*(b.unsure for b in operands))

        def function(*corner: Value) -> Value:
            return approximation(*(operand.astype(FLOAT64) for operand in corner))

        def slack(result: Value) -> Value:
            underflow = float(np.finfo(x.dtype).tiny)
            epsilon = oracle.epsilon(x.dtype, len(operands)) + _RUNTIME_EPSILON
            return oracle.error(result) * epsilon + (
                _WAVE_ERROR if oracle.bend is wave else underflow
            )

        return around_function(oracle, operands, function, slack)

    def _keys(self, x: Value, rows: np.ndarray) -> list[np.ndarray] | None:
        """For each operand of a call, its value in each entry of the table."""
        operands = originals_of(x)
        variables = variables_of(operands)
        if any(variable.inexact for variable in variables):
            return None
        sampled = partial(_cells_of, self.cells)
        parts = [
            likely_values(operands, variables, sampled(variables), self.most_keys),
            Formula(operands, variables)(*(cells[rows] for cells in sampled(variables))),
        ]
        varying = [operand for operand in operands if operand.key in self.cells]
        if len(variables) > len(varying):  # a sum of counts is a count
            parts.append(likely_values(operands, varying, sampled(varying), self.most_keys))
        return [np.concatenate(own) if own[0].ndim else own[0] for own in zip(*parts)]


def _cells_of(cells: Mapping[bytes, np.ndarray], values: Sequence[Value]) -> list[np.ndarray]:
    return [cells[value.key] for value in values]


def _looked_up(
    oracle: Oracle, operands: Sequence[Bounds], keys: list[np.ndarray] | None, bounds: Bounds
) -> Bounds:
    if keys is None:
        return bounds
    results = oracle(*keys)
    kept = ~np.isnan(results)
    code, numbers = None, np.zeros(kept.sum(), np.int64)
    for operand, own in zip(operands, keys):
        if own.ndim:
            kept_keys, positions = np.unique(own[kept], return_inverse=True)
            found = index_of(operand.low, kept_keys)
            numbers = numbers * (len(kept_keys) + 1) + positions
            if code is not None:
                pairs, numbers = np.unique(numbers, return_inverse=True)
                found = index_of(code * (len(kept_keys) + 1) + found, pairs)
            code = found
    if code is None or not len(numbers):
        return bounds
    table = np.full(numbers.max() + 2, np.nan, results.dtype)
    table[numbers] = results[kept]
    stored = take(table, code)
    missed = isnan(stored)
    for operand in operands:
        missed |= operand.is_wide
    low, high = (where(missed, end, stored) for end in (bounds.low, bounds.high))
    return Bounds(low, high, bounds.unsure)


def _around_product(x: Value, product: Product, terms: Sequence[Bounds]) -> Bounds:
    """In any order, each of the terms' roundings is under half an epsilon of their total size."""
    weights, bias = product.weights, product.bias
    epsilon = float(np.finfo(FLOAT32 if x.single else FLOAT64).eps)
    sizes = [abs(b.low) if b.low is b.high else maximum(-b.low, b.high) for b in terms]
    shifts = np.abs([unscaled(b.low)[2] for b in terms]) @ np.abs(weights)  # which `linear` undoes
    total = linear(sizes, np.abs(weights), np.abs(bias) + shifts * (2 * _EPSILON / epsilon))
    slack = total * ((len(terms) + 4) * (epsilon / 2 + _EPSILON))
    middle = x
    if wide := [j for j, b in enumerate(terms) if b.low is not b.high]:
        middle = linear([b.low for b in terms], weights, bias)
        slack += linear([terms[j].high - terms[j].low for j in wide], np.abs(weights[wide]))
    elif not (np.append(weights, bias) % _FINEST_WEIGHT).any():
        # Small whole numbers with plain weights add up without any rounding.
        fractions = [abs(b.low - apply("Round", b.low)) for b in terms]
        is_plain = (linear(fractions, np.abs(weights)) == 0) & (total < _FINEST_WEIGHT / epsilon)
        slack = where(is_plain, 0.0, slack)
    slack = where(isinf(middle), 0.0, slack)
    return Bounds(middle - slack, middle + slack).doubting(*(b.unsure for b in terms))
