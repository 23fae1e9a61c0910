import pytest

import more_feature_functions  # noqa: F401
from feature_functions import STYLES, trips
from support import assert_same


@pytest.mark.parametrize("name", STYLES)
def test_feature_code_converts_unchanged(name):
    assert_same(STYLES[name], trips(20), trips(300, seed=1))
