"""`score_frame`: pandas, Polars, Arrow, Dask and Spark."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from tabonnx.batch.columns import as_names, match_columns
from tabonnx.batch.scorer import Scorer, require_distinct
from tabonnx.batch.workers import Parcel
from tabonnx.errors import InputError
from tabonnx.runtime.conditions import check_conditions
from tabonnx.runtime.files import PathLike
from tabonnx.runtime.model import Model
from tabonnx.runtime.tables import as_table
from tabonnx.schema import Field


@dataclass(frozen=True)
class Selection:
    """Columns by the text of their names, as the frame has them."""

    kept: list[str]
    fields: dict[str, Field]
    wide: Sequence[str] = ()  # results that take fractions

    @property
    def needed(self) -> list[str]:
        return list(dict.fromkeys([*self.kept, *self.fields]))

    @property
    def inputs(self) -> list[str]:
        return [field.name for field in self.fields.values()]


def score_frame(
    model: Model | PathLike,
    frame: Any,
    *,
    keep: Iterable[Any] | str = (),
    methods: Iterable[str] | str | None = None,
) -> Any:
    """The columns in `keep`, then `prediction` and `probability_<class>`, in a frame of this kind.

    `frame` is of pandas, Polars, Arrow, Dask or Spark. A lazy frame stays lazy. On Dask and Spark,
    each worker process builds the model once, and each task scores on one thread.
    """
    libraries = [kind.__module__.partition(".")[0] for kind in type(frame).__mro__]
    engine = next((_ENGINES[name] for name in libraries if name in _ENGINES), None)
    if engine is None or not hasattr(type(frame), "columns"):
        raise InputError(
            f"Pass a frame of pandas, Polars, Arrow, Dask or Spark, not {type(frame).__name__}."
        )
    scorer, names = Scorer(model, methods), _names(frame)
    kept = match_columns(as_names(keep), names)
    if isinstance(frame, pd.DataFrame):
        check_conditions(scorer.model.metadata, frame, as_table(frame, ())[0])
    return engine(scorer, Selection(kept, scorer.fields(names, kept)), frame)


def _names(frame: Any) -> list[str]:
    if hasattr(type(frame), "collect_schema"):
        return frame.collect_schema().names()
    return (
        frame.column_names if isinstance(frame, pa.Table | pa.RecordBatch) else _label_texts(frame)
    )


def _label_texts(frame: Any) -> list[str]:
    return [str(label) for label in frame.columns]


def _labels(frame: Any, names: Sequence[str]) -> list[Any]:
    labels = dict(zip(_label_texts(frame), frame.columns))
    return [labels[name] for name in names]


def _scores(scorer: Scorer, selection: Selection, inputs: Any) -> pa.Table:
    scores = scorer.score(inputs, selection.wide)
    require_distinct(selection.kept, scores.column_names)
    return scores


def _schema(scorer: Scorer, selection: Selection) -> pa.Schema:
    schema = scorer.schema(selection.fields.values(), selection.wide)
    require_distinct(selection.kept, schema.names)
    return schema


def _for_lazy(scorer: Scorer, selection: Selection, is_whole: Callable[[str], bool]) -> Selection:
    """Types are fixed before a row is seen, so integers stay so only where no fraction can come."""
    whole = [field.name for name, field in selection.fields.items() if is_whole(name)]
    return replace(selection, wide=scorer.open_to_fractions(selection.fields.values(), whole))


def _with_bools(column: pd.Series) -> pd.Series:
    """Dask turns a column of objects into text, and so bools with gaps into 'True' and 'False'."""
    flags = column.map({"True": 1.0, "False": 0.0})
    return (
        flags
        if flags.count() == column.count()
        else column.astype(object).mask(flags.notna(), flags)
    )


def _pandas(scorer: Scorer, selection: Selection, frame: pd.DataFrame) -> pd.DataFrame:
    inputs = frame[_labels(frame, list(selection.fields))].set_axis(selection.inputs, axis=1)
    for field, dtype in zip(selection.fields.values(), inputs.dtypes):
        if isinstance(dtype, pd.StringDtype) and field.kind in ("bool", "integer", "float"):
            inputs[field.name] = _with_bools(inputs[field.name])
    return _beside(frame, selection, _scores(scorer, selection, inputs))


def _beside(frame: pd.DataFrame, selection: Selection, scores: pa.Table) -> pd.DataFrame:
    kept = frame[_labels(frame, selection.kept)].reset_index(drop=True)
    return pd.concat([kept, scores.to_pandas(use_threads=False)], axis=1).set_axis(frame.index)


def _arrow(scorer: Scorer, selection: Selection, table: Any) -> pa.Table:
    inputs = pa.table([table[name] for name in selection.fields], selection.inputs)
    scores = _scores(scorer, selection, inputs)
    columns = [*(table[name] for name in selection.kept), *scores.columns]
    return pa.table(columns, [*selection.kept, *scores.column_names])


def _polars(scorer: Scorer, selection: Selection, frame: Any) -> Any:
    import polars

    def score(rows: Any, added: pa.Schema | None = None) -> Any:
        inputs = [rows.get_column(name).to_arrow() for name in selection.fields]
        table = _scores(scorer, selection, pa.table(inputs, selection.inputs))
        scores = polars.DataFrame(table if added is None else table.cast(added))
        return polars.DataFrame([*map(rows.get_column, selection.kept), *scores.get_columns()])

    if isinstance(frame, polars.DataFrame):
        return score(frame)
    types = frame.collect_schema()
    selection = _for_lazy(scorer, selection, lambda name: types[name].is_integer())
    added = pa.schema([f.with_type(_as_int64(f.type)) for f in _schema(scorer, selection)])
    kept = {name: types[name] for name in selection.kept}
    return frame.select(polars.nth([types.names().index(n) for n in selection.needed])).map_batches(
        partial(score, added=added),
        schema={**kept, **polars.DataFrame(added.empty_table()).schema},
        streamable=True,
        predicate_pushdown=False,
        projection_pushdown=False,
    )


def _as_int64(kind: pa.DataType) -> pa.DataType:
    """A later row may not fit the sample's narrower integers."""
    return pa.int64() if pa.types.is_integer(kind) else kind


