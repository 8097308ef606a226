"""Activations. Each is one node in a graph, with a forward that is safe at any input."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd_mini.core.arrays import Value
from autograd_mini.core.op import Op
from autograd_mini.core.tensor import Tensor, as_tensor
from autograd_mini.ops.primitives.elementwise import by_slope, chain
from autograd_mini.ops.primitives.reductions import as_axes

Axis = int | tuple[int, ...] | None


def _sigmoid(x: Value) -> Value:
    with np.errstate(over="ignore"):  # 1 / inf is the right answer
        return 1 / (1 + np.exp(-x))


def _log_softmax(x: Value, axis: Any) -> Value:
    shifted = x - x.max(axis=axis, keepdims=True)  # each sample by its own maximum
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


def _softmax(x: Value, axis: Any) -> Value:
    weights = np.exp(x - x.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


def softmax_rule(grad: Value, out: Value, x: Value, axis: Any) -> Value:
    weighted = chain(out, grad)  # a masked class passes nothing on
    return weighted - out * weighted.sum(axis=axis, keepdims=True)


def _logsumexp(x: Value, axis: Any) -> Value:
    peak = x.max(axis=axis, keepdims=True)
    peak = np.where(np.isfinite(peak), peak, 0)
    with np.errstate(divide="ignore", over="ignore"):  # all masked gives -inf, and inf gives inf
        return peak + np.log(np.exp(x - peak).sum(axis=axis, keepdims=True))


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
    z = np.minimum(np.abs(x), 40) * math.sqrt(0.5)
    t, total = (z - 3) / (z + 3), 0.0
    for coefficient in reversed(tail_series(22 if x.dtype.itemsize > 4 else 10)):
        total = total * t + coefficient
    tail = 0.5 * total * np.exp(-z * z)
    return np.where(x < 0, tail, 1 - tail)


sigmoid_op = Op("sigmoid", _sigmoid, by_slope(lambda out, x: out * (1 - out)), kind="activation")
relu_op = Op(
    "relu", lambda x: np.maximum(x, 0), lambda g, out, x: chain(out > 0, g), kind="activation"
)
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
    by_slope(lambda out, x: np.exp(-x * x / 2) / math.sqrt(2 * math.pi)),
    kind="activation",
)
softmax_op = Op("softmax", _softmax, softmax_rule)
log_softmax_op = Op(
    "log_softmax",
    _log_softmax,
    lambda g, out, x, axis: g - chain(g.sum(axis=axis, keepdims=True), np.exp(out)),
)
logsumexp_op = Op(
    "logsumexp", _logsumexp, lambda g, out, x, axis: chain(g, softmax_op(x, axis=axis))
)


def as_float(x: ArrayLike) -> Tensor:
    tensor = as_tensor(x)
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


def gelu(x: ArrayLike, approximate: str = "none") -> Tensor:
    """x·Φ(x), with Φ the normal distribution function, or with `approximate="tanh"` its fit."""
    tensor = as_float(x)
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    if approximate == "tanh":
        return sigmoid(math.sqrt(8 / math.pi) * tensor * (1 + 0.044715 * tensor * tensor)) * tensor
    return on_floats(normal_cdf_op, tensor) * tensor


def softmax(x: ArrayLike, axis: Axis = -1) -> Tensor:
    """Probabilities that sum to 1 along `axis`."""
    return on_floats(softmax_op, x, axis=axis)


def log_softmax(x: ArrayLike, axis: Axis = -1) -> Tensor:
    """The logarithm of `softmax`, without its overflow or underflow."""
    return on_floats(log_softmax_op, x, axis=axis)


def logsumexp(x: ArrayLike, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """log(sum(exp(x))), without overflow."""
    axes = as_axes(axis, np.ndim(x))
    total = on_floats(logsumexp_op, x, axis=axes)
    return total if keepdims else total.squeeze(axes)
