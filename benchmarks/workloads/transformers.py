"""Non-linear preprocessing before a linear model."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from sklearn import preprocessing
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from benchmarks import tables
from benchmarks.harness import Result, race, workload
from benchmarks.peers import Skl2onnx, converted, those_that_work

STEPS = [
    preprocessing.KBinsDiscretizer(20),
    preprocessing.PolynomialFeatures(),
    preprocessing.PowerTransformer(),
    preprocessing.QuantileTransformer(output_distribution="normal", random_state=0),
    preprocessing.SplineTransformer(),
]


@workload
def preprocessing_steps() -> Iterator[Result]:
    table = tables.diamonds()
    train, test = table.train[table.numbers], table.test[table.numbers]
    for step in STEPS:
        original = make_pipeline(SimpleImputer(), step, Ridge()).fit(train, table.amount)
        peers = {"scikit-learn": partial(original.predict, test)}
        # skl2onnx does not finish converting a thousand quantiles.
        if not isinstance(step, preprocessing.QuantileTransformer):
            peers |= those_that_work(
                skl2onnx=lambda m=original: Skl2onnx(m, train, by_column=False).on_arrays(test)
            )
        yield race(
            f"{type(step).__name__} + ridge ({table.name})",
            1,
            partial(converted(original, train).predict, test),
            peers,
            original.predict(test),
        )
