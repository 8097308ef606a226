"""exp, log and tanh on vectors: within a few ulp, and right at infinities, NaN and subnormals."""

import math
from collections.abc import Sequence

import numpy as np

from autograd_mini.compiler.kernels.vectors import Lanes, lanewise

# ln 2 in two pieces. The first has so few bits that its product with an exponent is exact.
LN2_HIGH = 0.693359375
LN2_LOW = -2.1219444005469058e-4


def polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    total = x.constant(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total.llvm("fmuladd", x, coefficient)
    return total


def bits(x: Lanes) -> Lanes:
    return x.convert("bitcast", f"int{8 * x.dtype.itemsize}")


def exp_parts(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """exp(x), with n and exp(r) - 1 for x = n·ln 2 + r."""
    info = np.finfo(x.dtype)
    limit = (info.maxexp + info.nmant + 4) * math.log(2)  # past it the result is 0 or infinite
    x = (x > limit).select(limit, (x < -limit).select(-limit, x))
    rounder = x.constant(1.5 * 2**info.nmant)  # adding it leaves an integer in the low bits
    shifted = x.llvm("fmuladd", 1 / math.log(2), rounder)
    n = shifted - rounder
    r = n.llvm("fmuladd", -LN2_LOW, n.llvm("fmuladd", -LN2_HIGH, x))
    terms = 7 if info.bits == 32 else 13
    small = r * polynomial(r, [1 / math.factorial(k + 1) for k in range(terms)])
    exponent = bits(shifted) - bits(rounder)
    result = small + 1
    for half in (exponent >> 1, exponent - (exponent >> 1)):  # 2ⁿ itself may be out of range
        result = result * ((half + (info.maxexp - 1)) << info.nmant).convert("bitcast", x.dtype)
    return result, n, small


def expm1(x: Lanes) -> Lanes:
    result, n, small = exp_parts(x)
    return n.equals(0).select(small, result - 1)


def tanh(x: Lanes) -> Lanes:
    drop = expm1(x.llvm("fabs") * -2)
    return (drop / (drop + 2)).llvm("copysign", x)


def log(x: Lanes) -> Lanes:
    """x = 2ⁿ·m with m near 1, and log m = 2·artanh((m - 1) / (m + 1))."""
    info = np.finfo(x.dtype)
    subnormal = x < float(info.tiny)
    normal = bits(subnormal.select(x * 2.0**info.nmant, x))
    exponent = (normal - bits(x.constant(math.sqrt(0.5)))) >> info.nmant
    m = (normal - (exponent << info.nmant)).convert("bitcast", x.dtype)
    n = exponent.convert("sitofp", x.dtype) - subnormal.select(x.constant(info.nmant), 0)
    s = (m - 1) / (m + 1)
    series = polynomial(s * s, [2 / (2 * k + 1) for k in range(5 if info.bits == 32 else 11)])
    result = n.llvm("fmuladd", LN2_HIGH, n.llvm("fmuladd", LN2_LOW, s * series))
    unusual = x.equals(0).select(-math.inf, (x < 0).select(math.nan, x))
    return ((x > 0) & (x < math.inf)).select(result, unusual)


def log1p(x: Lanes) -> Lanes:
    rounded = x + 1
    lost = (x - (rounded - 1)) / rounded
    return log(rounded) + lost.equals(lost).select(lost, 0)


lanewise("exp", 1, lambda x: exp_parts(x)[0])
for function in (expm1, tanh, log, log1p):
    lanewise(function.__name__, 1, function)
