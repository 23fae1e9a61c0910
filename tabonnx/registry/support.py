"""Which steps of a model can be converted, and by which route."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tabonnx import display
from tabonnx.errors import ConversionError
from tabonnx.frame import Frame
from tabonnx.frame.source import Source
from tabonnx.metadata import step_name
from tabonnx.registry.converters import converters_for
from tabonnx.registry.originals import kind_of
from tabonnx.registry.walk import NO_CONVERTER, Route, Walk, candidates


@dataclass(frozen=True)
class StepSupport:
    path: str
    kind: str
    route: (
        str | None
    )  # custom, registered, tabonnx, skl2onnx, onnxmltools or traced; None if refused
    reason: str | None = None

    def __str__(self) -> str:
        return f"{step_name(self.path, self.kind)}: {self.route or f'refused, as {self.reason}'}"


@dataclass(frozen=True)
class Support:
    """True if no step is refused. A step comes after the steps that it holds."""

    steps: list[StepSupport]

    @property
    def refused(self) -> list[StepSupport]:
        return [step for step in self.steps if step.route is None]

    @property
    def ok(self) -> bool:
        return not self.refused

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return "\n".join(map(str, self.steps))

    def _repr_html_(self) -> str:
        rows = [(s.path, s.kind, s.route or "refused", s.reason or "") for s in self.steps]
        return display.table("Steps", ["step", "class", "route", "reason"], rows)


def support_on_sample(
    model: Any, methods: Sequence[str], source: Source, routes: Sequence[Route]
) -> Support:
    walk = Walk(source, routes, past_refusals=True)
    with suppress(ConversionError):  # it is among the visits, as the last refusal
        walk.run(model, methods)
    steps: dict[tuple[str, str], StepSupport] = {}
    for visit in walk.visits:
        place, refusal = (visit.step.path, visit.step.kind), visit.refusal
        if place not in steps or (refusal and steps[place].route):
            route = None if refusal else visit.step.route
            steps[place] = StepSupport(*place, route, refusal.reason if refusal else None)
    return Support(list(steps.values()))


def support_by_class(model: Any, routes: Sequence[Route], path: str = "") -> Support:
    """The route that each estimator among the parameters would try first."""
    settings = model.get_params() if hasattr(model, "get_params") else {}
    steps = [
        step
        for name, inner in settings.items()
        if "__" not in name and _is_step(inner)
        for step in support_by_class(inner, routes, f"{path}/{name}".lstrip("/")).steps
    ]
    route = next((name for name, _ in candidates(model, routes)), None)
    reason = None if route else NO_CONVERTER
    if (entries := converters_for(type(model))) and entries[0].only_refuses:
        try:
            entries[0].convert(model, Frame([]))
        except ConversionError as error:
            route, reason = None, error.reason
    return Support([*steps, StepSupport(path, kind_of(model), route, reason)])


def _is_step(setting: Any) -> bool:
    scores = hasattr(setting, "transform") or hasattr(setting, "predict")
    return scores and not isinstance(setting, type)
