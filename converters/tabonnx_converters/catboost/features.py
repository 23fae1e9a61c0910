"""The yes-or-no tests that a model's trees ask: of numbers, of labels and of statistics."""

from __future__ import annotations

import json
import operator
from typing import Any, NamedTuple

import numpy as np

from tabonnx import ConversionError, Frame, graph
from tabonnx.graph import Value
from tabonnx_converters.catboost import hashing
from tabonnx_converters.catboost.labels import Labels, find_labels, labels_absent, reject_gaps
from tabonnx_converters.catboost.statistics import row_of, statistic

_QUICK_SEARCH, _LONG_SEARCH = 10**5, 10**8


class Feature(NamedTuple):
    """One test for each threshold: whether the value is above it."""

    value: Value
    thresholds: np.ndarray
    nan_is_above: bool = False


class Features:
    def __init__(self, saved: dict[str, Any], X: Frame, *, tables_are_whole: bool) -> None:
        """In a whole table of statistics, every label that was seen in fitting takes part."""
        info = saved["features_info"]
        self._numbers = {f["feature_index"]: f for f in info.get("float_features", [])}
        self._categories = {f["feature_index"]: f for f in info.get("categorical_features", [])}
        self._ctrs = info.get("ctrs", [])
        self._saved_tables = saved.get("ctr_data") or {}
        self._tables = {name: hashing.read_table(t) for name, t in self._saved_tables.items()}
        self._parts = {name: json.loads(name)["identifier"] for name in self._tables}
        self._tables_are_whole = tables_are_whole
        self._columns = _columns(X, [*self._numbers.values(), *self._categories.values()])
        for feature in self._categories.values():
            if column := self._columns.get(feature["flat_feature_index"]):
                reject_gaps(column)
        self._labels = {
            j: self._find_labels(j)
            for j, feature in self._categories.items()
            if feature.get("values") or self._tables_of(j)
        }
        self._require_labels_of_combinations()

    def in_order(self) -> list[Feature]:
        """As the `split_index` of a split counts their thresholds."""
        rows = {name: self._row(name) for name in self._tables}
        return [
            *(self._number(j, f["borders"]) for j, f in self._numbers.items() if f["borders"]),
            *(
                Feature(self._has_hash(j, value), np.array([0.5]))
                for j, feature in self._categories.items()
                for value in feature.get("values") or []
            ),
            *(self._statistic(ctr, rows[ctr["identifier"]]) for ctr in self._ctrs),
        ]

    def _number(self, j: int, borders: list[float]) -> Feature:
        feature = self._numbers[j]
        return Feature(
            self._columns[feature["flat_feature_index"]].as_float().value,
            graph.float32_threshold(np.array(borders, np.float32)),
            feature["has_nans"] and feature["nan_value_treatment"] == "AsTrue",
        )

    def _has_hash(self, j: int, value: int) -> Value:
        labels = self._labels[j]
        return graph.indicator(labels.code, int(np.searchsorted(labels.hashes, value)))

    def _statistic(self, ctr: dict[str, Any], row: Value) -> Feature:
        name = ctr["identifier"]
        denominator = self._saved_tables[name]["counter_denominator"]
        numbers = statistic(ctr, self._tables[name][1], denominator)
        return Feature(graph.take(numbers, row), np.array(ctr["borders"], np.float32))

    def _row(self, name: str) -> Value:
        codes = [self._code(part) for part in self._parts[name]]
        return row_of(self._tables[name][0], self._terms(name), codes, len(self._labelled(name)))

    def _code(self, part: dict[str, Any]) -> Value:
        if part["combination_element"] == "cat_feature_value":
            return self._labels[part["cat_feature_index"]].code
        if part["combination_element"] == "cat_feature_exact_value":
            return self._has_hash(part["cat_feature_index"], part["value"]).astype(np.int64)
        x, (threshold,), nan_is_above = self._number(part["float_feature_index"], [part["border"]])
        if nan_is_above:
            return (~graph.decide(operator.le, x, threshold)).astype(np.int64)
        return graph.decide(operator.gt, x, threshold).astype(np.int64)

    def _terms(self, name: str) -> list[np.ndarray]:
        hashes = [self._labels[j].hashes for j in self._labelled(name)]
        answers = [np.arange(2)] * (len(self._parts[name]) - len(hashes))
        return hashing.terms_of(hashes + answers)

    def _labelled(self, name: str) -> list[int]:
        """The features whose labels are in a table's keys. They come before its other parts."""
        parts = (p for p in self._parts[name] if p["combination_element"] == "cat_feature_value")
        return [part["cat_feature_index"] for part in parts]

    def _tables_of(self, j: int) -> list[str]:
        return [name for name in self._tables if j in self._labelled(name)]

    def _find_labels(self, j: int) -> Labels:
        feature, tables = self._categories[j], self._tables_of(j)
        own = [name for name in tables if len(self._parts[name]) == 1]
        needed = [hashing.hashes_in(self._tables[name][0]) for name in own]
        needed.append(np.array(feature.get("values") or [], np.int32))
        all_listed = own == tables or (bool(own) and self._tables_are_whole)
        column = self._columns[feature["flat_feature_index"]]
        return find_labels(column, np.unique(np.concatenate(needed)), keep_others=not all_listed)

    def _require_labels_of_combinations(self) -> None:
        """A key that the labels at hand cannot make holds one that the sample lacks."""
        settled: set[int] = set()
        for name in sorted(self._tables, key=lambda name: len(self._parts[name])):
            open_ones = [j for j in self._labelled(name) if j not in settled]
            effort = _LONG_SEARCH if open_ones else _QUICK_SEARCH
            complete = hashing.can_make(self._terms(name), self._tables[name][0], effort)
            suspects = [self._labels[j].column for j in open_ones or self._labelled(name)]
            if complete is False:
                raise labels_absent(suspects)
            if complete is None and open_ones:
                raise ConversionError(
                    f"{suspects[0].describe()} is in a combination with too many labels to confirm "
                    "that the sample has them all. Fit with a lower max_ctr_complexity."
                )
            if self._tables_are_whole:
                settled.update(open_ones)


def _columns(X: Frame, features: list[dict[str, Any]]) -> dict[int, Any]:
    """By the position in fitting. CatBoost goes by name if the data has names."""
    places = {str(name): j for j, name in enumerate(X.names or [])}
    named = [feature for feature in features if feature["feature_id"] in places]
    if not named:
        return dict(enumerate(X))
    return {f["flat_feature_index"]: X.columns[places[f["feature_id"]]] for f in named}
