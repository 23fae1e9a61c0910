"""Symbolic columns side by side: what a step is given, and what it gives back."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import graph
from tabonnx.errors import ConversionError
from tabonnx.frame.column import Column
from tabonnx.graph import Value
from tabonnx.graph.checks import LARGEST
from tabonnx.schema import FLOAT32, FLOAT64


@dataclass(frozen=True, eq=False)
class Frame:
    """`container` is what the original has at this point: a pandas frame or series, a polars
    frame, a NumPy array or vector, or a sparse_matrix or sparse_array.

    A converter need not get names, container or dtypes right: they are taken from what the step
    really returns on the sample.
    """

    columns: Sequence[Column]
    names: Sequence[Any] | None = None
    container: str = "array"
    example: Any = None  # the original's own data here, for a few rows of the sample

    __array_ufunc__ = None

    @classmethod
    def of(cls, content: Frame | Column | Value | Sequence[Column | Value]) -> Frame:
        """From an `[N]` or `[N, k]` value, a column, or a sequence of columns."""
        if isinstance(content, Frame):
            return content
        if isinstance(content, Value) and len(content.shape) == 2:
            return cls.of(graph.columns_of(content))
        if isinstance(content, Value | Column):
            return replace(cls.of([content]), container="vector")
        return cls([c if isinstance(c, Column) else Column.of(c) for c in content])

    @classmethod
    def concat(cls, frames: Sequence[Frame]) -> Frame:
        return cls([column for frame in frames for column in frame])

    def __len__(self) -> int:
        return len(self.columns)

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    @property
    def is_sparse(self) -> bool:
        return self.container.startswith("sparse")

    @property
    def is_1d(self) -> bool:
        return self.container in ("vector", "series")

    @property
    def values(self) -> list[Value]:
        return [column.value for column in self]

    @property
    def matrix(self) -> Value:
        """`[N, k]`. For a linear map or trees, pass `values` to `linear` or `apply_forest`."""
        return graph.matrix(self.values)

    @property
    def value(self) -> Value:
        """`[N]` if the original has one dimension here, otherwise `[N, k]`."""
        return self.columns[0].value if self.is_1d else self.matrix

    def __getitem__(self, name: Any) -> Column:
        return self.columns[self.position(name)]

    def position(self, name: Any) -> int:
        if self.names is None or name not in list(self.names):
            raise ConversionError(f"it reads column {name!r}, which is not among its inputs.")
        return list(self.names).index(name)

    def take(self, positions: Any) -> Frame:
        """Columns by positions, a mask or a slice; one position gives one dimension."""
        chosen: Any = np.arange(len(self))[positions if np.size(positions) else []]
        example = self.example
        if example is not None:
            indexer = example.iloc if self.container == "frame" else example
            example = None if self.is_1d else indexer[:, chosen.tolist()]
        container = self.container
        if chosen.ndim == 0:
            container = "series" if container == "frame" else "vector"
        chosen = chosen.reshape(-1).tolist()
        names = None if self.names is None else [self.names[i] for i in chosen]
        return Frame([self.columns[i] for i in chosen], names, container, example)

    def map(self, function: Callable[..., Value], *parameters: Any) -> Frame:
        """`function(value, *parameters)` on each column; an array gives each column its own."""
        each = [p if np.ndim(p) else [p] * len(self) for p in parameters]
        columns = [Column.of(function(*row)) for row in zip(self.values, *each, strict=True)]
        return Frame(columns, self.names, self.container)

    def as_float(self, dtype: Any = None) -> Frame:
        """By default as scikit-learn does it: float32 if NumPy would join the columns so."""
        if dtype is None:
            dtypes = {object if column.boxed else column.dtype for column in self}
            plain = all(isinstance(d, np.dtype) and d.kind in "fiub" for d in dtypes)
            dtype = FLOAT32 if dtypes and plain and np.result_type(*dtypes) == FLOAT32 else FLOAT64
        container = {"frame": "array", "polars": "array", "series": "vector"}.get(self.container)
        return Frame([c.as_float(dtype) for c in self], None, container or self.container)

    def finite(
        self, dtype: Any = None, *, allow_nan: bool = False, limit: float = LARGEST
    ) -> Frame:
        """`as_float`, rejecting the rows that scikit-learn's input validation would."""
        floats = self.as_float(dtype)
        graph.require_finite(floats.values, allow_nan=allow_nan, limit=limit)
        return floats

    def like(self, real: Any) -> Frame:
        """With the container, names and dtypes of `real`, the original's result on the example."""
        container, names, dtypes = describe(real)
        if len(dtypes) != len(self):
            raise ConversionError(f"its converter gives {len(self)} columns, not {len(dtypes)}.")
        columns = [column.held_as(dtype) for column, dtype in zip(self, dtypes)]
        return Frame(columns, names, container, real)

    def __add__(self, other: Any) -> Frame:
        return self._combine(operator.add, other)

    def __sub__(self, other: Any) -> Frame:
        return self._combine(operator.sub, other)

    def __mul__(self, other: Any) -> Frame:
        return self._combine(operator.mul, other)

    def __truediv__(self, other: Any) -> Frame:
        return self._combine(operator.truediv, other)

    def __pow__(self, other: Any) -> Frame:
        return self._combine(operator.pow, other)

    def __rsub__(self, other: Any) -> Frame:
        return self._combine(lambda a, b: b - a, other)

    def __rtruediv__(self, other: Any) -> Frame:
        return self._combine(lambda a, b: b / a, other)

    def __neg__(self) -> Frame:
        return self.map(operator.neg)

    def __matmul__(self, weights: Any) -> Frame:
        return Frame.of(graph.linear(self.as_float(FLOAT64).values, weights))

    __radd__, __rmul__ = __add__, __mul__

    def _combine(self, function: Callable[[Any, Any], Value], other: Any) -> Frame:
        if not isinstance(other, Frame):
            return self.map(function, other)
        pairs = zip(self.values, other.values, strict=True)
        return Frame([Column.of(function(*pair)) for pair in pairs], self.names, self.container)


def describe(real: Any) -> tuple[str, list[Any] | None, list[Any]]:
    """The container, column names and column dtypes of real data."""
    if isinstance(real, pd.DataFrame):
        return "frame", list(real.columns), list(real.dtypes)
    if isinstance(real, pd.Series):
        return "series", [real.name], [real.dtype]
    if hasattr(real, "to_pandas") and hasattr(real, "columns"):
        return "polars", *describe(real.to_pandas())[1:]
    if hasattr(real, "toarray"):
        kind = "sparse_array" if type(real).__name__.endswith("array") else "sparse_matrix"
        return kind, None, [real.dtype] * real.shape[1]
    array = np.asarray(real)
    if array.ndim not in (1, 2):
        raise ConversionError(f"its result has {array.ndim} dimensions, not one or two.")
    if array.ndim == 1:
        return "vector", None, [array.dtype]
    return "array", None, [array.dtype] * array.shape[1]


# What a method gives: a list where the original returns one array for each of several targets.
Result = Frame | list[Frame]
