"""`convert`, `verify`, `supported` and `plug_into_skl2onnx`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any

import onnx
from onnxruntime import __version__ as ort_version

from tabonnx.errors import ConversionError, ModelFileError
from tabonnx.frame.export import export
from tabonnx.frame.samples import as_sample
from tabonnx.frame.source import Source
from tabonnx.interop import boosters, delegation
from tabonnx.metadata import encode_labels, step_name
from tabonnx.progress import showing_progress
from tabonnx.registry.originals import available_methods, default_methods, kind_of, refuses_method
from tabonnx.registry.process_state import restoring_filters
from tabonnx.registry.support import Support, support_by_class, support_on_sample
from tabonnx.registry.walk import Route, Walk
from tabonnx.runtime.files import PathLike
from tabonnx.runtime.labels import gap_words_in
from tabonnx.runtime.model import Model, load
from tabonnx.targets import Target, lower, overflow_checks
from tabonnx.trace import find_traced
from tabonnx.verification import (
    Report,
    check_conversion,
    check_model,
    check_target,
    with_known_answers,
)

ROUTES = (
    Route("registered", delegation.find_registered, before_ours=True),
    Route("skl2onnx", delegation.find_stock),
    Route("onnxmltools", boosters.find_stock),
    Route("traced", find_traced),
)
_LIBRARIES = ("tabonnx", "numpy", "pandas", "scikit-learn", "onnx")


@showing_progress("Converting and verifying", "steps")
@restoring_filters()
def convert(
    model: Any,
    sample: Any,
    *,
    methods: Iterable[str] | str | None = None,
    schema: Mapping[Any, Any] | None = None,
    target: Target | None = None,
) -> Model:
    """Turn a fitted estimator, a booster or a function of a DataFrame into a verified `Model`.

    `sample` is a few representative rows, as the original takes them. `methods` defaults to all
    that a predictor has of predict, predict_proba, decision_function and score_samples, and
    otherwise to transform. `schema` fixes the input type of some columns: a `Schema`, or dtypes
    by column name. `target` describes a restricted runtime.

    A `ConversionError` names every step that cannot be converted, and why.
    """
    wanted = _methods(model, methods)
    walk = Walk(Source(as_sample(sample, model), schema), ROUTES)
    if methods is None:
        others = (m for m in wanted[1:] if not refuses_method(model, m, walk.source.sample))
        wanted = [wanted[0], *others]
    try:
        results = walk.run(model, wanted)
    except ConversionError as error:
        refused = support_on_sample(model, wanted, walk.source, ROUTES).refused
        reasons = {step_name(step.path, step.kind): str(step.reason) for step in refused}
        error.others = {step: why for step, why in reasons.items() if step != error.step}
        raise
    checks = walk.checks + (overflow_checks(walk.values()) if target and target.int32 else [])
    write = partial(
        export,
        results,
        walk.source,
        steps=[visit.step for visit in walk.visits],
        # Each build of onnxruntime is a distribution of another name.
        versions={**{name: version(name) for name in _LIBRARIES}, "onnxruntime": ort_version},
        **_as_estimator(model, wanted),
    )
    try:
        checked = _on_each_engine(proto := write(checks=checks))
        verdict = check_conversion(checked, model, walk)
        if verdict.checks:
            checked = _on_each_engine(proto := write(checks=checks + verdict.checks))
            verdict = check_conversion(checked, model, walk)
        report = verdict.report
        if target is not None:
            proto = lower(proto, target)
            checked = _on_each_engine(proto)
            report = check_target(checked, model, walk, target.tolerance)
        metadata = with_known_answers(checked[0].plan, walk)
    except ConversionError:
        raise
    except Exception as error:
        reason = f"The conversion cannot be verified, for {type(error).__name__}: {error}"
        raise ConversionError(reason) from error
    gap_words = gap_words_in(walk.source.sample, metadata.inputs)
    replace(metadata, conditions=verdict.conditions, gap_words=gap_words).write(proto)
    converted = Model(proto)
    converted.report = report
    return converted


@restoring_filters()
def supported(
    model: Any, sample: Any = None, *, methods: Iterable[str] | str | None = None
) -> Support:
    """The route by which each step would be converted, or why it is refused.

    With a sample, each converter is tried on its step, and no file is made or verified. Without
    one, only classes are looked at, so the model need not be fitted.
    """
    if sample is None:
        return support_by_class(model, ROUTES)
    wanted = _methods(model, methods)
    return support_on_sample(model, wanted, Source(as_sample(sample, model)), ROUTES)


def plug_into_skl2onnx() -> AbstractContextManager[None]:
    """Inside this block, `skl2onnx.convert_sklearn` and `to_onnx` convert and verify as we do.

    Their files keep skl2onnx's inputs, outputs and opsets. Afterwards skl2onnx is as it was.
    """
    from tabonnx.interop.plugin import plugged_in

    return plugged_in(convert)


@restoring_filters()
def verify(model: Model | PathLike, original: Any, data: Any) -> Report:
    """Compare a model, or its file, with the original on every row of `data`."""
    loaded = model if isinstance(model, Model) else load(model)
    if not loaded.methods:
        raise ModelFileError("Only a model that tabonnx converted can be verified.")
    _methods(original, loaded.methods)

    def walk_again(sample: Any) -> Walk:
        walk = Walk(Source(sample), ROUTES)
        walk.run(original, loaded.methods)
        return walk

    return check_model(loaded, original, as_sample(data, original), walk_again)


def _as_estimator(model: Any, methods: Sequence[str]) -> dict[str, Any]:
    """What scikit-learn's tools ask of a fitted estimator, as far as the original has it."""
    facts: dict[str, Any] = {}
    if (classes := getattr(model, "classes_", None)) is not None:
        facts["classes"] = encode_labels(classes)
    if "predict" in methods:
        facts["estimator_type"] = "classifier" if facts else "regressor"
        with suppress(AttributeError):
            facts["estimator_type"] = (
                model.__sklearn_tags__().estimator_type or facts["estimator_type"]
            )
    if "transform" in methods:
        with suppress(AttributeError, ValueError, TypeError):
            facts["feature_names_out"] = [str(name) for name in model.get_feature_names_out()]
    return facts


def _on_each_engine(proto: onnx.ModelProto) -> list[Model]:
    """Not on onnxruntime if loading its trees there would take most of a conversion's memory."""
    compiled = Model(proto, engine="numba")
    engines = compiled.plan.engines
    plain = Model(proto, engine="auto" if engines.has_huge_trees else "onnxruntime")
    return [plain, compiled] if engines.has_kernel_work else [plain]


def _methods(model: Any, methods: Iterable[str] | str | None) -> Sequence[str]:
    available = [] if isinstance(model, type) else available_methods(model)
    if not available:
        raise ConversionError(
            f"Cannot convert {kind_of(model)}: "
            "pass a fitted estimator or a function of a DataFrame."
        )
    if methods is None:
        return default_methods(model)
    wanted = [methods] if isinstance(methods, str) else list(dict.fromkeys(methods))
    if not wanted or set(wanted) - set(available):
        raise ConversionError(f"Cannot export {wanted}: {kind_of(model)} has {available}.")
    return wanted
