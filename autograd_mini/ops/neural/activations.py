"""Activations. Each is one node in a graph, with a forward that is safe at any input."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.habits import teaching
from autograd_mini.ops.primitives.elementwise import by_slope, chain, only_where
from autograd_mini.ops.primitives.reductions import as_axes, total_of

Axis = int | tuple[int, ...] | None
CACHED = 2**15  # elements, of which a few arrays stay in the cache


def _sigmoid(x: Value) -> Value:
    with np.errstate(over="ignore"):  # 1 / inf is the right answer
        return 1 / (1 + np.exp(-x))


def _relu(x: Value) -> Value:
    if type(x) is not np.ndarray or x.size <= 4096 or x.dtype.char not in "fd":
        return np.maximum(x, 0)
    out = x.clip(0, np.inf)  # which has a quick loop for scalars
    out += 0  # it leaves -0.0 as it is
    return out


def peak_of(x: Value, axis: Any) -> Value:
    """Each sample's maximum. It is finite for a sample that is all masked by -inf."""
    if type(x) is np.ndarray and axis in (-1, x.ndim - 1) and x.size > 128:
        rows = x.reshape(-1, x.shape[-1])  # NumPy's max is slow on short rows
        if rows.shape[1] <= 16:
            peak = np.maximum.reduce(np.asfortranarray(rows), 1)
        else:
            peak = rows[np.arange(len(rows)), rows.argmax(1)]
        peak = peak.reshape(*x.shape[:-1], 1)
    else:
        peak = x.max(axis=axis, keepdims=True)
    return np.maximum(peak, np.finfo(x.dtype).min)


def log_total(shifted: Value, axis: Any) -> Value:
    """log(sum(exp)). The peak's 1 stays out of the sum, where it would drown the small terms."""
    is_peak = (shifted == 0).astype(shifted.dtype)
    ties = np.maximum(total_of(is_peak, axis) - 1, 0)
    return np.log1p(total_of(np.exp(shifted) - is_peak, axis) + ties)


def _log_softmax(x: Value, axis: Any) -> Value:
    shifted = x - peak_of(x, axis)
    return shifted - log_total(shifted, axis)


def _softmax(x: Value, axis: Any) -> Value:
    weights = np.exp(x - peak_of(x, axis))
    return weights / np.maximum(total_of(weights, axis), 1)


def softmax_rule(grad: Value, out: Value, x: Value, axis: Any) -> Value:
    weighted = chain(out, grad)  # a masked class passes nothing on
    return weighted - out * total_of(weighted, axis)


def log_softmax_rule(grad: Value, out: Value, x: Value, axis: Any) -> Value:
    """For a class that is nearly sure, 1 - p is taken as the sum of the others."""
    total, is_sure = total_of(grad, axis), out > -0.5
    shares = np.where(is_sure, 0, chain(total, np.exp(out)))
    return np.where(is_sure, grad - total + total_of(shares, axis), grad - shares)


def _logsumexp(x: Value, axis: Any) -> Value:
    peak = x.max(axis=axis, keepdims=True)
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(peak), peak, peak + log_total(x - peak, axis))


@functools.cache
def tail_series(terms: int) -> tuple[float, ...]:
    """A polynomial in t = (z - 3) / (z + 3) for erfc(z)·exp(z²), since NumPy has no erf."""

    def scaled_erfc(t: float) -> float:
        z = 3 * (1 + t) / (1 - t)
        if z < 3:
            return math.erfc(z) * math.exp(z * z)
        fraction = z  # Laplace's continued fraction, where exp(z²) would overflow
        for k in range(200, 0, -1):
            fraction = z + k / 2 / fraction
        return 1 / (fraction * math.sqrt(math.pi))

    chebyshev = np.polynomial.chebyshev
    series = chebyshev.chebinterpolate(np.vectorize(scaled_erfc), terms)
    return tuple(chebyshev.cheb2poly(series).tolist())


