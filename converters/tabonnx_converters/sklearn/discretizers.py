"""Transformers that give codes or indicators, which a linear model or trees read as lookups."""

from __future__ import annotations

import operator

import numpy as np
from sklearn.ensemble import RandomTreesEmbedding
from sklearn.preprocessing import Binarizer, KBinsDiscretizer

from tabonnx import Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn.trees import read_trees, takes_gaps, tree_features


@converter(Binarizer)
def binarizer(model: Binarizer, X: Frame) -> list[Value]:
    return [
        graph.decide(operator.gt, x, model.threshold).astype(np.int64) for x in X.finite().values
    ]


@converter(KBinsDiscretizer)
def k_bins_discretizer(model: KBinsDiscretizer, X: Frame) -> list[Value]:
    columns = []
    for x, edges in zip(X.finite(model.dtype).values, model.bin_edges_):
        code = graph.searchsorted(edges[1:-1], x, side="right")
        bins = range(len(edges) - 1)
        if model.encode == "ordinal":
            columns.append(graph.take(np.array(bins, x.dtype), code))
        else:
            columns += [graph.indicator(code, number, x.dtype) for number in bins]
    return columns


@converter(RandomTreesEmbedding)
def random_trees_embedding(model: RandomTreesEmbedding, X: Frame) -> list[Value]:
    trees = [member.tree_ for member in model.estimators_]
    leaves = model.one_hot_encoder_.categories_
    codes = [np.searchsorted(own, np.arange(one.node_count)) for one, own in zip(trees, leaves)]
    forest = read_trees(trees, codes, targets=np.arange(len(trees)))
    features = tree_features(X, allow_nan=takes_gaps(model.estimators_[0]))
    reached = graph.apply_forest(forest, features)
    columns = []
    for code, own in zip(graph.columns_of(reached.astype(np.int64)), leaves):
        code.levels = len(own)
        columns += [graph.indicator(code, leaf) for leaf in range(len(own))]
    return columns
