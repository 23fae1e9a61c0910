"""How the kernels are compiled and cached, and how they address memory."""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import njit, typeof, types
from numba.core import cgutils
from numba.extending import intrinsic

# Inside a kernel, the address of an array's element. Indexing it skips NumPy's test for a negative
# index, which costs as much as the work itself in these loops.
Pointer = Any

CACHE_LINE = 64

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_SOURCE_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))

# Callers allocate all memory, so nothing needs reference counts.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile on first use, to run without the GIL; keep the code on disk where that is allowed."""
    # Numba names the cache after the function and notices edits to its file alone, not to helpers.
    function.__qualname__ += f"_{_SOURCE_CHECKSUM:08x}"
    compiled = njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable
        compiled.enable_caching()
    return compiled


class Bound:
    """A kernel with its tables, for arrays that are of the same types and layouts in every call.

    Numba would work out the types each time, which takes as long as scoring a few rows.
    """

    def __init__(self, compiled: Any, *tables: Any) -> None:
        self._compiled = compiled
        self._tables = tables
        self._entry: Any = None

    def __call__(self, *arrays: Any) -> None:
        if self._entry is None:
            self._entry = self._compiled.compile(tuple(map(typeof, (*self._tables, *arrays))))
        self._entry(*self._tables, *arrays)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return njit(**options)(function)


def instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`, typed as the function that kernels call and not as its definition."""
    return intrinsic(definition)


def repeated(builder: Any, scalar: Any, count: int) -> Any:
    """Inside an instruction, a vector with this value in every lane."""
    first = builder.insert_element(
        ir.VectorType(scalar.type, count)(None), scalar, cgutils.int32_t(0)
    )
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, count)(None))


@instruction
def address(_: Any, memory: Any, index: Any) -> Any:
    """The `Pointer` to element `index` of a C-contiguous array, or that far past a `Pointer`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = args[0]
        if isinstance(memory, types.Array):
            start = context.make_array(memory)(context, builder, start).data
        return builder.gep(start, [args[1]])

    return types.CPointer(memory.dtype)(memory, types.intp), emit


@instruction
def smaller(_: Any, first: Any, second: Any) -> Any:
    """`min` of two integers, which Numba would compile as a function of its own."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.icmp_signed("<", *args), *args)

    return types.intp(types.intp, types.intp), emit


@instruction
def prefetch(_: Any, memory: Any) -> Any:
    """Start to read the cache line at a `Pointer`, which need not be valid."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        line = builder.bitcast(args[0], cgutils.voidptr_t)
        for_reading, keep_near, is_data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        arguments = [line, for_reading, keep_near, is_data]
        function_type = ir.FunctionType(ir.VoidType(), [value.type for value in arguments])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, arguments)

    return types.void(memory), emit
