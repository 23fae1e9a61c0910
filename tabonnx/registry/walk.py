"""The walk over a model's steps, through which converters recurse."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabonnx.errors import ConversionError, Declined
from tabonnx.frame import Frame, Result
from tabonnx.frame.export import evaluate, export
from tabonnx.frame.source import Source, rows_of
from tabonnx.graph import Value
from tabonnx.graph.checks import Check, collecting
from tabonnx.graph.lookups import behind_one_hots
from tabonnx.graph.samples import sampling
from tabonnx.metadata import Step, step_name
from tabonnx.progress import advance
from tabonnx.registry.converters import Convert, converters_for
from tabonnx.registry.findings import Evidence, gathering
from tabonnx.registry.originals import call_original, is_list_of_arrays, kind_of
from tabonnx.registry.overrides import has_replaced_scoring, require_no_overrides
from tabonnx.registry.stand_ins import stand_in
from tabonnx.runtime.model import Model
from tabonnx.schema import FLOAT32

NO_CONVERTER = "there is no converter for it."


@dataclass(frozen=True)
class Route:
    """A way to convert steps that have no converter of their own."""

    name: str
    find: Callable[[Any], Convert | None]
    before_ours: bool = False


@dataclass(frozen=True, eq=False)
class Visit:
    """A converted step, with what is needed to check it alone."""

    step: Step
    model: Any
    given: Frame
    result: Result
    refusal: ConversionError | None = None  # if set, the result is a stand-in

    @property
    def has_users_code(self) -> bool:
        return self.step.route in ("traced", "custom", "registered")

    @property
    def frames(self) -> list[Frame]:
        return [self.given, *(self.result if isinstance(self.result, list) else [self.result])]


_walk: ContextVar[Walk] = ContextVar("walk")
_path: ContextVar[str] = ContextVar("path", default="")


def apply(model: Any, X: Frame, method: str = "transform", *, name: str = "") -> Any:
    """`model.method(X)` on a symbolic frame: a `Frame`, or a list where the original gives one.

    `name` tells the step apart from its siblings in messages.
    """
    return _walk.get().apply(model, X, method, name)


def converted_by(route: str) -> None:
    """For a converter that hands its step on, so that reports name the route really taken."""
    _walk.get().handed_on[_path.get()] = route


def overwrite(X: Frame, changed: Frame) -> None:
    """For a step that writes to its input: whichever step is given `X` next sees `changed`."""
    walk = _walk.get()
    walk.overwritten[id(X.columns)] = X, changed
    if same := walk.same_object.get(id(X.columns)):
        walk.same_object[id(changed.columns)] = changed, same[1]
        earlier = walk.as_left(same[1])
        by_name = dict(zip(changed.names or range(len(changed)), changed))
        columns = [
            by_name.get(*pair) for pair in zip(earlier.names or range(len(earlier)), earlier)
        ]
        overwrite(earlier, replace(earlier, columns=columns, example=None))


def hand_back(X: Frame) -> None:
    """For a step that returns the very object that it was given, which later writes then reach."""
    _walk.get().handed_back[_path.get()] = X


def as_left(X: Frame) -> Frame:
    """`X` with whatever the steps that were given it have written to it."""
    return _walk.get().as_left(X)


def example_of(X: Frame) -> Any:
    """The real data behind `X`, for a few rows of the sample."""
    source = _walk.get().source
    return evaluate(X, source, source.frame.example) if X.example is None else X.example


def sample_of(X: Frame) -> Any:
    """What the graph computes for `X` on every row of the sample."""
    source = _walk.get().source
    return evaluate(X, source, source.sample)


def example_tensors(values: Sequence[Value]) -> list[np.ndarray]:
    """What the graph computes for these matrices on the same rows."""
    source = _walk.get().source
    frames = {f"example {i}": Frame.of(value) for i, value in enumerate(values)}
    model = Model(export(frames, source), threads=1, engine="onnxruntime")
    return list(model.run(source.frame.example).values())


class Walk:
    """With `past_refusals`, it finds every step that is refused, and its results are of no use."""

    def __init__(
        self, source: Source, routes: Sequence[Route], *, past_refusals: bool = False
    ) -> None:
        self.source = source
        self.routes = routes
        self.past_refusals = past_refusals
        self.handed_on: dict[str, str] = {}
        self.checks: list[Check] = []
        self.evidence = Evidence(decimal_inputs=frozenset(source.decimals))
        self.visits: list[Visit] = []  # inner steps before the steps that hold them
        # The keys are ids, so the entries keep their objects alive.
        self._offers: dict[tuple[int, int, str], tuple[Any, Frame, Any]] = {}
        self._results: dict[tuple[int, int, str], Visit] = {}
        self.handed_back: dict[str, Frame] = {}  # by the path of the step
        self.same_object: dict[int, tuple[Frame, Frame]] = {}  # a result, and the input that it is
        self._handed: dict[tuple[int, int], tuple[Any, Frame, Frame]] = {}
        self.overwritten: dict[int, tuple[Frame, Frame]] = {}  # by the id of a frame's columns

    def run(self, model: Any, methods: Sequence[str]) -> dict[str, Result]:
        token = _walk.set(self)
        try:
            with gathering(self.evidence), sampling(self._on_sample):
                return {method: apply(model, self.source.frame, method) for method in methods}
        finally:
            _walk.reset(token)

    def _on_sample(self, columns: Sequence[Value], most_rows: int) -> np.ndarray:
        rows = rows_of(self.source.sample, slice(most_rows))
        return evaluate(Frame.of(columns), self.source, rows)

    def values(self) -> list[Value]:
        """Every column that a step was given or gave."""
        return behind_one_hots(_values_of(frame for v in self.visits for frame in v.frames))

    def as_left(self, X: Frame) -> Frame:
        while id(X.columns) in self.overwritten:
            X = self.overwritten[id(X.columns)][1]
        return X

    def apply(self, model: Any, X: Frame, method: str, name: str) -> Result:
        # A step that is asked for a second method gets what it got for the first.
        X = self._handed.setdefault((id(model), id(X)), (model, X, self.as_left(X)))[2]
        key = id(model), id(X), method
        if key not in self._results:
            path = "/".join(part for part in (_path.get(), name) if part)
            label = step_name(path, kind_of(model))
            token = _path.set(path)
            try:
                with collecting(self.checks, label):
                    route, result = self._convert(model, X, method)
            except ConversionError as error:
                error.step = error.step or label
                if not self.past_refusals or any(v.refusal is error for v in self.visits):
                    raise
                step = Step(path, kind_of(model), method, "", "")
                self._results[key] = self._refuse(step, model, X, error)
                return self._results[key].result
            finally:
                _path.reset(token)
            if getattr(self.handed_back.pop(path, None), "columns", None) is X.columns:
                if isinstance(result, Frame):
                    self.same_object[id(result.columns)] = result, X
            if route in ("custom", "registered"):
                self.evidence.code.append(model)
            route = self.handed_on.pop(path, route)
            step = Step(path, kind_of(model), method, route, _fingerprint(result))
            self._results[key] = Visit(step, model, X, result)
            self.visits.append(self._results[key])
            advance("steps")
        return self._results[key].result

    def _refuse(self, step: Step, model: Any, X: Frame, refusal: ConversionError) -> Visit:
        """Raises the refusal if the step has no result that later steps could be tried on."""
        self.visits.append(Visit(step, model, X, [], refusal))
        try:
            result = stand_in(call_original(model, step.method, example_of(X)))
        except Exception:
            raise refusal from None
        self.visits[-1] = replace(self.visits[-1], result=result)
        return self.visits[-1]

    def _convert(self, model: Any, X: Frame, method: str) -> tuple[str, Result]:
        given = replace(X, example=example_of(X))
        try:
            real = call_original(model, method, given.example)
        except Exception as error:
            raise ConversionError(
                f"its own {method} fails on the sample, with {type(error).__name__}: {error}"
            ) from error
        declined = []
        for route, convert in candidates(model, self.routes):
            n_checks, n_visits = len(self.checks), len(self.visits)
            offers, results = dict(self._offers), dict(self._results)
            try:
                key = id(model), id(X), route
                if key not in self._offers:
                    self._offers[key] = model, X, convert(model, given)
                result = _pick(self._offers[key][2], method, real)
                if route not in ("traced", "registered"):
                    self._require_no_overrides(model, method, given.example)
                if _is_fitted_in_float32(model, X):
                    for value in _values_of(result if isinstance(result, list) else [result]):
                        value.single = True
                return route, result
            except Declined as error:
                declined.append(error.reason)
                del self.checks[n_checks:], self.visits[n_visits:]
                self._offers, self._results = offers, results
            except ConversionError as error:
                if declined and error.step is None:
                    error.reason = f"{' '.join(declined)} By the {route} route, {error.reason}"
                raise
            except Exception as error:
                raise ConversionError(
                    f"its converter failed, with {type(error).__name__}: {error}"
                ) from error
        reasons = " ".join(declined) or NO_CONVERTER
        raise ConversionError(f"{reasons} You can declare one with @tabonnx.converter.")

    def _require_no_overrides(self, model: Any, method: str, example: Any) -> None:
        traced = [getattr(code, "__self__", code) for code in self.evidence.code]
        converted = {*map(id, traced), *(id(visit.model) for visit in self.visits)}
        require_no_overrides(
            model,
            getattr(model, method, model),
            lambda: call_original(model, method, example),
            None if _path.get() in self.handed_on else converted,
        )


def _values_of(frames: Iterable[Frame]) -> Iterator[Value]:
    return (c.tensor for frame in frames for c in frame if isinstance(c.tensor, Value))


def _is_fitted_in_float32(model: Any, X: Frame) -> bool:
    """And is given that, so that it computes in float32 even where it returns float64."""
    held = getattr(model, "__dict__", {}).values()
    is_fitted_so = any(isinstance(own, np.ndarray) and own.dtype == FLOAT32 for own in held)
    return is_fitted_so and all(column.dtype == FLOAT32 for column in X)


def candidates(model: Any, routes: Sequence[Route]) -> Iterator[tuple[str, Convert]]:
    """The ways to convert a step, in the order in which they are tried."""
    if has_replaced_scoring(model):
        yield from ((r.name, c) for r in routes if r.name == "traced" and (c := r.find(model)))
        return
    converters = converters_for(type(model))
    for ours in (False, True):
        for entry in converters:
            if entry.built_in == ours:
                yield "tabonnx" if ours else "custom", entry.convert
        for route in routes:
            if route.before_ours != ours and (convert := route.find(model)):
                yield route.name, convert


def _pick(offer: Any, method: str, real: Any) -> Result:
    results = offer if isinstance(offer, Mapping) else {"transform": offer}
    if method not in results:
        raise Declined(f"its converter has no {method}; `methods=` can leave that out.")
    result = results[method]() if callable(results[method]) else results[method]
    if is_list_of_arrays(real):
        return [Frame.of(part).like(own) for part, own in zip(result, real, strict=True)]
    return Frame.of(result).like(real)


def _fingerprint(result: Result) -> str:
    frames = result if isinstance(result, list) else [result]
    keys = [getattr(column.tensor, "key", b"") for frame in frames for column in frame]
    return hashlib.sha256(b"".join(keys)).hexdigest()[:12]