def _dask(scorer: Scorer, selection: Selection, frame: Any) -> Any:
    import dask

    frame = frame[_labels(frame, selection.needed)]
    dtypes = dict(zip(selection.needed, frame.dtypes))
    selection = _for_lazy(scorer, selection, lambda name: dtypes[name].kind in "iu")
    meta = _beside(frame._meta, selection, _schema(scorer, selection).empty_table())
    parcel = Parcel.of(scorer)
    # As a task of its own, the model is sent to each worker once and not with every partition.
    shared = dask.delayed(parcel, name=f"tabonnx-model-{parcel.key}", traverse=False)
    return frame.map_partitions(_dask_partition, shared, selection, meta=meta)


def _dask_partition(partition: pd.DataFrame, parcel: Parcel, selection: Selection) -> pd.DataFrame:
    return _pandas(parcel.opened(), selection, partition)


def _spark(scorer: Scorer, selection: Selection, frame: Any) -> Any:
    from pyspark.sql import types
    from pyspark.sql.pandas.types import from_arrow_schema

    def column(name: str) -> Any:
        return frame["`{}`".format(name.replace("`", "``"))]

    def as_input(name: str, field: Field) -> Any:
        # Spark's usual timestamps are instants. As in `toPandas`, they show in the session's zone.
        is_instant = isinstance(frame.schema[name].dataType, types.TimestampType)
        return column(name).cast("timestamp_ntz") if is_instant and not field.zone else column(name)

    def is_whole(name: str) -> bool:
        return isinstance(frame.schema[name].dataType, types.IntegralType)

    selection = _for_lazy(scorer, selection, is_whole)
    added = pa.schema([f.with_type(_for_spark(f.type)) for f in _schema(scorer, selection)])
    columns = [
        *map(column, selection.kept),
        *(as_input(*pair) for pair in selection.fields.items()),
    ]
    schema = [frame.schema[name] for name in selection.kept]
    schema += from_arrow_schema(added, prefer_timestamp_ntz=True).fields
    return frame.select([c.alias(f"c{j}") for j, c in enumerate(columns)]).mapInArrow(
        partial(_spark_partition, Parcel.of(scorer), selection, added), types.StructType(schema)
    )


def _spark_partition(
    parcel: Parcel, selection: Selection, added: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    scorer, n_kept = parcel.opened(), len(selection.kept)
    for batch in batches:
        scores = scorer.score(
            pa.table(batch.columns[n_kept:], selection.inputs), selection.wide
        ).cast(added)
        columns = [*batch.columns[:n_kept], *scores.columns]
        yield from pa.table(columns, [*selection.kept, *added.names]).to_batches()


def _for_spark(kind: pa.DataType) -> pa.DataType:
    """Spark has no categories, and counts in microseconds."""
    if pa.types.is_dictionary(kind):
        return kind.value_type
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    return pa.duration("us") if pa.types.is_duration(kind) else _as_int64(kind)


_ENGINES = {
    "pandas": _pandas,
    "pyarrow": _arrow,
    "polars": _polars,
    "dask": _dask,
    "pyspark": _spark,
}
