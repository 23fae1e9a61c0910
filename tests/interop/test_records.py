"""DictVectorizer, and the other things from skl2onnx's world that are scored as they come."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import tabonnx
from support import NUMBERS, assert_equal, assert_same, parcels

X, AMOUNT = parcels(120)
_random = np.random.default_rng(0)
RECORDS = [
    {key: cell for key, cell in row.items() if _random.random() < 0.7}
    for row in X.assign(heavy=X.weight > 1).to_dict("records")
]
ODD = [{}, {"depot": "elsewhere", "unknown": 1.0}, {"price": 0, "channel": None}]


@pytest.mark.parametrize("sparse", [False, True])
def test_records_need_not_have_every_key(sparse):
    original = make_pipeline(DictVectorizer(sparse=sparse), Ridge()).fit(RECORDS, AMOUNT)
    sample = [{key: row[key] for key in row if key != "weight"} for row in RECORDS[:20]]
    model = tabonnx.convert(original, sample)
    assert_equal(model.predict(RECORDS + ODD), original.predict(RECORDS + ODD))
    assert_equal(model.predict({"units": 2}), original.predict([{"units": 2}]))
    with pytest.raises(tabonnx.InputError, match="'price'"):
        model.predict({"price": None})


def test_in_a_search_and_alone():
    steps = make_pipeline(DictVectorizer(dtype=np.float32, sparse=False), DecisionTreeRegressor())
    search = GridSearchCV(steps, {}, cv=2).fit(RECORDS, AMOUNT)
    assert_equal(tabonnx.convert(search, RECORDS).predict(RECORDS), search.predict(RECORDS))
    alone = DictVectorizer(separator=":").fit(RECORDS)
    assert_equal(tabonnx.convert(alone, RECORDS).transform(ODD), alone.transform(ODD))


def test_a_text_key_that_the_sample_lacks_is_asked_for():
    with pytest.raises(tabonnx.ConversionError, match="a record that gives 'channel="):
        tabonnx.convert(DictVectorizer().fit(RECORDS), [{"price": 1.0}])


def test_a_model_that_tells_a_lacking_key_from_a_zero_is_refused():
    booster = pytest.importorskip("xgboost").XGBRegressor(n_estimators=5, n_jobs=1)
    original = make_pipeline(DictVectorizer(), booster).fit(RECORDS, AMOUNT)
    with pytest.raises(tabonnx.ConversionError, match="sparse=False"):
        tabonnx.convert(original, RECORDS)


class ToRecords(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.to_dict("records")


@pytest.mark.parametrize(
    "step", [FunctionTransformer(lambda df: df.to_dict("records")), ToRecords()]
)
def test_records_that_a_step_makes(step):
    original = make_pipeline(step, DictVectorizer(), Ridge()).fit(X, AMOUNT)
    model = assert_same(original, X, parcels(50, seed=1)[0])
    with pytest.raises(tabonnx.InputError, match="no such"):
        model.predict({"price": 1.0})


def test_the_feed_of_a_session_is_scored():
    original = Ridge().fit(X[NUMBERS], AMOUNT)
    model = tabonnx.convert(original, X)
    for rows in (X, X[:1]):
        feed = {name: rows[[name]].to_numpy() for name in X}
        assert_equal(model.predict(feed), original.predict(rows[NUMBERS]))
    matrix = X[NUMBERS].to_numpy()
    original.fit(matrix, AMOUNT)
    assert_equal(tabonnx.convert(original, matrix).predict({"X": matrix}), original.predict(matrix))


def test_a_cast_regressor_has_only_the_methods_of_its_model():
    steps = pytest.importorskip("skl2onnx.sklapi", exc_type=ImportError)
    tree = steps.CastRegressor(DecisionTreeRegressor(max_depth=4))
    rows = X[NUMBERS].to_numpy()
    original = make_pipeline(StandardScaler(), steps.CastTransformer(), tree).fit(rows, AMOUNT)
    assert assert_same(original, rows, rows + 0.1).methods == ("predict",)
