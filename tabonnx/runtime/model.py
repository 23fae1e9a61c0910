"""The object that users score with."""

from __future__ import annotations

import os
from functools import cached_property
from types import MethodType
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx

from tabonnx import display
from tabonnx.errors import DeviceError, MethodError, ModelFileError
from tabonnx.metadata import Metadata, steps_table
from tabonnx.runtime.conditions import check_conditions
from tabonnx.runtime.devices import Device, providers_for
from tabonnx.runtime.engines import check_settings
from tabonnx.runtime.estimator import FrozenEstimator
from tabonnx.runtime.files import PathLike, joined_model, read_model, split_model, write_model
from tabonnx.runtime.foreign import Foreign
from tabonnx.runtime.known_answers import check_known_answers
from tabonnx.runtime.plan import Coded, Plan
from tabonnx.runtime.results import restore
from tabonnx.runtime.sessions import working_providers
from tabonnx.runtime.tables import table_for
from tabonnx.runtime.threads import available_cores
from tabonnx.schema import FLOAT64, Schema

if TYPE_CHECKING:
    from tabonnx.verification import Report


class _Method:
    """A scoring method that exists only on models converted with it, so `hasattr` is truthful."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

        def method(model: Model, data: Any) -> Any:
            return model.call(name, data)

        method.__name__ = name
        method.__doc__ = f"What the original's `{name}` returns for these rows."
        self.function = method

    def __get__(self, model: Model | None, owner: type | None = None) -> Any:
        if model is None:
            return self
        if self.name not in model.methods:
            raise MethodError(
                f"This model has no {self.name}. It has: {', '.join(model.methods) or 'run'}."
            )
        return MethodType(self.function, model)


class Model(FrozenEstimator):
    """An ONNX model that scores tables. It can be pickled and shared between threads.

    Its methods take a pandas or Polars frame, an Arrow table, a 2-D array, a dict of columns, a
    record or a list of records. Columns go by name, so their order and extra ones do not matter.
    """

    predict = _Method()
    predict_proba = _Method()
    decision_function = _Method()
    score_samples = _Method()
    transform = _Method()

    def __init__(
        self,
        proto: onnx.ModelProto,
        *,
        device: Device = "cpu",
        threads: int | None = None,
        engine: str = "auto",
    ) -> None:
        check_settings(threads, engine)
        self.providers = working_providers(device)
        self.proto = proto
        self.report: Report | None = None  # of the verification, on a model fresh from `convert`
        self.settings: dict[str, Any] = {"device": device, "threads": threads, "engine": engine}
        self.threads = threads or available_cores()
        self.foreign: Foreign | None = None  # in place of `plan`, where tabonnx did not write it
        if metadata := Metadata.read(proto):
            self.metadata = metadata
            self.plan = Plan(proto, metadata, self.providers, self.threads, engine)
        else:
            self.foreign = Foreign(proto, self.providers, self.threads)
            self.metadata = self.foreign.metadata

    @cached_property
    def methods(self) -> tuple[str, ...]:
        return tuple(self.metadata.methods)

    @cached_property
    def schema(self) -> Schema:
        """The columns that the model reads."""
        return Schema(self.metadata.inputs)

    def call(self, method: str, data: Any) -> Any:
        """One of `methods`, by name."""
        layout = self.metadata.methods[method]
        table = table_for(self.metadata, data)
        if self.metadata.conditions:
            check_conditions(self.metadata, data, table)
        results = self.plan.run(layout.all_tensors, table)
        if layout.is_float64_array and getattr(results[0], "dtype", None) is FLOAT64:
            return results[0]
        try:
            return restore(layout, dict(zip(layout.all_tensors, results)), table.index)
        except IndexError as error:
            raise ModelFileError(f"The model is damaged: a label is lacking ({error}).") from error

    def run(self, data: Any) -> dict[str, np.ndarray]:
        """Every output of the graph, by name, as the file defines it.

        This works for any ONNX file. A map output comes as a matrix with a column for each key,
        in the order of `classes_`.
        """
        if self.foreign:
            return self.foreign.run(data)
        names = [port.name for port in self.proto.graph.output]
        table = table_for(self.metadata, data)
        check_conditions(self.metadata, data, table)
        tensors = self.plan.run(names, table)
        return {
            name: tensor.labels.take(tensor.codes) if isinstance(tensor, Coded) else tensor
            for name, tensor in zip(names, tensors)
        }

    def save(self, path: PathLike) -> None:
        """Write the ONNX file. An earlier file at `path` stays as it was if this fails."""
        write_model(self.proto, path)

    def __getstate__(self) -> tuple[Any, ...]:
        shell, large = split_model(self.proto)
        constants = {tensor.name: tensor.raw_data for tensor in large}
        return shell.SerializeToString(), constants, self.settings, self.report

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shell, constants, settings, report = state
        Model.__init__(self, joined_model(shell, constants), **settings)
        self.report = report

    def _repr_html_(self) -> str:
        lines = [f"Methods: {', '.join(self.methods) or 'run'}"]
        if isinstance(classes := getattr(self, "classes_", None), np.ndarray):
            lines.append(
                f"Classes: {', '.join(map(str, classes[:20]))}{', ...' * (len(classes) > 20)}"
            )
        return (
            display.paragraph("tabonnx.Model", bold=True)
            + display.paragraph("\n".join(lines))
            + self.schema._repr_html_()
            + steps_table(self.metadata.steps)
            + ("" if self.report is None else self.report.summary_html())
        )

    def __repr__(self) -> str:
        return f"<tabonnx.Model: {', '.join(self.methods) or 'run'} from {len(self.schema)} inputs>"


def load(
    path: PathLike, *, device: Device = "cpu", threads: int | None = None, engine: str = "auto"
) -> Model:
    """Open a model file. No code from the file is run, and the test rows in it are checked.

    `device` is "cpu", "cuda", "cuda:1" or a list of onnxruntime providers. `threads` defaults to
    the available cores. `engine` is "onnxruntime" for sessions only, "numba" for kernels wherever
    they apply, or "auto" to choose by the amount of work.
    """
    check_settings(threads, engine)
    providers_for(device)
    proto = read_model(path)
    try:
        model = Model(proto, device=device, threads=threads, engine=engine)
        if not model.foreign:
            check_known_answers(model.plan)
    except Exception as error:  # the only data in play is the file's own, so the fault is too
        if isinstance(error, DeviceError):
            raise
        reason = error if isinstance(error, ModelFileError) else f"it is damaged ({error!r})."
        raise ModelFileError(f"Cannot load {os.fspath(path)}: {reason}") from error
    return model
