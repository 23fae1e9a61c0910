"""Our file beside skl2onnx's, both in plain onnxruntime with their feeds made beforehand."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks import tables
from benchmarks.harness import Result, race, workload
from benchmarks.models import encoded
from benchmarks.peers import Skl2onnx, converted, session


def _race(name: str, target: float, original: Any, table: tables.Table, by_column: bool) -> Result:
    model = converted(original, table.train)
    bare = session(model.proto)
    feed = {name: table.test[name].to_numpy(field.dtype) for name, field in model.schema.items()}
    return race(
        f"Saved file in plain onnxruntime, {name} ({table.name})",
        target,
        lambda: bare.run(["predict_proba"], feed)[0],
        {"skl2onnx": Skl2onnx(original, table.train, by_column=by_column).on_arrays(table.test)},
        original.predict_proba(table.test),
    )


@workload
def plain_onnxruntime() -> Iterator[Result]:
    flights, diamonds = tables.flights(), tables.diamonds().with_codes()
    yield _race("one-hot + logistic", 1.5, encoded(flights, LogisticRegression()), flights, True)
    trees = {
        "gradient boosting": GradientBoostingClassifier(max_depth=5, random_state=0),
        "forest of depth 12": RandomForestClassifier(100, max_depth=12, random_state=0),
    }
    for name, original in trees.items():
        yield _race(name, 1, original.fit(diamonds.train, diamonds.classes()), diamonds, False)
