"""LightGBM, XGBoost and CatBoost, against their own libraries and three other engines."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxmltools
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from onnxmltools.convert.common.data_types import FloatTensorType
from xgboost import XGBClassifier

from benchmarks import tables
from benchmarks.harness import Call, Result, race, workload
from benchmarks.peers import converted, session, those_that_work

TREES = 300
_SUFFIXES = {"LightGBM": "txt", "XGBoost": "json", "CatBoost": "cbm"}
_SIZES = {"LightGBM": "31 leaves", "XGBoost": "depth 6", "CatBoost": "depth 6"}


def fitted(library: str, table: tables.Table, n_classes: int = 2) -> Any:
    y = table.classes(n_classes)
    if library == "CatBoost":
        quiet = {"logging_level": "Silent", "allow_writing_files": False}
        return CatBoostClassifier(TREES, cat_features=table.texts, **quiet).fit(table.train, y)
    if library == "LightGBM":
        return LGBMClassifier(n_estimators=TREES, n_jobs=1, verbose=-1).fit(table.train, y)
    model = XGBClassifier(n_estimators=TREES, n_jobs=1, enable_categorical=True)
    return model.fit(table.train, y)


def library_of(model: Any) -> str | None:
    return next((name for name in _SIZES if type(model).__module__.startswith(name.lower())), None)


def _booster(library: str, model: Any) -> Any:
    if library == "CatBoost":
        return model
    return model.booster_ if library == "LightGBM" else model.get_booster()


def _own(library: str, model: Any, table: tables.Table, rows: np.ndarray) -> Call:
    if library == "LightGBM":
        return partial(model.booster_.predict, rows, num_threads=1)
    if library == "XGBoost":
        return partial(model.get_booster().inplace_predict, rows)
    given = table.test if table.texts else np.asfortranarray(rows)
    return partial(model.predict_proba, given, thread_count=1)


def onnxmltools_runner(library: str, model: Any, width: int) -> Callable[[np.ndarray], Any]:
    types = [("X", FloatTensorType([None, width]))]
    if library == "LightGBM":
        proto = onnxmltools.convert_lightgbm(model, initial_types=types, zipmap=False)
    elif library == "XGBoost":
        unnamed = model.get_booster().copy()
        unnamed.feature_names = None  # it reads only the default names
        proto = onnxmltools.convert_xgboost(unnamed, initial_types=types)
    else:
        proto = onnxmltools.convert_catboost(model, name="trees", doc_string="")
        (to_maps,) = (node for node in proto.graph.node if node.op_type == "ZipMap")
        proto.graph.node.remove(to_maps)
        proto.graph.output[-1].Clear()
        proto.graph.output[-1].name = to_maps.input[0]
    runner = session(proto)
    name, outputs = runner.get_inputs()[0].name, [proto.graph.output[-1].name]
    return lambda rows: runner.run(outputs, {name: rows})[0]


def _onnxmltools(library: str, model: Any, rows: np.ndarray) -> Call:
    return partial(onnxmltools_runner(library, model, rows.shape[1]), rows.astype(np.float32))


def pylignum_runner(library: str, model: Any, folder: Path) -> Callable[[Any], Any]:
    import lignum

    path = str(folder / f"model.{_SUFFIXES[library]}")
    _booster(library, model).save_model(path)
    engine = lignum.load(path)
    if library != "CatBoost":  # which it does not compile
        engine.compile(library=str(folder / "model.so"))
    return partial(engine.predict, n_jobs=1)


def _onedal(library: str, model: Any, rows: np.ndarray) -> Call:
    import daal4py
    import daal4py.mb

    daal4py.daalinit(1)
    engine = daal4py.mb.convert_model(_booster(library, model))
    return partial(engine.predict_proba, rows.astype(np.float32))


def _race(library: str, target: float, table: tables.Table, n_classes: int = 2) -> Result:
    """Peers get an array in the library's precision, with categories already made into codes."""
    model = fitted(library, table, n_classes)
    codes = {name: table.test[name].cat.codes.replace(-1, np.nan) for name in table.texts}
    dtype = np.float64 if library == "LightGBM" else np.float32
    rows = np.ascontiguousarray(table.test.assign(**codes).to_numpy(dtype))
    if library == "CatBoost" and table.texts:  # it reads labels, not codes
        rows = table.test.to_numpy(object)
    details = [f"{TREES} rounds of {_SIZES[library]}"]
    details += ["native categories"] * bool(table.texts)
    details += [f"{n_classes} classes"] * (n_classes > 2)
    with TemporaryDirectory() as folder:
        peers = those_that_work(
            onnxmltools=partial(_onnxmltools, library, model, rows),
            pylignum=lambda: partial(pylignum_runner(library, model, Path(folder)), rows),
            oneDAL=partial(_onedal, library, model, rows),
        )
        return race(
            f"{library}, {', '.join(details)} ({table.name})",
            target,
            partial(converted(model, table.train).predict_proba, table.test),
            {library: _own(library, model, table, rows), **peers},
            model.predict_proba(table.test),
        )


def _and_against_own(result: Result, library: str, target: float) -> Iterator[Result]:
    yield result
    name, own = f"{result.name}, against its own predict", {library: result.peers[library]}
    yield replace(result, name=name, target=target, peers=own, notes=[])


@workload
def numbers() -> Iterator[Result]:
    for library in ("LightGBM", "XGBoost"):
        yield from _and_against_own(_race(library, 4, tables.flights().with_codes()), library, 8)
        yield _race(library, 4, tables.health())
        yield _race(library, 4, tables.diamonds().with_codes())


@workload
def native_categories() -> Iterator[Result]:
    for library in ("LightGBM", "XGBoost"):
        result = _race(library, 2, tables.flights().with_categories())
        yield from _and_against_own(result, library, 8)


@workload
def five_classes() -> Iterator[Result]:
    for library in ("LightGBM", "XGBoost"):
        yield _race(library, 2, tables.flights().with_codes(), n_classes=5)


@workload
def wide() -> Iterator[Result]:
    for library in ("LightGBM", "XGBoost"):
        yield _race(library, 2, tables.wide())


@workload
def catboost() -> Iterator[Result]:
    flights = tables.flights()
    # CatBoost takes an unseen label, and no missing one.
    as_labels = dict.fromkeys(flights.texts, "category")
    labelled = replace(
        flights, train=flights.train.astype(as_labels), test=flights.test.astype(as_labels)
    )
    for table in (flights.with_codes(), labelled):
        yield from _and_against_own(_race("CatBoost", 2, table), "CatBoost", 1)
