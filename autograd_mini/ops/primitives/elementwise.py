"""Ops that work element by element. Most are a NumPy ufunc and a slope for each input."""

import math
from collections.abc import Callable

import numpy as np

from autograd_mini.core.arrays import NUMBERS, Value
from autograd_mini.core.op import Op, Rule
from autograd_mini.core.operators import REGISTRY
from autograd_mini.core.tensor import Tensor


def _chain(grad: Value, slope: Value, either: bool = False) -> Value:
    product = grad * (slope[()] if type(slope) is np.ndarray else slope)  # scalars beat 0-d arrays
    if type(product) is np.ndarray:
        flat = product if product.flags.c_contiguous else product.ravel("K")
        suspect = (square := np.vdot(flat, flat)) != square  # one pass, and no new array
    else:
        suspect = np.count_nonzero(product != product) if np.ndim(product) else product != product
    if not suspect:
        return product
    return np.where((grad == 0) | (either & (slope == 0)), 0, product)


# `grad * slope`, except that a zero gradient stays zero, even where the slope is NaN or infinite:
# so a branch that `where` did not take cannot spoil the one that it took. It is an op with a
# product's derivative, since masking by `grad == 0` would lose second derivatives.
chain: Op = Op(
    "chain",
    _chain,
    lambda g, out, grad, slope, either=False: chain(g, slope, either=either),
    lambda g, out, grad, slope, either=False: chain(g, grad, either=True),
    kind="elementwise",
)


def only_where(mask: Value, grad: Value) -> Value:
    """On large arrays a product of the bits is several times as fast as `np.where`."""
    is_large = type(grad) is type(mask) is np.ndarray and grad.size > 1024 and mask.dtype == bool
    if is_large and grad.dtype.char in "efd":
        return (grad.view(f"i{grad.itemsize}") * mask).view(grad.dtype)
    return np.where(mask, grad, 0)


def by_slope(slope: Callable[..., Value]) -> Rule:
    """The rule of an elementwise op whose derivative is `slope(out, *inputs)`."""

    def rule(grad: Value, out: Value, *inputs: Value) -> Value:
        on_arrays = type(out) is np.ndarray and not isinstance(grad, Tensor)  # nothing to record
        return (_chain if on_arrays else chain)(grad, slope(out, *inputs))

    rule.slope = slope  # type: ignore[attr-defined]
    return rule


def ufunc(function: np.ufunc, *rules: Rule | None) -> Op:
    """Make a ufunc work on tensors. Without rules, its result is no floating-point number."""
    op = Op(function.__name__, function, *(rules or [None] * function.nin), kind="elementwise")
    REGISTRY[function] = op
    return op


def smooth(function: np.ufunc, *slopes: Callable[..., Value]) -> Op:
    return ufunc(function, *map(by_slope, slopes))


def flat(grad: Value, out: Value, *inputs: Value) -> Value:
    """The rule of a step function."""
    return np.zeros_like(grad)


def power_slope(out: Value, x: Value, y: Value) -> Value:
    if type(y) in NUMBERS:
        return (
            y * (x if y == 2 and type(x) is np.ndarray else x ** (y - 1)) if y else np.zeros_like(x)
        )
    return y * x ** np.where((y == 0) & (x == 0), 1, y - 1)  # x⁰ is flat, also at 0


def conj(x: Value) -> Value:
    return np.conjugate(x) if x.dtype.kind == "c" else x


def exponent_slope(out: Value, x: Value, y: Value) -> Value:
    base = nonzero(x)
    return out * np.log(base.astype(out.dtype) if out.dtype.kind == "c" else base)


def sign_rule(grad: Value, out: Value, x: Value) -> Value:
    if out.dtype.kind != "c":
        return flat(grad, out)
    return chain(conj(out), (grad * out).imag * 1j / abs(x))


def log_share(x: Value, y: Value) -> Value:
    """exp(x) / (exp(x) + exp(y)). An impossible x has no share, even of nothing."""
    return np.exp(-np.logaddexp(0, np.where(x == -np.inf, np.inf, y - x)))


def _tanh_slope(x: Value, tanh: Value) -> Value:
    small = np.exp(-2 * np.abs(x))
    small /= np.square(1 + small)
    small *= 4
    return small


# 1 - tanh², computed from x because that difference is 0 in the tails. The rule uses `tanh`.
tanh_slope = Op(
    "tanh_slope", _tanh_slope, by_slope(lambda out, x, tanh: -2 * tanh * out), None,
    kind="activation",
)  # fmt: skip


def nonzero(x: Value) -> Value:
    """A safe divisor."""
    return np.where(x == 0, 1, x)


def share(wins: Value, ties: Value, grad: Value) -> Value:
    """The winner takes the gradient, and a tie splits it."""
    return np.where(wins, grad, np.where(ties, grad / 2, 0))


