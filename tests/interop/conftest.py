import pytest


@pytest.fixture
def registry():
    """skl2onnx's tables, put back after the test."""
    from skl2onnx._parse import sklearn_parsers_map
    from skl2onnx._supported_operators import sklearn_operator_name_map
    from skl2onnx.common._registration import _converter_pool, _shape_calculator_pool

    tables = sklearn_parsers_map, sklearn_operator_name_map, _converter_pool, _shape_calculator_pool
    before = [dict(table) for table in tables]
    yield tables
    for table, content in zip(tables, before):
        table.clear()
        table.update(content)
