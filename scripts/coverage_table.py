"""Write the tables of docs/coverage.md from the converters that are declared."""

from __future__ import annotations

import importlib
from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import entry_points, packages_distributions, version
from pathlib import Path

from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401
from sklearn.utils import all_estimators

from tabonnx.interop.delegation import find_stock
from tabonnx.registry import METHODS
from tabonnx.registry.converters import built_in_converters, converters_for, load_converters

PAGE = Path(__file__).parent.parent / "docs" / "coverage.md"
MARK = "<!-- Written by scripts/coverage_table.py from here on. -->"
LIBRARIES = sorted(
    (entry.name for entry in entry_points(group="tabonnx.converters")),
    key=lambda name: (name != "sklearn", name),
)
OURS, STOCK, REFUSED, NOTHING_TO_SCORE = "tabonnx", "skl2onnx", "Refused", "No scoring method"


def sections() -> Iterator[str]:
    return map(section, LIBRARIES)


def heading(library: str) -> str:
    distribution = packages_distributions()[library][0]
    release = ".".join(version(distribution).split(".")[:2])
    return f"## {distribution.removesuffix('-cpu')} {release}"


def section(library: str) -> str:
    classes = _classes(library)
    cells: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for cls in sorted(classes, key=lambda cls: cls.__name__):
        cells[_public_module(cls)][_route(cls)].append(cls.__name__)
    counts = {
        route: sum(len(row.get(route, ())) for row in cells.values())
        for route in (OURS, STOCK, REFUSED, NOTHING_TO_SCORE)
    }
    routes = [route for route, count in counts.items() if count]
    rows = [["Module", *(f"{route} ({counts[route]})" for route in routes)]]
    rows.append(["---"] * len(rows[0]))
    rows += [[f"`{m}`", *(", ".join(cells[m][route]) for route in routes)] for m in sorted(cells)]
    return "\n".join([heading(library), "", *(f"| {' | '.join(row)} |" for row in rows), ""])


def _classes(library: str) -> set[type]:
    """Every estimator of scikit-learn; of another library, the public classes that are declared."""
    load_converters(library)
    if library == "sklearn":
        return {cls for _, cls in all_estimators()}
    own = (cls for cls in built_in_converters() if cls.__module__.partition(".")[0] == library)
    return {
        cls for cls in own if hasattr(importlib.import_module(_public_module(cls)), cls.__name__)
    }


def _public_module(cls: type) -> str:
    parts = cls.__module__.split(".")
    modules = [".".join(parts[:n]) for n in range(1, len(parts) + 1) if parts[n - 1][0] != "_"]
    holding = (m for m in modules if hasattr(importlib.import_module(m), cls.__name__))
    return next(holding, modules[0])


def _route(cls: type) -> str:
    if entries := converters_for(cls):
        return REFUSED if entries[0].only_refuses else OURS
    if not any(hasattr(cls, method) for method in METHODS):
        return NOTHING_TO_SCORE
    return STOCK if find_stock(object.__new__(cls)) else REFUSED


if __name__ == "__main__":
    prose = PAGE.read_text("utf-8").partition(MARK)[0]
    PAGE.write_text("\n".join([f"{prose}{MARK}\n", *sections()]), "utf-8")
