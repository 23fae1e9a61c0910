"""Converters that users have registered with skl2onnx."""

import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

pytest.importorskip("skl2onnx", exc_type=ImportError)

from skl2onnx import to_onnx, update_registered_converter
from skl2onnx.algebra import onnx_ops as ops
from skl2onnx.algebra.complex_functions import onnx_cdist
from skl2onnx.algebra.onnx_operator import OnnxSubEstimator
from skl2onnx.common._registration import get_converter, get_shape_calculator
from skl2onnx.common.data_types import (
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
    guess_numpy_type,
)
from skl2onnx.sklapi import CastTransformer, TraceableTfidfVectorizer
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import check_array

import tabonnx
from support import LABELS, NUMBERS, assert_same, classes_of, operators, parcels, run_bare
from tabonnx import ConversionError, InputError

pytestmark = pytest.mark.usefixtures("registry")
X, AMOUNT = parcels(150)
TEST = parcels(60, seed=1)[0]


class Step(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.fitted_ = True
        return self


class Halves(Step):
    def transform(self, X):
        return check_array(X, dtype=float) / 2


class Distances(Step):
    points = np.array([[1.0, 2, 3], [0, 0, 0]])

    def transform(self, X):
        return ((check_array(X)[:, None] - self.points) ** 2).sum(axis=2)


class IsWeb(Step):
    def transform(self, X):
        return (np.asarray(X, object) == "web").astype(np.int64)


class WebUnits(Step):
    """Reads text and a number, and gives back one of each."""

    def transform(self, X):
        return X[["depot"]].assign(web=X.units * (X.channel == "web"))


def register(cls, build, **extra):
    """`build(model, inputs, **settings)` gives an operator for each output."""

    def calculate(operator):
        for output in operator.outputs:
            output.type.shape = [None, None]

    def convert(scope, operator, container):
        opset = container.target_opset
        for made, output in zip(
            build(operator.raw_operator, operator.inputs, opset), operator.outputs
        ):
            ops.OnnxIdentity(made, op_version=opset, output_names=[output]).add_to(scope, container)

    update_registered_converter(cls, f"Own{cls.__name__}", calculate, convert, **extra)


def declaring(*kinds):
    def parse(scope, model, inputs, custom_parsers=None):
        operator = scope.declare_local_operator(f"Own{type(model).__name__}", model)
        operator.inputs = inputs
        for i, kind in enumerate(kinds):
            operator.outputs.append(scope.declare_local_variable(f"out{i}", kind()))
        return operator.outputs

    return parse


def dividing_by(number, dtype=None):
    def build(model, inputs, opset):
        divisor = np.array([number], dtype or guess_numpy_type(inputs[0].type))
        return [ops.OnnxDiv(inputs[0], divisor, op_version=opset)]

    return build


def is_web(text, opset):
    table = {"keys_strings": ["web"], "values_int64s": [1], "default_int64": 0}
    return ops.OnnxLabelEncoder(text, op_version=2, **table)


def routes(model):
    return {step.kind: step.route for step in model.report.steps}


@pytest.mark.parametrize("dtype", [None, np.float32])
def test_numbers_in_the_most_exact_type_that_the_converter_takes(dtype):
    register(Halves, dividing_by(2, dtype))
    columns = make_column_transformer((Halves(), NUMBERS), (OneHotEncoder(), LABELS))
    model = assert_same(make_pipeline(columns, Ridge()).fit(X, AMOUNT), X, TEST)
    assert routes(model)["Halves"] == "registered"
    assert model.metadata.single_precision == (dtype is not None)
    with pytest.raises(InputError, match="'weight', row 1"):
        model.predict(TEST[:2].assign(weight=[1, np.nan]))


def test_a_registered_converter_inside_the_plug_in():
    register(Halves, dividing_by(2))
    rows = X[NUMBERS].to_numpy()
    original = make_pipeline(Halves(), Ridge()).fit(rows, AMOUNT)
    with tabonnx.plug_into_skl2onnx():
        assert routes(tabonnx.convert(original, rows))["Halves"] == "registered"
        proto = to_onnx(original, rows)
    np.testing.assert_allclose(run_bare(proto, rows)["variable"][:, 0], original.predict(rows))


def test_a_wrong_converter_is_not_used():
    register(Halves, dividing_by(3))
    support = tabonnx.supported(Halves().fit(X), X[NUMBERS])
    assert support.steps[0].route != "registered"
    assert support.ok or "wrong on the sample" in support.steps[0].reason


def test_a_converter_with_a_subgraph_twice_in_one_file():
    def build(model, inputs, opset):
        dtype = guess_numpy_type(inputs[0].type)
        return [onnx_cdist(inputs[0], model.points.astype(dtype), dtype=dtype, op_version=opset)]

    register(Distances, build)
    original = make_column_transformer((Distances(), NUMBERS), (Distances(), NUMBERS[::-1]))
    assert operators(assert_same(original.fit(X), X, TEST)).count("Scan") == 2


def test_text():
    register(IsWeb, lambda _, inputs, v: [is_web(inputs[0], v)], parser=declaring(Int64TensorType))
    original = make_pipeline(make_column_transformer((IsWeb(), LABELS)), DecisionTreeRegressor())
    assert routes(assert_same(original.fit(X, AMOUNT), X, TEST))["IsWeb"] == "registered"


def web_units(model, inputs, opset):
    named = {variable.raw_name: variable for variable in inputs}
    web = ops.OnnxMul(named["units"], is_web(named["channel"], opset), op_version=opset)
    return [named["depot"], web]


def test_mixed_columns_by_name_and_an_output_for_each_column():
    register(WebUnits, web_units, parser=declaring(StringTensorType, Int64TensorType))
    assert routes(assert_same(WebUnits().fit(X), X, TEST)) == {"WebUnits": "registered"}


def test_the_converters_own_error_is_shown_for_mixed_columns():
    class Unreadable(Step):
        def transform(self, X):
            return np.array([[len(repr(row))] for row in X.to_numpy().tolist()])

    def build(model, inputs, opset):
        raise NotImplementedError("depots come later")

    register(Unreadable, build)
    with pytest.raises(ConversionError, match="depots come later"):
        tabonnx.convert(Unreadable().fit(X), X)


class Wrapped(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_ = LogisticRegression().fit(X, y)
        self.classes_ = self.inner_.classes_
        return self

    def predict(self, X):
        return self.inner_.predict(X)

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)


@pytest.mark.parametrize("labels", [["low", "mid", "top"], [False, True], [-1.0, 4.0], [3, 9]])
def test_labels_keep_their_type(labels):
    def build(model, inputs, opset):
        inner = OnnxSubEstimator(
            model.inner_, inputs[0], op_version=opset, options={"zipmap": False}
        )
        return [inner[0], inner[1]]

    label = StringTensorType if isinstance(labels[0], str) else Int64TensorType
    register(Wrapped, build, parser=declaring(label, FloatTensorType))
    original = Wrapped().fit(X[NUMBERS], classes_of(AMOUNT, labels))
    model = assert_same(original, X[NUMBERS], TEST[NUMBERS])
    assert model.predict(TEST).dtype == original.classes_.dtype
    assert routes(model) == {"Wrapped": "registered"}


@pytest.mark.parametrize(
    ("trees", "labels"),
    [
        (RandomForestRegressor, None),
        (GradientBoostingRegressor, None),
        (RandomForestClassifier, ["no", "yes"]),
        (RandomForestClassifier, [1, 2, 5]),
        (GradientBoostingClassifier, [0, 1]),
        (GradientBoostingClassifier, ["a", "b", "c"]),
    ],
)
def test_old_tree_nodes_beside_ours(trees, labels):
    stock = f"Sklearn{trees.__name__}"

    def convert(scope, operator, container):
        get_converter(stock)._fct(scope, operator, container)

    options = get_converter(stock).get_allowed_options()
    update_registered_converter(trees, "Own", get_shape_calculator(stock), convert, options=options)
    columns = make_column_transformer(("passthrough", NUMBERS), (OneHotEncoder(), LABELS))
    original = make_pipeline(
        columns.set_params(sparse_threshold=0), trees(n_estimators=3, max_depth=4)
    )
    original.set_params(**{f"{trees.__name__.lower()}__random_state": 0})
    model = assert_same(original.fit(X, classes_of(AMOUNT, labels) if labels else AMOUNT), X, TEST)
    assert routes(model)[trees.__name__] == "registered" and "TreeEnsemble" in operators(model)
    with pytest.raises(InputError, match=r"'weight', row 0.*missing"):
        model.predict(TEST[:1].assign(weight=np.nan))


def test_overlapping_conversions_leave_stdout_and_warning_filters_alone():
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def build(model, inputs, opset):
        arrived, awaited = (second_in, first_out) if first_in.is_set() else (first_in, second_in)
        arrived.set()
        assert awaited.wait(60)
        return dividing_by(2)(model, inputs, opset)

    register(Halves, build)
    before = sys.stdout, list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(tabonnx.convert, Halves().fit(X), X[NUMBERS])
        assert first_in.wait(60)
        second = pool.submit(tabonnx.convert, Halves().fit(X), X[NUMBERS])
        first.result()
        first_out.set()
        second.result()
    assert (sys.stdout, warnings.filters) == before


def test_a_library_that_outlasts_a_quiet_block_does_not_silence_the_process():
    """As when it saves the filters while another thread is converting, and restores them later."""
    block = warnings.catch_warnings()

    class Saves(Halves):
        pass

    def build(model, inputs, opset):
        block.__enter__()
        return dividing_by(2)(model, inputs, opset)

    class Restores(Halves):
        pass

    @tabonnx.converter(Restores)
    def restores(step, X):
        block.__exit__(None, None, None)
        return X.finite() / 2

    register(Saves, build)
    before = list(warnings.filters)
    tabonnx.convert(make_pipeline(Saves(), Restores()).fit(X[NUMBERS]), X[NUMBERS])
    assert warnings.filters == before


class Codes(Step):
    def fit(self, X, y=None):
        self.encoder_ = OrdinalEncoder(dtype=np.float32).fit(X)
        return self

    def transform(self, X):
        return self.encoder_.transform(X)


def test_a_converter_that_answers_an_unknown_label_gives_way_to_tracing():
    def shape(operator):
        operator.outputs[0].type = FloatTensorType([None, 1])

    def write(scope, operator, container):
        opset = {"op_version": container.target_opset}
        codes = OnnxSubEstimator(operator.raw_operator.encoder_, operator.inputs[0], **opset)
        ops.OnnxIdentity(codes, output_names=operator.outputs, **opset).add_to(scope, container)

    update_registered_converter(Codes, "Codes", shape, write)
    grades = np.array([[10], [20], [30]])
    model = assert_same(Codes().fit(grades), grades)
    assert model.report.steps[-1].route == "traced"
    with pytest.raises(InputError):
        model.transform([[15]])


def test_a_cast_to_whole_numbers():
    rows = X[NUMBERS].to_numpy("float32")
    original = make_pipeline(CastTransformer(dtype=np.int64), Ridge()).fit(rows, AMOUNT)
    with pytest.raises(InputError, match="cast to an integer"):
        assert_same(original, rows, rows * 2).predict([[np.nan, 1, 1]])


def test_a_vectorizer_that_keeps_its_ngrams_as_tuples():
    notes = X.channel + " " + X.depot
    vectorizer = TraceableTfidfVectorizer(ngram_range=(1, 2)).fit(notes)
    assert_same(vectorizer, notes, TEST.depot + " " + TEST.channel)
