"""Tables to fit on, and the one check that most tests end with."""

import warnings

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pyarrow as pa

import tabonnx
from tabonnx.registry.originals import call_original
from tabonnx.schema import MISSING

OLD_PANDAS = pd.__version__.startswith("2.")
NUMBERS = ["price", "weight", "units"]
LABELS = ["depot", "channel"]


def parcels(rows=400, seed=0, gaps=0.0):
    """A mixed table, and an amount that depends on every column."""
    rng = np.random.default_rng(seed)
    depot = np.minimum(rng.geometric(0.25, rows), 12)
    X = pd.DataFrame(
        {
            "price": rng.lognormal(2, 0.7, rows).round(2),
            "weight": rng.normal(0, 3, rows).round(1),
            "units": rng.integers(0, 9, rows),
            "depot": [f"depot {number}" for number in depot],
            "channel": rng.choice(["web", "shop", "téléphone"], rows),
        }
    )
    amount = 30 + np.sqrt(X.price) + X.weight.abs() + X.units + 3 * np.sin(depot)
    amount += 4 * (X.channel == "web") + rng.normal(0, 1, rows)
    for name in ["price", "weight", "depot"] if gaps else []:
        X[name] = X[name].mask(rng.random(rows) < gaps)
    return X, amount


def classes_of(amount, labels=(0, 1)):
    return np.array(labels)[pd.qcut(amount, len(labels), labels=False)]


def bare_feed(proto, data):
    """Inputs made from the file contract alone, without the adapter."""
    feed = {}
    for port in proto.graph.input:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        is_frame = isinstance(data, pd.DataFrame)
        cells = data.rename(columns=str)[port.name] if is_frame else data
        cells = cells.toarray() if hasattr(cells, "toarray") else cells
        if isinstance(cells, pd.Series) and cells.dtype.kind in "mM":
            is_arrow = isinstance(cells.dtype, pd.ArrowDtype)
            feed[port.name] = (pa.array(cells).to_pandas() if is_arrow else cells).array.asi8
            continue
        cells = np.asarray(cells.astype(object) if hasattr(cells, "astype") else cells, object)
        gap = MISSING.get(dtype, np.nan)
        feed[port.name] = np.where(pd.isna(cells), gap, cells).astype(dtype)
    return feed


def run_bare(proto, data):
    """The file in plain onnxruntime, with default settings."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    names = [port.name for port in session.get_outputs()]
    return dict(zip(names, session.run(None, bare_feed(proto, data))))


def assert_same(original, sample, test=None, **options):
    """Convert on `sample`; then on `test`, every way of running the file equals the original."""
    test = sample if test is None else test
    model = tabonnx.convert(original, sample, **options)
    onnx.checker.check_model(model.proto, full_check=True)
    rtol = 1e-5 if model.metadata.single_precision else 1e-9
    for method in model.methods:
        want = call_original(original, method, test)
        for engine in ("onnxruntime", "numba"):
            assert_equal(tabonnx.Model(model.proto, engine=engine).call(method, test), want, rtol)
    adapted = model.run(test)
    for name, tensor in run_bare(model.proto, test).items():
        assert_equal(tensor, adapted[name], rtol)
    return model


def assert_equal(got, want, rtol=1e-9):
    """The same container, shape, names, index and values."""
    assert type(got) is type(want)
    if isinstance(want, list):
        for own, theirs in zip(got, want, strict=True):
            assert_equal(own, theirs, rtol)
        return
    assert got.shape == want.shape
    if isinstance(want, pd.DataFrame):
        assert list(got.columns) == list(want.columns)
    if isinstance(want, pd.DataFrame | pd.Series):
        assert got.index.equals(want.index)
    elif getattr(want, "dtype", None) is not None and want.dtype.kind in "fOb":
        assert got.dtype == want.dtype
    for own, theirs in zip(_columns(got), _columns(want)):
        gaps = pd.isna(theirs)
        np.testing.assert_array_equal(pd.isna(own), gaps)
        own, theirs = own[~gaps], theirs[~gaps]
        if pd.api.types.infer_dtype(theirs) in ("floating", "mixed-integer-float"):
            theirs = theirs.astype(float)
            with warnings.catch_warnings(action="ignore"):
                typical = np.nan_to_num(np.median(np.abs(theirs[np.isfinite(theirs)])))
            atol = rtol * max(typical, 0.1)
            np.testing.assert_allclose(own.astype(float), theirs, rtol=rtol, atol=atol)
        else:
            assert own.tolist() == theirs.tolist()


def _columns(result):
    if hasattr(result, "to_pandas"):
        result = result.to_pandas()
    if isinstance(result, pd.DataFrame | pd.Series):
        return [column.to_numpy(object) for _, column in pd.DataFrame(result).items()]
    array = result.toarray() if hasattr(result, "toarray") else result
    return list(array.T) if array.ndim == 2 else [array]


def operators(model):
    return [node.op_type for node in model.proto.graph.node]
