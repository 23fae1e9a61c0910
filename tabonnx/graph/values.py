"""Typed tensors that remember how they were made.

There is no graph object to add to. A file holds whatever its outputs lead back to, so a value
that nobody uses costs nothing, and two values made the same way are written once.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tabonnx.errors import ConversionError
from tabonnx.schema import FLOAT32, TEXT

if TYPE_CHECKING:
    from tabonnx.graph.sparse import Entries

IR_VERSION = 10
ML = "ai.onnx.ml"
OPSETS = {"": 21, ML: 5}
# Each runtime rounds these in its own way.
ROUNDED_FREELY = {
    "Cos",
    "Exp",
    "Gemm",
    "Log",
    "MatMul",
    "Pow",
    "ReduceSum",
    "Sin",
    "Softmax",
    "Tanh",
}

Shape = tuple[int | None, ...]


@dataclass(frozen=True, eq=False)
class Original:
    """How the original computes a value, where the graph's own nodes do not tell."""

    name: str
    operands: tuple[Value, ...] = ()


# The value is the original's to the last bit, whatever it is made from.
EXACT = Original("exact")


@dataclass(frozen=True, eq=False)
class Node:
    """An ONNX operator, or one that the builder resolves: Input, Constant, Rows or Inline."""

    op_type: str
    inputs: tuple[Value | None, ...]
    attributes: Mapping[str, Any]
    domain: str = ""
    n_outputs: int = 1
    original: Original | None = None

    @cached_property
    def key(self) -> bytes:
        digest = hashlib.sha256(f"{self.domain}.{self.op_type}/{self.n_outputs}".encode())
        for value in () if self.op_type == "Input" else self.inputs:
            digest.update(b"-" if value is None else value.key)
        for name, attribute in sorted(self.attributes.items()):
            digest.update(name.encode())
            digest.update(_bytes_of(attribute))
        if self.original:
            digest.update(self.original.name.encode())
            digest.update(b"".join(value.key for value in self.original.operands))
        return digest.digest()[:16]

    def write(self, proto: onnx.NodeProto, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        """In place, since a forest's node can be most of a model."""
        proto.MergeFrom(
            helper.make_node(self.op_type, inputs, outputs, outputs[0], domain=self.domain)
        )
        for name, attribute in sorted(self.attributes.items()):
            if name == "doc_string":
                proto.doc_string = attribute
            elif isinstance(attribute, Ints):
                entry = proto.attribute.add(name=name, type=onnx.AttributeProto.INTS)
                entry.ints.extend(attribute.array.tolist())
            elif isinstance(attribute, np.ndarray):
                proto.attribute.append(
                    helper.make_attribute(name, numpy_helper.from_array(attribute))
                )
            else:
                proto.attribute.append(helper.make_attribute(name, attribute))


@dataclass(frozen=True, eq=False)
class Ints:
    """A long list-of-integers attribute. A bare array is a tensor attribute."""

    array: np.ndarray


class Value:
    """One tensor of the graph. Its operators follow NumPy's broadcasting and promotion."""

    __array_ufunc__ = None  # so that `array * value` comes here

    # What is known about the numbers in it, which lets consumers take a shorter way.
    choices: tuple[Value | None, np.ndarray] | None = None  # it equals table[selector]
    levels: int | None = None  # it is a code in range(levels)
    indicates: tuple[Value, int] | None = None  # it is true where this code has this level
    replaces: tuple[Value, Any, Any] | None = None  # it is this value, with old put as new
    entries: Entries | None = None  # it is a matrix that is zero except for these
    features: Sequence[Value] = ()  # it comes from trees that read these columns
    parts: Sequence[Value] = ()  # it is a matrix that computes these columns at once
    # It is text, and this tells where it is one of some labels without making it, if it can.
    spelling: Callable[[Sequence[str]], Value | None] | None = None
    finite: bool = False
    zero_of: Value | None = None  # where this is zero, the original has that zero, sign and all
    # It is a quick way to nearly these numbers, which consumers that cannot bear rounding read.
    exact: Callable[[], Value] | None = None

    def __init__(self, node: Node, dtype: Any, shape: Shape, index: int = 0) -> None:
        self.node = node
        self.dtype = np.dtype(dtype)
        self.shape = shape
        self.index = index
        self.key = node.key + index.to_bytes(2)
        inputs = [value for value in node.inputs if value is not None]
        self.sources: frozenset[str] = _union([value.sources for value in inputs])
        # Float32 on the way here: in the original too (single), or only in the graph (rounded).
        self.single: bool = self.dtype == FLOAT32 or any(value.single for value in inputs)
        self.rounded: bool = any(value.rounded for value in inputs)
        self.approximate: bool = any(value.exact or value.approximate for value in inputs)
        # Its last digits may differ from the original's.
        self.inexact: bool = self.dtype.kind == "f" and (
            node.original is not EXACT
            if node.original
            else node.op_type in ROUNDED_FREELY or any(value.inexact for value in inputs)
        )

    @property
    def array(self) -> np.ndarray | None:
        """The content of a constant."""
        return self.node.attributes["value"] if self.node.op_type == "Constant" else None

    def operand(self, position: int) -> Value:
        value = self.node.inputs[position]
        assert value is not None
        return value

    def __repr__(self) -> str:
        return f"<{self.node.op_type} {self.dtype}{list(self.shape)}>"

    def __bool__(self) -> bool:
        raise TypeError("A graph value has no truth while converting; use `where`.")

    def astype(self, dtype: Any) -> Value:
        return _elementwise().cast(self, dtype)

    def __add__(self, other: Any) -> Value:
        return _elementwise().arithmetic("Add", self, other)

    def __radd__(self, other: Any) -> Value:
        return self + other

    def __sub__(self, other: Any) -> Value:
        return _elementwise().arithmetic("Sub", self, other)

    def __rsub__(self, other: Any) -> Value:
        return _elementwise().arithmetic("Sub", other, self)

    def __mul__(self, other: Any) -> Value:
        return _elementwise().arithmetic("Mul", self, other)

    def __rmul__(self, other: Any) -> Value:
        return self * other

    def __truediv__(self, other: Any) -> Value:
        return _elementwise().arithmetic("Div", self, other)

    def __rtruediv__(self, other: Any) -> Value:
        return _elementwise().arithmetic("Div", other, self)

    def __pow__(self, other: Any) -> Value:
        return _elementwise().arithmetic("Pow", self, other)

    def __rpow__(self, other: Any) -> Value:
        return _elementwise().arithmetic("Pow", other, self)

    def __matmul__(self, other: Any) -> Value:
        return op("MatMul", *_elementwise().promote(self, other))

    def __neg__(self) -> Value:
        return _elementwise().apply("Neg", self)

    def __abs__(self) -> Value:
        return _elementwise().apply("Abs", self)

    def __eq__(self, other: Any) -> Value:  # type: ignore[override]
        return _elementwise().compare("Equal", self, other)

    def __ne__(self, other: Any) -> Value:  # type: ignore[override]
        return ~(self == other)

    def __lt__(self, other: Any) -> Value:
        return _elementwise().compare("Less", self, other)

    def __le__(self, other: Any) -> Value:
        return _elementwise().compare("LessOrEqual", self, other)

    def __gt__(self, other: Any) -> Value:
        return _elementwise().compare("Greater", self, other)

    def __ge__(self, other: Any) -> Value:
        return _elementwise().compare("GreaterOrEqual", self, other)

    def __and__(self, other: Any) -> Value:
        return _elementwise().logical("And", self, other)

    def __or__(self, other: Any) -> Value:
        return _elementwise().logical("Or", self, other)

    def __xor__(self, other: Any) -> Value:
        return _elementwise().logical("Xor", self, other)

    def __invert__(self) -> Value:
        return _elementwise().apply("Not", self)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__


def constant(content: Any, dtype: Any = None) -> Value:
    array = np.asarray(content, dtype)
    if array.dtype.kind in "UT":
        array = np.asarray(content, TEXT)
    return Value(Node("Constant", (), {"value": array}), array.dtype, array.shape)


def as_value(operand: Any) -> Value:
    return operand if isinstance(operand, Value) else constant(operand)


def placeholder(name: str, dtype: Any, shape: Shape, *, otherwise: Value | None = None) -> Value:
    """An input. If the graph also needs the inputs of `otherwise`, that value is used instead."""
    attributes = {"name": name, "dtype": str(np.dtype(dtype)), "shape": shape}
    value = Value(Node("Input", (otherwise,), attributes), dtype, shape)
    value.sources = frozenset([name])
    return value


def row_count() -> Value:
    """`[N]`, the shape of a column."""
    return Value(Node("Rows", (), {}), np.int64, (1,))


def op(
    op_type: str,
    *inputs: Any,
    domain: str = "",
    dtype: Any = None,
    shape: Shape | None = None,
    **attributes: Any,
) -> Value:
    """Any ONNX operator with one output. Its type is inferred, except for the parts given."""
    node = _node(op_type, inputs, attributes, domain, 1)
    if dtype is None or shape is None:
        ((inferred_dtype, inferred_shape),) = _infer(node)
        dtype = inferred_dtype if dtype is None else dtype
        shape = inferred_shape if shape is None else shape
    if shape is None:
        raise ConversionError(f"the shape of {op_type}'s result is unknown; give `shape=`.")
    return Value(node, dtype, shape)


def ops(
    op_type: str, *inputs: Any, outputs: int, domain: str = "", **attributes: Any
) -> list[Value]:
    """Any ONNX operator with several outputs."""
    node = _node(op_type, inputs, attributes, domain, outputs)
    return [Value(node, dtype, shape or (), i) for i, (dtype, shape) in enumerate(_infer(node))]


def inline(
    graph: onnx.GraphProto, inputs: Sequence[Value], types: Sequence[tuple[Any, Shape]]
) -> list[Value]:
    """The outputs, of these types, of a graph that was made elsewhere at our opsets."""
    node = Node("Inline", tuple(inputs), {"graph": graph}, n_outputs=len(types))
    return [Value(node, dtype, shape, i) for i, (dtype, shape) in enumerate(types)]


def operands_of(value: Value) -> Iterable[Value | None]:
    return () if value.node.op_type == "Input" else value.node.inputs


def ancestry(
    roots: Iterable[Value], operands: Callable[[Value], Iterable[Value | None]] = operands_of
) -> Iterator[Value]:
    """`roots` and all that they are made from, each once and after its operands."""
    seen: set[bytes] = set()
    pending = [(value, False) for value in reversed(list(roots))]
    while pending:
        value, ready = pending.pop()
        if ready:
            yield value
        elif value.key not in seen:
            seen.add(value.key)
            pending.append((value, True))
            made_from = list(operands(value))
            pending += [(operand, False) for operand in made_from[::-1] if operand is not None]


def remade(value: Value, replacements: Mapping[bytes, Value]) -> Value:
    """The same operator, with other operands in place of those that have these keys."""
    originals = value.node.original.operands if value.node.original else ()
    if not any(
        old is not None and old.key in replacements for old in (*value.node.inputs, *originals)
    ):
        return value
    inputs = [None if old is None else replacements.get(old.key, old) for old in value.node.inputs]
    node = replace(value.node, inputs=tuple(inputs))
    if node.original and originals:
        operands = tuple(replacements.get(old.key, old) for old in originals)
        node = replace(node, original=replace(node.original, operands=operands))
    result = Value(node, value.dtype, value.shape, value.index)
    result.single |= value.single
    return result


def with_replaced(value: Value, replacements: Mapping[bytes, Value]) -> Value:
    """`remade`, all the way down."""
    redone = dict(replacements)
    for old in ancestry([value], lambda v: () if v.key in replacements else operands_of(v)):
        if old.key not in redone and (new := remade(old, redone)) is not old:
            redone[old.key] = new
    return redone.get(value.key, value)


def standing_for(value: Value, original: Original) -> Value:
    """The same nodes, noted as the graph's way to what the original computes."""
    if value.choices or value.node.op_type in ("Input", "Constant"):
        return value
    noted = copy(value)
    noted.node = replace(value.node, original=original)
    noted.key = noted.node.key + value.index.to_bytes(2)
    noted.inexact = value.dtype.kind == "f" and original is not EXACT
    return noted


def reordered(value: Value) -> Value:
    """Noted as what the original reaches by other operations, and so rounds otherwise."""
    return standing_for(value, Original("reordered"))


def exactly(value: Value) -> Value:
    """`value` without the shortcuts that change its last digits, as a threshold needs it."""
    redone: dict[bytes, Value] = {}
    for old in ancestry([value], lambda v: v.node.inputs if v.approximate and not v.exact else ()):
        if old.exact or old.approximate:
            redone[old.key] = old.exact() if old.exact else remade(old, redone)
    return redone.get(value.key, value)


def element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _node(
    op_type: str, inputs: Sequence[Any], attributes: dict[str, Any], domain: str, outputs: int
) -> Node:
    values = tuple(None if operand is None else as_value(operand) for operand in inputs)
    return Node(op_type, values, attributes, domain, outputs)


def _infer(node: Node) -> list[tuple[np.dtype, Shape | None]]:
    names = ["" if value is None else f"in{i}" for i, value in enumerate(node.inputs)]
    given = {name: value for name, value in zip(names, node.inputs) if value is not None}
    types = {
        name: helper.make_tensor_type_proto(element_type(value.dtype), value.shape)
        for name, value in given.items()
    }
    shape_data = {
        name: numpy_helper.from_array(value.array)
        for name, value in given.items()
        if value.array is not None and value.array.size <= 16
    }
    outputs = [f"out{i}" for i in range(node.n_outputs)]
    proto = onnx.NodeProto()
    node.write(proto, names, outputs)
    try:
        inferred = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(node.op_type, OPSETS[node.domain], node.domain),
            proto,
            types,
            shape_data,
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        )
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise ConversionError(f"{node.op_type} does not take {node.inputs}: {error}") from error
    return [dtype_and_shape(inferred[name].tensor_type) for name in outputs]


def dtype_and_shape(tensor: onnx.TypeProto.Tensor) -> tuple[np.dtype, Shape | None]:
    shape = tuple(d.dim_value if d.HasField("dim_value") else None for d in tensor.shape.dim)
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return dtype, shape if tensor.HasField("shape") else None


def _bytes_of(attribute: Any) -> bytes:
    if isinstance(attribute, Ints):
        attribute = attribute.array
    if isinstance(attribute, np.ndarray):
        content = (
            repr(attribute.tolist()).encode() if attribute.dtype == TEXT else attribute.tobytes()
        )
        return f"{attribute.dtype.str}{attribute.shape}".encode() + content
    if isinstance(attribute, onnx.GraphProto | onnx.TensorProto):
        return attribute.SerializeToString()
    return repr(attribute).encode()


def _union(sets: list[frozenset[str]]) -> frozenset[str]:
    filled = [members for members in sets if members]
    return filled[0] if len(filled) == 1 else frozenset().union(*filled)


@cache
def _elementwise() -> Any:
    """The module behind the operators of `Value`, which in turn builds on this one."""
    from tabonnx.graph import elementwise

    return elementwise
