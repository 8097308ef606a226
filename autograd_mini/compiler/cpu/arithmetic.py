"""Arithmetic, comparisons, casts and reductions on vectors, with NumPy's names and results."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from autograd_mini.compiler.cpu.vectors import (
    BOOL,
    CODE,
    INDEX,
    NAMES,
    VOCABULARY,
    Lanes,
    any_of,
    as_bits,
    as_lanes,
    constant,
    word,
)


@word
def maximum(x: Lanes, y: Lanes) -> Lanes:
    return ((x > y) | (x != x)).select(x, y)  # NaN wins, from either side


@word
def minimum(x: Lanes, y: Lanes) -> Lanes:
    return ((x < y) | (x != x)).select(x, y)


def cast(x: Lanes, dtype: np.dtype[Any]) -> Lanes:
    signed, wider = x.dtype.kind == "i", dtype.itemsize > x.dtype.itemsize or x.dtype == BOOL
    if dtype == x.dtype or dtype == BOOL:
        return x if dtype == x.dtype else x != 0
    if dtype.kind == "f" and x.dtype.kind == "f":
        return x.convert("fpext" if wider else "fptrunc", dtype)
    if dtype.kind == "f":
        return x.convert("sitofp" if signed else "uitofp", dtype)
    if x.dtype.kind == "f":
        return x.convert("fptosi" if dtype.kind == "i" else "fptoui", dtype)
    if not wider and dtype.itemsize == x.dtype.itemsize:
        return Lanes(x.text, dtype, x.width)
    return x.convert(("sext" if signed else "zext") if wider else "trunc", dtype)


def divided(x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """The floor of the quotient, and the remainder, which has the sign of `y`."""
    x, y = x.with_(y)
    if x.dtype.kind == "f":
        rest = x % y
        differs = (rest != 0) & ((y < 0) ^ (rest < 0))
        quotient = ((x - rest) / y - cast(differs, x.dtype)).llvm("rint")
        quotient = (quotient == 0).select(quotient.llvm("copysign", x / y), quotient)
        rest = (rest == 0).select(rest.llvm("copysign", y), differs.select(rest + y, rest))
        return (y == 0).select(x / y, quotient), rest
    # The processor traps on a zero, and on the least integer over -1.
    negates = (y == -1) & (x.dtype.kind == "i")
    safe = ((y == 0) | negates).select(1, y)
    rest = x % safe
    differs = (rest != 0) & ((y < 0) ^ (rest < 0))
    quotient = negates.select(-x, x / safe - cast(differs, x.dtype))
    return (y == 0).select(0, quotient), differs.select(rest + y, rest)


def shifted(shift: Callable[[Lanes, Any], Lanes], x: Lanes, count: Lanes) -> Lanes:
    """LLVM leaves a shift by the whole width or more undefined, and NumPy does not."""
    most = 8 * x.dtype.itemsize - 1
    fits = (count >= 0) & (count <= most)
    return fits.select(shift(x, count & most), shift(shift(x, most), 1))


def add_check(name: str, prepare: Callable[..., Lanes], fails: Callable[..., Lanes]) -> None:
    """A bad number is reported, and becomes 0, so that nothing is read out of bounds."""
    VOCABULARY[f"fails_{name}"] = lambda x, *limits: fails(prepare(x, *limits), *limits)
    VOCABULARY[name] = lambda x, *limits: fails(y := prepare(x, *limits), *limits).select(0, y)


def out_of_range(index: Lanes, size: Lanes) -> Lanes:
    return (index < 0) | (index >= size)


@word
def any_lane(flags: Lanes, live: Lanes) -> Lanes:
    return cast(any_of(flags & live), INDEX)


@word
def lane_bits(flags: Lanes) -> Lanes:
    return Lanes(CODE.value(f"zext {as_bits(flags)} to i64"), INDEX, 1)


@word
def lowest_bit(number: Lanes) -> Lanes:
    """Its place, in a number that is not 0."""
    return Lanes(CODE.call("i64", "llvm.cttz.i64", str(number), "i1 true"), INDEX, 1)


def add_reduction(name: str, combine: Callable[[Lanes, Lanes], Lanes], end: str | None) -> None:
    def neutral(dtype: np.dtype[Any], live: Lanes) -> Lanes:
        if end and dtype.kind == "f":
            return constant(np.inf if end == "max" else -np.inf, dtype, live.width)
        return constant(getattr(np.iinfo(dtype), end) if end else 0, dtype, live.width)

    def across(x: Lanes) -> Lanes:
        while x.width > 1:
            half = x.width // 2
            x = combine(x.shuffle(range(half)), x.shuffle(range(half, x.width)))
        return x

    VOCABULARY.update({name: combine, f"neutral_{name}": neutral, f"across_{name}": across})


add_reduction("add", operator.add, None)
add_reduction("maximum", maximum, "min")
add_reduction("minimum", minimum, "max")
add_check("check_range", lambda index, size: index, out_of_range)
add_check("check_index", lambda index, size: (index < 0).select(index + size, index), out_of_range)
add_check("check_cast", lambda x, low, high: x, lambda x, low, high: ~((x > low) & (x < high)))

VOCABULARY.update(
    subtract=operator.sub, multiply=operator.mul, divide=operator.truediv, negative=operator.neg,
    absolute=abs, bitwise_and=operator.and_, bitwise_or=operator.or_, bitwise_xor=operator.xor,
    invert=operator.invert, less=operator.lt, less_equal=operator.le, greater=operator.gt,
    greater_equal=operator.ge, equal=operator.eq, not_equal=operator.ne, where=Lanes.select,
    left_shift=partial(shifted, operator.lshift), right_shift=partial(shifted, operator.rshift),
    floor_divide=lambda x, y: divided(x, y)[0], remainder=lambda x, y: divided(x, y)[1],
    fmod=operator.mod, copysign=lambda x, y: x.llvm("copysign", y),
    fma=lambda x, y, z: x.llvm("fmuladd", y, z), min=lambda x, y: as_lanes(x).llvm("smin", y),
)  # fmt: skip
for name in ("sqrt", "floor", "ceil", "trunc", "rint"):
    VOCABULARY[name] = operator.methodcaller("llvm", name)
for name in NAMES:
    VOCABULARY[f"to_{name}"] = partial(cast, dtype=np.dtype(name))
