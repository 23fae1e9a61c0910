import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import tabonnx
from support import LABELS, NUMBERS, assert_equal, classes_of, parcels, run_bare
from tabonnx import Target
from tabonnx.schema import MISSING_INTEGER

X, Y = parcels(gaps=0.1)
TEST = parcels(200, seed=1, gaps=0.1)[0]
X, TEST = (frame.assign(band=(frame.weight / 4).round() / 10) for frame in (X, TEST))


def fitted(numeric, last, labels=(*LABELS, "units")):
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    filled = make_pipeline(SimpleImputer(strategy="constant", add_indicator=True), "passthrough")
    columns = make_column_transformer(
        (numeric, NUMBERS), (text, list(labels)), (make_pipeline(filled, text), ["depot"])
    )
    return make_pipeline(columns, last).fit(X, classes_of(Y, [5, 7, 9]))


ORIGINALS = {
    "linear": fitted(make_pipeline(SimpleImputer(), Normalizer("max")), LogisticRegression()),
    "forest": fitted("passthrough", RandomForestClassifier(5, max_depth=5, random_state=0)),
}
TARGETS = [
    Target(opset=13),
    Target(opset=18, ml_opset=3),
    Target(float32=True),
    Target(int32=True),
    Target(opset=13, ml_opset=3, float32=True, int32=True),
]


@pytest.mark.parametrize("target", TARGETS, ids=repr)
@pytest.mark.parametrize("name", ORIGINALS)
def test_a_file_keeps_to_its_target_and_its_answers(name, target):
    original = ORIGINALS[name]
    model = tabonnx.convert(original, X, target=target)
    opsets = {opset.domain: opset.version for opset in model.proto.opset_import}
    assert opsets == {"": target.opset, "ai.onnx.ml": target.ml_opset}
    graph = onnx.shape_inference.infer_shapes(model.proto).graph
    ports = {port.type.tensor_type.elem_type for port in (*graph.input, *graph.output)}
    inner = {port.type.tensor_type.elem_type for port in graph.value_info}
    assert (onnx.TensorProto.DOUBLE in ports | inner) != target.float32
    assert (onnx.TensorProto.INT64 in ports) != target.int32
    assert (model.report.worst_error > 1e-9) == target.float32
    assert_equal(model.predict(TEST), original.predict(TEST))
    assert_equal(model.predict_proba(TEST), original.predict_proba(TEST), 1e-4)
    np.testing.assert_array_equal(run_bare(model.proto, TEST)["predict"], original.predict(TEST))


def test_ml3_has_native_categories_and_float_labels():
    original = HistGradientBoostingClassifier(max_iter=10, categorical_features=[*LABELS, "band"])
    model = tabonnx.convert(original.fit(X, classes_of(Y)), X, target=Target(ml_opset=3))
    assert 1e-9 < model.report.worst_error < 1e-5
    assert_equal(model.predict_proba(TEST), original.predict_proba(TEST), 1e-5)


def test_changed_labels_are_refused_unless_tolerated():
    rows = pd.DataFrame({"time": 1.7e9 + np.arange(200.0)})
    original = make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(
        rows, np.arange(200) // 50
    )
    with pytest.raises(tabonnx.ConversionError, match=r"% of the verified rows.*tolerance"):
        tabonnx.convert(original, rows, target=Target(float32=True))
    report = tabonnx.convert(original, rows, target=Target(float32=True, tolerance=1)).report
    assert not report.ok
    assert report.differing_rows


def test_integers_that_do_not_fit():
    target = Target(int32=True)
    ids = pd.DataFrame({"id": [1, 2**40]})
    with pytest.raises(tabonnx.ConversionError, match=str(2**40)):
        tabonnx.convert(OneHotEncoder().fit(ids), ids, target=target)
    dates = pd.DataFrame({"day": pd.to_datetime(["2020-01-01"])})
    with pytest.raises(tabonnx.ConversionError, match="'day' holds times"):
        tabonnx.convert(FunctionTransformer().fit(dates), dates, target=target)
    model = tabonnx.convert(ORIGINALS["linear"], X, target=target)
    with pytest.raises(tabonnx.InputError, match=r"'units', row 0.*int32"):
        model.predict(X.assign(units=2**31))
    gappy = X.assign(units=X.units.where(X.units > 3))
    assert_equal(model.predict_proba(gappy), ORIGINALS["linear"].predict_proba(gappy))


def test_arithmetic_that_would_overflow_is_rejected():
    class Square(FunctionTransformer):
        def transform(self, X):
            return X * X

    @tabonnx.converter(Square)
    def square(_, X):
        return X.map(lambda n: tabonnx.graph.where(n == MISSING_INTEGER, n, n * n))

    rows = pd.DataFrame({"n": pd.array([1, 2, 3], "int64")})
    model = tabonnx.convert(Square(), rows, target=Target(int32=True, tolerance=0.5))
    assert model.transform({"n": 46_340}).n[0] == 46_340**2
    with pytest.raises(tabonnx.InputError, match="too large"):
        model.transform({"n": 46_341})


@pytest.mark.parametrize("setting", [{"opset": 9}, {"ml_opset": 4}, {"tolerance": 2}])
def test_bad_targets(setting):
    with pytest.raises(tabonnx.ConversionError, match=next(iter(setting))):
        Target(**setting)


def test_text_with_int32():
    notes, target = pd.Series(["1.5 a", "2.25e1 b c"] * 3), Target(int32=True)
    with pytest.raises(tabonnx.ConversionError, match=r"Counting words.*int32"):
        tabonnx.convert(TfidfVectorizer().fit(notes), notes, target=target)

    def features(s):
        parts = s.str.split(" ")
        size = s.apply(lambda note: len(note.split(" ")) * 2**28)
        return pd.DataFrame({"first": parts.str[0].astype(float), "size": size})

    model = tabonnx.convert(features, notes, target=target)
    assert_equal(model.transform(notes), features(notes))
    with pytest.raises(tabonnx.InputError, match=r"row 1.*too large"):
        model.transform(["1", "1" + " a" * 8])


@pytest.mark.parametrize("opset", [12, 13])
def test_neighbours_at_the_oldest_opsets(opset):
    rows = np.random.default_rng(0).normal(size=(60, 4))
    original = KNeighborsRegressor().fit(rows, rows[:, :2])
    model = tabonnx.convert(original, rows, target=Target(opset=opset, ml_opset=3))
    assert_equal(model.predict(rows + 0.1), original.predict(rows + 0.1))
    assert run_bare(model.proto, rows[:0])["predict"].shape == (0, 2)
