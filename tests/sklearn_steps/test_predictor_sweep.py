"""Predictors over their options and label types: each agrees, or is refused as listed."""

import os
import zlib

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils._param_validation import InvalidParameterError

import tabonnx
from predictor_cases import CASES, REFUSED, table
from support import assert_same
from tabonnx.registry.originals import available_methods
from tabonnx_converters.sklearn.versions import SKLEARN_VERSION

pytestmark = pytest.mark.filterwarnings("ignore")

SEED = int(os.environ.get("TABONNX_SWEEP_SEED", "0"))


def draws():
    """For each class, as few settings as use every value of every option, paired at random."""
    for entry, (cls, targets, options) in enumerate(CASES):
        rng = np.random.default_rng([SEED, zlib.crc32(cls.__name__.encode())])
        choices = {"target": targets, **options}
        count = max(map(len, choices.values()))
        orders = {name: rng.permutation(count) % len(values) for name, values in choices.items()}
        for i in range(count):
            drawn = {name: choices[name][order[i]] for name, order in orders.items()}
            drawn["target"] = str(rng.choice(np.atleast_1d(drawn["target"])))
            yield pytest.param(cls, drawn, [SEED, entry, i], id=f"{cls.__name__}-{entry}-{i}")


@pytest.mark.parametrize(("cls", "drawn", "seed"), list(draws()))
def test_agrees(cls, drawn, seed):
    options = {name: value for name, value in drawn.items() if name != "target"}
    if "Chain" in cls.__name__ and SKLEARN_VERSION < (1, 7):
        options["base_estimator"] = options.pop("estimator")
    model = clone(cls(**options))
    model.set_params(**{name: 0 for name in model.get_params() if name.endswith("random_state")})
    (X, targets), (test, _) = table(80, seed), table(50, [*seed, 1])
    if seed[-1] % 2 and options.get("kernel") != "chi2":  # which fails on a read-only frame
        X, test = (pd.DataFrame(rows, columns=list("abcd")) for rows in (X, test))
    try:
        model.fit(X, targets[drawn["target"]])
    except InvalidParameterError:
        pytest.skip("this version of scikit-learn lacks the option")
    methods = available_methods(model)
    if options.get("solver") == "lsqr":  # it has the method, which raises
        methods.remove("transform")
    assert_same(model, X, test, methods=methods)


@pytest.mark.parametrize(("model", "target", "reason"), REFUSED)
def test_is_refused(model, target, reason):
    X, targets = table(30, 0)
    with pytest.raises(tabonnx.ConversionError, match=reason):
        tabonnx.convert(clone(model).fit(X, targets[target]), X)
