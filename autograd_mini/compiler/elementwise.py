"""Turns an elementwise op into an expression of the functions that kernels have."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd_mini.compiler.program import Instruction
from autograd_mini.compiler.statements import Apply, Expression, constant, rearranged

BOOL = np.dtype(bool)
COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
# The kinds of dtype for which `kernels/` has each function.
KERNEL_FUNCTIONS = {
    **dict.fromkeys(("add", "subtract", "multiply", "negative", "maximum", "minimum"), "fiu"),
    **dict.fromkeys(("divide", "sqrt", "absolute", "floor", "ceil", "trunc", "rint"), "f"),
    **dict.fromkeys(("exp", "expm1", "log", "log1p", "tanh"), "f"),
    **dict.fromkeys(("bitwise_and", "bitwise_or", "bitwise_xor", "invert"), "iub"),
    **dict.fromkeys(COMPARISONS, "fiub"),
}
COSTLY = {"divide", "sqrt", "exp", "expm1", "log", "log1p", "tanh", "power"}
LOGICAL = {f"logical_{name}": f"bitwise_{name}" for name in ("and", "or", "xor")} | {
    "logical_not": "invert"
}


def broadcast(x: Expression, shape: tuple[int, ...]) -> Expression:
    return x if x.shape == shape else rearranged(x, lambda array: np.broadcast_to(array, shape))


def cast(x: Any, dtype: Any, shape: tuple[int, ...]) -> Expression:
    """An expression or a Python number, in the given dtype and shape."""
    if isinstance(x, int | float):
        return broadcast(constant(np.array(x, dtype)), shape)
    return broadcast(x if x.dtype == dtype else Apply("astype", (x,), np.dtype(dtype)), shape)


def call(name: str, first: Expression, *rest: Any) -> Apply:
    operands = (first, *(cast(x, first.dtype, first.shape) for x in rest))
    return Apply(name, operands, BOOL if name in COMPARISONS else first.dtype)


def where(condition: Expression, x: Any, y: Any, dtype: np.dtype[Any]) -> Apply:
    branches = (cast(branch, dtype, condition.shape) for branch in (x, y))
    return Apply("where", (condition, *branches), dtype)


def translate(instruction: Instruction, inputs: Sequence[Any]) -> Expression | None:
    """The expression for an elementwise op, or None if kernels cannot compute it."""
    name, params = instruction.op.name, instruction.params
    shape, dtype = instruction.out.shape, instruction.out.dtype
    if name == "astype":
        return cast(inputs[0], dtype, shape)
    if name == "where":
        return where(cast(inputs[0], BOOL, shape), inputs[1], inputs[2], dtype)
    if name == "check_range":
        return cast(call(name, cast(inputs[0], np.int64, shape), params["size"]), dtype, shape)
    if name in LOGICAL:
        return call(LOGICAL[name], *(cast(x, BOOL, shape) for x in inputs))
    if name == "clip" and dtype != BOOL:
        return call("minimum", call("maximum", cast(inputs[0], dtype, shape), inputs[1]), inputs[2])
    if name == "chain" and dtype.kind == "f":
        return chain(inputs[0], inputs[1], dtype, shape, **params)
    if not isinstance(ufunc := instruction.op.forward, np.ufunc):
        return None
    given = (BOOL if type(x) is bool else getattr(x, "dtype", type(x)) for x in inputs)
    *wanted, _ = ufunc.resolve_dtypes((*given, None))
    if len(set(wanted)) > 1 or wanted[0] == np.float16:
        return None
    return translate_ufunc(name, cast(inputs[0], wanted[0], shape), *inputs[1:])


def chain(grad: Any, slope: Any, dtype: Any, shape: Any, either: bool = False) -> Expression:
    if getattr(grad, "dtype", None) == BOOL and not either:
        return where(broadcast(grad, shape), slope, 0, dtype)
    grad = cast(grad, dtype, shape)
    product = call("multiply", grad, slope)
    if isinstance(slope, int | float) and math.isfinite(slope) and not either:
        return product
    zero = call("equal", grad, 0)
    if either:
        zero = call("bitwise_or", zero, call("equal", cast(slope, dtype, shape), 0))
    return where(zero, 0, product, dtype)


def translate_ufunc(name: str, x: Expression, *rest: Any) -> Expression | None:
    kind, number = x.dtype.kind, rest[0] if rest and type(rest[0]) in (int, float) else None
    if kind in KERNEL_FUNCTIONS.get(name, ""):
        return call(name, x, *rest)
    if name == "right_shift" and kind == "u" and number in range(8 * x.dtype.itemsize):
        return call(name, x, number)
    if name == "positive":
        return x
    if name == "square":
        return translate_ufunc("multiply", x, x)
    if kind != "f":
        return None
    if name == "power" and number in (1, 2, 3, 4):
        return x if number == 1 else call("multiply", x, translate_ufunc(name, x, number - 1))
    if name == "power":  # one call of libm for each element, which NumPy beats on arrays
        return call(name, x, *rest) if math.prod(x.shape) == 1 else None
    if name == "reciprocal":
        return call("divide", cast(1, x.dtype, x.shape), x)
    if name == "sign":
        return where(call("greater", x, 0), 1, where(call("less", x, 0), -1, x, x.dtype), x.dtype)
    if name == "isnan":
        return call("not_equal", x, x)
    if name in ("isinf", "isfinite"):
        return call("equal" if name == "isinf" else "less", call("absolute", x), math.inf)
    return None
