"""Plain skl2onnx calls inside `plug_into_skl2onnx`."""

import subprocess
import sys
import warnings
from unittest.mock import Mock

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

pytest.importorskip("skl2onnx", exc_type=ImportError)

from skl2onnx import convert_sklearn, to_onnx
from skl2onnx.common._registration import get_converter
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
)
from skl2onnx.common.exceptions import MissingShapeCalculator
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest, RandomForestClassifier
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.feature_selection import RFE
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    PowerTransformer,
    QuantileTransformer,
    SplineTransformer,
    StandardScaler,
)
from sklearn.svm import LinearSVC

from support import LABELS, NUMBERS, bare_feed, classes_of, parcels
from tabonnx import ConversionError, infer_schema, plug_into_skl2onnx

X, AMOUNT = parcels(200, gaps=0.1)
TEST = parcels(80, seed=1, gaps=0.1)[0]
TEST = TEST[TEST.depot.isin(X.depot)]
Y = classes_of(AMOUNT, ["low", "mid", "top"])
MATRIX = parcels(200)[0][NUMBERS].to_numpy(np.float32)
ONE_MATRIX = [("features", FloatTensorType([None, 3]))]
NO_MAP = {"zipmap": False}


def mixed(last, y=Y):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    filled = SimpleImputer(strategy="constant", fill_value="none")
    labels = make_pipeline(filled, OneHotEncoder(sparse_output=False))
    columns = make_column_transformer((numbers, NUMBERS), (labels, LABELS))
    return make_pipeline(columns, last).fit(X, y)


def run(proto, data, check=True):
    onnx.checker.check_model(proto, full_check=check)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    feed = {name: cells.reshape(len(data), -1) for name, cells in bare_feed(proto, data).items()}
    return dict(zip((port.name for port in proto.graph.output), session.run(None, feed)))


def assert_close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


def assert_classifies(proto, original, data):
    label, shares = run(proto, data).values()
    assert label.tolist() == original.predict(data).tolist()
    assert_close(pd.DataFrame(shares), original.predict_proba(data))


def opsets(proto):
    return {opset.domain: opset.version for opset in proto.opset_import}


@pytest.mark.parametrize("target", [None, 12, 15, {"": 17, "ai.onnx.ml": 2}])
@pytest.mark.parametrize("last", [LogisticRegression(), RandomForestClassifier(4, max_depth=4)])
def test_a_pipeline_with_gaps_at_the_callers_opset(last, target):
    original = mixed(last)
    with plug_into_skl2onnx():
        proto = convert_sklearn(original, "m", infer_schema(X).initial_types(), target_opset=target)
    assert [port.name for port in proto.graph.input] == list(X)
    results = run(proto, TEST)
    assert list(results) == ["output_label", "output_probability"]
    assert list(results["output_probability"][0]) == ["low", "mid", "top"]
    assert_classifies(proto, original, TEST)
    wanted = target if isinstance(target, dict) else {"": target or 21, "ai.onnx.ml": 3}
    assert opsets(proto) == wanted


def test_trees_in_float64_need_ml_3():
    original = mixed(HistGradientBoostingClassifier(max_iter=2))
    with plug_into_skl2onnx():
        assert_classifies(to_onnx(original, X), original, TEST)
        with pytest.raises(ConversionError, match="compare in float64"):
            to_onnx(original, X, target_opset={"": 15, "ai.onnx.ml": 2})


@pytest.mark.parametrize("spelling", ["plain", "id", "class", "name"])
def test_without_zipmap(spelling):
    original = mixed(LogisticRegression(), classes_of(AMOUNT, [False, True]))
    options = {
        "plain": NO_MAP,
        "id": {id(original[-1]): NO_MAP},
        "class": {LogisticRegression: NO_MAP},
        "name": {"logisticregression__zipmap": False},
    }[spelling]
    with plug_into_skl2onnx():
        proto = to_onnx(original, X[:1], options=options)
    assert list(run(proto, TEST)) == ["label", "probabilities"]
    assert_classifies(proto, original, TEST)


