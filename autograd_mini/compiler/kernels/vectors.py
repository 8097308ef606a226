"""A Numba type for SIMD vectors, and a way to write functions on it as plain arithmetic.

Numba alone vectorizes a loop only if it can prove that its arrays lie apart, and never one that
calls `exp`. With explicit vectors every loop is vectorized, to its last element.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

DTYPES = ["bool", "float32", "float64", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))]
VOCABULARY: dict[str, Any] = {
    name: getattr(types, name.replace("bool", "boolean")) for name in DTYPES
}
BOOL, INDEX = np.dtype(bool), np.dtype(np.int64)


def element(dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "f":
        return ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    return ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)


def mangled(kind: Any) -> str:
    return f"v{kind.count}{kind.element.intrinsic_name}"


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: np.dtype[Any], width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"{dtype}x{width}")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(element(kind.dtype), kind.width))


def arithmetic(for_floats: str, for_integers: str) -> Callable[[Lanes, Any], Lanes]:
    def operate(self: Lanes, other: Any) -> Lanes:
        emit = getattr(self.builder, for_floats if self.dtype.kind == "f" else for_integers)
        return self.like(emit(self.value, self.lift(other).value))

    return operate


def comparison(symbol: str) -> Callable[[Lanes, Any], Lanes]:
    def compare(self: Lanes, other: Any) -> Lanes:
        floats = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
        method = {"f": floats, "i": "icmp_signed"}.get(self.dtype.kind, "icmp_unsigned")
        emit = getattr(self.builder, method)
        return self.like(emit(symbol, self.value, self.lift(other).value), BOOL)

    return compare


class Lanes:
    """A vector during code generation. Its operators emit LLVM instructions."""

    def __init__(self, builder: Any, value: Any, dtype: np.dtype[Any]) -> None:
        self.builder, self.value, self.dtype, self.width = builder, value, dtype, value.type.count

    def like(self, value: Any, dtype: Any = None) -> Lanes:
        return Lanes(self.builder, value, np.dtype(dtype or self.dtype))

    def type_for(self, dtype: Any) -> Any:
        return ir.VectorType(element(np.dtype(dtype)), self.width)

    def constant(self, numbers: Any, dtype: Any = None) -> Lanes:
        listed = np.broadcast_to(np.asarray(numbers, dtype or self.dtype), self.width).tolist()
        return self.like(ir.Constant(self.type_for(dtype or self.dtype), listed), dtype)

    def lift(self, other: Any) -> Lanes:
        return other if isinstance(other, Lanes) else self.constant(other)

    def shuffle(self, positions: Any, other: Lanes | None = None) -> Lanes:
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(positions)), list(positions))
        return self.like(self.builder.shuffle_vector(self.value, (other or self).value, mask))

    def spread(self, width: int) -> Lanes:
        """A vector of one lane stands for that value in every lane."""
        return self if self.width == width else self.shuffle([0] * width)

    def convert(self, instruction: str, dtype: Any) -> Lanes:
        return self.like(
            getattr(self.builder, instruction)(self.value, self.type_for(dtype)), dtype
        )

    def llvm(self, name: str, *others: Any) -> Lanes:
        values = [self.value, *(self.lift(other).value for other in others)]
        kind = self.value.type
        return self.like(call_llvm(self.builder, f"{name}.{mangled(kind)}", kind, values))

    def select(self, chosen: Any, otherwise: Any) -> Lanes:
        model = chosen if isinstance(chosen, Lanes) else otherwise
        values = (model.lift(branch).value for branch in (chosen, otherwise))
        return self.like(self.builder.select(self.value, *values), model.dtype)

    def __neg__(self) -> Lanes:
        return self * -1 if self.dtype.kind == "f" else self.constant(0) - self

    def __invert__(self) -> Lanes:
        return self ^ self.constant(~np.zeros((), self.dtype))

    def __rshift__(self, other: Any) -> Lanes:
        emit = self.builder.ashr if self.dtype.kind == "i" else self.builder.lshr
        return self.like(emit(self.value, self.lift(other).value))

    __add__, __sub__ = arithmetic("fadd", "add"), arithmetic("fsub", "sub")
    __mul__, __truediv__ = arithmetic("fmul", "mul"), arithmetic("fdiv", "")
    __and__, __or__ = arithmetic("", "and_"), arithmetic("", "or_")
    __xor__, __lshift__ = arithmetic("", "xor"), arithmetic("", "shl")
    __lt__, __le__ = comparison("<"), comparison("<=")
    __gt__, __ge__ = comparison(">"), comparison(">=")
    equals, differs = comparison("=="), comparison("!=")


def call_llvm(builder: Any, name: str, returns: Any, values: list[Any]) -> Any:
    signature = ir.FunctionType(returns, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, values)


def define(name: str, arity: int, returns: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    """Add a function to the vocabulary.

    `returns` maps the arguments' types to the result's. `emit` gets the builder and the
    arguments: vectors as Lanes, pointers as (value, dtype), and integers as they are.
    """

    def unpack(builder: Any, value: Any, kind: Any) -> Any:
        if isinstance(kind, Vector):
            return Lanes(builder, value, kind.dtype)
        if isinstance(kind, types.CPointer):
            return value, np.dtype(str(kind.dtype))
        return np.dtype(str(kind.dtype)) if isinstance(kind, types.NumberClass) else value

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        result = emit(builder, *(unpack(builder, value, kind) for value, kind in pairs))
        if result is None:
            return context.get_dummy_value()
        return result.value if isinstance(result, Lanes) else result

    def typed(*kinds: Any) -> Any:
        return returns(*kinds)(*map(types.unliteral, kinds)), generate

    # Numba reads an intrinsic's number of arguments from its signature.
    parameters = ", ".join("abcde"[:arity])
    signed = eval(f"lambda context, {parameters}: typed({parameters})", {"typed": typed})
    signed.__name__ = name
    VOCABULARY[name] = intrinsic(signed)
    return VOCABULARY[name]


def lanewise(name: str, arity: int, function: Callable[..., Lanes], dtype: Any = None) -> None:
    """Add a function of vectors. Its result has `dtype`, or else that of its last argument."""

    def returns(*kinds: Vector) -> Vector:
        return Vector(np.dtype(dtype or kinds[-1].dtype), max(kind.width for kind in kinds))

    def emit(builder: Any, *vectors: Lanes) -> Lanes:
        width = max(vector.width for vector in vectors)
        return function(*(vector.spread(width) for vector in vectors))

    define(name, arity, returns, emit)
