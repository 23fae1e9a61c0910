import numpy as np
import pytest
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import tabonnx
from support import LABELS, NUMBERS, assert_same, operators, parcels
from tabonnx_converters.sklearn.versions import SKLEARN_VERSION

X, Y = parcels(gaps=0.1)
TEST = parcels(100, seed=1, gaps=0.1)[0].set_axis(range(500, 600))


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
@pytest.mark.parametrize(
    "remainder", ["drop", "passthrough", SimpleImputer(strategy="most_frequent")]
)
@pytest.mark.parametrize(
    "selection",
    [
        ["weight", "price"],
        [0, -3],
        slice("price", "weight"),
        make_column_selector(dtype_include="number"),
    ],
)
def test_column_transformer(selection, remainder, output):
    parts = [
        ("scale", StandardScaler(), selection),
        ("none", MinMaxScaler(), []),
        ("no", "drop", [4]),
    ]
    steps = ColumnTransformer(parts, remainder=remainder, transformer_weights={"scale": 0.5})
    if output == "polars":
        if SKLEARN_VERSION < (1, 7):
            pytest.skip("scikit-learn 1.6 cannot give current Polars frames")
        steps.set_params(remainder="drop", transformer_weights=None)
    assert_same(steps.set_output(transform=output).fit(X), X, TEST)


def test_a_second_transformer_picks_from_an_object_array():
    first = ColumnTransformer([("fill", SimpleImputer(), NUMBERS)], remainder="passthrough")
    second = ColumnTransformer([("n", StandardScaler(), [0, 2]), ("c", OneHotEncoder(), [3, 4])])
    assert_same(make_pipeline(first, second, Ridge()).fit(X, Y), X)


def test_feature_union_and_skipped_steps():
    members = [("a", StandardScaler()), ("b", "passthrough"), ("c", "drop")]
    union = FeatureUnion(members, transformer_weights={"b": 2})
    steps = Pipeline([("skip", None), ("union", union), ("end", "passthrough")])
    assert_same(steps.fit(X[NUMBERS]), X[NUMBERS], TEST[NUMBERS])


def test_pandas_na_does_not_pass_into_an_array():
    sample = X[["units"]].astype("Int64")
    model = assert_same(ColumnTransformer([], remainder="passthrough").fit(sample), sample)
    with pytest.raises(tabonnx.InputError, match="'units', row 0"):
        model.transform({"units": None})


def test_only_used_columns_become_inputs():
    sample = X.assign(junk=[[1]] * len(X))
    steps = ColumnTransformer(
        [("c", OneHotEncoder(), [LABELS[1]]), ("n", StandardScaler(), ["units"])]
    )
    model = assert_same(steps.fit(sample), sample)
    assert {name: field.tensor for name, field in model.schema.items()} == {
        "units": "float64",
        "channel": "string",
    }


def test_schema_overrides_an_input_type():
    scaler = StandardScaler().fit(X[NUMBERS])
    model = tabonnx.convert(scaler, X, schema={"units": "int64", "price": "float32"})
    assert [field.tensor for field in model.schema.values()] == ["float32", "float64", "int64"]


def test_nodes_do_not_grow_with_columns():
    def size(width):
        rows = np.random.default_rng(0).normal(size=(30, width))
        steps = make_pipeline(SimpleImputer(), StandardScaler(), Ridge()).fit(rows, rows[:, 0])
        return len(operators(assert_same(steps, rows)))

    assert size(300) == size(5)