def test_rows_are_made_up_for_types_that_were_written_by_hand():
    original = mixed(LogisticRegression())
    kinds = [DoubleTensorType] * 2 + [Int64TensorType] + [StringTensorType] * 2
    types = [(name, kind([None, 1])) for name, kind in zip(X, kinds)]
    with plug_into_skl2onnx():
        assert_classifies(convert_sklearn(original, initial_types=types[::-1]), original, TEST)


@pytest.mark.parametrize("fit_on", [np.asarray, lambda rows: pd.DataFrame(rows, columns=NUMBERS)])
def test_one_float_matrix_into_a_step_that_skl2onnx_lacks(fit_on):
    rows = np.abs(MATRIX) + 1
    steps = PowerTransformer("box-cox"), SplineTransformer(), Ridge()
    original = make_pipeline(*steps).fit(fit_on(rows), AMOUNT)
    with plug_into_skl2onnx():
        proto = convert_sklearn(original, initial_types=ONE_MATRIX)
    result = run(proto, rows)["variable"]
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, original.predict(fit_on(rows))[:, None], rtol=1e-5)
    with pytest.raises(MissingShapeCalculator):
        convert_sklearn(original, initial_types=ONE_MATRIX)


@pytest.mark.parametrize(
    ("original", "options"),
    [
        (LogisticRegression(), {"zipmap": "columns"}),
        (LogisticRegression(), {**NO_MAP, "raw_scores": True}),
        (LogisticRegression(), {**NO_MAP, "output_class_labels": True}),
        (LogisticRegression(), {**NO_MAP, "nocl": True}),
        (LinearSVC(), None),
        (KMeans(3, random_state=0), None),
        (GaussianMixture(2, random_state=0), {"score_samples": True}),
        (IsolationForest(n_estimators=3, random_state=0), None),
        (StandardScaler(), None),
    ],
)
def test_outputs_are_those_of_skl2onnx(original, options):
    original.fit(MATRIX, classes_of(AMOUNT, [3, 8]))
    settings = {"options": options, "target_opset": {"": 18, "ai.onnx.ml": 3}}
    want = run(to_onnx(original, MATRIX, **settings), MATRIX)
    with plug_into_skl2onnx():
        got = run(to_onnx(original, MATRIX, **settings), MATRIX)
    assert [(n, t.dtype, t.shape) for n, t in got.items()] == [
        (n, t.dtype, t.shape) for n, t in want.items()
    ]
    for name in want:
        np.testing.assert_allclose(got[name], want[name], rtol=1e-3, atol=1e-3)


def test_a_loop_at_a_lower_opset():
    original = KNeighborsClassifier().fit(MATRIX.astype(float), Y)
    rows = MATRIX.astype(float) + np.random.default_rng(0).normal(size=MATRIX.shape)
    with plug_into_skl2onnx():
        assert_classifies(to_onnx(original, rows, target_opset=17), original, rows)


def test_names_and_final_types():
    rows = parcels(50)[0][NUMBERS].rename(columns={"price": "net price"})
    original = Ridge().fit(rows, AMOUNT[:50])
    with plug_into_skl2onnx():
        proto = to_onnx(original, rows, final_types=[("amount", FloatTensorType([None, 1]))])
        with pytest.raises(RuntimeError, match="black listed"):
            to_onnx(original, rows, black_op={"MatMul", "Gemm", "Add"})
    result = run(proto, rows.rename(columns={"net price": "net_price"}))["amount"]
    assert_close(result[:, 0], original.predict(rows))


def test_text():
    notes = (X.channel + " À " + X.depot.fillna("")).rename("note")
    original = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression()).fit(
        notes, Y
    )
    with plug_into_skl2onnx():
        proto = convert_sklearn(original, initial_types=[("note", StringTensorType([None, 1]))])
    assert_classifies(proto, original, notes)


def with_features(df):
    return df.assign(heavy=df.weight > 2, day=df.sent.dt.dayofweek).drop(columns="sent")


