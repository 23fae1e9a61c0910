import numpy as np
import onnx
import onnxruntime
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper

from tabonnx.interop.old_trees import replace_old_trees
from tabonnx.targets.rewriting import rewrite

MODES = [f"BRANCH_{test}" for test in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
CELLS = [-1.0, 0.0, 0.5, 2.0, np.nan]
ROWS = np.array([[a, b] for a in CELLS for b in CELLS], np.float32)
SPLITS = st.tuples(
    st.sampled_from(MODES), st.integers(0, 1), st.sampled_from(CELLS[:-1]), st.integers(0, 1)
)


def run(proto):
    return onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"X": ROWS})[0]


@given(st.lists(SPLITS, min_size=4, max_size=4), st.sampled_from(["SUM", "AVERAGE"]))
def test_every_kind_of_split_scores_as_in_onnxruntime(splits, aggregate):
    leaf = ("LEAF", 0, 0.0, 0)
    modes, features, thresholds, gaps = zip(*splits[:2], *[leaf] * 3, *splits[2:], *[leaf] * 3)
    node = helper.make_node(
        "TreeEnsembleRegressor",
        ["X"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=3,
        aggregate_function=aggregate,
        base_values=[1.0, 2.0, 0.0],
        nodes_treeids=[0] * 5 + [1] * 5,
        nodes_nodeids=[0, 1, 2, 3, 4] * 2,
        nodes_truenodeids=[2, 3, 0, 0, 0] * 2,
        nodes_falsenodeids=[1, 4, 0, 0, 0] * 2,
        nodes_modes=modes,
        nodes_featureids=features,
        nodes_values=thresholds,
        nodes_missing_value_tracks_true=gaps,
        target_treeids=[0, 0, 0, 1, 1, 1],
        target_nodeids=[2, 3, 4] * 2,
        target_ids=[0, 0, 0, 1, 1, 1],
        target_weights=[1.0, 2.0, 4.0, 8.0, 16.0, 32.0],
    )
    ports = [[helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [None, None])] for n in "Xy"]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
    proto = helper.make_model(
        helper.make_graph([node], "g", *ports), opset_imports=opsets, ir_version=10
    )
    want = run(proto)
    rewrite(proto, replace_old_trees)
    proto.opset_import[1].version = 5
    np.testing.assert_array_equal(run(proto), want)
