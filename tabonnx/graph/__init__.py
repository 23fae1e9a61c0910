"""Typed tensors and the operators on them: what a converter computes with."""

from tabonnx.graph.checks import only_where, reject, require_finite
from tabonnx.graph.elementwise import full, known, promote, where
from tabonnx.graph.forest import Forest, float32_threshold, pack_members
from tabonnx.graph.functions import (
    argmax,
    clip,
    concat,
    exp,
    expit,
    floor_divide,
    isinf,
    isnan,
    log,
    maximum,
    minimum,
    modulo,
    normalize_rows,
    quotient,
    reduce_max,
    reduce_min,
    reduce_sum,
    reshape,
    sign_bit,
    softmax,
    sqrt,
    transpose,
    unsqueeze,
)
from tabonnx.graph.interpolation import interp, take_along
from tabonnx.graph.kd_notes import kd_leaves, kd_points, kd_search
from tabonnx.graph.linear import linear
from tabonnx.graph.lookups import indicator, substitute, take
from tabonnx.graph.loops import arange, in_blocks, redo_rows, repeat
from tabonnx.graph.oracles import Oracle, error_of_power, turn_at_zero
from tabonnx.graph.sparse import Entries, as_list, entries_of
from tabonnx.graph.special import (
    amax,
    amin,
    arccos,
    arccosh,
    arcsin,
    arcsinh,
    arctan,
    arctan2,
    arctanh,
    cbrt,
    cos,
    cosh,
    erf,
    erfc,
    expm1,
    hypot,
    log1p,
    log2,
    log10,
    logsumexp,
    nanmax,
    nanmin,
    ndtr,
    ndtri,
    polynomial,
    sin,
    sinh,
    softplus,
    tan,
    tanh,
)
from tabonnx.graph.stacking import columns_of, matrix, stack
from tabonnx.graph.steps import (
    Edges,
    apply,
    beside,
    by_oracle,
    decide,
    index_of,
    rounded,
    searchsorted,
    stepwise,
    within,
)
from tabonnx.graph.trees import apply_forest
from tabonnx.graph.values import ML, Value, constant, exactly, op, ops, reordered
