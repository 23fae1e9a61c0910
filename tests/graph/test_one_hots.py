"""A one-hot costs no nodes for each label, unless it is the result."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

from support import assert_same
from tabonnx.graph.values import Node


@pytest.mark.parametrize("last", [Ridge(), DecisionTreeRegressor(max_depth=4)], ids=repr)
def test_more_labels_make_no_more_nodes(last, monkeypatch):
    made, make = [], Node.__init__
    monkeypatch.setattr(Node, "__init__", lambda *a, **k: made.append(make(*a, **k)))
    X = pd.DataFrame({"user": [f"user {i}" for i in range(3000)]})
    y = np.random.default_rng(0).normal(size=len(X))
    assert_same(make_pipeline(OneHotEncoder(handle_unknown="ignore"), last).fit(X, y), X[:50], X)
    assert len(made) < len(X) / 3