def test_a_traced_function_of_dates():
    dated = X.assign(sent=pd.date_range("2024-01-01", periods=len(X), freq="31h", tz="CET"))
    columns = make_column_transformer((SimpleImputer(), ["price", "heavy", "day"]))
    original = make_pipeline(FunctionTransformer(with_features), columns, LogisticRegression())
    original.fit(dated, Y)
    with plug_into_skl2onnx():
        proto = convert_sklearn(original, initial_types=infer_schema(dated).initial_types())
    assert_classifies(proto, original, dated)


@pytest.mark.parametrize(
    ("library", "name", "settings"),
    [
        ("xgboost", "XGBClassifier", {"enable_categorical": True}),
        ("lightgbm", "LGBMClassifier", {"verbose": -1, "min_data_per_group": 5}),
    ],
)
def test_boosters(library, name, settings):
    booster = getattr(pytest.importorskip(library), name)(n_estimators=3, n_jobs=1, **settings)
    labelled, y = X.astype(dict.fromkeys(LABELS, "category")), classes_of(AMOUNT, [0, 1, 2])
    with plug_into_skl2onnx():
        types = infer_schema(labelled).initial_types()
        proto = convert_sklearn(booster.fit(labelled, y), initial_types=types, target_opset=15)
        assert_classifies(proto, booster, labelled)
        proto = convert_sklearn(booster.fit(MATRIX, y), initial_types=ONE_MATRIX)
        assert_classifies(proto, booster, MATRIX)


def test_skl2onnx_is_as_it_was_after_an_error(registry):
    modules = [sys.modules[f"skl2onnx.{name}"] for name in ("convert", "algebra.type_helper")]
    before = [dict(table) for table in (*registry, *map(vars, modules))]
    refused = pytest.raises(ConversionError, match="HashingVectorizer")
    with refused, plug_into_skl2onnx():
        with plug_into_skl2onnx():
            pass
        to_onnx(HashingVectorizer(n_features=4), X.channel)
    assert before == [*registry, *map(vars, modules)]


def test_outputs_that_only_skl2onnx_has_are_left_to_it():
    original = RandomForestClassifier(2, max_depth=2).fit(MATRIX, Y)
    with plug_into_skl2onnx(), pytest.warns(UserWarning, match="decision_leaf"):
        proto = to_onnx(original, MATRIX, options={**NO_MAP, "decision_leaf": True})
    assert "decision_leaf" in run(proto, MATRIX)


def test_a_model_that_takes_no_made_up_row_says_what_to_do():
    original = FunctionTransformer(lambda rows: rows[:, 5]).fit(MATRIX)
    with plug_into_skl2onnx(), pytest.raises(ConversionError, match=r"IndexError.*infer_schema"):
        convert_sklearn(original, initial_types=ONE_MATRIX)


