"""Random expressions agree with pandas on every row, or are refused."""

import random
import warnings

import pytest

import tabonnx
from random_expressions import awkward_table, expression, function_of
from support import assert_equal

SAMPLE, TEST = awkward_table(30, 0), awkward_table(400, 1)


def agrees(source):
    function = function_of(source)
    with warnings.catch_warnings(action="ignore"):
        try:
            want = function(TEST.copy())
        except (TypeError, ValueError):
            return False
    try:
        got = tabonnx.convert(function, SAMPLE).transform(TEST)
    except tabonnx.VerificationError as error:
        pytest.fail(f"{source}: {error}")
    except (tabonnx.ConversionError, tabonnx.InputError):
        return False
    assert_equal(got, want)
    return True


@pytest.mark.parametrize("seed", range(4))
def test_none_is_wrong_and_nearly_all_convert(seed):
    chance = random.Random(seed)
    sources = [expression(chance, 3, chance.choice("nnb")) for _ in range(25)]
    assert sum(map(agrees, sources)) >= 22