ufunc(np.add, lambda g, out, x, y: g, lambda g, out, x, y: g)
ufunc(np.subtract, lambda g, out, x, y: g, lambda g, out, x, y: -g)
ufunc(np.negative, lambda g, out, x: -g)
ufunc(np.positive, lambda g, out, x: g)
ufunc(np.remainder, lambda g, out, x, y: g, by_slope(lambda out, x, y: -np.floor_divide(x, y)))
smooth(np.multiply, lambda out, x, y: y, lambda out, x, y: x)
smooth(
    np.divide,
    lambda out, x, y: 1 / y if type(y) in (int, float) and y else np.divide(1, y),
    lambda out, x, y: -out / y,
)
smooth(np.power, power_slope, exponent_slope)
smooth(np.square, lambda out, x: 2 * x)
smooth(np.sqrt, lambda out, x: 0.5 / out)
smooth(np.cbrt, lambda out, x: 1 / (3 * out * out))
smooth(np.reciprocal, lambda out, x: -out * out)
ufunc(np.sign, sign_rule)
ufunc(np.copysign, by_slope(lambda out, x, y: np.sign(x) * np.sign(out)), flat)
ufunc(np.fmod, lambda g, out, x, y: g, by_slope(lambda out, x, y: np.rint((out - x) / y)))

# Complex gradients follow JAX: a step dz changes the loss by Re(grad · dz), with no conjugate.
ufunc(np.conjugate, lambda g, out, x: conj(g))
real = Op("real", np.real, lambda g, out, x: g, kind="elementwise")
imag = Op("imag", np.imag, lambda g, out, x: g * -1j, kind="elementwise")

smooth(np.exp, lambda out, x: out)
smooth(np.exp2, lambda out, x: out * math.log(2))
smooth(np.expm1, lambda out, x: np.exp(x))
smooth(np.log, lambda out, x: 1 / x)
smooth(np.log2, lambda out, x: 1 / (x * math.log(2)))
smooth(np.log10, lambda out, x: 1 / (x * math.log(10)))
smooth(np.log1p, lambda out, x: 1 / (1 + x))
smooth(np.logaddexp, lambda out, x, y: log_share(x, y), lambda out, x, y: log_share(y, x))

smooth(np.sin, lambda out, x: np.cos(x))
smooth(np.cos, lambda out, x: -np.sin(x))
smooth(np.tan, lambda out, x: 1 + out * out)
smooth(np.arcsin, lambda out, x: 1 / np.sqrt(1 - x * x))
smooth(np.arccos, lambda out, x: -1 / np.sqrt(1 - x * x))
smooth(np.arctan, lambda out, x: 1 / (1 + x * x))
smooth(
    np.arctan2,
    lambda out, y, x: x / nonzero(x * x + y * y),
    lambda out, y, x: -y / nonzero(x * x + y * y),
)
smooth(np.sinh, lambda out, x: np.cosh(x))
smooth(np.cosh, lambda out, x: np.sinh(x))
smooth(np.tanh, lambda out, x: 1 - out * out if x.dtype.kind == "c" else tanh_slope(x, out))
smooth(np.arcsinh, lambda out, x: 1 / np.cosh(out))
smooth(np.arccosh, lambda out, x: 1 / (np.sqrt(x - 1) * np.sqrt(x + 1)))
smooth(np.arctanh, lambda out, x: 1 / (1 - x * x))

ufunc(
    np.maximum,
    lambda g, out, x, y: share(x > y, x == y, g),
    lambda g, out, x, y: share(y > x, x == y, g),
)
ufunc(
    np.minimum,
    lambda g, out, x, y: share(x < y, x == y, g),
    lambda g, out, x, y: share(y < x, x == y, g),
)

for step in (np.floor, np.ceil, np.trunc, np.rint, np.floor_divide):
    ufunc(step, *[flat] * step.nin)

for exact in (
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
    *(np.logical_and, np.logical_or, np.logical_xor, np.logical_not),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.left_shift, np.right_shift),
    *(np.isnan, np.isinf, np.isfinite),
):
    ufunc(exact)

where = Op(
    "where",
    np.where,
    None,
    lambda g, out, condition, x, y: only_where(condition, g),
    lambda g, out, condition, x, y: np.where(condition, 0, g),
    kind="elementwise",
)
clip = Op(
    "clip",
    np.clip,
    lambda g, out, x, low, high: only_where((low <= x) & (x <= high), g),
    lambda g, out, x, low, high: np.where((x < low) & (low <= high), g, 0),
    lambda g, out, x, low, high: np.where((x > high) | (low > high), g, 0),
    kind="elementwise",
)
cast = Op(
    "astype", lambda x, dtype: x.astype(dtype), lambda g, out, x, dtype: g, kind="elementwise"
)
