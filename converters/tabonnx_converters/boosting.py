"""What the boosting libraries share: columns found by name, and categories as codes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabonnx import Column, Frame, graph
from tabonnx.graph import Value
from tabonnx_converters.validation import UNSEEN_LABEL


def _positions_by_name(
    given: Sequence[Any] | None, fitted: Sequence[str] | None, spell: Callable[[Any], str]
) -> list[int] | None:
    """Where each fitted feature is among the given columns, if they are all there."""
    places = {} if given is None else {spell(name): j for j, name in enumerate(given)}
    return [places[name] for name in fitted] if fitted and set(fitted) <= set(places) else None


def in_fitted_order(
    data: Any, fitted: Sequence[str] | None, spell: Callable[[Any], str] = str
) -> Any:
    """The columns of a symbolic or real frame that a native booster was trained on."""
    if isinstance(data, Frame):
        positions = _positions_by_name(data.names, fitted, spell)
        return data if positions is None else data.take(positions)
    positions = _positions_by_name(getattr(data, "columns", None), fitted, spell)
    return data if positions is None else data.iloc[:, positions]


def is_category(column: Column) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def category_codes(column: Column, labels: Sequence[Any]) -> Value:
    """Each cell's position among `labels`, as a float; NaN for a gap or another label."""
    return graph.take(np.append(np.arange(len(labels)), np.nan), column.index_of(labels))


def known_category_codes(column: Column, labels: Sequence[Any], codes: Any = None) -> Value:
    """As `category_codes`, but a row with another label is rejected. `codes` renumbers them."""
    position = column.index_of([*labels, None])
    unknown = position == len(labels) + 1
    graph.reject(unknown, UNSEEN_LABEL, original_raises=False)
    numbers = np.arange(len(labels)) if codes is None else codes
    return graph.take(np.append(numbers, [np.nan, np.nan]), position)


def whole_codes(x: Value) -> Value:
    """Rounded down, and within what a tree's test of membership can read. NaN stays."""
    return graph.apply("Floor", graph.clip(x, -1.0, 2.0**30))
