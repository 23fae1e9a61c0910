"""skl2onnx, with the whole model handed to tabonnx.

Its two stages, parsing and writing, are replaced. Its registry is never written to.
"""

from __future__ import annotations

import functools
import inspect
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import onnx
import pandas as pd

from tabonnx.interop import delegation
from tabonnx.interop.bridged import Bridged
from tabonnx.interop.choice import Trial, better_of, in_place_of_ours
from tabonnx.interop.declared_inputs import DeclaredInputs, types_with_rows
from tabonnx.interop.expected_outputs import Outputs, last_step
from tabonnx.interop.foreign_converters import first_line
from tabonnx.interop.importing import imported
from tabonnx.interop.stand_in import OWN_FUNCTIONS, arguments_for, filled_in
from tabonnx.registry.process_state import SharedChange, restoring_filters
from tabonnx.runtime.model import Model
from tabonnx.schema import infer_schema

_OTHER_OUTPUTS = ("decision_path", "decision_leaf", "return_std", "return_cov", "intermediate")
_MOST_QUANTILES = 40

_skl2onnx = SharedChange()


def plugged_in(convert: Callable[..., Model]) -> AbstractContextManager[None]:
    return _skl2onnx.block(functools.partial(_replacements, convert))


@contextmanager
def _replacements(convert: Callable[..., Model]) -> Iterator[None]:
    with (
        _replaced("skl2onnx.convert", "parse_sklearn_model", _parse),
        _replaced("skl2onnx.convert", "convert_topology", functools.partial(_write, convert)),
        _replaced("skl2onnx.algebra.type_helper", "guess_initial_types", _guess_types),
    ):
        yield


@contextmanager
def _replaced(module_name: str, name: str, ours: Callable[..., Any]) -> Iterator[None]:
    """`ours` is given the function that it replaces, and that function's arguments by name."""
    module = imported(module_name)
    stock = getattr(module, name)

    def replacement(*args: Any, **kwargs: Any) -> Any:
        if delegation.delegating.get():
            return stock(*args, **kwargs)
        return ours(stock, inspect.signature(stock).bind(*args, **kwargs).arguments)

    setattr(module, name, replacement)
    try:
        yield
    finally:
        setattr(module, name, stock)


def _guess_types(stock: Callable[..., Any], call: dict[str, Any]) -> Any:
    X, given = call["X"], call.get("initial_types")
    if isinstance(X, pd.Series):
        X = X.to_frame("X" if X.name is None else X.name)
    if isinstance(X, pd.DataFrame) and given is None:
        types = infer_schema(X).initial_types()
        for j, dtype in enumerate(X.dtypes):
            if dtype in (np.int8, np.uint8, np.int32):  # skl2onnx keeps these narrow
                types[j] = types[j][0], stock(X.iloc[:, [j]], None)[0][1]
        return types_with_rows(X, types)
    types = stock(**call)
    has_rows = isinstance(X, pd.DataFrame | np.ndarray) and X.ndim in (1, 2)
    return types_with_rows(X, types) if has_rows else types


class _Request:
    """A call of skl2onnx, put off until it is written. It then stands for the topology."""

    def __init__(self, parse: Callable[..., Any], call: dict[str, Any]) -> None:
        from skl2onnx import get_latest_tested_opset_version
        from skl2onnx.common.utils_sklearn import _process_options

        self._parse, self._call, self._topology = parse, call, None
        self.model, self.initial_types = call["model"], call["initial_types"]
        by_step = _process_options(self.model, call.get("options")) or {}
        self.options = {
            name: setting
            for step in (self.model, last_step(self.model))
            for key in (type(step), id(step))
            for name, setting in by_step.get(key, {}).items()
        }
        opsets = call["target_opset"]
        opsets = opsets if isinstance(opsets, Mapping) else {"": opsets}
        self.opsets = {"": get_latest_tested_opset_version(), **opsets}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._topology, name)

    def parsed(self, **changes: Any) -> Any:
        self._topology = self._parse(**{**self._call, **changes})
        return self._topology


def _parse(stock: Callable[..., Any], call: dict[str, Any]) -> Any:
    if delegation.find_registered(call["model"]):
        return stock(**call)
    request = _Request(stock, call)
    # `convert_sklearn` passes on every argument but `intermediate`.
    given = {
        **request.options,
        **call,
        "intermediate": sys._getframe(2).f_locals.get("intermediate"),
    }
    if asked := [name for name in (*OWN_FUNCTIONS, *_OTHER_OUTPUTS) if given.get(name)]:
        warnings.warn(f"With {asked[0]}, skl2onnx converts without tabonnx.", stacklevel=4)
        return stock(**call)
    return request


def _write(convert: Callable[..., Model], stock: Callable[..., Any], call: dict[str, Any]) -> Any:
    if not isinstance(request := call["topology"], _Request):
        return stock(**call)

    def by_skl2onnx(**changes: Any) -> onnx.ModelProto | Exception:
        try:
            with delegation.skl2onnx_alone():
                return stock(**{**call, "topology": request.parsed(**changes)})
        except Exception as error:
            return error

    model, trial = request.model, None
    try:
        with restoring_filters():
            outputs = Outputs.of(model, request.options)
            inputs = DeclaredInputs.of(model, outputs.first_method, request.initial_types)
            trial = Trial(model, inputs)
            bridged = Bridged(convert, model, inputs, outputs, request.opsets)
        topology = request.parsed(**arguments_for(bridged))
        ours = filled_in(stock(**{**call, "topology": topology, "options": None}), bridged)
    except Exception as refusal:
        if isinstance(theirs := by_skl2onnx(), Exception):
            refusal.add_note(f"skl2onnx alone fails too: {first_line(theirs)}")
            raise
        proto, warning = in_place_of_ours(theirs, refusal, trial)
    else:
        skipped: list[Any] = []
        theirs = by_skl2onnx(custom_conversion_functions=_without_slow_steps(skipped))
        if isinstance(theirs, Exception):
            return ours
        proto, warning = better_of(ours, theirs, trial, is_whole=not skipped)
    if warning:
        warnings.warn(warning, stacklevel=4)
    return proto


def _without_slow_steps(skipped: list[Any]) -> dict[type, Callable[..., None]]:
    """skl2onnx takes hours over many quantiles. Its outputs keep their form without that step."""
    from skl2onnx.common._registration import get_converter
    from sklearn.preprocessing import QuantileTransformer

    def quantiles(scope: Any, operator: Any, container: Any) -> None:
        slow = operator.raw_operator.n_quantiles_ > _MOST_QUANTILES
        skipped.extend([operator] * slow)
        get_converter("SklearnIdentity" if slow else operator.type)(scope, operator, container)

    return {QuantileTransformer: quantiles}
