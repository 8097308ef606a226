"""NumPy's transcendental functions on vectors: within a few ulp, also at NaN and infinities."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from autograd_mini.compiler.cpu.arithmetic import cast, maximum
from autograd_mini.compiler.cpu.vectors import (
    CODE,
    ELEMENTS,
    VOCABULARY,
    Lanes,
    any_of,
    branch,
    from_lanes,
    word,
)

# ln 2 in two pieces. The first has so few bits that its product with an exponent is exact.
LN2_HIGH = 0.693359375
LN2_LOW = -2.1219444005469058e-4
# π/2 in the same way, for products with up to 20 bits.
HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)


def polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    """By Estrin's scheme, in which few steps wait for each other. The largest term comes last."""
    first, *terms = map(x.lift, coefficients)
    power = x
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms = [high.llvm("fmuladd", power, low) for low, high in pairs] + terms[
            len(terms) // 2 * 2 :
        ]
        power = power * power
    return terms[0].llvm("fmuladd", x, first)


def bits(x: Lanes) -> Lanes:
    return x.convert("bitcast", f"int{8 * x.dtype.itemsize}")


def from_libm(name: str, *arguments: Lanes) -> Lanes:
    """A function of the C library, lane by lane."""
    first, *rest = arguments[0].with_(*arguments[1:])
    name += "f" * (first.dtype.itemsize == 4)
    lanes = ([str(x.lane(lane)) for x in (first, *rest)] for lane in range(first.width))
    calls = [CODE.call(ELEMENTS[first.dtype], name, *each) for each in lanes]
    return from_lanes([Lanes(text, first.dtype, 1) for text in calls])


def exp_parts(x: Lanes, doublings: Lanes | int = 0) -> tuple[Lanes, Lanes, Lanes]:
    """exp(x) times a power of two, with n and exp(r) - 1 for x = n·ln 2 + r."""
    info = np.finfo(x.dtype)
    limit = (info.maxexp + info.nmant + 4) * math.log(2)  # past it the result is 0 or infinite
    x = (x > limit).select(limit, (x < -limit).select(-limit, x))
    rounder = x.lift(1.5 * 2**info.nmant)  # adding it leaves an integer in the low bits
    shifted = x.llvm("fmuladd", 1 / math.log(2), rounder)
    n = shifted - rounder
    r = n.llvm("fmuladd", -LN2_LOW, n.llvm("fmuladd", -LN2_HIGH, x))
    terms = 7 if info.bits == 32 else 13
    small = r * polynomial(r, [1 / math.factorial(k + 1) for k in range(terms)])
    exponent = bits(
        shifted + doublings if isinstance(doublings, Lanes) or doublings else shifted
    ) - bits(rounder)
    result = small + 1
    for half in (exponent >> 1, exponent - (exponent >> 1)):  # 2ⁿ itself may be out of range
        result = result * ((half + (info.maxexp - 1)) << info.nmant).convert("bitcast", x.dtype)
    return result, n, small


@word
def expm1(x: Lanes) -> Lanes:
    result, n, small = exp_parts(x)
    return (n == 0).select(small, result - 1).llvm("copysign", x)


@word
def tanh(x: Lanes) -> Lanes:
    drop = expm1(abs(x) * -2)
    return (drop / (drop + 2)).llvm("copysign", x)


@word
def log(x: Lanes) -> Lanes:
    """x = 2ⁿ·m with m near 1, and log m = 2·artanh((m - 1) / (m + 1))."""
    info = np.finfo(x.dtype)
    subnormal = x < float(info.tiny)
    normal = bits(subnormal.select(x * 2.0**info.nmant, x))
    exponent = (normal - bits(x.lift(math.sqrt(0.5)))) >> info.nmant
    m = (normal - (exponent << info.nmant)).convert("bitcast", x.dtype)
    n = exponent.convert("sitofp", x.dtype) - subnormal.select(x.lift(info.nmant), 0)
    s = (m - 1) / (m + 1)
    series = polynomial(s * s, [2 / (2 * k + 1) for k in range(5 if info.bits == 32 else 11)])
    result = n.llvm("fmuladd", LN2_HIGH, n.llvm("fmuladd", LN2_LOW, s * series))
    unusual = (x == 0).select(-math.inf, (x < 0).select(math.nan, x))
    return ((x > 0) & (x < math.inf)).select(result, unusual)


@word
def log1p(x: Lanes) -> Lanes:
    rounded = x + 1
    lost = (x - (rounded - 1)) / rounded
    return (log(rounded) + (lost == lost).select(lost, 0)).llvm("copysign", x)


@word
def exp2(x: Lanes) -> Lanes:
    info = np.finfo(x.dtype)
    limit = info.maxexp + info.nmant + 4
    x = (x > limit).select(limit, (x < -limit).select(-limit, x))
    whole = x.llvm("rint")
    return exp_parts((x - whole) * math.log(2), whole)[0]


