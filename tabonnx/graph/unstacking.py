"""A column of a matrix as the formula that it is, so that its last digits can be followed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tabonnx.graph.elementwise import OPERATORS, apply
from tabonnx.graph.oracles import Product, terms_of
from tabonnx.graph.stacking import origin
from tabonnx.graph.values import ROUNDED_FREELY, Value, ancestry, constant, op, remade, standing_for


class Unstacker:
    def __init__(self) -> None:
        self._seen: set[bytes] = set()
        self._redone: dict[bytes, Value] = {}

    def __call__(self, column: Value) -> Value:
        """The same numbers, with operators on matrices redone on the columns that they concern."""
        for old in ancestry([column], self._operands):
            if old.key not in self._seen:
                place = origin(old) if old.inexact and not old.node.original else None
                new = self._column(*place) if place else remade(old, self._redone)
                self._seen.add(old.key)
                if new.key != old.key:
                    self._redone[old.key] = new
        return self._redone.get(column.key, column)

    def _operands(self, value: Value) -> Sequence[Value]:
        is_followed = value.inexact or value.dtype.kind == "b"
        return terms_of(value) if is_followed and value.key not in self._seen else ()

    def _column(self, x: Value, j: int) -> Value:
        """Entry `j` along that axis of a matrix which does not count rows."""
        if x.array is not None:
            return constant(x.array.reshape(-1)[j if x.array.size > 1 else 0])
        axis = int(x.shape[0] is None)
        j = j if x.shape[axis] != 1 else 0
        if not x.node.original and (found := self._behind(x, axis, j)) is not None:
            return found
        column = op("Gather", x, constant(j), axis=axis, dtype=x.dtype, shape=(None,))
        if not isinstance(product := x.node.original, Product):
            return column
        own = replace(product, weights=product.weights[:, j], bias=product.bias[j])
        return standing_for(column, replace(own, operands=tuple(map(self, own.operands))))

    def _behind(self, x: Value, axis: int, j: int) -> Value | None:
        node = x.node
        operands = [operand for operand in node.inputs if operand is not None]
        if x.parts:
            return self(x.parts[j])
        if node.op_type == "Unsqueeze" and operands[0].shape == (None,):
            return self(operands[0])
        if not all(len(own.shape) == 2 or own.array is not None for own in operands):
            return None
        if node.op_type == "Transpose":
            return self._column(operands[0], j)
        if node.op_type == "Concat" and node.attributes["axis"] == axis:
            starts = np.cumsum([0, *(part.shape[axis] or 0 for part in operands)])
            k = int(np.searchsorted(starts, j, "right")) - 1
            return self._column(operands[k], j - int(starts[k]))
        if node.op_type == "Gather" and node.attributes.get("axis", 0) == axis:
            positions = operands[1].array
            return None if positions is None else self._column(operands[0], int(positions[j]))
        if x.inexact and node.op_type in OPERATORS.keys() - ROUNDED_FREELY:
            columns = [self._column(operand, j) for operand in operands]
            return apply(node.op_type, *columns, dtype=x.dtype, **node.attributes)
        return None
