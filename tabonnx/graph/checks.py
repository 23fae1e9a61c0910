"""Rows that must not be answered, collected while a model is converted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

import numpy as np

from tabonnx.context import setting
from tabonnx.graph.elementwise import known, unscaled
from tabonnx.graph.sparse import split_sparse
from tabonnx.graph.values import Value
from tabonnx.schema import FLOAT64

LARGEST = float(np.finfo(FLOAT64).max)


@dataclass(frozen=True, eq=False)
class Test:
    bad: Value  # [N] bool
    # Set where the test is `require_finite` of this value.
    subject: Value | None = None
    allows_nan: bool = True
    limit: float = LARGEST


@dataclass(frozen=True, eq=False)
class Check:
    step: str
    reason: str
    tests: list[Test]
    original_raises: bool = True


@dataclass(frozen=True, eq=False)
class Scope:
    checks: list[Check] = field(default_factory=list)
    step: str = ""
    rows: Value | None = None


_scope: ContextVar[Scope] = ContextVar("scope")


def _entered(scope: Scope) -> AbstractContextManager[object]:
    return setting(_scope, scope)


@contextmanager
def collecting(checks: list[Check], step: str | None = None) -> Iterator[None]:
    """Add the checks that are made inside the block to `checks`, under the name of a step."""
    scope = _scope.get(Scope())
    with _entered(replace(scope, checks=checks, step=scope.step if step is None else step)):
        yield


def collected() -> list[Check]:
    """The list that checks are being added to."""
    return _scope.get().checks


@contextmanager
def only_where(rows: Value) -> Iterator[None]:
    """Checks made inside the block apply to these rows alone, as on one side of a branch."""
    scope = _scope.get()
    with _entered(replace(scope, rows=rows if scope.rows is None else scope.rows & rows)):
        yield


def in_scope(rows: Value) -> Value:
    """Those of the rows that a check made now applies to."""
    scope = _scope.get()
    return rows if scope.rows is None else rows & scope.rows


def reject(bad: Value | Sequence[Value], reason: str, *, original_raises: bool = True) -> None:
    """Refuse to score a row where any of the `[N]` bools is true.

    `reason` completes "In column 'x', row 3, value 7: ". Verification confirms that the original
    raises on such rows, unless `original_raises` says that it is the graph that cannot answer.
    """
    masks = [bad] if isinstance(bad, Value) else bad
    _add([Test(mask) for mask in masks], reason, original_raises)


def require_finite(
    columns: Sequence[Value], *, allow_nan: bool = False, limit: float = LARGEST
) -> None:
    """Reject infinities, magnitudes above `limit` and, unless allowed, gaps."""
    floats = [column for column in columns if column.dtype.kind == "f" and not column.finite]
    groups, others = split_sparse(floats)
    tests = [
        Test(_out_of_range(floats[i], allow_nan, limit), floats[i], allow_nan, limit)
        for i in others
    ]
    for _, sparse in groups:
        bad = _out_of_range(sparse.amounts, allow_nan, limit).astype(FLOAT64)
        tests.append(Test(sparse.reduce_rows(bad) > 0))
    kinds = "infinite" if limit == LARGEST else "infinite or too large for float32"
    _add(tests, f"the value is {'' if allow_nan else 'missing or '}{kinds}", True)


def _out_of_range(column: Value, allow_nan: bool, limit: float) -> Value:
    # Testing before any scaling saves computing it, where a linear map takes the scaling in.
    column, factor, _ = unscaled(column)
    bound = min(limit / abs(factor), float(np.finfo(column.dtype).max))
    return abs(column) > bound if allow_nan else ~(abs(column) <= bound)


def _add(tests: list[Test], reason: str, original_raises: bool) -> None:
    scope = _scope.get()
    tests = [test for test in tests if known(test.bad) is not False]
    if scope.rows is not None:
        tests = [Test(test.bad & scope.rows) for test in tests]
    if tests:
        scope.checks.append(Check(scope.step, reason, tests, original_raises))


def necessary(checks: Sequence[Check]) -> list[Check]:
    """Without repeats, and without range tests that one further on would fail as well."""
    implied: set[tuple[bytes, bool]] = set()
    seen: set[bytes] = set()
    kept = []
    for check in reversed(checks):
        tests = []
        for test in check.tests:
            plain = test.subject is not None and test.limit == LARGEST
            if (
                test.subject is not None
                and plain
                and (test.subject.key, test.allows_nan) in implied
            ):
                continue
            if test.bad.key not in seen:
                seen.add(test.bad.key)
                tests.append(test)
                implied.update(_implied_by(test))
        if tests:
            kept.append(replace(check, tests=tests))
    return kept[::-1]


def _implied_by(test: Test) -> Iterator[tuple[bytes, bool]]:
    value, allows_nan = test.subject, test.allows_nan
    while value is not None:
        yield from {(value.key, True), (value.key, allows_nan)}
        allows_nan = allows_nan or value.node.op_type == "Where"
        value = carried(value)


def carried(value: Value) -> Value | None:
    """The operand that `value` shifts, scales, casts or fills, and so is infinite with."""
    op_type = value.node.op_type
    if op_type in ("Add", "Sub", "Mul", "Div"):
        number = known(value.operand(1))
        usable = (
            number is not None and np.isfinite(number) and (number or op_type in ("Add", "Sub"))
        )
        return value.operand(0) if usable and value.dtype.kind == "f" else None
    if op_type == "Cast" and value.dtype.kind == value.operand(0).dtype.kind == "f":
        return value.operand(0)
    if op_type == "Where" and value.operand(0).node.op_type == "IsNaN":
        kept = value.operand(2)
        return kept if value.operand(0).operand(0).key == kept.key else None
    return None
