"""Which rows a model rejects, without scoring them."""

from tabonnx.runtime.tables import table_for


def rejected_rows(model, data):
    return model.plan.rejected(table_for(model.metadata, data)) >= 0
