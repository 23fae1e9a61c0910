"""category_encoders."""

from __future__ import annotations

import copy
import re
from functools import partial
from typing import Any, NoReturn

import category_encoders
import numpy as np
from category_encoders.wrapper import NestedCVWrapper, PolynomialWrapper

from tabonnx import Column, ConversionError, Frame, apply, converter, graph
from tabonnx.frame import text
from tabonnx.graph import Value
from tabonnx_converters.tabulation import named, tabulated

_CLASSES = {name: getattr(category_encoders, name) for name in category_encoders.__all__}
_MULTI_HOT = _CLASSES.pop("MultiHotEncoder", None)


@converter(*_CLASSES.values(), PolynomialWrapper)
def encoder(model: Any, X: Frame) -> Frame:
    if isinstance(model, PolynomialWrapper):
        inner, transform = next(iter(model.feature_encoders.values())), model.transform
    else:
        inner = getattr(model, "encoder_list", [model])[0]
        transform = partial(model.transform, override_return_df=True)
    X = named(X, inner.feature_names_in_)
    if getattr(model, "composite_members_", None):
        return _with_composites(model, X)
    return tabulated(transform, X, _labels(inner))


@converter(NestedCVWrapper)
def nested_cv_wrapper(model: NestedCVWrapper, X: Frame) -> Frame:
    return apply(model.feature_encoder, X, name="feature_encoder")


@converter(category_encoders.HashingEncoder)
def hashing_encoder(model: Any, X: Frame) -> NoReturn:
    raise ConversionError(
        f"it takes the {model.hash_method} hash of each label, and ONNX has no operator for that. "
        "BinaryEncoder also gives few columns."
    )


def _labels(model: Any) -> dict[Any, list[Any]]:
    mapping = (getattr(model, "ordinal_encoder", None) or model).mapping
    if isinstance(mapping, dict):
        labels = {name: table.index for name, table in mapping.items()}
    else:
        labels = {entry["col"]: entry["mapping"].keys() for entry in mapping}
    lumped = getattr(model, "min_group_lumping_", {})
    return {name: [*lumped.get(name, ()), *own] for name, own in labels.items()}


def _with_composites(model: Any, X: Frame) -> Frame:
    """A composite is its members' texts, joined."""
    groups = model.composite_members_
    joined = []
    for members in groups.values():
        if any(X[name].kind != "text" for name in members):
            raise ConversionError(f"the composite {members} has a member that is not text.")
        parts = [part for name in members for part in ("|", X[name].value)]
        joined.append(Column.of(text.concatenate(parts[1:])))
    plain = copy.copy(model)
    plain.composite_members_ = {}
    wider = Frame(
        [*X, *joined], [*X.example, *groups], "frame", model._add_composite_columns(X.example)
    )
    result = encoder(plain, wider)
    dropped = () if model.keep_components else [name for own in groups.values() for name in own]
    return result.take([name not in dropped for name in result.names or ()])


def multi_hot_encoder(model: Any, X: Frame) -> list[Any]:
    X = named(X, model.feature_names_in_)
    if len(model.delimiter) != 1 or model.delimiter.isspace() or model.min_group_lumping_:
        raise ConversionError(
            "its delimiter must be one visible character, with no min_group_size."
        )
    switches = {switch["col"]: switch for switch in model.mapping}
    columns: list[tuple[Any, Any]] = []
    for name, column in zip(X.example, X):
        switch = switches.get(name)
        columns += (
            zip(switch["columns"], _items(model, switch, column)) if switch else [(name, column)]
        )
    return [column for name, column in columns if name not in model.invariant_cols]


def _items(model: Any, switch: dict[str, Any], column: Column) -> list[Value]:
    if column.kind != "text":
        raise ConversionError(f"it needs text, and {column.describe()} holds none.")
    gaps, cut = column.is_missing(), re.escape(model.delimiter)

    def fits(pattern: str) -> Value:
        return text.contains(column.value, text.Pattern.of(rf"(?s)\A{pattern}\Z")) & ~gaps

    found = [graph.full(False)] * len(switch["columns"])
    for item, position in switch["item_pos"].items():
        found[position] = fits(rf"(?:.*{cut})?\s*{re.escape(item)}\s*(?:{cut}.*)?")
    known = rf"\s*(?:{'|'.join(map(re.escape, switch['item_pos']))}|)\s*"
    unknown = ~fits(rf"(?:{known}{cut})*{known}") & ~gaps
    blank = graph.full(False)
    for policy, rows, slots, reason in (
        (model.handle_missing, gaps, ("nan_value_pos", "missing_pos"), "the value is missing"),
        (model.handle_unknown, unknown, (None, "unknown_pos"), "an item was not seen in fitting"),
    ):
        slot = switch.get(dict(zip(("value", "indicator"), slots)).get(policy) or "")
        if slot is not None:
            found[slot] = rows
        if policy == "error":
            graph.reject(rows, reason)
        blank = blank | rows if policy == "return_nan" else blank
    return [graph.where(blank, np.nan, flag.astype(np.float64)) for flag in found]


if _MULTI_HOT:
    converter(_MULTI_HOT)(multi_hot_encoder)
