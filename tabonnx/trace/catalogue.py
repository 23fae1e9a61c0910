"""The table of supported operations in docs/pandas.md. Run this module to bring it up to date."""

from __future__ import annotations

import importlib
import re
import sys
from collections import defaultdict
from pathlib import Path

from tabonnx.trace.table import OPERATIONS, Rule

_OWNERS = {
    "cell": "One value, inside `apply`",
    "row": "One row, inside `apply`",
    "constant": "A stored dict, list, text, pattern, Series or array, given traced values",
    "builtins": "Built-in functions",
    "operator": "Operators",
    "sparse": "A sparse matrix",
    "dummies": "The result of `get_dummies`",
}
_SPELLINGS = {
    "__getitem__": "[]",
    "__setitem__": "[] =",
    "__delitem__": "del",
    "__contains__": "in",
    "__iter__": "for",
    "__bool__": "if",
    "__call__": "()",
}
_BLOCK = re.compile(r"(?<=<!-- operations -->\n).*(?=<!-- end -->)", re.DOTALL)


def table() -> str:
    importlib.import_module("tabonnx.trace.operations")
    groups: dict[str, set[str]] = defaultdict(set)
    for name, rules in OPERATIONS.items():
        owner, _, member = name.rpartition(".")
        member = "is_*" if owner == "pandas.api.types" else _SPELLINGS.get(member, member)
        only_refused = all(_mixes_rows(owner, rule) for rule in rules)
        if only_refused or member.startswith("_") or owner == "deferred":
            continue
        if member in ("[]", "[] =", "()", "outer", "reduce") and "." in owner:  # as in `loc[]`
            owner, _, accessor = owner.rpartition(".")
            member = f"{accessor}{'.' * member.isalpha()}{member}"
        groups[_OWNERS.get(owner, f"`{owner}`")].add(member)
    rows = [
        f"| {owner} | {' '.join(f'`{member}`' for member in sorted(members))} |"
        for owner, members in sorted(groups.items())
    ]
    return "\n".join(["| On | Operations |", "|---|---|", *rows, ""])


def _mixes_rows(owner: str, rule: Rule) -> bool:
    """Some rules are there only to give a refusal its reason."""
    module = rule.function.__module__.rpartition(".")[2]
    never_answers = rule.signature.return_annotation in ("NoReturn", "Deferred")
    return never_answers or module == "batches" or (module, owner) == ("reducing", "Series")


def updated(page: str) -> str:
    return _BLOCK.sub(lambda _: table(), page)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(updated(path.read_text(encoding="utf-8")), encoding="utf-8")