TWO = classes_of(AMOUNT, [3, 8])
WORDS = np.array(["late", "wet"], object)
# The model, its target, the arguments, and whether the file can be tabonnx's.
CALLS = {
    "a selector that predicts": (RFE(Ridge(), n_features_to_select=1), AMOUNT, {}, True),
    "a search over clusters": (GridSearchCV(KMeans(random_state=0), {}), None, {}, True),
    "an output with its own name": (GaussianProcessRegressor(alpha=1.0), AMOUNT, {}, True),
    "joined columns": (make_union(StandardScaler(), MinMaxScaler()), None, {}, True),
    "one score for two classes": (RidgeClassifier(), TWO, {"options": NO_MAP}, False),
    "two targets": (
        RandomForestClassifier(3, random_state=0),
        np.c_[TWO, TWO],
        {"options": NO_MAP},
        False,
    ),
    "an old opset": (Ridge(), AMOUNT, {"target_opset": 11}, False),
    "no method of ours": (NearestNeighbors(radius=None), None, {}, False),
    "an operator that is barred": (Ridge(), AMOUNT, {"black_op": {"Expand"}}, False),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_that_skl2onnx_gets_right_keeps_its_outputs(name):
    original, y, settings, is_ours = CALLS[name]
    original, settings = original.fit(MATRIX, y), {"target_opset": 18, **settings}
    want = run(to_onnx(original, MATRIX, **settings), MATRIX, check=False)
    with plug_into_skl2onnx(), warnings.catch_warnings(record=True, action="always") as warned:
        proto = to_onnx(original, MATRIX, **settings)
    assert is_ours == any(node.name.startswith("tabonnx/") for node in proto.graph.node)
    assert is_ours != any("without tabonnx" in str(warning.message) for warning in warned)
    got = run(proto, MATRIX, check=is_ours)
    assert list(got) == list(want)
    for port in want:
        np.testing.assert_allclose(got[port], want[port], rtol=1e-3, atol=1e-3, strict=True)


@pytest.mark.filterwarnings("error::UserWarning")
def test_inputs_of_another_type_or_of_no_shape():
    clusters = KMeans(2, random_state=0).fit(MATRIX.astype(float))
    words = TfidfVectorizer(lowercase=False).fit(WORDS)
    with plug_into_skl2onnx():
        labels = run(convert_sklearn(clusters, initial_types=ONE_MATRIX), MATRIX)["label"]
        proto = convert_sklearn(words, initial_types=[("X", StringTensorType())])
    assert labels.tolist() == clusters.labels_.tolist()
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    for feed in (WORDS, WORDS[:, None]):
        assert_close(session.run(None, {"X": feed})[0], np.eye(2))


def test_sequences_of_outputs_stay_so_when_one_row_is_given():
    original = MultiOutputClassifier(LogisticRegression()).fit(MATRIX, np.c_[TWO, TWO[::-1]])
    with plug_into_skl2onnx(), pytest.warns(UserWarning, match="would not be the same"):
        proto = to_onnx(original, MATRIX[:1], options={**NO_MAP, "output_class_labels": True})
    _, shares, classes = run(proto, MATRIX, check=False).values()
    assert_close(shares, original.predict_proba(MATRIX))
    assert_close(classes, original.classes_)


def test_a_wrong_file_of_skl2onnx_does_not_stand_in():
    original = TfidfVectorizer(lowercase=False).fit(["größe eins", "größe zwei"])
    with plug_into_skl2onnx(), pytest.raises(ConversionError, match="own file is wrong"):
        to_onnx(original, np.array(["größe eins"], object), target_opset=15)


def test_skl2onnx_is_not_asked_for_many_quantiles(monkeypatch):
    entry = get_converter("SklearnQuantileTransformer")
    monkeypatch.setattr(entry, "_fct", Mock(__module__="skl2onnx"))
    original = make_union(QuantileTransformer(n_quantiles=100), MinMaxScaler()).fit(MATRIX)
    with plug_into_skl2onnx():
        results = run(to_onnx(original, MATRIX), MATRIX)
    assert not entry._fct.called
    assert_close(results["union"], original.transform(MATRIX))


@pytest.mark.parametrize("gap", [np.nan, None])
def test_an_encoder_finds_its_gap_as_onnxruntime_spells_it(gap):
    rows = np.array([["a", "nan"], [gap, "None"]], object)
    original = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(rows)
    with plug_into_skl2onnx():
        proto = convert_sklearn(original, initial_types=[("X", StringTensorType([None, 2]))])
    assert any(node.name.startswith("tabonnx/") for node in proto.graph.node)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    assert_close(session.run(None, {"X": rows})[0], original.transform(rows))


def test_using_tabonnx_changes_nothing_in_skl2onnx():
    code = """
import skl2onnx.common._registration as pools, skl2onnx._parse as parse, sklearn.preprocessing as p
tables = pools._converter_pool, pools._shape_calculator_pool, parse.sklearn_parsers_map
before = [dict(table) for table in tables]
import tabonnx
tabonnx.convert(p.StandardScaler().fit([[1.0], [2.0]]), [[1.0]])
assert before == list(tables)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
