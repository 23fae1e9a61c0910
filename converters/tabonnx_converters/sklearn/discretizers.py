"""Transformers that give codes or indicators, which a linear model or trees read as lookups."""

from __future__ import annotations

import numpy as np
from sklearn.ensemble import RandomTreesEmbedding
from sklearn.preprocessing import Binarizer, KBinsDiscretizer, LabelBinarizer, LabelEncoder

from tabonnx import ConversionError, Frame, converter, graph
from tabonnx.graph import Value
from tabonnx_converters.sklearn.trees import read_trees, tree_features

_UNKNOWN = "the label was not seen in fitting"


@converter(Binarizer)
def binarizer(model: Binarizer, X: Frame) -> list[Value]:
    return [(x > model.threshold).astype(np.int64) for x in X.finite().values]


@converter(KBinsDiscretizer)
def k_bins_discretizer(model: KBinsDiscretizer, X: Frame) -> list[Value]:
    columns = []
    for x, edges in zip(X.finite(model.dtype).values, model.bin_edges_):
        inner = edges[1:-1]
        code = graph.searchsorted(inner - graph.leeway(x, inner), x, side="right")
        bins = range(len(edges) - 1)
        if model.encode == "ordinal":
            columns.append(graph.take(np.array(bins, x.dtype), code))
        else:
            columns += [graph.indicator(code, number, x.dtype) for number in bins]
    return columns


@converter(RandomTreesEmbedding)
def random_trees_embedding(model: RandomTreesEmbedding, X: Frame) -> list[Value]:
    trees = [member.tree_ for member in model.estimators_]
    leaves = dict(zip(map(id, trees), model.one_hot_encoder_.categories_))
    forest = read_trees(
        trees,
        lambda tree: np.searchsorted(leaves[id(tree)], np.arange(tree.node_count)),
        targets=np.arange(len(trees)),
    )
    allow_nan = model.estimators_[0]._support_missing_values(np.empty((0, 0)))
    reached = graph.apply_forest(forest, tree_features(X, allow_nan=allow_nan))
    columns = []
    for code, own in zip(graph.columns_of(reached.astype(np.int64)), leaves.values()):
        code.levels = len(own)
        columns += [graph.indicator(code, leaf) for leaf in range(len(own))]
    return columns


@converter(LabelEncoder)
def label_encoder(encoder: LabelEncoder, X: Frame) -> Value:
    code = X.columns[0].index_of(encoder.classes_)
    # A number is first cast to the type of the classes, which can turn it into one of them.
    graph.reject(code == len(encoder.classes_), _UNKNOWN, original_raises=False)
    return code


@converter(LabelBinarizer)
def label_binarizer(encoder: LabelBinarizer, X: Frame) -> list[Value]:
    if len(X) > 1:
        raise ConversionError("it was given several columns of labels. Use OneHotEncoder.")
    column, count = X.columns[0], len(encoder.classes_)
    code = column.index_of(encoder.classes_)
    # What it makes of these rows, down to the number of columns, depends on the rest of the batch.
    if count <= 2 or column.kind == "float":
        graph.reject(code == count, _UNKNOWN, original_raises=False)
    graph.reject(column.is_missing(), "the label is missing", original_raises=False)
    step = encoder.pos_label - encoder.neg_label
    levels = range(count) if count > 2 else [1]
    return [graph.indicator(code, n, np.int64) * step + encoder.neg_label for n in levels]
