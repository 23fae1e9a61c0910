"""The result of `inspect`, as data, as text and as HTML."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from tabonnx import display

Shape = list[int | str | None]  # a dynamic dimension is its name, or None if it has none

_LONGEST_CELL = 120


@dataclass(frozen=True)
class Port:
    name: str
    role: str  # input, output or intermediate
    dtype: str  # such as float32, or sequence<map<int64, float32>>
    shape: Shape | None  # None where even the rank is unknown


@dataclass(frozen=True)
class Parameter:
    """An initializer, or an attribute of a node that holds a tensor or a list of weights."""

    name: str
    dtype: str
    shape: Shape
    bytes: int
    location: str | None = None  # the file that holds it, where the data is external
    values: np.ndarray | None = None


@dataclass(frozen=True, repr=False)
class Inspection:
    ports: list[Port]
    operators: dict[str, int]  # of the graph, its subgraphs and its local functions
    functions: dict[str, int]  # local ones, with the number of nodes in each
    parameters: list[Parameter]
    opsets: dict[str, int]
    metadata: dict[str, str]
    ir_version: int
    producer: str
    problem: str | None  # what the checker objects to

    @property
    def inputs(self) -> list[Port]:
        return [port for port in self.ports if port.role == "input"]

    @property
    def outputs(self) -> list[Port]:
        return [port for port in self.ports if port.role == "output"]

    @property
    def valid(self) -> bool:
        return self.problem is None

    def to_dict(self) -> dict[str, Any]:
        """Only what JSON holds."""
        parameters = [
            vars(p) | {"values": None if p.values is None else _plain(p.values.tolist())}
            for p in self.parameters
        ]
        content = asdict(replace(self, parameters=[]))
        return {**content, "parameters": parameters, "valid": self.valid}

    def __repr__(self) -> str:
        tables = [
            f"{title}\n{display.text_table(header, rows)}"
            for title, header, rows in self._tables()
            if rows
        ]
        return "\n\n".join([*tables, "\n".join(map(display.printable, self._closing()))])

    def _repr_html_(self) -> str:
        tables = [
            display.table(
                title,
                header,
                [[*map(display.printable, r[: len(header)])] for r in rows],
                folded=i > 0,
            )
            for i, (title, header, rows) in enumerate(self._tables())
        ]
        return "".join(tables) + display.paragraph("\n".join(self._closing()))

    def _tables(self) -> Iterator[tuple[str, list[str], list[Any]]]:
        ports = [[p.name, p.role, p.dtype, _shape(p.shape)] for p in self.ports]
        yield "Inputs and outputs", ["name", "role", "dtype", "shape"], ports
        yield "Operators", ["operator", "count"], list(self.operators.items())
        yield "Local functions", ["function", "nodes"], list(self.functions.items())
        header = ["name", "dtype", "shape", "bytes"]
        rows = [[p.name, p.dtype, _shape(p.shape), p.bytes] for p in self.parameters]
        extras: dict[str, list[Any]] = {
            "external file": [p.location for p in self.parameters],
            "values": [_values(p.values) for p in self.parameters],
        }
        for name, cells in extras.items():
            if any(cells):
                header.append(name)
                rows = [[*row, cell] for row, cell in zip(rows, cells)]
        yield f"Parameters ({sum(p.bytes for p in self.parameters):,} bytes)", header, rows
        yield "Opsets", ["domain", "version"], list(self.opsets.items())
        yield "Metadata", ["key", "value"], [[k, _cut(v)] for k, v in self.metadata.items()]

    def _closing(self) -> list[str]:
        return [
            f"IR version {self.ir_version}, written by {self.producer or 'an unnamed producer'}.",
            "Checker: valid." if self.valid else f"Checker: not valid. {self.problem}",
        ]


def _shape(shape: Shape | None) -> str:
    return "" if shape is None else f"[{', '.join('?' if n is None else str(n) for n in shape)}]"


def _values(values: np.ndarray | None) -> str:
    if values is None:
        return ""
    text = np.array2string(values, sys.maxsize, separator=", ", threshold=24)
    return " ".join(part.strip() for part in text.splitlines())


def _cut(text: str) -> str:
    if len(text) <= _LONGEST_CELL:
        return text
    return f"{text[:_LONGEST_CELL]}... ({len(text):,} characters)"


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if isinstance(value, int | str) else str(value)
