"""Python's `if` on a whole batch, as in `if (df.age < 0).any(): raise`.

It converts in two cases. If the branch raises, the rows that meet the condition are rejected. If
it changes only those rows, every batch may as well take it.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

from tabonnx import graph
from tabonnx.frame import Frame
from tabonnx.graph import Value
from tabonnx.graph.checks import Check, collected
from tabonnx.graph.values import Node, ancestry
from tabonnx.registry import evidence
from tabonnx.trace.refusals import location, refuse, refuse_batch

MOST_GUARDS = 100


@dataclass
class _Run:
    """One run of the function, on a batch where just the `met` conditions hold for some row."""

    met: set[bytes]
    asked: dict[bytes, tuple[Value, str]] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)


_run: ContextVar[_Run] = ContextVar("run")


def any_row(rows: Value) -> bool:
    """Whether some row of the batch meets a condition, in the run that is under way."""
    if (settled := graph.known(rows)) is not None:
        return bool(settled)
    evidence().note_decision(rows)
    run = _run.get()
    run.asked.setdefault(rows.key, (rows, location()))
    if len(run.asked) > MOST_GUARDS:
        refuse(
            f"it tests the whole batch more than {MOST_GUARDS} times.", "Test once for all columns."
        )
    return rows.key in run.met


def with_guards(function: Callable[[], list[Frame]]) -> list[Frame]:
    """The result of `function`, which is run again for each condition on the batch."""

    checks = collected()
    start = len(checks)

    def attempt(met: set[bytes]) -> tuple[_Run, list[Frame]]:
        run = _Run(met)
        token = _run.set(run)
        try:
            return run, function()
        finally:
            _run.reset(token)
            run.checks, checks[start:] = checks[start:], []

    run, result = attempt(set())
    decided: set[bytes] = set()
    raising: list[tuple[Value, str, bool]] = []
    while pending := [entry for key, entry in run.asked.items() if key not in decided]:
        rows, at = pending[0]
        decided.add(rows.key)
        try:
            other_run, other = attempt(run.met | {rows.key})
        except Exception as error:
            raising.append((rows, f"the code raises {type(error).__name__}", not run.met))
            continue
        if _outline(other, rows) != _outline(result, rows):
            refuse_batch("which branch is taken", at=at)
        run, result = other_run, other
    for rows, reason, whatever_the_other_rows in raising:
        graph.reject(rows, reason, original_raises=whatever_the_other_rows)
    checks += run.checks
    return result


def _outline(frames: list[Frame], rows: Value) -> list[object]:
    """Equal for two results that are the same wherever `rows` is false."""
    false = {part.key for part in _alternatives(rows)}
    true = {(~part).key for part in _alternatives(rows)}
    values = [c.tensor for frame in frames for c in frame if isinstance(c.tensor, Value)]
    forms: dict[bytes, int] = {}
    for value in ancestry(values):
        node = value.node
        operands = [forms[v.key] for v in node.inputs if v is not None and v.key in forms]
        if (settled := graph.known(value)) is not None:
            forms[value.key] = hash(repr(float(settled) if value.dtype.kind != "O" else settled))
        elif node.op_type == "Where" and value.operand(0).key in false:
            forms[value.key] = operands[2]
        elif node.op_type == "Where" and value.operand(0).key in true:
            forms[value.key] = operands[1]
        elif node.op_type in ("Input", "Constant"):
            forms[value.key] = hash(value.key)
        else:
            own = Node(node.op_type, (), node.attributes).key
            forms[value.key] = hash((own, value.index, *operands))
    return [*(frame.names for frame in frames), *(forms[value.key] for value in values)]


def _alternatives(rows: Value) -> list[Value]:
    """`rows`, and the conditions that it joins with Or."""
    if rows.node.op_type != "Or":
        return [rows]
    return [rows, *_alternatives(rows.operand(0)), *_alternatives(rows.operand(1))]
