"""Two ways to cut a graph, with kernels and without, and the choice between them for a call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from tabonnx.errors import TabonnxError
from tabonnx.runtime.devices import CPU
from tabonnx.runtime.ensembles import CompiledEnsemble, WalkedEnsemble, find_ensembles
from tabonnx.runtime.feeds import find_feeds, find_per_label_feeds
from tabonnx.runtime.graph_index import GraphIndex
from tabonnx.runtime.kd_trees import find_kd_searches
from tabonnx.runtime.payback import Payback
from tabonnx.runtime.program import Cuts, Stage
from tabonnx.runtime.tabulated import find_sources
from tabonnx.runtime.term_counts import find_term_counters
from tabonnx.schema import Field

ENGINES = ("auto", "onnxruntime", "numba")

# Larger ensembles get one session that all methods share, not a copy in each method's.
_MOST_SPLITS_TO_COPY = 50_000
# Roughly the seconds that a kernel saves in each call. Cutting a session in two costs a little.
_ON_A_CUT, _ON_A_WALK, _ON_A_SEARCH, _ON_A_TABLE = -10e-6, 500e-6, 100e-6, 2e-6
# And on each row.
_ON_A_TREE, _ON_A_POINT = 30e-9, 1e-9


class Engines:
    def __init__(
        self, index: GraphIndex, inputs: Sequence[Field], providers: Sequence[Any], engine: str
    ) -> None:
        self._payback = Payback(engine)
        self._ensembles = find_ensembles(index, providers)
        self._searches = find_kd_searches(index)
        self.has_huge_trees = any(ensemble.is_huge for ensemble in self._ensembles.values())
        distinct = {id(ensemble.node): ensemble for ensemble in self._ensembles.values()}.values()
        # Kernels run on the processor, so "auto" leaves a device its work.
        may_compile = engine == "numba" or (engine == "auto" and providers == [CPU])
        self._has_kernels = may_compile and bool(self._ensembles or self._searches)

        stages: dict[str, Stage] = {**find_term_counters(index, providers, self._payback)}
        # Label lookups aside, whose kernel tests itself when it is made.
        self.has_kernel_work = bool(stages or self._ensembles or self._searches)
        if sum(ensemble.n_splits for ensemble in distinct) > _MOST_SPLITS_TO_COPY:
            stages |= self._ensembles
        if may_compile:
            stages |= {name: WalkedEnsemble(e) for name, e in self._ensembles.items() if e.is_huge}
        feeds, per_label = find_feeds(index, inputs), find_per_label_feeds(index)
        self.without_kernels = Cuts(
            index, inputs, providers, feeds, per_label, stages, self._payback
        )

        matrices = {e.features for e in distinct if e.feature_major and may_compile}
        self._sources = {m: found for m in sorted(matrices) if (found := find_sources(index, m))}
        self._saved_on_a_call = (
            (_ON_A_WALK if self.has_huge_trees else _ON_A_CUT)
            + _ON_A_SEARCH * len(self._searches)
            + _ON_A_TABLE * sum(sources.n_tables for sources in self._sources.values())
        )
        n_points = sum(search.n_points for search in self._searches.values())
        self._saved_on_a_row = (
            _ON_A_TREE * sum(e.n_trees for e in distinct) + _ON_A_POINT * n_points
        )

    def use_kernels(self, n_rows: int) -> bool:
        return self._has_kernels and self._payback.use_kernel(
            self._saved_on_a_call + n_rows * self._saved_on_a_row
        )

    @cached_property
    def with_kernels(self) -> Cuts:
        cuts, index = self.without_kernels, self.without_kernels.index
        for sources in self._sources.values():
            index = index.extended(sources.nodes, sources.constants)
        compiled = {
            name: CompiledEnsemble(e, self._sources.get(e.features) if e.feature_major else None)
            for name, e in self._ensembles.items()
        }
        stages = {**cuts.stages, **self._searches, **compiled}
        return replace(cuts, index=index, feeds=find_feeds(index, cuts.inputs), stages=stages)


def check_settings(threads: int | None, engine: str) -> None:
    if engine not in ENGINES:
        raise TabonnxError(f"Unknown engine {engine!r}. Use one of {', '.join(ENGINES)}.")
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise TabonnxError(f"threads must be None or a whole number from 1, not {threads!r}.")
