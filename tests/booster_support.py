"""Tables for boosters, and rows that sit on their thresholds."""

import numpy as np
import onnx
import pandas as pd
from hypothesis import Phase, settings
from hypothesis import strategies as st

import tabonnx
from support import LABELS, NUMBERS, assert_same, parcels

# Shrinking a failure would fit hundreds of models.
FEW_FITS = settings(max_examples=20, phases=[Phase.generate])


@st.composite
def tables(draw, labels="category"):
    """Rows to fit on, their amounts and other rows, in random dtypes and with random gaps."""
    seed, gaps = draw(st.integers(0, 999)), draw(st.sampled_from([0, 0.15]))
    (X, amount), (test, _) = parcels(300, seed, gaps), parcels(150, seed + 1000, 0.1)
    form = draw(st.sampled_from(["labels", "labels", "numbers", "array"]))
    dtypes = {
        "price": draw(st.sampled_from(["float64", "float32", "Float64"])),
        "weight": draw(st.sampled_from(["float64", "float32"])),
        "units": draw(st.sampled_from(["int64", "int8", "Int64", "float32"])),
    }
    X, test = X.astype(dtypes), test.astype(dtypes)
    if form == "array":
        X, test = (f[NUMBERS].to_numpy(dtypes["weight"], na_value=np.nan) for f in (X, test))
    elif form == "numbers":
        X, test = X[NUMBERS], test[NUMBERS]
    elif labels == "category":
        X, test = (f.astype(dict.fromkeys(LABELS, "category")) for f in (X, test))
    else:
        X, test = (f.fillna({"depot": "none"}) for f in (X, test))
    return X, amount, test


def pickers():
    """Functions that draw one of their arguments."""
    return st.builds(lambda data: lambda *options: data.draw(st.sampled_from(options)), st.data())


def has_labels(X):
    return "depot" in getattr(X, "columns", ())


def categorized(rows=400, seed=0, gaps=0.1):
    X, amount = parcels(rows, seed, gaps)
    return X.astype(dict.fromkeys(LABELS, "category")), amount


def thresholds_of(model):
    nodes = [node for node in model.proto.graph.node if node.op_type == "TreeEnsemble"]
    entries = (a.t for node in nodes for a in node.attribute if a.name == "nodes_splits")
    found = np.concatenate([np.zeros(1), *map(onnx.numpy_helper.to_array, entries)])
    return np.unique(found[np.abs(found) < 1e30])


def with_edges(test, thresholds):
    """More rows, whose floats are at the thresholds or next to them in either precision."""
    near = [thresholds.astype(dtype) for dtype in (np.float64, np.float32)]
    cells = np.concatenate([np.nextafter(x, to) for x in near for to in (-np.inf, x, np.inf)])
    frame = pd.DataFrame(test)
    parts = [frame]
    for name in frame.columns[:2]:
        rows = frame.iloc[np.arange(len(cells)) % len(frame)].copy()
        rows[name] = pd.Series(cells, rows.index).astype(frame[name].dtype)
        parts.append(rows)
    joined = pd.concat(parts, ignore_index=True)
    return joined if isinstance(test, pd.DataFrame) else joined.to_numpy()


def assert_same_at_thresholds(original, sample, test):
    thresholds = thresholds_of(tabonnx.convert(original, sample))
    return assert_same(original, sample, with_edges(test, thresholds))
