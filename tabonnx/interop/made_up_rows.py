"""Rows for a model of which only the input types are known, made from its fitted state."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabonnx.schema import BOOL, TEXT

N_ROWS = 48
_MOST_MEMBERS = 8
# Each third of the rows tries one guess at what a column holds.
_TEXTS = (["one word", "Two, more words", "a"], ["2021-03-04", "2019-12-31"], ["7", "12"])


def made_up_columns(
    model: Any, names: Sequence[Any], dtypes: Sequence[np.dtype]
) -> list[pd.Series]:
    """The model may not take every row."""
    random = np.random.default_rng(0)
    seen: dict[Any, list[Any]] = {}
    for name, cells in _fitted_cells(model, list(names), set()):
        seen.setdefault(name, []).append(cells)
    return [
        pd.Series(_cells(seen.get(name, []), dtype, random), dtype=dtype)
        for name, dtype in zip(names, dtypes)
    ]


def words_for_gaps(model: Any, names: Sequence[Any]) -> dict[Any, str]:
    """onnxruntime reads NaN in text as "nan", and skl2onnx's encoders know their gap by that."""
    return {
        name: str(label)
        for name, labels in _fitted_cells(model, list(names), set())
        if isinstance(labels, list)
        for label in labels
        if pd.isna(label) and str(label) not in labels
    }


def _cells(seen: list[Any], dtype: np.dtype, random: np.random.Generator) -> np.ndarray:
    third = N_ROWS // 3
    if dtype == BOOL:
        return random.random(N_ROWS) < 0.5
    # Labels come before ranges, since an encoder may take nothing else.
    for cells in sorted(seen, key=lambda cells: not isinstance(cells, list)):
        fitting = [c for c in cells if isinstance(c, str) == (dtype == TEXT) and not pd.isna(c)]
        if fitting:
            # An encoder tells None from NaN, so the rows show which it knows.
            fitting += [c for c in cells if dtype == TEXT and pd.isna(c)]
            return random.choice(np.array(fitting, object), N_ROWS).astype(dtype)
    if dtype == TEXT:
        return np.concatenate([random.choice(texts, third) for texts in _TEXTS]).astype(TEXT)
    guesses = random.random(third), random.integers(1, 3, third), random.normal(0, 10, third)
    return np.concatenate(guesses).astype(dtype)


def _fitted_cells(step: Any, names: list[Any], met: set[int]) -> Iterator[tuple[Any, Any]]:
    """Cells that a step, or one inside it, has seen in a column: a list if they are labels."""
    if id(step) in met or not hasattr(step, "get_params") or isinstance(step, type):
        return
    met.add(id(step))
    state = vars(step)
    names = list(state.get("feature_names_in_", names))
    names = names if state.get("n_features_in_", len(names)) == len(names) else []
    if "vocabulary_" in state:
        words = list(state["vocabulary_"])[:N_ROWS]
        yield from ((name, [" ".join(words[i::7]) for i in range(7)]) for name in names)
    for cells in _by_column(state):
        if len(cells) == len(names):
            yield from zip(names, cells)
    if selections := state.get("_transformer_to_input_indices"):
        for label, inner, _ in state["transformers_"]:
            yield from _fitted_cells(inner, [names[j] for j in selections[label] if names], met)
        return
    for inner in _members(list(state.values())):
        yield from _fitted_cells(inner, names, met)


def _by_column(state: dict[str, Any]) -> Iterator[Any]:
    if isinstance(state.get("categories_"), list):
        yield [list(labels) for labels in state["categories_"]]
    if "classes_" in state and "n_features_in_" not in state:  # an encoder of targets
        yield [list(state["classes_"])]
    if state.get("data_min_") is not None:
        yield np.linspace(state["data_min_"], state["data_max_"], N_ROWS).T
    centre, scale = state.get("mean_", state.get("center_")), state.get("scale_")
    if centre is not None and scale is not None:
        yield np.linspace(centre - scale, centre + scale, N_ROWS).T
    if getattr(state.get("statistics_"), "dtype", None) == TEXT:
        yield state["statistics_"][:, None]


def _members(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from _members(value[:_MOST_MEMBERS])
        else:
            yield value