@word
def logaddexp(x: Lanes, y: Lanes) -> Lanes:
    gap = (x == y).select(0, abs(x - y))  # also for two equal infinities
    return maximum(x, y) + log1p(exp_parts(-gap)[0])


@word
def sinh(x: Lanes) -> Lanes:
    grown = expm1(abs(x))
    near = (grown + grown / (grown + 1)) * 0.5
    return (abs(x) < 20).select(near, exp_parts(abs(x), -1)[0]).llvm("copysign", x)


@word
def cosh(x: Lanes) -> Lanes:
    half = exp_parts(abs(x), -1)[0]
    return half + 0.25 / half


def log_of_huge(x: Lanes, excess: Lanes) -> Lanes:
    """log(1 + excess), which for a huge x is log(2x), where the excess has overflowed."""
    is_huge = x > 2.0**28
    return log1p(is_huge.select(x - 1, excess)) + is_huge.select(x.lift(math.log(2)), 0)


@word
def arcsinh(x: Lanes) -> Lanes:
    size, square = abs(x), x * x
    return log_of_huge(size, size + square / (1 + (1 + square).llvm("sqrt"))).llvm("copysign", x)


@word
def arccosh(x: Lanes) -> Lanes:
    over = x - 1
    return (x < 1).select(math.nan, log_of_huge(x, over + (over * (x + 1)).llvm("sqrt")))


@word
def arctanh(x: Lanes) -> Lanes:
    return (log1p(2 * abs(x) / (1 - abs(x))) * 0.5).llvm("copysign", x)


def circular(name: str, x: Lanes) -> Lanes:
    """sin, cos or tan, from x = n·π/2 + r. The C library takes what is too large for that."""

    def by_series() -> Lanes:
        wide, is_double = cast(x, np.dtype("f8")), x.dtype.itemsize == 8
        n = (wide * (2 / math.pi)).llvm("rint")
        for piece in HALF_PI:
            wide = n.llvm("fmuladd", -piece, wide)
        r, quadrant = cast(wide, x.dtype), cast(n, np.dtype("i4")) + int(name == "cos")
        square, terms = r * r, range(1, 9 if is_double else 5)
        odd = polynomial(square, [(-1) ** k / math.factorial(2 * k + 1) for k in terms])
        even = polynomial(
            square, [(-1) ** k / math.factorial(2 * k) for k in (0, *terms, terms.stop)]
        )
        sine, swaps = (x == 0).select(x, (r * square).llvm("fmuladd", odd, r)), (quadrant & 1) != 0
        if name == "tan":
            return swaps.select(-even, sine) / swaps.select(sine, even)
        value = swaps.select(even, sine)
        return ((quadrant & 2) != 0).select(-value, value)

    return branch(any_of(~(abs(x) < 2.0**20)), lambda: from_libm(name, x), by_series)  # type: ignore[no-any-return]


@word
def arctan2(y: Lanes, x: Lanes) -> Lanes:
    """Symmetries bring the tangent within tan(π/12) of zero, where the series is short."""
    y, x = y.with_(x)
    steep, root = abs(y) > abs(x), math.sqrt(3)
    t = steep.select(abs(x), abs(y)) / steep.select(abs(y), abs(x))
    t = (abs(y) == abs(x)).select((y == 0).select(t.lift(0), 1), t)
    turns = t > 2 - root
    t = turns.select(t.llvm("fmuladd", root, -1) / (t + root), t)
    terms = range(1, 14 if x.dtype.itemsize == 8 else 6)
    angle = (t * t * t).llvm(
        "fmuladd", polynomial(t * t, [(-1) ** k / (2 * k + 1) for k in terms]), t
    )
    angle = turns.select(angle + math.pi / 6, angle)
    angle = steep.select(math.pi / 2 - angle, angle)
    return (bits(x) < 0).select(math.pi - angle, angle).llvm("copysign", y)


def in_base(base: int, x: Lanes) -> Lanes:
    """People take the floor of these, so a power of the base has to give its exponent exactly."""
    result = log(x) * (1 / math.log(base))
    whole = result.llvm("rint")
    is_close = abs(result - whole) <= abs(whole) * (2 * float(np.finfo(x.dtype).eps))
    return branch(any_of(is_close), lambda: from_libm(f"log{base}", x), lambda: result)  # type: ignore[no-any-return]


def other_side(x: Lanes) -> Lanes:
    return ((1 - x) * (1 + x)).llvm("sqrt")


VOCABULARY.update(
    exp=lambda x: exp_parts(x)[0],
    log2=lambda x: in_base(2, x),
    log10=lambda x: in_base(10, x),
    arctan=lambda x: arctan2(x, x.lift(1)),
    arcsin=lambda x: arctan2(x, other_side(x)),
    arccos=lambda x: arctan2(other_side(x), x),
    power=partial(from_libm, "pow"),
    **{name: partial(from_libm, name) for name in ("cbrt", "hypot")},
    **{name: partial(circular, name) for name in ("sin", "cos", "tan")},
)
