"""Turns an elementwise op into an expression of the functions that kernels have."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd_mini.compiler.passes.ir import Apply, Expression, rearranged
from autograd_mini.compiler.passes.strides import View, broadcasting, scalar
from autograd_mini.core.arrays import Shape
from autograd_mini.core.operators import REGISTRY
from autograd_mini.ops.primitives import elementwise, indexing
from autograd_mini.tracing.program import Instruction

BOOL = np.dtype(bool)
COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
VECTOR_MATH = (
    np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.sin, np.cos, np.tan, np.sinh,
    np.cosh, np.tanh, np.arcsin, np.arccos, np.arctan, np.arctan2, np.arcsinh, np.arccosh,
    np.arctanh, np.logaddexp,
)  # fmt: skip
# These take one call of the C library for each element.
SCALAR_MATH = (np.power, np.cbrt, np.hypot, np.fmod, np.remainder, np.floor_divide)
# The kinds of dtype for which the back end has a function of that ufunc's name.
KERNELS: dict[np.ufunc, str] = {
    **dict.fromkeys((np.add, np.subtract, np.multiply, np.negative, np.maximum, np.minimum), "fiu"),
    **dict.fromkeys((np.divide, np.sqrt, np.copysign, np.floor, np.ceil, np.trunc, np.rint), "f"),
    **dict.fromkeys((*VECTOR_MATH, *SCALAR_MATH), "f"),
    **dict.fromkeys((np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert), "iub"),
    **dict.fromkeys((np.left_shift, np.right_shift), "iu"),
    **dict.fromkeys((np.absolute, np.remainder, np.floor_divide), "fiu"),
    **dict.fromkeys(COMPARISONS, "fiub"),
}
COSTLY = {ufunc.__name__ for ufunc in (np.divide, np.sqrt, *VECTOR_MATH, *SCALAR_MATH)}
PREDICATES = {ufunc.__name__ for ufunc in COMPARISONS}
AS_BITWISE: dict[np.ufunc, str] = {
    np.logical_and: "bitwise_and", np.logical_or: "bitwise_or", np.logical_xor: "bitwise_xor",
    np.logical_not: "invert",
}  # fmt: skip
ON_BOOLEANS: dict[np.ufunc, np.ufunc] = {np.add: np.logical_or, np.maximum: np.logical_or}
ON_BOOLEANS |= {np.multiply: np.logical_and, np.minimum: np.logical_and}
MOST_FACTORS = 32  # of a power that is done by multiplying
MOST_SCALAR_CALLS = 512  # of pow or cbrt; NumPy has vector code for longer arrays


def broadcast(x: Expression, shape: Shape) -> Expression:
    return x if x.shape == shape else rearranged(x, broadcasting(shape))


def cast(x: Any, dtype: Any, shape: Shape) -> Expression:
    """An expression or a Python number, in the given dtype and shape."""
    dtype = np.dtype(dtype)
    if isinstance(x, int | float):
        return View(scalar(np.array(x, dtype).tobytes(), dtype), shape, (0,) * len(shape))
    if x.dtype.kind == "f" and dtype.kind in "iu":
        # What does not fit gives another integer on each processor, so NumPy has to say which.
        info = np.iinfo(dtype)
        x = call("check_cast", x, float(info.min) - 1, float(info.max) + 1)
    return broadcast(x if x.dtype == dtype else Apply("astype", (x,), dtype), shape)


def call(name: str, first: Expression, *rest: Any) -> Apply:
    operands = (first, *[cast(x, first.dtype, first.shape) for x in rest])
    return Apply(name, operands, BOOL if name in PREDICATES else first.dtype)


def where(condition: Expression, x: Any, y: Any, dtype: np.dtype[Any]) -> Apply:
    branches = (cast(branch, dtype, condition.shape) for branch in (x, y))
    return Apply("where", (condition, *branches), dtype)


def translate(step: Instruction, inputs: Sequence[Any]) -> Expression | None:
    """The expression for an elementwise op, or None if kernels cannot compute it."""
    shape, dtype, ufunc = step.out.shape, step.out.dtype, step.op.forward
    if step.op in SPECIAL:
        return SPECIAL[step.op](shape, dtype, *inputs, **step.params)
    if not isinstance(ufunc, np.ufunc) or REGISTRY.get(ufunc) is not step.op:
        return None
    if dtype == BOOL and (logical := AS_BITWISE.get(ON_BOOLEANS.get(ufunc, ufunc))):
        return call(logical, *(cast(x, BOOL, shape) for x in inputs))
    given = [BOOL if type(x) is bool else getattr(x, "dtype", type(x)) for x in inputs]
    *wanted, _ = ufunc.resolve_dtypes((*given, None))
    if wanted[0] != wanted[-1] or wanted[0] == np.float16:
        return None
    return translate_ufunc(ufunc, cast(inputs[0], wanted[0], shape), *inputs[1:])


def chain(shape: Shape, dtype: Any, grad: Any, slope: Any, either: bool = False) -> Any:
    if dtype.kind != "f":
        return None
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


def clip(shape: Shape, dtype: Any, x: Any, low: Any, high: Any) -> Expression | None:
    return (
        None
        if dtype == BOOL
        else call("minimum", call("maximum", cast(x, dtype, shape), low), high)
    )


def check_range(shape: Shape, dtype: Any, x: Any, size: int, what: str) -> Expression:
    return cast(call("check_range", cast(x, np.int64, shape), size), dtype, shape)


SPECIAL: dict[Any, Callable[..., Expression | None]] = {
    elementwise.cast: lambda shape, kind, x, dtype: cast(x, dtype, shape),
    elementwise.where: lambda shape, dtype, test, x, y: where(cast(test, BOOL, shape), x, y, dtype),
    elementwise.clip: clip,
    elementwise.chain: chain,
    indexing.check_range: check_range,
}


def power(x: Expression, exponent: int) -> Expression:
    if exponent < 0:
        return power(call("divide", cast(1, x.dtype, x.shape), x), -exponent)
    if exponent < 2:
        return x if exponent else cast(1, x.dtype, x.shape)
    half = power(x, exponent // 2)
    square = call("multiply", half, half)
    return call("multiply", square, x) if exponent % 2 else square


def translate_ufunc(ufunc: np.ufunc, x: Expression, *rest: Any) -> Expression | None:
    kind, number = x.dtype.kind, rest[0] if rest and type(rest[0]) in (int, float) else None
    if ufunc is np.power and number in range(-MOST_FACTORS * (kind == "f"), MOST_FACTORS + 1):
        return power(x, int(number))  # type: ignore[arg-type]
    if ufunc is np.power and number == 0.5:  # as NumPy does
        return call("sqrt", x)
    if ufunc in (np.power, np.cbrt) and math.prod(x.shape) > MOST_SCALAR_CALLS:
        return None
    if kind in KERNELS.get(ufunc, ""):
        return call(ufunc.__name__, x, *rest)
    if ufunc in (np.positive, np.conjugate) or (
        ufunc in (np.floor, np.ceil, np.trunc) and kind != "f"
    ):
        return x
    if kind == "b":
        return None
    if ufunc is np.square:
        return power(x, 2)
    if ufunc is np.sign:
        rest_of_it = where(call("less", x, 0), -1 * (kind != "u"), call("add", x, 0), x.dtype)
        return where(call("greater", x, 0), 1, rest_of_it, x.dtype)
    if ufunc is np.isnan:
        return call("not_equal", x, x)
    if kind != "f":
        return None
    if ufunc is np.reciprocal:
        return power(x, -1)
    if ufunc in (np.isinf, np.isfinite):
        return call("equal" if ufunc is np.isinf else "less", call("absolute", x), math.inf)
    return None
