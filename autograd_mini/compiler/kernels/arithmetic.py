"""Arithmetic, comparisons, casts and reductions on vectors, with NumPy's names and results."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from autograd_mini.compiler.kernels.vectors import BOOL, DTYPES, Lanes, Vector, define, lanewise


def maximum(x: Lanes, y: Lanes) -> Lanes:
    return ((x > y) | x.differs(x)).select(x, y)  # NaN wins, from either side


def minimum(x: Lanes, y: Lanes) -> Lanes:
    return ((x < y) | x.differs(x)).select(x, y)


def cast(x: Lanes, dtype: np.dtype[Any]) -> Lanes:
    signed, wider = x.dtype.kind == "i", dtype.itemsize > x.dtype.itemsize or x.dtype == BOOL
    if dtype == BOOL:
        return x.differs(0)
    if x.dtype.kind != "f" and dtype.kind == "f":
        return x.convert("sitofp" if signed else "uitofp", dtype)
    if x.dtype.kind != "f":
        return x.convert(("sext" if signed else "zext") if wider else "trunc", dtype)
    if dtype.kind == "f":
        return x.convert("fpext" if wider else "fptrunc", dtype)
    # LLVM leaves a float that does not fit undefined; x86, and so NumPy, gives the least integer.
    via = np.iinfo(np.int64 if dtype.itemsize == 8 or dtype == np.uint32 else np.int32)
    fits = x.llvm("fabs") < -float(via.min)
    return cast(fits.select(x.convert("fptosi", via.dtype), via.min), dtype)


def out_of_range(index: Lanes, size: Lanes) -> Lanes:
    return (index < 0) | (index >= size)


def wrapped(index: Lanes, size: Lanes) -> Lanes:
    return (index < 0).select(index + size, index)


def add_check(name: str, prepare: Callable[[Lanes, Lanes], Lanes]) -> None:
    """A bad index is reported, and becomes 0, so that nothing is read out of bounds."""
    lanewise(f"fails_{name}", 2, lambda i, size: out_of_range(prepare(i, size), size), BOOL)
    lanewise(name, 2, lambda i, n: out_of_range(prepare(i, n), n).select(0, prepare(i, n)))


def any_lane(builder: Any, flags: Lanes, live: Lanes) -> Any:
    bits = builder.bitcast((flags.spread(live.width) & live).value, ir.IntType(live.width))
    return builder.zext(builder.icmp_unsigned("!=", bits, bits.type(0)), ir.IntType(64))


def add_reduction(name: str, combine: Callable[[Lanes, Lanes], Lanes], end: str | None) -> None:
    def neutral(builder: Any, dtype: np.dtype[Any], live: Lanes) -> Lanes:
        if end and dtype.kind == "f":
            return live.constant(np.inf if end == "max" else -np.inf, dtype)
        return live.constant(getattr(np.iinfo(dtype), end) if end else 0, dtype)

    def across(builder: Any, x: Lanes) -> Lanes:
        while x.width > 1:
            half = x.width // 2
            x = combine(x.shuffle(range(half)), x.shuffle(range(half, x.width)))
        return x

    lanewise(name, 2, combine)
    define(
        f"neutral_{name}", 2, lambda t, live: Vector(np.dtype(str(t.dtype)), live.width), neutral
    )
    define(f"across_{name}", 1, lambda x: Vector(x.dtype, 1), across)


add_reduction("add", operator.add, None)
add_reduction("maximum", maximum, "min")
add_reduction("minimum", minimum, "max")
add_check("check_range", lambda index, size: index)
add_check("check_index", wrapped)
define("any_lane", 2, lambda flags, live: types.int64, any_lane)

for name, function in {
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "right_shift": operator.rshift,
    "power": lambda x, y: x.llvm("pow", y),
}.items():
    lanewise(name, 2, function)
for name, function in {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": Lanes.equals,
    "not_equal": Lanes.differs,
}.items():
    lanewise(name, 2, function, BOOL)
for name in ("sqrt", "floor", "ceil", "trunc", "rint", "absolute"):
    lanewise(name, 1, operator.methodcaller("llvm", name.replace("absolute", "fabs")))
for name in DTYPES:
    lanewise(f"to_{name}", 1, partial(cast, dtype=np.dtype(name)), name)
lanewise("negative", 1, operator.neg)
lanewise("invert", 1, operator.invert)
lanewise("where", 3, Lanes.select)
lanewise("fma", 3, lambda x, y, z: x.llvm("fmuladd", y, z))