def _normal_cdf(x: Value) -> Value:
    if type(x) is np.ndarray and x.size > 2 * CACHED and x.flags.c_contiguous:
        pieces = np.array_split(x.ravel(), x.size // CACHED)  # for the thirty passes below
        return np.concatenate([_normal_cdf(piece) for piece in pieces]).reshape(x.shape)
    z = np.minimum(np.abs(x), 40) * math.sqrt(0.5)
    *rest, last = tail_series(22 if x.dtype.itemsize > 4 else 10)
    t = (z - 3) / (z + 3)
    tail = t * (last / 2)
    for coefficient in rest[:0:-1]:
        tail += coefficient / 2
        tail *= t
    tail += rest[0] / 2
    tail *= np.exp(-z * z)
    return np.abs((x >= 0) - tail)  # np.where is many times slower on unpredictable signs


def odds_against(x: Value) -> Value:
    """(1 - s) / s for the sigmoid s. A compiled call has this exp from the forward pass."""
    with np.errstate(over="ignore"):
        odds = np.exp(-x)
    is_finite = type(odds) is np.ndarray and odds.max(initial=0) < np.inf
    return odds if is_finite else np.minimum(odds, np.finfo(x.dtype).max)


def _sigmoid_slope(x: Value, sigmoid: Value) -> Value:
    return odds_against(x) * sigmoid * sigmoid


# s·(1 - s) would be 0 in the right tail.
sigmoid_slope = Op(
    "sigmoid_slope",
    _sigmoid_slope,
    by_slope(lambda out, x, s: -out),
    by_slope(lambda out, x, s: odds_against(x) * s * 2),
    kind="activation",
)
sigmoid_op = Op(
    "sigmoid", _sigmoid, by_slope(lambda out, x: sigmoid_slope(x, out)), kind="activation"
)
relu_op = Op("relu", _relu, lambda g, out, x: only_where(out > 0, g), kind="activation")
leaky_relu_op = Op(
    "leaky_relu",
    lambda x, slope: np.where(x > 0, x, x * slope),
    lambda g, out, x, slope: np.where(x > 0, g, g * slope),
    kind="activation",
)
softplus_op = Op(
    "softplus",
    lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    by_slope(lambda out, x: sigmoid_op(x)),
    kind="activation",
)
normal_cdf_op = Op(
    "normal_cdf",
    _normal_cdf,
    by_slope(lambda out, x: np.exp(x * x * -0.5) * (2 * math.pi) ** -0.5),
    kind="activation",
)
softmax_op = Op("softmax", _softmax, softmax_rule)
log_softmax_op = Op("log_softmax", _log_softmax, log_softmax_rule)
logsumexp_op = Op(
    "logsumexp", _logsumexp, lambda g, out, x, axis: chain(g, softmax_op(x, axis=axis))
)


def as_float(x: ArrayLike) -> Tensor:
    tensor = as_tensor(x)
    if tensor.dtype.kind == "c":
        raise TypeError("activations and losses take real numbers; pass .real, or abs()")
    return tensor if tensor.dtype.kind == "f" else tensor.astype(float)


def on_floats(op: Op, x: ArrayLike, **params: Any) -> Tensor:
    result: Tensor = op(as_float(x), **params)
    return result


def sigmoid(x: ArrayLike) -> Tensor:
    """1 / (1 + exp(-x))."""
    return on_floats(sigmoid_op, x)


def relu(x: ArrayLike) -> Tensor:
    """max(x, 0), with slope 0 at 0."""
    return on_floats(relu_op, x)


def leaky_relu(x: ArrayLike, negative_slope: float = 0.01) -> Tensor:
    """x where it is positive, and `negative_slope * x` elsewhere."""
    return on_floats(leaky_relu_op, x, slope=float(negative_slope))


def softplus(x: ArrayLike) -> Tensor:
    """log(1 + exp(x))."""
    return on_floats(softplus_op, x)


def silu(x: ArrayLike) -> Tensor:
    """x·sigmoid(x)."""
    return sigmoid(x) * as_float(x)


def elu(x: ArrayLike, alpha: float = 1.0) -> Tensor:
    """x where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    value: Value = as_float(x)
    return as_tensor(
        np.where(value > 0, value, float(alpha) * np.expm1(np.where(value > 0, 0, value)))
    )


def gelu(x: ArrayLike, approximate: str = "none") -> Tensor:
    """x·Φ(x), with Φ the normal distribution function, or with `approximate="tanh"` its fit."""
    tensor = as_float(x)
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    if approximate == "tanh":
        return sigmoid(math.sqrt(8 / math.pi) * tensor * (1 + 0.044715 * tensor * tensor)) * tensor
    return on_floats(normal_cdf_op, tensor) * tensor


@teaching
def softmax(x: ArrayLike, axis: Axis = -1) -> Tensor:
    """Probabilities that sum to 1 along `axis`."""
    return on_floats(softmax_op, x, axis=axis)


@teaching
def log_softmax(x: ArrayLike, axis: Axis = -1) -> Tensor:
    """The logarithm of `softmax`, without its overflow or underflow."""
    return on_floats(log_softmax_op, x, axis=axis)


@teaching
def logsumexp(x: ArrayLike, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """log(sum(exp(x))), without overflow."""
    axes = as_axes(axis, np.ndim(x))
    total = on_floats(logsumexp_op, x, axis=axes)
    return total if keepdims else total.squeeze(axes)
