"""A model as a function from a table to the columns that a batch job adds."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from tabonnx.batch.columns import as_names, by_position, folded, listed, match_columns
from tabonnx.batch.formats import Expected
from tabonnx.batch.outputs import (
    ResultColumn,
    arrow_type,
    foreign_columns,
    result_columns,
    result_table,
)
from tabonnx.batch.whole_numbers import whole_tensors
from tabonnx.errors import InputError, MethodError, TabonnxError
from tabonnx.runtime.conditions import check_absent_columns
from tabonnx.runtime.files import PathLike
from tabonnx.runtime.foreign import column_for
from tabonnx.runtime.labels import Labels, labels_by_input
from tabonnx.runtime.model import Model, load
from tabonnx.runtime.numbers import as_numbers
from tabonnx.runtime.results import Tensor
from tabonnx.runtime.tables import table_for
from tabonnx.runtime.text import as_text
from tabonnx.schema import TEXT, Field

_DEFAULT_METHODS = ("predict", "predict_proba")


class Scorer:
    """Its tables hold the columns that `fields` chose, under the names of those fields."""

    def __init__(self, model: Model | PathLike, methods: Iterable[str] | str | None = None) -> None:
        self.model = model if isinstance(model, Model) else load(model)
        self.inputs = self.model.metadata.inputs
        available = self.model.methods
        self.methods = as_names(methods or [m for m in available if m in _DEFAULT_METHODS])
        self.methods = self.methods or list(available)
        if absent := [method for method in self.methods if method not in available]:
            raise MethodError(
                f"This model has no {absent[0]}. It has: {', '.join(available) or 'run'}."
            )
        # A model with one input and no column names takes whatever columns it is given.
        self.positional = len(self.inputs) == 1 and self.model.metadata.columns is None

    def expected(self, keep: Sequence[str]) -> Expected:
        first = self.inputs[0]
        if not self.positional:
            return Expected([field.name for field in self.inputs], False, keep)
        labels = self.labels(first).known if first.dtype == TEXT else None
        return Expected(first.column_names, True, keep, labels)

    def fields(self, names: Sequence[str], keep: Sequence[str]) -> dict[str, Field]:
        """What the model reads, by the table's own column names."""
        check_absent_columns(self.model.metadata, names)
        wanted = [field.name for field in self.inputs]
        if self.positional:
            (field,) = self.inputs
            if field.width or folded(field.name) not in map(folded, names):
                width = field.width or (None if self._width_is_open else 1)
                chosen = by_position(names, keep, width)
                return {n: replace(field, name=str(j), width=None) for j, n in enumerate(chosen)}
        if self.model.foreign:
            wanted = [column_for(name, names) or name for name in wanted]
        found = match_columns(wanted, names, self.model.metadata.columns or ())
        return dict(zip(found, self.inputs))

    def labels(self, field: Field) -> Labels:
        return self._labels.get(self.inputs[0].name if self.positional else field.name, Labels())

    def score(self, data: Any, wide: Container[str] = ()) -> pa.Table:
        """The columns in `wide` have a type that takes fractions, whatever these rows bring."""
        if foreign := self.model.foreign:
            columns = [
                column
                for name, output in foreign.run(data).items()
                for column in foreign_columns(name, output, foreign.keys.get(name), len(data))
            ]
            return pa.table([cells for _, cells in columns], [name for name, _ in columns])
        return result_table(self._columns(self._run(data)), wide)

    def schema(self, fields: Iterable[Field], wide: Container[str] = ()) -> pa.Schema:
        """Of what `score` returns."""
        return self.score(_no_rows(fields), wide).schema

    def open_to_fractions(self, fields: Iterable[Field], whole_inputs: Sequence[str]) -> list[str]:
        """The result columns that some row may give a fraction."""
        if self.model.foreign:
            return []
        whole = whole_tensors(self.model.proto, whole_inputs)
        flags = {}
        for name, tensor in self._run(_no_rows(fields)).items():
            shape = (1, *getattr(tensor, "shape", ())[1:])
            fits = (len(whole[name]),) == shape[1:]
            flags[name] = np.broadcast_to(whole[name] if fits else whole[name].all(), shape)
        return [c.name for c in self._columns(flags) if not np.asarray(c.tensor).all()]

    def _run(self, data: Any) -> dict[str, Tensor]:
        metadata = self.model.metadata
        names = [name for method in self.methods for name in metadata.methods[method].all_tensors]
        return dict(zip(names, self.model.plan.run(names, table_for(metadata, data))))

    def _columns(self, tensors: Mapping[str, Tensor]) -> list[ResultColumn]:
        layouts = {method: self.model.metadata.methods[method] for method in self.methods}
        return result_columns(layouts, tensors, getattr(self.model, "classes_", None))

    def check(self, column: Any, field: Field) -> None:
        """An `InputError` if the model cannot be fed some cell of this column."""
        if foreign := self.model.foreign:
            port = next((p for p in foreign.ports if p.name == field.name), foreign.ports[0])
            foreign.cells(column, field.name, port)
        elif field.dtype == TEXT:
            as_text(column, field.name)
        else:
            as_numbers(column, field)

    def rejected(self, data: pa.Table) -> list[InputError]:
        """An error for each row on which the original raises."""
        if self.model.foreign:
            return []
        plan, table = self.model.plan, table_for(self.model.metadata, data)
        tests = plan.rejected(table)
        return [plan.explain(tests[r], table, r) for r in np.flatnonzero(tests >= 0).tolist()]

    @property
    def _width_is_open(self) -> bool:
        foreign = self.model.foreign
        return foreign is not None and (foreign.ports[0].shape or ())[1:] == (None,)

    @cached_property
    def _labels(self) -> dict[str, Labels]:
        return labels_by_input(self.model.proto, self.model.metadata.gap_words)


def _no_rows(fields: Iterable[Field]) -> pa.Table:
    return pa.schema([(field.name, arrow_type(field)) for field in fields]).empty_table()


def require_distinct(keep: Sequence[str], added: Sequence[str]) -> None:
    if clashing := [name for name in keep if name in added]:
        raise TabonnxError(
            f"Cannot keep {listed(clashing)}: the model's output has a column of that name."
        )
