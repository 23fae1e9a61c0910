"""Arithmetic on decimals, which a file does in float64.

That is close enough for a smooth result. But 19.99 * 100 is just short of 1999 there, so nothing
that has an edge may follow.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from tabonnx.errors import ConversionError
from tabonnx.graph import Value
from tabonnx.graph.values import ancestry

_EDGES = {"Floor", "Ceil", "Round", "Mod", "Sign", "LabelEncoder", "TreeEnsemble"}
_EDGES |= {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}


def require_smooth_after(results: Iterable[Value], computed: Mapping[bytes, str]) -> None:
    """`computed` has the place in the code of each value that the original holds as a decimal."""
    places: dict[bytes, str] = {}
    for value in ancestry(results) if computed else ():
        operands = [v.key for v in value.node.inputs if v is not None]
        place = next((places[key] for key in operands if key in places), None)
        is_cut = value.node.op_type == "Cast" and value.dtype.kind != "f"
        if place is not None and (is_cut or value.node.op_type in _EDGES):
            raise ConversionError(
                f"{place}it computes with decimals, and a comparison, a rounding or a tree would "
                "show that a file computes with floats. First cast it with `.astype(float)`."
            )
        place = computed.get(value.key) if place is None else place
        if place is not None and value.dtype.kind == "f":
            places[value.key] = place
